"""Cox regression, and the calibration of a score into a `CoxHead`."""

import numpy as np

from genesel import _core
from genesel.data.survival import SurvivalOutcome
from genesel.model.heads.cox import CoxHead
from genesel.utils.arrays import Float32Array, FloatArray, IntArray
from genesel.utils.runtime import Runtime

# Negligible for a z-scored term, but keeps the coefficient of a level without events finite.
NOMINAL_PENALTY = 0.01
# A held-out score that is uninformative by chance must not reverse the ranking.
_MIN_SLOPE = 0.05
_SERIAL = Runtime()


def fit_cox(
    X: FloatArray | Float32Array,
    outcome: SurvivalOutcome,
    strata: IntArray | None = None,
    *,
    penalties: FloatArray | float = NOMINAL_PENALTY,
    offsets: FloatArray | float = 0.0,
    runtime: Runtime = _SERIAL,
) -> _core.CoxFit:
    """Fit samples x terms, which should be centred, with Efron's method for tied times."""
    return _core.fit_cox(
        np.asarray(X, np.float64),
        outcome.get_follow_up(strata),
        np.zeros(X.shape[1]) + penalties,
        np.zeros(len(X)) + offsets,
        runtime,
    )


def calibrate_score(
    scores: FloatArray, clinical: FloatArray, outcome: SurvivalOutcome, batches: IntArray | None
) -> CoxHead:
    """Return a head of the `clinical` terms followed by the score, from held-out `scores`."""
    inputs = np.column_stack([clinical, scores])
    weights = fit_cox(inputs, outcome, batches).coefficients
    if weights[-1] < _MIN_SLOPE:
        refit = fit_cox(clinical, outcome, batches, offsets=_MIN_SLOPE * scores)
        weights = np.append(refit.coefficients, _MIN_SLOPE)
    return freeze_head(inputs, weights, outcome)


def freeze_head(inputs: FloatArray, weights: FloatArray, outcome: SurvivalOutcome) -> CoxHead:
    """Return the head with `weights`. Prediction has no batch, so its baseline hazard is pooled."""
    risk_scores, zeros = inputs @ weights, np.zeros(len(weights))
    hazards = fit_cox(inputs[:, :0], outcome, offsets=risk_scores).baseline_hazards
    event_times, indices = np.unique(outcome.times[outcome.events], return_index=True)
    return CoxHead(
        centres=zeros,
        saturation_coefficients=zeros,
        weights=weights[None],
        intercepts=np.zeros(1),
        event_times=event_times,
        cumulative_hazards=hazards[outcome.events][indices],
        max_time=np.array(outcome.times.max()),
        horizon=np.array(outcome.horizon),
        cutoff=np.array(np.median(risk_scores)),
    )
