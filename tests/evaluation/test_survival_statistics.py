"""Literal expected values are from R's survival 3.5-3, on the input below."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.fold_result import FoldOutputs
from genesel.evaluation.metrics.survival import PooledSurvivalPredictions, estimate_kaplan_meier
from genesel.methods.survival.cox import fit_cox, freeze_head

ROWS = np.arange(40)
TIMES, EVENTS, STRATA = ROWS * 7.0 % 11, ROWS * 5 % 7 > 1, (ROWS >= 22).astype(np.int64)
SCORES = np.round(np.sin(ROWS * 1.3) - TIMES / 8, 1)
X = np.column_stack([SCORES, ROWS % 3 == 0])
OUTCOME = SurvivalOutcome.from_times(TIMES, EVENTS, horizon=6.0)
SURVIVAL = 1 / (1 + np.exp(SCORES))


def pool_scores(batches=None, outcome=OUTCOME, n_repeats=1):
    outputs = FoldOutputs(ROWS, (SCORES > -0.5).astype(int), np.column_stack([SCORES, SURVIVAL]))
    return PooledSurvivalPredictions([outputs] * n_repeats, outcome, None, (), batches)


def test_stratified_cox_fit_matches_coxph():
    fit = fit_cox(X, OUTCOME, STRATA, penalties=0.0)
    assert fit.coefficients == approx([0.601347934337, -0.137833363452])
    assert np.diag(np.linalg.inv(fit.information)) ** 0.5 == approx([0.284497543, 0.403472640])
    assert fit.residuals[:4] == approx([-0.0510447785, -0.488428832, 0.460799614, -0.772838693])


def test_penalised_cox_fit_matches_coxph_ridge():
    assert fit_cox(X, OUTCOME, penalties=5.0).coefficients == approx([0.491743886, -0.0682024048])


def test_survival_probabilities_match_survfit():
    head = freeze_head(X, fit_cox(X, OUTCOME, penalties=0.0).coefficients, OUTCOME)
    scores = head.compute_risk_scores(np.array([[-0.5, 1]]))
    survival = head.compute_survival(scores, np.array([0, 3.5, 10]))
    assert survival[0] == approx([0.9338130896595, 0.7336628998571, 0.0746357244299])


def test_concordance_matches_r():
    metrics = pool_scores().compute_metrics()
    assert metrics.loc["concordance", "estimate"] == approx(0.6384892086331)
    assert metrics.loc["uno_concordance", "estimate"] == approx(0.623297699357)
    assert pool_scores(STRATA).compute_primary_metric().estimate == approx(0.644160583942)
    # R's standard error is 0.0620. The interval adds Student's t and a pseudo-observation.
    margin = metrics.loc["concordance", "high"] - metrics.loc["concordance", "estimate"]
    assert 1.96 * 0.0620 < margin < 1.25 * 1.96 * 0.0620


def test_kaplan_meier_matches_survfit():
    expected = [
        [40, 0.925, 0.785217563957, 0.975176243600],
        [29, 0.717672413793, 0.548064836819, 0.832763159723],
        [19, 0.494472859264, 0.318552796889, 0.648192844310],
    ]
    assert estimate_kaplan_meier(TIMES, EVENTS).loc[[0, 3, 6]].values == approx(np.array(expected))
    assert pool_scores().estimate_event_probability(ROWS >= 0).estimate == approx(0.505527140736)


def test_hazard_ratio_matches_coxph():
    assert pool_scores().compute_hazard_ratio() == approx((1.594085014, 0.747149815, 3.401067603))


def test_auc_and_brier_score_match_their_definitions():
    def estimate_uncensored_probability(time):
        is_censored_at = [(t == TIMES) & ~EVENTS for t in range(int(time))]
        return np.prod(
            [1 - c.sum() / (c | (t < TIMES)).sum() for t, c in enumerate(is_censored_at)]
        )

    is_case = EVENTS & (TIMES <= 6)
    is_control = (TIMES >= 6) & ~is_case
    weights = (is_case | is_control) / [estimate_uncensored_probability(min(t, 6)) for t in TIMES]
    signs = np.sign(SCORES[is_case, None] - SCORES[is_control])
    auc = np.average((signs.mean(axis=1) + 1) / 2, weights=weights[is_case])
    brier_score = np.mean(weights * (1 - SURVIVAL - is_case) ** 2)
    estimates = pool_scores().compute_metrics()["estimate"]
    assert estimates[["auc", "brier_score"]].tolist() == approx([auc, brier_score])


def test_repeats_do_not_narrow_intervals():
    twice, five_times = (pool_scores(n_repeats=n).compute_metrics().values for n in (2, 5))
    assert twice == approx(five_times)


@pytest.mark.filterwarnings("error")
def test_metrics_are_nan_without_events_or_follow_up():
    censored = replace(OUTCOME, events=np.zeros(40, bool))
    assert np.isnan(pool_scores(outcome=censored).compute_metrics().loc["concordance"]).all()
    metrics = pool_scores(outcome=replace(OUTCOME, horizon=20.0)).compute_metrics()
    assert np.isnan(metrics.loc[["auc", "brier_score", "observed_expected"]]).all(axis=None)
