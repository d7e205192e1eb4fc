"""Recursive feature elimination with linear support vector machines."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.stats import rankdata

from genesel import _core
from genesel.methods.base import SelectionProblem
from genesel.methods.ranking.base import Rankings, RankingSelector
from genesel.methods.svm.grid import check_svm_parameter
from genesel.methods.svm.tuning import (
    encode_one_against_all,
    get_convergence_notes,
    select_tuning_rows,
)
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

# step="auto" halves the remaining genes down to this count, and then eliminates this fraction.
_AUTO_HALVING_LIMIT = 1_000
_AUTO_STEP_FRACTION = 0.1
# With more samples than genes, each step's SVMs are slow to converge.
_LARGE_COHORT_STEP_FRACTION = 0.25


class SVMRFE(RankingSelector):
    """Rank genes by repeatedly eliminating the one with the smallest linear SVM weight.

    There is one one-against-all SVM per class, or one for two classes, and a gene's squared
    weights are summed over them. Genes are z-scored first, so that their weights are comparable.
    As a method of `GenePanel`, it classifies with tuned RBF SVMs on the top genes.

    Parameters
    ----------
    n_genes : int, optional
        The number of genes to select. By default inner cross-validation selects it.
    C : float, default=1.0
        The linear SVMs' penalty for a margin violation.
    step : int, float or "auto", default=1
        The number of genes eliminated per step or, below 1, the fraction of those remaining.
        "auto" is half of them down to 1,000 genes, then 10%, or 25% above 1,000 samples.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    ranking_ : ndarray of shape (n_features_in_,)
        Distinct ranks, with 1 for the last gene eliminated. Constant genes come last.
    support_ : ndarray of shape (n_features_in_,)
        The mask of selected genes.
    """

    def __init__(
        self,
        n_genes: int | None = None,
        *,
        C: float = 1.0,
        step: float | str = 1,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_genes = n_genes
        self.C = C
        self.step = step
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _resolve_step_size(self, n_samples: int, n_genes: int) -> tuple[int, float, int]:
        """Return the count, the fraction and the halving limit of `_core.rank_by_svm_rfe`."""
        step = self.step
        if isinstance(step, str) and step == "auto":
            is_large = n_samples > _AUTO_HALVING_LIMIT
            fraction = _LARGE_COHORT_STEP_FRACTION if is_large else _AUTO_STEP_FRACTION
            return 1, fraction, _AUTO_HALVING_LIMIT
        if isinstance(step, Integral) and not isinstance(step, bool) and int(step) >= 1:
            return min(int(step), n_genes), 0.0, n_genes
        if isinstance(step, Real) and 0 < float(step) < 1:
            return 1, float(step), n_genes
        raise InputError(
            t"{Parameter('step')} must be a positive integer, a fraction below 1 or 'auto', "
            t"not {step!r}."
        )

    def _rank_genes(self, training: SelectionProblem, row_sets: list[IntArray]) -> Rankings:
        if not isinstance(self.C, Real):
            raise InputError(t"{Parameter('C')} must be a number, not {self.C!r}.")
        c = check_svm_parameter("C", self.C).item()
        step_size = self._resolve_step_size(*training.X.shape)
        X, used_rows = training.X, np.arange(len(training.y))
        if self.step == "auto" and sum(map(len, row_sets)) > len(used_rows):
            # The rankings of the inner folds are scored on these rows alone.
            used_rows = select_tuning_rows(training)
            X = X if len(used_rows) == len(X) else X.T[:, used_rows].copy().T
        # A label of 0 excludes a row.
        signs = np.where(encode_one_against_all(training.y)[:, used_rows], 1.0, -1.0)
        labels = [(signs * np.isin(used_rows, rows)).tolist() for rows in row_sets]
        results = _core.rank_by_svm_rfe(
            X, labels, training.include, c, *step_size, training.runtime
        )
        return Rankings([result.genes for result in results], get_convergence_notes(results))

    def _fit_ranking(self, training: SelectionProblem) -> Rankings:
        rankings = self._rank_genes(training, [np.arange(len(training.y))])
        [order] = rankings.orders
        ranks = self._expand_to_input_genes(np.arange(len(order)), order, fill_value=len(order))
        self.ranking_ = rankdata(ranks, "ordinal").astype(np.int64)
        return rankings
