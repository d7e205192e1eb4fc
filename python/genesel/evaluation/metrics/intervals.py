"""95% intervals for weighted means over samples that may be grouped."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, stdtrit

from genesel.utils.arrays import FloatArray, IntArray

# Folds have most training samples in common, so their errors are correlated.
CROSS_VALIDATION_INFLATION = 1.5


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    def swap_bounds(self) -> FloatArray:
        """Return (estimate, high, low), the argument order for a decreasing function."""
        return np.array([self.estimate, self.high, self.low])


UNDEFINED = Interval(np.nan, np.nan, np.nan)


def tabulate_intervals(intervals: Mapping[Any, Interval], *index_names: str) -> pd.DataFrame:
    index = pd.Index(list(intervals)).set_names(index_names)
    return pd.DataFrame(list(intervals.values()), index, Interval._fields)


def compute_clopper_pearson(proportion: float, n_trials: float) -> Interval:
    """Return the exact binomial interval. `n_trials` need not be an integer."""
    successes = min(max(proportion, 0.0), 1.0) * n_trials
    failures = n_trials - successes
    low = betaincinv(successes, failures + 1, 0.025) if successes > 1e-9 else 0.0
    high = betaincinv(successes + 1, failures, 0.975) if failures > 1e-9 else 1.0
    return Interval(float(proportion), float(low), float(high))


@dataclass(frozen=True)
class SamplingDesign:
    """The independent units among the samples, and the split scheme's effect on a variance."""

    groups: IntArray
    variance_inflation: float

    def compute_effective_size(self, weights: FloatArray) -> float:
        """Return Kish's size with each group as one unit: K²/Σ(1/n_k) for balanced weights."""
        group_weights = np.bincount(self.groups, weights)
        return float(weights.sum() ** 2 / (group_weights**2).sum() / self.variance_inflation)

    def estimate_proportion(self, values: FloatArray, weights: FloatArray) -> Interval:
        """Return the weighted mean of `values`, which lie between 0 and 1."""
        if not weights.any():
            return UNDEFINED
        proportion = np.average(values, weights=weights)
        return compute_clopper_pearson(proportion, self.compute_effective_size(weights))

    def estimate_mean(
        self, values: FloatArray, weights: FloatArray, pseudo_residual: float
    ) -> Interval:
        """Return the weighted mean of `values`, with a cluster-robust Student's t interval.

        The variance includes one pseudo-observation at `pseudo_residual` from the mean, so that
        a cohort with no large error by chance does not get a narrow interval.
        """
        weights = weights / weights.sum()
        mean = weights @ values
        residuals = np.bincount(self.groups, weights * (values - mean))
        size = self.compute_effective_size(weights) * self.variance_inflation
        degrees_of_freedom = max(size - 1, 1)
        variance = residuals @ residuals * size / degrees_of_freedom + (pseudo_residual / size) ** 2
        margin = stdtrit(degrees_of_freedom, 0.975) * np.sqrt(self.variance_inflation * variance)
        return Interval(float(mean), float(mean - margin), float(mean + margin))
