import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score

from genesel import Compact
from genesel.methods.compact.batches import fit_batches
from support.datasets import make_selection_problem

N_TRAINING = 120


def make_batch_dataset(seed, offset, effect):
    """Return two classes that follow two batches in 75% of samples. Eight genes are markers."""
    rng = np.random.default_rng(seed)
    y = np.arange(920) % 2
    batches = np.where(np.arange(len(y)) // 2 % 4 > 0, y, 1 - y)
    X = rng.normal(size=(len(y), 300)) + offset * np.outer(batches, rng.normal(size=300))
    X[:, :8] += effect * y[:, None]
    return X, y, batches


def predict_new_samples(X, y, batches):
    known = X[:N_TRAINING]
    batches = None if batches is None else batches[:N_TRAINING]
    training = make_selection_problem(known, y[:N_TRAINING], batches=batches, n_genes=10)
    selection = Compact().search(training).select(10)
    z_scores = (X[N_TRAINING:] - known.mean(axis=0)) / training.spread
    return selection.head.compute_probabilities(z_scores[:, selection.genes])


def compute_cell_accuracy(offset, uses_batches):
    accuracies = []
    for seed in range(5):
        X, y, batches = make_batch_dataset(seed, offset, effect=1)
        predictions = predict_new_samples(X, y, batches if uses_batches else None).argmax(axis=1)
        new_y, shifts = y[N_TRAINING:], 2 * batches[N_TRAINING:]
        accuracies.append(balanced_accuracy_score(shifts + new_y, shifts + predictions))
    return np.mean(accuracies)


def test_training_within_batches_recovers_the_signal():
    baseline = compute_cell_accuracy(offset=0, uses_batches=False)
    assert compute_cell_accuracy(offset=2, uses_batches=False) < baseline - 0.1
    for offset in 0, 2:
        assert compute_cell_accuracy(offset, uses_batches=True) > baseline - 0.04


def test_batch_without_signal_gives_low_confidence():
    cohorts = (make_batch_dataset(seed, offset=2, effect=0) for seed in range(5))
    assert np.mean([predict_new_samples(*cohort).max(axis=1) for cohort in cohorts]) < 0.6


def test_batch_fit_recovers_planted_effects_levels_and_scales():
    # The third batch has one class, and the fourth one sample.
    cell_sizes = [3_000, 1_000, 500, 2_000, 800, 0, 0, 1]
    batches, y = np.divmod(np.repeat(np.arange(8), cell_sizes), 2)
    rng = np.random.default_rng(0)
    effects, levels, scales = (
        rng.normal(size=20),
        3 * rng.normal(size=(4, 20)),
        np.array([2, 0.5, 1, 1]),
    )
    noise = rng.normal(size=(len(y), 20))
    X = levels[batches] + scales[batches, None] * (np.outer(y - 0.5, effects) + noise)
    fit = fit_batches(np.asfortranarray(X, np.float32), y, batches, np.arange(len(y)))
    values = fit.values * fit.standard_deviations
    np.testing.assert_allclose(fit.scales, scales, rtol=0.03)
    np.testing.assert_allclose(fit.levels[:3], levels[:3], atol=0.15)
    np.testing.assert_allclose(
        values[y == 1].mean(axis=0) - values[y == 0].mean(axis=0), effects, atol=0.1
    )
    np.testing.assert_allclose(values[y == 0].std(axis=0), 1, atol=0.05)


def test_batch_fit_ignores_other_rows():
    X, y, batches = make_batch_dataset(0, offset=2, effect=1)
    X, rows = np.asfortranarray(X, np.float32), np.arange(0, len(y), 3)
    expected = fit_batches(np.asfortranarray(X[rows]), y[rows], batches[rows], np.arange(len(rows)))
    np.testing.assert_allclose(
        fit_batches(X, y, batches, rows).values[rows], expected.values, atol=1e-4
    )


@pytest.mark.parametrize("batch_size", [1, 2, 3])
def test_very_small_batches_keep_the_signal(batch_size):
    X, y, _ = make_batch_dataset(0, offset=0, effect=2)
    predictions = predict_new_samples(X, y, np.arange(len(y)) // batch_size).argmax(axis=1)
    assert balanced_accuracy_score(y[N_TRAINING:], predictions) > 0.97


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(1, 6)), max_size=6),
    st.sampled_from([4, 30]),
    st.booleans(),
)
def test_any_cell_sizes_give_probabilities(cells, n_genes, is_portable):
    classes, codes, counts = np.transpose([(0, 0, 1), (1, 1, 1), *cells])
    y, batches = np.repeat(classes, counts), np.repeat(codes, counts)
    X = np.random.default_rng(0).normal(size=(len(y), n_genes))
    X[:, 0], X[:, 1] = y, batches
    means = X.mean(axis=0) if is_portable else None
    training = make_selection_problem(X, y, batches=batches, portable_means=means)
    selection = Compact().search(training).select(None)
    probabilities = selection.head.compute_probabilities(np.float64(training.X[:, selection.genes]))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
