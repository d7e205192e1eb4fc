"""Cross-validated decision values of an RBF SVM over a grid of C and gamma."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv
from sklearn.utils import check_X_y

from genesel import _core
from genesel.data.splits import Split
from genesel.methods.estimators import FLOAT_DTYPES
from genesel.methods.svm.tuning import get_convergence_notes
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Parameter, emit_warnings
from genesel.utils.errors import InputError
from genesel.utils.runtime import Runtime
from genesel.utils.validation import MAX_MAGNITUDE, check_count, check_size


def svm_grid(
    X: ArrayLike,
    y: ArrayLike,
    C: ArrayLike,
    gamma: ArrayLike,
    cv: Any = 5,
    *,
    n_jobs: int | None = None,
) -> FloatArray:
    """Compute the held-out decision values of `SVC(C=c, gamma=g)` for every `c` and `g`.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Used as given, without scaling.
    y : array-like of shape (n_samples,)
        Two classes. Decision values are positive for the greater label.
    C, gamma : array-like
        Positive values, in any order.
    cv : int, splitter or list of (train, test) index arrays, default=5
        Must test each sample once. A number means stratified folds, as in scikit-learn.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Returns
    -------
    ndarray of shape (len(C), len(gamma), n_samples)
    """
    try:
        values, labels = check_X_y(X, y, dtype=FLOAT_DTYPES)
    except ValueError as error:
        raise InputError(str(error)) from None
    check_size(*values.shape)
    if max(values.max(), -values.min()) > MAX_MAGNITUDE:
        raise InputError(f"X contains values beyond ±{MAX_MAGNITUDE:g}. Rescale it.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) != 2:
        raise InputError(f"y must contain two classes, not {len(classes)}.")
    c_values, c_indices = np.unique(check_svm_parameter("C", C), return_inverse=True)
    gammas = check_svm_parameter("gamma", gamma)
    splits = _check_splits(cv, values, codes)

    # Centring preserves distances, and prevents a large offset from exhausting single precision.
    centred = np.empty(values.shape, np.float32, order="F")
    np.subtract(values, values.mean(axis=0, dtype=np.float64), out=centred)
    grid = _core.compute_svm_decision_grid(
        centred, codes == 1, splits, c_values, gammas, Runtime.from_n_jobs(n_jobs)
    )
    emit_warnings(get_convergence_notes([grid]))
    return grid.decision_values.reshape(len(gammas), len(c_values), -1).swapaxes(0, 1)[c_indices]


def check_svm_parameter(name: str, value: ArrayLike) -> FloatArray:
    """Return parameter `name` as a vector, if `value` is within the solver's bounds."""
    minimum, maximum = _core.MIN_SVM_PARAMETER, _core.MAX_SVM_PARAMETER
    try:
        values = np.atleast_1d(np.asarray(value, np.float64))
    except TypeError, ValueError:
        values = np.empty(0)
    if (
        values.ndim != 1
        or not values.size
        or not minimum <= values.min() <= values.max() <= maximum
    ):
        raise InputError(
            t"{Parameter(name)} must be from {minimum:g} to {maximum:g}, not {value!r}."
        )
    return values


def _check_splits(cv: Any, X: FloatArray, y: IntArray) -> list[Split]:
    rows = np.arange(len(y))
    if isinstance(cv, Integral):
        check_count("cv", cv, minimum=2)
    try:
        pairs = check_cv(cv, y, classifier=True).split(X, y)
        splits = [(rows[train], rows[test]) for train, test in pairs]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"cv cannot split these samples: {error}") from None
    if not np.array_equal(np.sort(np.concatenate([rows[:0], *(test for _, test in splits)])), rows):
        raise InputError("cv must test each sample exactly once.")
    for train, _ in splits:
        if np.bincount(train, minlength=1).max() > 1:
            raise InputError("A training set of cv contains a sample twice.")
        if not 0 < y[train].sum() < len(train):
            raise InputError("Each training set of cv must contain both classes.")
    return splits
