"""Base classes that expose a method as a scikit-learn classifier."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from genesel.data.outcomes import ClassOutcome
from genesel.data.splits import draw_seed, encode_groups
from genesel.methods.base import Method, Search, SelectionProblem
from genesel.preprocessing.scaler import standardise
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import emit_warnings
from genesel.utils.runtime import Runtime, limit_library_threads
from genesel.utils.validation import check_count

FLOAT_DTYPES = (np.float64, np.float32)


class SupervisedEstimator(BaseEstimator):
    """An estimator that requires class labels and accepts `groups` for its inner folds.

    It reads the parameters `n_genes`, `random_state` and `n_jobs`, where a subclass has them.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def _validate_training_data(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[NDArray[Any], ClassOutcome, IntArray | None]:
        values, labels = validate_data(self, X, y, dtype=FLOAT_DTYPES)
        check_consistent_length(labels, groups)
        outcome = ClassOutcome.from_labels(labels)
        self.classes_ = outcome.classes
        return values, outcome, encode_groups(groups)

    def _build_problem(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
    ) -> SelectionProblem:
        """Validate and z-score `X`. `scaler_.columns` maps the result's columns to those of `X`."""
        values, outcome, group_codes = self._validate_training_data(X, y, groups)
        n_genes = getattr(self, "n_genes", None)
        runtime = Runtime.from_n_jobs(getattr(self, "n_jobs", None))
        self.scaler_, z_scores = standardise(values, runtime)
        return SelectionProblem(
            z_scores,
            outcome,
            self.scaler_.standard_deviations,
            groups=group_codes,
            n_genes=None if n_genes is None else check_count("n_genes", n_genes),
            seed=draw_seed(getattr(self, "random_state", 0)),
            runtime=runtime,
        )

    def _expand_to_input_genes(
        self, values: ArrayLike, genes: IntArray | slice = slice(None), fill_value: Any = 0
    ) -> NDArray[Any]:
        """Scatter the last axis of `values` from the problem's columns `genes` to those of `X`."""
        values = np.asarray(values)
        expanded = np.full((*values.shape[:-1], self.n_features_in_), fill_value, values.dtype)
        expanded[..., self.scaler_.columns[genes]] = values
        return expanded

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class ProbabilisticClassifier(ClassifierMixin, SupervisedEstimator):
    """A classifier that predicts its most probable class."""

    @abstractmethod
    def _compute_probabilities(self, values: NDArray[Any]) -> FloatArray: ...

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return samples x classes, in the order of `classes_`."""
        check_is_fitted(self)
        return self._compute_probabilities(validate_data(self, X, dtype=FLOAT_DTYPES, reset=False))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class of each sample."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


class MethodClassifier(ProbabilisticClassifier, Method):
    """A method as a classifier. `class_support_` is its classes x genes mask."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Select the genes and train on them. No inner fold divides one of `groups`."""
        training = self._build_problem(X, y, groups)
        with limit_library_threads():
            search = self.search(training)
            self.selection_ = selection = search.select(training.n_genes)
        self.class_support_ = self._expand_to_input_genes(
            selection.class_gene_mask, selection.genes
        )
        self._set_fitted_attributes(search)
        emit_warnings(selection.notes)
        return self

    @abstractmethod
    def _set_fitted_attributes(self, search: Search) -> None: ...

    def _compute_probabilities(self, values: NDArray[Any]) -> FloatArray:
        z_scores = self.scaler_.select_genes(self.selection_.genes).transform(values)
        return self.selection_.head.compute_probabilities(z_scores)
