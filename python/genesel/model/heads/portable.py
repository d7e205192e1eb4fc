"""The portable head: a linear head whose inputs ignore each sample's offset and scale."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from genesel.model.heads.linear import LinearHead
from genesel.utils.arrays import FloatArray

# Residuals below this fraction of a sample's largest magnitude are rounding errors.
_RESIDUAL_TOLERANCE = 1e-10


def compute_profile_residuals(log_expression: FloatArray, profile: FloatArray) -> FloatArray:
    """Regress each sample on 1 and `profile`, and scale its residuals to a root mean square of 1.

    A NaN is left out of the regression. Its residual is 0, as are all those of an exact fit.
    """
    # Row sums of a C-ordered array do not depend on the sample count.
    log_expression = np.ascontiguousarray(log_expression)
    is_observed = ~np.isnan(log_expression)
    counts = is_observed.sum(axis=1, keepdims=True).clip(min=1)

    def compute_means(values: FloatArray) -> FloatArray:
        return values.sum(axis=1, keepdims=True) / counts

    values, predictor = (np.where(is_observed, part, 0) for part in (log_expression, profile))
    tolerances = _RESIDUAL_TOLERANCE * np.abs(values).max(axis=1, keepdims=True)
    values, predictor = (is_observed * (part - compute_means(part)) for part in (values, predictor))
    slopes = compute_means(values * predictor) / compute_means(predictor**2).clip(min=1e-20)
    residuals = values - slopes * predictor
    magnitudes = np.sqrt(compute_means(residuals**2))
    return residuals / np.where(magnitudes > tolerances, magnitudes, np.inf)


@dataclass(frozen=True)
class PortableHead(LinearHead):
    """Its probabilities are the same for log2 values `x` and `a·x + b`, for any `a` > 0."""

    missing_value: ClassVar[float] = np.nan

    means: FloatArray
    standard_deviations: FloatArray
    """With `means`, they convert the z-scores back to log2 values."""
    profile: FloatArray
    """Each gene's standardised training level, or zeros if only the offset is regressed out."""

    def compute_inputs(self, z_scores: FloatArray) -> FloatArray:
        log_expression = z_scores * self.standard_deviations + self.means
        return super().compute_inputs(compute_profile_residuals(log_expression, self.profile))
