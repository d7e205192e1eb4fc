"""Block-wise parsing of the body of a delimited table into one growing array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, compress, repeat
from operator import length_hint

import numpy as np

from genesel.data.numbers import describe_ambiguity
from genesel.io.headings import get_role, make_unique
from genesel.io.memory_limits import check_memory, check_table_size
from genesel.io.records import NoValuesError, ReadOptions, Table
from genesel.io.text import numbers
from genesel.io.text.cells import clean_cell, clean_cells, format_cell, is_blank, is_comment
from genesel.io.text.decimal_marks import DecimalMarkResolver
from genesel.io.text.stream import Row, TextStream
from genesel.utils.arrays import FloatArray
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list
from genesel.utils.validation import MAX_VALUES

_BLOCK_CHARACTERS = 1 << 20


@dataclass
class Layout:
    """The structure of a table. `header_rows` are the header, then the other rows of annotation.

    `empty_columns` have no cell in the first rows, so they may contain either values or text.
    """

    headings: list[str]
    text_columns: list[int]
    header_rows: list[Row]
    first_data_line: int
    empty_columns: set[int] = field(default_factory=set)


def read_table(stream: TextStream, layout: Layout, options: ReadOptions) -> Table:
    stream.skip_to_line(layout.first_data_line)
    parser = _BlockParser(stream, layout, options)
    n_columns = len(parser.value_columns)
    # A bytearray grows in place, whereas concatenating blocks would copy them.
    buffer = bytearray()
    n_characters = 0
    # The first value such as 1.278 takes the slow path, so a large file starts with one line.
    block_size = 1 if stream.n_characters > _BLOCK_CHARACTERS else _BLOCK_CHARACTERS
    while lines := stream.read_block(block_size):
        block_size = _BLOCK_CHARACTERS
        for values in parser.parse_lines(lines):
            buffer += values.data.cast("B")
        n_characters += sum(map(len, lines))
        n_values = len(buffer) // 8
        check_table_size(n_values // n_columns, n_columns, stream.name)
        check_memory(max(len(buffer), n_characters // 3), stream.name)
        n_expected = n_values * stream.n_characters / n_characters
        if n_values > MAX_VALUES // 10 and n_expected > 1.25 * MAX_VALUES:
            raise InputError(
                f"{stream.name} has about {n_expected:.1e} values, "
                f"and the limit is {MAX_VALUES:,}. Use a subset of it."
            )
    if not buffer:
        raise NoValuesError.from_source(stream.name)
    if skipped := parser.skipped_lines:
        count, names = format_count(len(skipped), stream.line_noun), format_name_list(skipped)
        options.add_note(f"skipped {count} with no values: {names}.", stream.name)

    values = np.frombuffer(buffer).reshape(-1, n_columns)
    parser.marks.resolve_values(values.reshape(-1), options)
    columns = parser.text_cells
    if parser.late_texts:
        columns |= parser.collect_late_columns(values)
        values = values[:, [j not in columns for j in parser.value_columns]]
    headings = make_unique(layout.headings[j] or f"column {j + 1}" for j in columns)
    row_fields = {
        heading: cells
        for heading, column in zip(headings, columns.values(), strict=True)
        if any(cells := clean_cells(column))
    }
    headings = make_unique(
        (i and parser.get_row_name(row)) or f"row {row.line_number}"
        for i, row in enumerate(parser.annotation_rows)
    )
    column_fields = {
        heading: clean_cells([row.cells[j] for j in parser.value_columns if j not in columns])
        for heading, row in zip(headings, parser.annotation_rows, strict=True)
    }
    return Table(stream.name, values, row_fields, column_fields)


class _BlockParser:
    """Converts blocks of lines to values, and accumulates their text cells."""

    def __init__(self, stream: TextStream, layout: Layout, options: ReadOptions) -> None:
        self.stream, self.layout, self.options = stream, layout, options
        self.width = len(layout.headings)
        self.value_columns = np.delete(np.arange(self.width), layout.text_columns).tolist()
        self.text_cells: dict[int, list[str]] = {j: [] for j in layout.text_columns}
        self.annotation_rows = list(layout.header_rows)
        self.skipped_lines: list[str] = []
        self.marks = DecimalMarkResolver(stream)
        self.row_count = 0
        # The text of `layout.empty_columns` by column and row index, with its parse error.
        self.late_texts: dict[int, tuple[dict[int, str], InputError]] = {}

    def get_row_name(self, row: Row) -> str:
        return next(filter(None, (clean_cell(row.cells[j]) for j in self.layout.text_columns)), "")

    def parse_lines(self, lines: list[str]) -> Iterator[FloatArray]:
        # A closing tag or an empty last line must not force its block onto the slow path.
        end = len(lines)
        while end and self.width > 1 and self.stream.separator not in lines[end - 1]:
            end -= 1
        if end and (values := self._parse_plain_block(lines[:end])) is not None:
            yield values
            lines = lines[end:]
        if lines:
            yield self._parse_block(lines)

    def _parse_plain_block(self, lines: list[str]) -> FloatArray | None:
        """The fast path, for complete rows of contiguous plain numbers. Return None otherwise."""
        first, last = self.value_columns[0], self.value_columns[-1]
        if last + 1 - first != len(self.value_columns):
            return None
        # One text column is split off all rows at a time, so that no Python code runs per line.
        separator = repeat(self.stream.separator)
        rows, columns = list(map(str.rstrip, lines, repeat("\n"))), {}
        for j in range(first):
            parts = list(chain.from_iterable(map(str.partition, rows, separator, strict=False)))
            columns[j], rows = parts[::3], parts[2::3]
        for j in range(self.width - 1, last, -1):
            parts = list(chain.from_iterable(map(str.rpartition, rows, separator, strict=False)))
            columns[j], rows = parts[2::3], parts[::3]
        if not all(map(str.lstrip, rows, separator, strict=False)):
            return None
        for cells in columns.values():
            for i, cell in enumerate(cells if '"' in "".join(cells) else ()):
                if '"' in cell:
                    if cell.count('"') != 2 or cell[0] != '"' or cell[-1] != '"':
                        return None
                    cells[i] = cell[1:-1]
        values = self.marks.parse_plain_rows(rows, len(self.value_columns))
        if values is not None:
            for j, cells in columns.items():
                self.text_cells[j] += cells
            self.row_count += len(rows)
        return values

    def _parse_block(self, lines: list[str]) -> FloatArray:
        rows = list(self._split_rows(lines))
        cells = [row.cells[j] for row in rows for j in self.value_columns]
        self.marks.add_evidence(cells[:1000])
        values, is_invalid, spellings = numbers.parse_cells(cells, self.marks.decimal_mark)
        is_invalid = is_invalid.reshape(len(rows), len(self.value_columns))
        is_data = np.ones(len(rows), bool)
        for i, row in enumerate(rows):
            if is_invalid[i].any():
                if self._is_annotation_row(row):
                    self.annotation_rows.append(row)
                    is_data[i] = False
                    continue
                for k in np.flatnonzero(is_invalid[i]):
                    self._add_late_text(row, self.value_columns[k])
            for j, column in self.text_cells.items():
                column.append(row.cells[j])
            self.row_count += 1
        rows = list(compress(rows, is_data))

        def make_error(index: int) -> InputError:
            row, k = divmod(index, len(self.value_columns))
            return self._make_cell_error(rows[row], self.value_columns[k], describe_ambiguity)

        is_value = is_data.repeat(len(self.value_columns))
        self.marks.add_spellings(spellings[is_value], make_error)
        return values[is_value]

    def collect_late_columns(self, values: FloatArray) -> dict[int, list[str]]:
        """Return the cells of the columns that start empty and then contain mostly text."""
        columns = {}
        for j, (texts, error) in self.late_texts.items():
            column = values[:, self.value_columns.index(j)]
            is_requested = self.options.is_requested(self.layout.headings[j])
            if 3 * np.isfinite(column).sum() >= len(texts) and not is_requested:
                raise error
            columns[j] = [texts.get(i) or format_cell(value) for i, value in enumerate(column)]
        return columns

    def _add_late_text(self, row: Row, column: int) -> None:
        if column not in self.late_texts:
            error = self._make_cell_error(row, column, numbers.describe_parse_error)
            if column not in self.layout.empty_columns:
                raise error
            self.late_texts[column] = {}, error
        self.late_texts[column][0][self.row_count] = row.cells[column]

    def _is_annotation_row(self, row: Row) -> bool:
        """Return whether a text row among the values annotates the columns, as classes do."""
        name = self.get_row_name(row)
        is_new = name not in map(self.get_row_name, self.annotation_rows)
        is_known = get_role(name) or self.options.is_requested(name)
        cells = [row.cells[j] for j in self.value_columns]
        n_numbers, n_texts = numbers.count_numbers_and_texts(cells)
        return bool(self.annotation_rows and is_new and is_known and n_texts > n_numbers)

    def _split_rows(self, lines: list[str]) -> Iterator[Row]:
        """Yield the table rows in `lines`, padded to the table's width."""
        stream, remaining_lines = self.stream, iter(lines)
        # A quoted cell may continue past the block.
        rows = stream.split_lines(chain(remaining_lines, stream), stream.line_number - len(lines))
        for line_number, cells in rows:
            if is_blank(cells):
                pass
            elif len(cells) > self.value_columns[-1] and is_blank(cells[self.width :]):
                yield Row(line_number, cells + [""] * (self.width - len(cells)))
            elif len(cells) == 1 or is_comment(cells):
                if not cells[0].startswith(("#", "!", "```")):
                    self.skipped_lines.append(cells[0][:40])
            else:
                raise stream.make_error(
                    line_number,
                    f"this row has {len(cells):,} cells and the table has {self.width:,} columns. "
                    "Give it one cell in each column, empty where there is no value.",
                )
            if not length_hint(remaining_lines):
                return

    def _make_cell_error(self, row: Row, column: int, describe: Callable[[str], str]) -> InputError:
        heading = self.layout.headings[column]
        location = f"in column {column + 1}" + (f" ({heading[:40]!r})" if heading else "")
        cause = describe(row.cells[column])
        return self.stream.make_error(row.line_number, f"{location}, {cause}")
