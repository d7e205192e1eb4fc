"""Pair counts for the AUC, and ROC curves."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from genesel.evaluation.fold_result import FoldOutputs
from genesel.utils.arrays import FloatArray, IntArray

FALSE_POSITIVE_RATES = np.linspace(0, 1, 401)


def count_required_controls(specificity: float) -> int:
    """Return how many controls, if all are negative, show `specificity` with 95% confidence."""
    return math.ceil(math.log(0.05) / math.log(specificity))


def has_enough_pairs(test_sets: Sequence[IntArray], strata: IntArray) -> bool:
    """Return whether `test_sets` contain enough pairs of different strata for an AUC."""
    sizes = np.array([len(rows) for rows in test_sets])
    is_mixed = np.array([np.ptp(strata[rows]) > 0 for rows in test_sets])
    min_size = min(4, len(np.unique(np.concatenate(test_sets))) // 5)
    return bool(2 * sizes @ is_mixed >= sizes.sum() and np.median(sizes) >= min_size)


def count_pairs(
    outputs: Sequence[FoldOutputs], y: IntArray, batches: IntArray | None
) -> tuple[FloatArray, FloatArray]:
    """Return samples x classes: a sample's concordant one-against-rest pairs, and all its pairs.

    Only samples of one fold and batch are paired. Pooling the scores of different models would bias
    the AUC downward, since each held-out sample makes its own class rarer in training.
    """
    concordant, total = np.zeros((2, len(y), outputs[0].scores.shape[1]))
    for fold in outputs:
        blocks = np.zeros(len(fold.rows)) if batches is None else batches[fold.rows]
        for indices in pd.Series(blocks).groupby(blocks).indices.values():
            rows, scores = fold.rows[indices], fold.scores[indices]
            is_member = y[rows, None] == np.arange(scores.shape[1])
            # With the other side missing, a sample is ranked among its own side.
            sides = np.where(is_member, scores, np.nan), np.where(is_member, np.nan, scores)
            ranks = pd.DataFrame(np.hstack([scores, *sides])).rank().to_numpy()
            all_ranks, member_ranks, other_ranks = np.hsplit(ranks, 3)
            n_lower = all_ranks - np.where(is_member, member_ranks, other_ranks)
            n_members = is_member.sum(axis=0)
            np.add.at(concordant, rows, np.where(is_member, n_lower, n_members - n_lower))
            np.add.at(total, rows, np.where(is_member, len(rows) - n_members, n_members))
    return concordant, total


def compute_roc_curve(
    scores: FloatArray,
    positive_weights: FloatArray,
    negative_weights: FloatArray,
    n_controls: float,
) -> FloatArray:
    """Return sensitivity at `FALSE_POSITIVE_RATES`, with NaN where the controls are too few."""
    thresholds = np.unique_inverse(-scores)[1]
    rates, sensitivities = (
        np.r_[0, np.bincount(thresholds, weights).cumsum() / weights.sum()]
        for weights in (negative_weights, positive_weights)
    )
    curve = np.interp(FALSE_POSITIVE_RATES + 1e-9, rates, sensitivities)
    return np.where((1 - FALSE_POSITIVE_RATES) ** n_controls <= 0.05, curve, np.nan)
