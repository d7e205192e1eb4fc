import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from sklearn.linear_model import LogisticRegression

import genesel
from genesel import InputError, SurvivalPanel
from genesel.data.cohort import Cohort
from genesel.evaluation.metrics.survival import estimate_kaplan_meier
from genesel.plot.survival import kaplan_meier, survival_calibration
from support.survival import draw_outcome, make_survival_dataset

X, Y = make_survival_dataset(150)
MODEL = SurvivalPanel(n_genes=4, horizon=0.5, normalise="none")
OPTIONS = {"folds": 3, "repeats": 1, "n_jobs": 1}
NOISE = pd.Series(np.random.default_rng(9).normal(size=150), X.index)


def make_cohort(y=Y):
    sheet = y.assign(age=NOISE).astype(str)
    return Cohort(X, y, sheet, pd.Series(dtype=str), None, [])


@pytest.fixture(scope="module")
def result():
    return genesel.run(MODEL, make_cohort(), clinical=["age"], permutations=4, **OPTIONS)


def test_run_estimates_concordance_beside_its_references(result):
    evaluation = result.evaluation
    references = evaluation.references.xs("concordance", level="metric")
    assert references.loc["chance", "estimate"] == 0.5
    assert references.loc["covariates_only", "low"] < 0.5
    assert references.loc["all_genes", "low"] > 0.55
    assert evaluation.headline["low"] > 0.6
    assert evaluation.added_value["low"] > 0
    assert evaluation.permutation.p_value == 1 / 5
    assert evaluation.size_curve.index.tolist() == [1, 2, 4]
    assert evaluation.stability > 0.5
    assert result.model.held_out_["metric"] == "concordance"
    assert result.model.horizon_ == evaluation.horizon == 0.5


def test_risk_groups_and_figures_show_the_held_out_predictions(result):
    evaluation = result.evaluation
    groups = evaluation.risk_groups
    assert groups[["n", "events"]].sum().tolist() == [150, Y["event"].sum()]
    assert groups.loc["high", "high"] < groups.loc["low", "low"]
    assert evaluation.hazard_ratio["low"] > 1.5
    ax = kaplan_meier(result, Figure().subplots())
    assert {str(count) for count in groups["n"]} <= {text.get_text() for text in ax.texts}
    assert f"{evaluation.hazard_ratio['estimate']:.2f}" in ax.get_title("left")
    points = survival_calibration(result, Figure().subplots()).lines[-1].get_xydata()
    assert points == approx(evaluation.calibration[["risk", "estimate"]].to_numpy())


def test_batch_that_sets_the_hazard_does_not_raise_the_estimate():
    batch = pd.Series(np.arange(150) % 2, X.index)
    y = draw_outcome(3.0 * batch, np.random.default_rng(1))
    shifted = X.add(2 * batch, axis=0)
    assert genesel.evaluate(MODEL, shifted, y, batch="none", **OPTIONS).headline["low"] > 0.55
    evaluation = genesel.evaluate(MODEL, shifted, y, batch=batch, **OPTIONS)
    assert evaluation.headline["estimate"] == approx(0.5, abs=0.08)
    assert "not clearly better than chance" in evaluation.cautions[0]


def test_censoring_that_depends_on_a_gene_gives_chance():
    rng, estimates = np.random.default_rng(0), []
    for _ in range(6):
        times, limits = rng.exponential(size=150), rng.exponential(np.exp(8 - X["g0"]))
        y = pd.DataFrame({"time": np.minimum(times, limits), "event": times <= limits})
        estimates.append(genesel.evaluate(MODEL, X, y, sizes=(), **OPTIONS).headline["estimate"])
    assert np.mean(estimates) == approx(0.5, abs=0.05)


def test_held_out_outcomes_do_not_affect_predictions():
    is_test, tables = np.arange(150) >= 100, []
    for rows in (np.arange(150), np.r_[0:100, 149:99:-1]):
        y = Y.iloc[rows].set_axis(Y.index)
        tables.append(genesel.evaluate(MODEL, X, y, cv=is_test, n_jobs=1).predictions.iloc[:, :3])
    pd.testing.assert_frame_equal(*tables)


def test_compare_pairs_the_differences():
    models = {"chosen": MODEL, "noise": SurvivalPanel(panel=["g20", "g21"])}
    comparison = genesel.compare(models, X, Y, **OPTIONS)
    difference = comparison.differences.loc["chosen", "noise", "concordance"]
    chosen, noise = (r.headline["estimate"] for r in comparison.results.values())
    assert difference["estimate"] == approx(chosen - noise)
    assert difference["low"] > 0


@pytest.mark.filterwarnings("ignore::genesel.GeneselWarning")
def test_saved_model_validates_on_a_second_cohort(tmp_path):
    MODEL.fit(X, Y).save(tmp_path / "model.genesel")
    model = genesel.load(tmp_path / "model.genesel")
    new_X, new_y = make_survival_dataset(400, seed=3)
    new_y.iloc[0, 0] = np.nan
    prediction = genesel.predict(model, pd.concat([new_X, X[:9]]), pd.concat([new_y, Y[:9]]))
    table, metrics = prediction.predictions[:400], prediction.validation.metrics
    assert table["risk_score"].to_numpy() == approx(model.predict(new_X))
    assert table[["survival_probability"]].values == approx(model.predict_survival(new_X, [0.5]))
    assert len(prediction.validation.samples) == 399
    assert metrics.loc["concordance", "estimate"] == approx(model.score(new_X, new_y))
    observed = 1 - estimate_kaplan_meier(*(new_y[k][1:].values for k in Y))["estimate"].asof(0.5)
    expected = 1 - table["survival_probability"][1:].mean()
    assert metrics.loc["observed_expected", "estimate"] == approx(observed / expected)
    assert observed == approx(expected, abs=0.1)
    assert "ranking transferred" in prediction.verdict
    later = genesel.predict(model, new_X[:1], horizon=2).predictions["survival_probability"]
    assert later.item() == approx(model.predict_survival(new_X[:1], [2]).item())
    with pytest.raises(InputError, match=r"prevalence.* does not apply"):
        genesel.predict(model, new_X, prevalence=0.1)


def test_inspect_counts_events():
    summary = genesel.inspect(make_cohort(Y.assign(event=np.arange(150) < 3)))
    assert summary["survival"]["n_events"] == 3
    assert "too few events" in summary["problems"][0]


def test_invalid_arguments_raise_input_error():
    with pytest.raises(InputError, match="LogisticRegression needs classes"):
        genesel.evaluate(LogisticRegression(), X, Y)
    with pytest.raises(InputError, match="same horizon"):
        genesel.compare({"a": MODEL, "b": SurvivalPanel(horizon=1)}, X, Y)
    with pytest.raises(InputError, match="too few pairs"):
        genesel.evaluate(MODEL, X, Y, cv="loo")
    for column in ("time", "event"):
        with pytest.raises(InputError, match="cannot be a predictor"):
            genesel.run(MODEL, make_cohort(), clinical=[column])
