"""Assignment of sample sheets to cohorts, and reading of each sheet's outcome."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.cohort import require_heading
from genesel.data.frames import convert_to_pandas
from genesel.io.cleaning import drop_empty_samples, drop_sheet_columns, move_non_genes
from genesel.io.cohort_join import group_matrices
from genesel.io.formats.arrays import convert_to_fields
from genesel.io.inference.id_matching import collect_id_keys
from genesel.io.merging import concatenate_matrices, find_duplicates
from genesel.io.records import Fields, ParsedMatrix, ReadOptions
from genesel.io.sample_sheet import survival
from genesel.io.sample_sheet.cohort_labels import reconcile_labels
from genesel.io.sample_sheet.join import join_sheet
from genesel.io.sample_sheet.labels import ClassSpec, infer_label_column
from genesel.io.sample_sheet.reader import Sheet, read_sheets
from genesel.io.sources import Source, list_files, read_separate_sources, read_sources
from genesel.utils.arrays import FloatArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

# One heading for every sheet, or one for each.
type Headings = str | Sequence[str | None] | None


@dataclass
class SheetAssignment:
    """One sample sheet, or none, with the cohorts that it describes and the columns requested."""

    sheets: list[Sheet]
    matrices: list[ParsedMatrix]
    options: ReadOptions
    label_column: str | None
    time: str | None
    event: str | None

    @property
    def source(self) -> str:
        return self.sheets[0].name if self.sheets else self.matrices[0].name

    def stack_samples(self) -> ParsedMatrix:
        """Return the samples and sheet columns of all cohorts. The genes may be left out."""
        if len(self.matrices) == 1:
            return self.matrices[0]
        samples = [s for m in self.matrices if m.has_sample_ids for s in m.samples]
        if repeated := format_name_list(find_duplicates(samples)):
            raise InputError(
                t"More than one cohort has samples named {repeated}, so {self.source} cannot "
                t"describe them all. Pass one sheet for each cohort as {Parameter('labels')}."
            )
        return concatenate_matrices(
            [replace(m, values=m.values[:, :0], genes=[], scale=None) for m in self.matrices]
        )

    def attach_sheet(self) -> Fields:
        """Add the sheet to each matrix, and return the columns that could hold the classes."""
        if self.sheets:
            fields, id_key = join_sheet(self.stack_samples(), self.sheets, self.options)
            start = 0
            for matrix in self.matrices:
                rows = slice(start, start := start + len(matrix.samples))
                own = {heading: cells[rows] for heading, cells in fields.items()}
                matrix.sheet = own | {k: v for k, v in matrix.sheet.items() if k not in own}
                drop_sheet_columns(matrix, own, self.options)
            candidates = {k: v for k, v in fields.items() if k != id_key}
        else:
            candidates = self.matrices[0].sheet
            if self.options.id_column:
                require_heading(self.options.id_column, candidates, self.source)
        for matrix in self.matrices:
            drop_empty_samples(matrix, self.options)
        return candidates

    def select_label_column(self, candidates: Fields, require_labels: bool) -> str | None:
        if self.label_column is None:
            has_sheet = bool(self.sheets)
            return infer_label_column(
                candidates, self.source, has_sheet, require_labels, self.options
            )
        return require_heading(self.label_column, self.stack_samples().sheet, self.source)


def read_assignments(
    sources: list[Source], labels: Any, headings: dict[str, Headings], options: ReadOptions
) -> list[SheetAssignment]:
    """Read every source and sheet, divide the sources into cohorts, and give each its sheet."""
    files = list_files(sources)
    per_sheet: dict[str, list[Any]] = {
        k: [v] if v is None or isinstance(v, str) else list(v) or [None]
        for k, v in headings.items()
    }
    per_sheet["labels"] = _split_labels(labels, len(sources) == 1 and not files)
    count = max(map(len, per_sheet.values()))
    assignments = []
    for i in range(count):
        own = {name: _get_entry(name, entries, i, count) for name, entries in per_sheet.items()}
        event = own["event"] and survival.split_event(own["event"], [])[0]
        # Like a class column, the event column shows the orientation of a table that has it.
        own_options = replace(
            options, label_column=own["label_column"] or event, id_column=own["id_column"]
        )
        own_files = list_files(sources[i : i + 1]) if count == len(sources) else files
        table = _sort_numbered_rows(own["labels"], sources[i % len(sources)])
        sheets = _load_sheets(table, own_files, own_options)
        own_options.sheet_keys = collect_id_keys(
            {cell for sheet in sheets for cells in sheet.fields.values() for cell in cells}
        )
        assignments.append(
            SheetAssignment(sheets, [], own_options, own["label_column"], own["time"], own["event"])
        )

    first = assignments[0]
    if 1 < count == len(sources):
        groups = read_separate_sources(sources, [assignment.options for assignment in assignments])
    else:
        keys = frozenset().union(*(assignment.options.sheet_keys for assignment in assignments))
        groups = group_matrices(read_sources(sources, replace(first.options, sheet_keys=keys)))
    if count == 1 and not first.sheets:
        assignments = [replace(first, matrices=[]) for _ in groups]
    elif count not in (1, len(groups)):
        name = max(reversed(per_sheet), key=lambda name: len(per_sheet[name]))
        raise InputError(
            t"{Parameter(name)} is given {count} times, but the input has "
            t"{format_count(len(groups), 'cohort')}. Give it once, or once for each file."
        )
    for i, group in enumerate(groups):
        assignment, matrix = assignments[i % len(assignments)], concatenate_matrices(group)
        move_non_genes(matrix, [assignment.time] if assignment.time else [], assignment.options)
        assignment.matrices.append(matrix)
    return assignments


def _get_entry(name: str, entries: list[Any], index: int, count: int) -> Any:
    if len(entries) not in (1, count):
        raise InputError(
            t"{Parameter(name)} is given {len(entries)} times for {count} cohorts. "
            t"Give it once, or once for each."
        )
    return entries[index % len(entries)]


def read_survival_outcomes(assignments: list[SheetAssignment], options: ReadOptions) -> FloatArray:
    results = [
        survival.read_outcomes(a.stack_samples(), a.time or "", a.event or "", a.source, options)
        for a in assignments
    ]
    outcomes, headings = (list(part) for part in zip(*results, strict=True))
    survival.convert_time_units(outcomes, headings, [a.source for a in assignments], options)
    return np.concatenate(outcomes)


def unify_label_columns(
    assignments: list[SheetAssignment],
    candidates: list[Fields],
    classes: ClassSpec | None,
    require_labels: bool,
    options: ReadOptions,
) -> str | None:
    """Put the classes of every cohort under one heading and in one spelling, and return it."""
    columns: list[tuple[ParsedMatrix, str]] = []
    for assignment, fields in zip(assignments, candidates, strict=True):
        if heading := assignment.select_label_column(fields, require_labels):
            columns += [(m, heading) for m in assignment.matrices if heading in m.sheet]
    if not columns:
        return None
    cells = [matrix.sheet[heading] for matrix, heading in columns]
    shared_heading = columns[0][1]
    if classes is None:
        survival.check_label_is_not_time([y for part in cells for y in part], shared_heading)
    for (matrix, heading), labels in zip(
        columns, reconcile_labels(cells, classes, options), strict=True
    ):
        if heading != shared_heading:
            del matrix.sheet[heading]
        matrix.sheet[shared_heading] = labels
    return shared_heading


def _split_labels(labels: Any, is_in_memory: bool) -> list[Any]:
    """Return each sheet in `labels`. Beside one matrix in memory, a list may hold the classes."""
    if not isinstance(labels, list | tuple):
        return [labels]
    if is_in_memory and len(labels) > 1 and all(np.isscalar(y) or y is None for y in labels):
        return [np.array(labels, object)]
    return list(labels) or [None]


def _sort_numbered_rows(labels: Any, source: Source) -> Any:
    """A frame with the default index is paired by position, so shuffled `labels` are put back."""
    if not (isinstance(source, pd.DataFrame) and isinstance(labels, pd.Series | pd.DataFrame)):
        return labels
    is_numbered = source.index.equals(pd.RangeIndex(len(source))) and labels.index.dtype.kind == "i"
    return labels.sort_index() if is_numbered else labels


def _load_sheets(labels: Any, files: list[Path], options: ReadOptions) -> list[Sheet]:
    """Return the interpretations of one sheet: a path, a table, or the classes in sample order."""
    if labels is None:
        return []
    if isinstance(labels, str | os.PathLike):
        return read_sheets(Path(labels).expanduser(), files, options)
    table = convert_to_pandas(labels)
    is_vector = isinstance(table, np.ndarray | pd.api.extensions.ExtensionArray) and table.ndim == 1
    if is_vector or (table is not labels and table.ndim == 1):
        fields = convert_to_fields(pd.DataFrame({getattr(table, "name", "") or "class": table}))
        return [Sheet("The sample sheet", fields, is_positional=True)]
    return read_sheets(table, files, options)
