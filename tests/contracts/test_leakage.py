"""No method learns from held-out samples."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneOut

from genesel import GenePanel, evaluate
from genesel.data.splits import assign_folds
from genesel.methods.registry import METHODS
from support.contracts import FAST_OPTIONS, assert_chance, get_balanced_accuracy, make_fast_method
from support.datasets import make_marker_dataset

pytestmark = pytest.mark.parametrize("method", METHODS)


def test_estimate_is_chance_on_noise(method):
    cohorts = [make_marker_dataset((20, 20), 5000, shift=0, seed=seed) for seed in range(5)]
    model = GenePanel(make_fast_method(method), n_genes=10)
    assert_chance(
        [get_balanced_accuracy(evaluate(model, X, y, folds=3, **FAST_OPTIONS)) for X, y in cohorts],
        40,
    )


def test_fold_model_is_invariant_to_held_out_samples(method):
    rng = np.random.default_rng(0)
    X, y = make_marker_dataset((15, 15), 80, shift=2)
    X = pd.DataFrame(rng.poisson(50 * 2**X), X.index, X.columns).astype(float)
    test = np.arange(30) % 3 == 0
    # The first test sample probes the model; the others get new values and labels.
    changed_rows = np.flatnonzero(test)[1:]
    changed_X, changed_y = X.copy(), y.copy()
    changed_X.iloc[changed_rows] = rng.normal(0, 1000, (len(changed_rows), 80)).clip(min=0)
    changed_y.iloc[changed_rows] = y.iloc[changed_rows].to_numpy()[::-1]
    model = GenePanel(make_fast_method(method), positive="B", specificity=0.8)
    before, after = (
        evaluate(model, *data, cv=test).folds[0] for data in ((X, y), (changed_X, changed_y))
    )
    np.testing.assert_array_equal(before.genes, after.genes)
    np.testing.assert_array_equal(before.outputs.scores[0], after.outputs.scores[0])
    np.testing.assert_array_equal(before.ridge_outputs.scores[0], after.ridge_outputs.scores[0])


def test_no_split_divides_a_group(method, monkeypatch):
    assignments = []

    def record_folds(strata, groups, *args):
        assignments.append((groups, folds := assign_folds(strata, groups, *args)))
        return folds

    modules = [module for name, module in sys.modules.items() if name.startswith("genesel.")]
    for module in modules:
        if vars(module).get("assign_folds") is assign_folds:
            monkeypatch.setattr(module, "assign_folds", record_folds)
    estimates, patients = [], np.repeat(np.arange(20), 3)
    for seed in range(3):
        X, y = (part.to_numpy()[patients] for part in make_marker_dataset((10, 10), 100, 0, seed))
        X = X + np.random.default_rng(seed).normal(0, 0.1, X.shape)
        model = GenePanel(make_fast_method(method))
        result = evaluate(model, X, y, patients, tie_duplicates=False, **FAST_OPTIONS)
        estimates.append(get_balanced_accuracy(result))
        for fold in result.folds:
            assert not set(patients[fold.train_rows]) & set(patients[fold.outputs.rows])
    assert any(len(folds) < len(patients) for _, folds in assignments), "no inner split was seen"
    for groups, folds in assignments:
        assert len(set(zip(groups, folds, strict=True))) == len(groups) // 3
    assert_chance(estimates, 20)


def test_leave_one_out_does_not_bias_the_auc(method):
    cohorts = [make_marker_dataset(shift=0, seed=seed) for seed in range(5)]
    model = GenePanel(make_fast_method(method), n_genes=3)
    results = [evaluate(model, X, y, cv=LeaveOneOut(), sizes=()) for X, y in cohorts]
    assert_chance([result.metrics.loc["auc", "estimate"] for result in results], 20)
