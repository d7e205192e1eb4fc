import numpy as np
import pytest

from genesel import Compact, InputError
from genesel.model.heads.portable import compute_profile_residuals
from support.datasets import make_selection_problem

N_TRAINING = 90


def make_log_dataset(seed=0, n_classes=2, level_range=10, effect=1.0):
    """Return log2 values. Each class after the first has 10 raised and 10 lowered genes."""
    rng = np.random.default_rng(seed)
    y = np.arange(690) % n_classes
    X = rng.normal(size=(len(y), 300)) + level_range * rng.random(300)
    for code in range(1, n_classes):
        X[y == code, 20 * code : 20 * code + 20] += effect * np.tile([1, -1], 10)
    return X, y


def fit_predictor(X, y, n_genes=20, is_portable=True):
    """Return a function from log2 values to probabilities, trained on the first samples."""
    X, y = X[:N_TRAINING], y[:N_TRAINING]
    means = X.mean(axis=0)
    training = make_selection_problem(
        X, y, n_genes=n_genes, portable_means=means if is_portable else None
    )
    selection = Compact().search(training).select(n_genes)
    return lambda values: selection.head.compute_probabilities(
        ((values - means) / training.spread)[:, selection.genes]
    )


def compute_accuracy(predict, X, y):
    return np.mean(predict(X[N_TRAINING:]).argmax(axis=1) == y[N_TRAINING:])


def test_profile_residuals_match_polyfit_on_observed_genes():
    rng = np.random.default_rng(0)
    profile, values = rng.normal(size=8), rng.normal(size=(4, 8))
    values[1, :2], values[2], values[3] = np.nan, 5 + 2 * profile, np.nan
    expected = np.zeros((4, 8))
    for row, genes in (0, slice(None)), (1, slice(2, None)):
        line = np.polynomial.Polynomial.fit(profile[genes], values[row, genes], 1)
        residuals = values[row, genes] - line(profile[genes])
        expected[row, genes] = residuals / residuals.std()
    np.testing.assert_allclose(compute_profile_residuals(values, profile), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("n_classes", "level_range", "n_genes"), [(2, 10, 4), (3, 10, None), (3, 0, 7)]
)
def test_probabilities_are_invariant_to_sample_offset_and_scale(n_classes, level_range, n_genes):
    X, y = make_log_dataset(0, n_classes, level_range)
    predict, rng = fit_predictor(X, y, n_genes), np.random.default_rng(0)
    X[rng.random(X.shape) < 0.02] = np.nan
    transformed = X * rng.uniform(0.1, 10, (len(X), 1)) + rng.uniform(-20, 20, (len(X), 1))
    np.testing.assert_allclose(predict(transformed), predict(X), atol=1e-9)
    np.testing.assert_array_equal(predict(X[5:6]), predict(X)[5:6])


def test_portable_model_transfers_to_log_ratios():
    X, y = make_log_dataset()
    ratios = 0.5 * (X - X.mean(axis=0))
    assert compute_accuracy(fit_predictor(X, y), ratios, y) > 0.95
    assert compute_accuracy(fit_predictor(X, y, is_portable=False), ratios, y) < 0.8


def test_profile_that_consists_of_the_class_effect_is_not_regressed_out():
    X, y = make_log_dataset(level_range=0, effect=2)
    assert compute_accuracy(fit_predictor(X, y), X, y) > 0.95


def test_confidence_matches_accuracy_on_new_samples():
    gaps = []
    for seed in range(8):
        X, y = make_log_dataset(seed, effect=0.55)
        predict = fit_predictor(X, y)
        gaps.append(predict(X[N_TRAINING:]).max(axis=1).mean() - compute_accuracy(predict, X, y))
    assert abs(np.mean(gaps)) < 0.04


def test_fewer_than_four_genes_raise_input_error():
    with pytest.raises(InputError, match="at least 4 genes, not 3"):
        fit_predictor(*make_log_dataset(), n_genes=3)
