"""Whole studies on the command line: several cohorts, clinical variables and survival."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genesel
from genesel.evaluation.metrics.formatting import format_interval
from support.datasets import make_marker_dataset, write_cohort
from support.fixtures import read_metrics, run_command

FAST_OPTIONS = ["--repeats", 1, "--folds", 3, "--jobs", 1]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def read_report(directory):
    """Return the page's header and its whole text."""
    text = html.unescape(Path(directory, "report.html").read_text("utf-8"))
    return text[text.index("<header>") : text.index("</header>")], text


def write_platform(name, seed, transform, headings):
    """Write a cohort with its own probe ids, gene order, scale and sheet."""
    X, y = make_marker_dataset((15, 15), n_genes=200, shift=0, seed=seed)
    X = 0.5 * X + np.random.default_rng(0).uniform(5, 11, 200)
    X.loc[y == "B", X.columns[:6]] += [1, -1] * 3
    X = X.sample(frac=1, axis=1, random_state=seed).drop(columns=f"g{100 + seed}")
    probes = [f"{name}_{j}_at" for j in range(X.shape[1])]
    annotation = pd.DataFrame({"ID": probes, "Gene Symbol": X.columns.str.upper()})
    annotation.to_csv(f"{name}_platform.tsv", sep="\t", index=False)
    samples = [f"{name}{i}" for i in range(len(y))]
    pd.DataFrame(transform(X).to_numpy().T, probes, samples).to_csv(f"{name}.tsv", sep="\t")
    pd.DataFrame(dict(zip(headings, (samples, y), strict=True))).to_csv(f"{name}.csv", index=False)
    return [f"{name}.tsv", "--labels", f"{name}.csv", "--annotation", f"{name}_platform.tsv"]


def test_two_platforms_train_one_model_that_a_third_validates_and_adapts():
    first = write_platform("affy", 1, lambda X: X, ["sample", "diagnosis"])
    second = write_platform("seq", 2, lambda X: (2**X).round().astype(int), ["id", "status"])
    third = write_platform("bead", 3, lambda X: 2 ** (0.8 * X + 3), ["name", "group"])
    run_command(
        "run", first[0], *second[:1], *first[1:], *second[1:], "--out", "run", *FAST_OPTIONS
    )
    metrics = read_metrics(Path("run"))
    assert (metrics["n_samples"], metrics["n_genes"]) == (60, 198)
    assert metrics["headline"]["scheme"] == "leave-one-cohort-out"
    assert metrics["headline"]["estimate"] > 0.9
    assert len(metrics["cohort_metrics"]) == 2
    assert "With each of 2 cohorts held out in turn" in read_report("run")[0]

    run_command("predict", "run/model.genesel", *third, "--out", "third")
    validation = read_metrics(Path("third"))
    assert validation["metrics"]["balanced_accuracy"]["estimate"] > 0.9
    assert validation["verdict"] in read_report("third")[0]

    run_command("adapt", "run/model.genesel", *third, "--out", "adapted")
    assert genesel.load("adapted/model.genesel").genes_ == genesel.load("run/model.genesel").genes_
    assert "weight_B" in read_table("adapted/coefficients.tsv")
    run_command("predict", "adapted/model.genesel", *third, "--out", "again")
    assert read_table("again/predictions.tsv")["seen_in_training"].all()
    run_command("adapt", "run/model.genesel", *third, "--out", "run", "--force", expected_status=2)


def test_genes_selected_on_the_same_samples_give_a_model_but_no_estimate(tmp_path):
    inputs = write_cohort(tmp_path, *make_marker_dataset((15, 15), n_genes=200, shift=0))
    run_command("run", *inputs, "--genes", 5, "--out", "first", *FAST_OPTIONS)
    run_command("run", *inputs, "--include", "first/panel.tsv", "--out", "second", *FAST_OPTIONS)
    assert read_metrics(Path("second"))["metrics"] is None
    assert not Path("second/predictions.tsv").exists()
    assert set(genesel.load("second/model.genesel").genes_) >= set(
        read_table("first/panel.tsv").index
    )
    header, text = read_report("second")
    assert "no estimate" in header
    assert "held out from" not in text


