"""Inference of the header, annotation and value columns from the first rows of a table."""

import re
from collections import Counter
from itertools import chain, pairwise

import numpy as np

from genesel.data.identifiers import normalise_heading
from genesel.io.headings import (
    GENE_ROLES,
    ID_ROLES,
    SAMPLE_METADATA_ROLES,
    SAMPLE_ROLES,
    Role,
    get_role,
)
from genesel.io.inference.id_matching import compute_sheet_overlap
from genesel.io.records import NoValuesError, ReadOptions
from genesel.io.text.cells import (
    clean_cell,
    clean_cells,
    count_filled,
    fill_merged_cells,
    is_blank,
    is_comment,
    is_serial_index,
    is_short_header,
    pad_short_header,
)
from genesel.io.text.delimited import Layout
from genesel.io.text.numbers import NUMBER, TEXT, classify_cells, count_numbers_and_texts
from genesel.io.text.stream import Row, TextStream, skip_preamble
from genesel.utils.arrays import BoolArray
from genesel.utils.formatting import format_name_list

type _Grid = list[list[str]]

_P_VALUE = re.compile(r"(adj.?)?p.?val(ue)?|padj|fdr", re.IGNORECASE)
_TEST_STATISTIC = re.compile(r"(test|wald)?stat(istic)?|[btfz]|lr")


def infer_layout(stream: TextStream, options: ReadOptions) -> Layout:
    rows = skip_preamble(stream.peek_rows())
    body, cell_types = _select_data_rows(rows, stream.name)
    width = len(body[0])
    n_numbers, n_texts = (cell_types == NUMBER).sum(axis=0), (cell_types == TEXT).sum(axis=0)
    # A column with a few text cells stays numeric, so that they raise instead of dropping a sample.
    is_numeric = 3 * n_numbers >= n_texts
    is_numeric[0] = not n_texts[0]
    value_columns = np.flatnonzero(is_numeric & (n_numbers > 0))[:1000].tolist()
    if not value_columns:
        raise NoValuesError.from_source(stream.name)
    is_numeric[value_columns[0] + 1 :] |= n_numbers[value_columns[0] + 1 :] > 0

    # A numeric first column may contain ids, so it is not used to classify rows.
    value_columns = [j for j in value_columns if j] or value_columns
    rows = _fill_spanning_headings(rows, value_columns, stream.name, options)
    header_rows, start = _find_header_rows(rows, value_columns, body, options)
    if start == len(rows):
        raise NoValuesError.from_source(stream.name)
    if sum(not is_comment(row.cells) for row in rows[:start]) > len(header_rows):
        options.add_note("skipped the title lines above the table.", stream.name)
    headings = [""] * width
    if header_rows:
        header = max(
            header_rows, key=lambda row: _score_header(_align_cells(row.cells, body), value_columns)
        )
        _check_header(header, body, stream)
        header_rows.sort(key=lambda row: row is not header)
        header_rows = [Row(number, _align_cells(cells, body)) for number, cells in header_rows]
        headings = clean_cells(header_rows[0].cells[:width])
        # Under several header rows, a column of ids may be headed in any of them.
        for j in np.flatnonzero(~is_numeric).tolist():
            column = [clean_cell(row.cells[j]) for row in header_rows[1:]]
            headings[j] = headings[j] or next((c for c in column if get_role(c) in GENE_ROLES), "")
        is_numeric &= [bool(heading) for heading in headings] | (n_numbers > 0)
        for j in range(1, min(3, width - 1)):
            is_numeric[j] &= len(body) < 10 or not is_serial_index([cells[j] for cells in body])
        unexpected = _exclude_annotation_columns(is_numeric, headings, options)
        names = (clean_cell(row.cells[0]) or f"row {row.line_number}" for row in header_rows[1:])
        unexpected += [name for name in names if not (get_role(name) or options.is_requested(name))]
        if unexpected:
            message = f"read {format_name_list(unexpected)} as annotation, not as values."
            options.add_note(message, stream.name)
    if is_numeric[0] and width > 1:
        has_row_names = bool(header_rows) and not headings[0]
        is_numeric[0] = not (has_row_names or _has_numeric_ids(headings[0], body, options))
    if not is_numeric.any():
        raise NoValuesError.from_source(stream.name)
    text_columns = np.flatnonzero(~is_numeric).tolist()
    empty_columns = set(np.flatnonzero(is_numeric & (n_numbers == 0)).tolist())
    return Layout(headings, text_columns, header_rows, rows[start].line_number, empty_columns)


