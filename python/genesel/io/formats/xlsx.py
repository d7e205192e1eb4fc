"""Excel workbooks, whose worksheets are converted to delimited text."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from genesel.data.identifiers import find_heading
from genesel.io.input_file import InputFile, translate_library_errors
from genesel.io.memory_limits import check_memory
from genesel.io.text.cells import format_cell
from genesel.io.text.stream import TextStream
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list

_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"  # instruments still export this format
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)([0-9]+)"[^>/]*>')


def matches_content(file: InputFile) -> bool:
    return file.signature.startswith((b"PK\x03\x04", _XLS_SIGNATURE))


def iterate_worksheets(
    file: InputFile, requested: str | None = None
) -> Iterator[tuple[TextStream, list[str]]]:
    """Yield each non-empty worksheet, or only the `requested` one, with the others' names."""
    from python_calamine import CalamineWorkbook

    source = file.name
    with translate_library_errors(source, "an Excel workbook"), file.path.open("rb") as content:
        if not file.signature.startswith(_XLS_SIGNATURE):
            _check_workbook_size(file.path, source)
        workbook = CalamineWorkbook.from_filelike(content)
    names = selected = workbook.sheet_names
    if requested is not None:
        if (name := find_heading(requested, names)) is None:
            raise InputError(
                t"{source} has no worksheet {requested!r}. "
                t"Set {Parameter('worksheet')} to one of {format_name_list(names, 20)}."
            )
        selected = [name]
    is_empty = True
    for name in selected:
        with translate_library_errors(source, "an Excel workbook"):
            worksheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            rows = worksheet.to_python(skip_empty_area=False)
            _fill_merged_ranges(rows, worksheet.merged_cell_ranges or [])
        del worksheet
        if any(cell != "" for row in rows for cell in row):
            is_empty = False
            lines = ("\t".join(map(_encode_cell, row)) + "\n" for row in rows)
            others = [other for other in names if other != name]
            yield TextStream(source, lines, worksheet=name), others
    if is_empty:
        raise InputError(f"{source} is empty" + (f" in {requested!r}." if requested else "."))


def _fill_merged_ranges(
    rows: list[list[Any]], ranges: list[tuple[tuple[int, int], tuple[int, int]]]
) -> None:
    """Repeat the value of each merged range in its cells, unless it is a title alone in its row."""
    for (top, left), (bottom, right) in ranges:
        if top < len(rows) and len(cells := rows[top]) > max(left, cells.count("") + 1):
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [cells[left]] * len(row[left : right + 1])


def _encode_cell(value: object) -> str:
    if not isinstance(value, str):
        return format_cell(value)
    text = value.replace("\t", " ").replace("\n", " ").replace("\r", " ")
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def _check_workbook_size(path: Path, source: str) -> None:
    """Calamine allocates the bounding box of the filled cells, and aborts if that fails."""
    with zipfile.ZipFile(path) as archive:
        check_memory(3 * sum(member.file_size for member in archive.infolist()), source)
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            n_rows, columns = 0, {b"A"}
            with archive.open(name) as member:
                while block := member.read(1 << 22) + member.readline(200):
                    if cells := _FILLED_CELL.findall(block):
                        n_rows = max(n_rows, int(cells[-1][1]))
                        columns.update(column for column, _ in cells)
            last_column = max(columns, key=lambda column: (len(column), column))
            n_columns = sum((letter - 64) * 26**i for i, letter in enumerate(last_column[::-1]))
            check_memory(100 * n_rows * n_columns, source)
