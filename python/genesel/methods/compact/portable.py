"""The portable search, which treats a change of platform as noise.

Another platform gives each gene an offset of its own, and each sample an offset and a scale. The
last two move a sample along the vector of ones and along the profile: the genes' mean levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller

import numpy as np

from genesel import _core
from genesel.methods.base import SelectionProblem
from genesel.methods.compact.batches import compute_cell_weights, fit_batches, list_scale_genes
from genesel.methods.compact.discriminant import Discriminant
from genesel.methods.compact.search_input import Nuisance, SearchInput
from genesel.methods.compact.sequence import SequenceFit
from genesel.methods.compact.validation import HeldOutScores
from genesel.model.heads.linear import LinearHead
from genesel.model.heads.portable import PortableHead
from genesel.preprocessing.statistics import compute_stratum_means
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

# The offset and the slope take two genes, and the scale a third.
MIN_PORTABLE_GENES = 4
# The variance of a gene's offset is this times the sum of the gene's own variance and the typical
# within-class variance.
_OFFSET_VARIANCE = 0.5
# The variances along the ones and the profile, as multiples of the typical within-class variance.
# The search uses less than the weights do, since its first genes cannot cancel both.
_SEARCH_SAMPLE_VARIANCE = 3.0
_WEIGHT_SAMPLE_VARIANCE = 100.0
# A flat profile is dropped if it adds more than this cost to the Brier score at this size.
_MAX_PROFILE_COST = 0.1
_PROFILE_TEST_SIZE = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class PortableInput(SearchInput):
    """The first two rows of the nuisance factor are along the ones and `profile`."""

    profile: FloatArray
    is_flat: bool
    """Whether genes differ less than samples do, as in centred values and log ratios."""


def build_portable_input(
    training: SelectionProblem, rows: IntArray, uses_profile: bool
) -> PortableInput:
    assert training.portable_means is not None
    X, y, n_genes = training.X, training.y[rows], training.X.shape[1]
    if fit := fit_batches(X, training.y, training.batches, rows):
        values, scales = fit.values, fit.standard_deviations
        levels = (fit.levels * training.spread + training.portable_means) / fit.scales[:, None]
        level, offsets = fit.weights @ levels, fit.compute_offset_factor(levels)
    else:
        values, scales, offsets = X, np.ones(n_genes), np.empty((0, n_genes))
        weights = np.zeros(len(X), np.float32)
        weights[rows] = compute_cell_weights(training.y, None, rows) / training.n_classes
        level = weights @ X * training.spread + training.portable_means
    deviations, genes = scales * training.spread, list_scale_genes(X)
    sample = values[np.ix_(rows, genes)] * deviations[genes]
    typical_variance = np.median((sample - compute_stratum_means(sample, y)[y]).var(axis=0))

    profile = uses_profile * (level - level.mean()) / (level.std() + 1e-12)
    basis = np.array([np.ones(n_genes), profile])
    offsets -= offsets @ basis.T / n_genes @ basis
    factor = np.vstack([np.sqrt(_SEARCH_SAMPLE_VARIANCE * typical_variance) * basis, offsets])
    variances = _OFFSET_VARIANCE * (1 + typical_variance / deviations**2)
    nuisance = Nuisance(variances, factor / deviations)
    origins, is_linear = np.zeros(n_genes), np.ones(n_genes, bool)
    is_flat = bool(level.var() <= np.mean(deviations**2))
    return PortableInput(
        values, origins, scales, is_linear, nuisance, profile=profile, is_flat=is_flat
    )


class PortableFit(SequenceFit):
    def __init__(
        self,
        training: SelectionProblem,
        rows: IntArray,
        search_input: PortableInput,
        sequence: _core.GeneSequence,
    ) -> None:
        super().__init__(training, rows, search_input, sequence)
        self.profile, self.is_flat = search_input.profile[self.genes], search_input.is_flat

    @cached_property
    def discriminant(self) -> Discriminant:
        assert self.nuisance is not None
        factor = self.nuisance.factor.copy()
        factor[:2] *= np.sqrt(_WEIGHT_SAMPLE_VARIANCE / _SEARCH_SAMPLE_VARIANCE)
        nuisance = self.nuisance._replace(factor=factor)
        y = self.training.y[self.rows]
        return Discriminant(self.values, y, len(self.genes), nuisance=nuisance)

    def fit_head(self, size: int, gene_weight: float = 1.0) -> LinearHead:
        training, genes = self.training, self.genes[:size]
        assert training.portable_means is not None
        size, deviations = len(genes), training.spread[genes]
        weights, intercepts = self.discriminant.solve_coefficients(size)
        # The head's inputs have no unit, so each class's score is scaled to unit noise.
        squared_distances = -2 * (intercepts + weights @ self.discriminant.origin[:size])
        weights /= np.sqrt(squared_distances.clip(min=1e-12))[:, None]
        head = PortableHead(
            centres=np.zeros(size),
            saturation_coefficients=np.ones(size),
            weights=weights / (self.scales[:size] * deviations),
            intercepts=np.zeros_like(intercepts),
            means=training.portable_means[genes],
            standard_deviations=deviations,
            profile=self.profile[:size],
        )
        cell_weights = compute_cell_weights(training.y, training.batches, self.rows)
        mean_scores = np.average(self.compute_scores(head, self.rows), axis=0, weights=cell_weights)
        return replace(head, intercepts=-mean_scores)


def fit_portable_sequences(
    training: SelectionProblem, row_sets: list[IntArray], max_size: int
) -> Sequence[SequenceFit]:
    """Search each of `row_sets`: all rows, and then the training rows of the inner folds."""
    portable = Parameter("portable", True)
    if len(training.clinical):
        raise InputError(t"{portable} cannot be combined with {Parameter('clinical')}.")
    if max(max_size, len(training.include)) < MIN_PORTABLE_GENES:
        raise InputError(
            t"{portable} needs a panel of at least {MIN_PORTABLE_GENES} genes, not {max_size}, "
            t"because it estimates each sample's offset and scale from the panel."
        )

    def search_rows(rows: IntArray, uses_profile: bool) -> PortableFit:
        search_input = build_portable_input(training, rows, uses_profile)
        size = max(max_size, _PROFILE_TEST_SIZE)
        return PortableFit.from_search(training, [rows], search_input, size)[0]

    fits = [search_rows(rows, uses_profile=True) for rows in row_sets]
    if not fits[0].is_flat:
        return fits
    # A flat profile may consist of the class effect, which regressing on it would remove.
    plain_fits = [search_rows(rows, uses_profile=False) for rows in row_sets]
    if len(row_sets) == 1:
        return plain_fits
    score, plain_score = (
        HeldOutScores(option[1:], methodcaller("fit_head", _PROFILE_TEST_SIZE)).brier_score
        for option in (fits, plain_fits)
    )
    return fits if score <= plain_score + _MAX_PROFILE_COST else plain_fits
