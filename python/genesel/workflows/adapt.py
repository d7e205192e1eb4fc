"""Adapting a fitted model to the platform of new samples."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from genesel.data.cohort import Cohort
from genesel.data.identifiers import ABSENT
from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.scale import check_scale, detect_signal
from genesel.model.gene_matching import extract_model_genes
from genesel.model.heads.linear import LinearHead
from genesel.panel.adaptation import adapt_model, estimate_statistics
from genesel.panel.estimator import GenePanel
from genesel.utils.diagnostics import Diagnostic, Parameter, emit_warnings
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list
from genesel.utils.runtime import limit_library_threads
from genesel.workflows.scoring import encode_labels

_MIN_SAMPLES, _MIN_UNLABELLED_SAMPLES = 2, 5


def adapt(
    model: GenePanel,
    X: ArrayLike | Cohort,
    y: ArrayLike | None = None,
    *,
    scale: str = "auto",
    annotation: Mapping[str, str] | pd.Series | None = None,
) -> GenePanel:
    """Return a new fitted model, with the same genes, for the platform of `X`.

    Parameters
    ----------
    model : fitted GenePanel
        It must have a linear head, as `compact` gives.
    X : samples x genes, or Cohort
        Samples of the new platform, in any class proportions.
    y : array-like, optional
        The classes of some or all samples. Those never count toward a later validation.
    scale, annotation
        The scale of `X`, and symbols for its ids.
    """
    check_is_fitted(model)
    fitted = model.model_
    if model.outcome_type is not ClassOutcome:
        raise InputError(
            "adapt needs a linear classifier, not a survival model. On another platform, rely on "
            "the ranking of its risk scores."
        )
    if not isinstance(fitted.head, LinearHead) or fitted.clinical:
        raise InputError(
            t"adapt needs a linear classifier of genes alone, as {Parameter('method', 'compact')} "
            t"gives. Refit this model's genes on labelled samples with {Parameter('panel')}."
        )
    source = ExpressionMatrix.from_input(X, annotation=annotation)
    source.check_values(scale := source.resolve_scale(check_scale(scale)))
    notes: list[Diagnostic] = []
    matrix = extract_model_genes(fitted, source, notes)
    if absent := fitted.get_gene_ids(np.intersect1d(fitted.panel, matrix.absent_columns)):
        raise InputError(
            t"X lacks {len(absent)} of the panel's genes: {format_name_list(absent, 20)}. Give "
            t"its symbols with {Parameter('annotation')}, or refit the model with its genes as "
            t"{Parameter('candidates')}."
        )
    codes = np.full(matrix.n_samples, ABSENT)
    if y is not None:
        if isinstance(y, pd.Series) and y.index.is_unique and y.index.isin(source.samples).all():
            y = y.reindex(source.samples) if len(y) < source.n_samples else y
        labels = pd.Series(np.asarray(source.align_to_samples(y, "y"), dtype=object))
        codes = encode_labels(labels, fitted.classes, notes)
    is_usable = detect_signal(matrix.get_values(None, fitted.panel), scale).any(axis=1)
    if names := format_name_list(matrix.samples[~is_usable]):
        notes.append(Diagnostic(f"Samples without panel values were not used: {names}."))
    matrix = replace(matrix, values=matrix.values[is_usable], samples=matrix.samples[is_usable])
    n_labelled = int(((codes := codes[is_usable]) != ABSENT).sum())
    if n_labelled < _MIN_SAMPLES and len(codes) < _MIN_UNLABELLED_SAMPLES:
        raise InputError(
            f"adapt needs at least {_MIN_UNLABELLED_SAMPLES} samples, or {_MIN_SAMPLES} with "
            f"labels; X has {len(codes)}."
        )

    if not (np.ptp(np.nan_to_num(matrix.get_values(None, fitted.panel)), axis=0) > 0).any():
        raise InputError("No panel gene varies between the samples of X, so they show no platform.")

    statistics = fitted.get_profiles().class_statistics or estimate_statistics(fitted, model.table_)
    with limit_library_threads():
        final = adapt_model(fitted, statistics, matrix, scale, codes)
    if fitted.threshold is not None:
        notes.append(Diagnostic("The screening threshold does not carry over, and was removed."))
    changes = {"scale": scale, "positive": None, "specificity": None}
    settings = (
        model.settings_ | changes | {"adapted": {"n_samples": len(codes), "n_labelled": n_labelled}}
    )
    adapted = clone(model).set_params(**changes).set_model(final, model.table_, settings)
    emit_warnings(notes)
    summary = (
        f"Adapted to {format_count(len(codes), 'sample')} of {scale} values, {n_labelled} labelled."
    )
    adapted.notes_ = [*notes, Diagnostic(summary)]
    return adapted
