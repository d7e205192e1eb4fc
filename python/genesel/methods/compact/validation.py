"""Calibration and scoring of heads on the samples that each inner fold held out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from genesel import _core
from genesel.methods.compact.batches import compute_cell_weights
from genesel.methods.compact.sequence import SequenceFit
from genesel.model.heads.calibration import fit_inverse_temperature
from genesel.model.heads.linear import LinearHead
from genesel.utils.arrays import FloatArray

type HeadFitter = Callable[[SequenceFit], LinearHead]

# The prior standard deviation of the coefficient of the rare-class correction, in logits.
_CORRECTION_DEVIATION = 0.5


class HeldOutScores:
    """The scores of the heads of `fold_fits`, with equal weight for each class and batch."""

    def __init__(self, fold_fits: Sequence[SequenceFit], fit_head: HeadFitter) -> None:
        self.fit_head, self.training = fit_head, fold_fits[0].training
        rows = np.concatenate([fit.validation_rows for fit in fold_fits])
        self.scores = np.vstack([fit.score_validation_rows(fit_head(fit)) for fit in fold_fits])
        self.y = self.training.y[rows]
        self.weights = compute_cell_weights(self.training.y, self.training.batches, rows)
        self.inverse_temperature = fit_inverse_temperature(self.scores, self.y, self.weights)
        self.brier_score = self._compute_brier_score(self.inverse_temperature * self.scores)

    def fit_calibrated_head(self, full_fit: SequenceFit) -> LinearHead:
        offsets = self._fit_rare_class_offsets() / self.inverse_temperature
        factor = fit_inverse_temperature(self.scores + offsets, self.y, self.weights)
        # Inner folds train on 80% of the samples, so they underestimate the inverse temperature of
        # the full fit. The correction tends to 1 as the sample count grows.
        factor *= 1 + 0.3 * full_fit.discriminant.shrinkage_intensity
        head = self.fit_head(full_fit)
        intercepts = factor * (head.intercepts + offsets)
        return replace(head, weights=factor * head.weights, intercepts=intercepts)

    def _fit_rare_class_offsets(self) -> FloatArray:
        """Return logit offsets that are linear in 1 / class size, and 0 for equal sizes.

        Selection overestimates a class's distance from the others by an amount proportional to
        1 / its size, so new samples of a rare class score too low.
        """
        inverse_sizes = 1 / np.bincount(self.training.y)
        if not np.ptp(inverse_sizes):
            return np.zeros(len(inverse_sizes))
        # The contrast's range tends to 2 as the sizes become more unequal.
        contrast = 2 * inverse_sizes / (inverse_sizes.min() + inverse_sizes.max())
        effective_size = self.weights.sum() ** 2 / (self.weights @ self.weights)
        logits = self.inverse_temperature * self.scores

        def compute_loss(coefficient: float) -> float:
            # Cross-entropy is unbounded, so one outlier of a rare class would decide its minimum.
            loss = effective_size * self._compute_brier_score(logits + coefficient * contrast)
            return loss + (coefficient / _CORRECTION_DEVIATION) ** 2 / 2

        bound = 3 * _CORRECTION_DEVIATION
        result = minimize_scalar(compute_loss, bounds=(-bound, bound), options={"xatol": 0.02})
        return result.x * (contrast - contrast.mean())

    def _compute_brier_score(self, logits: FloatArray) -> float:
        return _core.compute_brier_score(logits, self.y, self.weights)
