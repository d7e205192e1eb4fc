"""The join of a sample sheet to the samples of a matrix."""

from collections import defaultdict
from typing import NamedTuple

from genesel.data.identifiers import find_heading
from genesel.data.labels import normalise_label
from genesel.io.headings import ID_ROLES, Role, get_role, has_id_heading
from genesel.io.inference.id_matching import is_barcode, match_ids
from genesel.io.records import Fields, ParsedMatrix, ReadOptions
from genesel.io.sample_sheet.labels import is_technical
from genesel.io.sample_sheet.reader import Sheet
from genesel.io.text.cells import MISSING_LABELS, is_serial_index
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

_ID_COLUMN = Parameter("id_column")


class _JoinKey(NamedTuple):
    """A candidate id column. `matches` maps sample ids to its cells."""

    sheet: Sheet
    column: str
    matches: dict[str, str]

    def is_row_index(self) -> bool:
        cells = self.sheet.fields[self.column]
        return get_role(self.column) is not Role.SAMPLE_ID and is_serial_index(cells)

    def get_sort_key(self) -> tuple[float, bool, bool, int]:
        n_exact = sum(sample == cell for sample, cell in self.matches.items())
        # A sample's barcode is preferred to its patient's, even if that matches more samples.
        cells = set(self.matches.values())
        has_sample_barcodes = all(is_barcode(cell) and len(cell) > 14 for cell in cells)
        return (
            len(cells) + has_sample_barcodes * len(cells) / 2,
            not self.is_row_index(),
            get_role(self.column) in ID_ROLES,
            n_exact,
        )

    def get_row_indices(self) -> dict[str, int]:
        indices = {cell: i for i, cell in enumerate(self.sheet.fields[self.column])}
        return {sample: indices[cell] for sample, cell in self.matches.items()}


def join_sheet(
    matrix: ParsedMatrix, sheets: list[Sheet], options: ReadOptions
) -> tuple[Fields, str | None]:
    """Return the sheet in the matrix's order, empty for unmatched samples, and its id column."""
    if sheets[0].is_positional:
        return _join_by_position(matrix, sheets[0]), None
    keys = [key for sheet in sheets for key in _find_join_keys(matrix.samples, sheet, options)]
    if not keys:
        if matrix.has_sample_ids or options.id_column:
            raise _make_no_match_error(matrix, sheets, options.id_column)
        options.add_note(
            f"{matrix.name} has no sample ids, so its samples were paired with the rows of "
            f"{sheets[0].name} by position."
        )
        return _join_by_position(matrix, sheets[0]), None
    best = max(keys, key=_JoinKey.get_sort_key)
    sheet, rows = best.sheet, best.get_row_indices()
    if sheet.deferred_error:
        raise sheet.deferred_error
    for other in keys:
        is_tie = other.sheet is sheet and other.get_sort_key() == best.get_sort_key()
        if is_tie and other.get_row_indices() != rows:
            raise InputError(
                t"{sheet.name}: both {best.column!r} and {other.column!r} contain the sample ids, "
                t"in different orders. Select one with {_ID_COLUMN}."
            )
    merged_fields = _merge_duplicate_rows(best, rows, options)
    _add_join_notes(best, matrix, options)
    order = [rows.get(sample) for sample in matrix.samples]
    fields = {
        name: ["" if row is None else cells[row] for row in order]
        for name, cells in merged_fields.items()
    }
    return fields, best.column


def _find_join_keys(samples: list[str], sheet: Sheet, options: ReadOptions) -> list[_JoinKey]:
    header = sheet.header
    if header and not has_id_heading(header) and len(match_ids(samples, header)) == 1:
        sheet = Sheet(
            sheet.name, sheet.get_headerless_fields(), deferred_error=sheet.deferred_error
        )
    if options.id_column:
        names = list(filter(None, [find_heading(options.id_column, sheet.fields)]))
    else:
        names = [
            name for j, name in enumerate(sheet.fields) if j < 100 or get_role(name) in ID_ROLES
        ]
    keys = []
    for name in names:
        cells = sheet.fields[name]
        matches = match_ids(samples, cells)
        # Ages and batch numbers match a few numeric ids by chance.
        is_likely = options.id_column or get_role(name) in ID_ROLES or name == names[0]
        has_text = not all(map(str.isdecimal, matches.values()))
        is_complete = len(matches) > 0.9 * min(len(samples), len(cells))
        if matches and (is_likely or has_text or is_complete):
            keys.append(_JoinKey(sheet, name, matches))
    id_keys = [key for key in keys if not key.is_row_index()]
    return id_keys if has_id_heading(key.column for key in id_keys) else keys


