"""Checks of an estimate. Each yields a caution if its condition holds."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from genesel.data.outcomes import ClassOutcome
from genesel.evaluation.metrics.balancing import find_comparable_pairs
from genesel.evaluation.metrics.classification import PooledClassPredictions
from genesel.evaluation.metrics.ranking import count_required_controls
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic
from genesel.utils.formatting import format_name_list

MIN_CLASS_SIZE = 6
_MIN_STABILITY = 0.3
_MIN_SENSITIVITY_GAP = 0.15

FIXED_PANEL_CAUTION = Diagnostic(
    "The genes were given, not chosen here. This estimate is unbiased only if they were "
    "chosen on other samples."
)
INCLUDED_GENES_CAUTION = Diagnostic(
    "Some genes were given, not chosen here. This estimate is unbiased only if they were "
    "chosen on other samples."
)


def check_class_predictions(pooled: PooledClassPredictions) -> Iterator[Diagnostic]:
    accuracy, chance = pooled.compute_primary_metric(), 1 / len(pooled.classes)
    if accuracy.low <= chance < accuracy.estimate and len(pooled.y) < 2 * MIN_CLASS_SIZE:
        yield Diagnostic(
            "The result is not clearly better than chance, because too few samples were scored "
            f"to tell: {len(pooled.y)}."
        )
    elif accuracy.low <= chance:
        figures = f"balanced accuracy is {accuracy.estimate:.2f}, and guessing gives {chance:.2f}"
        auc = pooled.compute_auc()
        yield Diagnostic(
            f"The calls are not clearly better than chance: {figures}. The genes do rank the "
            f"samples (AUC {auc.estimate:.2f}), so the threshold is what may be wrong."
            if auc.low > 0.5
            else f"The result is not clearly better than chance: {figures}. "
            "Do not rely on this panel or its genes."
        )
    is_small = (pooled.class_sizes < MIN_CLASS_SIZE) & (pooled.class_sizes > 0)
    if is_small.any():
        size = pooled.class_sizes[is_small].min()
        yield Diagnostic(
            f"{format_name_list(pooled.classes[is_small], 10)}: under {MIN_CLASS_SIZE} held-out "
            f"samples give an imprecise estimate. Even {size:.0f} correct of {size:.0f} is "
            f"consistent with a true sensitivity of {0.025 ** (1 / size):.2f}."
        )
    if len(untested := pooled.classes[pooled.class_sizes == 0]):
        yield Diagnostic(f"No sample of {format_name_list(untested)} was scored.")


def check_stability(stability: float) -> Iterator[Diagnostic]:
    if stability < _MIN_STABILITY:
        yield Diagnostic(
            f"The gene list is unstable (index {stability:.2f}): other samples would "
            "give largely other genes. See each gene's frequency and stand-ins."
        )


def check_confounding(confounding: pd.DataFrame | None, batch_name: object) -> Iterator[Diagnostic]:
    if confounding is None:
        return
    for factor, row in confounding.query("confounded").iterrows():
        consequence = (
            "The estimate is scored within batches, so that only makes it less precise."
            if factor == batch_name
            else "The panel may be detecting that, not the class, and the estimate may not "
            "hold elsewhere."
        )
        yield Diagnostic(
            f"Class is confounded with {factor!r} (strength {row['strength']:.2f}, "
            f"p = {row['p_value']:.1g}). {consequence}"
        )


def check_batch_overlap(outcome: ClassOutcome, batches: IntArray) -> Iterator[Diagnostic]:
    sizes = np.bincount(outcome.codes)
    is_separate = ~find_comparable_pairs(outcome.codes, batches) & (np.outer(sizes, sizes) > 0)
    pairs = [
        " and ".join(map(str, outcome.classes[p])) for p in np.argwhere(np.triu(is_separate, 1))
    ]
    if pairs:
        yield Diagnostic(
            f"These classes never occur in one batch, so the estimate does not cover the "
            f"difference between them: {format_name_list(pairs)}."
        )


def check_subclasses(table: pd.DataFrame, per_class: pd.DataFrame) -> Iterator[Diagnostic]:
    for (name, subclass), row in table.iterrows():
        overall = per_class.loc[(name, "sensitivity"), "estimate"]
        if row["high"] < overall and row["estimate"] < overall - _MIN_SENSITIVITY_GAP:
            yield Diagnostic(
                f"Sensitivity is {row['estimate']:.2f} for {str(subclass)!r}, against "
                f"{overall:.2f} for all of {str(name)!r}."
            )


def check_control_count(control_count: int, specificity: float) -> Iterator[Diagnostic]:
    if control_count < (min_count := count_required_controls(specificity)):
        yield Diagnostic(
            f"There are too few controls to support a specificity of {100 * specificity:g}%: "
            f"{control_count}, where about {min_count} are needed."
        )
