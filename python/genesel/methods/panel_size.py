"""Selection of a panel size from a curve of held-out scores."""

import numpy as np

from genesel.utils.arrays import FloatArray, IntArray

_MIN_PRIOR_SIZE = 10
_PRIOR_GENES_PER_CLASS = 4


def compute_prior_size(n_classes: int) -> int:
    """Return the panel size that is expected to suffice before any score is seen."""
    return max(_MIN_PRIOR_SIZE, _PRIOR_GENES_PER_CLASS * n_classes)


def compute_brier_score(probabilities: FloatArray, y: IntArray) -> float:
    """Return the multi-class Brier score of samples x classes, with equal weight for each class."""
    errors = probabilities - (y[:, None] == np.arange(probabilities.shape[1]))
    return float(np.average((errors * errors).sum(axis=1), weights=1 / np.bincount(y)[y]))


def select_panel_size(
    sizes: IntArray,
    brier_scores: FloatArray,
    n_samples: int,
    prior_size: int,
    *,
    penalty_per_doubling: float = 0.002,
    excess_penalty_per_doubling: float = 0.02,
) -> int:
    """Return the entry of the increasing `sizes` with the least smoothed, penalised Brier score.

    Each doubling of the size must lower the score by `penalty_per_doubling`, and beyond
    `prior_size` by `excess_penalty_per_doubling` more. A prior also penalises the squared log ratio
    of a size to `prior_size`. Its weight is the standard error of the minimum score, which tends to
    0 as `n_samples` grows.
    """
    indices = np.arange(len(sizes))
    kernel = np.exp(-0.5 * (indices - indices[:, None]) ** 2)
    smoothed_scores = kernel @ brier_scores / kernel.sum(axis=1)
    standard_error = np.sqrt(smoothed_scores.min() / n_samples)
    ratios = sizes / prior_size
    objective = (
        smoothed_scores
        + standard_error * np.log(ratios) ** 2 / 2
        + penalty_per_doubling * np.log2(sizes)
        + excess_penalty_per_doubling * np.log2(ratios).clip(0)
    )
    return int(sizes[objective.argmin()])
