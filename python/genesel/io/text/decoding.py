"""Decompression and decoding of text files."""

import io
import mmap
import sys
from collections import deque
from collections.abc import Buffer, Iterator
from contextlib import contextmanager

import chardet

from genesel.io.input_file import BLOCK_SIZE, InputFile, open_decompressed, translate_library_errors
from genesel.io.memory_limits import check_memory
from genesel.io.text.stream import MAX_LINE_LENGTH, TextStream, make_line_length_error
from genesel.utils.errors import InputError

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@contextmanager
def open_text(file: InputFile) -> Iterator[TextStream]:
    """Yield the lines of `file`, decoded strictly in the encoding of its whole content."""
    content = read_content(file, is_text=True)
    encoding, size = detect_encoding(content.getvalue(), file.name), content.seek(0, io.SEEK_END)
    # The lines are streamed in a second pass, so the text and the values never coexist in memory.
    with content:
        reader = _ReleasingReader(content) if file.is_compressed else io.FileIO(file.path)
    with io.TextIOWrapper(io.BufferedReader(reader), encoding) as lines:
        yield TextStream(file.name, lines, n_characters=size // 2 if "16" in encoding else size)


def detect_encoding(content: bytes, source: str) -> str:
    # With a smaller `max_bytes`, chardet's compiled build copies the content twice.
    result = chardet.detect(content, max_bytes=sys.maxsize, include_encodings=_ENCODINGS)
    if result["encoding"] is None:
        raise InputError(
            f"{source} is neither text (UTF-8, UTF-16 or Windows-1252) nor an xlsx, Parquet, "
            "HDF5, R or MAT file, nor a tar or zip archive. Export it as CSV in UTF-8."
        )
    return result["encoding"]


def read_content(file: InputFile, is_text: bool = False) -> io.BytesIO:
    """Return the decompressed content, within the limits on memory and line length."""
    content, size, line_length = io.BytesIO(), 0, 0
    with open_decompressed(file.path) as reader, translate_library_errors(file.name, "its format"):
        while block := reader.read(BLOCK_SIZE):
            line_length = 0 if b"\n" in block or b"\r" in block else line_length + len(block)
            if is_text and line_length >= MAX_LINE_LENGTH:
                raise make_line_length_error(file.name)
            size += content.write(block)
            if not size % (32 * BLOCK_SIZE):
                check_memory(size, file.name)  # parsing makes one copy
    return content


class _ReleasingReader(io.RawIOBase):
    """A reader that frees the blocks it has passed, so that the values take the text's memory."""

    def __init__(self, content: io.BytesIO) -> None:
        # Unlike the heap, an anonymous map returns its pages to the system when it is freed.
        self._blocks = deque[mmap.mmap]()
        for offset in reversed(range(0, content.seek(0, io.SEEK_END), BLOCK_SIZE)):
            block = mmap.mmap(-1, content.seek(0, io.SEEK_END) - offset)
            content.seek(offset)
            content.readinto(block)
            self._blocks.appendleft(block)
            content.truncate(offset)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer, /) -> int:
        view = memoryview(buffer)
        while self._blocks:
            if data := self._blocks[0].read(len(view)):
                view[: len(data)] = data
                return len(data)
            self._blocks.popleft()
        return 0