def test_header_reports_no_added_value_if_genes_duplicate_a_clinical_variable(tmp_path):
    X, y = make_marker_dataset((30, 30), shift=0)
    size = np.random.default_rng(1).normal(10 + 3 * (y == "B")).round(2)
    X["g1"] += size - 10
    inputs = write_cohort(tmp_path, X, y, size=size)
    options = ["--clinical", "size", "--genes", 1, "--learning-curve", *FAST_OPTIONS]
    run_command("run", *inputs, *options, "--out", "run")
    metrics = read_metrics(Path("run"))
    assert metrics["added_value"]["low"] <= 0
    assert metrics["learning_curve"][-1]["n_samples"] == 60
    header, text = read_report("run")
    assert "1 gene, with size, to tell" in header
    assert "The genes add nothing clear to size" in header
    assert "Learning curve" in text

    X[:2].set_axis(["new1", "new2"]).T.to_csv("new.tsv", sep="\t")
    Path("new.csv").write_text("sample,size,ward\nnew1,7,east\nnew2,16,west\n")
    command = ["predict", "run/model.genesel", "new.tsv"]
    run_command(*command, "--out", "new", expected_status=2)
    run_command(*command, "--labels", "new.csv", "--prevalence", "B=0.1", "--out", "new")
    table = read_table("new/predictions.tsv")
    assert table["predicted"].tolist() == ["A", "B"]
    np.testing.assert_allclose(table["risk_B"], table["p_B"] / (table["p_B"] + 9 * table["p_A"]))
    assert read_table("new/contributions.tsv").abs().idxmax(axis=1).tolist() == ["size", "size"]


def test_report_shows_merged_classes_and_characteristics(tmp_path):
    X, y = make_marker_dataset((20, 15, 5), shift=0)
    X.loc[y == "B", "g1"] += 8
    inputs = write_cohort(tmp_path, X, y, sex=np.tile(["F", "M"], 20))
    options = ["--classes", "ill=B+C,A", "--genes", 1, "--batch", "none", "--groups", "none"]
    run_command("run", *inputs, *options, "--normalise", "none", "--out", "run", *FAST_OPTIONS)
    metrics, text = read_metrics(Path("run")), read_report("run")[1]
    sensitivities = metrics["subclass_sensitivity"]["ill"]
    assert sensitivities["B"]["estimate"] == 1
    assert sensitivities["C"]["estimate"] < 0.5
    assert format_interval(sensitivities["C"]) in text[text.index('id="subclasses"') :]
    assert "10 (50%)" in text[text.index('id="characteristics"') :]
    assert (metrics["normalisation"], metrics["batch"], metrics["groups"]) == ("none", None, None)


def test_signatures_are_compared_with_absent_genes_counted(tmp_path):
    inputs = write_cohort(tmp_path, *make_marker_dataset(shift=6))
    Path("compact.txt").write_text("g1\ng2\nABSENT\n")
    Path("noise.txt").write_text("g8\ng9\n")
    signatures = ["--signatures", "compact.txt", "noise.txt"]
    run_command("compare", *inputs, *signatures, "--out", "out", *FAST_OPTIONS)
    metrics = read_metrics(Path("out"))
    assert list(metrics["methods"]) == ["compact", "compact.txt", "noise"]
    assert metrics["signatures"]["compact.txt"]["absent"] == ["ABSENT"]
    assert metrics["methods"]["compact.txt"]["headline"]["estimate"] > 0.9
    assert metrics["methods"]["noise"]["headline"]["low"] < 0.5


