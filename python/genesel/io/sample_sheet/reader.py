"""Parsing of a sample sheet into candidate interpretations, among which the join selects."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path

import pandas as pd

from genesel.io.formats import cls, geo, xlsx
from genesel.io.formats.arrays import convert_to_fields
from genesel.io.formats.registry import iterate_streams, read_sample_fields, select_worksheet
from genesel.io.headings import ID_ROLES, Role, get_role, has_id_heading, make_unique
from genesel.io.input_file import open_input
from genesel.io.records import Fields, ReadOptions
from genesel.io.text.cells import (
    clean_cell,
    count_filled,
    fill_merged_cells,
    is_blank,
    is_comment,
    pad_short_header,
)
from genesel.io.text.numbers import NUMBER, classify_cells
from genesel.io.text.stream import Row, TextStream, skip_preamble
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

_MAX_CELLS = 5_000_000
_ID_SUFFIX = re.compile(r"[ _.](id|uuid|barcode)$", re.IGNORECASE)
_DATA_ELEMENT = re.compile("CDE_ID:")  # the NCI's row of definitions under the headings


@dataclass
class Sheet:
    """One interpretation of a sample sheet. `deferred_error` is raised if it is selected."""

    name: str
    fields: Fields
    is_positional: bool = False
    # The row that was used as the header, if it could also be data.
    header: list[str] | None = None
    deferred_error: InputError | None = None

    def get_headerless_fields(self) -> Fields:
        """Return `fields` with `header` as the first row of data."""
        columns = zip(self.header or [], self.fields.values(), strict=True)
        return {f"column {j + 1}": [first, *cells] for j, (first, cells) in enumerate(columns)}


def read_sheets(labels: object, matrix_paths: list[Path], options: ReadOptions) -> list[Sheet]:
    """Return every interpretation of `labels`: each worksheet, as it is and transposed."""
    if isinstance(labels, pd.Series):
        labels = labels.to_frame(labels.name or "class")
    if isinstance(labels, pd.DataFrame):
        fields = convert_to_fields(labels.reset_index(allow_duplicates=True))
        return [Sheet("The sample sheet", fields)]
    if not isinstance(labels, Path):
        raise InputError(
            t"{Parameter('labels')} must be a path, DataFrame or Series, "
            t"not {type(labels).__name__}."
        )
    is_matrix = labels.resolve() in map(Path.resolve, matrix_paths)
    with open_input(labels) as file:
        if is_matrix and not xlsx.matches_content(file):
            return []
        if (stored_fields := read_sample_fields(file)) is not None:
            return [Sheet(file.name, stored_fields)]
        matrix_worksheet = select_worksheet(file, options)[0].worksheet if is_matrix else ""
        streams = (s for s in iterate_streams(file) if s.worksheet != matrix_worksheet)
        sheets = [sheet for stream in streams for sheet in _parse_stream(stream, options)]
    if not sheets and not is_matrix:
        raise InputError(f"{labels} is empty.")
    return sheets


def _parse_stream(stream: TextStream, options: ReadOptions) -> Iterator[Sheet]:
    if geo.matches_content(stream):
        yield Sheet(stream.name, geo.read_sample_fields(stream))
    elif cls.matches_content(stream):
        yield Sheet(stream.name, {"class": cls.read_labels(stream, options)}, is_positional=True)
    elif rows := _skip_titles(skip_preamble(_read_rows(stream))):
        grid = [list(map(clean_cell, row.cells)) for row in rows]
        start = _find_header_index(grid, options)
        grid[start] = pad_short_header(grid[start], grid[start + 1 :])
        header, start = _merge_header_rows(grid, start, options)
        sheet, width = _build_sheet(stream.name, [header, *grid[start + 1 :]]), len(header)
        for line_number, cells in rows[start + 1 :]:
            if not is_blank(cells[width:]) and not is_comment(cells):
                sheet.deferred_error = stream.make_error(
                    line_number,
                    f"this row has {len(cells):,} cells and the header has {width:,}. "
                    "Put quotation marks around text that contains the separator.",
                )
                break
        yield sheet
        yield _build_sheet(stream.name, list(map(list, zip_longest(*grid, fillvalue=""))))


def _read_rows(stream: TextStream) -> list[Row]:
    rows, width = [], 10
    for row in stream.read_rows():
        rows.append(row)
        width = max(width, len(row.cells))
        if len(rows) * width > _MAX_CELLS:
            raise InputError(
                t"{stream.name} is too large for a sample sheet. Check {Parameter('labels')}."
            )
    return rows


def _skip_titles(rows: list[Row]) -> list[Row]:
    """Return `rows` without the leading comments and titles."""
    if max((count_filled(row.cells) for row in rows[-20:]), default=0) < 2:
        return [row for row in rows if not is_comment(row.cells)]
    for i, ((_, cells), (_, next_cells)) in enumerate(pairwise(rows)):
        is_title = is_comment(cells) or count_filled(cells) == 1
        # The header may be the last comment, or have no heading for the id column.
        is_aligned = len(next_cells) - len(cells) in (0, 1) and count_filled(next_cells) > 1
        has_last_heading = bool(cells[-1].strip()) and not is_comment(next_cells)
        is_next_header = any(get_role(cell) in (*ID_ROLES, Role.CLASS) for cell in next_cells)
        if not is_title or (is_aligned and has_last_heading and not is_next_header):
            return rows[i:]
    return rows[-1:]


def _find_header_index(grid: list[list[str]], options: ReadOptions) -> int:
    """Return the first of the leading rows with the most recognised headings."""

    def count_headings(i: int) -> int:
        body = grid[i + 1 : i + 200]
        return sum(
            (50 * options.is_requested(cell) or bool(get_role(cell)))
            * all(row[j : j + 1] != [cell] for row in body)
            for j, cell in enumerate(grid[i][:50])
        )

    best = max(range(min(len(grid), 20)), key=count_headings)
    return best if count_headings(best) > 1 or has_id_heading(grid[best]) else 0


def _merge_header_rows(
    grid: list[list[str]], index: int, options: ReadOptions
) -> tuple[list[str], int]:
    """Return one heading for each column of the header around `index`, and its last row."""
    first = last = index
    while first and _continues_header(grid[first - 1], grid[first]):
        first -= 1
    while last + 2 < len(grid) and _continues_header(grid[last], grid[last + 1]):
        last += 1
    width = max(map(len, grid[first : last + 1]))
    rows = [cells + [""] * (width - len(cells)) for cells in grid[first : last + 1]]
    # Rows of synonyms are complete, and the first is used. Otherwise the last is the most specific.
    primary = next((cells for cells in rows if len(set(cells) - {""}) == width), rows[-1])
    header = []
    for j, column in enumerate(zip(*rows, strict=True)):
        requested = [cell for cell in column if cell and options.is_requested(cell)]
        heading = next(filter(None, [*requested, primary[j], *reversed(column)]), "")
        group = fill_merged_cells(rows[0])[j]
        is_repeated = primary.count(heading) > 1 and group != heading
        header.append(f"{group} {heading}".strip() if is_repeated and heading else heading)
    return header, last


def _continues_header(upper: list[str], lower: list[str]) -> bool:
    """Return whether two rows, of which one is known to be a header, are both part of it."""
    if is_comment(upper) or count_filled(upper) < 2 or count_filled(lower) < 2:
        return False
    if upper[0] == lower[0] and (get_role(upper[0]) in ID_ROLES or _ID_SUFFIX.search(upper[0])):
        return True
    # A heading that spans several columns has empty cells after it, and subheadings under it.
    has_spans = any(b and not a for a, b in zip_longest(upper[1:], lower[1:]))
    is_header = has_id_heading(lower[:1]) or (upper[0] and not lower[0])
    if has_spans and is_header and NUMBER not in classify_cells(lower):
        return True
    return all(map(_DATA_ELEMENT.match, filter(None, lower)))


def _build_sheet(name: str, grid: list[list[str]]) -> Sheet:
    header, *body = grid
    headings = make_unique(cell.lstrip("# ") or f"column {j + 1}" for j, cell in enumerate(header))
    fields = {
        heading: [cells[j] if j < len(cells) else "" for cells in body]
        for j, heading in enumerate(headings)
    }
    return Sheet(name, fields, header=header)
