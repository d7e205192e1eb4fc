import os
import pickle
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

import genesel
from genesel.evaluation.metrics.formatting import format_interval
from genesel.report.pages.common import format_risk
from genesel.report.provenance import Provenance
from support.datasets import make_cohort, make_marker_dataset
from support.fixtures import (
    MARKUP_CLASSES,
    MARKUP_GENES,
    ParsedPage,
    create_comparison,
    create_epsvm_run,
    create_linear_run,
    create_prediction,
    create_swarm_run,
    get_parsed_page,
    read_metrics,
    run_quickly,
)

pytestmark = pytest.mark.filterwarnings("error:Glyph")


def test_run_header_has_summary_and_cautions():
    run = create_epsvm_run()
    text = get_parsed_page(run).text
    header = text[text.index("A panel of", text.index("method epsvm")) : text.index("Direction")]
    estimate, low, high = run.evaluation.metrics.loc["balanced_accuracy"]
    ridge = run.evaluation.references.loc[("all_genes", "balanced_accuracy"), "estimate"]
    assert f"{len(run.model.genes_)} genes" in header
    assert f"{estimate:.2f} (95% interval {low:.2f} to {high:.2f})" in header
    assert f"Guessing gives 0.25, and a model on all genes gives {ridge:.2f}" in header
    assert "TP53" in header
    assert run.cautions
    assert all(caution in header for caution in run.cautions)


def test_run_page_has_all_figures_and_tables():
    run = create_epsvm_run()
    page, evaluation = get_parsed_page(run), run.evaluation
    assert page.figures == {
        *("accuracy", "size curve", "confusion", "roc", "calibration", "permutations"),
        *("heatmap", "expression", "pca", "class pca", "gene positions"),
    }
    for table in (evaluation.per_class, evaluation.screening, evaluation.strata):
        assert all(format_interval(row) in page.text for _, row in table.iterrows())
    for phrase in ("covariates only", "leaving one batch out", "confounded with class", "Follows"):
        assert phrase in page.text
    assert f"stability is {evaluation.stability:.2f}" in page.text
    assert ["<i>north", "0", "10", "0", "0"] in [row[:5] for row in page.tables[None]]


def test_panel_table_has_one_row_per_gene():
    run = create_epsvm_run()
    rows = get_parsed_page(run).tables["genes"][1:]
    assert [row[1].removeprefix("TP53 ") for row in rows] == run.model.genes_
    for row, gene in zip(rows, run.model.genes_, strict=True):
        gene_rows = run.panel[run.panel["gene"] == gene]
        expected = gene_rows.loc[gene_rows["log2_fold_change"].abs().idxmax()]
        assert row[2].startswith(expected["class"])
        assert expected["direction"].startswith(row[3][2:])
        assert float(row[4]) == pytest.approx(expected["log2_fold_change"], abs=0.005)
        assert row[6] == f"{expected['frequency']:.0%}"


def test_misclassified_table_is_sorted_by_error_rate():
    X, y = make_marker_dataset((15, 15), shift=8)
    y["s1"] = "B"
    rows = ParsedPage(
        run_quickly(make_cohort(X, y), genesel.GenePanel(n_genes=1), repeats=2)
    ).tables["misclassified"]
    assert rows[1][:4] == ["s1", "B", "A", "100%"]


@pytest.mark.parametrize(
    "create_result", [create_epsvm_run, lambda: create_prediction(has_labels=True)]
)
def test_markup_in_names_is_escaped(create_result):
    page = get_parsed_page(create_result())
    tags = [tag for tag, _ in page.tags]
    assert tags.count("script") == 1
    assert "img" not in tags
    assert all(name in page.text for name in MARKUP_CLASSES + MARKUP_GENES)
    assert all(name in page.svg_texts for name in MARKUP_CLASSES)
    assert not {"\x1b", "\u202e"} & set(page.html)


def test_figures_label_genes_by_symbol():
    svg_texts = get_parsed_page(create_epsvm_run()).svg_texts
    assert {"TP53", *MARKUP_GENES[:2]} <= set(svg_texts)
    assert "_hidden" not in svg_texts


def test_title_reports_a_result_at_chance():
    assert (
        "<h1>No reliable panel was found"
        in ParsedPage(run_quickly(make_cohort(*make_marker_dataset(shift=0)))).html
    )


