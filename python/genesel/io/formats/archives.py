"""Extraction of tar and zip archives to a temporary directory."""

import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from urllib.parse import quote

from genesel.io.input_file import InputFile, open_decompressed, translate_library_errors
from genesel.io.memory_limits import LimitError, check_unpacked_size
from genesel.utils.errors import InputError
from genesel.utils.validation import MAX_SAMPLES

# Allows for the logs that a quantifier writes beside each sample.
_MAX_ENTRIES = 5 * MAX_SAMPLES
# Files that an operating system adds, and the documents of a download.
_IGNORED_NAME = re.compile(
    r"(.*/)?(\.[^/]*|__MACOSX/.*|(readme|manifest|licen[sc]e|md5sums?|annotations)(\.\w+)?)", re.I
)


class Member(NamedTuple):
    """A file to read. `name` is its name in an archive, or None if it is not from one."""

    path: Path
    name: str | None


class _Entry(NamedTuple):
    name: str
    open_content: Callable[[], IO[bytes] | None] | None  # None for a directory


def matches_content(file: InputFile) -> bool:
    if not file.signature.startswith(b"PK\x03\x04"):
        return file.signature[257:263] in (b"ustar\0", b"ustar ")
    with (
        translate_library_errors(file.name, "an xlsx workbook or zip archive"),
        zipfile.ZipFile(file.path) as archive,
    ):
        return not any(name.startswith("xl/") for name in archive.namelist())


@contextmanager
def extract_members(file: InputFile) -> Iterator[list[Member]]:
    """Yield the files of an archive, sorted by name. They are deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="genesel-") as root:
        with translate_library_errors(file.name, "an archive"):
            members = _extract_entries(file, Path(root))
        yield sorted(members, key=lambda member: str(member.name))


def _extract_entries(file: InputFile, root: Path) -> list[Member]:
    members = []
    directories: dict[PurePosixPath, Path] = {}
    is_zip = file.signature.startswith(b"PK\x03\x04")
    for entry in _iterate_zip(file) if is_zip else _iterate_tar(file):
        name = PurePosixPath(entry.name.replace("\\", "/").lstrip("/"))
        if entry.open_content is None or _IGNORED_NAME.fullmatch(str(name)):
            continue
        if (content := entry.open_content()) is None:
            raise InputError(
                f"{file.name} contains {entry.name!r}, which is a link or a special file. "
                "Unpack the archive, and name the expression files."
            )
        # Directories are numbered and file names escaped, so that no name can lead outside `root`.
        directory = directories.setdefault(name.parent, root / str(len(directories)))
        directory.mkdir(exist_ok=True)
        path = directory / quote(name.name, safe=" ", errors="surrogateescape")
        with content, path.open("xb") as copy:
            shutil.copyfileobj(content, copy)
        members.append(Member(path, f"{file.name}/{name}"))
    return members


def _iterate_zip(file: InputFile) -> Iterator[_Entry]:
    with zipfile.ZipFile(file.path) as archive:
        entries = archive.infolist()
        # zipfile reads no more of a member than its declared size.
        _check_limits(file, len(entries), sum(entry.file_size for entry in entries))
        for entry in entries:
            open_content = None if entry.is_dir() else partial(archive.open, entry)
            yield _Entry(entry.filename, open_content)


def _iterate_tar(file: InputFile) -> Iterator[_Entry]:
    with open_decompressed(file.path) as content, tarfile.open(None, "r|", content) as archive:
        n_bytes = 0
        for count, entry in enumerate(archive, 1):
            _check_limits(file, count, n_bytes := n_bytes + entry.size)
            open_content = partial(archive.extractfile, entry) if entry.isfile() else lambda: None
            yield _Entry(entry.name, None if entry.isdir() else open_content)
        # tarfile takes a truncated or corrupt header for the end, which is two blocks of zeros.
        padding = archive.fileobj.read(1 << 20)
        if not padding or padding.strip(b"\0"):
            raise ValueError("it is truncated or corrupt")


def _check_limits(file: InputFile, n_entries: int, n_bytes: int) -> None:
    check_unpacked_size(n_bytes, file.path.stat().st_size, file.name)
    if n_entries > _MAX_ENTRIES:
        raise LimitError(
            f"{file.name} contains over {_MAX_ENTRIES:,} files, and the limit is "
            f"{MAX_SAMPLES:,} samples. Use a subset of it."
        )
