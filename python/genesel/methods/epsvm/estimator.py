"""The `EPSVM` estimator."""

from typing import Any

from genesel.methods.base import Search, SelectionProblem
from genesel.methods.epsvm.paper_search import PaperSearch
from genesel.methods.epsvm.search import DEFAULT_L1_RATIO, PathSearch
from genesel.methods.estimators import MethodClassifier


class EPSVM(MethodClassifier):
    """One-against-all probabilistic RBF SVMs, each on class-specific elastic-net genes.

    For each class, the supports along an elastic-net path are the candidate gene sets. 5-fold
    cross-validation selects one support size for all classes, and then each SVM's C and gamma.
    The paper's protocol is `EPSVM(0.5, refit_path=False, balance_classes=False)`.

    Parameters
    ----------
    l1_ratio : float, default=0.1
        The L1 fraction of the penalty, above 0 and at most 1. Lower values keep more of a group
        of correlated genes.
    share_genes : bool, default=False
        Let each SVM read the whole panel, and not only its class's genes. This extension of the
        paper is the method "epsvm-shared".
    calibrate : bool, default=True
        Compare the SVMs through Platt's sigmoids. False compares their decision values on one
        scale, which is the method ESVM.
    balance_classes : bool, default=True
        Calibrate the SVMs for equal class proportions. False calibrates them for the training
        proportions, as the paper does; the risks of a `GenePanel` require True.
    refit_path : bool, default=True
        Refit the path in each inner fold, so that held-out samples do not influence the genes
        that they score. False is the paper's search, in which each class also has its own size.
    n_genes : int, optional
        The maximum number of distinct genes, which the classes take in turn. Without
        `share_genes` it must allow one per class.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_support_ : ndarray of bool, shape (n_classes, n_features_in_)
        The genes of each class. Two classes have one SVM, and so one set.
    candidates_ : dict of ndarray
        For each candidate gene set: `candidate_class` (an index into `classes_`),
        `candidate_size`, the inner `candidate_error`, and the `candidate_cost`: the Brier score of
        that size over all classes, or in the paper's search a smoothed error.
    """

    def __init__(
        self,
        l1_ratio: float = DEFAULT_L1_RATIO,
        *,
        share_genes: bool = False,
        calibrate: bool = True,
        balance_classes: bool = True,
        refit_path: bool = True,
        n_genes: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.share_genes = share_genes
        self.calibrate = calibrate
        self.balance_classes = balance_classes
        self.refit_path = refit_path
        self.n_genes = n_genes
        self.random_state = random_state
        self.n_jobs = n_jobs

    def search(self, training: SelectionProblem) -> PathSearch:
        return (PathSearch if self.refit_path else PaperSearch)(
            training,
            self.l1_ratio,
            shares_genes=self.share_genes,
            uses_platt_scaling=self.calibrate,
            is_balanced=self.balance_classes,
        )

    def _set_fitted_attributes(self, search: Search) -> None:
        self.candidates_ = vars(search.get_diagnostics(self.scaler_.columns))
