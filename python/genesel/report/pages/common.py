"""The opening sentences and the figures that several pages share."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from genesel import plot
from genesel.evaluation.metrics.formatting import format_interval
from genesel.evaluation.result import Evaluation
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.panel.estimator import GenePanel
from genesel.plot import estimate_rows
from genesel.plot.estimate_rows import AnyEvaluation
from genesel.report.pages.base import Figures
from genesel.utils.formatting import truncate_name

_MAX_NAME_LENGTH = 30
_MAX_LIST_ITEMS = 6


def shorten_name(name: object) -> str:
    return truncate_name(name, _MAX_NAME_LENGTH)


def join_phrases(phrases: Sequence[str]) -> str:
    """Return text such as "a, b and c". A long list ends in, for example, "and 5 more"."""
    if len(phrases) > _MAX_LIST_ITEMS + 1:
        phrases = [*phrases[:_MAX_LIST_ITEMS], f"{len(phrases) - _MAX_LIST_ITEMS:,} more"]
    return " and ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))


def format_metric_name(metric: str) -> str:
    return metric.replace("_", " ")


def format_estimate(interval: Any) -> str:
    return format_interval(interval).replace("(", "(95% interval ")


def format_risk(risk: float) -> str:
    """Format a probability as a percentage that never claims certainty."""
    if math.isnan(risk):
        return "n/a"
    if not 0.001 <= risk < 0.995:
        return "<0.1%" if risk < 0.001 else ">99%"
    return f"{risk:.{1 if risk < 0.095 else 0}%}"


def format_prevalence(proportion: float) -> str:
    return f"{100 * proportion:.{6 if proportion > 0.985 else 2}g}%"


def describe_prevalence(classes: Sequence[Any], proportions: Sequence[float]) -> str:
    pairs = zip(classes, map(format_prevalence, proportions), strict=True)
    return join_phrases([f"{value} {shorten_name(name)}" for name, value in pairs])


def list_clinical_variables(model: GenePanel) -> str:
    clinical = model.model_.clinical
    return join_phrases(list(dict.fromkeys(clinical.variables))) if clinical else ""


def is_above_chance(evaluation: AnyEvaluation) -> bool:
    return bool(evaluation.headline["low"] > evaluation.chance_level)


def describe_estimate(evaluation: AnyEvaluation, setting: str) -> Iterator[str]:
    """Yield the opening of a page. `setting` says which samples were scored."""
    metric = format_metric_name(evaluation.primary_metric)
    estimate = format_estimate(evaluation.headline)
    if evaluation.cohort_metrics is not None:
        yield (
            f"With each of {len(evaluation.cohort_metrics)} cohorts held out in turn, {metric} is "
            f"{estimate}. Within cohorts it is "
            f"{evaluation.metrics['estimate'][evaluation.primary_metric]:.2f}."
        )
    else:
        within = "" if evaluation.batch is None else " within batches"
        yield f"{setting}, {metric}{within} is {estimate}."
    yield describe_references(evaluation)
    if isinstance(evaluation, SurvivalEvaluation):
        if not math.isnan(evaluation.hazard_ratio["estimate"]):
            ratio = format_interval(evaluation.hazard_ratio)
            yield f"The hazard ratio of high to low risk is {ratio}."
    elif isinstance(evaluation, Evaluation) and (screening := evaluation.screening) is not None:
        yield (
            f"As a screen for {shorten_name(evaluation.classes[evaluation.positive])}, it has a "
            f"sensitivity of {format_interval(screening.T['sensitivity'])} and a specificity of "
            f"{format_interval(screening.T['specificity'])}."
        )
    if evaluation.added_value is not None and not evaluation.added_value["low"] > 0:
        yield describe_added_value(evaluation)


def describe_references(evaluation: AnyEvaluation) -> str:
    estimates = evaluation.references.xs(evaluation.primary_metric, level="metric")["estimate"]
    text = f"Guessing gives {evaluation.chance_level:.2f}"
    if "all_genes" in estimates.index:
        text += f", and a model on all genes gives {estimates['all_genes']:.2f}"
        text += " within cohorts" * estimate_rows.holds_out_cohorts(evaluation)
    return f"{text}."


def describe_added_value(evaluation: AnyEvaluation) -> str:
    gain: pd.Series = evaluation.added_value
    variables = join_phrases([shorten_name(name) for name in evaluation.variable_names])
    finding = "add to" if gain["low"] > 0 else "add nothing clear to"
    metric = "AUC" if isinstance(evaluation, Evaluation) else "concordance"
    return f"The genes {finding} {variables}: the gain in {metric} is {format_interval(gain)}."


def draw_accuracy_figure(figures: Figures, result: Any, evaluations: Any) -> None:
    row_count = len(estimate_rows.list_charted_references(evaluations))
    row_count += len(estimate_rows.list_model_rows(evaluations))
    figures.add_figure(plot.accuracy, result, 400, 21 * row_count + 12)


def draw_evaluation_figures(evaluation: AnyEvaluation | None) -> Figures:
    figures = Figures()
    if evaluation is None:
        return figures
    draw_accuracy_figure(figures, evaluation, {"": evaluation})
    charts = {"size_curve": len(evaluation.size_curve) > 0}
    charts["learning_curve"] = evaluation.learning_curve is not None
    if isinstance(evaluation, Evaluation):
        side_length = min(max(21 * len(evaluation.classes), 170), 480)
        figures.add_figure(plot.confusion, evaluation, side_length, side_length)
        charts["roc"] = not math.isnan(evaluation.metrics["estimate"]["auc"])
        charts["calibration"] = len(evaluation.calibration) > 0
        charts["decision_curve"] = evaluation.decision_curve is not None
    elif isinstance(evaluation, SurvivalEvaluation):
        figures.add_figure(plot.kaplan_meier, evaluation, 480, 190)
        charts["survival_calibration"] = len(evaluation.calibration) > 0
    for name in filter(charts.get, charts):
        figures.add_figure(getattr(plot, name), evaluation, 190, 170)
    if evaluation.permutation:
        figures.add_figure(plot.permutations, evaluation, 190, 110)
    return figures
