"""The held-out primary metric: against references, other methods, sizes and chance."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

from genesel.evaluation.comparison import Comparison
from genesel.evaluation.metrics.formatting import REFERENCE_LABELS, format_interval
from genesel.plot import drawing
from genesel.plot.drawing import HELD_OUT_TITLE
from genesel.plot.estimate_rows import (
    AnyEvaluation,
    get_metric_label,
    list_charted_references,
    list_model_rows,
)
from genesel.plot.inputs import EvaluatedResult, get_evaluation
from genesel.plot.palette import BLUE, DARK_GREY, GREY, LIGHT_GREY, PALE_GREY
from genesel.utils.errors import InputError


def accuracy(result: EvaluatedResult | Comparison, ax: Axes | None = None) -> Axes:
    """The primary metric and its 95% interval, beside chance and the reference models."""
    evaluations = _get_named_evaluations(result)
    first = next(iter(evaluations.values()))
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE)
    rows = [
        (label, metrics.T[first.primary_metric], colour)
        for list_rows, colour in ((list_model_rows, BLUE), (list_charted_references, GREY))
        for label, metrics in list_rows(evaluations)
    ]
    drawing.set_unit_axis(ax.xaxis, f"{get_metric_label(first)}, with 95% interval")
    _draw_forest_plot(ax, rows)
    ax.axvline(first.chance_level, color=GREY, linestyle=":", linewidth=1)
    drawing.draw_text(ax, first.chance_level, len(rows) - 0.62, " chance", ha="left", color=GREY)
    return ax


def differences(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Paired differences in the primary metric. Those whose interval excludes 0 are blue."""
    if not isinstance(comparison, Comparison):
        raise InputError(
            f"comparison must be the result of genesel.compare, not {type(comparison).__name__}."
        )
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE)
    first = next(iter(comparison.results.values()))
    table = comparison.differences.xs(first.primary_metric, level="metric")
    rows = [
        (" \N{MINUS SIGN} ".join(map(str, pair)), row, BLUE if row.low * row.high > 0 else GREY)
        for pair, (_, row) in zip(table.index, table.iterrows(), strict=True)
    ]
    _draw_forest_plot(ax, rows)
    x_limit = 1.1 * np.abs(table.to_numpy()).max()
    ax.axvline(0, color=GREY, linestyle=":", linewidth=1)
    ax.set(
        xlim=(-x_limit, x_limit), xlabel=f"{get_metric_label(first)}: difference, with 95% interval"
    )
    ax.locator_params(axis="x", nbins=6)
    return ax


def size_curve(result: EvaluatedResult | Comparison, ax: Axes | None = None) -> Axes:
    """The primary metric against the maximum panel size, with a 95% band for a single method."""
    evaluations = _get_named_evaluations(result)
    curves = {
        name: value.size_curve for name, value in evaluations.items() if len(value.size_curve)
    }
    if not curves:
        raise InputError("result has no size curve: only the evaluation of a GenePanel has one.")
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE)
    labels, handles = list(curves), []
    for code, curve in enumerate(curves.values()):
        x = np.log2(curve.index.to_numpy(float))
        style = drawing.get_marker_style(code) | drawing.get_line_style(code)
        handles += ax.plot(x, curve["estimate"], markersize=5, **style)
        if len(curves) == 1:
            ax.fill_between(x, curve["low"], curve["high"], color=BLUE, alpha=0.14, linewidth=0)
    first = evaluations[labels[0]]
    references = first.references.xs(first.primary_metric, level="metric")["estimate"]
    for name, line_style in (("all_genes", "--"), ("chance", ":")):
        handles.append(ax.axhline(references[name], color=GREY, linestyle=line_style, linewidth=1))
        labels.append(REFERENCE_LABELS[name])
    sizes = sorted({size for curve in curves.values() for size in curve.index})
    ax.set_xticks(np.log2(sizes), [f"{size:,}" for size in sizes])
    ax.set_xlabel("Maximum number of genes")
    drawing.set_unit_axis(ax.yaxis, get_metric_label(first))
    drawing.draw_legend(ax, handles, labels)
    return ax


def learning_curve(result: EvaluatedResult, ax: Axes | None = None) -> Axes:
    """The primary metric against the number of samples, with a 95% band."""
    evaluation = get_evaluation(result)
    if (curve := evaluation.learning_curve) is None:
        raise InputError("result has no learning curve. Evaluate it with learning_curve=True.")
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE)
    ax.plot(curve.index, curve["estimate"], "o-", color=BLUE, markersize=4, linewidth=1.4)
    ax.fill_between(curve.index, curve["low"], curve["high"], color=BLUE, alpha=0.14, linewidth=0)
    ax.axhline(evaluation.chance_level, color=GREY, linestyle=":", linewidth=1)
    ax.set(xlim=(0, None), xlabel="Samples in the cohort")
    ax.locator_params(axis="x", nbins=5, integer=True)
    drawing.set_unit_axis(ax.yaxis, get_metric_label(evaluation))
    return ax


def permutations(result: EvaluatedResult, ax: Axes | None = None) -> Axes:
    """The null distribution of the primary metric, and its value on the true labels."""
    evaluation = get_evaluation(result)
    if (test := evaluation.permutation) is None:
        raise InputError("result has no permutation test. Evaluate it with permutations above 0.")
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE, f"p = {test.p_value:.2g}")
    histogram = ax.stairs(*np.histogram(test.null, 50, (0, 1)), fill=True, color=LIGHT_GREY)
    observed_line = ax.axvline(test.observed, color=DARK_GREY, linewidth=1.6)
    drawing.set_unit_axis(ax.xaxis, get_metric_label(evaluation))
    ax.set_ylabel("Permutations")
    ax.locator_params(axis="y", nbins=4, integer=True)
    drawing.draw_legend(ax, [observed_line, histogram], ["true labels", "shuffled labels"])
    return ax


def _get_named_evaluations(result: EvaluatedResult | Comparison) -> Mapping[str, AnyEvaluation]:
    return result.results if isinstance(result, Comparison) else {"panel": get_evaluation(result)}


def _draw_forest_plot(ax: Axes, rows: Sequence[tuple[str, pd.Series, str]]) -> None:
    """Draw each (label, interval, colour), with the label on the left and numbers on the right."""
    ax.set(ylim=(len(rows) - 0.4, -0.6), yticks=[])
    ax.spines["left"].set_visible(False)
    drawing.label_rows(ax, range(len(rows)), [label for label, _, _ in rows], max_length=36)
    transform = offset_copy(ax.get_yaxis_transform(), ax.get_figure(root=True), 8, 0, "points")
    for y, (_, interval, colour) in enumerate(rows):
        ax.axhline(y, color=PALE_GREY, linewidth=0.8, zorder=0)
        ax.plot([interval["low"], interval["high"]], [y, y], color=colour, linewidth=2.2)
        ax.plot(interval["estimate"], y, "o", color=colour, markersize=7, markeredgecolor="white")
        drawing.draw_text(ax, 1, y, format_interval(interval), ha="left", transform=transform)
