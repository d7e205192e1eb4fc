"""The base class of selectors. Only they need `sklearn.feature_selection`, a slow import."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

from numpy.typing import ArrayLike
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from genesel.methods.base import SelectionProblem
from genesel.methods.estimators import SupervisedEstimator
from genesel.utils.arrays import BoolArray, IntArray
from genesel.utils.diagnostics import Diagnostic, emit_warnings
from genesel.utils.runtime import limit_library_threads


class GeneSelector(SelectorMixin, SupervisedEstimator):
    """A scikit-learn selector of the columns that `_select_genes` returns."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Select the genes. No inner fold divides one of `groups`."""
        training = self._build_problem(X, y, groups)
        with limit_library_threads():
            genes, notes = self._select_genes(training)
        self.support_ = self._expand_to_input_genes(True, genes)
        emit_warnings(notes)
        return self

    @abstractmethod
    def _select_genes(self, training: SelectionProblem) -> tuple[IntArray, Sequence[Diagnostic]]:
        """Return columns of `training.X` and the notes of their selection."""

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return self.support_
