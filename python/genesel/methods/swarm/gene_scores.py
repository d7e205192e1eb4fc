"""The two gene scores of the swarm method, as score functions for `SelectKBest`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from genesel import _core
from genesel.methods.estimators import SupervisedEstimator
from genesel.methods.swarm.elm import check_n_hidden, compute_balanced_weights
from genesel.utils.arrays import Float32Array, FloatArray, IntArray
from genesel.utils.runtime import Runtime
from genesel.utils.validation import check_count

GCS_NETWORK_COUNT = 50
_GCS_HIDDEN_NODES = 200
_GCS_RIDGE_PER_NODE = 1e-2


def generate_seeds(seed: int, count: int) -> list[int]:
    """Return `count` independent seeds. A smaller `count` gives a prefix of a larger one."""
    return list(np.random.SeedSequence(seed).generate_state(count, np.uint64).tolist())


def compute_gcs(
    z_scores: Float32Array,
    y: IntArray,
    seed: int,
    runtime: Runtime,
    n_hidden: int = _GCS_HIDDEN_NODES,
    n_networks: int = GCS_NETWORK_COUNT,
) -> FloatArray:
    ridge, seeds = _GCS_RIDGE_PER_NODE * n_hidden, generate_seeds(seed, n_networks)
    class_weights = compute_balanced_weights(y)
    return _core.compute_gcs_scores(z_scores, y, class_weights, n_hidden, ridge, seeds, runtime)


class _InputValidator(SupervisedEstimator):
    """Validates and z-scores the input of a score function, as an estimator would."""

    def __init__(self, random_state: Any, n_jobs: int | None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs


def iic_scores(X: ArrayLike, y: ArrayLike, *, n_jobs: int | None = None) -> FloatArray:
    """Compute the information index to classification (IIC) of each gene.

    It is the sum, over pairs of classes with means `m` and standard deviations `s`, of
    `|m1 - m2| / (s1 + s2) / 2 + ln((s1² + s2²) / (2·s1·s2)) / 2`. Each `s` counts as at least a
    tenth of the pooled one, so that a gene which is constant in one class has a finite score.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
    y : array-like of shape (n_samples,)
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Returns
    -------
    ndarray of shape (n_genes,)
        Higher is more informative. A constant gene scores 0.
    """
    validator = _InputValidator(0, n_jobs)
    training = validator._build_problem(X, y)
    rows = np.arange(len(training.y))
    scores = _core.compute_iic_scores(training.X, rows, training.y, training.runtime)
    return validator._expand_to_input_genes(scores)


def gcs_scores(
    X: ArrayLike,
    y: ArrayLike,
    *,
    n_hidden: int = _GCS_HIDDEN_NODES,
    n_networks: int = GCS_NETWORK_COUNT,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> FloatArray:
    """Compute the gene-to-class sensitivity (GCS) of each gene.

    An extreme learning machine (ELM) is trained on all genes, z-scored. A gene's sensitivity is
    the absolute derivative of the outputs with respect to it, summed over classes and samples, as a
    fraction of the most sensitive gene's. The score is its mean over `n_networks` ELMs.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
    y : array-like of shape (n_samples,)
    n_hidden : int, default=200
        Hidden nodes per ELM. More reduce the variance of the scores when `n_genes` is large.
    n_networks : int, default=50
        The number of ELMs.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Returns
    -------
    ndarray of shape (n_genes,)
        From 0 to 1. A constant gene scores 0.
    """
    sizes = check_n_hidden(n_hidden), check_count("n_networks", n_networks)
    validator = _InputValidator(random_state, n_jobs)
    training = validator._build_problem(X, y)
    scores = compute_gcs(training.X, training.y, training.seed, training.runtime, *sizes)
    return validator._expand_to_input_genes(scores)
