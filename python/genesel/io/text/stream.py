"""A stream of delimited lines with lookahead."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import NamedTuple

from genesel.io.headings import has_id_heading
from genesel.io.memory_limits import LimitError, check_memory
from genesel.io.text.cells import count_filled, is_blank, is_comment
from genesel.utils.errors import InputError
from genesel.utils.validation import MAX_GENES

MAX_LINE_LENGTH = 32 * MAX_GENES
_QUOTED = re.compile(r'"[^"]*"')


class Row(NamedTuple):
    line_number: int
    cells: list[str]


class TextStream:
    """Lines of delimited text. `line_number` is that of the last line consumed.

    `n_characters` is the approximate total length, or 0 if it is unknown.
    """

    def __init__(
        self, name: str, lines: Iterator[str], worksheet: str | None = None, n_characters: int = 0
    ) -> None:
        self.name, self.worksheet, self.n_characters = name, worksheet, n_characters
        self.line_noun = "line" if worksheet is None else "row"
        self.line_number = 0
        self.last_nonblank_line = ""
        # Allows for header rows, and for an empty line after each row.
        self.max_lines = 3 * MAX_GENES
        self._lines = lines
        self._lookahead: deque[str] = deque()
        if is_blank(self.peek_lines()):
            raise InputError(f"{name} is empty, or starts with only empty lines.")
        self.detect_separator()

    def __iter__(self) -> TextStream:
        return self

    def __next__(self) -> str:
        line = self._lookahead.popleft() if self._lookahead else next(self._lines)
        self.line_number += 1
        if not line.isspace():
            self.last_nonblank_line = line
        if self.line_number > self.max_lines:
            raise self._make_line_count_error()
        return line

    def detect_separator(self) -> None:
        """Set `separator` from the lines that come next."""
        self.separator = _detect_separator(self.peek_lines()) if self.worksheet is None else "\t"

    def make_error(self, line_number: int, message: str) -> InputError:
        return InputError(f"{self.name}, {self.line_noun} {line_number}: {message}")

    def peek_lines(self) -> list[str]:
        """Return up to 1,000 lines without consuming them, or fewer if they are long."""
        size = sum(map(len, self._lookahead))
        for max_lines, max_size in ((3, 4 * MAX_LINE_LENGTH), (12, 1 << 23), (1000, 1 << 19)):
            count = max(0, max_lines - len(self._lookahead)) if size < max_size else 0
            for line in islice(self._lines, count):
                self._lookahead.append(line)
                if (size := size + len(line)) >= max_size:
                    break
        return list(self._lookahead)

    def peek_rows(self, max_lines: int | None = None) -> list[Row]:
        return list(self.split_lines(self.peek_lines()[:max_lines], self.line_number))

    def skip_to_line(self, line_number: int) -> None:
        while self.line_number < line_number - 1 and next(self, None):
            pass

    def read_block(self, n_characters: int) -> list[str]:
        """Consume whole lines, up to about `n_characters`."""
        lines: list[str] = []
        remaining, count = self._iterate_lines(), 1
        while count > 0 and (batch := list(islice(remaining, count))):
            lines += batch
            size = sum(map(len, batch)) + 50 * len(batch)
            n_characters -= size
            count = min(4 * len(lines), n_characters * len(batch) // size)
        self._record_lines(lines)
        return lines

    def read_plain_cells(
        self, width: int, is_row: Callable[[str], object] = str.strip
    ) -> list[str]:
        """Consume lines while they have `width` unquoted cells and satisfy `is_row`.

        Return their cells in one list. This is several times faster than `read_rows`.
        """
        separator, lines = self.separator, []
        for line in self._iterate_lines() if separator != " " else ():  # spaces may be padding
            if line.count(separator) != width - 1 or '"' in line or not is_row(line):
                self._lookahead.appendleft(line)
                break
            lines.append(line)
        self._record_lines(lines)
        check_memory(64 * width * len(lines), self.name)
        return "".join(lines).replace("\n", separator).split(separator)[: width * len(lines)]

    def read_rows(self) -> Iterator[Row]:
        """Yield the remaining rows, checking that the caller can retain them in memory."""
        n_bytes = n_checked_bytes = 0
        for row in self.split_lines(self, self.line_number):
            n_bytes += 64 * len(row.cells) + sum(map(len, row.cells))
            if n_bytes > n_checked_bytes + (1 << 24):
                check_memory(n_checked_bytes := n_bytes, self.name)
            yield row

    def split_lines(self, lines: Iterable[str], line_offset: int) -> Iterator[Row]:
        """Yield the rows of `lines`. A quoted cell may span lines, but not contain a whole row."""
        lines = map(self._check_width, lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        n_parsed = 0
        try:
            for cells in reader:
                if reader.line_num > n_parsed + 1 and any(
                    "\n" in cell and cell.count(self.separator) >= max(len(cells) - 1, 1)
                    for cell in cells
                ):
                    raise csv.Error
                yield Row(line_offset + n_parsed + 1, cells)
                n_parsed = reader.line_num
        except csv.Error:
            message = "a cell is not terminated. Look for an unclosed quotation mark."
            raise self.make_error(line_offset + n_parsed + 1, message) from None

    def _iterate_lines(self) -> Iterator[str]:
        """Bypass `__next__`, whose call costs as much as parsing a short line."""
        return chain(map(deque.popleft, repeat(self._lookahead, len(self._lookahead))), self._lines)

    def _record_lines(self, lines: list[str]) -> None:
        self.line_number += len(lines)
        self.last_nonblank_line = next(filter(str.strip, reversed(lines)), self.last_nonblank_line)
        if self.line_number > self.max_lines:
            raise self._make_line_count_error()

    def _make_line_count_error(self) -> InputError:
        return LimitError(
            f"{self.name} has over {self.max_lines:,} {self.line_noun}s, which exceeds the "
            f"limit of {MAX_GENES:,} genes. Use a subset of it."
        )

    def _check_width(self, line: str) -> str:
        if len(line) > MAX_GENES:
            n_cells = line.count(self.separator) + 1
            if n_cells > 2 * MAX_GENES:
                raise make_line_length_error(self.name)
            check_memory(100 * n_cells + 4 * len(line), self.name)
        return line


def make_line_length_error(source: str) -> InputError:
    return LimitError(
        f"{source} has a line too long for the limit of {MAX_GENES:,} genes. Use a subset of it."
    )


def skip_preamble(rows: list[Row]) -> list[Row]:
    """Return the non-blank `rows`, without export metadata that a blank row separates from them."""
    start = 0
    for i, row in enumerate(rows[:60]):
        if is_blank(row.cells[:1000]):
            if i + 1 < len(rows) and has_id_heading(rows[i + 1].cells[:1000]):
                start = i
        elif count_filled(row.cells[:1000]) > 2 and not is_comment(row.cells):
            break
    return [row for row in rows[start:] if not is_blank(row.cells)]


def _detect_separator(lines: list[str]) -> str:
    """Return the character that splits the most `lines` into an equal number of cells."""
    lines = [line for line in lines if line.strip() and line[0] not in "#^"]
    lines = [_QUOTED.sub("q", line) for line in lines[:: len(lines) // 200 + 1]]
    if 2 * sum("\t" in line.strip() for line in lines) >= len(lines):
        return "\t"

    def count_consistent_lines(separator: str) -> float:
        counts = map(str.count, lines, repeat(separator))
        return max(Counter(filter(None, counts)).values(), default=0)

    # The earlier separator wins a tie, since a semicolon file may have as many decimal commas.
    scores = {separator: count_consistent_lines(separator) for separator in "\t;,"}
    # Bars and spaces are common inside names, so their scores are discounted.
    scores["|"] = count_consistent_lines("|") / 2
    n_with_spaces = sum(" " in line.strip() for line in lines)
    scores[" "] = n_with_spaces / 3 if n_with_spaces > 0.8 * len(lines) else 0
    return max(scores, key=scores.__getitem__)