def test_fixed_panel_is_not_described_as_selected():
    text = ParsedPage(
        run_quickly(make_cohort(*make_marker_dataset()), genesel.GenePanel(panel=["g1", "g2"]))
    ).text
    assert "given in advance" in text
    assert "gene selection" not in text
    assert "Genes were" not in text


def test_swarm_page_has_search_figures():
    page = get_parsed_page(create_swarm_run())
    assert {"gcs by cluster", "convergence", "ranking agreement"} <= page.figures
    assert "Search fitness (not accuracy)" in page.svg_texts


def test_comparison_names_a_winner_only_if_intervals_exclude_zero():
    page = get_parsed_page(create_comparison())
    assert "<b> is the most accurate of 2 methods" in page.text
    assert "noise: The result is not clearly better than chance" in page.text
    assert "MYC 100%" in page.text
    assert page.figures == {"accuracy", "differences", "size curve"}

    tied = genesel.compare(
        {"a": RidgeClassifier(), "b": RidgeClassifier()}, *make_marker_dataset(shift=9), cv=2
    )
    assert "No clear winner" in ParsedPage(tied).text


def test_prediction_page_has_classes_and_flags():
    prediction = create_prediction(has_labels=False)
    page = get_parsed_page(prediction)
    rows = {row[0]: row for row in page.tables["samples"][1:]}
    assert not page.figures
    assert "no call" in set(prediction.predictions["predicted"])
    for sample, predicted in prediction.predictions["predicted"].items():
        assert rows[sample][1].startswith(predicted)
    for sample, flag in (("s1", "seen in training"), ("s2", "unusual"), ("s3", "1 imputed")):
        assert flag in rows[sample][-1]


def test_truncated_sample_table_keeps_flagged_samples(monkeypatch):
    monkeypatch.setattr("genesel.report.pages.prediction.MAX_SAMPLE_ROWS", 5)
    prediction = create_prediction(has_labels=False)
    reversed_prediction = replace(prediction, predictions=prediction.predictions[::-1])
    page = ParsedPage(reversed_prediction)
    assert {"s1", "s2", "s3"} <= {row[0] for row in page.tables["samples"]}
    assert "5 of 40 samples" in page.text


def test_validation_on_one_class_has_no_roc():
    run = create_swarm_run()
    X, y = make_marker_dataset(seed=1)
    page = ParsedPage(genesel.predict(run.model, X[:3], y[:3]))
    assert page.figures == {"accuracy", "confusion", "calibration"}
    assert "Guessing gives 1.00" not in page.text


def test_one_sample_page_has_its_risk_reasons_and_the_held_out_accuracy():
    run = create_linear_run()
    X, _ = make_marker_dataset(shift=5, seed=1)
    prediction = genesel.predict(run.model, X[-1:], prevalence={"B": 0.2})
    page = ParsedPage(prediction)
    assert "<h1>s20: B</h1>" in page.html
    assert f"{format_risk(prediction.predictions['risk_B'].item())} for B" in page.text
    assert f"accuracy was {run.evaluation.headline['estimate']:.2f}" in page.text
    label, value, *_, contribution = page.tables[None][1]
    assert label == "<b>MYC"
    assert float(value) == pytest.approx(prediction.log_expression["g1"].item(), abs=0.05)
    assert float(contribution) == pytest.approx(prediction.contributions["g1"].item(), abs=0.005)


def test_poor_sample_shows_its_reason_and_no_probability():
    X, _ = make_marker_dataset(seed=1)
    X.iloc[0] = np.nan
    prediction = genesel.predict(create_linear_run().model, X[:2])
    page = ParsedPage(prediction)
    _, call, *scores, _ = page.tables["samples"][1]
    assert call == f"no call {prediction.predictions['no_call_reason'].iloc[0]}"
    assert set(scores) == {""}
    assert "<h3>s2: A</h3>" in page.html
    assert "<h3>s1" not in page.html


def test_worked_example_ends_in_the_probabilities_of_the_model():
    run = create_linear_run()
    page = get_parsed_page(run)
    *rows, score, probabilities = page.tables["example"][1:]
    assert sum(float(row[-1]) for row in rows) == pytest.approx(float(score[-1]), abs=0.003)
    expected = run.model.predict_proba(run.cohort.X[:1])[0]
    np.testing.assert_allclose(np.array(probabilities[-2:], float), expected, atol=0.001)
    assert "decision curve" in page.figures
    assert "no short formula" in get_parsed_page(create_epsvm_run()).text


