"""Sentences for the methods section of a paper: the TRIPOD+AI items that the software can know."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from genesel.data.outcomes import ClassOutcome
from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.metrics.intervals import CROSS_VALIDATION_INFLATION
from genesel.evaluation.result import Evaluation
from genesel.methods.registry import METHODS
from genesel.panel.estimator import GenePanel
from genesel.panel.survival import SurvivalPanel
from genesel.plot.estimate_rows import AnyEvaluation
from genesel.report.pages import common
from genesel.report.pages.common import join_phrases
from genesel.utils.formatting import format_count

_SCALE_DESCRIPTIONS = {
    "counts": "Counts were transformed to log2(count + 1)",
    "linear": "Intensities were transformed with a generalised logarithm (base 2)",
    "log": "Values were taken to be on a log scale",
    "ct": "Ct values were negated, with undetected wells set one cycle past the last detection",
}


def describe_method(name: str) -> str:
    return f"{METHODS[name].description} ({name})" if name in METHODS else name


def describe_cohort(outcome: ClassOutcome, n_genes: int) -> str:
    data = f"The data were {format_count(n_genes, 'gene')} in {len(outcome.codes):,} samples"
    if isinstance(outcome, SurvivalOutcome):
        counts = outcome.summarise()
        return (
            f"{data} with {counts['n_events']:,} events. The median time to an event or to "
            f"censoring was {counts['median_time']:,g}, and the horizon {outcome.horizon:,g}."
        )
    sizes = zip(outcome.classes, np.bincount(outcome.codes), strict=False)
    classes = join_phrases([f"{name} (n = {size:,})" for name, size in sizes])
    return f"{data} of {len(outcome.classes)} classes: {classes}."


def describe_predictors(model: GenePanel) -> Iterator[str]:
    baseline = model.model_.normaliser.baseline
    steps = baseline.describe()
    if not baseline.is_scale_free:
        steps = f"{_SCALE_DESCRIPTIONS[model.scale_]}; {steps}"
    yield f"{steps[0].upper()}{steps[1:]}."
    if not baseline.is_portable:
        yield (
            "Each gene was then standardised by its training mean and standard deviation, and any "
            "missing value was replaced by a constant learnt in training."
        )
    if variables := common.list_clinical_variables(model):
        yield (
            f"Every model also took {variables}, with the training mean for a missing value or an "
            "unseen category, and genes were judged by what they added."
        )


def describe_selection(settings: dict[str, Any], *, is_survival: bool) -> Iterator[str]:
    if settings.get("candidates"):
        yield "Only the genes of a given list of candidates were used."
    if anova_p := settings.get("anova_p"):
        yield f"Only genes with an ANOVA p-value of at most {anova_p:g} were searched."
    if settings["panel"]:
        yield (
            f"The {format_count(len(settings['panel']), 'gene')} of the panel were given in "
            f"advance, and fitted with the method {settings['method']}."
        )
    else:
        limit = settings["n_genes"] or settings["method_settings"].get("n_genes")
        size = (
            f"limited to {format_count(limit, 'gene')}" if limit else "chosen on training samples"
        )
        method = describe_method(settings["method"])
        if is_survival:
            method = f"a forward search for a survival outcome ({settings['method']})"
        yield f"Genes were selected by {method}; the panel's size was {size}."
    for name, verb in (("include", "forced into"), ("exclude", "barred from")):
        if settings[name]:
            yield f"{format_count(len(settings[name]), 'gene')} had been {verb} the panel."


def describe_outputs(model: GenePanel) -> Iterator[str]:
    if isinstance(model, SurvivalPanel):
        yield (
            "A Cox model with Efron's method for ties gave a risk score. Its baseline hazard, and "
            "the cut-off between two risk groups, were those of training."
        )
    elif model.model_.class_proportions is not None:
        yield (
            "Class imbalance was handled by giving probabilities at equal class proportions, and "
            "each sample was assigned its most probable class. Risks at a prevalence followed by "
            "Bayes' rule."
        )
    if model.threshold_ is not None:
        yield (
            f"A threshold for {model.positive} was set on inner folds, to aim at a specificity of "
            f"{model.settings_['specificity']:g}."
        )


def describe_validation(evaluation: AnyEvaluation) -> Iterator[str]:
    groups, grouping = evaluation.groups, ""
    if groups is not None and (n_groups := len(np.unique(groups))) < len(groups):
        grouping = f", with each of {n_groups:,} groups of related or duplicate samples kept whole"
    yield (
        f"Performance was estimated by {evaluation.scheme}{grouping}; the whole fit, with any "
        "tuning, was redone within each training set."
    )
    if evaluation.has_given_genes:
        yield "The choice of the given genes was outside this estimate."
    if evaluation.n_unscored:
        samples = format_count(evaluation.n_unscored, "sample")
        yield f"{samples} had served to choose those genes, and were used for training only."
    if evaluation.cohort_metrics is not None:
        yield (
            f"The samples came from {len(evaluation.cohort_metrics)} cohorts, joined on their "
            "shared genes, and each cohort was also held out in turn."
        )
    yield from describe_metrics(evaluation)
    yield "Ridge regression on all genes served as a reference."
    if evaluation.added_value is not None:
        yield (
            "The gain from the genes was paired by sample against a model of "
            f"{join_phrases(evaluation.variable_names)} alone."
        )
    if evaluation.learning_curve is not None:
        yield "A learning curve was estimated on subsets of the training samples."
    if evaluation.permutation:
        permutations = format_count(len(evaluation.permutation.null), "permutation")
        yield f"The whole estimate was repeated on {permutations} of the labels."


def describe_metrics(evaluation: AnyEvaluation) -> Iterator[str]:
    if (batch := evaluation.batch) is not None:
        levels = format_count(batch.nunique(), "level")
        yield f"Samples were compared within the {levels} of {batch.name!r}, taken as batches."
    if not isinstance(evaluation, Evaluation):
        yield (
            "Discrimination was measured by Harrell's and Uno's concordance and by the AUC at the "
            "horizon, and calibration by its slope and by observed over expected events."
        )
        return
    inflation = f", divided by {CROSS_VALIDATION_INFLATION:g} because training sets overlap"
    yield (
        "Discrimination was measured by balanced accuracy and AUC. The 95% intervals of accuracy "
        "are Clopper-Pearson intervals on the effective sample size"
        f"{inflation if len(evaluation.folds) > 1 else ''}."
    )
    if (proportions := evaluation.class_proportions) is not None:
        utility = "" if evaluation.decision_curve is None else " and net benefit"
        prevalence = common.describe_prevalence(evaluation.classes.tolist(), proportions.tolist())
        yield f"Risks were assessed for calibration{utility} in a population of {prevalence}."
    if evaluation.factors is not None:
        factors = join_phrases(list(evaluation.factors.columns))
        yield f"Association with class, and accuracy by subgroup, were assessed for {factors}."


def describe_headline(evaluation: AnyEvaluation) -> str:
    metric = common.format_metric_name(evaluation.primary_metric)
    estimate = common.format_estimate(evaluation.headline)
    return f"By {evaluation.headline_scheme}, {metric} was {estimate}."


def describe_frozen_model(model: GenePanel) -> str:
    genes, method = format_count(len(model.genes_), "gene"), model.settings_["method"]
    method = method if isinstance(model, SurvivalPanel) else describe_method(method)
    text = f"The frozen model, of {genes}, was built by {method}"
    if adapted := model.settings_.get("adapted"):
        text += (
            f", and adapted to another platform with {adapted['n_samples']:,} samples, of which "
            f"{adapted['n_labelled']:,} were labelled"
        )
    return f"{text}."
