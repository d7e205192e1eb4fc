import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import genesel
from genesel import GenePanel, InputError, compare, evaluate
from genesel.evaluation.metrics.ranking import FALSE_POSITIVE_RATES
from support.datasets import make_cohort, make_marker_dataset
from support.fixtures import run_quickly

QUICK = {"repeats": 1, "sizes": (), "n_jobs": 1}


def test_risks_calibration_and_net_benefit_match_direct_calculations():
    X, y = make_marker_dataset((150, 50), 10, shift=1.5)
    result = evaluate(GenePanel(n_genes=1), X, y, prevalence={"B": 0.1}, **QUICK)
    p, risks, is_case = result.predictions["p_B"], result.predictions["risk_B"], y == "B"
    np.testing.assert_allclose(risks, 0.1 * p / (0.1 * p + 0.9 * (1 - p)))
    weights = np.where(is_case, 0.1 / 50, 0.9 / 150)
    regression = LogisticRegression(alpha=0, tol=1e-9).fit(
        logit(risks).to_frame(), is_case, weights
    )
    expected = [0.1, weights @ risks, regression.coef_.item()]
    assert result.risk_summary.loc["B"].tolist() == pytest.approx(expected, abs=1e-3)
    in_bin = risks.between(0.1, 0.25)
    observed = np.average(is_case[in_bin], weights=weights[in_bin])
    assert result.risk_calibration.loc[("B", 2), "estimate"] == pytest.approx(observed)
    net_benefit = 0.1 * (risks[is_case] >= 0.2).mean() - 0.9 * (risks[~is_case] >= 0.2).mean() / 4
    assert result.decision_curve.loc[0.2].tolist() == pytest.approx([net_benefit, 0.1 - 0.9 / 4])


def test_roc_curve_agrees_with_screening_and_stops_where_controls_are_too_few():
    model = GenePanel(n_genes=1, positive="B", specificity=0.9)
    result = evaluate(model, *make_marker_dataset((55, 100), 10, shift=1.5), **QUICK)
    sensitivity, specificity = result.screening["estimate"]
    curve = result.roc_curves[1]
    index = np.searchsorted(FALSE_POSITIVE_RATES, 1 - specificity)
    assert curve[index - 2] - 1e-9 <= sensitivity <= curve[index] + 1e-9
    np.testing.assert_array_equal(np.isnan(curve), FALSE_POSITIVE_RATES < 1 - 0.05 ** (1 / 55))


@pytest.mark.parametrize("parameter", ["include", "panel"])
def test_samples_that_selected_the_given_genes_are_never_scored(parameter):
    X, y = make_marker_dataset((30, 30), 300, shift=0)
    first = GenePanel(n_genes=8).fit(X.iloc[::2], y.iloc[::2])
    model = GenePanel(**{parameter: first.genes_})
    result = evaluate(model, X, y, selected_with=[first], **QUICK)
    assert list(result.predictions.index) == list(X.index[1::2])
    assert any("were given" in caution for caution in result.cautions)
    same = make_cohort(X.iloc[::2], y.iloc[::2])
    unscored = run_quickly(same, model, selected_with=[first])
    assert unscored.evaluation is unscored.model.held_out_ is None
    assert set(first.genes_) <= set(unscored.model.genes_)
    assert "no accuracy estimate" in repr(unscored)
    with pytest.raises(InputError, match="no accuracy estimate"):
        evaluate(model, same.X, same.y, selected_with=[first])


@pytest.mark.parametrize("parameter", ["clinical", "covariates"])
@pytest.mark.parametrize("shift", [0, 2.5])
def test_added_value_is_positive_only_for_independent_signal(parameter, shift):
    X, y = make_marker_dataset((60, 60), 40, shift=shift)
    size = (y == "B") + np.random.default_rng(1).normal(size=120)
    X["g2"] += 4 * size
    cohort = make_cohort(X, y, size=size.mask(np.arange(120) == 3))
    result = run_quickly(cohort, GenePanel(n_genes=2), folds=3, **{parameter: ["size"]})
    assert (result.evaluation.added_value["low"] > 0) == (shift > 0)
    assert any("1 of 'size'" in note for note in result.notes) == (parameter == "clinical")


