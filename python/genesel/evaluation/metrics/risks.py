"""The calibration and the net benefit of held-out risks at a prevalence."""

import numpy as np
import pandas as pd
from scipy.special import logit

from genesel.evaluation.metrics.classification import PooledClassPredictions
from genesel.evaluation.metrics.intervals import Interval
from genesel.model.heads.calibration import fit_logistic
from genesel.model.risks import compute_risks
from genesel.utils.arrays import FloatArray

DECISION_THRESHOLDS = pd.Index(np.arange(1, 100) / 100, name="threshold")
_RISK_BIN_EDGES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)


class PooledRisks:
    """Held-out risks, with the samples weighted to the class `proportions`."""

    def __init__(self, pooled: PooledClassPredictions, proportions: FloatArray) -> None:
        self._pooled, self._proportions = pooled, proportions
        self._risks = compute_risks(pooled.fit_scores, proportions)
        self._weights = pooled.weights * (proportions / np.maximum(pooled.class_sizes, 1))[pooled.y]

    def compute_calibration(self) -> pd.DataFrame:
        """Return the mean risk and the observed fraction in each bin of each class's risk."""
        pooled, rows = self._pooled, []
        for name, risks, is_member in zip(
            pooled.classes, self._risks.T, pooled.class_indicators.T, strict=True
        ):
            bins = np.digitize(risks, _RISK_BIN_EDGES)
            for code in np.unique(bins):
                fractions = pooled.average_by_sample(bins == code)
                if (weights := fractions * self._weights).any():
                    risk = self._weights @ pooled.average_by_sample((bins == code) * risks)
                    observed = pooled.design.estimate_proportion(is_member, weights)
                    rows.append((name, int(code), fractions.sum(), risk / weights.sum(), *observed))
        columns = ["class", "bin", "n", "risk", *Interval._fields]
        return pd.DataFrame(rows, columns=columns).set_index(["class", "bin"])

    def compute_summary(self) -> pd.DataFrame:
        """Return each class's prevalence, mean risk and calibration slope."""
        pooled = self._pooled
        weights = pooled.distribute_over_fits(self._weights / self._weights.sum())
        y = pooled.y[pooled.sample_indices]
        slopes = [_fit_slope(risks, y == k, weights) for k, risks in enumerate(self._risks.T)]
        return pd.DataFrame(
            {"prevalence": self._proportions, "mean_risk": weights @ self._risks, "slope": slopes},
            pd.Index(pooled.classes, name="class"),
        )

    def compute_net_benefit(self, code: int, *, treat_all: bool = False) -> FloatArray:
        """Return true positives minus t / (1 - t) false positives, per sample, at thresholds t."""
        thresholds, pooled = DECISION_THRESHOLDS.to_numpy(), self._pooled
        is_treated = pooled.average_by_sample((self._risks[:, [code]] >= thresholds) | treat_all)
        benefits = np.where(pooled.y[:, None] == code, 1, -thresholds / (1 - thresholds))
        return np.average(is_treated * benefits, axis=0, weights=self._weights)


def _fit_slope(risks: FloatArray, is_member: np.ndarray, weights: FloatArray) -> float:
    """Return the logistic slope on the log odds of `risks`, or NaN if it has no finite value."""
    log_odds = logit(risks.clip(1e-9, 1 - 1e-9))
    members, others = (log_odds[mask & (weights > 0)] for mask in (is_member, ~is_member))
    if members.min(initial=np.inf) >= others.max(initial=-np.inf) or members.max() <= others.min():
        return np.nan
    slopes, _ = fit_logistic(log_odds[:, None], is_member[:, None].astype(float), weights)
    return float(slopes[0])
