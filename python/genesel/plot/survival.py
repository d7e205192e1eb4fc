"""Held-out survival: Kaplan-Meier curves of the risk groups, and calibration at the horizon."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from genesel.evaluation.metrics.formatting import format_interval
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.model.heads.cox import RISK_GROUPS
from genesel.plot import drawing
from genesel.plot.drawing import HELD_OUT_TITLE
from genesel.plot.inputs import get_evaluation
from genesel.plot.palette import BLUE, GREY
from genesel.utils.errors import InputError

_MAX_CENSORING_MARKS = 300
_LINE_HEIGHT = 12


def kaplan_meier(result: Any, ax: Axes | None = None) -> Axes:
    """Survival of the held-out risk groups, with 95% bands, numbers at risk and hazard ratio."""
    evaluation = _get_survival_evaluation(result)
    ratio = f"hazard ratio {format_interval(evaluation.hazard_ratio)}"
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE, ratio)
    predictions, handles, labels = evaluation.predictions, [], []
    max_time = predictions["time"].max() or 1
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, max_time))
    ticks = ticks[(ticks >= 0) & (ticks <= max_time)]

    def draw_table_row(line: int, cells: Any, **style: Any) -> None:
        offset, figure = -32 - _LINE_HEIGHT * line, ax.get_figure(root=True)
        transform = offset_copy(ax.get_xaxis_transform(), figure, 0, offset, "points")
        for x, text in cells:
            drawing.draw_text(ax, x, 0, text, transform=transform, **style)

    draw_table_row(1, [(0, "Number at risk")], ha="left", color=GREY)
    for line, group in enumerate(evaluation.risk_groups.index, start=2):
        curve, style = evaluation.survival_curves.loc[group], _get_group_style(group)
        times = np.append(0, curve.index)
        estimate, low, high = (np.append(1, curve[name]) for name in ("estimate", "low", "high"))
        handles += ax.plot(times, estimate, drawstyle="steps-post", **style)
        labels.append(f"{group} risk")
        ax.fill_between(times, low, high, step="post", color=style["color"], alpha=0.14, lw=0)
        members = predictions[predictions["risk_group"] == group]
        censored = members["time"][~members["event"]].unique()
        if len(censored) <= _MAX_CENSORING_MARKS:
            y = curve["estimate"][censored]
            drawing.draw_segments(
                ax, censored, y - 0.012, censored, y + 0.012, color=style["color"], linewidth=0.8
            )
        counts = [(tick, f"{(members['time'] >= tick).sum():,}") for tick in ticks]
        draw_table_row(line, counts, color=style["color"])
        draw_table_row(line, [(1.06 * max_time, labels[-1])], ha="left", color=style["color"])
    ax.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    ax.set(xlim=(0, 1.02 * max_time), xlabel="Time")
    drawing.set_unit_axis(ax.yaxis, "Probability of no event")
    drawing.draw_legend(ax, handles, labels)
    return ax


def survival_calibration(result: Any, ax: Axes | None = None) -> Axes:
    """The observed against the predicted probability of an event by the horizon."""
    evaluation = _get_survival_evaluation(result)
    ax = drawing.prepare_axes(ax, HELD_OUT_TITLE, f"events by time {evaluation.horizon:,.4g}")
    table = evaluation.calibration
    drawing.draw_diagonal(ax)
    drawing.draw_segments(ax, table["risk"], table["low"], table["risk"], table["high"], color=BLUE)
    ax.plot(table["risk"], table["estimate"], "o", color=BLUE, markeredgecolor="white")
    drawing.set_unit_axis(ax.xaxis, "Predicted probability")
    drawing.set_unit_axis(ax.yaxis, "Observed, with 95% interval")
    return ax


def _get_group_style(group: str) -> dict[str, Any]:
    return drawing.get_line_style(RISK_GROUPS.tolist().index(group))


def _get_survival_evaluation(result: Any) -> SurvivalEvaluation:
    evaluation = result if isinstance(result, SurvivalEvaluation) else get_evaluation(result)
    if not isinstance(evaluation, SurvivalEvaluation):
        raise InputError("result has classes. This figure needs the result of a SurvivalPanel.")
    return evaluation
