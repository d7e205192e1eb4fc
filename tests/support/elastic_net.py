"""An optimality check for elastic-net solutions."""

import numpy as np


def compute_objectives(X, y, l1_ratio, alphas, coefs):
    penalty = l1_ratio * abs(coefs).sum(axis=0) + (1 - l1_ratio) / 2 * (coefs**2).sum(axis=0)
    return ((y[:, None] - X @ coefs) ** 2).mean(axis=0) / 2 + alphas * penalty


def assert_optimal(X, y, l1_ratio, alphas, coefs):
    """Assert a relative duality gap of at most 1e-6, which bounds the distance to the optimum."""
    residuals = y[:, None] - X @ coefs
    correlations = abs(X.T @ residuals) / len(y)
    l1, l2 = alphas * l1_ratio, alphas * (1 - l1_ratio)

    def compute_dual(residuals):
        return (y @ y - ((y[:, None] - residuals) ** 2).sum(axis=0)) / (2 * len(y))

    bound = compute_dual(residuals * l1 / np.maximum(l1, correlations.max(axis=0)))
    if l1_ratio < 1:
        conjugates = ((correlations - l1).clip(0) ** 2).sum(axis=0) / (2 * l2)
        bound = np.maximum(bound, compute_dual(residuals) - conjugates)
    assert (compute_objectives(X, y, l1_ratio, alphas, coefs) <= bound * (1 + 1e-6)).all()