def test_added_value_on_a_test_set_is_the_difference_of_two_aucs_with_delong_variance():
    X, y = make_marker_dataset((200, 200), 5, shift=1)
    age = pd.DataFrame({"age": (y == "B") + np.random.default_rng(1).normal(size=400)})
    is_test = np.arange(400) % 2 == 0
    result = evaluate(GenePanel(n_genes=1), X, y, cv=is_test, clinical=age, **QUICK)
    is_case = (y == "B").to_numpy()[is_test]
    both = result.predictions["p_B"].to_numpy(), age["age"].to_numpy()[is_test]
    gains = np.subtract(*((s[is_case, None] > s[~is_case]) * 1.0 for s in both))
    deviation = np.sqrt((gains.mean(axis=0).var(ddof=1) + gains.mean(axis=1).var(ddof=1)) / 100)
    estimate, low, _ = result.added_value
    assert estimate == pytest.approx(np.subtract(*(roc_auc_score(is_case, s) for s in both)))
    assert estimate - low == pytest.approx(1.97 * deviation, rel=0.05)


def test_signatures_lose_their_absent_genes():
    models = {
        "new": GenePanel(n_genes=1),
        "published": GenePanel(panel=["CD79A", "g2", "XIST"], annotation={"g1": "CD79A"}),
        "foreign": GenePanel(panel=["XIST"]),
    }
    result = compare(models, *make_marker_dataset(), folds=2, **QUICK)
    assert list(result.results) == ["new", "published"]
    assert result.signatures.loc["published"].tolist() == [3, 1, ["XIST"]]
    assert set(result.results["published"].gene_frequencies.index) == {"g1", "g2"}


def test_learning_curve_rises_to_the_estimate():
    X, y = make_marker_dataset((40, 40), 300, shift=0)
    X.iloc[40:, :8] += 1
    result = evaluate(GenePanel(n_genes=8), X, y, folds=4, learning_curve=True, **QUICK)
    curve = result.learning_curve
    assert curve.loc[40, "n_training"] == 30
    assert (
        curve.loc[80, "estimate"] == result.headline["estimate"] > curve["estimate"].iloc[0] + 0.1
    )
    change = curve.loc[80, "estimate"] - curve.loc[40, "estimate"]
    assert float(re.search(r"by (\S+)", result.learning_curve_statement)[1]) == pytest.approx(
        change, abs=0.0051
    )


def test_merged_subclass_with_low_sensitivity_is_reported():
    X, y = make_marker_dataset((30, 40), 10, shift=6)
    original = y.mask(np.arange(70) >= 60, "C")
    X.iloc[60:, 0] -= 6
    result = run_quickly(replace(make_cohort(X, y), original_labels=original), GenePanel(n_genes=1))
    table = result.evaluation.subclass_sensitivity.loc["B"]
    is_correct = result.evaluation.predictions["predicted"] == y
    assert table["estimate"].to_dict() == is_correct[y == "B"].groupby(original).mean().to_dict()
    assert any("for 'C', against" in caution for caution in result.cautions)


def test_characteristics_merge_spellings_and_count_missing_values():
    sex = ["F", "female", "M", "Male", "unknown"] * 4
    cohort = make_cohort(*make_marker_dataset(), sex=sex, age=np.arange(41, 61))
    table = run_quickly(cohort).evaluation.characteristics
    assert table["A"].to_dict() == {
        ("samples", "n"): "10",
        ("sex", "F"): "4 (40%)",
        ("sex", "M"): "4 (40%)",
        ("sex", "(missing)"): "2 (20%)",
        ("age", "median (quartiles)"): "45.5 (43.2 to 47.8)",
    }


def test_class_column_is_refused_as_a_predictor():
    X, y = make_marker_dataset()
    with pytest.raises(InputError, match="class column"):
        genesel.run(GenePanel(), make_cohort(X, y.rename("class")), clinical=["class"])
