"""Binary PSO with a 5-fold ELM fitness, against pyswarms with Cholesky solves and fold downdates.

Both run 50 particles for 40 iterations on the same pool, folds and hidden layer. genesel also
prunes particles that are too large to win, so a second row scores exactly the peer's subsets.
"""

import contextlib
import logging
import tempfile

import numpy as np
from scipy.linalg.lapack import sposv

from genesel import _core, iic_scores
from genesel.data.splits import assign_folds
from genesel.utils.runtime import Runtime
from speed.table import format_input, make_row, print_speed_table
from support.datasets import load_dataset, make_dataset, standardise_genes
from support.timing import measure_times

N_PARTICLES, N_ITERATIONS, N_HIDDEN, RIDGE, SEED = 50, 40, 50, 0.005, 0


class NumpyFitness:
    """The peer's objective, in float32 and vectorised over particles where NumPy allows."""

    def __init__(self, X, y, folds):
        order = np.argsort(folds, kind="stable")
        self.X, self.y = np.asfortranarray(X[order]), y[order]
        self.targets = np.eye(y.max() + 1, dtype=np.float32)[self.y]
        ends = np.cumsum(np.bincount(folds))
        self.folds = [slice(*bounds) for bounds in zip([0, *ends[:-1]], ends, strict=True)]
        layer = _core.generate_elm_layer(X.shape[1], N_HIDDEN, SEED)
        self.weights, self.biases = layer.weights.T * np.float32(X.shape[1] ** 0.5), layer.biases
        self.subsets, self.accuracies = [], []

    def __call__(self, masks):
        subsets = [np.flatnonzero(mask) if mask.any() else np.zeros(1, int) for mask in masks]
        H = np.stack([self.X[:, g] @ (self.weights[: len(g)] / len(g) ** 0.5) for g in subsets])
        H = 1 / (1 + np.exp(-self.biases - H))
        grams = [H[:, fold].mT @ H[:, fold] for fold in self.folds]
        moments = [H[:, fold].mT @ self.targets[fold] for fold in self.folds]
        total_gram, total_moment = sum(grams), sum(moments)
        n_correct = 0
        for fold, gram, moment in zip(self.folds, grams, moments, strict=True):
            systems = total_gram - gram
            ridge = RIDGE * (len(self.y) - len(self.y[fold]))
            systems.reshape(len(masks), -1)[:, :: N_HIDDEN + 1] += ridge
            pairs = zip(systems, total_moment - moment, strict=True)
            betas = np.stack([sposv(a.T, b, lower=1, overwrite_a=1)[1] for a, b in pairs])
            n_correct += ((H[:, fold] @ betas).argmax(axis=2) == self.y[fold]).sum(axis=1)
        self.subsets.append(subsets)
        self.accuracies.append(n_correct / len(self.y))
        return np.array([len(genes) for genes in subsets]) - 100 * self.accuracies[-1]


def run_peer_swarm(X, y, folds):
    from pyswarms.discrete import BinaryPSO

    np.random.seed(SEED)  # noqa: NPY002 - pyswarms draws from the global generator
    objective = NumpyFitness(X, y, folds)
    options = {"c1": 1.6, "c2": 1.6, "w": 0.8, "k": N_PARTICLES, "p": 2}
    swarm = BinaryPSO(N_PARTICLES, X.shape[1], options, velocity_clamp=(-6, 6))
    cost, _ = swarm.optimize(objective, N_ITERATIONS, verbose=False)
    return -cost, objective


def run_swarm(X, y, folds):
    size, evaluator = X.shape[1], _core.SubsetEvaluator(X, y, folds, N_HIDDEN, RIDGE)
    settings = N_PARTICLES, N_ITERATIONS, np.inf, [SEED], Runtime()
    [run] = evaluator.run_swarms("sigmoid", np.zeros(size), [], 0, size, size, 1, *settings)
    return run.fitness_history[-1]


def score_subsets(X, y, folds, batches):
    evaluator = _core.SubsetEvaluator(X, y, folds, N_HIDDEN, RIDGE)
    return [evaluator.score_subsets(subsets, SEED, Runtime()) for subsets in batches]


def compare_swarms(name, X, y, pool_size):
    X = X[:, np.argsort(-iic_scores(X, y, n_jobs=1))[:pool_size]]
    X, folds = standardise_genes(X).astype(np.float32), assign_folds(y, None, 5, SEED)
    # Importing pyswarms creates report.log in the working directory.
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        peer_times, (peer_fitness, peer) = measure_times(lambda: run_peer_swarm(X, y, folds), 5)
        logging.shutdown()
    times, fitness = measure_times(lambda: run_swarm(X, y, folds), 5)
    batches = [[genes.tolist() for genes in subsets] for subsets in peer.subsets]
    scoring_times, scores = measure_times(lambda: score_subsets(X, y, folds, batches), 5)

    assert fitness >= peer_fitness
    # Float32 rounding may change the prediction of a sample on a class boundary.
    accuracies = np.array([[subset.accuracy for subset in batch] for batch in scores])
    disagreements = abs(accuracies - peer.accuracies) * len(y)
    assert disagreements.max() < 1.5 and disagreements.mean() < 0.02
    label = format_input(name, X)
    yield make_row(label, "pyswarms", peer_times, times)
    yield make_row(f"{label}, the peer's subsets", "pyswarms", peer_times, scoring_times)


if __name__ == "__main__":
    pool_sizes = {"colon": 60, "lung": 60, "tumors_11": 150}
    cases = [(name, *load_dataset(name), size) for name, size in pool_sizes.items()]
    cases.append(("synthetic", *make_dataset(500, 2_000, 3, seed=1), 100))
    print_speed_table("Swarm", compare_swarms, cases)
