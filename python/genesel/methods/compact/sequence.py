"""A gene sequence selected on some rows, and an uncalibrated head for any prefix of it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from genesel import _core
from genesel.methods.base import SelectionProblem
from genesel.methods.compact.discriminant import Discriminant
from genesel.methods.compact.multinomial import fit_multinomial
from genesel.methods.compact.search_input import Nuisance, SearchInput, build_search_input
from genesel.model.heads.linear import LinearHead, apply_saturation
from genesel.utils.arrays import FloatArray, IntArray


class SequenceFit:
    """The classifiers of a sequence selected on `rows`. The other rows are for validation."""

    def __init__(
        self,
        training: SelectionProblem,
        rows: IntArray,
        search_input: SearchInput,
        sequence: _core.GeneSequence,
    ) -> None:
        self.training, self.rows, self.genes = training, rows, sequence.genes
        self.validation_rows = np.delete(np.arange(len(training.y)), rows)
        self.scales = search_input.scales[self.genes]
        self.centres = search_input.origins[self.genes] + self.scales * sequence.centres
        self.saturation_coefficients = sequence.saturation_coefficients / self.scales**2
        z_scores = search_input.values[:, self.genes][rows].astype(np.float64)
        self.values = apply_saturation(z_scores, sequence.centres, sequence.saturation_coefficients)
        self.nuisance = None
        if search_input.nuisance is not None:
            variances, factor = (part[..., self.genes] for part in search_input.nuisance)
            deviations = z_scores.std(axis=0).clip(min=1e-3)
            self.nuisance = Nuisance(variances / deviations**2, factor / deviations)

    @classmethod
    def from_search(
        cls,
        training: SelectionProblem,
        row_sets: list[IntArray],
        search_input: SearchInput,
        max_size: int,
    ) -> list[Self]:
        """Search `search_input` on each of `row_sets`."""
        nuisance = search_input.nuisance
        sequences = _core.select_compact_sequences(
            search_input.values,
            training.y,
            row_sets,
            training.include,
            max_size,
            training.runtime,
            search_input.is_linear,
            nuisance and (np.float32(nuisance.variances), np.float32(nuisance.factor)),
        )
        return [
            cls(training, rows, search_input, sequence)
            for rows, sequence in zip(row_sets, sequences, strict=True)
        ]

    @cached_property
    def discriminant(self) -> Discriminant:
        training = self.training
        n_included, n_clinical = len(training.include), len(training.clinical)
        y = training.y[self.rows]
        return Discriminant(self.values, y, n_included, n_clinical, self.nuisance)

    def fit_head(self, size: int, gene_weight: float = 1.0) -> LinearHead:
        return self._build_head(*self.discriminant.solve_coefficients(size, gene_weight))

    def fit_multinomial_head(self, size: int) -> LinearHead:
        return self._build_head(*fit_multinomial(self.values[:, :size], self.training.y[self.rows]))

    def compute_scores(self, head: LinearHead, rows: IntArray) -> FloatArray:
        z_scores = self.training.X[:, self.genes[: len(head.centres)]][rows]
        return _compute_scores(head, z_scores.astype(np.float64))

    def score_validation_rows(self, head: LinearHead) -> FloatArray:
        return _compute_scores(head, self._validation_z_scores)

    @cached_property
    def _validation_z_scores(self) -> FloatArray:
        return self.training.X[:, self.genes][self.validation_rows].astype(np.float64)

    def _build_head(self, weights: FloatArray, intercepts: FloatArray) -> LinearHead:
        size = weights.shape[1]
        centres, coefficients = self.centres[:size], self.saturation_coefficients[:size]
        return LinearHead(centres, coefficients, weights / self.scales[:size], intercepts)


def _compute_scores(head: LinearHead, z_scores: FloatArray) -> FloatArray:
    return head.compute_inputs(z_scores[:, : len(head.centres)]) @ head.weights.T + head.intercepts


def fit_sequences(
    training: SelectionProblem, row_sets: list[IntArray], max_size: int
) -> Sequence[SequenceFit]:
    """Search each of `row_sets`. With batches, each needs its own adjusted copy of the matrix."""
    groups = [row_sets] if training.batches is None else [[rows] for rows in row_sets]
    return [
        fit
        for group in groups
        for fit in SequenceFit.from_search(
            training, group, build_search_input(training, group[0]), max_size
        )
    ]
