"""Class-balanced ridge multinomial regression, a head for large cohorts."""

import numpy as np
from scipy.optimize import minimize

from genesel.utils.arrays import FloatArray, IntArray

# The penalty is RIDGE·|β|²/2 on the summed loss, for standardised inputs.
RIDGE = 10.0


def fit_multinomial(values: FloatArray, y: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return weights (classes x genes) and intercepts, with equal total weight for each class."""
    class_sizes, (n_samples, n_genes) = np.bincount(y), values.shape
    n_classes = len(class_sizes)
    sample_weights = n_samples / n_classes / class_sizes[y]
    origin = sample_weights @ values / n_samples
    centred = values - origin
    penalties = RIDGE * values.var(axis=0).clip(min=1e-12)
    # Whitening by a typical curvature of the loss saves most iterations.
    curvature = 0.5 / n_classes
    hessian = curvature * (centred.T * sample_weights) @ centred + np.diag(penalties)
    whitening = np.linalg.inv(np.linalg.cholesky(hessian))
    intercept_scale = (curvature * n_samples) ** -0.5
    design = np.vstack([whitening @ centred.T, np.full(n_samples, intercept_scale)])
    penalty = np.pad(whitening * penalties @ whitening.T, (0, 1))
    targets = ((y == np.arange(n_classes)[:, None]) * sample_weights) @ design.T

    def compute_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
        coefficients = parameters.reshape(n_classes, -1)
        scores = coefficients @ design
        maxima = scores.max(axis=0)
        odds = np.exp(scores - maxima, out=scores)
        totals, penalty_gradient = odds.sum(axis=0), coefficients @ penalty
        loss = sample_weights @ (np.log(totals) + maxima)
        loss += np.vdot(coefficients, penalty_gradient / 2 - targets)
        gradient = odds * (sample_weights / totals) @ design.T - targets + penalty_gradient
        return loss, gradient.ravel()

    initial = np.zeros(n_classes * (n_genes + 1))
    result = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", options={"ftol": 1e-5})
    coefficients = result.x.reshape(n_classes, -1)
    weights = coefficients[:, :-1] @ whitening
    return weights, intercept_scale * coefficients[:, -1] - weights @ origin