def _join_by_position(matrix: ParsedMatrix, sheet: Sheet) -> Fields:
    if sheet.deferred_error:
        raise sheet.deferred_error
    n_samples, n_rows = len(matrix.samples), len(next(iter(sheet.fields.values()), []))
    if sheet.header and n_rows == n_samples - 1:
        fields = sheet.get_headerless_fields()
        if any(first in cells for first, *cells in fields.values()):  # a class, not a heading
            return fields
    if n_rows != n_samples:
        raise InputError(
            f"{sheet.name} has {format_count(n_rows, 'label')} and {matrix.name} has "
            f"{format_count(n_samples, 'sample')}. Without ids on both sides they are paired by "
            "position, so the counts must be equal."
        )
    return sheet.fields


def _merge_duplicate_rows(key: _JoinKey, rows: dict[str, int], options: ReadOptions) -> Fields:
    """Return the sheet with all that is listed for an id, as for each of its files, in one row."""
    sheet, selected_rows = key.sheet, {key.matches[sample]: row for sample, row in rows.items()}
    rows_by_id = defaultdict(list)
    for row, cell in enumerate(sheet.fields[key.column]):
        rows_by_id[cell].append(row)
    duplicates = {cell: rows_by_id[cell] for cell in selected_rows if len(rows_by_id[cell]) > 1}
    fields, differing = dict(sheet.fields), []
    for name, cells in sheet.fields.items() if duplicates else ():
        fields[name] = list(cells)
        for sample, indices in duplicates.items():
            texts = (cells[i] for i in indices if cells[i] not in MISSING_LABELS)
            values = list({normalise_label(text): text for text in texts}.values())
            if len(values) > 1 and name not in differing:
                if _could_be_outcome(name, cells, options):
                    raise InputError(
                        t"{sheet.name} lists {sample!r} more than once, with {name!r} as "
                        t"{values[0]!r} and as {values[1]!r}. Keep one row for each sample, select "
                        t"other ids with {_ID_COLUMN}, or another {Parameter('label_column')}."
                    )
                differing.append(name)
            fields[name][selected_rows[sample]] = "; ".join(values)
    if differing:
        options.add_note(
            f"merged the rows of {format_count(len(duplicates), 'sample')} listed more than once, "
            f"which differ in {format_name_list(differing)}.",
            sheet.name,
        )
    return fields


def _could_be_outcome(heading: str, cells: list[str], options: ReadOptions) -> bool:
    if options.label_column:
        return options.is_requested(heading)
    is_categorical = len(set(cells)) <= 0.7 * len(cells) and not is_technical(heading)
    return is_categorical or get_role(heading) in (Role.CLASS, Role.PHENOTYPE)


def _add_join_notes(key: _JoinKey, matrix: ParsedMatrix, options: ReadOptions) -> None:
    sheet, column, matches = key
    if has_id_heading(sheet.fields) and get_role(column) not in ID_ROLES and not options.id_column:
        options.add_note(
            t"took the sample ids from {column!r}, which matches best. "
            t"Select others with {_ID_COLUMN}.",
            sheet.name,
        )
    if inexact := [(sample, cell) for sample, cell in matches.items() if sample != cell]:
        options.add_note(
            f"paired {format_count(len(inexact), 'sample')} by ids that differ only in case, "
            f"punctuation or a suffix, such as {inexact[0][0]!r} with {inexact[0][1]!r}.",
            sheet.name,
        )
    matched = {"", *matches.values()}
    if unmatched := [cell for cell in dict.fromkeys(sheet.fields[column]) if cell not in matched]:
        options.add_note(
            f"{sheet.name} lists {format_count(len(unmatched), 'sample')} not in {matrix.name}: "
            f"{format_name_list(unmatched)}."
        )


def _make_no_match_error(
    matrix: ParsedMatrix, sheets: list[Sheet], id_column: str | None
) -> InputError:
    name, fields = sheets[0].name, sheets[0].fields
    if id_column and not any(find_heading(id_column, sheet.fields) for sheet in sheets):
        return InputError(
            t"{name} has no column {id_column!r}. "
            t"Set {_ID_COLUMN} to one of {format_name_list(fields, 30)}."
        )
    if not any(fields.values()):
        return InputError(f"{name} has a header but lists no samples.")
    default = max(fields, key=lambda column: get_role(column) in ID_ROLES)
    column = find_heading(id_column or default, fields) or default
    return InputError(
        t"No sample of {matrix.name} is in {name}. The matrix has "
        t"{format_name_list(matrix.samples, 3)}; the sheet's column {column!r} has "
        t"{format_name_list(fields[column], 3)}. Use the same ids in both, name their column with "
        t"{_ID_COLUMN}, or set {Parameter('genes_in')} if the matrix is transposed."
    )
