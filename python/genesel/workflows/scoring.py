"""The outputs and the known outcomes of new samples, for each type of model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genesel.data.identifiers import ABSENT
from genesel.data.labels import normalise_label
from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.survival import SurvivalOutcome, check_horizon, parse_survival_table
from genesel.evaluation.fold_result import FoldOutputs
from genesel.evaluation.metrics.survival import build_outputs, tabulate_outputs
from genesel.evaluation.result import tabulate_probabilities
from genesel.model.heads.cox import RISK_GROUPS
from genesel.model.input_checks import PreparedInput
from genesel.model.risks import Prevalence, resolve_prevalence
from genesel.panel.estimator import GenePanel
from genesel.panel.survival import compute_risk_scores, get_cox_head
from genesel.utils.arrays import BoolArray, IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.validation import check_fraction

NO_CALL = "no call"


@dataclass(frozen=True, eq=False)
class ScoredSamples:
    table: pd.DataFrame
    outputs: FoldOutputs
    predicted_names: NDArray[Any]
    """The classes or risk groups that `outputs.predicted` indexes."""
    no_call_reasons: NDArray[Any]
    outcome: ClassOutcome | None = None
    """It is meaningful where `is_labelled` is true."""
    is_labelled: BoolArray | bool = False
    prevalence: pd.Series | None = None
    validation_fields: dict[str, Any] = field(default_factory=dict)
    cautions: Sequence[Diagnostic] = ()
    horizon: float | None = None


def score_classes(
    model: GenePanel,
    prepared: PreparedInput,
    matrix: ExpressionMatrix,
    y: Any,
    min_probability: float | None = None,
    prevalence: Prevalence = None,
) -> ScoredSamples:
    fitted, classes = model.model_, model.classes_
    has_risks = (proportions := fitted.class_proportions) is not None
    if proportions is None:
        proportions = np.full(len(classes), 1 / len(classes))
    proportions = resolve_prevalence(prevalence, classes, proportions, fitted.positive)
    risk_proportions = proportions if has_risks else None
    probabilities = fitted.compute_probabilities(prepared.matrix)
    table = tabulate_probabilities(probabilities, classes, matrix.samples, risk_proportions)
    reasons = prepared.no_call_reasons.to_numpy(copy=True)
    is_poor = reasons != ""
    table.loc[is_poor, table.columns[1 + len(classes) :]] = np.nan
    if min_probability is not None:
        check_fraction("min_probability", min_probability)
        is_uncertain = probabilities.max(axis=1) < min_probability
        reasons[is_uncertain & ~is_poor] = f"probability below {min_probability:g}"
    if min_probability is not None or is_poor.any():
        if NO_CALL in classes.tolist():
            raise InputError(
                t"A class named {NO_CALL!r} cannot be told from poor samples, nor be used with "
                t"{Parameter('min_probability')}. Rename it."
            )
        table["predicted"] = table["predicted"].astype(object).where(reasons == "", NO_CALL)

    codes = np.full(len(table), ABSENT)
    cautions: list[Diagnostic] = []
    if y is not None:
        table["true"] = np.asarray(matrix.align_to_samples(y, "y"), dtype=object)
        codes = encode_labels(table["true"], classes, cautions)
        table["true"] = table["true"].where(codes == ABSENT, classes[codes])
    is_positive = None
    if fitted.threshold is not None:
        is_positive = probabilities[:, fitted.positive] > fitted.threshold
        table["screen"] = np.select([is_poor, is_positive], [NO_CALL, "positive"], "negative")
    return ScoredSamples(
        table,
        FoldOutputs.from_probabilities(np.arange(len(table)), probabilities),
        classes,
        reasons,
        ClassOutcome(classes, codes),
        codes != ABSENT,
        pd.Series(proportions, classes) if has_risks else None,
        {
            "is_screen_positive": is_positive,
            "positive": fitted.positive,
            "specificity": model.specificity,
            "prevalence": prevalence,
            "class_proportions": risk_proportions,
        },
        cautions,
    )


def score_survival(
    model: GenePanel,
    prepared: PreparedInput,
    matrix: ExpressionMatrix,
    y: Any,
    horizon: float | None = None,
) -> ScoredSamples:
    head, reasons = get_cox_head(model.model_), prepared.no_call_reasons.to_numpy()
    horizon = float(head.horizon) if horizon is None else horizon
    horizon = check_horizon(horizon, float(head.max_time))
    scores = np.where(reasons == "", compute_risk_scores(model.model_, prepared.matrix), np.nan)
    outputs = build_outputs(head, scores, np.arange(len(scores)), horizon)
    table = tabulate_outputs(outputs).set_axis(matrix.samples.rename("sample"))
    table.loc[reasons != "", "risk_group"] = NO_CALL
    scored = ScoredSamples(table, outputs, RISK_GROUPS, reasons, horizon=horizon)
    if y is None:
        return scored
    times, events = parse_survival_table(y, matrix)
    return replace(
        scored,
        table=table.assign(time=times, event=pd.array(events, "Int64")),
        outcome=SurvivalOutcome.from_times(times, events == 1, horizon),
        is_labelled=~np.isnan(times + events),
    )


def encode_labels(labels: pd.Series, classes: NDArray[Any], cautions: list[Diagnostic]) -> IntArray:
    """Return each label's index in `classes`, or `ABSENT`. An exact match takes precedence."""
    names = [str(name) for name in classes]
    normalised_codes = {normalise_label(name): code for code, name in enumerate(classes.tolist())}

    def encode_label(label: Any) -> int:
        if str(label) in names:
            return names.index(str(label))
        return normalised_codes.get(normalise_label(label), ABSENT)

    codes = np.array([ABSENT if pd.isna(label) else encode_label(label) for label in labels])
    if len(unknown := labels[(codes == ABSENT) & labels.notna().to_numpy()]):
        description = (
            f"classes other than the model's {format_name_list(names, 20)} "
            f"({format_name_list(unknown.unique())})"
        )
        if (codes == ABSENT).all():
            raise InputError(
                t"The labels contain only {description}. "
                t"Rename or merge them with {Parameter('classes')}."
            )
        cautions.append(
            Diagnostic(f"{len(unknown)} samples are of {description}, and were left out.")
        )
    return codes
