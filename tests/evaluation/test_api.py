import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from genesel import GenePanel, GeneselWarning, compare, evaluate
from support.datasets import (
    make_marker_dataset,
)


def test_size_curve_frequencies_and_references():
    X, y = make_marker_dataset((15,) * 5, 200, shift=5)
    result = evaluate(GenePanel(n_genes=4), X, y)
    curve = result.size_curve["estimate"]
    assert list(curve.index) == [1, 2, 4]
    assert curve[1] < curve[2] < curve[4] == result.metrics.loc["balanced_accuracy", "estimate"]
    assert result.gene_frequencies.to_dict() == dict.fromkeys(["g1", "g2", "g3", "g4"], 1)
    assert result.stability == 1
    references = result.references.xs("balanced_accuracy", level="metric")["estimate"]
    assert references["chance"] == pytest.approx(0.2)
    assert references["all_genes"] > 0.4


def test_random_selection_has_stability_near_0():
    def score_randomly(X, y):
        return np.random.default_rng(abs(hash(X.sum()))).random(X.shape[1])

    model = make_pipeline(
        StandardScaler(with_mean=False), SelectKBest(score_randomly, k=20), GaussianNB()
    )
    result = evaluate(model, *make_marker_dataset())
    assert result.gene_frequencies.sum() == pytest.approx(20)
    assert abs(result.stability) < 0.05


def test_selected_genes_are_traced_through_a_pipeline():
    steps = (VarianceThreshold(), FunctionTransformer(), StandardScaler(), SelectKBest(k=1))
    X, y = make_marker_dataset()
    X.insert(0, "constant", 0.0)
    result = evaluate(make_pipeline(*steps, GaussianNB()), X, y)
    assert result.gene_frequencies.to_dict() == {"g1": 1}
    assert evaluate(make_pipeline(PCA(3), *steps, GaussianNB()), X, y).gene_frequencies.empty


def test_compare_pairs_models_on_the_same_folds():
    X, y = make_marker_dataset((20, 20))
    models = {"panel": GenePanel(), "no_marker": GenePanel(exclude=["g1"]), "same": GenePanel()}
    result = compare(models, X, y, repeats=1)
    separate = evaluate(GenePanel(exclude=["g1"]), X, y, repeats=1)
    pd.testing.assert_frame_equal(result.metrics.loc["no_marker"], separate.metrics)
    differences = result.differences.xs("balanced_accuracy", level="metric")
    assert differences.loc[("panel", "no_marker"), "low"] > 0
    estimate, low, high = differences.loc[("panel", "same")]
    assert low < estimate == 0 < high


def test_multiindex_nullable_labels_and_mixed_covariates_are_accepted():
    X = make_marker_dataset()[0]
    X.index = pd.MultiIndex.from_product([range(10), ["a", "b"]])
    codes = pd.Series(np.repeat([0, 1], 10), X.index, dtype="Int64")
    groups, ages = X.index.to_frame()[[0]], [*range(30, 45), *["unknown"] * 5]
    model = AdaBoostClassifier(n_estimators=2)
    result = evaluate(model, X, codes, groups, covariates={"age": ages}, repeats=1)
    assert list(result.predictions) == ["predicted", "p_0", "p_1", "true"]
    assert len(result.strata) == 3


def test_each_note_is_returned_and_emitted_once():
    X, y = make_marker_dataset()
    X.loc["s2"] = X.loc["s1"]
    models = {"small": GenePanel(n_genes=1, exclude=["x"]), "large": GenePanel(exclude=["x"])}
    with pytest.warns(GeneselWarning) as caught:
        result = compare(models, X, y, repeats=1, refit=True)
    assert [str(warning.message) for warning in caught] == result.notes
    unknown_gene, duplicates = result.notes
    assert "exclude names genes that are not in the matrix" in unknown_gene
    assert "tie_duplicates=False" in duplicates


@pytest.mark.parametrize("model", [GenePanel(n_genes=2), RidgeClassifier()])
def test_class_absent_from_one_training_set_keeps_the_other_class_codes(model):
    X, y = make_marker_dataset((10, 10, 10), n_genes=4, shift=20)
    rows = np.arange(30)
    is_test = (y == "A") | (rows % 2 == 0)
    result = evaluate(model, X, y, cv=[(~is_test, is_test), (is_test, ~is_test)])
    outputs = result.folds[0].outputs
    np.testing.assert_array_equal(outputs.predicted[10:], result.y[outputs.rows[10:]])
    assert (outputs.scores[:, 0] <= outputs.scores.min()).all()


@pytest.mark.parametrize("remainder", ["passthrough", FunctionTransformer(np.arcsinh)])
def test_selected_genes_are_traced_through_a_column_transformer(remainder):
    first = make_column_transformer((StandardScaler(), ["g49", "g50"]), remainder=remainder)
    model = make_pipeline(first, SimpleImputer(), SelectKBest(k=1), PCA(1), GaussianNB())
    result = evaluate(model, *make_marker_dataset(), folds=2, repeats=1)
    assert result.gene_frequencies.to_dict() == {"g1": 1}


@pytest.mark.parametrize("n_classes", [3, 4])
def test_one_against_one_scores_give_the_auc_of_one_against_rest(n_classes):
    X, y = make_marker_dataset((10,) * n_classes, 6, shift=2)
    models = {s: make_pipeline(SVC(decision_function_shape=s)) for s in ("ovo", "ovr")}
    metrics = compare(models, X, y, folds=2, repeats=1).metrics
    pd.testing.assert_frame_equal(metrics.loc["ovo"], metrics.loc["ovr"])
