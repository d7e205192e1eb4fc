"""Gene ranking by ReliefF."""

from typing import Any

from genesel import _core
from genesel.methods.base import SelectionProblem
from genesel.methods.ranking.base import ScoreSelector
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.validation import check_count


class ReliefF(ScoreSelector):
    """Rank genes by Kononenko's multi-class ReliefF, with every sample used.

    A gene's score is its mean distance from a sample to its nearest neighbours in the other
    classes, weighted by class size, minus that within its own class. Genes are scaled to
    their range, and neighbours are found by Manhattan distance over all genes.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours per class, limited to the class size.
    n_genes : int, optional
        The number of genes to select. By default 5-fold cross-validation of RBF SVMs selects it.
    random_state : int, RandomState or None, default=0
        Seeds those folds. The scores do not depend on it.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features_in_,)
        From -1 to 1, and higher is better. A constant gene scores 0 and is never selected.
    support_ : ndarray of shape (n_features_in_,)
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        n_genes: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_genes = n_genes
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _compute_scores(self, training: SelectionProblem, rows: IntArray) -> FloatArray:
        n_neighbors = min(check_count("n_neighbors", self.n_neighbors), len(rows))
        return _core.compute_relieff_scores(
            training.X, rows, training.y, n_neighbors, training.runtime
        )
