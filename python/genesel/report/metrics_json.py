"""The parts of `metrics.json` that result types share, and its encoding."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.outcomes import ClassOutcome
from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.result import Evaluation
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.panel.estimator import GenePanel
from genesel.plot.estimate_rows import AnyEvaluation
from genesel.utils.diagnostics import Diagnostic, Parameter

_SHARED_TABLES: tuple[str, ...] = ("metrics", "references", "cohort_metrics", "characteristics")
_CLASS_TABLES = (
    *("per_class", "subclass_sensitivity", "confusion", "confusion_shares", "risk_summary"),
    *("screening", "confounding", "strata"),
)


def encode_json(
    document: Any, format_parameter: Callable[[Parameter], str], *, ensure_ascii: bool = False
) -> str:
    """Return strict JSON, in which NaN and infinity are null."""

    def convert_value(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        match value:
            case dict():
                return {str(key): convert_value(item) for key, item in value.items()}
            case list() | tuple():
                return [convert_value(item) for item in value]
            case Diagnostic():
                return value.render(format_parameter)
            case float() if not math.isfinite(value):
                return None
        return value

    return json.dumps(convert_value(document), indent=2, ensure_ascii=ensure_ascii) + "\n"


def serialise_model(model: GenePanel) -> dict[str, Any]:
    return {
        "method": model.settings_["method"],
        "panel_size": len(model.genes_),
        "n_genes_needed": len(model.genes_needed_),
        "scale": model.scale_,
        "normalisation": model.model_.normaliser.baseline.name,
        "threshold": model.threshold_,
        "settings": model.settings_,
    }


def serialise_outcome(outcome: ClassOutcome, n_genes: int) -> dict[str, Any]:
    document = {"n_samples": len(outcome.codes), "n_genes": n_genes}
    if isinstance(outcome, SurvivalOutcome):
        return document | outcome.summarise()
    class_sizes = np.bincount(outcome.codes, minlength=len(outcome.classes))
    return document | {"classes": dict(zip(outcome.classes, class_sizes, strict=True))}


def serialise_evaluation(evaluation: AnyEvaluation) -> dict[str, Any]:
    test = evaluation.permutation
    headline = {"metric": evaluation.primary_metric, "scheme": evaluation.headline_scheme}
    document = serialise_outcome(evaluation.outcome, len(evaluation.genes)) | {
        "scheme": evaluation.scheme,
        "headline": headline | evaluation.headline.to_dict(),
        "batch": None if evaluation.batch is None else evaluation.batch.name,
        "groups": evaluation.groups_name,
        "n_unscored": evaluation.n_unscored,
        "calibration": evaluation.calibration.to_dict("records"),
        "size_curve": _list_records(evaluation.size_curve),
        "learning_curve": _list_records(evaluation.learning_curve),
        "panel_sizes": evaluation.panel_sizes,
        "stability": evaluation.stability,
        "duplicates": evaluation.duplicates,
        "permutation_test": test and {"p_value": test.p_value, "null": test.null},
        "cautions": evaluation.cautions,
    }
    if evaluation.added_value is not None:
        document["added_value"] = evaluation.added_value.to_dict()
    table_names = _SHARED_TABLES
    if isinstance(evaluation, SurvivalEvaluation):
        table_names += ("risk_groups",)
        document["hazard_ratio"] = evaluation.hazard_ratio.to_dict()
    elif isinstance(evaluation, Evaluation):
        table_names += _CLASS_TABLES
        document["risk_calibration"] = _list_records(evaluation.risk_calibration)
        document["decision_curve"] = _list_records(evaluation.decision_curve)
        if evaluation.factors is not None:
            names = evaluation.factors.select_dtypes(exclude="number").columns
            document["class_by"] = {
                name: nest_by_index(evaluation.class_by(name)) for name in names
            }
    return document | {name: nest_by_index(getattr(evaluation, name)) for name in table_names}


def _list_records(table: pd.DataFrame | None) -> list[dict[Any, Any]] | None:
    return None if table is None else table.reset_index().to_dict("records")


def nest_by_index(table: pd.DataFrame | None) -> dict[Any, Any] | None:
    """Return the rows of `table`, in one level of dictionaries per index level."""
    if table is None:
        return None
    root: dict[Any, Any] = {}
    for key, row in table.to_dict("index").items():
        *parent_keys, last_key = key if isinstance(key, tuple) else (key,)
        node = root
        for parent_key in parent_keys:
            node = node.setdefault(parent_key, {})
        node[last_key] = row
    return root
