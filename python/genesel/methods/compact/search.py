"""The search of `compact`: nested gene sequences, sized and calibrated on inner folds."""

from dataclasses import replace
from itertools import islice
from math import ceil
from operator import attrgetter, methodcaller

import numpy as np

from genesel.data.splits import N_INNER_FOLDS, iterate_splits
from genesel.methods.base import Search, Selection, SelectionProblem
from genesel.methods.compact.portable import MIN_PORTABLE_GENES, fit_portable_sequences
from genesel.methods.compact.sequence import fit_sequences
from genesel.methods.compact.validation import HeldOutScores
from genesel.methods.panel_size import compute_prior_size, select_panel_size
from genesel.model.heads.linear import LinearHead
from genesel.utils.diagnostics import Diagnostic

_CANDIDATE_SIZES = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640, 1_000)
_MAX_PANEL_SIZE = _CANDIDATE_SIZES[-1]
# The genes' weight beside clinical terms, which have no selection bias.
_GENE_WEIGHTS = (1.0, 0.5, 0.25, 0.1)
# The multinomial head needs many samples, and gains little on a large panel.
_MIN_MULTINOMIAL_SAMPLES = 400
_MAX_MULTINOMIAL_GENES = 80
# This many held-out samples determine the size and the temperature well enough.
_SUFFICIENT_HELD_OUT_SAMPLES = 1_000


class CompactSearch(Search):
    """One gene sequence for all training samples, and one for each inner fold."""

    def __init__(self, training: SelectionProblem) -> None:
        self.training, self.min_panel_size = training, len(training.clinical) + 1
        default_size = max(160, 4 * training.n_classes) + len(training.clinical)
        requested_size = min(training.n_genes or default_size, training.X.shape[1])
        self.notes = []
        if requested_size > max(_MAX_PANEL_SIZE, training.min_panel_size):
            message = f"compact selects at most {_MAX_PANEL_SIZE:,} genes, not {requested_size:,}."
            self.notes.append(Diagnostic(message))
        max_size = max(min(requested_size, _MAX_PANEL_SIZE), self.min_panel_size)
        splits = islice(iterate_splits(training.folds), _count_required_folds(training))
        row_sets = [np.arange(len(training.y)), *(rows for rows, _ in splits)]
        if training.portable_means is None:
            fits = fit_sequences(training, row_sets, max_size)
        else:
            self.min_panel_size = MIN_PORTABLE_GENES
            fits = fit_portable_sequences(training, row_sets, max_size)
        self.full_fit, *self.fold_fits = fits
        self.min_size = max(self.min_panel_size, training.min_panel_size)
        self.scores_by_size: dict[int, HeldOutScores] = {}

    def _validate_size(self, size: int) -> HeldOutScores:
        """Return the held-out scores of the best discriminant for a panel of `size`."""
        if size not in self.scores_by_size:
            gene_weights = _GENE_WEIGHTS if len(self.training.clinical) else (1.0,)
            fitters = (methodcaller("fit_head", size, weight) for weight in gene_weights)
            options = (HeldOutScores(self.fold_fits, fitter) for fitter in fitters)
            self.scores_by_size[size] = min(options, key=attrgetter("brier_score"))
        return self.scores_by_size[size]

    def _select_size(self, max_size: int) -> int:
        n_samples = sum(len(fit.validation_rows) for fit in self.fold_fits)
        n_classes = self.training.n_classes
        if not self.fold_fits:
            return min(max(self.min_size, n_classes), max_size)
        n_clinical = len(self.training.clinical)
        sizes = np.unique(np.clip(np.add(_CANDIDATE_SIZES, n_clinical), self.min_size, max_size))
        brier_scores = np.array([self._validate_size(size).brier_score for size in sizes])
        gene_counts, prior_size = (sizes - n_clinical).clip(min=1), compute_prior_size(n_classes)
        return n_clinical + select_panel_size(gene_counts, brier_scores, n_samples, prior_size)

    def _fit_head(self, size: int) -> LinearHead:
        if not self.fold_fits:
            head = self.full_fit.fit_head(size)
            return replace(head, weights=head.weights / size, intercepts=head.intercepts / size)
        options = [self._validate_size(size)]
        if (
            len(self.training.y) >= _MIN_MULTINOMIAL_SAMPLES
            and size <= _MAX_MULTINOMIAL_GENES
            and self.full_fit.nuisance is None
            and not len(self.training.clinical)
        ):
            fitter = methodcaller("fit_multinomial_head", size)
            options.append(HeldOutScores(self.fold_fits, fitter))
        return min(options, key=attrgetter("brier_score")).fit_calibrated_head(self.full_fit)

    def select(self, n_genes: int | None) -> Selection:
        max_size = len(self.full_fit.genes)
        size = self._select_size(max_size) if n_genes is None else n_genes
        size = min(max(size, self.min_panel_size), max_size)
        head = self._fit_head(size)
        class_gene_mask = self.full_fit.discriminant.compute_class_gene_mask(size)
        return Selection(self.full_fit.genes[:size], class_gene_mask, head, self.notes)


def _count_required_folds(training: SelectionProblem) -> int:
    """Return the number of inner folds that hold out enough independent, class-balanced samples."""
    effective_size = float(training.n_classes**2 / np.sum(1 / np.bincount(training.y)))
    if training.groups is not None:
        effective_size = min(effective_size, len(np.unique(training.groups)))
    return ceil(N_INNER_FOLDS * _SUFFICIENT_HELD_OUT_SAMPLES / effective_size - 1e-9)
