import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import genesel
from genesel import GenePanel, evaluate
from support.datasets import (
    make_marker_dataset,
)


def test_metrics_of_a_fixed_test_set_match_scikit_learn():
    X, y = make_marker_dataset((30, 21, 12), 10, shift=1.5)
    test = np.arange(63) % 3 == 0
    result = evaluate(LogisticRegression(), X, y, cv=test)
    model = LogisticRegression().fit(X[~test], y[~test])
    y_true, predicted, probabilities = y[test], model.predict(X[test]), model.predict_proba(X[test])
    expected = {
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, predicted),
        "accuracy": metrics.accuracy_score(y_true, predicted),
        "ner": genesel.ner_score(y_true, predicted),
        "auc": metrics.roc_auc_score(y_true, probabilities, multi_class="ovr"),
        "log_loss": metrics.log_loss(y_true, probabilities),
        "overconfidence": probabilities.max(axis=1).mean() - np.mean(y_true == predicted),
    }
    assert result.metrics["estimate"].to_dict() == pytest.approx(expected)
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(y_true, predicted))
    sensitivity = result.per_class.xs("sensitivity", level="metric")["estimate"]
    np.testing.assert_allclose(sensitivity, metrics.recall_score(y_true, predicted, average=None))
    exact = stats.binomtest(int((y_true == predicted).sum()), len(y_true)).proportion_ci()
    assert tuple(result.metrics.loc["accuracy", ["low", "high"]]) == pytest.approx(exact)
    assert result.calibration["n"].sum() == len(y_true)


def test_ner_score_matches_manual_calculation():
    # Sensitivities are 1/2, 1 and 0; specificities 1, 1/3 and 1.
    assert genesel.ner_score(list("aabc"), list("abbb")) == pytest.approx((1.5 + 7 / 3) / 6)


def test_interval_is_invariant_to_repeats_and_replicates():
    X, y = make_marker_dataset(shift=20)
    low = 0.025 ** (1.5 / 20)
    groups = np.repeat(np.arange(20), 3)
    replicated = X.iloc[groups].reset_index(drop=True), y.to_numpy()[groups], groups
    for data, repeats in (((X, y), 1), ((X, y), 6), (replicated, 1)):
        result = evaluate(GaussianNB(), *data, repeats=repeats)
        assert tuple(result.metrics.loc["balanced_accuracy"]) == pytest.approx((1, low, 1))


def test_leave_one_out_auc_of_a_prior_classifier_is_0_5():
    result = evaluate(DummyClassifier(), *make_marker_dataset(), cv="loo")
    assert result.metrics.loc["auc", "estimate"] == 0.5


def test_auc_uses_stratified_folds_when_test_sets_have_few_pairs():
    X, y = make_marker_dataset(shift=1)
    result = evaluate(GaussianNB(), X, y, folds=19, repeats=1)
    assert any("AUC is from 15 stratified folds" in note for note in result.notes)
    expected = [
        metrics.roc_auc_score(y.iloc[fold.outputs.rows], fold.outputs.scores[:, 1])
        for fold in evaluate(GaussianNB(), X, y, folds=5, repeats=3).folds
    ]
    assert result.metrics.loc["auc", "estimate"] == pytest.approx(np.mean(expected))


def test_strong_signal_gets_the_minimum_permutation_p_value():
    result = evaluate(GenePanel(n_genes=2), *make_marker_dataset(), repeats=1, permutations=19)
    assert result.permutation.p_value == 0.05
    assert result.permutation.null.mean() == pytest.approx(0.5, abs=0.1)


def test_predictive_values_follow_bayes_rule_and_few_controls_add_caution():
    model = GenePanel(n_genes=1, positive="B", specificity=0.98)
    result = evaluate(model, *make_marker_dataset((40, 40), shift=2), prevalence=0.01, repeats=1)
    sensitivity, specificity, ppv, npv = result.screening["estimate"]
    assert 0.9 < specificity < 1
    assert ppv == pytest.approx(sensitivity / (sensitivity + 99 * (1 - specificity)))
    assert npv == pytest.approx(specificity / (specificity + (1 - sensitivity) / 99))
    assert any("40, where about 149" in caution for caution in result.cautions)
