import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from genesel.data.outcomes import ClassOutcome
from genesel.evaluation.fold_result import FoldOutputs
from genesel.evaluation.metrics.classification import PooledClassPredictions


def pool_predictions(y, probabilities, batches):
    outputs = FoldOutputs.from_probabilities(np.arange(len(y)), probabilities)
    return PooledClassPredictions([outputs], ClassOutcome.from_labels(y), None, batches=batches)


def expand_cells(counts):
    """Return the class and the batch of each sample of a batches x classes table."""
    counts = np.array(counts)
    batches, y = np.unravel_index(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape)
    return y, batches


def test_model_that_knows_only_the_batch_scores_chance_despite_empty_cells():
    y, batches = expand_cells([[20, 1, 0, 0], [0, 15, 4, 0], [2, 3, 9, 30], [0, 0, 12, 0]])
    for seed in range(5):
        probabilities = np.random.default_rng(seed).dirichlet(np.ones(4), 4)[batches]
        estimates = pool_predictions(y, probabilities, batches).compute_metrics()["estimate"]
        assert estimates[["balanced_accuracy", "auc"]].tolist() == pytest.approx([0.25, 0.5])
    assert pool_predictions(
        y, np.eye(4)[y], batches
    ).compute_primary_metric().estimate == pytest.approx(1)


def test_one_batch_gives_the_plain_metrics():
    y, batches = expand_cells([[20, 9, 14]])
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), len(y))
    plain, within = (
        pool_predictions(y, probabilities, b).compute_metrics() for b in (None, batches)
    )
    np.testing.assert_allclose(within, plain)


def test_mirrored_batches_give_the_mean_of_their_metrics_and_a_wider_interval():
    y, batches = expand_cells([[27, 3], [3, 27]])
    scores = 1 / (1 + np.exp(0.5 - y - np.random.default_rng(0).normal(size=60)))
    probabilities = np.column_stack([1 - scores, scores])
    within, plain = (
        pool_predictions(y, probabilities, b).compute_metrics() for b in (batches, None)
    )
    for metric, function, values in (
        ("balanced_accuracy", balanced_accuracy_score, scores > 0.5),
        ("auc", roc_auc_score, scores),
    ):
        expected = np.mean([function(y[batches == b], values[batches == b]) for b in (0, 1)])
        assert within.loc[metric, "estimate"] == pytest.approx(expected)
    assert (within["high"] - within["low"] > plain["high"] - plain["low"]).iloc[0]


def test_interval_covers_chance_with_small_and_empty_cells():
    y, batches = expand_cells([[20, 2, 0, 0], [0, 15, 4, 0], [0, 0, 9, 30], [5, 0, 0, 12]])
    present, rng = np.array([[0, 1], [1, 2], [2, 3], [0, 3]]), np.random.default_rng(0)
    predictions = (present[batches, rng.integers(2, size=len(y))] for _ in range(300))
    intervals = [
        pool_predictions(y, np.eye(4)[g], batches).compute_primary_metric() for g in predictions
    ]
    assert np.mean([low <= 0.25 <= high for _, low, high in intervals]) >= 0.94
