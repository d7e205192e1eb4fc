"""Messages for the user that keep track of the parameters they name."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from string.templatelib import Template, convert
from typing import Self

type Text = str | Template


class GeneselWarning(UserWarning):
    """Something was dropped, merged, inferred or left unfinished."""


@dataclass(frozen=True)
class Parameter:
    """A Python parameter in a message. It formats as `name`, or as `name=value` given a value."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class Diagnostic(str):
    """A note, caution or error message, built from a string or a t-string.

    A t-string may interpolate a `Parameter`, a `Diagnostic` or another t-string. The string value
    has the Python parameter names; `render` replaces those and never alters the user's own text.
    """

    parts: tuple[str | Parameter, ...]

    def __new__(cls, text: Text) -> Self:
        parts = tuple(_flatten_text(text))
        diagnostic = super().__new__(cls, "".join(map(str, parts)))
        diagnostic.parts = parts
        return diagnostic

    def render(self, format_parameter: Callable[[Parameter], str]) -> str:
        return "".join(
            format_parameter(part) if isinstance(part, Parameter) else part for part in self.parts
        )


def _flatten_text(text: Text) -> Iterator[str | Parameter]:
    if isinstance(text, str):
        yield from getattr(text, "parts", (text,))
        return
    for part in text:
        if isinstance(part, str):
            yield part
        elif isinstance(part.value, Parameter):
            yield part.value
        elif isinstance(part.value, Diagnostic | Template):
            yield from _flatten_text(part.value)
        else:
            yield format(convert(part.value, part.conversion), part.format_spec)


def emit_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    """Emit each distinct diagnostic as a warning. Only public functions call this."""
    for diagnostic in dict.fromkeys(diagnostics):
        warnings.warn(GeneselWarning(diagnostic), stacklevel=3)