def write_survival_cohort(directory, seed):
    X, y = make_marker_dataset((40, 40), shift=0, seed=seed)
    rng = np.random.default_rng(seed + 10)
    times, limits = rng.exponential(20 * np.exp(-1.5 * X["g1"])), rng.uniform(10, 90, len(y))
    status = np.where(times < limits, "Dead", "Alive")
    inputs = write_cohort(
        directory,
        X,
        y,
        months=np.minimum(times, limits),
        status=status,
        age=rng.uniform(40, 80, len(y)),
    )
    return [*inputs[:3], "--time", "months", "--event", "status"]


def test_survival_is_run_compared_and_validated(tmp_path, capsys):
    inputs = write_survival_cohort(tmp_path, 0)
    run_command("inspect", *inputs)
    assert "events; median time" in capsys.readouterr().out
    run_command("run", *inputs, "--horizon", 12, "--genes", 2, "--out", "run", *FAST_OPTIONS)
    metrics = read_metrics(Path("run"))
    assert metrics["horizon"] == 12
    assert metrics["metrics"]["concordance"]["low"] > 0.6
    header, text = read_report("run")
    assert (
        f"hazard ratio of high to low risk is {metrics['hazard_ratio']['estimate']:.2f}" in header
    )
    assert all(phrase in text for phrase in ("Number at risk", "Worked example", "exp(risk_score)"))
    assert "alanced accuracy" not in text

    Path("noise.txt").write_text("g8\ng9\n")
    run_command("compare", *inputs, "--signatures", "noise.txt", "--out", "both", *FAST_OPTIONS)
    assert "compact has the highest concordance" in read_report("both")[0]

    inputs = write_survival_cohort(tmp_path, 1)
    run_command("predict", "run/model.genesel", *inputs, "--out", "new")
    assert read_metrics(Path("new"))["metrics"]["concordance"]["low"] > 0.6
    X = genesel.read_expression(inputs[0])
    X[:1].T.to_csv("one.tsv", sep="\t")
    run_command("predict", "run/model.genesel", "one.tsv", "--horizon", 24, "--out", "one")
    expected = genesel.load("run/model.genesel").predict_survival(X[:1], [24]).item()
    assert read_table("one/predictions.tsv")["survival_probability"].item() == pytest.approx(
        expected
    )
    assert "an event by time 24" in read_report("one")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--horizon", 5], "--horizon needs --time"),
        (["--time", "t", "--event", "e", "--portable"], "--portable is for classes"),
        (["--time", "t", "--event", "e", "--prevalence", 0.1], "--prevalence is for classes"),
    ],
)
def test_option_of_the_other_outcome_is_refused(options, message, capsys):
    run_command("run", "absent.tsv", *options, "--out", "out", expected_status=2)
    assert message in capsys.readouterr().err


def test_positive_names_the_class_of_a_bare_prevalence_without_screening(tmp_path):
    inputs = write_cohort(tmp_path, *make_marker_dataset())
    options = {"bare": ["--positive", "B", "--prevalence", 0.1], "named": ["--prevalence", "B=0.1"]}
    for name, words in options.items():
        run_command("run", *inputs, *words, "--out", name, *FAST_OPTIONS)
    pd.testing.assert_frame_equal(*(read_table(f"{name}/predictions.tsv") for name in options))


def test_predict_infers_the_batch_unless_it_is_none(tmp_path):
    genesel.GenePanel(n_genes=1).fit(*make_marker_dataset()).save("model.genesel")
    inputs = write_cohort(tmp_path, *make_marker_dataset(seed=1), plate=np.arange(20) % 2)
    for name, options in {"plate": [], None: ["--batch", "none"]}.items():
        run_command("predict", "model.genesel", *inputs, *options, "--out", f"out_{name}")
        assert read_metrics(Path(f"out_{name}"))["batch"] == name


def test_survival_report_has_characteristics_by_event_status(tmp_path):
    inputs = write_survival_cohort(tmp_path, 0)
    run_command("run", *inputs, "--covariates", "age", "--out", "run", *FAST_OPTIONS)
    metrics = read_metrics(Path("run"))
    assert metrics["characteristics"]["samples"]["n"]["event"] == str(metrics["n_events"])
    assert 'id="characteristics"' in read_report("run")[1]
