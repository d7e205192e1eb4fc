"""`EPSVM.fit` by the paper's protocol, against the same procedure built from other libraries.

The peers use EPSVM's folds and candidate sizes. They are timed on a sample of the paths and
candidates, and those times are extrapolated to the full fit.
"""

from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import genesel
from genesel.data.splits import N_INNER_FOLDS, assign_folds, draw_seed, iterate_splits
from peers.enet_path import COMMANDS, L1_RATIO, measure_peer_path, measure_sklearn_path
from peers.libsvm import C_VALUES, GAMMAS, compute_grid
from speed.table import format_input, make_row, print_speed_table
from support.datasets import load_z_scores
from support.timing import measure_times


def select_support(path, size):
    """Return the genes with the largest coefficients in the first solution with `size` or more."""
    solution = path[:, np.minimum(np.count_nonzero(path, axis=0), size).argmax()]
    return np.argsort(-abs(solution), kind="stable")[: min(size, np.count_nonzero(solution))]


def compute_min_error(X, target, splits):
    """Return the lowest balanced error on the grid. A margin within 0.1 of 0 is half an error."""
    margins = compute_grid(X, target, splits)
    margins *= 2 * target - 1
    errors = (margins < 0.1) / 2 + (margins < -0.1) / 2
    return np.mean([errors[..., target == side].mean(axis=-1) for side in (0, 1)], axis=0).min()


def compare_fits(name):
    X, y = load_z_scores(name)
    times, model = measure_times(
        lambda: genesel.EPSVM(L1_RATIO, refit_path=False, n_jobs=1).fit(X, y)
    )
    seed = draw_seed(model.random_state)
    splits = list(iterate_splits(assign_folds(y, None, N_INNER_FOLDS, seed)))
    classes, sizes, errors = (
        model.candidates_[f"candidate_{key}"] for key in ("class", "size", "error")
    )

    # The sample is the last class: its path, and three of its candidates.
    target = (y == y.max()).astype(float)
    X_train, y_train = np.asfortranarray(X - X.mean(axis=0)), target - target.mean()
    alphas, path = genesel.enet_path(X_train, y_train, L1_RATIO)
    candidates = np.flatnonzero(classes == y.max())
    candidates = candidates[len(candidates) * np.array([1, 3, 5]) // 6]

    def make_extrapolated_row(peer, path_times, peer_path, grid_time):
        assert np.allclose(X_train @ peer_path, X_train @ path, atol=5e-3)
        total = min(path_times) * len(set(classes)) + grid_time * len(classes)
        return make_row(format_input(name, X), f"{peer} (extrapolated)", [total], times)

    grid_times = []
    for index in candidates:
        values = X[:, select_support(path, sizes[index])]
        seconds, error = measure_times(partial(compute_min_error, values, target, splits), 2)
        assert abs(error - errors[index]) < 0.02, (name, index)
        grid_times.append(min(seconds))
    for peer in COMMANDS:
        result = measure_peer_path(peer, X_train, y_train, alphas)
        yield make_extrapolated_row(f"{peer} and LIBSVM", *result, np.mean(grid_times))

    genes = select_support(path, sizes[candidates[1]])
    search = GridSearchCV(SVC(), {"C": C_VALUES, "gamma": GAMMAS}, cv=splits, refit=False)
    [grid_time], _ = measure_times(lambda: search.fit(X[:, genes], target), 1)
    result = measure_sklearn_path(X_train, y_train, alphas)
    yield make_extrapolated_row("scikit-learn", *result, grid_time)


if __name__ == "__main__":
    print_speed_table("EPSVM.fit", compare_fits, [["small"], ["medium"], ["srbct"], ["lung"]])
