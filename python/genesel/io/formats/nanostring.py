"""NanoString nCounter counts: the RCC file of one lane, and nSolver's tables of several."""

import re
from dataclasses import replace

import numpy as np

from genesel.data.controls import detect_spike_ins
from genesel.data.identifiers import normalise_heading
from genesel.io.headings import GENE_ROLES, ID_ROLES, Role, get_role
from genesel.io.inference.id_matching import compute_sheet_overlap, get_file_stem
from genesel.io.inference.orientation import orient_table
from genesel.io.records import ParsedMatrix, ReadOptions, Table
from genesel.io.text.cells import clean_cell, clean_cells, count_filled, is_blank
from genesel.io.text.delimited import Layout, read_table
from genesel.io.text.numbers import NUMBER, TEXT, classify_cells
from genesel.io.text.stream import Row, TextStream
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

_CLASS_HEADINGS = ("codeclass", "classname")
_STATISTIC = re.compile(
    r"(avg|min|max|mean|median|average)counts?|cv|stddev|samplesabovethreshold|nsprobeid"
    r"|(target)?position|positive(control)?concentration"
)
_CONTROL_CLASS = re.compile(
    r"(positive|negative|ligation|spikein|binding|purification).*|.+(pos|neg|ctl|control)"
)
# miRNA panels append a background correction factor to the name.
_CORRECTION_FACTOR = re.compile(r"^([^|]+)\|[\d.]+$")
_MAX_LANE_ROWS = 80


def matches_content(stream: TextStream) -> bool:
    lines = [line[:300] for line in stream.peek_lines()[:_MAX_LANE_ROWS]]
    rows = (line.split(stream.separator)[:12] for line in lines if "class" in line.lower())
    return any(map(_is_probe_header, rows))


def read_matrix(stream: TextStream, options: ReadOptions) -> ParsedMatrix:
    is_rcc = any("<Code_Summary>" in line for line in stream.peek_lines()[:_MAX_LANE_ROWS])
    table = _read_lane(stream, options) if is_rcc else _read_lanes(stream, options)
    fields = table.row_fields
    class_key = next((name for name in fields if normalise_heading(name) in _CLASS_HEADINGS), "")
    name_key = _find_name_heading([name for name in fields if name != class_key])
    if not class_key or name_key is None:
        raise InputError(f"{stream.name} has no code class or no name for its probes.")
    keys = {code_class: normalise_heading(code_class) for code_class in set(fields[class_key])}
    if any(re.fullmatch(r"endogenous\ds", key) for key in keys.values()):
        raise InputError(
            f"{stream.name} is a PlexSet lane, which holds several samples. Calibrate it in "
            "nSolver, and export a table with a column for each sample."
        )
    control_classes = {name for name, key in keys.items() if _CONTROL_CLASS.fullmatch(key)}
    names = [_CORRECTION_FACTOR.sub(r"\1", n) if "|" in n else n for n in fields[name_key]]
    controls = {i: names[i] for i, c in enumerate(fields[class_key]) if c in control_classes}
    for i, is_spike_in in zip(controls, detect_spike_ins(controls.values()), strict=True):
        names[i] += "" if is_spike_in else " (control)"
    if options.uses_format_1_rules:
        names = fields[name_key]
    if controls:
        options.add_note(
            f"{format_count(len(controls), 'probe')} of a control class will not enter a panel: "
            f"{format_name_list(sorted(controls.values(), key=len), 3)}.",
            stream.name,
        )
    matrix = orient_table(replace(table, row_fields={"column 1": names}), options, "rows")
    # nSolver's normalised counts are fractional, and it can also export their logarithms.
    matrix.scale = "counts" if is_rcc or (table.values > 100).any() else None
    return matrix


def _is_probe_header(cells: list[str]) -> bool:
    others = [cell for cell in cells[:12] if normalise_heading(cell) not in _CLASS_HEADINGS]
    if len(others) == len(cells[:12]):
        return False
    has_code_class = "codeclass" in map(normalise_heading, cells[:12])
    return has_code_class or any(normalise_heading(cell) == "probename" for cell in others)


def _find_name_heading(headings: list[str]) -> str | None:
    names = [name for name in headings if get_role(name) in ID_ROLES]
    return min(names, key=lambda name: get_role(name) is Role.ACCESSION, default=None)


