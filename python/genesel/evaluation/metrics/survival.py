"""Metrics of a survival outcome."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import scipy

from genesel import _core
from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.fold_result import FoldOutputs
from genesel.evaluation.metrics.intervals import UNDEFINED, Interval, tabulate_intervals
from genesel.evaluation.metrics.pooling import PooledPredictions
from genesel.methods.survival.cox import fit_cox
from genesel.model.heads.cox import RISK_GROUPS, CoxHead
from genesel.utils.arrays import BoolArray, FloatArray, IntArray

_RANKING_METRICS = ("concordance", "uno_concordance", "auc")
_EVENTS_PER_BIN, _MAX_BINS = 10, 5


def build_outputs(
    head: CoxHead, risk_scores: FloatArray, rows: IntArray, horizon: float
) -> FoldOutputs:
    """`predicted` is the risk group, and `scores` has the risk score and survival at `horizon`."""
    scores = np.column_stack([risk_scores, head.compute_survival(risk_scores, np.array(horizon))])
    return FoldOutputs(rows, head.assign_risk_groups(risk_scores), scores)


def tabulate_outputs(outputs: FoldOutputs) -> pd.DataFrame:
    table = pd.DataFrame(outputs.scores, columns=["risk_score", "survival_probability"])
    table.insert(1, "risk_group", RISK_GROUPS[outputs.predicted])
    return table


def estimate_kaplan_meier(times: FloatArray, events: BoolArray) -> pd.DataFrame:
    """Return, by distinct time, the number at risk and the survival with its log-log interval."""
    curve = scipy.stats.ecdf(scipy.stats.CensoredData.right_censored(times, ~events)).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = curve.confidence_interval(method="log-log")  # Undefined at 0 and 1.
    columns = {
        "at_risk": len(times) - np.sort(times).searchsorted(curve.quantiles),
        "estimate": curve.probabilities,
        "low": low.probabilities,
        "high": high.probabilities,
    }
    return pd.DataFrame(columns, pd.Index(curve.quantiles, name="time"))


def compute_censoring_weights(outcome: SurvivalOutcome) -> tuple[BoolArray, FloatArray]:
    """Return whether each event is by the horizon, and 1 / P(uncensored until that is known).

    A sample censored before the horizon has weight 0. At a tied time, events precede censoring.
    """
    times, events, horizon = outcome.times, outcome.events, outcome.horizon
    order = 2 * np.unique_inverse(np.minimum(times, horizon))[1] + ~events
    is_lost = ~events & (times < horizon)
    uncensored = scipy.stats.ecdf(
        scipy.stats.CensoredData.right_censored(order, ~is_lost)
    ).sf.evaluate(order)
    return events & (times <= horizon), ~is_lost / np.where(is_lost, 1, uncensored)


class PooledSurvivalPredictions(PooledPredictions):
    """Samples are compared only if one model scored both, and only within `batches`.

    A survival plan refuses test sets with too few pairs, so it has no `ranking_outputs`.
    """

    def __init__(
        self,
        outputs: Sequence[FoldOutputs],
        outcome: SurvivalOutcome,
        groups: IntArray | None,
        ranking_outputs: Sequence[FoldOutputs] = (),
        batches: IntArray | None = None,
    ) -> None:
        super().__init__(outputs, groups)
        self.outcome = outcome.select_rows(self.rows)
        self._batches = np.zeros_like(self.rows) if batches is None else batches[self.rows]
        self._scores = np.vstack([fold.scores for fold in outputs])
        self._risk_groups = np.concatenate([fold.predicted for fold in outputs])
        folds = np.repeat(np.arange(len(outputs)), [len(fold.rows) for fold in outputs])
        self._strata = self._batches[self.sample_indices] * len(outputs) + folds

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each sample's first outputs. An average over repeats would flatter a single model."""
        first = np.unique(self.sample_indices, return_index=True)[1]
        outputs = FoldOutputs(self.rows, self._risk_groups[first], self._scores[first])
        return tabulate_outputs(outputs).assign(time=self.outcome.times, event=self.outcome.events)

    @cached_property
    def _horizon_status(self) -> tuple[BoolArray, FloatArray]:
        return compute_censoring_weights(self.outcome)

    @cached_property
    def _squared_errors(self) -> FloatArray:
        is_case = self._horizon_status[0][self.sample_indices]
        return self.average_by_sample((1 - self._scores[:, 1] - is_case) ** 2)

    def compute_primary_metric(self) -> Interval:
        """Return Harrell's concordance."""
        return self._estimate_ranking_metric("concordance")

    def compute_metrics(self) -> pd.DataFrame:
        observed = self.estimate_event_probability(np.ones(len(self.rows), bool))
        expected = 1 - self.average_by_sample(self._scores[:, 1]).mean()
        intervals = {name: self._estimate_ranking_metric(name) for name in _RANKING_METRICS} | {
            "brier_score": Interval(
                *np.clip(self._estimate_at_horizon(self._squared_errors), 0, 1)
            ),
            "calibration_slope": self._estimate_log_hazard_ratio(
                self._scores[:, 0], self.sample_indices, self._strata
            ),
            "observed_expected": Interval(*np.divide(observed, expected or np.nan)),
        }
        return tabulate_intervals(intervals, "metric")

    def compute_differences(self, other: Self) -> dict[str, Interval]:
        intervals = {}
        for metric in _RANKING_METRICS:
            concordant, comparable = self._count_pairs(metric)
            gains = concordant - other._count_pairs(metric)[0]
            intervals[metric] = self._estimate_pair_mean(gains, comparable)
        errors = self._squared_errors - other._squared_errors
        return intervals | {"brier_score": self._estimate_at_horizon(errors)}

    def estimate_event_probability(self, is_included: BoolArray) -> Interval:
        """Return 1 minus the Kaplan-Meier survival of a subset at the horizon."""
        outcome = self.outcome.select_rows(np.flatnonzero(is_included))
        last_time = outcome.times.max()
        if last_time < outcome.horizon and not outcome.events[outcome.times == last_time].all():
            return UNDEFINED
        is_case, weights = np.zeros((2, len(self.rows)))
        is_case[is_included], weights[is_included] = compute_censoring_weights(outcome)
        return self.design.estimate_proportion(is_case, weights)

    def compute_hazard_ratio(self) -> Interval:
        """Return that of the high-risk group over the low-risk group, within batches."""
        is_high = (self.predictions["risk_group"] == RISK_GROUPS[1]).to_numpy()
        if len(np.unique(is_high[self.outcome.events])) < 2:
            return UNDEFINED
        indices = np.arange(len(self.rows))
        return Interval(*np.exp(self._estimate_log_hazard_ratio(is_high, indices, self._batches)))

    def compute_calibration(self) -> pd.DataFrame:
        """Return the predicted and observed probability of an event, in quantile bins."""
        risks = 1 - self.predictions["survival_probability"].to_numpy()
        bin_count = np.clip(self._horizon_status[0].sum() // _EVENTS_PER_BIN, 2, _MAX_BINS)
        bins = np.quantile(risks, np.arange(1, bin_count) / bin_count).searchsorted(risks)
        rows = [
            (mask.sum(), risks[mask].mean(), *self.estimate_event_probability(mask))
            for mask in bins == np.unique(bins)[:, None]
        ]
        return pd.DataFrame(rows, columns=["n", "risk", *Interval._fields])

    def _count_pairs(self, metric: str) -> list[FloatArray]:
        """Return each sample's weight of concordant and of comparable pairs."""
        times, events, weights = self.outcome.times, self.outcome.events, np.ones(len(self.rows))
        if metric != "concordance":
            events, weights = self._horizon_status
        if metric == "uno_concordance":
            weights = weights**2
        elif metric == "auc":  # Every case precedes every control, and neither meets the rest.
            times = np.where(weights > 0, ~events, -1.0)
        indices = self.sample_indices
        follow_up = times[indices], events[indices], self._strata
        counts = _core.count_concordant_pairs(follow_up, self._scores[:, 0], weights[indices])
        return [np.bincount(indices, count, len(self.rows)) for count in counts]

    def _estimate_ranking_metric(self, metric: str) -> Interval:
        return Interval(*np.clip(self._estimate_pair_mean(*self._count_pairs(metric)), 0, 1))

    def _estimate_pair_mean(self, sums: FloatArray, weights: FloatArray) -> Interval:
        """A pair has two members, so a sample's influence is twice its deviation from the mean."""
        if not weights.any():
            return UNDEFINED
        mean = sums.sum() / weights.sum()
        values = 2 * sums / np.where(weights, weights, 1) - mean
        interval = self.design.estimate_mean(values, weights, pseudo_residual=1)
        return interval._replace(estimate=float(mean))

    def _estimate_at_horizon(self, values: FloatArray) -> Interval:
        if self.outcome.times.max() < self.outcome.horizon:
            return UNDEFINED
        return self.design.estimate_mean(values, self._horizon_status[1], pseudo_residual=1)

    def _estimate_log_hazard_ratio(
        self, values: FloatArray, indices: IntArray, strata: IntArray
    ) -> Interval:
        """Return the Wald interval of a Cox model on `values`, those of the samples `indices`."""
        centred = (values - values.mean())[:, None]
        fit = fit_cox(centred, self.outcome.select_rows(indices), strata, penalties=0.0)
        if (information := fit.information[0, 0]) < 1e-6:
            return UNDEFINED
        design_effect = len(indices) / self.design.compute_effective_size(np.ones(len(self.rows)))
        margin = scipy.stats.norm.ppf(0.975) * np.sqrt(design_effect / information)
        return Interval(*(fit.coefficients[0] + np.array([0, -margin, margin])))
