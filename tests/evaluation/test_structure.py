from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import genesel
from genesel import GenePanel, InputError, evaluate
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.evaluation.metrics.permutation import permute_outcome
from support.datasets import make_cohort, make_marker_dataset
from support.fixtures import run_quickly

PATIENTS = np.repeat(np.arange(20), 3)
INDICES = np.arange(60)


def make_shifted_dataset(levels, deviation=1.0):
    """Return noise in two classes of 30, plus a random profile for each level."""
    X, y = make_marker_dataset((30, 30), 200, shift=0)
    codes = pd.factorize(np.asarray(levels))[0]
    return X + np.random.default_rng(1).normal(0, deviation, (codes.max() + 1, 200))[codes], y


def inspect_sheet(X, y, **columns):
    summary = genesel.inspect(make_cohort(X, y, **columns), n_jobs=1)
    return summary["groups"], summary["batch"]


@pytest.mark.parametrize(
    "template", ["P{0:02}_{2}", "P{0}{2}", "rep{1}-pt{0}", "S{3}_M{0}_r{1}", "TCGA-A1-{0:04}-0{1}A"]
)
def test_replicates_are_inferred_from_ids_in_plain_evaluate(template):
    X, y = make_shifted_dataset(PATIENTS)
    X.index = y.index = [template.format(i // 3, i % 3, "abc"[i % 3], i) for i in INDICES]
    result = evaluate(GaussianNB(), X, y, repeats=1, n_jobs=1)
    np.testing.assert_array_equal(pd.factorize(result.groups)[0], PATIENTS)
    assert result.metrics.loc["balanced_accuracy", "low"] < 0.5
    assert any("groups='none'" in note for note in result.notes)


def test_groups_none_turns_inference_off():
    cohort = make_cohort(*make_shifted_dataset(PATIENTS), patient=PATIENTS)
    assert run_quickly(cohort).evaluation.groups_name == "patient"
    assert run_quickly(cohort, groups="none").evaluation.groups is None


def test_grouping_column_is_found_by_the_data_whatever_its_heading():
    unrelated = {"patient": INDICES % 20, "shelf": INDICES % 15}
    assert inspect_sheet(*make_shifted_dataset(PATIENTS, 0.6), tier=PATIENTS) == ("tier", None)
    assert inspect_sheet(*make_shifted_dataset(PATIENTS), **unrelated) == (None, None)


@pytest.mark.parametrize("heading", ["tumor", "biopsy", "organoid_line", "strain"])
def test_numbered_specimens_are_groups_despite_a_biological_heading(heading):
    column = [f"T{patient}" for patient in PATIENTS]
    assert inspect_sheet(*make_shifted_dataset(PATIENTS), **{heading: column}) == (heading, None)


def test_fixed_test_set_is_the_headline_of_joined_cohorts():
    X, y = make_marker_dataset((30, 30), 40, shift=1.5)
    cohorts = pd.Series(np.array(["north", "south", "west"])[INDICES % 3], X.index, name="cohort")
    cohort = replace(make_cohort(X, y, cohort=cohorts), cohorts=cohorts)
    result = genesel.run(GenePanel(n_genes=1), cohort, cv=cohorts == "west", n_jobs=1).evaluation
    assert result.headline_scheme == "a fixed test set"
    assert result.cohort_metrics is None
    assert result.headline.tolist() == result.metrics.loc["balanced_accuracy"].tolist()


def test_replicates_are_found_across_an_unrecorded_batch():
    X, y = make_shifted_dataset(PATIENTS)
    X += np.random.default_rng(2).normal(0, 3, (3, 200))[INDICES % 3]
    assert inspect_sheet(X, y, tier=PATIENTS) == ("tier", None)


def test_patients_are_joined_only_if_their_biopsies_are_close():
    columns = {"specimen": PATIENTS, "household": INDICES // 6}
    X, y = make_shifted_dataset(PATIENTS)
    assert inspect_sheet(X, y, **columns)[0] == "specimen"
    X += np.random.default_rng(2).normal(size=(10, 200))[INDICES // 6]
    assert len(set(run_quickly(make_cohort(X, y, **columns)).evaluation.groups)) == 10


@pytest.mark.parametrize(
    ("heading", "levels", "is_batch"),
    [
        ("Seq_Batch", ["1", "2"], True),
        ("x", ["plate 1", "plate 2"], True),
        ("site", ["Leeds", "Oslo"], True),
        ("tag", ["2021-03-04", "2022-01-09"], True),
        ("library_type", ["polyA", "ribozero"], True),
        ("processing_group", ["a", "b"], True),
        ("storage", ["FFPE", "frozen"], True),
        ("lab_result", ["pos", "neg"], False),
        ("hospital_admission", ["Yes", "No"], False),
        ("cell_type", ["a", "b"], False),
        ("site", ["liver", "lung"], False),
        ("sex", ["F", "M"], False),
        ("subtype", ["S1", "S2"], False),
        ("tissue", ["skin", "tendon"], False),
        ("platelet_group", ["low", "high"], False),
    ],
)
def test_only_technical_factors_are_batches(heading, levels, is_batch):
    column = np.array(levels)[((INDICES >= 30) ^ (INDICES % 5 == 0)).astype(int)]
    inferred = inspect_sheet(*make_shifted_dataset(column), **{heading: column})
    assert inferred == (None, heading if is_batch else None)


def test_ambiguous_heading_needs_an_effect_in_the_data():
    column = np.where(INDICES % 2, "Leeds", "Oslo")
    assert inspect_sheet(*make_shifted_dataset(column, 0), site=column) == (None, None)


def test_batch_that_follows_class_is_preferred_and_scores_chance():
    batch = (INDICES >= 30) ^ (INDICES % 6 == 0)
    cohort = make_cohort(*make_shifted_dataset(batch), lane=INDICES % 2, batch=batch)
    evaluation = run_quickly(cohort).evaluation
    assert evaluation.batch.name == "batch"
    assert evaluation.references.loc[("all_genes", "balanced_accuracy"), "estimate"] < 0.6
    plain = run_quickly(cohort, batch="none").evaluation
    assert plain.batch is None
    assert plain.references.loc[("all_genes", "balanced_accuracy"), "estimate"] > 0.75


def test_batch_with_the_same_codes_as_the_outcome_is_not_taken_for_its_copy():
    codes = INDICES // 30
    X, y = make_shifted_dataset(codes)
    cohort = make_cohort(X, pd.Series(codes, X.index, name=y.name).astype(str), batch=codes)
    with pytest.raises(InputError, match="cannot be told apart"):
        run_quickly(cohort)
    survival = pd.DataFrame({"time": 100.0 - INDICES, "event": codes}, X.index)
    assert genesel.inspect(replace(cohort, y=survival), n_jobs=1)["batch"] == "batch"
    cohort = replace(make_cohort(X, y, hospital_readmission=codes), y=survival)
    assert genesel.inspect(cohort, n_jobs=1)["batch"] is None


def test_batch_equal_to_class_is_refused_unless_each_class_has_several():
    with pytest.raises(InputError, match=r"cannot be told apart.*batch='none'"):
        run_quickly(make_cohort(*make_shifted_dataset(INDICES // 30), batch=INDICES // 30))
    cohort = make_cohort(*make_shifted_dataset(INDICES // 10), plate=INDICES // 10)
    evaluation = run_quickly(cohort).evaluation
    assert evaluation.batch is None
    np.testing.assert_array_equal(pd.factorize(evaluation.groups)[0], INDICES // 10)


@pytest.mark.parametrize("groups", [None, PATIENTS])
def test_permutations_keep_the_class_counts_of_each_batch(groups):
    X, y = make_marker_dataset((30, 30), 2)
    batch = (PATIENTS >= 10) ^ (PATIENTS % 5 == 0)
    samples = SampleSet.from_input(ExpressionMatrix.from_input(X), y, groups, batch)
    codes = permute_outcome(samples, np.random.default_rng(0)).codes
    assert (codes != samples.outcome.codes).any()
    assert codes[batch].sum() == samples.outcome.codes[batch].sum() == 24
    assert groups is None or not np.ptp(codes.reshape(-1, 3), axis=1).any()


def test_joined_cohorts_lead_with_leave_one_cohort_out():
    X, y = make_marker_dataset((30, 30), 40)
    cohorts = pd.Series(np.array(["north", "south", "west"])[INDICES % 3], X.index, name="cohort")
    X.loc[cohorts == "west", "g1"] *= -1
    cohort = replace(make_cohort(X, y, cohort=cohorts), cohorts=cohorts)
    result = run_quickly(cohort, GenePanel(panel=["g1"]))
    evaluation, held_out = result.evaluation, result.model.held_out_
    assert evaluation.cohort_metrics["n"].to_dict() == {"north": 20, "south": 20, "west": 20}
    assert evaluation.cohort_metrics.loc["west", "estimate"] <= 0.5
    expected = evaluation.cohort_metrics["estimate"].mean()
    assert held_out["estimate"] == evaluation.headline["estimate"] == pytest.approx(expected)
    assert held_out["scheme"] == "leave-one-cohort-out"
