"""Detection of a polars thread pool that was inherited through `fork`, and so has no threads."""

import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

from genesel.utils.errors import InputError

_PF_FORKNOEXEC = 0x40
_PROCESS_DIRECTORY = Path("/proc/self")
_get_first_reader_pid = cache(os.getpid)


def check_polars_threads() -> None:
    """Raise if a call to polars would deadlock."""
    if _get_first_reader_pid() != os.getpid() or _has_inherited_pool():
        raise InputError(
            "This process was forked after its parent used polars, so reading would deadlock. "
            "Read the input before the fork, or start processes with the 'spawn' method."
        )


@cache
def _has_inherited_pool() -> bool:
    """Whether the parent started the pool outside genesel. Only Linux exposes this."""
    if sys.platform != "linux":
        return False
    with suppress(OSError):
        flags = int((_PROCESS_DIRECTORY / "stat").read_bytes().rpartition(b")")[2].split()[6])
        if flags & _PF_FORKNOEXEC:
            threads = set(_PROCESS_DIRECTORY.glob("task/*/comm"))
            pl.thread_pool_size()  # Starts the pool, unless it exists.
            return not any(
                path not in threads or re.match(rb"polars-\d", path.read_bytes())
                for path in _PROCESS_DIRECTORY.glob("task/*/comm")
            )
    return False