def test_effect_of_proportions_is_labelled_a_difference():
    X, y = make_marker_dataset()
    page = ParsedPage(run_quickly(make_cohort(1 / (1 + np.exp(-X)), y)))
    assert "Difference" in page.tables["genes"][0]
    assert "fold change" not in page.text


def test_evaluation_is_written_without_a_model(tmp_path):
    evaluation = create_comparison().results["<b>"]
    genesel.write_results(evaluation, tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"metrics.json", "predictions.tsv", "report.html"}
    assert read_metrics(tmp_path)["metrics"]["auc"] == evaluation.metrics.loc["auc"].to_dict()
    assert "for research use only" in (tmp_path / "report.html").read_text("utf-8")


def test_page_contains_provenance():
    command = "genesel run '<x>.tsv' \udcff"
    page = ParsedPage(
        create_prediction(has_labels=False),
        Provenance(command, {"x.tsv": "ba7816bf"}, {"seed": 7}, ["A <note>."]),
    )
    assert rb"\udcff" in page.html.encode()
    for phrase in ("genesel run '<x>.tsv'", "seed 7", "A <note>.", "n_genes 8", np.__version__):
        assert phrase in page.text
    assert "x.tsv ba7816bf" in page.text


def test_rc_params_neither_affect_the_page_nor_change():
    run = create_swarm_run()
    expected = get_parsed_page(run).html
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": True, "lines.linewidth": 9}):
        before = matplotlib.rcParams.copy()
        assert ParsedPage(run).html == expected
        assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.slow
def test_rendering_is_deterministic_across_processes_and_imports_matplotlib_lazily(tmp_path):
    results = create_prediction(has_labels=False), create_epsvm_run()
    (tmp_path / "results").write_bytes(pickle.dumps(results))
    script = """
import pickle, sys
from pathlib import Path
from genesel.report.html import render_page
from genesel.report.writer import create_page
prediction, run = pickle.loads(Path("results").read_bytes())
render_page(create_page(prediction))
assert "matplotlib" not in sys.modules
Path("page").write_bytes(render_page(create_page(run)).encode())
assert "matplotlib.pyplot" not in sys.modules
"""
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "page").read_bytes().decode() == get_parsed_page(results[1]).html


def create_minimal_run():
    return run_quickly(make_cohort(*make_marker_dataset((2, 2))), genesel.GenePanel(n_genes=1))


def create_ct_run_with_missing_values():
    X, y = make_marker_dataset((8, 8, 8), n_genes=12)
    X = (X + 25).mask(X < -1.2, np.inf).mask(X.abs() < 0.1)
    X.loc[y == "A", "g2"] = np.nan
    return run_quickly(
        make_cohort(X, y), genesel.GenePanel(scale="ct", reference_genes=["g11", "g12"])
    )


def create_rank_run_with_integer_classes():
    X, y = make_marker_dataset((8, 8, 8))
    return run_quickly(
        make_cohort(X, y.map({"A": 10, "B": 9, "C": 0})), genesel.GenePanel(rank=True)
    )


def create_leave_one_out_run():
    return run_quickly(make_cohort(*make_marker_dataset((4, 4), n_genes=5)), cv="loo")


@pytest.mark.parametrize(
    "create_run",
    [
        create_minimal_run,
        create_ct_run_with_missing_values,
        create_rank_run_with_integer_classes,
        create_leave_one_out_run,
    ],
)
def test_degenerate_cohort_renders_without_nan(create_run):
    page = ParsedPage(create_run())
    assert {"heatmap", "expression", "pca", "roc"} <= page.figures
    assert not {"nan", "inf", "-inf"} & {*page.text.split(), *page.svg_texts}
    assert not any("nan" in attrs.get("d", "") for _, attrs in page.tags)


@pytest.mark.slow
def test_large_cohort_page_is_under_2_mb_and_reports_truncation():
    X, y = make_marker_dataset([12] * 60, n_genes=520)
    y = pd.Series([f"class {ord(name)}" for name in y], y.index)
    model = genesel.GenePanel(panel=list(X.columns))
    run = run_quickly(make_cohort(X, y), model, cv=np.arange(len(y)) % 2 == 0)
    page = ParsedPage(run)
    assert len(page.html) < 2_000_000
    assert "500 of 520 genes" in page.text
    assert "Training data · 80 of 520 genes · 600 of 720 samples" in page.svg_texts
