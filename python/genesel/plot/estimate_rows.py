"""The estimates of the primary metric that the terminal, the figures and the pages list."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from genesel.evaluation.metrics.formatting import METRIC_LABELS, REFERENCE_LABELS
from genesel.evaluation.result import Evaluation
from genesel.evaluation.survival import SurvivalEvaluation

type AnyEvaluation = Evaluation | SurvivalEvaluation

_SHARED_REFERENCES = ("all_genes", "covariates_only")


class EstimateRow(NamedTuple):
    label: str
    metrics: pd.DataFrame
    """`estimate`, `low` and `high` by metric."""


def get_metric_label(evaluation: AnyEvaluation) -> str:
    return METRIC_LABELS[evaluation.primary_metric]


def list_model_rows(evaluations: Mapping[str, AnyEvaluation]) -> list[EstimateRow]:
    """Return each model's estimate. For joined cohorts, those on a held-out cohort come first."""
    rows = [
        EstimateRow(f"{name}, cohort held out", _get_reference(evaluation, "leave_one_cohort_out"))
        for name, evaluation in evaluations.items()
        if holds_out_cohorts(evaluation)
    ]
    suffix = ", within cohorts" if rows else ""
    for name, evaluation in evaluations.items():
        within = ", within batches" if evaluation.batch is not None else ""
        rows.append(EstimateRow(f"{name}{suffix or within}", evaluation.metrics))
    return rows


def list_charted_references(evaluations: Mapping[str, AnyEvaluation]) -> list[EstimateRow]:
    """Return the references of one model, or only those that several models share."""
    rows = list_reference_rows(evaluations)
    shared_labels = [REFERENCE_LABELS[name] for name in _SHARED_REFERENCES]
    return [row for row in rows if len(evaluations) == 1 or row.label in shared_labels]


def list_reference_rows(evaluations: Mapping[str, AnyEvaluation]) -> list[EstimateRow]:
    """Return the references other than chance. Those that depend on the model are named by it."""
    rows: dict[str, pd.DataFrame] = {}
    for name, evaluation in evaluations.items():
        for reference in evaluation.references.index.unique(0):
            label = REFERENCE_LABELS[reference]
            if reference not in _SHARED_REFERENCES and len(evaluations) > 1:
                label = f"{name}, {label}"
            is_model_row = reference.startswith("leave_one") and holds_out_cohorts(evaluation)
            if reference != "chance" and not is_model_row:
                rows.setdefault(label, _get_reference(evaluation, reference))
    return [EstimateRow(*row) for row in rows.items()]


def holds_out_cohorts(evaluation: AnyEvaluation) -> bool:
    return evaluation.cohort_metrics is not None


def _get_reference(evaluation: AnyEvaluation, name: str) -> pd.DataFrame:
    return pd.DataFrame(evaluation.references.loc[name])
