"""Terminal output. Control characters in users' text are always escaped."""

import sys
from collections.abc import Iterable

from genesel.cli.options import format_option
from genesel.utils.diagnostics import Diagnostic, Text
from genesel.utils.formatting import escape_control_characters


def format_message(message: Text) -> str:
    """Return `message` with options in place of parameters, and control characters escaped."""
    return escape_control_characters(Diagnostic(message).render(format_option))


def print_status(message: Text) -> None:
    """Print one line to stderr, over the progress bar if there is one."""
    erase_line = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(erase_line + format_message(message), file=sys.stderr)


def print_lines(lines: Iterable[Text]) -> None:
    print("\n".join(map(format_message, lines)))
