"""Calibration of scores to probabilities. Every fit requires held-out scores."""

import numpy as np
import scipy
from scipy.special import expit, log_expit, log_softmax, logit, softmax

from genesel import _core
from genesel.utils.arrays import BoolArray, FloatArray, IntArray

# Without held-out samples, a decision value of 1 maps to a probability of 0.88.
_DEFAULT_SLOPE = 2.0


def _smooth_targets(is_positive: BoolArray) -> FloatArray:
    """Return Platt's targets, which keep a fit finite on separable data."""
    n_positive, n_negative = is_positive.sum(axis=0), (~is_positive).sum(axis=0)
    return np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))


def fit_logistic(
    decision_values: FloatArray, targets: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each column's slope and offset in `target = expit(slope·value + offset)`.

    The inputs are samples x columns, and one weight per sample, with a sum of 1. All columns take
    damped Newton steps together.
    """
    means = weights @ decision_values
    values = decision_values - means

    def compute_losses(coefficients: FloatArray) -> FloatArray:
        logits = coefficients[0] * values + coefficients[1]
        return weights @ ((1 - targets) * logits - log_expit(logits))

    coefficients = np.array([np.zeros(len(means)), logit(weights @ targets)])
    losses = compute_losses(coefficients)
    for _ in range(100):
        probabilities = expit(coefficients[0] * values + coefficients[1])
        residuals, variances = probabilities - targets, probabilities * (1 - probabilities)
        gradient = weights @ np.array([residuals * values, residuals])
        a, b, d = weights @ np.array([variances * values**2, variances * values, variances])
        # The Hessian is [[a, b], [b, d]], and singular for a constant column.
        a += 1e-14
        step = np.array([d * gradient[0] - b * gradient[1], a * gradient[1] - b * gradient[0]])
        step /= a * d - b * b
        decreases = (gradient * step).sum(axis=0)
        while True:
            new_losses = compute_losses(coefficients - step)
            is_rejected = (decreases > 1e-12) & ~(new_losses <= losses - 1e-4 * decreases)
            if not is_rejected.any():
                break
            step[:, is_rejected] /= 2
            decreases[is_rejected] /= 2
        coefficients, losses = coefficients - step, new_losses
        if not (decreases > 1e-12).any():
            break
    slopes, offsets = coefficients
    return slopes, offsets - slopes * means


def fit_platt(
    decision_values: FloatArray, is_positive: BoolArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the slopes and offsets of `fit_logistic` for Platt's targets."""
    targets = _smooth_targets(is_positive)
    slopes, offsets = fit_logistic(decision_values, targets, weights)
    # Values that are anticorrelated with the class are noise: the prior alone is used.
    return np.where(slopes > 0, slopes, 0), np.where(slopes > 0, offsets, logit(weights @ targets))


def _fit_shared_slope(
    scores: FloatArray, y: IntArray, weights: FloatArray
) -> tuple[float, FloatArray]:
    """Return the slope ≥ 0 and class offsets of `softmax(slope·scores + offsets)` for `y`."""
    n_samples, n_classes = scores.shape
    label_smoothing = n_classes / (n_classes - 1) / (n_samples + 2)
    targets = (1 - label_smoothing) * np.eye(n_classes)[y] + label_smoothing / n_classes

    def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
        logs = log_softmax(coefficients[0] * scores + coefficients[1:], axis=1)
        residuals = np.exp(logs) - targets
        gradient = np.r_[weights @ (residuals * scores).sum(axis=1), weights @ residuals]
        return -weights @ (targets * logs).sum(axis=1), gradient

    bounds = [(0, None), *[(None, None)] * n_classes]
    initial = np.zeros(n_classes + 1)
    result = scipy.optimize.minimize(compute_loss_and_gradient, initial, jac=True, bounds=bounds)
    return result.x[0], result.x[1:]


def fit_inverse_temperature(
    scores: FloatArray, y: IntArray, weights: FloatArray | None = None
) -> float:
    """Return the `s` > 0 that minimises the cross-entropy of `softmax(s·scores)` for `y`.

    The labels are smoothed by one pseudo-observation.
    """
    weights = np.ones(len(y)) if weights is None else weights
    return _core.fit_inverse_temperature(np.asarray(scores, np.float64), y, weights)


def expand_to_class_scores(decision_values: FloatArray) -> FloatArray:
    """Return one column per class. A single column is positive for the second of two classes."""
    if decision_values.shape[1] == 1:
        return np.hstack([-decision_values, decision_values])
    return decision_values


def fit_calibration(
    decision_values: FloatArray,
    y: IntArray,
    uses_platt_scaling: bool = True,
    is_balanced: bool = True,
) -> tuple[FloatArray, FloatArray]:
    """Return a slope and an offset for each column of one-against-all `decision_values`.

    Rows with a NaN were never held out, and are skipped. `is_balanced` calibrates for equal class
    proportions. Without Platt scaling the slopes are equal, and the offsets 0 unless `is_balanced`.
    """
    n_columns = decision_values.shape[1]
    is_held_out = ~np.isnan(decision_values).any(axis=1)
    decision_values, y = decision_values[is_held_out], y[is_held_out]
    slopes, offsets = np.full(n_columns, _DEFAULT_SLOPE), np.zeros(n_columns)
    scores = expand_to_class_scores(decision_values)
    if not uses_platt_scaling and not is_balanced:
        return np.full(n_columns, fit_inverse_temperature(scores, y)), offsets
    present_codes, present_y, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(present_codes) < 2:
        return slopes, offsets
    weights = 1 / (counts[present_y] * len(counts)) if is_balanced else np.full(len(y), 1 / len(y))

    if not uses_platt_scaling:
        slopes[:], class_offsets = _fit_shared_slope(scores[:, present_codes], present_y, weights)
        if n_columns == 1:
            return slopes, np.diff(class_offsets) / 2
        offsets[present_codes] = class_offsets
        return slopes, offsets
    columns = present_codes[:n_columns]
    is_positive = y[:, None] == (1 if n_columns == 1 else columns)
    slopes[columns], offsets[columns] = fit_platt(decision_values[:, columns], is_positive, weights)
    if is_balanced:
        # Smoothing lowers the mean target of a small class, so its prior is restored.
        offsets[columns] += logit(1 / len(counts)) - logit(weights @ _smooth_targets(is_positive))
    return slopes, offsets


def apply_calibration(
    decision_values: FloatArray, slopes: FloatArray, offsets: FloatArray, uses_platt_scaling: bool
) -> FloatArray:
    """Return samples x classes: Platt's sigmoids normalised to sum to 1, or else a softmax."""
    logits = expand_to_class_scores(decision_values * slopes + offsets)
    return softmax(log_expit(logits) if uses_platt_scaling else logits, axis=1)
