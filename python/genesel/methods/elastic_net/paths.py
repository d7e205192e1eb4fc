"""Elastic-net regularisation paths, and their supports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from genesel import _core
from genesel.methods.estimators import FLOAT_DTYPES
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter, emit_warnings
from genesel.utils.errors import InputError
from genesel.utils.runtime import Runtime

# The default penalties, as fractions of the smallest penalty with an empty support.
_RELATIVE_ALPHAS = np.geomspace(1, 0.01, 100)


@dataclass(frozen=True)
class ElasticNetPath:
    """A genes x alphas matrix of coefficients, in compressed sparse column form."""

    alphas: FloatArray
    column_starts: IntArray
    genes: IntArray
    coefficients: FloatArray

    @cached_property
    def sizes(self) -> IntArray:
        return np.diff(self.column_starts)

    def to_dense(self, n_genes: int) -> FloatArray:
        dense = np.zeros((n_genes, len(self.alphas)))
        dense[self.genes, np.repeat(np.arange(len(self.alphas)), self.sizes)] = self.coefficients
        return dense

    def get_support(self, size: int) -> IntArray:
        """Return the first support of at least `size` genes, or else the largest.

        It is sorted by decreasing absolute coefficient, and truncated to `size`.
        """
        step = np.minimum(self.sizes, size).argmax()
        entries = slice(self.column_starts[step], self.column_starts[step + 1])
        # Rounding makes duplicate genes tie, so that the lower column index comes first.
        weights = np.abs(self.coefficients[entries])
        weights = np.round(weights / weights.max(initial=np.finfo(float).tiny), 6)
        return self.genes[entries][np.lexsort((self.genes[entries], -weights))[:size]]


def fit_paths(
    X: NDArray[Any],
    targets: NDArray[Any],
    row_sets: Sequence[IntArray],
    runtime: Runtime,
    l1_ratio: float,
    *,
    alphas: FloatArray | None = None,
    fit_intercept: bool = True,
    max_genes: int | None = None,
) -> tuple[list[tuple[ElasticNetPath, ...]], list[Diagnostic]]:
    """Return one path per row of `targets` and entry of `row_sets`, and the solver's notes.

    A path ends at its first support of at least `max_genes` genes.
    """
    if not (isinstance(l1_ratio, Real) and 0 < float(l1_ratio) <= 1):
        raise InputError(
            t"{Parameter('l1_ratio')} must be above 0 and at most 1, not {l1_ratio!r}."
        )
    unreachable_size = X.shape[1] + 1
    try:
        results = _core.fit_elastic_net_paths(
            X,
            np.ascontiguousarray(targets, np.float64).T,
            row_sets,
            l1_ratio,
            alphas=_RELATIVE_ALPHAS if alphas is None else alphas,
            alphas_are_relative=alphas is None,
            fit_intercept=fit_intercept,
            max_genes=min(max_genes or unreachable_size, unreachable_size),
            runtime=runtime,
        )
    except ValueError as error:
        raise InputError(f"{error}.") from None
    paths = (
        ElasticNetPath(result.alphas, result.column_starts, result.genes, result.coefficients)
        for result in results
    )
    notes = []
    if not all(result.converged for result in results):
        notes.append(Diagnostic("The elastic net did not converge at some of the smallest alphas."))
    return list(batched(paths, len(row_sets), strict=True)), notes


def enet_path(
    X: ArrayLike,
    y: ArrayLike,
    l1_ratio: float = 0.5,
    alphas: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
) -> tuple[FloatArray, FloatArray]:
    """Compute elastic-net coefficients along a sequence of penalties.

    For each `alpha` it minimises, with no intercept and no scaling::

        |y - Xw|² / 2n + alpha·l1_ratio·|w|₁ + alpha·(1 - l1_ratio)·|w|² / 2

    It warns unless the relative duality gap of every solution is at most 1e-6.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Float32 or float64 in Fortran order is read in place. Anything else is copied.
    y : array-like of shape (n_samples,)
    l1_ratio : float, default=0.5
        Above 0 and at most 1, which is the lasso.
    alphas : array-like, optional
        Positive penalties. By default 100 in geometric progression, from the smallest with an
        empty support down to 0.01 of it.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        In decreasing order.
    coefs : ndarray of shape (n_genes, n_alphas)
    """
    try:
        # The kernel detects NaN and infinity in its first pass over X.
        values = check_array(X, dtype=FLOAT_DTYPES, order="F", ensure_all_finite=False)
        target = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        penalties = None if alphas is None else np.asarray(alphas, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None
    if target.shape != values.shape[:1]:
        raise InputError(f"y must have shape ({len(values)},) to match X, not {target.shape}.")
    if penalties is not None and penalties.ndim != 1:
        raise InputError(t"{Parameter('alphas')} must be a 1-D array or None, not {alphas!r}.")
    [[path]], notes = fit_paths(
        np.require(values, requirements=["F", "A"]),
        target[None],
        [np.arange(len(values))],
        Runtime.from_n_jobs(n_jobs),
        l1_ratio,
        alphas=None if penalties is None else np.sort(penalties)[::-1],
        fit_intercept=False,
    )
    emit_warnings(notes)
    return path.alphas, path.to_dense(values.shape[1])
