"""The table of wells in a qPCR export, among its run settings, curves and summaries.

Instruments differ in their headings and in what surrounds the table, so the table is located by
its header: the row that names a Ct column and a sample column.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, takewhile

import numpy as np

from genesel.data.identifiers import normalise_heading
from genesel.io.formats.long_table import find_columns, find_ct_column, is_well_header
from genesel.io.headings import make_unique
from genesel.io.records import NoValuesError, Table
from genesel.io.text.cells import clean_cell, clean_cells, count_filled, fill_merged_cells, is_blank
from genesel.io.text.numbers import NUMBER, TEXT, classify_cells, describe_parse_error, parse_cells
from genesel.io.text.stream import Row, TextStream
from genesel.utils.arrays import FloatArray

_SECTION = re.compile(r"\[[\w ]+\]")
_GRID_TITLE = re.compile(r"(FAM|VIC|EvaGreen)\S* Ct")
_CURVE_HEADINGS = {"cycle", "cyclenumber", "temperature", "reading", "task"}
_MAX_COLUMNS = 80
_MAX_PREAMBLE_LINES = 200


@dataclass
class _Section:
    headings: list[str]
    ct_heading: str
    cells: list[str] = field(default_factory=list)  # row by row
    line_numbers: list[int] = field(default_factory=list)


def matches_content(stream: TextStream) -> bool:
    """Return whether `stream` has a table of wells, or starts with another table of a run."""
    rows = _peek_rows(stream)
    return _has_header(rows) or any(_is_other_run_header(row.cells) for row in rows)


def has_ct_values(stream: TextStream) -> bool:
    return _has_header(_peek_rows(stream))


def read_table(stream: TextStream) -> Table:
    """Return a row for each well, with its Ct as the only value."""
    sections = [section for section in _read_sections(stream) if section.cells]
    if not sections:
        raise NoValuesError(
            f"{stream.name} describes a qPCR run, but has no table with a sample and a Ct for each "
            "well. Export the results of the run."
        )
    # A summary of mean values may accompany the wells. Several plates have the same heading.
    ct_heading = find_ct_column([section.ct_heading for section in sections])
    sections = [section for section in sections if section.ct_heading == ct_heading]
    fields: dict[str, list[str]] = {name: [] for s in sections for name in s.headings}
    for section in sections:
        width, empty = len(section.headings), [""] * len(section.line_numbers)
        columns = {name: section.cells[j::width] for j, name in enumerate(section.headings)}
        for name, cells in fields.items():
            cells += clean_cells(columns.get(name, empty))
    lines = list(chain.from_iterable(section.line_numbers for section in sections))
    replicates = find_columns(fields, "replicate")
    names = replicates if sections[0].ct_heading in replicates else [sections[0].ct_heading]
    values = np.concatenate([_parse_cycles(fields.pop(name), lines, stream) for name in names])
    fields = {name: cells * len(names) for name, cells in fields.items()}
    return Table(stream.name, values[:, None], fields, {"row 1": ["Ct"]})


def _peek_rows(stream: TextStream) -> list[Row]:
    """Return the first rows, split cheaply and cut just past the width of a table of wells."""
    lines = (line[:4000].rstrip("\n") for line in stream.peek_lines()[:_MAX_PREAMBLE_LINES])
    return [Row(0, line.replace('"', "").split(stream.separator, _MAX_COLUMNS)) for line in lines]


def _has_header(rows: list[Row]) -> bool:
    return any(headings for _, headings in _find_headers(_melt_grids(rows)))


def _melt_grids(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield `rows`, with each grid of samples by assays under a Ct title as a table of wells."""
    rows = iter(rows)
    for row in rows:
        if not _is_grid_title(row.cells):
            yield row
            continue
        yield Row(row.line_number, ["Sample", "Target", "Ct"])
        targets: list[str] = []
        for line_number, cells in list(takewhile(lambda row: not is_blank(row.cells), rows)):
            if is_blank(cells[:2]):  # the numbers of the inlets, then the names of the assays
                targets = cells[2:]
                continue
            for target, cycle in zip(targets, cells[2:], strict=False):
                yield Row(line_number, [cells[1], target, cycle])
        yield Row(row.line_number, ["[End]"])


