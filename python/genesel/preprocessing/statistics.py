"""Statistics of samples x genes blocks, in which NaN is a missing value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from genesel.utils.arrays import FloatArray, IntArray


def compute_log2(values: NDArray[Any], scale: str) -> FloatArray:
    """Return log2 abundance, with NaN for undetected genes."""
    logs = values.astype(np.float64)
    if scale in ("counts", "linear"):
        with np.errstate(divide="ignore", invalid="ignore"):
            np.log2(logs, out=logs)
    logs[np.isinf(logs)] = np.nan
    return -logs if scale == "ct" else logs


def compute_row_means(values: NDArray[np.floating[Any]]) -> FloatArray:
    """`nanmean` by row, without its warning for an empty row."""
    with np.errstate(invalid="ignore"):
        if not (is_missing := np.isnan(values)).any():
            return values.sum(axis=1) / values.shape[1]
        return np.where(is_missing, 0, values).sum(axis=1) / (~is_missing).sum(axis=1)


def compute_row_medians(values: NDArray[np.floating[Any]]) -> FloatArray:
    """`nanmedian` by row, several times faster."""
    if not values.size:
        return np.full(len(values), np.nan)
    counts = (~np.isnan(values)).sum(axis=1, keepdims=True)
    middle_indices = np.hstack([(counts - 1) // 2, counts // 2])
    return np.take_along_axis(np.sort(values, axis=1), middle_indices, axis=1).mean(axis=1)


def compute_stratum_means(values: FloatArray, strata: IntArray) -> FloatArray:
    """Return strata x genes, with NaN where a stratum has no value."""
    indicators = np.eye(strata.max() + 1)[strata].T
    is_present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return indicators @ np.where(is_present, values, 0) / (indicators @ is_present)


def compute_p_values(values: FloatArray, strata: IntArray) -> FloatArray:
    """Return each gene's one-way ANOVA p-value, or NaN. `values` must be complete."""
    sizes = np.bincount(strata)
    centred = values - values.mean(axis=0)
    between = sizes @ np.nan_to_num(compute_stratum_means(centred, strata)) ** 2
    within = np.maximum(np.einsum("ij,ij->j", centred, centred) - between, 0)
    n_strata = np.count_nonzero(sizes)
    between_df, within_df = n_strata - 1, len(strata) - n_strata
    with np.errstate(divide="ignore", invalid="ignore"):
        return fdtrc(between_df, within_df, between * within_df / (within * between_df))
