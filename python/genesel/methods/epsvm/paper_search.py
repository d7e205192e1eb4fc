"""The paper's search: each class takes the best of its own supports, each tuned on the grid."""

from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from genesel.methods.base import Selection
from genesel.methods.epsvm.search import MAX_SUPPORT_SIZE, PathDiagnostics, PathSearch
from genesel.methods.svm.search import CandidatePanel
from genesel.methods.svm.tuning import (
    Candidate,
    GridSearchResult,
    encode_one_against_all,
    tune_candidates,
)
from genesel.utils.arrays import BoolArray, IntArray


class _ScoredSupport(NamedTuple):
    genes: IntArray
    result: GridSearchResult
    cost: float


def _list_support_sizes(min_size: int, max_size: int) -> list[int]:
    """Return those of 0, 1, 2, 3, 4, 5, 7, 10, 14, 20, 28, ... in range, and `max_size`."""
    sizes = (round(5 * 2 ** (step / 2)) for step in range(2 * max_size.bit_length()))
    return [size for size in (*range(5), *sizes) if min_size <= size < max_size] + [max_size]


def _compute_smoothed_error(result: GridSearchResult, is_positive: BoolArray) -> float:
    """Return the mean of the held-out error and its Gaussian estimate, `Φ(-(μ₊ - μ₋) / (s₊ + s₋))`.

    The Gaussian estimate also ranks gene sets whose held-out error is 0.
    """
    values, is_held_out = result.decision_values, ~np.isnan(result.decision_values)
    positives, negatives = values[is_held_out & is_positive], values[is_held_out & ~is_positive]
    if min(len(positives), len(negatives)) < 2:
        return (result.error + result.loss / 2) / 2
    separation = (positives.mean() - negatives.mean()) / (positives.std() + negatives.std() + 1e-9)
    return (result.error + ndtr(-separation)) / 2


class PaperSearch(PathSearch):
    """The paths are solved once, so inner folds score genes that they helped to select."""

    @cached_property
    def _max_support_size(self) -> int:
        return min(self.training.n_genes or MAX_SUPPORT_SIZE, MAX_SUPPORT_SIZE)

    def _list_fold_rows(self) -> list[IntArray]:
        return []

    @cached_property
    def _scored_supports(self) -> list[list[_ScoredSupport]]:
        """The candidates of each SVM, from the smallest."""
        training, supports = self.training, self._solve_paths().supports
        n_included, gene_sets = len(training.include), []
        for path in supports.paths:
            max_size = len(supports.get_genes(path, supports.max_size)) - n_included
            sizes = _list_support_sizes(training.min_panel_size - n_included, max_size)
            gene_sets.append([supports.get_genes(path, size) for size in sizes])
        pairs = list(zip(encode_one_against_all(training.y), gene_sets, strict=True))
        candidates = [
            Candidate(target, [np.sort(genes)]) for target, sets in pairs for genes in sets
        ]
        results = iter(tune_candidates(training, candidates))
        return [
            [
                _ScoredSupport(genes, result, _compute_smoothed_error(result, target))
                for genes, result in zip(sets, islice(results, len(sets)), strict=True)
            ]
            for target, sets in pairs
        ]

    def select(self, n_genes: int | None) -> Selection:
        if n_genes is not None:
            return super().select(n_genes)
        best = (min(scored, key=lambda support: support.cost) for scored in self._scored_supports)
        gene_lists, results, _ = zip(*best, strict=True)
        panel = CandidatePanel(gene_lists, [gene_lists], self._solve_paths().notes)
        if self.shares_genes:
            [results] = self._tune_panels([panel], uses_grid=True)
        return self._fit_selection(panel, results)

    def get_diagnostics(self, gene_ids: NDArray[Any]) -> PathDiagnostics:
        gene_sets, results, costs = zip(*chain(*self._scored_supports), strict=True)
        return PathDiagnostics(
            candidate_class=np.repeat(self.class_codes, list(map(len, self._scored_supports))),
            candidate_size=np.array(list(map(len, gene_sets))),
            candidate_error=np.array([result.error for result in results]),
            candidate_cost=np.array(costs),
        )
