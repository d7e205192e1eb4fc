import gc
import io
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, roc_curve
from sklearn.neighbors import KNeighborsClassifier

import genesel
from genesel import plot
from genesel.evaluation.metrics.ranking import FALSE_POSITIVE_RATES
from genesel.panel.table import summarise_by_gene
from genesel.plot import inputs
from genesel.utils.formatting import truncate_name
from support.datasets import make_cohort, make_marker_dataset
from support.fixtures import (
    create_comparison,
    create_epsvm_run,
    create_linear_run,
    create_prediction,
    create_survival_run,
    create_swarm_run,
    run_quickly,
)

RESULT_FACTORIES = {
    **dict.fromkeys(["gcs_by_cluster", "convergence", "ranking_agreement"], create_swarm_run),
    **dict.fromkeys(["decision_curve", "learning_curve"], create_linear_run),
    **dict.fromkeys(["kaplan_meier", "survival_calibration"], create_survival_run),
    "differences": create_comparison,
}


def run_unnormalised(cohort, **parameters):
    return run_quickly(cohort, genesel.GenePanel(normalise="none", **parameters))


def create_axes():
    return Figure(layout="constrained").add_subplot()


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", plot.__all__)
def test_figure_draws_on_ax_and_saves_as_pdf_and_svg(name):
    result = RESULT_FACTORIES.get(name, create_epsvm_run)()
    ax = Figure().add_subplot()
    assert getattr(plot, name)(result, ax) is ax
    assert ax.get_title("left").startswith(("Training data", "Held-out samples"))
    for file_format, signature in (("pdf", b"%PDF"), ("svg", b"<?xml")):
        ax.figure.savefig(file := io.BytesIO(), format=file_format)
        assert file.getvalue().startswith(signature)


def test_ax_defaults_to_the_current_pyplot_axes():
    from matplotlib import pyplot

    assert plot.roc(create_swarm_run().evaluation) is pyplot.gca()
    pyplot.close()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda ax: plot.heatmap(create_epsvm_run().evaluation, ax), "genesel.run"),
        (lambda ax: plot.heatmap(create_epsvm_run(), ax, genes=["absent"]), "'absent'"),
        (lambda ax: plot.expression(create_epsvm_run(), ax, genes=[]), "at least one"),
        (lambda ax: plot.class_pca(create_epsvm_run(), ax, classes=["absent"]), "among"),
        (lambda ax: plot.roc(create_prediction(has_labels=False), ax), "with labels"),
        (lambda ax: plot.roc(create_comparison(), ax), "one of its"),
        (lambda ax: plot.roc(create_survival_run(), ax), "survival"),
        (lambda ax: plot.decision_curve(create_epsvm_run(), ax), "two classes"),
        (lambda ax: plot.learning_curve(create_epsvm_run(), ax), "learning_curve=True"),
        (lambda ax: plot.differences(create_epsvm_run(), ax), "compare"),
        (lambda ax: plot.permutations(create_swarm_run(), ax), "no permutation"),
        (lambda ax: plot.convergence(create_epsvm_run(), ax), "swarm"),
    ],
)
def test_inapplicable_figure_raises_input_error(draw, message):
    with pytest.raises(genesel.InputError, match=message):
        draw(create_axes())


@pytest.mark.parametrize(("class_size", "n_genes"), [(15, 200), (100, 30)])
def test_pca_matches_svd(class_size, n_genes):
    X, y = make_marker_dataset((class_size, class_size), n_genes=n_genes)
    ax = plot.pca(run_unnormalised(make_cohort(X, y)), create_axes(), all_genes=True)
    left, singular_values, _ = np.linalg.svd((X - X.mean()) / X.std(ddof=0), full_matrices=False)
    scores = np.vstack([line.get_xydata() for line in ax.lines])
    np.testing.assert_allclose(np.abs(scores), np.abs(left * singular_values)[:, :2], atol=1e-3)
    fractions = singular_values**2 / (singular_values**2).sum()
    assert ax.get_xlabel() == f"PC1 ({fractions[0]:.0%})"
    assert ax.get_ylabel() == f"PC2 ({fractions[1]:.0%})"


def test_roc_matches_scikit_learn_with_ties():
    X, y = make_marker_dataset((41, 41), n_genes=3, shift=1)
    is_test = np.arange(len(y)) % 2 == 0
    evaluation = genesel.evaluate(KNeighborsClassifier(), X, y, cv=is_test, n_jobs=1)
    false_positive_rates, true_positive_rates, _ = roc_curve(
        y[is_test] == "B", evaluation.predictions["p_B"]
    )
    expected = np.interp(FALSE_POSITIVE_RATES, false_positive_rates, true_positive_rates)
    (curve,) = plot.roc(evaluation, create_axes()).lines[1:]
    is_drawn = ~np.isnan(curve.get_ydata())
    assert 1 / 41 <= FALSE_POSITIVE_RATES[is_drawn][0] < 0.2
    np.testing.assert_allclose(curve.get_ydata()[is_drawn], expected[is_drawn], atol=1e-6)


