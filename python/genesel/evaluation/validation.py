"""The evaluation of a fitted model on another cohort."""

from typing import Any

import numpy as np

from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.splits import encode_groups
from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.confounders import (
    encode_levels,
    join_factors,
    parse_batch,
    parse_covariates,
)
from genesel.evaluation.duplicates import list_duplicate_sets, merge_groups
from genesel.evaluation.fold_result import FoldOutputs, FoldResult
from genesel.evaluation.metrics.balancing import find_comparable_pairs
from genesel.evaluation.result import Evaluation
from genesel.evaluation.structure.resolution import is_disabled
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.utils.arrays import NO_INDICES, BoolArray, IntArray


def build_validation(
    matrix: ExpressionMatrix,
    rows: IntArray,
    outcome: ClassOutcome,
    outputs: FoldOutputs,
    duplicate_codes: IntArray,
    *,
    groups: Any = None,
    batch: Any = None,
    covariates: Any = None,
    is_screen_positive: BoolArray | None = None,
    **fields: Any,
) -> Evaluation | SurvivalEvaluation:
    """Score `rows` of `matrix`. `outcome`, `outputs` and `duplicate_codes` have only those rows."""
    groups, batch = (None if is_disabled(value) else value for value in (groups, batch))
    if groups is not None:
        groups = np.asarray(matrix.align_to_samples(groups, "groups"), dtype=object)[rows]
    batch, covariates = (
        None if table is None else table.iloc[rows].reset_index(drop=True)
        for table in (parse_batch(batch, matrix), parse_covariates(covariates, matrix))
    )
    factors = join_factors(batch, covariates)
    result_type: Any = SurvivalEvaluation if isinstance(outcome, SurvivalOutcome) else Evaluation
    if (
        result_type is Evaluation
        and batch is not None
        and not find_comparable_pairs(outcome.codes, encode_levels(batch)).any()
    ):
        batch = None
    is_positive = None if is_screen_positive is None else is_screen_positive[rows]
    validation: Evaluation | SurvivalEvaluation = result_type(
        folds=[FoldResult(NO_INDICES, outputs, is_screen_positive=is_positive)],
        samples=matrix.samples[rows],
        genes=matrix.genes,
        outcome=outcome,
        scheme="external validation",
        groups=merge_groups(encode_groups(groups), duplicate_codes),
        duplicates=list_duplicate_sets(duplicate_codes, matrix.samples[rows]),
        batch=batch,
        factors=factors,
        descriptors=factors,
        **fields,
    )
    return validation
