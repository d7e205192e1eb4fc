"""Nested gene sequences for a survival outcome, sized and calibrated on inner folds."""

from dataclasses import replace

import numpy as np

from genesel import _core
from genesel.data.splits import NEVER_HELD_OUT, iterate_splits
from genesel.data.survival import SurvivalOutcome
from genesel.methods.base import Search, Selection, SelectionProblem
from genesel.methods.panel_size import select_panel_size
from genesel.methods.survival.cox import NOMINAL_PENALTY, calibrate_score, fit_cox
from genesel.model.heads.cox import CoxHead
from genesel.model.heads.linear import apply_saturation
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic

_CANDIDATE_SIZES = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56)
_DEFAULT_SEQUENCE_LENGTH = 160
_MAX_PANEL_SIZE = 1_000
_PRIOR_PANEL_SIZE = 10
# On the summed log partial likelihood: a gene's weight is halved at about this many events.
_GENE_PENALTY = 200.0


class _SequenceFit:
    """The gene scores, for all samples, of a sequence that was selected on `rows`."""

    def __init__(self, search: SurvivalSearch, rows: IntArray, genes: IntArray) -> None:
        self.genes, self.rows, self.runtime = genes, rows, search.runtime
        self.outcome, self.batches = search.outcome.select_rows(rows), search.batches[rows]
        self.clinical = search.clinical[rows]
        z_scores = search.X[:, genes].astype(np.float64)
        self.inputs = apply_saturation(z_scores, np.zeros(len(genes)), np.ones(len(genes)))
        self.means = self.inputs[rows].mean(axis=0)
        self.deviations = self.inputs[rows].std(axis=0).clip(min=1e-6)
        self.inputs -= self.means

    def fit_weights(self, size: int) -> FloatArray:
        """Return the weights of the first `size` inputs, for a score of unit training variance."""
        design, rotation = self.inputs[self.rows, :size] / self.deviations[:size], None
        if design.shape[1] > len(design):  # A ridge solution lies in the span of the samples.
            rotation, triangle = np.linalg.qr(design.T)
            design = triangle.T
        size = design.shape[1]
        fit = fit_cox(
            np.hstack([design, self.clinical]),
            self.outcome,
            self.batches,
            penalties=np.repeat([_GENE_PENALTY, NOMINAL_PENALTY], [size, self.clinical.shape[1]]),
            runtime=self.runtime,
        )
        weights = fit.coefficients[:size] / max((design @ fit.coefficients[:size]).std(), 1e-9)
        weights = weights if rotation is None else rotation @ weights
        return weights / self.deviations[: len(weights)]

    def compute_scores(self, size: int) -> FloatArray:
        return self.inputs[:, :size] @ self.fit_weights(size)


class SurvivalSearch(Search):
    """One gene sequence for all training samples, and one for each inner fold.

    Sizes count genes only, except in `select`, where they also count the clinical terms.
    """

    def __init__(self, training: SelectionProblem) -> None:
        assert isinstance(training.outcome, SurvivalOutcome)
        self.X, self.outcome, self.runtime = training.X, training.outcome, training.runtime
        self.terms, self.folds = training.clinical, training.folds
        self.clinical = training.X[:, self.terms].astype(np.float64)
        self.batches = self.outcome.get_follow_up(training.batches)[2]
        include = training.include[len(self.terms) :]
        self.min_size = max(len(include), 1)
        size = training.n_genes - len(self.terms) if training.n_genes else _DEFAULT_SEQUENCE_LENGTH
        # Without a requested size, larger panels only serve the size curve, which is about ranks.
        self.max_calibrated_size = max(
            size if training.n_genes else _CANDIDATE_SIZES[-1], self.min_size
        )
        self.notes = []
        if min(size, self.X.shape[1]) > max(_MAX_PANEL_SIZE, self.min_size):
            message = f"A survival panel has at most {_MAX_PANEL_SIZE:,} genes, not {size:,}."
            self.notes.append(Diagnostic(message))

        row_sets = [np.arange(len(self.X)), *(rows for rows, _ in iterate_splits(self.folds))]
        sequences = _core.select_survival_sequences(
            self.X,
            [self._build_residual_set(rows) for rows in row_sets],
            self.terms,
            include,
            min(size, _MAX_PANEL_SIZE),
            self.runtime,
        )
        self.full_fit, *self.fold_fits = (
            _SequenceFit(self, rows, genes) for rows, genes in zip(row_sets, sequences, strict=True)
        )
        self._held_out_scores: dict[int, FloatArray] = {}

    def _build_residual_set(self, rows: IntArray) -> tuple[IntArray, FloatArray, IntArray, int]:
        outcome, batches = self.outcome.select_rows(rows), self.batches[rows]
        residuals = fit_cox(self.clinical[rows], outcome, batches).residuals
        return rows, residuals, batches, int(outcome.events.sum())

    def _compute_held_out_scores(self, size: int) -> FloatArray:
        """A sample that no inner fold holds out has its training score."""
        if size not in self._held_out_scores:
            scores = self._held_out_scores[size] = np.empty(len(self.X))
            for fold in np.unique(self.folds):
                fit = self.full_fit if fold == NEVER_HELD_OUT else self.fold_fits[fold]
                np.copyto(scores, fit.compute_scores(size), where=self.folds == fold)
        return self._held_out_scores[size]

    def _calibrate_size(self, size: int) -> CoxHead:
        scores = self._compute_held_out_scores(size)
        return calibrate_score(scores, self.clinical, self.outcome, self.batches)

    def _compute_discordance(self, size: int) -> float:
        scores = self._compute_held_out_scores(size)
        if len(self.terms):
            scores = (
                np.column_stack([self.clinical, scores]) @ self._calibrate_size(size).weights[0]
            )
        concordant, comparable = _core.count_concordant_pairs(
            self.outcome.get_follow_up(self.batches), scores, np.ones(len(scores))
        )
        return 1 - concordant.sum() / max(comparable.sum(), 1)

    def _select_size(self, max_size: int) -> int:
        sizes = np.unique(np.clip(_CANDIDATE_SIZES, self.min_size, max_size))
        losses = np.array([self._compute_discordance(size) for size in sizes])
        event_count = max(int(self.outcome.events.sum()), 1)
        return select_panel_size(
            sizes, losses, event_count, _PRIOR_PANEL_SIZE, excess_penalty_per_doubling=0
        )

    def select(self, n_genes: int | None) -> Selection:
        fit, n_terms = self.full_fit, len(self.terms)
        max_size = len(fit.genes)
        size = self._select_size(max_size) if n_genes is None else min(n_genes - n_terms, max_size)
        head = self._calibrate_size(min(size, self.max_calibrated_size))
        gene_weights = head.weights[0, -1] * fit.fit_weights(size)
        head = replace(
            head,
            centres=np.zeros(n_terms + size),
            saturation_coefficients=np.repeat([0.0, 1.0], [n_terms, size]),
            weights=np.concatenate([head.weights[0, :-1], gene_weights])[None],
            intercepts=np.array([-fit.means[:size] @ gene_weights]),
        )
        columns = np.concatenate([self.terms, fit.genes[:size]])
        is_harmful = head.weights[0] > 0
        return Selection(columns, np.array([~is_harmful, is_harmful]), head, self.notes)
