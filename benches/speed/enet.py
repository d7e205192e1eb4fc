"""The elastic-net path against glmnet, adelie and scikit-learn."""

import numpy as np

import genesel
from peers.enet_path import COMMANDS, L1_RATIO, measure_peer_path, measure_sklearn_path
from speed.table import format_input, make_row, print_speed_table
from support.datasets import SHAPES, load_dataset, make_dataset, standardise_genes
from support.timing import measure_times


def compute_objectives(X, y, alphas, coefficients):
    is_active = coefficients.any(axis=1)
    X, weights = X[:, is_active], coefficients[is_active]
    penalties = (L1_RATIO * abs(weights) + (1 - L1_RATIO) / 2 * weights**2).sum(axis=0)
    return ((y[:, None] - X @ weights) ** 2).mean(axis=0) / 2 + alphas * penalties


def compare_paths(name, X, classes):
    X, y = standardise_genes(X), (classes == 0) - np.mean(classes == 0)
    times, (alphas, path) = measure_times(lambda: genesel.enet_path(X, y, L1_RATIO, n_jobs=1), 5)
    objectives = compute_objectives(X, y, alphas, path)
    results = {peer: measure_peer_path(peer, X, y, alphas) for peer in COMMANDS}
    if X.size < 3e6:
        results["scikit-learn"] = measure_sklearn_path(X, y, alphas)
    for peer, (peer_times, peer_path) in results.items():
        # A peer may converge less tightly than genesel, whose tolerance is the lower bound.
        excess = compute_objectives(X, y, alphas, peer_path) / objectives - 1
        assert excess.min() > -1e-6 and excess.max() < 1e-4, (peer, excess.min(), excess.max())
        yield make_row(format_input(name, X), peer, peer_times, times)


if __name__ == "__main__":
    cases = [(name, *load_dataset(name)) for name in (*SHAPES, "brain_tumor2", "lung_12600")]
    cases.append(("synthetic", *make_dataset(400, 9_000, 4, seed=1)))
    print_speed_table("Elastic-net path", compare_paths, cases)
