"""Every method predicts by gene name, one sample at a time."""

from functools import cache

import numpy as np
import pytest

import genesel
from genesel import GenePanel, InputError
from genesel.methods.registry import METHODS
from support.datasets import make_marker_dataset

pytestmark = pytest.mark.parametrize("method", METHODS)


@cache
def fit_cached_panel(method, sizes=(10, 10)):
    return GenePanel(method, n_genes=5).fit(*make_marker_dataset(sizes))


def test_prediction_is_the_argmax_of_the_probabilities(method):
    model, X_new = fit_cached_panel(method, (15, 10, 5)), make_marker_dataset((200,), seed=1)[0]
    probabilities = model.predict_proba(X_new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(
        model.predict(X_new), model.classes_[probabilities.argmax(axis=1)]
    )


def test_loaded_model_requires_only_its_listed_genes(method, tmp_path):
    model, X_new = fit_cached_panel(method, (15, 10, 5)), make_marker_dataset(seed=1)[0]
    model.save(tmp_path / "model.genesel")
    loaded = genesel.load(tmp_path / "model.genesel")
    assert loaded.class_genes_ == model.class_genes_
    np.testing.assert_array_equal(
        loaded.predict_proba(X_new[model.genes_needed_]), model.predict_proba(X_new)
    )


def test_genes_match_by_name(method):
    model, X_new = fit_cached_panel(method), make_marker_dataset(seed=1)[0]
    expected = model.predict_proba(X_new)
    np.testing.assert_array_equal(model.predict_proba(X_new.iloc[:, ::-1].assign(x=1.0)), expected)
    with pytest.raises(InputError, match=r"'g1'.*'ENSG00000000000'"):
        model.predict(X_new.set_axis([f"ENSG{j:011}" for j in range(50)], axis=1))


def test_missing_gene_raises_unless_imputation_is_requested(method):
    X, y = make_marker_dataset()
    model = GenePanel(method, n_genes=4, include=["g7", "g8"], normalise="none").fit(X, y)
    with pytest.raises(InputError, match="'g7'"):
        model.predict(X.drop(columns="g7"))
    table = genesel.predict(model, X.drop(columns="g7"), impute_missing=True).predictions
    assert (table["imputed_genes"] == 1).all()
    np.testing.assert_allclose(table["p_B"], model.predict_proba(X.assign(g7=X["g7"].mean()))[:, 1])


def test_prediction_is_invariant_to_other_samples(method):
    model, X_new = fit_cached_panel(method), make_marker_dataset(seed=1)[0]
    np.testing.assert_allclose(
        model.predict_proba(X_new[9:10]), model.predict_proba(X_new[9:])[:1], 1e-9
    )