def test_calibration_has_a_curve_of_risks_per_class():
    evaluation = create_epsvm_run().evaluation
    curves = [
        line
        for line in plot.calibration(evaluation, create_axes()).lines
        if line.get_marker() != "None"
    ]
    for name, curve in zip(evaluation.classes, curves, strict=True):
        expected = evaluation.risk_calibration.loc[name, ["risk", "estimate"]]
        np.testing.assert_array_equal(curve.get_xydata(), expected)


def test_confusion_has_true_classes_in_rows():
    prediction = create_prediction(has_labels=True).validation.predictions
    expected = confusion_matrix(prediction["true"], prediction["predicted"], normalize="true")
    assert not np.allclose(expected, expected.T)
    image = plot.confusion(create_prediction(has_labels=True), create_axes()).images[0]
    np.testing.assert_allclose(image.get_array(), expected)


def test_heatmap_has_requested_genes_and_sorts_samples_by_class():
    X, y = make_marker_dataset((6, 6, 6))
    X = X.sample(frac=1, random_state=0)
    run = run_unnormalised(make_cohort(X, y[X.index], {"g2": "MYC"}), panel=["g1", "g2"])
    ax = plot.heatmap(run, create_axes(), genes=["MYC", "g1"])
    expected = X.loc[y[X.index].sort_values(kind="stable").index, ["g2", "g1"]]
    expected = (expected - expected.mean()) / expected.std(ddof=0)
    np.testing.assert_allclose(ax.images[0].get_array(), expected.T, atol=1e-5)
    assert [text.get_text() for text in ax.texts] == ["MYC", "g1", "A", "B", "C"]


def test_expression_draws_quartiles_and_samples():
    X, y = make_marker_dataset((9, 8))
    X.loc["s1", "g1"] = np.nan
    ax = plot.expression(run_unnormalised(make_cohort(X, y)), create_axes(), genes=["g1"])
    box, dots, median = (line.get_ydata()[:-1] for line in ax.lines[:3])
    values = np.sort(X.loc[y == "A", "g1"].dropna())
    to_value = np.poly1d(np.polyfit(dots[::3][: len(values)], values, 1))
    np.testing.assert_allclose(to_value(dots[::3][: len(values)]), values, atol=1e-6)
    np.testing.assert_allclose(
        to_value([box[0], median[0], box[1]]), np.quantile(values, [0.25, 0.5, 0.75]), atol=1e-6
    )


def test_gene_positions_are_input_columns():
    run = create_epsvm_run()
    marker_lines = [
        line
        for line in plot.gene_positions(run, create_axes()).lines
        if line.get_marker() != "None"
    ]
    for line, genes in zip(marker_lines, run.model.class_genes_.values(), strict=True):
        assert list(run.cohort.X.columns[line.get_xdata() - 1]) == genes


def test_large_matrix_is_subsampled_without_a_copy_and_small_classes_are_complete(monkeypatch):
    run = run_unnormalised(
        make_cohort(*make_marker_dataset((700, 5), n_genes=6000)), panel=["g1", "g2"]
    )
    monkeypatch.setattr(inputs, "SUBSAMPLED_VALUE_COUNT", 60_000)
    tracemalloc.start()
    ax = plot.pca(run, create_axes(), all_genes=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < run.cohort.X.to_numpy().nbytes / 2
    assert ax.get_title("left") == "Training data · 100 of 6,000 genes · 600 of 705 samples"
    assert [len(line.get_xdata()) for line in ax.lines] == [595, 5]


def test_view_cache_does_not_retain_the_run():
    run = run_quickly(make_cohort(*make_marker_dataset()))
    plot.pca(run, create_axes(), all_genes=True)
    reference = weakref.ref(run)
    del run
    gc.collect()
    assert reference() is None


def test_probes_of_one_symbol_have_distinct_labels():
    panel = {"gene": ["1", "2", "3", "4"], "symbol": ["MYC", "MYC", "", "FOS"]}
    table = pd.DataFrame(panel | {"class": "A", "log2_fold_change": 1.0})
    assert list(summarise_by_gene(table)["label"]) == ["MYC (1)", "MYC (2)", "3", "FOS"]


def test_truncated_name_keeps_both_ends():
    assert truncate_name("ENSG" + "0" * 30 + "141510", 18) == "ENSG0000000…141510"
