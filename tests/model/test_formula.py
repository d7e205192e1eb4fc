import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genesel import GenePanel
from genesel.data.matrix import ExpressionMatrix
from genesel.model.formula import build_coefficient_table, build_worked_example
from support.datasets import make_count_dataset, make_marker_dataset

PAGE = Path(__file__).parents[2] / "docs" / "formula.md"
SCALES = {
    "counts": lambda X: X,
    "linear": lambda X: X * 1.37 - 20.5,
    "log": lambda X: np.log2(X + 1),
    "ct": lambda X: (36 - np.log2(X + 1)).mask(X < 4, np.inf),
}


def apply_documented_formula(model, values):
    """Score each row of `values` with the manual's NumPy code and the table as saved in a TSV."""
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)[1], namespace := {})
    text = build_coefficient_table(model.model_).to_csv(sep="\t", index=False)
    table = {
        name: column.to_numpy() for name, column in pd.read_csv(io.StringIO(text), sep="\t").items()
    }
    rows = values[list(table["gene"])].to_numpy(float)
    return [namespace["compute_probabilities"](table, row, model.classes_) for row in rows]


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    "options",
    [{}, {"reference_genes": "auto"}, {"portable": True}, {"normalise": "none"}, {"rank": True}],
    ids=str,
)
def test_documented_formula_gives_the_probabilities(scale, options):
    (X, y), (X_new, _) = (make_count_dataset((10, 10, 10), shift=1, seed=seed) for seed in (0, 1))
    model = GenePanel(n_genes=6, scale=scale, **options).fit(SCALES[scale](X), y)
    X_new = SCALES[scale](X_new)
    expected = model.predict_proba(X_new)
    np.testing.assert_allclose(apply_documented_formula(model, X_new), expected, atol=1e-6)


def test_documented_formula_covers_sparse_counts():
    X, y = make_count_dataset()
    X = X * 0 + np.random.default_rng(0).poisson(X / 150)
    model = GenePanel(n_genes=3).fit(X, y)
    assert build_coefficient_table(model.model_)["normalisation"].iloc[0] == "total_ratio"
    expected = model.predict_proba(X)
    np.testing.assert_allclose(apply_documented_formula(model, X), expected, atol=1e-6)


def test_documented_formula_covers_clinical_terms():
    X, y = make_count_dataset()
    rng = np.random.default_rng(0)
    clinical = pd.DataFrame(
        {"age": rng.normal(60, 9, 40), "sex": ["F", "F", "F", "M"] * 10}, X.index
    )
    clinical.iloc[3, 0] = np.nan
    model = GenePanel(n_genes=3).fit(X, y, clinical=clinical)
    values = X.assign(age=clinical["age"], **{"sex=M": clinical["sex"] == "M"})
    expected = model.predict_proba(X, clinical=clinical)
    np.testing.assert_allclose(apply_documented_formula(model, values), expected, atol=1e-6)


def test_worked_example_sums_to_the_log_odds():
    X, y = make_count_dataset()
    model = GenePanel(n_genes=3).fit(X, y)
    example = build_worked_example(model.model_, ExpressionMatrix.from_input(X), 4)
    assert example["x"].iloc[:3].tolist() == X.iloc[4][model.genes_].tolist()
    log_odds = example.loc["score", "term_B"] - example.loc["score", "term_A"]
    assert log_odds == pytest.approx(model.decision_function(X)[4])


@pytest.mark.parametrize("method", ["compact", "ftest", "bpso"])
def test_contributions_and_intercept_sum_to_the_log_odds(method):
    X, y = make_marker_dataset((20, 20))
    model = GenePanel(method, panel=["g1", "g7", "g8"], normalise="none").fit(X, y)
    contributions, log_odds = model.compute_contributions(X), model.decision_function(X)
    if (table := build_coefficient_table(model.model_)) is None:
        intercept = model.decision_function(X.mean().to_frame().T, scale="log")[0]
    else:
        intercept = table["intercept_B"][0] - table["intercept_A"][0]
    assert (table is None) == (method != "compact")
    np.testing.assert_allclose(
        contributions.sum(axis=1) + np.sign(log_odds) * intercept, abs(log_odds)
    )
    assert contributions.mean().idxmax() == "g1"
