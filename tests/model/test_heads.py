import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from genesel.methods.svm.tuning import encode_one_against_all
from genesel.model.heads.calibration import (
    apply_calibration,
    fit_calibration,
    fit_inverse_temperature,
    fit_platt,
)
from genesel.model.heads.elm import ElmHead
from genesel.model.heads.linear import LinearHead


@pytest.mark.parametrize("separation", [0.5, 1.0, 50.0])
def test_platt_fit_matches_a_logistic_regression_on_smoothed_targets(separation):
    positive = np.arange(40) < 12
    decisions = np.random.default_rng(0).normal(size=40) + separation * positive
    targets = np.where(positive, 13 / 14, 1 / 30)
    weights = np.where(positive, 0.5 / 12, 0.5 / 28)
    reference = LogisticRegression(alpha=1e-12, tol=1e-12, solver="newton-cholesky").fit(
        np.tile(decisions, 2)[:, None],
        np.repeat([1, 0], 40),
        np.r_[weights * targets, weights * (1 - targets)],
    )
    actual = fit_platt(decisions[:, None], positive[:, None], weights)
    expected = reference.coef_.item(), reference.intercept_.item()
    np.testing.assert_allclose(np.ravel(actual), expected, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_calibration_recovers_gaussian_log_odds(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=2_000)
    decisions = rng.normal(np.where(encode_one_against_all(y).T, 1, -1), 1)
    decisions[:5] = np.nan
    # Unit-variance classes at ±1 have log odds of 2·decision + log prior odds.
    slope, offset = fit_calibration(decisions, y, uses_platt_scaling=True)
    np.testing.assert_allclose(slope, 2, atol=0.25)
    np.testing.assert_allclose(offset, -np.log(n_classes - 1), atol=0.25)
    assert not fit_calibration(-decisions, y, uses_platt_scaling=True)[0].any()

    probabilities = apply_calibration(
        decisions[5:], *fit_calibration(decisions, y, False, is_balanced=False), False
    )
    predictions = decisions[5:, 0] > 0 if n_classes == 2 else decisions[5:].argmax(axis=1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), predictions)


@pytest.mark.parametrize("uses_platt_scaling", [True, False])
@pytest.mark.parametrize("counts", [(40, 4), (50, 20, 3)])
def test_calibration_without_signal_gives_equal_probabilities(counts, uses_platt_scaling):
    y = np.repeat(np.arange(len(counts)), counts)
    decisions = np.full(encode_one_against_all(y).T.shape, -1.0)
    calibration = fit_calibration(decisions, y, uses_platt_scaling)
    probabilities = apply_calibration(decisions, *calibration, uses_platt_scaling)
    np.testing.assert_allclose(probabilities, 1 / len(counts), atol=1e-3)


def test_inverse_temperature_recovers_generating_value():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 3))
    y = rng.multinomial(1, softmax(2.5 * scores, axis=1)).argmax(axis=1)
    assert fit_inverse_temperature(scores, y) == pytest.approx(2.5, rel=0.03)


def test_invalid_head_values_raise_value_error():
    with pytest.raises(ValueError, match="saturation_coefficients"):
        LinearHead(np.zeros(1), -np.ones(1), np.ones((2, 1)), np.zeros(2))
    with pytest.raises(ValueError, match="inverse_temperature"):
        ElmHead(np.ones((1, 1)), np.zeros(1), np.ones((1, 2)), np.array(0.0))
