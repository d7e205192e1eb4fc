"""Balanced accuracy as a weighted mean over samples, optionally within batches.

Balanced accuracy over K classes equals 1/K + (1 - 1/K) * mean(D), where the mean is over ordered
pairs of classes and D_kj = P(predict k | class k) - P(predict k | class j). With batches, each D_kj
is averaged over the batches that contain both classes, with Mantel-Haenszel weights. A prediction
that depends on the batch alone then has D = 0, whichever class-by-batch cells are empty.
"""

from typing import NamedTuple

import numpy as np

from genesel.utils.arrays import BoolArray, FloatArray, IntArray


class BalancedScores(NamedTuple):
    values: FloatArray
    """1 for a correct prediction. An error gets 0 if its batch has equal weight in all classes."""
    weights: FloatArray
    """They sum to 1, and are 0 in a batch of one class."""
    deviation_ratios: FloatArray
    """The standard deviation of a value under guessing, relative to that without batches."""


def count_cells(y: IntArray, batches: IntArray, n_classes: int = 0) -> FloatArray:
    """Return the sample count of each batch x class cell."""
    counts = np.zeros((int(batches.max()) + 1, max(n_classes, int(y.max()) + 1)))
    np.add.at(counts, (batches, y), 1)
    return counts


def find_comparable_pairs(y: IntArray, batches: IntArray) -> BoolArray:
    """Return classes x classes: whether two different classes occur in one batch."""
    counts = count_cells(y, batches)
    return np.asarray((counts.T @ counts > 0) & ~np.eye(counts.shape[1], dtype=bool))


def compute_balanced_scores(
    y: IntArray, batches: IntArray | None, predicted_fractions: FloatArray
) -> BalancedScores:
    """Score within `batches`, unless they are None or none of them contains two classes."""
    is_correct = predicted_fractions[np.arange(len(y)), y]
    if batches is None or not find_comparable_pairs(y, batches).any():
        weights = 1 / np.bincount(y)[y]
        return BalancedScores(is_correct, weights / weights.sum(), np.ones(len(y)))
    counts = count_cells(y, batches, predicted_fractions.shape[1])
    # A sample's part in the weight n_k * n_j / (n_k + n_j) of its batch, against each class j.
    contrasts = counts[batches] / (counts[batches] + counts[batches, y, None])
    contrasts[np.arange(len(y)), y] = 0
    totals = np.eye(counts.shape[1])[y].T @ contrasts
    contrasts /= np.where(totals > 0, totals, 1)[y]
    weights = contrasts.sum(axis=1)
    penalties = contrasts / np.where(weights > 0, weights, 1)[:, None]

    is_compared = totals.any(axis=1)
    n_classes = is_compared.sum()
    n_batch_classes = np.count_nonzero(penalties, axis=1) + 1
    variance_ratios = (1 + (penalties**2).sum(axis=1)) * (n_classes - 1) / n_batch_classes
    penalties[:, ~is_compared] = 1 / (n_classes - 1)
    margins = is_correct - (penalties * predicted_fractions).sum(axis=1)
    values = 1 / n_classes + (1 - 1 / n_classes) * margins
    return BalancedScores(values, weights / weights.sum(), np.sqrt(variance_ratios))