def _is_grid_title(cells: list[str]) -> bool:
    return bool(cells and _GRID_TITLE.fullmatch(cells[0])) and is_blank(cells[1:])


def _find_headers(rows: Iterable[Row]) -> Iterator[tuple[Row, list[str] | None]]:
    """Yield each row, with its headings if it is the header of a table of wells."""
    previous: list[str] = []
    for row in rows:
        cells, headings = row.cells, None
        if _could_be_header(cells):
            headings = [clean_cell(cell) for cell in cells]
            if not is_well_header(headings):
                # "Sample" over "Name" and "Type" gives "Sample Name" and "Sample Type".
                pairs = zip(fill_merged_cells(previous + [""] * len(cells)), cells, strict=False)
                headings = [clean_cell(f"{upper} {lower}") for upper, lower in pairs]
                is_stacked = 2 < count_filled(previous) <= count_filled(cells)
                headings = headings if is_stacked and is_well_header(headings) else None
            previous = cells
        else:
            previous = []
        yield row, headings


def _could_be_header(cells: list[str]) -> bool:
    return 2 < len(cells) <= _MAX_COLUMNS and not any(c.lstrip()[:1].isdigit() for c in cells)


def _is_other_run_header(cells: list[str]) -> bool:
    """Return whether `cells` head the plate setup or the fluorescence curves of a run."""
    if not _could_be_header(cells) or not find_columns(cells[:3], "well"):
        return False
    keys = set(map(normalise_heading, cells))
    has_run_heading = find_columns(cells, "target") or not find_columns(cells, "sample")
    return bool(keys & _CURVE_HEADINGS and has_run_heading)


def _read_sections(stream: TextStream) -> list[_Section]:
    sections: list[_Section] = []
    section, is_after_gap, n_plain_lines = None, False, 0
    # A line with a cell that starts with a digit is neither a header nor a section mark.
    find_number = re.compile(rf"^\d|{re.escape(stream.separator)}\d").search
    for row, headings in _find_headers(_melt_grids(stream.read_rows())):
        line_number, cells = row.line_number + n_plain_lines, row.cells
        if headings:
            headings = make_unique(name or f"column {j + 1}" for j, name in enumerate(headings))
            section, is_after_gap = _Section(headings, find_ct_column(headings) or ""), False
            sections.append(section)
        elif section is None:
            pass
        elif is_blank(cells):
            is_after_gap = True
        elif count_filled(cells) == 1:
            section = None if _SECTION.fullmatch(cells[0].strip()) else section
        elif is_after_gap and not _is_well(cells, section):
            section = None if count_filled(cells) > 2 and _could_be_header(cells) else section
        else:
            width, is_after_gap = len(section.headings), False
            if not is_blank(cells[width:]):
                raise stream.make_error(
                    line_number,
                    f"this row has {len(cells):,} cells and the header has {width:,}. "
                    "Put quotation marks around cells that contain the separator.",
                )
            # Some instruments omit the empty cells at the end of a row.
            section.cells += cells[:width] + [""] * (width - len(cells))
            section.line_numbers.append(line_number)
            if line_number == stream.line_number:  # otherwise the row is from a grid
                section.cells += stream.read_plain_cells(width, find_number)
                section.line_numbers += range(line_number + 1, stream.line_number + 1)
                n_plain_lines += stream.line_number - line_number
    return sections


def _is_well(cells: list[str], section: _Section) -> bool:
    """Return whether a row after an empty one continues `section`."""
    cell = cells[section.headings.index(section.ct_heading) :][:1]
    if not cell or (cell_type := classify_cells(cell)[0]) == TEXT:
        return False
    return bool(cell_type == NUMBER or count_filled(cells) > 2 or cell[0].strip())


def _parse_cycles(cells: list[str], line_numbers: list[int], stream: TextStream) -> FloatArray:
    """Return each Ct, or NaN or +inf for a mark of no amplification. No Ct has thousands."""
    values, is_invalid, _ = parse_cells(cells, ".")
    for i in np.flatnonzero(is_invalid):
        if re.match(r"[^>\u2265]*\d", cells[i]):
            raise stream.make_error(line_numbers[i], f"the Ct {describe_parse_error(cells[i])}")
    return values
