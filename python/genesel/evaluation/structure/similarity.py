"""The similarity of samples beyond what their class explains."""

import numpy as np
from sklearn.utils.extmath import randomized_svd, row_norms

from genesel.utils.arrays import Float32Array, IntArray, subsample_evenly

_MAX_GENES = 3_000
_MIN_CENTRED_BATCH_SIZE = 8
_MAX_COMPONENTS = 5


def compute_unit_residuals(
    z_scores: Float32Array, strata: IntArray, batches: IntArray | None = None
) -> Float32Array:
    """Return rows of norm 1 without class and batch means, so that products are correlations."""
    residuals = z_scores[:, subsample_evenly(np.arange(z_scores.shape[1]), _MAX_GENES)]
    # The mean of a small batch may be the profile of one patient.
    for codes, min_size in ((strata, 2), (batches, _MIN_CENTRED_BATCH_SIZE), (strata, 2)):
        for code in () if codes is None else np.flatnonzero(np.bincount(codes) >= min_size):
            residuals[codes == code] -= residuals[codes == code].mean(axis=0)
    return _normalise_rows(residuals)


def remove_leading_components(residuals: Float32Array) -> Float32Array:
    """Remove broad factors, such as an unrecorded batch, that can hide related samples."""
    n_components = min(_MAX_COMPONENTS, 1 + min(residuals.shape) // 20)
    axes = randomized_svd(residuals, n_components, n_iter=2, random_state=0)[2]
    return _normalise_rows(residuals - residuals @ axes.T @ axes)


def _normalise_rows(values: Float32Array) -> Float32Array:
    """Scale each row to a norm of 1 in place, unless it is 0 within rounding error."""
    norms = row_norms(values)
    values /= np.where(norms < 1e-6, 1, norms)[:, None]
    return values
