"""The matrix of one search, and the variation in new samples that the panel must tolerate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genesel.methods.base import SelectionProblem
from genesel.methods.compact.batches import fit_batches
from genesel.utils.arrays import BoolArray, Float32Array, FloatArray, IntArray

# Weights cancel batch offsets only where genes enter linearly.
_MAX_SATURATED_OFFSET_VARIANCE = 0.25


class Nuisance(NamedTuple):
    """Offsets in new samples, with the covariance `diag(variances) + factor.T @ factor`."""

    variances: FloatArray
    factor: FloatArray


@dataclass(frozen=True, eq=False)
class SearchInput:
    """The z-scores of a new sample are `origins + scales * values`."""

    values: Float32Array
    origins: FloatArray
    scales: FloatArray
    is_linear: BoolArray
    """Marks the columns that must not be saturated."""
    nuisance: Nuisance | None = None
    """In the units of `values`."""


def build_search_input(training: SelectionProblem, rows: IntArray) -> SearchInput:
    """Return the input of a search on `rows`, which is the same for all rows without batches."""
    n_columns = training.X.shape[1]
    is_linear = np.zeros(n_columns, bool)
    is_linear[training.clinical] = True
    if (fit := fit_batches(training.X, training.y, training.batches, rows)) is None:
        origins, scales = (np.broadcast_to(value, n_columns) for value in (0.0, 1.0))
        return SearchInput(training.X, origins, scales, is_linear)
    factor = fit.compute_offset_factor(fit.levels) / fit.standard_deviations
    factor[:, training.clinical] = 0
    is_linear |= np.einsum("bg,bg->g", factor, factor) > _MAX_SATURATED_OFFSET_VARIANCE
    origins, nuisance = fit.weights @ fit.levels, Nuisance(np.zeros(n_columns), factor)
    return SearchInput(fit.values, origins, fit.standard_deviations, is_linear, nuisance)
