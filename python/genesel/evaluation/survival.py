"""The result of an estimate for a survival outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.cautions import check_stability
from genesel.evaluation.fold_result import FoldOutputs
from genesel.evaluation.metrics.intervals import Interval
from genesel.evaluation.metrics.survival import PooledSurvivalPredictions, estimate_kaplan_meier
from genesel.evaluation.result import BaseEvaluation
from genesel.model.heads.cox import RISK_GROUPS
from genesel.utils.arrays import BoolArray
from genesel.utils.diagnostics import Diagnostic, Parameter

_MIN_PRECISE_EVENTS = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SurvivalEvaluation(BaseEvaluation[SurvivalOutcome, PooledSurvivalPredictions]):
    """Held-out metrics of a `SurvivalPanel`, in tables with `estimate`, `low` and `high` (95%).

    `metrics` has concordance (Harrell's, the primary metric), calibration_slope and, at `horizon`,
    uno_concordance, auc, brier_score and observed_expected.
    """

    primary_metric: ClassVar[str] = "concordance"
    pooled_type: ClassVar = PooledSurvivalPredictions
    confounding: ClassVar[None] = None
    strata: ClassVar[None] = None

    @property
    def chance_level(self) -> float:
        return 0.5

    @property
    def horizon(self) -> float:
        return self.outcome.horizon

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """By sample: the outputs of the first fit that held it out, and its time and event."""
        return self.pooled.predictions.set_axis(self.samples[self.pooled.rows].rename("sample"))

    @cached_property
    def _group_masks(self) -> dict[str, BoolArray]:
        groups = self.predictions["risk_group"].to_numpy()
        return {name: groups == name for name in RISK_GROUPS.tolist() if name in groups}

    @cached_property
    def survival_curves(self) -> pd.DataFrame:
        """The number at risk and the Kaplan-Meier survival, indexed by risk group and time."""
        outcome = self.pooled.outcome
        curves = {
            name: estimate_kaplan_meier(outcome.times[mask], outcome.events[mask])
            for name, mask in self._group_masks.items()
        }
        return pd.concat(curves, names=["risk_group"])

    @cached_property
    def risk_groups(self) -> pd.DataFrame:
        """Each group's samples, events and median survival, and its survival at `horizon`."""
        rows = {}
        for name, mask in self._group_masks.items():
            curve = self.survival_curves.loc[name, "estimate"]
            survival = 1 - self.pooled.estimate_event_probability(mask).swap_bounds()
            median = curve.index[curve <= 0.5 + 1e-12].min()
            rows[name] = (mask.sum(), self.pooled.outcome.events[mask].sum(), median, *survival)
        columns = ["n", "events", "median_survival", *Interval._fields]
        return pd.DataFrame(rows.values(), pd.Index(rows, name="risk_group"), columns)

    @cached_property
    def hazard_ratio(self) -> pd.Series:
        """That of the high-risk group over the low-risk group."""
        return pd.Series(self.pooled.compute_hazard_ratio()._asdict(), name="hazard_ratio")

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The observed probability of an event by `horizon`, in bins of the predicted `risk`."""
        return self.pooled.compute_calibration()

    def _get_column_labels(self) -> NDArray[np.str_]:
        return np.where(self.outcome.events, "event", "censored")

    def _compute_gain(
        self, pooled: PooledSurvivalPredictions, reference: PooledSurvivalPredictions
    ) -> Interval:
        return pooled.compute_differences(reference)[self.primary_metric]

    def _predict_without_genes(self) -> list[FoldOutputs]:
        """Give every sample the Kaplan-Meier survival of all of them."""
        rows = self.pooled.rows
        risk = self.pooled.estimate_event_probability(np.ones(len(rows), bool)).estimate
        return [FoldOutputs(rows, np.zeros_like(rows), np.tile([0, 1 - risk], (len(rows), 1)))]

    def _list_cautions(self) -> list[Diagnostic]:
        cautions, concordance = [], self._headline_pooled.compute_primary_metric()
        if np.isnan(concordance.estimate):
            message = "No two held-out samples can be ordered by time, so there is no concordance."
            cautions.append(Diagnostic(message))
        elif concordance.low <= self.chance_level:
            cautions.append(
                Diagnostic(
                    "The result is not clearly better than chance: the concordance is "
                    f"{concordance.estimate:.2f}, and guessing gives 0.50. "
                    "Do not rely on this panel or its genes."
                )
            )
        outcome = self.pooled.outcome
        if (event_count := outcome.events.sum()) < _MIN_PRECISE_EVENTS:
            message = f"The estimate is imprecise: the number of held-out events is {event_count}."
            cautions.append(Diagnostic(message))
        if (
            not outcome.times[outcome.events].min(initial=np.inf)
            <= self.horizon
            <= outcome.times.max()
        ):
            cautions.append(
                Diagnostic(
                    t"{Parameter('horizon', self.horizon)} is before the first event or after the "
                    t"longest follow-up, so the metrics at that time are undefined."
                )
            )
        return [*cautions, *check_stability(self.stability)]
