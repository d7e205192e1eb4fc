"""The Cox head: a linear risk score with a frozen baseline hazard and risk-group cut-off."""

from dataclasses import dataclass

import numpy as np

from genesel.model.heads.linear import LinearHead
from genesel.utils.arrays import FloatArray, IntArray

RISK_GROUPS = np.array(["low", "high"])


@dataclass(frozen=True)
class CoxHead(LinearHead):
    """`weights` and `intercepts` have one row. The risk score that they give is a log hazard ratio.

    The probability of no event by time t is `exp(-H(t) · exp(score))`, for the step function H.
    """

    event_times: FloatArray
    cumulative_hazards: FloatArray
    """H at each of `event_times`."""
    max_time: FloatArray
    """The longest training follow-up. H is unknown after it."""
    horizon: FloatArray
    cutoff: FloatArray
    """A risk score above this is in the high-risk group."""

    def __post_init__(self) -> None:
        super().__post_init__()
        steps = (self.event_times, self.cumulative_hazards)
        if any((np.diff(values, prepend=0) < 0).any() for values in steps):
            raise ValueError("event_times and cumulative_hazards must increase from 0")

    def compute_risk_scores(self, z_scores: FloatArray) -> FloatArray:
        return self.compute_contributions(z_scores).sum(axis=1) + self.intercepts[0]

    def assign_risk_groups(self, risk_scores: FloatArray) -> IntArray:
        """Return indices into `RISK_GROUPS`."""
        return (risk_scores > self.cutoff).astype(np.int64)

    def get_cumulative_hazards(self, times: FloatArray) -> FloatArray:
        return np.append(0, self.cumulative_hazards)[self.event_times.searchsorted(times, "right")]

    def compute_survival(self, risk_scores: FloatArray, times: FloatArray) -> FloatArray:
        """Return samples x `times`: the probability of no event by each time."""
        hazard_ratios = np.exp(risk_scores.clip(max=100))
        return np.exp(-np.outer(hazard_ratios, self.get_cumulative_hazards(times)))

    def compute_probabilities(self, z_scores: FloatArray) -> FloatArray:
        """Return the probabilities of no event and of an event by `horizon`."""
        survival = self.compute_survival(self.compute_risk_scores(z_scores), self.horizon)
        return np.hstack([survival, 1 - survival])

    def compute_contributions(
        self, z_scores: FloatArray, first: IntArray | None = None, second: IntArray | None = None
    ) -> FloatArray:
        """Return each input's part in the risk score."""
        # In C order, a row's sum does not depend on the number of rows.
        return np.ascontiguousarray(self.compute_inputs(z_scores) * self.weights[0])

    def describe_outputs(self) -> list[str]:
        """Return the steps of the formula that follow the risk score."""
        hazard = float(self.get_cumulative_hazards(self.horizon))
        return [
            f"risk_group is high if risk_score > {float(self.cutoff):.6g}, and low otherwise.",
            f"survival_probability at time {float(self.horizon):g} = "
            f"exp(-{hazard:.6g} * exp(risk_score)).",
        ]
