"""The RBF grid and SVM-RFE against LIBSVM."""

import numpy as np
from sklearn.feature_selection import f_classif
from sklearn.model_selection import StratifiedKFold

import genesel
from peers.libsvm import C_VALUES, GAMMAS, compute_grid, fit_svm, rank_by_elimination
from speed.table import format_input, make_row, print_speed_table
from support.datasets import SHAPES, load_z_scores, make_dataset
from support.timing import measure_times

# Samples, classes, panel size.
GRID_SHAPES = (90, 3, 30), (210, 7, 30), (40, 2, 500), (120, 4, 2), (600, 5, 30)


def compute_max_excess(X, y, order):
    """Return the largest excess of an eliminated weight over the minimum, in median weights."""
    excesses = []
    for size in np.geomspace(10, len(order), 25).astype(int):
        genes = X[:, order[:size]]
        support, coefficients, _ = fit_svm(genes @ genes.T, y, 1.0, tol=1e-6)
        weights = abs(coefficients @ genes[support])
        excesses.append((weights[-1] - weights.min()) / np.median(weights))
    return max(excesses)


def compare_grids(name, X, y, n_genes):
    y = (y == 1).astype(float)
    X = X[:, np.argsort(-f_classif(X, y)[0])[:n_genes]]
    cv = list(StratifiedKFold(5).split(X, y))
    peer_times, expected = measure_times(lambda: compute_grid(X, y, cv), 2)
    times, actual = measure_times(lambda: genesel.svm_grid(X, y, C_VALUES, GAMMAS, cv, n_jobs=1), 7)
    errors = abs(actual - expected)
    assert np.quantile(errors, 0.99) < 5e-3 and errors.max() < 0.1, (name, errors.max())
    yield make_row(format_input(name, X), "LIBSVM", peer_times, times)


def compare_rankings(name, X, y):
    y = (y % 2).astype(float)
    peer_times, peer_order = measure_times(lambda: rank_by_elimination(X, y), 2)
    times, ranks = measure_times(lambda: genesel.SVMRFE(1, n_jobs=1).fit(X, y).ranking_, 5)
    assert max(compute_max_excess(X, y, order) for order in (peer_order, ranks.argsort())) < 5e-3
    yield make_row(format_input(name, X), "LIBSVM", peer_times, times)


if __name__ == "__main__":
    cases = [("synthetic", *make_dataset(n, 2_000, k), size) for n, k, size in GRID_SHAPES]
    cases += [(name, *load_z_scores(name), 30) for name in ("srbct", "lung")]
    print_speed_table("RBF grid", compare_grids, cases)
    cases = [(name, *make_dataset(*SHAPES[name][:2], 2)) for name in ("small", "medium")]
    cases += [(name, *load_z_scores(name)) for name in ("leukemia", "lung")]
    print_speed_table("SVM-RFE", compare_rankings, cases)
