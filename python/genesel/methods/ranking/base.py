"""Panels from the top of a gene ranking, classified by tuned RBF SVMs."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from genesel.data.splits import iterate_splits
from genesel.methods.base import Method, SelectionProblem
from genesel.methods.selector import GeneSelector
from genesel.methods.svm.search import CandidatePanel, SvmSearch
from genesel.methods.svm.tuning import encode_one_against_all
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic

# The genes that an automatic size adds to the included ones.
_CANDIDATE_GENE_COUNTS = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512)


class Rankings(NamedTuple):
    orders: list[IntArray]
    """For each set of training rows, all columns by decreasing importance."""
    notes: Sequence[Diagnostic] = ()


@dataclass(eq=False)
class RankingSearch(SvmSearch):
    """Panels of the included genes, followed by the top of a ranking."""

    rank_genes: Callable[[list[IntArray]], Rankings]
    full_ranking: Rankings | None = None
    """The result of `rank_genes` on all rows, if already computed."""

    penalty_per_doubling = 0.02

    def __post_init__(self) -> None:
        all_rows = np.arange(len(self.training.y))
        [self.order], self.notes = self.full_ranking or self._rank_genes([all_rows])
        self.n_svms = len(encode_one_against_all(self.training.y))

    def _rank_genes(self, row_sets: list[IntArray]) -> Rankings:
        include = self.training.include
        if len(include) == self.training.X.shape[1]:
            return Rankings([include] * len(row_sets))
        orders, notes = self.rank_genes(row_sets)
        return Rankings(
            [np.r_[include, order[~np.isin(order, include)]] for order in orders], notes
        )

    @cached_property
    def _fold_rankings(self) -> Rankings:
        return self._rank_genes([rows for rows, _ in iterate_splits(self.training.folds)])

    def build_panel(self, n_genes: int) -> CandidatePanel:
        size = max(n_genes, self.training.min_panel_size)
        fold_orders, fold_notes = self._fold_rankings
        gene_lists, *fold_gene_lists = (
            [order[:size]] * self.n_svms for order in (self.order, *fold_orders)
        )
        return CandidatePanel(gene_lists, fold_gene_lists, [*self.notes, *fold_notes])

    def _list_candidate_panels(self) -> list[CandidatePanel]:
        sizes = len(self.training.include) + np.array(_CANDIDATE_GENE_COUNTS)
        sizes = np.unique(sizes.clip(self.training.min_panel_size, len(self.order)))
        return [self.build_panel(size) for size in sizes]


class RankingSelector(GeneSelector, Method):
    """A gene ranking, usable as a selector and as a method."""

    @abstractmethod
    def _rank_genes(self, training: SelectionProblem, row_sets: list[IntArray]) -> Rankings:
        """Rank on each of `row_sets` independently, without modifying the estimator."""

    @abstractmethod
    def _fit_ranking(self, training: SelectionProblem) -> Rankings:
        """Rank on all rows, and set the fitted attributes."""

    def search(self, training: SelectionProblem) -> RankingSearch:
        return RankingSearch(training, partial(self._rank_genes, training))

    def _select_genes(self, training: SelectionProblem) -> tuple[IntArray, Sequence[Diagnostic]]:
        rank_genes = partial(self._rank_genes, training)
        search = RankingSearch(training, rank_genes, self._fit_ranking(training))
        if training.n_genes is None:
            panel = search.select_default_panel()
            return panel.gene_lists[0], panel.notes
        return search.order[: training.n_genes], search.notes


class ScoreSelector(RankingSelector):
    """A ranking by decreasing score. Ties go to the lower column index."""

    @abstractmethod
    def _compute_scores(self, training: SelectionProblem, rows: IntArray) -> FloatArray: ...

    def _rank_genes(self, training: SelectionProblem, row_sets: list[IntArray]) -> Rankings:
        return Rankings([_sort_by_score(self._compute_scores(training, rows)) for rows in row_sets])

    def _fit_ranking(self, training: SelectionProblem) -> Rankings:
        scores = self._compute_scores(training, np.arange(len(training.y)))
        self.scores_ = self._expand_to_input_genes(scores)
        return Rankings([_sort_by_score(scores)])


def _sort_by_score(scores: FloatArray) -> IntArray:
    # A stable sort is several times slower, and differs only where scores tie.
    order = np.argsort(-scores)
    is_strict = (scores[order[:-1]] > scores[order[1:]]).all()
    return order if is_strict else np.argsort(-scores, kind="stable")
