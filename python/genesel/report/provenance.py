"""The information needed to reproduce a result."""

import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any

from genesel import _core
from genesel.utils.diagnostics import Diagnostic, Parameter


@dataclass(frozen=True)
class Provenance:
    command: str | None = None
    """The command line, quoted for a shell."""
    checksums: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each input as it was read, by name."""
    options: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """The warnings that were emitted while the result was computed."""
    format_parameter: Callable[[Parameter], str] = str
    """Formats each parameter in a note or caution as the user would type it."""

    @cached_property
    def versions(self) -> dict[str, str]:
        libraries = {name: version(name) for name in ("numpy", "pandas", "scikit-learn", "scipy")}
        return {"genesel": _core.__version__, "python": platform.python_version(), **libraries}

    def render_message(self, message: str) -> str:
        return Diagnostic(message).render(self.format_parameter)
