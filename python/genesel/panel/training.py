"""The training sequence of every fold and of the final fit."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.data.splits import iterate_splits
from genesel.methods.base import Search, SelectionProblem
from genesel.model.panel_model import PanelModel
from genesel.panel.config import PanelConfig
from genesel.preprocessing.clinical import ClinicalTerms, fit_clinical_terms
from genesel.preprocessing.normaliser import Normaliser, fit_normaliser
from genesel.utils.arrays import BoolArray, Float32Array, IntArray
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.runtime import Runtime

_MIN_FILTERED_GENES = 10


@dataclass(frozen=True, eq=False)
class FittedSearch:
    """A completed search, with the normaliser and the z-scores of every usable gene."""

    gene_ids: pd.Index
    outcome: ClassOutcome
    normaliser: Normaliser
    z_scores: Float32Array
    searched_indices: IntArray
    """The columns of `z_scores` that the method received."""
    search: Search
    min_panel_size: int
    clinical: ClinicalTerms | None = None
    """The method received its terms after the genes."""

    def build_model(self, n_genes: int | None) -> PanelModel:
        n_terms = len(self.clinical.variables) if self.clinical else 0
        selection = self.search.select(n_genes and n_genes + n_terms)
        is_gene = selection.genes < len(self.searched_indices)
        indices = self.searched_indices[selection.genes[is_gene]]
        term_columns = selection.genes - len(self.searched_indices) + len(indices)
        head_columns = np.where(is_gene, np.cumsum(is_gene) - 1, term_columns)
        return PanelModel(
            self.gene_ids,
            self.outcome.classes,
            self.normaliser.select_genes(indices),
            selection.head,
            selection.class_gene_mask[:, is_gene],
            self.outcome.compute_proportions(),
            self.clinical and self.clinical.select_genes(selection.genes[is_gene], head_columns),
            notes=selection.notes,
        )

    def locate_panel(self, model: PanelModel) -> IntArray:
        """Return the columns of `z_scores` that are the panel of `model`."""
        return np.searchsorted(self.normaliser.scaler.columns, model.panel)


def fit_model(
    matrix: ExpressionMatrix, samples: SampleSet, config: PanelConfig, runtime: Runtime
) -> tuple[PanelModel, FittedSearch]:
    """Fit the threshold, normaliser, search and head on `samples`, which contain every class."""
    positive = threshold = None
    if config.positive in (names := [str(name) for name in samples.outcome.classes]):
        positive = names.index(config.positive)
        threshold = _fit_threshold(matrix, samples, config, positive, runtime)
    search = fit_search(matrix, samples, config, runtime)
    model = search.build_model(config.n_genes)
    return replace(model, positive=positive, threshold=threshold), search


def fit_search(
    matrix: ExpressionMatrix, samples: SampleSet, config: PanelConfig, runtime: Runtime
) -> FittedSearch:
    normaliser, z_scores = fit_normaliser(
        matrix,
        samples,
        scale=matrix.resolve_scale(config.scale, samples.rows),
        reference=config.reference,
        include=config.include,
        exclude=config.exclude,
        candidates=config.candidates,
        runtime=runtime,
    )
    is_included = np.isin(normaliser.scaler.columns, config.include)
    searched = np.flatnonzero(is_included | _filter_genes(z_scores, samples, config, runtime))
    if not searched.size:
        names = format_name_list(matrix.genes[config.include])
        raise InputError(f"No gene of the panel ({names}) varies between training samples.")
    features = z_scores if len(searched) == z_scores.shape[1] else z_scores.T[searched].T
    clinical = None
    if matrix.clinical is not None:
        clinical, features = fit_clinical_terms(matrix, samples, features)
    terms = np.arange(len(searched), features.shape[1])
    scaler = normaliser.scaler.select_genes(searched)
    problem = SelectionProblem(
        features,
        samples.outcome,
        np.concatenate([scaler.standard_deviations, np.ones(len(terms))]),
        groups=samples.groups,
        include=np.concatenate([terms, np.flatnonzero(is_included[searched])]),
        n_genes=config.n_genes and config.n_genes + len(terms),
        seed=config.seed,
        runtime=runtime,
        batches=samples.batches,
        clinical=terms,
        portable_means=scaler.means if config.is_portable else None,
    )
    if samples.batches is not None and not config.method.models_batches:
        from genesel.methods.batch_balancing import balance_batches

        problem = balance_batches(problem)
    search = config.method.search(problem)
    min_size = max(search.min_panel_size - len(terms), int(is_included.sum()), 1)
    return FittedSearch(
        matrix.genes, samples.outcome, normaliser, z_scores, searched, search, min_size, clinical
    )


def _filter_genes(
    z_scores: Float32Array, samples: SampleSet, config: PanelConfig, runtime: Runtime
) -> BoolArray:
    """Mark the genes that the method may add to `config.include`."""
    if config.is_fixed_panel or config.anova_p is None:
        return np.full(z_scores.shape[1], not config.is_fixed_panel)
    from genesel.methods.ranking.ftest import compute_anova_p_values

    p_values = compute_anova_p_values(z_scores, samples.outcome.get_strata(), runtime)
    p_values = np.nan_to_num(p_values, nan=1.0)
    # The best genes always pass, so that a cohort without signal still gets a panel.
    return p_values <= max(config.anova_p, np.sort(p_values)[:_MIN_FILTERED_GENES][-1])


def _fit_threshold(
    matrix: ExpressionMatrix,
    samples: SampleSet,
    config: PanelConfig,
    positive: int,
    runtime: Runtime,
) -> float:
    """Return the `config.specificity` quantile of the controls' held-out probabilities.

    The k-th lowest of n scores is expected to exceed k/(n+1) of new controls, which is the
    Weibull quantile.
    """
    assert config.specificity is not None
    scores: list[float] = []
    for train, test in iterate_splits(samples.assign_inner_folds(config.seed)):
        controls = samples.rows[test[samples.outcome.codes[test] != positive]]
        if controls.size:
            search = fit_search(matrix, samples.select_rows(train), config, runtime)
            model = search.build_model(config.n_genes)
            scores.extend(model.compute_probabilities(matrix, controls)[:, positive])
    return float(np.quantile(scores, config.specificity, method="weibull")) if scores else 0.5
