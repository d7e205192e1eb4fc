"""Selection of C and gamma by inner cross-validation."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np

from genesel import _core
from genesel.data.splits import iterate_splits
from genesel.methods.base import SelectionProblem
from genesel.utils.arrays import BoolArray, FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic

# A larger cohort is tuned on a subsample of this size, and on a coarser grid.
_MAX_TUNING_SAMPLES = 1_000
_MIN_TUNING_SAMPLES_PER_CLASS = 10
_MIN_GAIN_Z_SCORE = 2.0

type _Grid = tuple[Sequence[float], Sequence[float]]
"""The base-2 exponents of C and of gamma."""


@dataclass(frozen=True)
class Candidate:
    """A binary classification problem on a set of genes."""

    is_positive: BoolArray
    fold_columns: Sequence[IntArray]
    """The genes of each inner fold, or one array for all folds."""


@dataclass(frozen=True)
class GridSearchResult:
    """The best grid point of a candidate. `error` and `loss` weight the two classes equally."""

    c: float
    gamma: float
    error: float
    """The held-out error rate. A decision value within 0.1 of zero counts as half an error."""
    loss: float
    """The held-out hinge loss: 0 with every sample outside the margin, 1 for a constant."""
    decision_values: FloatArray
    """One per training sample; NaN for a sample that was never held out."""
    converged: bool = True


class _SolverResult(Protocol):
    @property
    def converged(self) -> bool: ...


def get_convergence_notes(results: Iterable[_SolverResult]) -> list[Diagnostic]:
    if all(result.converged for result in results):
        return []
    return [Diagnostic("An SVM reached its step limit, so its decision values are approximate.")]


def encode_one_against_all(y: IntArray) -> BoolArray:
    """Return classes x samples, True where a sample is in the class; for two, only the second."""
    n_classes = y.max() + 1
    return y == np.arange(1 if n_classes == 2 else 0, n_classes)[:, None]


def _get_default_kernel(n_genes: int) -> _Grid:
    """Return C = 4 and gamma = 1 / (4·n_genes), near the usual optimum for z-scored genes."""
    return (2,), (-2 - math.log2(n_genes),)


def _get_grid(n_samples: int, n_genes: int) -> _Grid:
    """Return the paper's grid, extended to smaller gammas for a large `n_genes`.

    A large cohort gets only the region that usually contains the optimum for z-scored genes.
    """
    bit_count = n_genes.bit_length()
    if n_samples > _MAX_TUNING_SAMPLES:
        return range(-2, 7), range(-6 - bit_count, 3 - bit_count, 2)
    return range(-10, 11), range(min(-15, -3 - bit_count), 16)


def select_tuning_rows(training: SelectionProblem) -> IntArray:
    """Return all rows, or in a large cohort a stratified subsample with a minimum per class."""
    y = training.y
    if len(y) <= _MAX_TUNING_SAMPLES:
        return np.arange(len(y))
    shuffled = np.random.default_rng(training.seed).permutation(len(y))
    counts = (np.bincount(y) * _MAX_TUNING_SAMPLES // len(y)).clip(_MIN_TUNING_SAMPLES_PER_CLASS)
    class_rows = [shuffled[y[shuffled] == code][:count] for code, count in enumerate(counts)]
    return np.sort(np.concatenate(class_rows))


def tune_candidates(
    training: SelectionProblem, candidates: Sequence[Candidate], *, uses_grid: bool = True
) -> list[GridSearchResult]:
    """Return the best C and gamma of each candidate, independently of the other candidates.

    Without `uses_grid` only the default kernel is scored.
    """
    n_samples, rows = len(training.y), select_tuning_rows(training)
    splits = list(iterate_splits(training.folds[rows]))
    columns = [_merge_equal_folds(candidate.fold_columns) for candidate in candidates]
    sizes = [max(map(len, fold_columns), default=1) for fold_columns in columns]
    if not splits:
        missing_values = np.full(n_samples, np.nan)
        return [GridSearchResult(1.0, 1 / max(size, 1), 0.5, 1.0, missing_values) for size in sizes]

    # One kernel call per grid, in which candidates with equal genes use one distance matrix.
    batches: dict[_Grid, dict[tuple[bytes, ...], list[int]]] = defaultdict(dict)
    for index, fold_columns in enumerate(columns):
        key = tuple(genes.tobytes() for genes in fold_columns)
        size = sizes[index]
        grid = _get_grid(n_samples, size) if uses_grid else _get_default_kernel(size)
        batches[grid].setdefault(key, []).append(index)

    results = {}
    for grid, batch in batches.items():
        c_values, gammas = ([2.0**exponent for exponent in exponents] for exponents in grid)
        problems = [
            (columns[indices[0]], [candidates[index].is_positive[rows] for index in indices])
            for indices in batch.values()
        ]
        points = _core.tune_svms(
            training.X, rows, problems, splits, c_values, gammas, training.runtime
        )
        for index, point in zip(chain(*batch.values()), points, strict=True):
            decision_values = np.full(n_samples, np.nan)
            decision_values[rows] = point.decision_values
            results[index] = GridSearchResult(
                point.c, point.gamma, point.error, point.loss, decision_values, point.converged
            )
    return [results[index] for index in range(len(candidates))]


def prefer_default_kernel(
    default: GridSearchResult, tuned: GridSearchResult, is_positive: BoolArray
) -> GridSearchResult:
    """Return `tuned` only if its error is significantly below that of `default`.

    The least of hundreds of noisy errors is lower by chance, above all for a small class.
    """
    counts = np.bincount(is_positive[~np.isnan(default.decision_values)], minlength=2).clip(1)
    standard_error = np.sqrt(default.error * (1 - default.error) * (1 / counts).sum()) / 2
    return tuned if tuned.error < default.error - _MIN_GAIN_Z_SCORE * standard_error else default


def _merge_equal_folds(fold_columns: Sequence[IntArray]) -> list[IntArray]:
    arrays = [np.asarray(genes, np.int64) for genes in fold_columns]
    return arrays[:1] if all(np.array_equal(genes, arrays[0]) for genes in arrays[1:]) else arrays
