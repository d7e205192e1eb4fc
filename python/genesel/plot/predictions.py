"""Predictions for held-out samples: confusion, ROC, calibration and net benefit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genesel.evaluation.metrics.ranking import FALSE_POSITIVE_RATES
from genesel.evaluation.result import Evaluation
from genesel.plot import drawing
from genesel.plot.drawing import HELD_OUT_TITLE
from genesel.plot.inputs import EvaluatedResult, get_class_evaluation
from genesel.plot.palette import BLUE, DARK_GREY, GREY, ORANGE
from genesel.utils.errors import InputError
from genesel.utils.formatting import truncate_name

_MIN_LABELLED_CELL_POINTS = 15
_MAX_CURVES_WITH_INTERVALS = 4
_DECISION_CURVES = (
    ("panel", "panel", "-", BLUE),
    ("covariates_only", "covariates only", "-.", ORANGE),
    ("treat_all", "treat all", "--", GREY),
    ("treat_none", "treat none", ":", GREY),
)


def confusion(result: EvaluatedResult, ax: Axes | None = None) -> Axes:
    """Samples by true and predicted class, averaged over repeats and shaded by row fraction."""
    evaluation = get_class_evaluation(result)
    counts, classes = evaluation.confusion.to_numpy(), list(evaluation.classes)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE, "rows are true classes", has_frame=False)
    ax.imshow(fractions, cmap="Blues", vmin=0, vmax=1.15, aspect="auto", interpolation="none")
    if min(drawing.get_size_in_points(ax)) / len(classes) >= _MIN_LABELLED_CELL_POINTS:
        for row, column in np.argwhere(counts > 0).tolist():
            count = counts[row, column]
            text = f"{count:.{0 if count >= 100 else 1}f}".removesuffix(".0")
            colour = "white" if fractions[row, column] > 0.6 else DARK_GREY
            drawing.draw_text(ax, column, row, text, color=colour)
    drawing.label_rows(ax, range(len(classes)), classes, max_length=20)
    drawing.label_columns(ax, np.arange(len(classes)), classes)
    return ax


def roc(result: EvaluatedResult, ax: Axes | None = None) -> Axes:
    """The one-against-all ROC curve of each class. Two classes have a single curve."""
    evaluation = get_class_evaluation(result)
    if not (curves := evaluation.roc_curves):
        raise InputError("result must have held-out samples of two classes for an ROC curve.")
    curves = {code: curves[code] for code in _list_curve_codes(evaluation) if code in curves}
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE)
    drawing.draw_diagonal(ax)
    lines = []
    for code, curve in curves.items():
        style = drawing.get_line_style(code)
        if len(curves) == 1:
            style["linestyle"] = "-"
        lines += ax.plot(FALSE_POSITIVE_RATES, curve, **style)
    drawing.set_unit_axis(ax.xaxis, "1 \N{MINUS SIGN} specificity")
    drawing.set_unit_axis(ax.yaxis, "Sensitivity")
    drawing.draw_legend(ax, lines, list(evaluation.classes[list(curves)]))
    return ax


def calibration(result: EvaluatedResult, ax: Axes | None = None) -> Axes:
    """Each class's observed proportion in bins of its risk, with 95% intervals.

    Two classes have a single curve. A model without risks shows accuracy against probability.
    """
    evaluation = get_class_evaluation(result)
    if (table := evaluation.risk_calibration) is not None:
        codes = [k for k in _list_curve_codes(evaluation) if evaluation.classes[k] in table.index]
        curves = {code: pd.DataFrame(table.loc[evaluation.classes[code]]) for code in codes}
        x_label, y_label = "Predicted risk", "Observed proportion"
    elif len(evaluation.calibration):
        curves = {0: evaluation.calibration.rename(columns={"confidence": "risk"})}
        x_label, y_label = "Predicted probability", "Proportion correct"
    else:
        raise InputError("result has no calibration, because its model gives no probabilities.")
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE)
    drawing.draw_diagonal(ax)
    lines = []
    for code, curve in curves.items():
        x, style = curve["risk"], drawing.get_marker_style(code) | drawing.get_line_style(code)
        if len(curves) <= _MAX_CURVES_WITH_INTERVALS:
            colour = style["color"]
            drawing.draw_segments(ax, x, curve["low"], x, curve["high"], color=colour, alpha=0.3)
        style |= {"linestyle": "-", "linewidth": 0.8, "markersize": 5}
        lines += ax.plot(x, curve["estimate"], clip_on=False, **style)
    drawing.set_unit_axis(ax.xaxis, x_label)
    drawing.set_unit_axis(ax.yaxis, y_label)
    if table is not None:
        drawing.draw_legend(ax, lines, list(evaluation.classes[list(curves)]))
    return ax


def decision_curve(result: EvaluatedResult, ax: Axes | None = None) -> Axes:
    """The net benefit of treating above each risk, beside treating everyone and nobody."""
    evaluation = get_class_evaluation(result)
    if (table := evaluation.decision_curve) is None:
        raise InputError("result must have held-out risks of two classes for a decision curve.")
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE)
    table = table.assign(treat_none=0.0)
    curves = [curve for curve in _DECISION_CURVES if curve[0] in table]
    lines = [
        ax.plot(table.index, table[column], line_style, color=colour, linewidth=1.4)[0]
        for column, _, line_style, colour in curves
    ]
    max_benefit = max(table.to_numpy().max(), 1e-3)
    name = truncate_name(evaluation.classes[evaluation.decision_class])
    drawing.set_unit_axis(ax.xaxis, f"Threshold on the risk of {name}")
    ax.set(ylim=(-0.15 * max_benefit, 1.1 * max_benefit), ylabel="Net benefit")
    ax.locator_params(axis="y", nbins=5)
    drawing.draw_legend(ax, lines, [label for _, label, _, _ in curves])
    return ax


def _list_curve_codes(evaluation: Evaluation) -> list[int]:
    """Return the classes that get a curve. With two, one curve determines the other."""
    n_classes = len(evaluation.classes)
    return [evaluation.decision_class] if n_classes == 2 else list(range(n_classes))
