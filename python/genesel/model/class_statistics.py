"""The Gaussian summary of a panel in training, for adaptation and shift detection."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from genesel import _core
from genesel.preprocessing.statistics import compute_stratum_means
from genesel.utils.arrays import FloatArray, IntArray

MAX_GENES = 1_000


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """In units of normalised log2 expression, without batch offsets."""

    means: FloatArray
    """Classes x genes."""
    covariance: FloatArray
    """Within classes, with correlations shrunk."""
    sample_count: int

    @classmethod
    def fit(cls, values: FloatArray, y: IntArray, batches: IntArray | None) -> ClassStatistics:
        if batches is not None:
            indicators = np.eye(batches.max() + 1)[batches]
            design = np.hstack([indicators, np.eye(y.max() + 1)[y]])
            offsets = indicators @ np.linalg.lstsq(design, values)[0][: indicators.shape[1]]
            values = values - offsets + offsets.mean(axis=0)
        means, deviations = compute_stratum_means(values, y), values.std(axis=0).clip(min=1e-9)
        # A class counts as the root of its degrees of freedom, so that no class dominates.
        roots = np.sqrt(np.bincount(y) - 1)
        weights = 1 / np.sqrt(np.maximum(roots * roots.sum(), 1))
        residuals = (values - means[y]) / deviations * weights[y, None]
        scatter = residuals.T @ residuals
        shrinkage = 1 / (1 + (len(y) - len(means)) / _core.PRIOR_DEGREES_OF_FREEDOM)
        ridge = (scatter.diagonal() + scatter.diagonal().mean()) / 2 + 1e-3
        correlations = (1 - shrinkage) * scatter + shrinkage * np.diag(ridge)
        return cls(means, correlations * np.outer(deviations, deviations), len(y))

    @property
    def level(self) -> FloatArray:
        return self.means.mean(axis=0)

    @property
    def total_variances(self) -> FloatArray:
        return self.covariance.diagonal() + self.means.var(axis=0)

    def compute_platform_basis(self) -> FloatArray:
        """Return the directions in which a change of offset and of scale move `level`."""
        profile = self.level - self.level.mean()
        return np.array([np.ones_like(profile), profile / (profile.std() + 1e-12)])

    def detect_shift(self, values: FloatArray, *, is_portable: bool) -> bool:
        """Whether the mean of `values` is further from training than class mix and noise explain.

        The squared Mahalanobis distance per degree of freedom is about 1/n + 1/n_training without
        a shift. The limit allows five times that, and half a standard deviation.
        """
        ignored, residual = self.means[1:] - self.level, values.mean(axis=0) - self.level
        if is_portable:
            ignored = np.vstack([ignored, self.compute_platform_basis()])
            variance_ratio = np.median(values.var(axis=0, ddof=1) / self.total_variances)
            residual = residual / max(np.sqrt(variance_ratio), 1e-9)
        degrees_of_freedom = len(residual) - len(ignored)
        if degrees_of_freedom <= 0:
            return False
        vectors = np.column_stack([residual, ignored.T])
        whitened = solve_triangular(np.linalg.cholesky(self.covariance), vectors, lower=True)
        target, directions = whitened[:, 0], whitened[:, 1:]
        remainder = target - directions @ np.linalg.lstsq(directions, target)[0]
        limit = 0.25 + 5 * (1 / len(values) + 1 / self.sample_count)
        return bool(remainder @ remainder / degrees_of_freedom > limit)
