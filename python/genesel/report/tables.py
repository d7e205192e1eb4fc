"""The rows of the tables that several pages share."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import pandas as pd

from genesel.evaluation.result import Evaluation
from genesel.model.heads.cox import RISK_GROUPS
from genesel.panel.estimator import GenePanel
from genesel.panel.survival import SurvivalPanel
from genesel.panel.table import summarise_by_gene
from genesel.plot.estimate_rows import AnyEvaluation

_MAX_GENES = 500
_MAX_MISCLASSIFIED_SAMPLES = 10
_MAX_FACTOR_LEVELS = 40
_MAX_CROSSTAB_CLASSES = 12
_MAX_REFERENCE_GENES = 40


class TruncatedTable(NamedTuple):
    rows: list[dict[Any, Any]]
    total_count: int

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, max_rows: int) -> Self:
        return cls(frame.iloc[:max_rows].to_dict("records"), len(frame))


def index_classes(classes: Iterable[Any] | GenePanel) -> dict[str, int]:
    """Return the colour index of each class, or of each class or risk group of a model."""
    if isinstance(classes, GenePanel):
        is_survival = isinstance(classes, SurvivalPanel)
        classes = [f"{name} risk" for name in RISK_GROUPS] if is_survival else classes.classes_
    return {str(name): code for code, name in enumerate(classes)}


def tabulate_genes(panel: pd.DataFrame) -> TruncatedTable:
    return TruncatedTable.from_frame(summarise_by_gene(panel), _MAX_GENES)


def tabulate_classes(evaluation: Evaluation) -> list[dict[str, Any]]:
    intervals = evaluation.per_class.to_dict("records")
    sizes = evaluation.pooled.class_sizes
    return [
        {"name": name, "size": int(size), "sensitivity": sensitivity, "specificity": specificity}
        for name, size, sensitivity, specificity in zip(
            evaluation.classes, sizes, intervals[::2], intervals[1::2], strict=True
        )
    ]


def tabulate_misclassified(evaluation: Evaluation) -> TruncatedTable:
    """Return the misclassified samples, by decreasing error rate and then increasing `p_true`."""
    pooled = evaluation.pooled
    error_fractions = pooled.predicted_fractions * (1 - pooled.class_indicators)
    table = pd.DataFrame(
        {
            "sample": evaluation.samples[pooled.rows],
            "true": evaluation.classes[pooled.y],
            "predicted": evaluation.classes[error_fractions.argmax(axis=1)],
            "error_rate": 1 - pooled.fraction_correct,
            "p_true": (pooled.scores * pooled.class_indicators).sum(axis=1),
        }
    )
    table = table[table["error_rate"] > 0]
    table = table.sort_values(["error_rate", "p_true"], ascending=[False, True])
    return TruncatedTable.from_frame(table, _MAX_MISCLASSIFIED_SAMPLES)


def tabulate_characteristics(evaluation: AnyEvaluation) -> pd.DataFrame | None:
    table = evaluation.characteristics
    return None if table is None or table.shape[1] > _MAX_CROSSTAB_CLASSES else table


def tabulate_strata(evaluation: Evaluation, factor: str) -> TruncatedTable:
    """Return the largest levels of the batch or covariate `factor`, with their class counts."""
    assert evaluation.strata is not None and evaluation.factors is not None
    strata = evaluation.strata.reset_index()
    strata = strata[strata["factor"] == factor]
    table = strata.nlargest(_MAX_FACTOR_LEVELS, "n").sort_index()
    is_categorical = evaluation.factors[factor].dtype.kind != "f"
    if is_categorical and len(evaluation.classes) <= _MAX_CROSSTAB_CLASSES:
        table["counts"] = evaluation.class_by(factor).loc[table["level"]].to_numpy().tolist()
    return TruncatedTable(table.to_dict("records"), len(strata))


def list_reference_genes(model: GenePanel) -> list[str]:
    """Return the labels of the model's reference genes, if it has a short list of them."""
    baseline = model.model_.normaliser.baseline
    if not baseline.is_gene_list or len(baseline.columns) > _MAX_REFERENCE_GENES:
        return []
    symbols = model.get_symbols()
    genes = model.model_.get_gene_ids(baseline.columns)
    return [f"{symbols[gene]} ({gene})" if symbols.get(gene) else gene for gene in genes]


def list_settings(model: GenePanel) -> dict[str, str]:
    """Return the parameters of the model and of its method that are not None."""
    settings = dict(model.settings_)
    method_settings = {
        name: value
        for name, value in settings.pop("method_settings", {}).items()
        if name not in ("random_state", "n_jobs")
    }
    return {
        name: f"{len(value):,} listed" if isinstance(value, list) else str(value)
        for name, value in [*method_settings.items(), *settings.items()]
        if value is not None
    }
