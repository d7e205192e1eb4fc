import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from genesel import GenePanel, evaluate
from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.evaluation import reference_models
from genesel.evaluation.reference_models import RidgeReference
from genesel.utils.runtime import Runtime
from support.datasets import (
    make_marker_dataset,
)


def test_ridge_reference_matches_scikit_learn(monkeypatch):
    X, y = make_marker_dataset((40, 20, 10), 30, shift=2)
    z_scores = np.asfortranarray(stats.zscore(X), np.float32)
    samples = SampleSet(np.arange(70), ClassOutcome.from_labels(y.to_numpy()))
    actual = RidgeReference(z_scores, samples, 0, Runtime())
    expected = RidgeClassifier(alpha=actual.penalty * 30, class_weight="balanced").fit(z_scores, y)
    np.testing.assert_allclose(2 * actual.weights.T, expected.coef_, atol=1e-3)
    monkeypatch.setattr(reference_models, "_MAX_PARTITION_SIZE", 40)
    partitioned = RidgeReference(z_scores, samples, 0, Runtime())
    assert np.corrcoef(partitioned.weights.ravel(), actual.weights.ravel())[0, 1] > 0.9


def test_batch_only_signal_is_confounded_and_scores_only_across_batches():
    X, y = make_marker_dataset((30, 30), shift=0)
    batch = np.roll(np.repeat(list("abcd"), 15), 3)
    X.iloc[:, :20] += 3 * np.repeat(np.eye(4), 5, axis=1)[pd.factorize(batch)[0]]
    result = evaluate(GaussianNB(), X, y, batch=batch, repeats=1)
    assert result.metrics.loc["balanced_accuracy", "estimate"] == pytest.approx(0.5, abs=0.1)
    assert result.references.loc[("ignoring_batch", "balanced_accuracy"), "estimate"] > 0.8
    assert any("confounded with 'batch'" in caution for caution in result.cautions)
    crossed = evaluate(GenePanel(), X, y, batch=np.arange(60) % 3, repeats=1)
    assert not crossed.confounding["confounded"].any()
