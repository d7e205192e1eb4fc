"""Gene ranking by one-way analysis of variance."""

from typing import Any

import numpy as np
from scipy.special import fdtrc

from genesel import _core
from genesel.methods.base import SelectionProblem
from genesel.methods.ranking.base import Rankings, ScoreSelector
from genesel.utils.arrays import Float32Array, FloatArray, IntArray
from genesel.utils.runtime import Runtime


def _compute_f_statistics(
    z_scores: Float32Array, y: IntArray, rows: IntArray, runtime: Runtime
) -> FloatArray:
    # scikit-learn's f_classif would copy the matrix, and sum it in single precision.
    class_rows = [rows[y[rows] == code] for code in np.unique(y[rows])]
    return _core.compute_f_statistics(np.asfortranarray(z_scores, np.float32), class_rows, runtime)


def _convert_to_p_values(statistics: FloatArray, y: IntArray) -> FloatArray:
    n_classes = len(np.unique(y))
    if len(y) == n_classes:
        return np.ones_like(statistics)
    return fdtrc(n_classes - 1, len(y) - n_classes, statistics)


def compute_anova_p_values(z_scores: Float32Array, y: IntArray, runtime: Runtime) -> FloatArray:
    """Return each gene's p-value for equal class means, or 1 where the test is undefined."""
    return _convert_to_p_values(_compute_f_statistics(z_scores, y, np.arange(len(y)), runtime), y)


class FTest(ScoreSelector):
    """Select the genes with the largest F statistics in a one-way ANOVA.

    As a method of `GenePanel`, it classifies with tuned RBF SVMs on those genes.

    Parameters
    ----------
    n_genes : int, optional
        The number of genes to select. By default inner cross-validation selects it.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    scores_, pvalues_ : ndarray of shape (n_features_in_,)
        The F statistics and their p-values: 0 and 1 for a constant gene.
    support_ : ndarray of shape (n_features_in_,)
        The mask of selected genes.
    """

    def __init__(
        self, n_genes: int | None = None, *, random_state: Any = 0, n_jobs: int | None = None
    ) -> None:
        self.n_genes = n_genes
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _compute_scores(self, training: SelectionProblem, rows: IntArray) -> FloatArray:
        return _compute_f_statistics(training.X, training.y, rows, training.runtime)

    def _fit_ranking(self, training: SelectionProblem) -> Rankings:
        rankings = super()._fit_ranking(training)
        self.pvalues_ = _convert_to_p_values(self.scores_, training.y)
        return rankings
