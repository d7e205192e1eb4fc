"""Inference of the batch from a sample sheet, sample ids and the data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy

from genesel.evaluation.confounders import MISSING_CATEGORY, encode_levels
from genesel.evaluation.metrics.balancing import count_cells, find_comparable_pairs
from genesel.evaluation.structure.headings import BATCH_CODE, Hint, classify_column
from genesel.evaluation.structure.similarity import compute_unit_residuals
from genesel.utils.arrays import Float32Array, IntArray, subsample_evenly

_MIN_MEAN_BATCH_SIZE = 3
_MAX_TESTED_SAMPLES = 300
_N_PERMUTATIONS = 199
_MAX_P_VALUE = 0.01


def infer_batch(
    sheet: pd.DataFrame,
    ids: pd.Index,
    z_scores: Float32Array,
    strata: IntArray,
    cohorts: pd.Series | None = None,
) -> pd.Series | None:
    """Return `cohorts`, or else the technical factor that follows `strata` most closely.

    Another factor is crossed with it if that shifts expression and follows `strata` within it.
    """
    candidates = []
    for column, hint in _list_candidates(sheet, ids):
        codes = encode_levels(column)
        has_effect = _test_effect(z_scores, strata, codes)
        if has_effect or hint is Hint.TECHNICAL:
            p_value = _test_association(codes, strata, np.zeros_like(strata))
            candidates.append((has_effect is False, p_value, column))
    candidates.sort(key=lambda candidate: candidate[:2])
    if cohorts is None and not candidates:
        return None
    batch = candidates[0][2] if cohorts is None else cohorts
    for has_no_effect, _, column in candidates:
        crossed = cross_levels(batch, column)
        if (
            not has_no_effect
            and _test_association(encode_levels(column), strata, encode_levels(batch))
            < _MAX_P_VALUE
            and find_comparable_pairs(strata, encode_levels(crossed)).any()
        ):
            batch = crossed
    return batch


def cross_levels(first: pd.Series, second: pd.Series) -> pd.Series:
    """Return the combinations of two factors, or `second` if it is nested in `first`."""
    crossed = (first + " / " + second).rename(f"{first.name} / {second.name}")
    return second if crossed.nunique() == second.nunique() else crossed


def _list_candidates(sheet: pd.DataFrame, ids: pd.Index) -> Iterator[tuple[pd.Series, Hint]]:
    matches = [BATCH_CODE.search(str(name).casefold()) for name in ids]
    id_codes = pd.Series([match[0] for match in filter(None, matches)], name="batch in sample ids")
    for column in (*(sheet[name] for name in sheet), *([id_codes] if all(matches) else ())):
        if 1 < column.nunique() <= column.count() / _MIN_MEAN_BATCH_SIZE:
            hint = classify_column(column)
            if hint in (Hint.TECHNICAL, Hint.POSSIBLY_TECHNICAL):
                yield column.fillna(MISSING_CATEGORY), hint


def _test_effect(z_scores: Float32Array, strata: IntArray, codes: IntArray) -> bool | None:
    """Return whether levels differ in expression within strata; None if no stratum has two."""
    if (np.count_nonzero(count_cells(codes, strata), axis=1) < 2).all():
        return None
    rows = subsample_evenly(np.lexsort((codes, strata)), _MAX_TESTED_SAMPLES)
    strata, codes = strata[rows], np.unique_inverse(codes[rows])[1]
    residuals = compute_unit_residuals(z_scores[rows], strata)
    weights = (codes[:, None] == codes) / np.bincount(codes)[codes]
    correlations, rng = residuals @ residuals.T, np.random.default_rng(0)

    def compute_between_level_variance(order: IntArray) -> float:
        return float((correlations[np.ix_(order, order)] * weights).sum())

    observed = compute_between_level_variance(np.arange(len(rows)))
    n_exceeding = sum(
        compute_between_level_variance(np.lexsort((rng.random(len(rows)), strata))) >= observed
        for _ in range(_N_PERMUTATIONS)
    )
    return (1 + n_exceeding) / (1 + _N_PERMUTATIONS) <= _MAX_P_VALUE


def _test_association(codes: IntArray, strata: IntArray, blocks: IntArray) -> float:
    """Return the p-value of the chi-squared statistics of all `blocks` together."""
    tests = [
        scipy.stats.chi2_contingency(
            scipy.stats.contingency.crosstab(codes[rows], strata[rows]).count
        )
        for rows in pd.Series(blocks).groupby(blocks).indices.values()
    ]
    degrees_of_freedom = max(sum(test.dof for test in tests), 1)
    return float(scipy.stats.chi2.sf(sum(test.statistic for test in tests), degrees_of_freedom))
