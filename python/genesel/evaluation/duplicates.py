"""Detection of duplicate samples, which must stay on one side of every split."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.preprocessing.normaliser import fit_normaliser
from genesel.utils.arrays import Float32Array, IntArray, subsample_evenly
from genesel.utils.runtime import Runtime, limit_library_threads

_MIN_GENES_FOR_NEAR_DUPLICATES = 50
_MAX_RELATIVE_DISTANCE = 0.25
_MAX_VALUES = 20_000_000
_MAX_COMPONENT_SIZE = 12
_BLOCK_SIZE = 512
_SCREEN_STRIDE = 8


def compute_z_scores(
    matrix: ExpressionMatrix, outcome: ClassOutcome, scale: str, runtime: Runtime
) -> Float32Array:
    """Return normalised values for comparing samples, of at most `_MAX_VALUES` in all."""
    scale, samples = matrix.resolve_scale(scale), SampleSet(np.arange(matrix.n_samples), outcome)
    if matrix.values.size > _MAX_VALUES:
        columns = subsample_evenly(np.arange(matrix.n_genes), _MAX_VALUES // matrix.n_samples)
        matrix = ExpressionMatrix.from_input(matrix.get_values(None, columns))
    return fit_normaliser(matrix, samples, scale=scale, runtime=runtime)[1]


def find_duplicates(
    matrix: ExpressionMatrix,
    outcome: ClassOutcome,
    scale: str,
    runtime: Runtime,
    z_scores: Float32Array | None = None,
) -> IntArray:
    """Return a code for each sample, equal for identical and near-identical samples.

    With few genes, distinct samples are close by chance, so only identical samples count.
    """
    if z_scores is None:
        z_scores = compute_z_scores(matrix, outcome, scale, runtime)
    if z_scores.shape[1] < _MIN_GENES_FOR_NEAR_DUPLICATES:
        return np.unique(np.nan_to_num(matrix.values), axis=0, return_inverse=True)[1].ravel()
    with limit_library_threads():
        return _find_near_duplicates(z_scores, outcome.get_strata())


def _find_near_duplicates(z_scores: Float32Array, strata: IntArray) -> IntArray:
    """Link samples within `_MAX_RELATIVE_DISTANCE` times the median distance in a stratum."""
    n_samples, n_genes = z_scores.shape
    subset = np.sort(subsample_evenly(np.argsort(strata, kind="stable"), 1_000))
    is_same_stratum = np.triu(strata[subset, None] == strata[subset], 1)
    sample = z_scores.T.take(subset, axis=1).T
    distances = _compute_squared_distances(sample, sample)[is_same_stratum]
    median = np.median(distances) if distances.size else 0
    threshold = max(_MAX_RELATIVE_DISTANCE**2 * median, 1e-5 * n_genes)
    codes = np.arange(n_samples)
    # The distance over some genes is a lower bound, which rules out most pairs at little cost.
    screened = np.ascontiguousarray(z_scores[:, ::_SCREEN_STRIDE])
    for start in range(0, n_samples, _BLOCK_SIZE):
        bounds = _compute_squared_distances(screened[start : start + _BLOCK_SIZE], screened[start:])
        np.fill_diagonal(bounds, np.inf)
        is_candidate = bounds < threshold
        rows, others = (start + np.flatnonzero(is_candidate.any(axis=axis)) for axis in (1, 0))
        distances = _compute_squared_distances(z_scores[rows], z_scores[others])
        first, second = np.nonzero(distances < threshold)
        codes = _label_components(codes[rows[first]], codes[others[second]], n_samples)[codes]
    # A strong batch effect links a whole batch, so a large component gets its own threshold.
    sizes = np.bincount(codes)
    for large_component in np.flatnonzero((sizes > _MAX_COMPONENT_SIZE) & (sizes < n_samples)):
        rows = np.flatnonzero(codes == large_component)
        codes[rows] = codes.max() + 1 + _find_near_duplicates(z_scores[rows], strata[rows])
    return np.unique_inverse(codes)[1]


def _compute_squared_distances(first: Float32Array, second: Float32Array) -> Float32Array:
    distances = -2 * (first @ second.T)
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return distances


def merge_groups(groups: IntArray | None, duplicate_codes: IntArray) -> IntArray | None:
    """Return groups that divide neither `groups` nor duplicates, or None if there are neither."""
    n_samples = len(duplicate_codes)
    if groups is None:
        return duplicate_codes if len(np.unique(duplicate_codes)) < n_samples else None
    return _label_components(groups, duplicate_codes + n_samples, 2 * n_samples)[groups]


def list_duplicate_sets(duplicate_codes: IntArray, samples: pd.Index) -> list[list[str]]:
    return [
        [str(sample) for sample in samples[duplicate_codes == code]]
        for code in np.flatnonzero(np.bincount(duplicate_codes) > 1)
    ]


def _label_components(first: IntArray, second: IntArray, n_nodes: int) -> IntArray:
    edges = coo_array((np.ones(len(first), bool), (first, second)), shape=(n_nodes, n_nodes))
    return connected_components(edges, directed=False)[1].astype(np.int64)
