"""Every method returns a valid panel, also on small or degenerate cohorts."""

import numpy as np
import pandas as pd
import pytest

import genesel
from genesel import GenePanel, InputError, evaluate
from genesel.methods.registry import METHODS
from support.contracts import make_fast_method
from support.datasets import make_cohort, make_marker_dataset

pytestmark = pytest.mark.parametrize("method", METHODS)


def test_noise_returns_a_panel_with_a_caution(method):
    result = genesel.run(
        GenePanel(make_fast_method(method), n_genes=1), make_cohort(*make_marker_dataset(shift=0))
    )
    assert len(result.panel) == 1
    assert any("not clearly better than chance" in caution for caution in result.cautions)


def test_degenerate_genes_are_never_selected(method):
    X, y = make_marker_dataset()
    X = X.assign(zero=0.0, constant=7.3, singleton=np.eye(20)[-1] * 9)
    model = GenePanel(method, n_genes=53).fit(X, y)
    assert not {"zero", "constant", "singleton"} & set(model.genes_)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("sizes", [(10, 3), (10, 10, 2), (2, 2)])
def test_small_class_adds_a_caution(method, sizes):
    result = evaluate(GenePanel(make_fast_method(method)), *make_marker_dataset(sizes), repeats=1)
    assert len(result.predictions) == sum(sizes)
    assert np.isfinite(result.metrics).all(axis=None)
    assert any("under 6 held-out" in caution for caution in result.cautions)


def test_single_sample_class_raises_input_error(method):
    with pytest.raises(InputError, match=r"'C' has 1 sample.*minimum is 2.*classes"):
        evaluate(GenePanel(method), *make_marker_dataset((10, 9, 1)))


def test_markers_are_selected_with_twelve_integer_classes(method):
    X, y = make_marker_dataset((10,) * 13, shift=6)
    X, y = X[y != "A"], np.repeat(np.arange(12), 10)
    model = GenePanel(method).fit(X, y)
    assert model.classes_.tolist() == list(range(12))
    # Eleven markers suffice: the twelfth class is the one that has none of them.
    assert len({f"g{j + 1}" for j in range(12)} & set(model.genes_)) >= 11


def test_ties_are_broken_deterministically(method):
    X, y = make_marker_dataset()
    X = X.assign(**{f"duplicate{j}": 5.0 * (y == "B") + 0.1 * X["g50"] for j in range(5)})
    first, second = (GenePanel(method, n_genes=2, n_jobs=n).fit(X, y).genes_ for n in (1, 3))
    assert first == second


def test_stand_ins_list_correlated_genes(method):
    X, y = make_marker_dataset()
    noise = np.random.default_rng(1).normal(0, 0.5, (9, 20))
    X = X.assign(**{f"copy{j}": X["g1"] + noise[j] for j in range(9)})
    correlated_genes = {"g1", *(f"copy{j}" for j in range(9))}
    result = genesel.run(GenePanel(method, n_genes=1), make_cohort(X, y))
    (row,) = result.panel.itertuples()
    assert {row.gene, *row.stand_ins.split("; ")} >= correlated_genes
    assert result.evaluation.gene_frequencies.filter(correlated_genes).sum() > 0.9


def test_direction_does_not_depend_on_class_order(method):
    X, y = make_marker_dataset()
    for order in (slice(None), slice(None, None, -1)):
        table = (
            GenePanel(method, n_genes=3, normalise="none")
            .fit(X[order], y[order])
            .table_.set_index("gene")
        )
        assert table.loc["g1", "direction"] == "higher in B"
        assert table.loc["g1", "log2_fold_change"] == pytest.approx(
            X["g1"].groupby(y).mean().diff()["B"]
        )


def test_the_size_limit_and_gene_lists_constrain_the_search(method):
    X, y = make_marker_dataset((10, 10, 10))
    model = GenePanel(method, n_genes=5, include=["g40", "g41"], exclude=["g1"]).fit(X, y)
    assert len(model.genes_) <= 5
    assert {"g2", "g40", "g41"} <= set(model.genes_) <= set(X.columns) - {"g1"}
    assert sorted(GenePanel(method, panel=["g9", "g2"]).fit(X, y).genes_) == ["g2", "g9"]


def test_genes_are_selected_for_what_they_add_to_clinical_variables(method, tmp_path):
    X, y = make_marker_dataset((40, 40), n_genes=20, shift=2)
    rng = np.random.default_rng(1)
    clinical = pd.DataFrame(
        {"size": rng.normal(2.5 * (y == "B")), "site": ["x", "y"] * 40}, X.index
    )
    X = X.assign(**{f"repeat{j}": clinical["size"] + rng.normal(0, 0.2, 80) for j in range(5)})
    GenePanel(method, n_genes=1).fit(X, y, clinical=clinical).save(tmp_path / "model")
    model = genesel.load(tmp_path / "model")
    assert model.genes_ == ["g1"]
    assert (model.predict(X, clinical=clinical) == y).mean() > 0.88
    unseen, missing = (
        model.predict_proba(X, clinical=clinical.assign(site=v)) for v in ("z", None)
    )
    np.testing.assert_array_equal(unseen, missing)
    with pytest.raises(InputError, match="'size', 'site' in clinical"):
        model.predict(X)


def test_class_differences_are_learnt_within_batches(method):
    rng, y = np.random.default_rng(0), np.arange(720) % 2
    batch = np.where(np.arange(720) // 2 % 5 < 4, y, 1 - y)
    X = rng.normal(size=(720, 100)) + np.outer(
        batch, rng.choice([-3, 3], 100) * (np.arange(100) >= 4)
    )
    X[:, :4] += 1.5 * y[:, None]
    model = GenePanel(make_fast_method(method), n_genes=4, normalise="none")
    is_correct = model.fit(X[:120], y[:120], batch=batch[:120]).predict(X[120:]) == y[120:]
    assert is_correct[(batch != y)[120:]].mean() > 0.75