def _read_lane(stream: TextStream, options: ReadOptions) -> Table:
    """Read an RCC file, whose sections are enclosed in tags such as <Code_Summary>."""
    attributes, section = {}, ""
    for _, cells in stream.read_rows():
        if cells and cells[0].startswith("<"):
            section = cells[0].strip("<> ")
        elif section == "Code_Summary" and not is_blank(cells):
            break
        elif len(cells) > 1:
            attributes[section, cells[0]] = clean_cell(cells[1])
    width, first_line = len(cells), stream.line_number + 1
    headings = list(filter(None, map(clean_cell, cells)))
    cells = stream.read_plain_cells(width, lambda line: line[0] not in "<,")
    line_numbers = list(range(first_line, stream.line_number + 1))
    for line_number, others in stream.read_rows():
        if others and others[0].startswith("<"):
            section = others[0].strip("<> ")
            break
        if not is_blank(others):
            # Surplus cells join the last, which then fails the test for a count.
            others += [""] * width
            cells += [*others[: width - 1], " ".join(others[width - 1 :])]
            line_numbers.append(line_number)
    if section != "/Code_Summary" or not cells:
        raise InputError(f"{stream.name} is an incomplete RCC file. Copy it again.")
    *columns, counts = (clean_cells(cells[j::width]) for j in range(len(headings)))
    if not all(is_count := list(map(str.isdecimal, counts))):
        message = "this row does not end in a count. Use the RCC file as the instrument wrote it."
        raise stream.make_error(line_numbers[is_count.index(False)], message)
    fields = dict(zip(headings, columns, strict=False))
    # The instrument's sample id is often shared by replicates, so the file's name is preferred.
    ids = [get_file_stem(stream.name), attributes.get(("Sample_Attributes", "ID"), "")]
    sample = max(ids, key=lambda name: compute_sheet_overlap([name], options.sheet_keys))
    cartridge = attributes.get(("Lane_Attributes", "CartridgeID"))
    lane_fields = {"row 1": [sample]} | ({"cartridge": [cartridge]} if cartridge else {})
    return Table(stream.name, np.array(list(map(float, counts)))[:, None], fields, lane_fields)


def _read_lanes(stream: TextStream, options: ReadOptions) -> Table:
    """Read a table in which rows about the lanes surround the header of the probe columns."""
    rows = [row for row in stream.peek_rows() if not is_blank(row.cells)]
    header = next((row for row in rows if _is_probe_header(row.cells)), rows[-1])
    headings = list(map(clean_cell, header.cells))
    keys = list(map(normalise_heading, headings))
    class_column = next((j for j, key in enumerate(keys) if key in _CLASS_HEADINGS), 0)
    body = [
        row
        for row in rows[rows.index(header) + 1 :]
        if not is_blank(row.cells[class_column : class_column + 1])
        and NUMBER in classify_cells(row.cells)
    ][:50]
    if not body:
        raise stream.make_error(header.line_number, "no counts follow this header.")
    width = max(len(headings), len(body[0].cells))

    def pad_cells(cells: list[str]) -> list[str]:
        return cells[:width] + [""] * (width - len(cells))

    headings, keys = pad_cells(headings), pad_cells(keys)
    cells = [cell for row in body for cell in pad_cells(row.cells)]
    cell_types = classify_cells(cells).reshape(-1, width)
    is_value = (cell_types == NUMBER).sum(axis=0) > (cell_types == TEXT).sum(axis=0)
    is_value &= [
        get_role(name) not in GENE_ROLES and not _STATISTIC.fullmatch(key)
        for name, key in zip(headings, keys, strict=True)
    ]
    if not is_value.any():
        raise stream.make_error(header.line_number, "this header has no column of counts.")
    value_columns = np.flatnonzero(is_value)
    lane_rows = [Row(number, pad_cells(cells)) for number, cells in rows[: rows.index(body[0])]]
    lane_rows = [
        row
        for row in lane_rows
        if 2 * count_filled([row.cells[j] for j in value_columns]) > len(value_columns)
    ]
    # The first row is the header of a `Table`, whose own name is ignored.
    own_row = Row(header.line_number, headings)
    has_names = all(headings[j] for j in value_columns)
    others = [row for row in lane_rows if row.line_number != header.line_number]
    text_columns = np.flatnonzero(~is_value).tolist()
    layout = Layout(headings, text_columns, [own_row, *others], body[0].line_number)
    table = read_table(stream, layout, options)
    if not has_names:
        del table.column_fields[next(iter(table.column_fields))]
    return table
