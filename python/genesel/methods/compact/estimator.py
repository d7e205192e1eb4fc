"""The `Compact` estimator."""

from typing import Any

from genesel.data.outcomes import ClassOutcome
from genesel.data.survival import SurvivalOutcome
from genesel.methods.base import Search, SelectionProblem
from genesel.methods.compact.search import CompactSearch
from genesel.methods.estimators import MethodClassifier
from genesel.methods.survival.search import SurvivalSearch


class Compact(MethodClassifier):
    """A small panel that separates every pair of classes, and a calibrated linear classifier.

    Genes are added one at a time, each for the class pairs that are least separated, so a
    smaller panel is a prefix of a larger one. Classes have equal weight, whatever their sizes.

    Parameters
    ----------
    n_genes : int, optional
        The size of the panel, up to 1,000. By default inner cross-validation selects it.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds. They set the size and the calibration, but not the order of genes.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    order_ : ndarray of int
        The panel's columns, in the order in which they were added.
    class_support_ : ndarray of bool, shape (n_classes, n_features_in_)
        The classes that each gene of the panel separates.
    """

    outcome_types = (ClassOutcome, SurvivalOutcome)
    supports_portable = True
    models_batches = True

    def __init__(
        self, n_genes: int | None = None, *, random_state: Any = 0, n_jobs: int | None = None
    ) -> None:
        self.n_genes = n_genes
        self.random_state = random_state
        self.n_jobs = n_jobs

    def search(self, training: SelectionProblem) -> Search:
        if isinstance(training.outcome, SurvivalOutcome):
            return SurvivalSearch(training)
        return CompactSearch(training)

    def _set_fitted_attributes(self, search: Search) -> None:
        self.order_ = self.scaler_.columns[self.selection_.genes]
