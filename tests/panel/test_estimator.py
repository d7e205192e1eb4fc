import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import genesel
from genesel import GenePanel, InputError
from support.datasets import make_count_dataset, make_marker_dataset


@parametrize_with_checks([GenePanel()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_every_public_name_loads():
    assert all(getattr(genesel, name) is not None for name in genesel.__all__)


def test_a_configured_method_can_be_tuned():
    search = GridSearchCV(GenePanel(genesel.EPSVM()), {"method__l1_ratio": [0.3, 0.9]}, cv=2)
    best = search.fit(*make_marker_dataset()).best_estimator_
    assert best.settings_["method_settings"]["l1_ratio"] == search.best_params_["method__l1_ratio"]
    assert "g1" in best.genes_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "lasso"}, "lasso"),
        ({"method": SVC()}, "not a genesel method"),
        ({"n_genes": 0}, "at least 1"),
        ({"n_genes": 1, "include": ["g1", "g2"]}, "2 genes must be in"),
        ({"include": ["TP53"]}, "'TP53'"),
        ({"include": ["g1"], "exclude": ["g1"]}, "both in the panel and in exclude"),
        ({"panel": []}, "at least 1"),
        ({"positive": "B"}, "both positive and specificity"),
        ({"positive": "Z", "specificity": 0.9}, "'Z' is not among"),
        ({"positive": "B", "specificity": 98}, "between 0 and 1"),
        ({"rank": True, "reference_genes": "auto"}, "Choose one"),
        ({"method": "ftest", "portable": True}, "portable=True needs method='compact'"),
        ({"candidates": ["TP53"]}, "candidates has no gene"),
        ({"scale": "tpm"}, "scale must be"),
    ],
)
def test_invalid_parameter_raises_input_error(settings, message):
    with pytest.raises(InputError, match=message):
        GenePanel(**settings).fit(*make_marker_dataset())


def test_anova_filter_limits_the_candidates():
    X, y = make_marker_dataset(n_genes=500)
    genes = GenePanel(n_genes=100, anova_p=0.001).fit(X, y).genes_
    assert genes[0] == "g1"
    assert len(genes) == 10


def test_in_memory_containers_match_genes_by_name():
    anndata = pytest.importorskip("anndata")
    X, y = make_count_dataset()
    expected = GenePanel(n_genes=3).fit(X, y).predict_proba(X)
    converters = [
        lambda X: pl.DataFrame(
            {"sample": list(X.index), **{gene: X[gene].to_numpy() for gene in X}}
        ),
        lambda X: anndata.AnnData(
            csr_array(X.to_numpy()), pd.DataFrame(index=X.index), pd.DataFrame(index=X.columns)
        ),
    ]
    for convert in converters:
        model = GenePanel(n_genes=3).fit(convert(X), y[::-1])
        np.testing.assert_allclose(model.predict_proba(convert(X.iloc[:, ::-1])), expected)
    np.testing.assert_allclose(model.fit(csr_array(X), y).predict_proba(csr_array(X)), expected)
    assert not hasattr(model, "feature_names_in_")


def test_selector_methods_agree_with_the_panel():
    X, y = make_marker_dataset((10, 10, 10), n_genes=20)
    model = GenePanel(n_genes=4).set_output(transform="pandas").fit(X, y)
    assert set(model.get_feature_names_out()) == set(model.genes_)
    pd.testing.assert_frame_equal(model.transform(X), X.loc[:, model.get_support()])
    np.testing.assert_allclose(np.exp(model.decision_function(X)), model.predict_proba(X))


def test_recorded_seed_is_the_one_that_was_used():
    X, y = make_marker_dataset(shift=1)
    own, outer, default = (
        GenePanel(genesel.Compact(random_state=inner), random_state=outer).fit(X, y)
        for inner, outer in ((7, 0), (0, 7), (0, 0))
    )
    assert own.settings_ == outer.settings_ != default.settings_
    np.testing.assert_array_equal(own.predict_proba(X), outer.predict_proba(X))
    assert not np.array_equal(own.predict_proba(X), default.predict_proba(X))


@pytest.mark.parametrize("method", [genesel.SVMRFE(), genesel.EPSVM(l1_ratio=0.9)], ids=str)
def test_loaded_model_refits_with_its_own_settings(method, tmp_path):
    X, y = make_marker_dataset(shift=2)
    model = GenePanel(method, n_genes=3).fit(X, y)
    model.save(tmp_path / "model")
    refitted = genesel.load(tmp_path / "model").fit(X, y)
    assert refitted.settings_ == model.settings_
    np.testing.assert_array_equal(refitted.predict_proba(X), model.predict_proba(X))
