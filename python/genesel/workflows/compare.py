"""Comparing several panels on one cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from genesel.data.cohort import Cohort
from genesel.evaluation.api import compare_models
from genesel.evaluation.comparison import Comparison
from genesel.panel.estimator import GenePanel
from genesel.utils.diagnostics import emit_warnings
from genesel.workflows.configuration import (
    configure_for_cohort,
    describe_assumptions,
    get_cohort_arguments,
)


def compare_on_cohort(
    models: Mapping[str, GenePanel],
    cohort: Cohort,
    *,
    groups: str | None = None,
    batch: str | None = None,
    covariates: Sequence[str] | None = None,
    clinical: Sequence[str] | None = None,
    **options: Any,
) -> Comparison:
    """Evaluate `models` on the same splits of `cohort`. The options are those of `run`."""
    arguments = get_cohort_arguments(cohort, groups, batch, covariates, clinical)
    configured = {name: configure_for_cohort(model, cohort) for name, model in models.items()}
    comparison = compare_models(configured, **arguments, **options)
    first = next(iter(models))
    assumptions = describe_assumptions(models[first], configured[first].scale, cohort)
    comparison = replace(comparison, notes=[*assumptions, *comparison.notes])
    emit_warnings(comparison.notes)
    return replace(comparison, notes=[*cohort.notes, *comparison.notes])
