"""The search of every method that classifies with one-against-all RBF SVMs."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from typing import ClassVar, NamedTuple

import numpy as np

from genesel.methods.base import Search, Selection, SelectionProblem
from genesel.methods.panel_size import compute_brier_score, compute_prior_size, select_panel_size
from genesel.methods.svm.training import fit_svm_selection, interleave_genes
from genesel.methods.svm.tuning import (
    Candidate,
    GridSearchResult,
    encode_one_against_all,
    get_convergence_notes,
    prefer_default_kernel,
    tune_candidates,
)
from genesel.model.heads.calibration import apply_calibration, fit_calibration
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic

# These methods select redundant genes, so they need more of them than `compact`.
_PRIOR_SIZE_FACTOR = 4


class CandidatePanel(NamedTuple):
    """For each SVM, its genes by decreasing importance."""

    gene_lists: Sequence[IntArray]
    fold_gene_lists: Sequence[Sequence[IntArray]]
    """`gene_lists` as selected without each inner fold."""
    notes: Sequence[Diagnostic] = ()


class ScoredPanel(NamedTuple):
    panel: CandidatePanel
    results: Sequence[GridSearchResult]
    brier_score: float


@dataclass(eq=False)
class SvmSearch(Search):
    """Candidate panels are compared at one kernel, and C and gamma are tuned for the best."""

    training: SelectionProblem
    shares_genes: bool = field(default=False, kw_only=True)
    """Whether each SVM reads the whole panel, and not only its own list."""
    uses_platt_scaling: bool = field(default=True, kw_only=True)
    is_balanced: bool = field(default=True, kw_only=True)

    penalty_per_doubling: ClassVar[float]

    @abstractmethod
    def build_panel(self, n_genes: int) -> CandidatePanel:
        """Return a panel of `n_genes` genes, or of all that are available."""

    @abstractmethod
    def _list_candidate_panels(self) -> list[CandidatePanel]:
        """Return the candidates for the automatic size, from the smallest."""

    def _tune_panels(
        self, panels: Sequence[CandidatePanel], *, uses_grid: bool
    ) -> list[tuple[GridSearchResult, ...]]:
        targets, candidates = encode_one_against_all(self.training.y), []
        for panel in panels:
            if self.shares_genes:
                columns = [np.unique(np.concatenate(lists)) for lists in panel.fold_gene_lists]
                candidates += [Candidate(target, columns) for target in targets]
            else:
                candidates += [
                    Candidate(target, [np.sort(lists[index]) for lists in panel.fold_gene_lists])
                    for index, target in enumerate(targets)
                ]
        results = tune_candidates(self.training, candidates, uses_grid=uses_grid)
        return list(batched(results, len(targets), strict=True))

    def _compute_brier_score(self, results: Sequence[GridSearchResult]) -> float:
        values = np.column_stack([result.decision_values for result in results])
        is_held_out = ~np.isnan(values[:, 0])
        if not is_held_out.any():
            return 0.0
        values, y = values[is_held_out], self.training.y[is_held_out]
        slopes, offsets = fit_calibration(values, y)
        return compute_brier_score(apply_calibration(values, slopes, offsets, True), y)

    @cached_property
    def scored_panels(self) -> list[ScoredPanel]:
        panels = self._list_candidate_panels()
        return [
            ScoredPanel(panel, results, self._compute_brier_score(results))
            for panel, results in zip(
                panels, self._tune_panels(panels, uses_grid=False), strict=True
            )
        ]

    def select_default_panel(self) -> CandidatePanel:
        """Return the candidate whose size inner cross-validation selects."""
        training, scored_panels = self.training, self.scored_panels
        sizes = [len(interleave_genes(scored.panel.gene_lists)) for scored in scored_panels]
        size = select_panel_size(
            np.array(sizes),
            np.array([scored.brier_score for scored in scored_panels]),
            len(training.y),
            len(training.include) + _PRIOR_SIZE_FACTOR * compute_prior_size(training.n_classes),
            penalty_per_doubling=self.penalty_per_doubling,
            excess_penalty_per_doubling=0,
        )
        return scored_panels[sizes.index(size)].panel

    def select(self, n_genes: int | None) -> Selection:
        panel = self.select_default_panel() if n_genes is None else self.build_panel(n_genes)
        [results] = self._tune_panels([panel], uses_grid=False)
        # The other sizes are points of a size curve, where the grid would take most of the time.
        if n_genes in (None, self.training.n_genes):
            [tuned_results] = self._tune_panels([panel], uses_grid=True)
            targets = encode_one_against_all(self.training.y)
            results = tuple(
                map(prefer_default_kernel, results, tuned_results, targets, strict=True)
            )
        return self._fit_selection(panel, results)

    def _fit_selection(
        self, panel: CandidatePanel, results: Sequence[GridSearchResult]
    ) -> Selection:
        return fit_svm_selection(
            self.training,
            panel.gene_lists,
            results,
            shares_genes=self.shares_genes,
            uses_platt_scaling=self.uses_platt_scaling,
            is_balanced=self.is_balanced,
            notes=[*panel.notes, *get_convergence_notes(results)],
        )
