"""The groups, batches and duplicates of the samples that validate a model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.cohort import Cohort
from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.evaluation.confounders import encode_levels, parse_batch
from genesel.evaluation.duplicates import compute_z_scores, find_duplicates
from genesel.evaluation.structure.batches import infer_batch
from genesel.evaluation.structure.groups import infer_groups
from genesel.evaluation.structure.resolution import is_disabled, parse_sheet
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.runtime import Runtime, limit_library_threads


@dataclass(frozen=True, eq=False)
class ValidationStructure:
    duplicate_codes: IntArray
    """For the validated rows only."""
    groups: Any
    batch: Any
    """Like `groups`, an argument of `build_validation`, for all samples."""
    notes: list[Diagnostic] = field(default_factory=list)


def resolve_validation_structure(
    matrix: ExpressionMatrix,
    rows: IntArray,
    outcome: ClassOutcome,
    cohort: Cohort | None,
    *,
    groups: Any,
    batch: Any,
    scale: str,
) -> ValidationStructure:
    """Find the duplicates among `rows` of `matrix`, and infer `groups` and `batch` if None."""
    submatrix = ExpressionMatrix.from_input(matrix.get_values(rows, np.arange(matrix.n_genes)))
    runtime, notes = Runtime(), []
    try:
        z_scores = compute_z_scores(submatrix, outcome, scale, runtime)
    except InputError:  # No gene varies, as in a cohort of one sample.
        return ValidationStructure(np.zeros(len(rows), np.int64), groups, batch)

    def select_levels(column: Any) -> pd.Series | None:
        levels = None if is_disabled(column) else parse_batch(column, matrix)
        return None if levels is None else levels.iloc[rows].reset_index(drop=True)

    def expand_to_all_samples(column: pd.Series) -> pd.Series:
        return column.set_axis(rows).reindex(range(matrix.n_samples)).set_axis(matrix.samples)

    sheet = parse_sheet(cohort, matrix).iloc[rows].reset_index(drop=True)
    ids, strata, levels = matrix.samples[rows], outcome.get_strata(), select_levels(batch)
    with limit_library_threads():
        if batch is None:
            cohorts = select_levels(cohort and cohort.cohorts)
            levels = infer_batch(sheet, ids, z_scores, strata, cohorts)
            if levels is not None and levels.nunique() > 1:
                batch = expand_to_all_samples(levels)
                notes.append(
                    Diagnostic(
                        t"{levels.name!r} was taken as the batch of the validation; "
                        t"{Parameter('batch', 'none')} uses none."
                    )
                )
        batches = None if levels is None else encode_levels(levels)
        if groups is None and (inferred := infer_groups(sheet, ids, z_scores, strata, batches)):
            groups = expand_to_all_samples(pd.Series(inferred[0]))
            notes.append(
                Diagnostic(
                    t"By {format_name_list(inferred[1])}, the samples form {groups.nunique():,} "
                    t"groups of related samples, and each counts as one in the intervals; "
                    t"{Parameter('groups', 'none')} uses none."
                )
            )
    duplicate_codes = find_duplicates(submatrix, outcome, scale, runtime, z_scores)
    return ValidationStructure(duplicate_codes, groups, batch, notes)
