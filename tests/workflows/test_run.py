import numpy as np
import pytest

import genesel
from genesel import GenePanel, GeneselWarning
from genesel.workflows.compare import compare_on_cohort
from support.datasets import (
    make_cohort,
    make_count_dataset,
    make_marker_dataset,
)


def test_symbols_resolve_in_gene_lists_and_appear_in_the_panel():
    symbols = {"g1": "CD79A", "g2": "ACTB", "g3": "ACTB", "g4": "XIST"}
    model = GenePanel(n_genes=4, include=["actb"], exclude=["XIST"])
    result = genesel.run(model, make_cohort(*make_marker_dataset(), symbols), repeats=1)
    assert result.model.settings_["exclude"] == ["g4"]
    panel_symbols = result.panel.set_index("gene")["symbol"]
    assert panel_symbols[["g1", "g2", "g3"]].tolist() == ["CD79A", "ACTB", "ACTB"]


def test_genes_explained_by_a_covariate_are_marked():
    X, y = make_marker_dataset((60, 60), shift=1.5)
    rng = np.random.default_rng(0)
    is_female = rng.random(120) < np.where(y == "B", 0.9, 0.2)
    X[["g2", "g3"]] += 5.0 * np.outer(is_female, [1, -1])
    cohort = make_cohort(X, y, sex=np.where(is_female, "F", "M"), age=rng.integers(30, 80, 120))
    result = genesel.run(GenePanel(n_genes=3), cohort, covariates=["sex", "age"], repeats=1)
    assert result.panel.set_index("gene")["follows"].to_dict() == {
        "g1": "",
        "g2": "sex",
        "g3": "sex",
    }
    evaluation = result.evaluation
    assert evaluation.confounding["confounded"].to_dict() == {"sex": True, "age": False}
    assert evaluation.references.loc[("covariates_only", "balanced_accuracy"), "low"] > 0.5
    assert evaluation.strata.groupby("factor")["n"].agg(["size", "sum"]).T.to_dict("list") == {
        "age": [3, 120],
        "sex": [2, 120],
    }


def test_undetermined_ct_is_the_lowest_expression():
    X, y = make_marker_dataset(n_genes=3, shift=0)
    cycles = 25 + X
    cycles.loc[y == "A", "g1"] = np.inf
    model = GenePanel(scale="ct", n_genes=1).fit(cycles, y)
    assert model.table_.loc[0, ["gene", "direction"]].tolist() == ["g1", "higher in B"]
    assert model.score(cycles, y) == 1


def test_log_expression_reproduces_the_probabilities_of_the_model():
    X, y = make_count_dataset()
    result, rows = genesel.run(GenePanel(n_genes=3), make_cohort(X, y), repeats=1), np.array([7, 2])
    log_expression, model = result.compute_log_expression(rows), result.model.model_
    assert list(log_expression.index) == ["s8", "s3"]
    z_scores = model.normaliser.scaler.compute_z_scores(log_expression.to_numpy())
    expected = result.model.predict_proba(X.iloc[rows])
    np.testing.assert_allclose(model.head.compute_probabilities(z_scores), expected)


def test_comparison_on_a_cohort_uses_its_sheet_symbols_and_scale():
    cohort = make_cohort(*make_marker_dataset(), {"g1": "CD79A"}, patient=np.arange(20) // 2)
    models = {"all": GenePanel(n_genes=1), "no_marker": GenePanel(n_genes=1, exclude=["CD79A"])}
    with pytest.warns(GeneselWarning, match="scale was taken to be 'log'"):
        result = compare_on_cohort(models, cohort, groups="patient", repeats=1)
    assert len(set(result.results["all"].groups)) == 10
    assert result.results["all"].gene_frequencies.to_dict() == {"g1": 1}
    assert "g1" not in result.results["no_marker"].gene_frequencies
