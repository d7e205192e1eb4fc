"""Writing files and directories so that they appear complete or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list

_LOCK_NAME = ".genesel-lock"
_STAGING_NAME = ".genesel-new"
_BACKUP_NAME = ".genesel-old"
_DISCARDED_NAME = ".genesel-discarded"
_REMEDY = t"Choose another {Parameter('out')}"


def _sync_file(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    # Unlike a `tempfile` path, this gets the directory's default permissions.
    temporary_path = path.with_name(f".genesel-{secrets.token_hex(8)}{path.suffix}")
    try:
        yield temporary_path
        _sync_file(temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def lock_output_directory(out: Path) -> Iterator[None]:
    """Create `out` and hold its lock, which is reentrant within a thread.

    A replacement that a killed process left unfinished is completed or undone first. Directories
    that this created are removed again if they are still empty.
    """
    out = out.resolve()
    created = list(takewhile(lambda path: not path.exists(), (out, *out.parents)))
    try:
        try:
            out.mkdir(parents=True, exist_ok=True)
            (lock := FileLock(out / _LOCK_NAME, blocking=False, is_singleton=True)).acquire()
        except Timeout:
            raise InputError(t"Another genesel run is writing to {out}. {_REMEDY}.") from None
        except OSError as error:
            raise InputError(t"Cannot write to {out}: {error.strerror}. {_REMEDY}.") from None
        try:
            if lock.lock_counter == 1:
                _recover_directory(out)
            yield
        finally:
            if lock.lock_counter == 1:
                with suppress(OSError):  # Windows removes the file on release instead.
                    (out / _LOCK_NAME).unlink()
            lock.release()
    finally:
        with suppress(OSError):
            for directory in created:
                directory.rmdir()


def check_output_directory(out: Path, file_names: Sequence[str], force: bool) -> None:
    """Raise unless `out` can take `file_names`."""
    with lock_output_directory(out):
        if directories := format_name_list(name for name in file_names if (out / name).is_dir()):
            raise InputError(t"{out} contains a directory named {directories}. {_REMEDY}.")
        if not force and (earlier := [name for name in file_names if (out / name).exists()]):
            raise InputError(
                t"{out} contains earlier results ({format_name_list(earlier)}). "
                t"{_REMEDY}, or replace them with {Parameter('force', True)}."
            )


@contextmanager
def write_directory_atomically(out: Path, file_names: Sequence[str], force: bool) -> Iterator[Path]:
    """Yield a staging directory, whose files move to `out` if the block raises no exception.

    Earlier files with any of `file_names` are replaced; other files in `out` stay. All old files
    leave before any new one arrives, so `out` never contains files of two runs.
    """
    with lock_output_directory(out):
        check_output_directory(out, file_names, force)
        (staging := out / _STAGING_NAME).mkdir()
        try:
            yield staging
            for file in staging.iterdir():
                _sync_file(file)
            (backup := out / _BACKUP_NAME).mkdir()
            for name in file_names:
                if os.path.lexists(out / name):
                    (out / name).replace(backup / name)
            backup.replace(out / _DISCARDED_NAME)  # The commit point.
        finally:
            try:
                _recover_directory(out)
            except KeyboardInterrupt:
                _recover_directory(out)
                raise


def _recover_directory(out: Path) -> None:
    """Move in the staged files if the commit point was reached, and else the old ones."""
    source = out / (_STAGING_NAME if (out / _DISCARDED_NAME).exists() else _BACKUP_NAME)
    for file in sorted(source.glob("*")):
        file.replace(out / file.name)
    for name in (_BACKUP_NAME, _STAGING_NAME, _DISCARDED_NAME):
        shutil.rmtree(out / name, ignore_errors=True)
