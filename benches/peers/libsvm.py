"""The RBF grid and SVM-RFE with LIBSVM, on precomputed kernels."""

import numpy as np
from scipy.linalg.blas import dger
from scipy.spatial.distance import cdist
from sklearn.svm import _libsvm

C_VALUES, GAMMAS = 2.0 ** np.arange(-10, 11), 2.0 ** np.arange(-15, 16)
_libsvm.set_verbosity_wrap(0)


def fit_svm(kernel, y, C, tol=1e-3):
    """Return the support rows, their coefficients and the bias, without `SVC`'s input checks."""
    support, _, _, coefficients, bias, *_ = _libsvm.fit(
        kernel, y, kernel="precomputed", C=C, tol=tol, max_iter=10**7
    )
    return support, -coefficients[0], -bias[0]


def compute_grid(X, y, splits):
    """Return held-out decision values, with one kernel per gamma and no refit once C is slack."""
    decisions = np.empty((len(C_VALUES), len(GAMMAS), len(y)))
    distances = cdist(X, X, "sqeuclidean")
    for gamma_index, gamma in enumerate(GAMMAS):
        kernel = np.exp(-np.minimum(gamma * distances, 80))
        for train, test in splits:
            train_kernel, test_kernel = kernel[np.ix_(train, train)], kernel[np.ix_(test, train)]
            y_train = y[train]
            for c_index, C in enumerate(C_VALUES):
                support, coefficients, bias = fit_svm(train_kernel, y_train, C)
                values = test_kernel[:, support] @ coefficients + bias
                decisions[c_index:, gamma_index, test] = values
                if abs(coefficients).max() < C:
                    break
    return decisions


def rank_by_elimination(X, y):
    """Return the SVM-RFE order, with rank-one downdates of the Gram matrix and float32 weights."""
    gram, genes = X @ X.T, np.arange(X.shape[1])
    rows, duals = np.array(X.T, np.float32, order="C"), np.empty(len(y), np.float32)
    for last in range(len(genes) - 1, 0, -1):
        support, coefficients, _ = fit_svm(gram, y, 1.0)
        duals[:] = 0
        duals[support] = coefficients
        eliminated = abs(rows[: last + 1] @ duals).argmin()
        column = X[:, genes[eliminated]]
        dger(-1.0, column, column, a=gram.T, overwrite_a=True)
        rows[eliminated] = rows[last]
        genes[[eliminated, last]] = genes[[last, eliminated]]
    return genes
