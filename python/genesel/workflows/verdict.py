"""Whether a model transfers to a new cohort, judged with and without labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genesel.data.matrix import ExpressionMatrix
from genesel.evaluation.metrics.formatting import format_interval
from genesel.evaluation.result import Evaluation
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.model.heads.cox import CoxHead
from genesel.model.panel_model import PanelModel
from genesel.preprocessing.statistics import compute_stratum_means
from genesel.utils.arrays import BoolArray
from genesel.utils.diagnostics import Diagnostic

# A loss of balanced accuracy that moving the thresholds would recover.
_MAX_THRESHOLD_LOSS = 0.1
_MIN_USEFUL_AUC = 0.8
_MIN_COHORT_SIZE, _MIN_TRAINING_SIZE = 5, 10
_MIN_COLLAPSED_SIZE, _COLLAPSED_FRACTION = 10, 0.95


def check_cohort_shift(
    model: PanelModel, matrix: ExpressionMatrix, predicted: NDArray[Any], is_new: BoolArray
) -> list[Diagnostic]:
    """Return a caution if the new samples are offset as a whole, or nearly all get one class."""
    findings, (names, counts) = [], np.unique_counts(predicted[is_new])
    statistics, n_new = model.get_profiles().class_statistics, counts.sum()
    # In a very small training set, selection biases the means by more than the limit allows for.
    if statistics and statistics.sample_count >= _MIN_TRAINING_SIZE and n_new >= _MIN_COHORT_SIZE:
        values = model.compute_panel_values(matrix)[is_new]
        if statistics.detect_shift(values, is_portable=model.normaliser.baseline.is_portable):
            findings.append("The panel's levels in this cohort differ from those in training")
    if n_new >= _MIN_COLLAPSED_SIZE and counts.max() >= _COLLAPSED_FRACTION * n_new:
        name = str(names[counts.argmax()])
        findings.append(f"{counts.max():,} of {n_new:,} new samples are predicted as {name!r}")
    remedy = "If they were measured differently, 'genesel adapt' fits a model for their platform."
    if isinstance(model.head, CoxHead):
        remedy = "If they were measured differently, rely on their ranking alone."
    return [Diagnostic(". ".join([*findings, remedy]))] if findings else []


def build_verdict(validation: Evaluation | SurvivalEvaluation) -> Diagnostic | None:
    """Say whether the ranking of samples transferred, and whether the predictions did."""
    if isinstance(validation, SurvivalEvaluation):
        return _build_survival_verdict(validation)
    auc, accuracy = (validation.metrics.loc[name] for name in ("auc", "balanced_accuracy"))
    if np.isnan(auc["estimate"]):
        return None
    ranking = f"AUC {format_interval(auc)}"
    predictions = f"balanced accuracy {format_interval(accuracy)}"
    if auc["low"] <= 0.5 and auc["estimate"] >= _MIN_USEFUL_AUC:
        return Diagnostic(
            f"Too few samples were scored to show whether the ranking ({ranking}) or the calls "
            f"({predictions}) transferred."
        )
    if auc["low"] <= 0.5:
        return Diagnostic(
            f"The ranking did not clearly transfer ({ranking}), so this cohort gives no support to "
            f"the genes or to the calls ({predictions})."
        )
    is_above_chance = accuracy["low"] > 1 / len(validation.classes)
    if _compute_recentred_accuracy(validation) - accuracy["estimate"] > _MAX_THRESHOLD_LOSS:
        return Diagnostic(
            f"The ranking transferred ({ranking}), but the calls did not ({predictions}): the "
            "genes work here, and the threshold is misplaced. 'genesel adapt' moves it, best with "
            "a few labelled samples."
        )
    if not is_above_chance:
        return Diagnostic(
            f"The ranking transferred ({ranking}); the calls are not clearly better than chance "
            f"({predictions})."
        )
    return Diagnostic(f"The ranking transferred ({ranking}), and so did the calls ({predictions}).")


def _build_survival_verdict(validation: SurvivalEvaluation) -> Diagnostic | None:
    concordance, ratio = (validation.metrics.loc[k] for k in ("concordance", "observed_expected"))
    if np.isnan(concordance["estimate"]):
        return None
    ranking = f"concordance {format_interval(concordance)}"
    if concordance["low"] <= 0.5:
        return Diagnostic(f"The ranking did not clearly transfer ({ranking}).")
    events = f"observed / expected events {format_interval(ratio)}"
    if np.isnan(ratio["estimate"]):
        probabilities = "could not be checked at the horizon. Check the unit of the times"
    elif ratio["low"] <= 1 <= ratio["high"]:
        probabilities = f"agree with the events ({events})"
    else:
        probabilities = f"are too {'high' if ratio['low'] > 1 else 'low'} here ({events})"
    return Diagnostic(
        f"The ranking transferred ({ranking}). The survival probabilities {probabilities}."
    )


def _compute_recentred_accuracy(validation: Evaluation) -> float:
    """Return the balanced accuracy with each class's score centred, using the labels."""
    codes, y = np.unique_inverse(validation.y)
    scores = np.log(validation.pooled.scores[:, codes].clip(min=np.finfo(float).tiny))
    is_correct = (scores - compute_stratum_means(scores, y).mean(axis=0)).argmax(axis=1) == y
    return float((np.bincount(y, is_correct) / np.bincount(y)).mean())