def _select_data_rows(rows: list[Row], source: str) -> tuple[_Grid, np.ndarray]:
    """Return the rows that contain numbers and have the modal width, and their cell types."""
    cell_types = classify_cells(list(chain.from_iterable(row.cells for row in rows)))
    offsets = np.cumsum([0] + [len(row.cells) for row in rows[:-1]])
    has_numbers = np.logical_or.reduceat(cell_types == NUMBER, offsets[: len(rows)])
    indices = np.flatnonzero(has_numbers).tolist()
    indices = [i for i in indices if not is_comment(rows[i].cells)] or indices  # ids such as #1
    if not indices:
        raise NoValuesError.from_source(source)
    width = Counter(len(rows[i].cells) for i in reversed(indices)).most_common(1)[0][0]
    indices = [i for i in indices if len(rows[i].cells) == width]
    if indices[0] == 0 and len(indices) > 2:  # the first row may be a numeric header
        del indices[0]
    return [rows[i].cells for i in indices], cell_types[offsets[indices, None] + np.arange(width)]


def _fill_spanning_headings(
    rows: list[Row], value_columns: list[int], source: str, options: ReadOptions
) -> list[Row]:
    """Repeat the headings that each span several columns of the header row below them."""
    first, last, rows = value_columns[0], value_columns[-1], list(rows)
    for i, ((line_number, cells), (_, next_cells)) in enumerate(pairwise(rows[:10])):
        if _is_data(next_cells, value_columns):
            break
        spans = [cell for cell in cells[first : last + 1] if cell.strip()]
        width, n_names = last + 1 - first, len(set(next_cells[first : last + 1]))
        max_spans = width - 1 if n_names == width else width / 2
        is_spanning = 1 < len(set(spans)) == len(spans) <= max_spans
        is_aligned = len(cells) == len(next_cells) > last and cells[first].strip()
        has_gaps = is_aligned and not all(cells[j].strip() for j in value_columns)
        if is_spanning and has_gaps and all(next_cells[j].strip() for j in value_columns):
            rows[i] = Row(line_number, cells[:first] + fill_merged_cells(cells[first:]))
            options.add_note(f"read {format_name_list(spans)} as merged header cells.", source)
    return rows


def _exclude_annotation_columns(
    is_numeric: BoolArray, headings: list[str], options: ReadOptions
) -> list[str]:
    """Clear `is_numeric` for annotation columns, and return the headings to report."""
    counts = Counter(headings)
    first_numeric = is_numeric.argmax()
    has_p_values = any(map(_P_VALUE.fullmatch, headings))
    unexpected = []
    for j, heading in enumerate(headings):
        role = get_role(heading)
        if heading in options.known_genes:
            is_numeric[j] |= j > 0
        elif role is None:
            if has_p_values and j and get_role(headings[j - 1]) is Role.GENE_METADATA:
                # Elsewhere, B or F may be a sample.
                is_numeric[j] &= not _TEST_STATISTIC.fullmatch(normalise_heading(heading))
            if heading and not is_numeric[j] and j > first_numeric and counts[heading] == 1:
                unexpected.append(heading)
        elif role not in SAMPLE_ROLES:
            is_numeric[j] = False
        # A repeated "disease" is the class of its columns; "patient" over the only one is its id.
        elif is_numeric[j] and counts[heading] == 1 and (len(headings), j) != (2, 1):
            is_numeric[j] = False
            if role not in (Role.SAMPLE_ID, Role.CLASS):
                unexpected.append(heading)
    return [heading for heading in unexpected if not options.is_requested(heading)]


def _align_cells(cells: list[str], body: _Grid) -> list[str]:
    first, *others = pad_short_header(cells, body)
    return [first.lstrip("#"), *others] + [""] * (len(body[0]) - len(others) - 1)


def _find_header_rows(
    rows: list[Row], value_columns: list[int], body: _Grid, options: ReadOptions
) -> tuple[list[Row], int]:
    """Return the header and annotation rows, and the index of the first data row."""
    header_rows: list[Row] = []
    for i, row in enumerate(rows):
        cells = _align_cells(row.cells, body)
        values = [cells[j] for j in value_columns]
        next_cells = rows[i + 1].cells if i + 1 < len(rows) else []
        has_table_width = len(pad_short_header(row.cells, body)) == len(body[0])
        if header_rows:
            if is_comment(row.cells) and not has_table_width:
                continue
            if not _is_annotation_row(cells, values, value_columns[0], options):
                return header_rows, i
        elif is_comment(row.cells) or count_filled(row.cells[:1000]) == 1:
            # The last comment may be the header, and one cell may be R's header of one column.
            if not has_table_width or is_blank(values) or not _is_data(next_cells, value_columns):
                continue
        elif 2 * count_filled(values) <= len(values) and (
            count_filled(cells[:1000]) < 3 or not _is_data(next_cells, value_columns)
        ):
            continue
        elif _is_data(cells, value_columns) and not _is_header(cells, values, body, options):
            return header_rows, i
        header_rows.append(row)
    return header_rows, len(rows)


