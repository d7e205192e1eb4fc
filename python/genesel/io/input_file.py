"""Access to input files, with every read failure raised as an `InputError`."""

import glob
import hashlib
import os
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, NamedTuple

from xopen import xopen

from genesel.io.fork_guard import check_polars_threads
from genesel.io.memory_limits import check_unpacked_size, make_memory_error
from genesel.utils.errors import InputError

BLOCK_SIZE = 1 << 20
_SIGNATURE_SIZE = 512
# Formats that need random access, and gzip, in which GEO wraps R files that are already gzipped.
_UNSTREAMABLE_SIGNATURES = (b"\x89HDF", b"PAR1", b"PK\x03\x04", b"MATLAB", b"\xd0\xcf", b"\x1f\x8b")

_checksums = ContextVar[dict[str, str] | None]("checksums", default=None)


class InputFile(NamedTuple):
    path: Path  # a regular file, which may be a temporary copy
    name: str  # for messages and sample names
    signature: bytes  # the start of the decompressed content
    is_compressed: bool


def expand_paths(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Expand `~`, and the wildcards in each path that does not exist as it is written."""
    expanded = []
    for path in (Path(path).expanduser() for path in paths):
        if os.path.lexists(path) or glob.escape(str(path)) == str(path):
            expanded.append(path)
        elif matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 (absolute patterns)
            expanded += map(Path, sorted(matches))
        else:
            raise InputError(f"There is no file that matches {path}. Check the path.")
    return expanded


@contextmanager
def record_checksums() -> Iterator[dict[str, str]]:
    """Yield a dict that receives the SHA-256 of each input as it is read, by name."""
    checksums: dict[str, str] = {}
    with _checksums.set(checksums):
        yield checksums


@contextmanager
def open_input(path: Path, name: str | None = None) -> Iterator[InputFile]:
    """Yield `path` as a regular file. `name` is that of an archive member extracted to `path`."""
    checksums = _checksums.get() if name is None else None
    name = name or str(path)
    check_polars_threads()
    try:
        if path.is_dir():
            raise InputError(f"{name} is a directory. Name the files in it, as in {path / '*'}.")
        is_standard_input = path == Path("/dev/stdin")
        if not (is_standard_input or path.is_file() or path.is_fifo()):
            raise InputError(f"There is no file {name}. Check the path.")
        with ExitStack() as stack:
            if is_standard_input and sys.platform == "win32":
                path = _copy_to_temporary_file(sys.stdin.buffer, name, None, stack)
            elif is_standard_input or path.is_fifo():
                path = _copy_to_temporary_file(
                    stack.enter_context(path.open("rb")), name, None, stack
                )
            version = _get_version(path)
            if checksums is not None and name not in checksums:
                with path.open("rb") as content:
                    checksums[name] = hashlib.file_digest(content, "sha256").hexdigest()
            yield _unwrap_file(path, name, stack)
            if checksums is not None and _get_version(path) != version:
                raise InputError(f"{name} changed while it was read. Run the command again.")
    except MemoryError:
        raise make_memory_error(name) from None
    except (OSError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read: {error}. Save or copy it again.") from None


@contextmanager
def open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    # A descriptor has no file extension, so xopen detects the compression from the content.
    with (
        path.open("rb") as file,
        open(file.fileno(), "rb", closefd=False) as unnamed_file,
        xopen(unnamed_file, "rb", threads=0) as decompressed,
    ):
        yield decompressed


@contextmanager
def translate_library_errors(
    source: object, format_name: str, advice: str = "Save or copy it again."
) -> Iterator[None]:
    """Convert whatever a format library raises on a corrupt file, and suppress its warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError, MemoryError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        raise InputError(
            f"{source} cannot be read as {format_name} ({str(error)[:200]}). {advice}"
        ) from None


def _get_version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _unwrap_file(path: Path, name: str, stack: ExitStack) -> InputFile:
    """Return `path`, or a decompressed copy of it if its format cannot be read as a stream."""
    with translate_library_errors(name, "a compressed file"):
        file = _inspect_file(path, name)
        if not (file.is_compressed and file.signature.startswith(_UNSTREAMABLE_SIGNATURES)):
            return file
        with open_decompressed(path) as content:
            copy = _copy_to_temporary_file(content, name, path.stat().st_size, stack)
        return _inspect_file(copy, name)


def _inspect_file(path: Path, name: str) -> InputFile:
    with open_decompressed(path) as content, path.open("rb") as stored:
        signature = content.read(_SIGNATURE_SIZE)
        return InputFile(path, name, signature, signature != stored.read(_SIGNATURE_SIZE))


def _copy_to_temporary_file(
    content: IO[bytes], name: str, packed_size: int | None, stack: ExitStack
) -> Path:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="genesel-")), "input")
    size = 0
    with path.open("wb") as copy:
        while block := content.read(BLOCK_SIZE):
            check_unpacked_size(size := size + len(block), packed_size, name)
            copy.write(block)
    return path
