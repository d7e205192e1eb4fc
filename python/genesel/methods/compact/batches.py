"""Class differences within batches, from an additive model of batch and class."""

from dataclasses import dataclass

import numpy as np

from genesel.utils.arrays import (
    Float32Array,
    FloatArray,
    IntArray,
    split_into_blocks,
    subsample_evenly,
)

_N_SCALE_GENES = 500
# A class's effect varies between batches about as much as a mean of this many samples does. So a
# cell counts by its size while it is smaller than this, and all larger cells count about equally.
_HETEROGENEITY_SAMPLES = 10
# A ridge on the offsets attributes to the class what is fully confounded with the batch.
_OFFSET_RIDGE = 1e-5
_MIN_CENTRED_CELL_SIZE = 5
_MIN_SCALE_DEGREES_OF_FREEDOM = 3
_MIN_RESIDUAL_FRACTION = 0.25
_CACHE_BLOCK_VALUES = 200_000


@dataclass(frozen=True, eq=False)
class BatchFit:
    values: Float32Array
    """Class effects plus residuals, divided by `standard_deviations`. Rows not fitted are 0."""
    standard_deviations: FloatArray
    levels: FloatArray
    """Batches x genes: the mean at equal class proportions, in the units of the input."""
    scales: FloatArray
    """Each batch's within-class standard deviation, relative to that of a typical batch."""
    weights: FloatArray
    """Each batch's weight in an average over batches. They sum to 1."""

    def compute_offset_factor(self, levels: FloatArray) -> FloatArray:
        """Return `F`, such that `F.T @ F` is the covariance of a new batch about the mean level.

        That is the variance of c batches, times c / (c - 1) for its bias and (c + 1) / c for the
        error of their mean.
        """
        count = max(1 / (self.weights @ self.weights), 2)
        row_scales = np.sqrt(self.weights * (count + 1) / (count - 1))
        return (levels - self.weights @ levels) * row_scales[:, None]


def fit_batches(
    X: Float32Array, y: IntArray, batches: IntArray | None, rows: IntArray
) -> BatchFit | None:
    """Remove each batch's offsets and scale from `rows`. Class-by-batch cells may be empty.

    Return None for one batch, or for batches so small that few degrees of freedom would remain.
    """
    if batches is None:
        return None
    codes, y = np.unique_inverse(batches[rows])[1], y[rows]
    n_batches, n_classes = codes.max() + 1, y.max() + 1
    class_degrees = len(rows) - n_classes
    if not 0 < n_batches - 1 <= (1 - _MIN_RESIDUAL_FRACTION) * class_degrees:
        return None
    cells = codes * n_classes + y
    cell_sizes = np.bincount(cells)[cells]
    sample_weights = 1 / (cell_sizes + _HETEROGENEITY_SAMPLES)
    level_solver, effect_solver = _build_additive_solvers(codes, y, sample_weights)

    # Residuals are centred within each large cell, and over each class's small cells together.
    # So the covariance excludes how effects vary between batches.
    is_large = cell_sizes >= _MIN_CENTRED_CELL_SIZE
    _, first_rows, strata = np.unique(
        np.where(is_large, n_classes + cells, y), return_index=True, return_inverse=True
    )
    design = np.hstack([np.eye(n_batches)[codes], np.eye(len(first_rows))[strata]])
    mean_solver = design[:, n_batches:].T / np.bincount(strata)[:, None]
    mean_solver -= mean_solver @ design[:, :n_batches] @ level_solver
    solver = np.vstack([level_solver, mean_solver])
    degrees = np.bincount(codes, 1 - np.einsum("ij,ji->i", design, solver))
    sample = X[np.ix_(rows, list_scale_genes(X))]
    scales = _estimate_scales(sample - design @ (solver @ sample), codes, degrees)
    # The result is effect + inflation·residual, which restores the variance that the fit took.
    inflation = np.sqrt(class_degrees / max(degrees.sum(), 1))
    solver[n_batches:] -= effect_solver[y[first_rows]] / inflation

    def expand_to_all_rows(values: FloatArray) -> Float32Array:
        expanded = np.zeros((*values.shape[:-1], len(X)), np.float32)
        expanded[..., rows] = values
        return expanded

    full_solver = expand_to_all_rows(solver / scales[codes])
    full_design, row_factors = expand_to_all_rows(design.T), expand_to_all_rows(1 / scales[codes])
    values = np.empty_like(X)
    levels, deviations = np.empty((n_batches, X.shape[1])), np.empty(X.shape[1])
    for genes in split_into_blocks(np.arange(X.shape[1]), len(X), _CACHE_BLOCK_VALUES):
        block = slice(genes[0], genes[-1] + 1)
        coefficients = X.T[block] @ full_solver.T
        adjusted = np.multiply(X.T[block], row_factors, out=values.T[block])
        adjusted -= coefficients @ full_design
        squares = np.vecdot(adjusted, adjusted) / len(rows)
        variances = squares - (adjusted @ np.ones(len(X), np.float32) / len(rows)) ** 2
        # What remains of a gene that is constant within batches is rounding error.
        is_constant = variances < 1e-6
        deviations[block] = block_deviations = np.sqrt(np.where(is_constant, 1, variances))
        adjusted *= (~is_constant / block_deviations)[:, None]
        levels[:, block] = coefficients[:, :n_batches].T * scales[:, None]
    weights = np.bincount(codes, sample_weights) / sample_weights.sum()
    return BatchFit(values, inflation * deviations, levels, scales, weights)


def list_scale_genes(X: Float32Array) -> IntArray:
    """Return enough columns to estimate a typical standard deviation."""
    return subsample_evenly(np.arange(X.shape[1]), _N_SCALE_GENES)


def compute_cell_weights(y: IntArray, batches: IntArray | None, rows: IntArray) -> FloatArray:
    """Weight the classes of `rows` equally, and nearly so the batches within a class."""
    cells = (y if batches is None else batches * (y.max() + 1) + y)[rows]
    weights = 1 / (np.bincount(cells)[cells] + 1)
    return weights / np.bincount(y[rows], weights)[y[rows]]


def _build_additive_solvers(
    batches: IntArray, y: IntArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the matrices that map a gene to its batch levels and its class effects.

    They are the weighted least-squares fit of level + effect, with effects that sum to 0.
    """
    n_batches, n_classes = batches.max() + 1, y.max() + 1
    design = np.hstack([np.eye(n_batches)[batches], np.eye(n_classes)[y]])
    ridge = np.diag(np.repeat([_OFFSET_RIDGE, 0], [n_batches, n_classes]))
    solver = np.linalg.solve(design.T * weights @ design + ridge, design.T * weights)
    centre = solver[n_batches:].mean(axis=0)
    return solver[:n_batches] + centre, solver[n_batches:] - centre


def _estimate_scales(residuals: FloatArray, codes: IntArray, degrees: FloatArray) -> FloatArray:
    """Return scales with a geometric mean of 1. A batch with too few `degrees` gets 1."""
    squares = residuals**2
    fractions = (squares / squares.sum(axis=0).clip(min=1e-6)).mean(axis=1)
    variances = np.bincount(codes, fractions) / degrees.clip(min=1)
    is_estimated = (degrees >= _MIN_SCALE_DEGREES_OF_FREEDOM) & (variances > 1e-4 / len(codes))
    log_scales = np.zeros(len(degrees))
    if is_estimated.any():
        logs = np.log(variances[is_estimated]) / 2
        log_scales[is_estimated] = logs - logs.mean()
    return np.exp(log_scales)
