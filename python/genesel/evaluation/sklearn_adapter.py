"""Fitting and scoring any scikit-learn classifier on rows of an expression matrix."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing

from genesel.data.group_routing import fit_with_groups
from genesel.data.identifiers import ABSENT
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.evaluation.fold_result import FoldOutputs
from genesel.utils.arrays import FloatArray, IntArray


def fit_estimator(estimator: Any, matrix: ExpressionMatrix, samples: SampleSet) -> Any:
    """Return a clone of `estimator`, fitted on `samples`."""
    X = matrix.to_estimator_input(samples.rows)
    return fit_with_groups(clone(estimator), X, samples.outcome.labels, samples.groups)


def compute_outputs(
    estimator: Any, matrix: ExpressionMatrix, rows: IntArray, classes: NDArray[Any]
) -> FoldOutputs:
    """Return the outputs for `rows`, of an `estimator` that was fitted on `classes`."""
    X = matrix.to_estimator_input(rows)
    predicted = np.searchsorted(classes, estimator.predict(X))
    if hasattr(estimator, "predict_proba"):
        return FoldOutputs(rows, predicted, estimator.predict_proba(X))
    if hasattr(estimator, "decision_function"):
        scores = estimator.decision_function(X)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        elif _has_pairwise_scores(estimator):
            scores = _count_votes(scores, len(classes))
        if scores.shape[1] != len(classes):
            scores = np.eye(len(classes))[predicted]
    else:
        scores = np.eye(len(classes))[predicted]
    return FoldOutputs(rows, predicted, scores, are_probabilities=False)


def _has_pairwise_scores(estimator: Any) -> bool:
    """With three classes, the shape of the scores does not tell pairs from classes."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        return _has_pairwise_scores(estimator[-1])
    if hasattr(estimator, "decision_function_shape"):
        return bool(estimator.decision_function_shape == "ovo")
    # A wrapper delegates to one of these.
    for name in ("final_estimator_", "estimator_"):
        if hasattr(estimator, name):
            return _has_pairwise_scores(getattr(estimator, name))
    return False


def _count_votes(pair_scores: FloatArray, n_classes: int) -> FloatArray:
    """Return each class's one-against-one wins, with ties broken by the sum of its margins."""
    first, second = (np.eye(n_classes)[codes] for codes in np.triu_indices(n_classes, 1))
    margins = pair_scores @ (first - second)
    votes = (pair_scores >= 0) @ first + (pair_scores < 0) @ second
    return np.asarray(votes + margins / (3 * (np.abs(margins) + 1)))


def get_selected_columns(estimator: Any, n_genes: int) -> IntArray | None:
    """Return the columns that a fitted estimator uses, or None if it does not expose them."""
    columns, has_selector = _trace_columns(estimator, np.arange(n_genes))
    return pd.unique(columns) if has_selector and (columns != ABSENT).all() else None


def _trace_columns(step: Any, columns: IntArray) -> tuple[IntArray, bool]:
    """Return the gene of each output of `step`, or `ABSENT`, and whether the step selects."""
    step = getattr(step, "best_estimator_", step)
    if isinstance(step, Pipeline):
        has_selector = False
        for _, inner in step.steps:
            outputs, is_selector = _trace_columns(inner, columns)
            if has_selector and (outputs == ABSENT).any() and (columns != ABSENT).all():
                break  # Later steps read combinations of the selected genes.
            columns, has_selector = outputs, has_selector or is_selector
        return columns, has_selector
    if isinstance(step, ColumnTransformer | FeatureUnion):
        parts = [_trace_columns(*branch) for branch in _list_branches(step, columns)]
        return np.concatenate([part[0] for part in parts]), any(part[1] for part in parts)
    unknown = np.full(len(columns), ABSENT), False
    if getattr(step, "n_features_in_", len(columns)) != len(columns):
        return unknown
    if hasattr(step, "class_support_"):
        return columns[step.class_support_.any(axis=0)], True
    if hasattr(step, "get_support"):
        return columns[step.get_support()], True
    if isinstance(step, FunctionTransformer):
        return (
            (columns, False)
            if step.func is None or _is_elementwise(step, len(columns))
            else unknown
        )
    if not hasattr(step, "transform") or isinstance(step, OneToOneFeatureMixin):
        return columns, False
    if not hasattr(step, "get_feature_names_out"):
        return unknown
    names = getattr(step, "feature_names_in_", [f"x{j}" for j in range(len(columns))])
    indices = pd.Index(names).get_indexer(step.get_feature_names_out())
    return np.where(indices == ABSENT, ABSENT, columns[indices]), False


def _list_branches(step: Any, columns: IntArray) -> list[tuple[Any, IntArray]]:
    """Return each fitted transformer of `step` with its input columns, in the order of output."""
    if isinstance(step, FeatureUnion):
        return [(inner, columns) for _, inner in step.transformer_list if inner != "drop"]
    table = pd.DataFrame([columns], columns=getattr(step, "feature_names_in_", None))
    return [
        (inner, np.ravel(_safe_indexing(table, key, axis=1)))
        for name, inner, key in step.transformers_
        if step.output_indices_[name].stop > step.output_indices_[name].start
    ]


def _is_elementwise(step: FunctionTransformer, n_columns: int) -> bool:
    """Whether a function such as a logarithm keeps a row of increasing values in order."""
    probe = np.linspace(1, 2, n_columns) * np.array([[1], [2]])
    if hasattr(step, "feature_names_in_"):
        probe = pd.DataFrame(probe, columns=step.feature_names_in_)
    outputs = np.asarray(step.transform(probe))
    return outputs.shape == probe.shape and bool((np.diff(outputs) > 0).all())
