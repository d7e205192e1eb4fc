"""Configuring a `GenePanel` and its evaluation from a cohort."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from genesel.data.cohort import Cohort
from genesel.data.matrix import ExpressionMatrix
from genesel.data.survival import is_outcome_column
from genesel.evaluation.confounders import join_factors
from genesel.evaluation.structure.resolution import is_disabled
from genesel.panel.estimator import GenePanel
from genesel.preprocessing.targeted_panels import MIN_NORMALISED_GENES
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError

_MIN_GENES_FOR_SIZE_FACTORS = 100


def get_factor(cohort: Cohort, name: str | None) -> pd.Series | str | None:
    """Return the sheet column `name`. None (infer it) and "none" (use none) pass through."""
    return name if name is None or is_disabled(name) else cohort.get_column(name)


def get_cohort_arguments(
    cohort: Cohort,
    groups: str | None,
    batch: str | None,
    covariates: Sequence[str] | None,
    clinical: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Return the data arguments of `evaluate`, given the names of sample sheet columns."""
    if cohort.y is None:
        raise InputError(
            t"The cohort has no classes. Read it with a sample sheet in {Parameter('labels')}."
        )

    def get_variables(names: Sequence[str] | None) -> pd.DataFrame | None:
        names = [names] if isinstance(names, str) else names
        table = join_factors(*map(cohort.get_column, names or ()))
        if table is not None and (name := getattr(cohort.y, "name", None)) in table:
            raise InputError(f"{name!r} is the class column, so it cannot be a predictor too.")
        for name in names or ():
            if is_outcome_column(cohort.get_column(name), cohort.y):
                raise InputError(f"{name!r} is the time or the event, so it cannot be a predictor.")
        return table

    return {
        "X": cohort,
        "y": cohort.y,
        "groups": get_factor(cohort, groups),
        "batch": get_factor(cohort, batch),
        "covariates": get_variables(covariates),
        "clinical": get_variables(clinical),
    }


def configure_for_cohort(model: GenePanel, cohort: Cohort) -> GenePanel:
    """Return a clone of `model` with the cohort's symbols, and one scale for all folds."""
    scale = cohort.scale if model.scale == "auto" and cohort.scale else model.scale
    return clone(model).set_params(
        scale=ExpressionMatrix.from_input(cohort.X).resolve_scale(scale),
        annotation=cohort.symbols if model.annotation is None else model.annotation,
    )


def describe_assumptions(
    model: GenePanel, scale: str, cohort: Cohort, fitted: GenePanel | None = None
) -> Iterator[Diagnostic]:
    """Yield notes on how the unconfigured `model` treats the cohort's values on `scale`."""
    if model.scale == "auto":
        source = "the file format" if cohort.scale else "the values"
        yield Diagnostic(
            t"The scale was taken to be {scale!r}, from {source}; {Parameter('scale')} sets it."
        )
    if n_missing := int(np.isnan(cohort.X.to_numpy()).sum()):
        yield Diagnostic(
            f"{n_missing:,} values are missing. In a Ct table they count as undetected."
            if scale == "ct"
            else f"{n_missing:,} missing values got their gene's mean in each training set, "
            "unless the gene's absence follows the class there."
        )
    if model.reference_genes is not None or model.rank or model.portable:
        return
    parameter, n_genes = Parameter("reference_genes"), cohort.X.shape[1]
    is_unnormalised = (
        fitted.model_.normaliser.baseline.name == "none"
        if fitted
        else n_genes < MIN_NORMALISED_GENES
    )
    if scale == "counts":
        if n_genes < _MIN_GENES_FOR_SIZE_FACTORS:
            yield Diagnostic(
                t"Size factors from only {n_genes} genes may be biased, since markers "
                t"are among them. Name the stable genes with {parameter}."
            )
    elif model.normalise == "auto" and is_unnormalised:
        yield Diagnostic(
            t"Samples were not normalised: in a small targeted panel, that would remove the "
            t"markers' signal. If their levels differ, name stable genes with {parameter}."
        )
    elif model.normalise == "auto":
        yield Diagnostic(
            t"Each sample was normalised against the training samples' mean profile; "
            t"{Parameter('normalise', 'none')} takes the values as already comparable."
        )
