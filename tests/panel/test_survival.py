import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import genesel
from genesel import GenePanel, InputError, SurvivalPanel
from support.survival import draw_outcome, make_survival_dataset

X, Y = make_survival_dataset()
MARKERS = {f"g{j}" for j in range(5)}


@pytest.fixture(scope="module")
def model():
    return SurvivalPanel(n_genes=4, n_jobs=1).fit(X, Y)


def test_panel_has_the_prognostic_genes(model):
    assert set(model.genes_) <= MARKERS
    assert (model.table_["hazard_ratio"] > 1.5).all()
    assert set(model.table_["direction"]) == {"higher in high risk"}
    assert model.score(*make_survival_dataset(300, seed=1)) > 0.7


def test_saved_model_scores_a_sample_alone_as_in_a_cohort(model, tmp_path):
    model.save(tmp_path / "model.genesel")
    loaded = genesel.load(tmp_path / "model.genesel")
    assert type(loaded) is SurvivalPanel
    alone = [loaded.predict(X.iloc[[i], ::-1])[0] for i in range(5)]
    assert alone == approx(model.predict(X)[:5], abs=1e-12)
    assert loaded.predict_survival(X, [0.2, 1]) == approx(model.predict_survival(X, [0.2, 1]))


def test_outputs_follow_the_cox_formula(model):
    scores = model.predict(X)
    time = model.baseline_survival_.index[20]
    expected = model.baseline_survival_[time] ** np.exp(scores)
    assert model.predict_survival(X, [time])[:, 0] == approx(expected)
    assert np.ptp(scores - model.compute_contributions(X).sum(axis=1)) < 1e-12
    assert ((model.assign_risk_groups(X) == "high") == (scores > model.cutoff_)).all()
    assert model.horizon_ == Y["time"][Y["time"] > 0].median()


def test_result_is_invariant_to_threads_containers_and_time_unit(model):
    y = Y.assign(time=365 * Y["time"], event=Y["event"].astype(int)).to_records(index=False)
    other = clone(model).set_params(n_jobs=2).fit(X, y)
    assert (other.predict(X) == model.predict(X)).all()
    assert (clone(model).fit(X, Y.iloc[::-1]).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("nuisance", ["clinical", "batch"])
def test_genes_that_follow_a_nuisance_variable_are_not_selected(nuisance):
    rng = np.random.default_rng(1)
    values, _ = make_survival_dataset(300, seed=2)
    level = pd.Series(rng.integers(2, size=300), values.index)
    y = draw_outcome(0.4 * (values["g0"] - 8) + 2.5 * level, rng)
    values.iloc[:, 10:20] += 3 * level.to_numpy()[:, None]
    argument = {nuisance: level.to_frame("stage") if nuisance == "clinical" else level}
    panel = SurvivalPanel(n_genes=3, normalise="none")
    assert not set(panel.fit(values, y).genes_) <= MARKERS
    assert set(panel.fit(values, y, **argument).genes_) <= MARKERS


def test_gene_lists_constrain_the_panel():
    genes = SurvivalPanel(n_genes=3, include=["g30"], exclude=["g0"]).fit(X, Y).genes_
    assert genes[0] == "g30"
    assert set(genes[1:]) <= MARKERS - {"g0"}
    assert len(SurvivalPanel(panel=X.columns).fit(X[:25], Y[:25]).genes_) == 40


def test_cohort_without_censoring_is_accepted():
    scores = cross_val_score(SurvivalPanel(n_genes=3), X, Y.assign(event=1), cv=2)
    assert scores.mean() > 0.6


@pytest.mark.parametrize(
    ("panel", "y", "message"),
    [
        (SurvivalPanel("epsvm"), Y, "epsvm.* needs classes"),
        (SurvivalPanel(), Y["time"], "'time' and 'event'"),
        (GenePanel(), Y, "SurvivalPanel"),
        (SurvivalPanel(), Y.assign(time=Y["time"] - 0.5), "is negative"),
        (SurvivalPanel(), Y.assign(time=np.inf), "finite"),
        (SurvivalPanel(), Y.assign(time=3.0), "Every sample has the time 3"),
        (SurvivalPanel(), Y.assign(time=Y["time"].shift()), "missing for 's0_0'"),
        (SurvivalPanel(), Y.assign(event=Y["event"] + 1), "must be 1 or 0"),
        (SurvivalPanel(), Y.assign(event=np.arange(120) < 4), "too few events: 4"),
        (SurvivalPanel(horizon=1000), Y, "longest follow-up"),
    ],
)
def test_invalid_input_raises_input_error(panel, y, message):
    with pytest.raises(InputError, match=message):
        panel.fit(X, y)