def _is_data(cells: list[str], columns: list[int]) -> bool:
    n_numbers, n_texts = count_numbers_and_texts([cells[j] for j in columns if j < len(cells)])
    return n_numbers >= max(n_texts, 1)


def _is_header(cells: list[str], values: list[str], body: _Grid, options: ReadOptions) -> bool:
    """Return whether a numeric first row contains the ids or classes of the columns."""
    if not clean_cell(cells[0]) or any(get_role(cell) for cell in cells[:20] + cells[-1:]):
        return True
    values = [clean_cell(value) for value in values]
    if TEXT in classify_cells(values):
        return True
    if not _are_unique_integers(values):
        return False
    if options.known_genes.issuperset(values):
        return True
    if len(values) > 1 and compute_sheet_overlap(values, options.sheet_keys) > 0.8:
        return True
    return len(values) > 3 and (_is_ascending(values) or _has_fractions(body))


def _is_annotation_row(
    cells: list[str], values: list[str], first_value_column: int, options: ReadOptions
) -> bool:
    """Return whether a row between the header and the data annotates the columns."""
    n_numbers, n_texts = count_numbers_and_texts(values)
    name = clean_cell(cells[0])
    if n_texts > n_numbers:
        is_all_text = n_texts > 1 and not n_numbers and name not in options.known_genes
        return bool(is_all_text or not name or get_role(name) or options.is_requested(name))
    is_unnamed = is_blank(cells[:first_value_column])
    if not n_numbers:
        return get_role(name) in ID_ROLES or is_unnamed
    return first_value_column > 0 and is_unnamed and 1 < len(set(values)) <= len(values) // 2


def _score_header(cells: list[str], value_columns: list[int]) -> tuple[bool, int, bool]:
    role = get_role(cells[0])
    n_distinct = len({cells[j].strip() for j in value_columns} - {""})
    return role not in SAMPLE_METADATA_ROLES, n_distinct, role in ID_ROLES


def _check_header(header: Row, body: _Grid, stream: TextStream) -> None:
    """Raise unless `header` has exactly one alignment with `body`."""
    width, cells, role = len(body[0]), header.cells, get_role(header.cells[0])
    is_aligned = len(cells) >= width - 1 and is_blank(cells[width:])
    if is_short_header(cells, body) and role in ID_ROLES:
        # After padding, the id heading is over the second column, which must then contain ids.
        ids = [row[1].strip() for row in body]
        allows_integers = role is Role.ACCESSION or all(row[0].strip().isdecimal() for row in body)
        is_aligned = TEXT in classify_cells(ids) or (allows_integers and not _has_fractions([ids]))
    if not is_aligned:
        raise stream.make_error(
            header.line_number,
            f"the header has {len(cells):,} cells and the rows below it have {width:,}. "
            "Give every column one heading, and every row a cell in each column.",
        )


def _has_numeric_ids(heading: str, body: _Grid, options: ReadOptions) -> bool:
    """Return whether a numeric first column contains ids, given a `heading` with no role."""
    if options.is_requested(heading):
        return True
    cells = [row[0].strip() for row in body]
    if heading in options.known_genes or not _are_unique_integers(cells):
        return False
    overlap = compute_sheet_overlap(cells, options.sheet_keys)
    if options.known_genes.issuperset(cells) or overlap > 0.8:
        return True
    has_repeated_values = len({row[1] for row in body}) < 0.8 * len(body)
    return len(cells) > 3 and (_is_ascending(cells) or _has_fractions(body) or has_repeated_values)


def _are_unique_integers(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _is_ascending(integers: list[str]) -> bool:
    return integers == sorted(integers, key=lambda cell: (len(cell), cell))


def _has_fractions(rows: _Grid) -> bool:
    cells = [cell for row in rows[:50] for cell in row[:200]]
    numeric = np.flatnonzero(classify_cells(cells) == NUMBER)
    return not all(cells[i].strip().lstrip("-").isdecimal() for i in numeric)
