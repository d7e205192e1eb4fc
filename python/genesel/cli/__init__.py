"""The command line. NumPy is imported only after the arguments are parsed."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from genesel.cli.parser import build_parser
from genesel.cli.terminal import print_status
from genesel.utils.atomic_write import lock_output_directory
from genesel.utils.diagnostics import Diagnostic, GeneselWarning, Parameter, Text
from genesel.utils.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build_parser().parse_args(argv)
    notes: list[str] = []
    if args.jobs:
        os.environ.setdefault("POLARS_MAX_THREADS", str(args.jobs))

    def record_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        note = message.args[0] if isinstance(message, GeneselWarning) else str(message)
        if note not in notes:
            notes.append(note)
            print_status(t"note: {note}")

    try:
        with (
            lock_output_directory(args.out) if args.out else nullcontext(),
            warnings.catch_warnings(action="always", category=GeneselWarning),
        ):
            warnings.showwarning = record_warning
            from genesel.cli.commands import execute_command

            execute_command(args, argv, notes)
            sys.stdout.flush()
    except KeyboardInterrupt:
        print_status("genesel: interrupted")
        return 130
    except BrokenPipeError:  # The reader of stdout, such as `head`, has exited.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        return _report_error(error.diagnostic)
    except MemoryError:
        return _report_error(t"Out of memory. Reduce {Parameter('n_jobs')}, or use fewer genes.")
    except OSError as error:
        return _report_error(
            f"{error.filename or args.out or 'output'}: {error.strerror or error}."
        )
    return 0


def _report_error(message: Text) -> int:
    print_status(t"genesel: error: {Diagnostic(message)}")
    return 2
