"""The `ElasticNetSelector` estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from genesel.methods.base import SelectionProblem
from genesel.methods.elastic_net.paths import fit_paths
from genesel.methods.elastic_net.supports import ClassSupports
from genesel.methods.epsvm.search import DEFAULT_L1_RATIO, PathSearch
from genesel.methods.selector import GeneSelector
from genesel.methods.svm.training import interleave_genes
from genesel.methods.svm.tuning import encode_one_against_all
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic


class ElasticNetSelector(GeneSelector):
    """Select genes by one-against-all elastic nets.

    Parameters
    ----------
    l1_ratio : float, default=0.1
        The L1 fraction of the penalty, above 0 and at most 1.
    n_genes : int, optional
        The number of genes to select, which the classes take in turn from their supports. Fewer
        are selected if the paths end earlier. By default the genes are those of `EPSVM`.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features_in_,)
    """

    def __init__(
        self,
        l1_ratio: float = DEFAULT_L1_RATIO,
        *,
        n_genes: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.n_genes = n_genes
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _select_genes(self, training: SelectionProblem) -> tuple[IntArray, Sequence[Diagnostic]]:
        if training.n_genes is None:
            panel = PathSearch(training, self.l1_ratio).select_default_panel()
            return interleave_genes(panel.gene_lists), panel.notes
        size = min(training.n_genes, training.X.shape[1])
        targets, rows = encode_one_against_all(training.y), np.arange(len(training.y))
        paths, notes = fit_paths(
            training.X, targets, [rows], training.runtime, self.l1_ratio, max_genes=size
        )
        supports = ClassSupports(training, [path for [path] in paths], size)
        return interleave_genes(supports.allocate_genes(size)), notes
