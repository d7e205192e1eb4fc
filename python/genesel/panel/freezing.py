"""Turning a fitted model into a final one, which can be saved and accepts new input."""

from dataclasses import replace
from typing import Any

import numpy as np

from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.model.class_statistics import MAX_GENES, ClassStatistics
from genesel.model.input_profile import (
    CLASS_QUANTILES,
    InputProfile,
    TrainingProfiles,
    measure_depth,
)
from genesel.model.panel_model import PanelModel
from genesel.panel.training import FittedSearch
from genesel.preprocessing.normaliser import Normaliser
from genesel.preprocessing.scaler import Scaler
from genesel.utils.arrays import subsample_evenly

N_SENTINEL_GENES = 500


def select_sentinel_genes(model: PanelModel, search: FittedSearch) -> Scaler:
    """Return the panel's first genes, and others spread evenly over all usable genes."""
    usable = subsample_evenly(np.arange(search.z_scores.shape[1]), N_SENTINEL_GENES)
    indices = np.union1d(usable, search.locate_panel(model)[:N_SENTINEL_GENES])
    return search.normaliser.scaler.select_genes(indices)


def summarise_classes(
    model: PanelModel, matrix: ExpressionMatrix, samples: SampleSet
) -> dict[str, Any]:
    """Return the fields of `TrainingProfiles` that describe the panel in each class."""
    values, y = model.compute_panel_values(matrix), samples.outcome.codes
    comparable = model.compute_comparable_values(matrix)
    comparable = np.where(np.isnan(comparable), values, comparable)
    quantiles = [np.quantile(comparable[y == k], CLASS_QUANTILES, axis=0) for k in np.unique(y)]
    statistics = None
    if len(model.panel) <= MAX_GENES:
        statistics = ClassStatistics.fit(values, y, samples.batches)
    return {"class_quantiles": np.array(quantiles), "class_statistics": statistics}


def freeze_model(
    model: PanelModel, sentinels: Scaler, matrix: ExpressionMatrix, **class_summaries: Any
) -> PanelModel:
    """Add input profiles to `model`, and reduce its `gene_ids` to the genes that it reads."""
    normaliser = model.normaliser
    columns = np.union1d(model.required_columns, sentinels.columns)

    def reindex_columns[T: (Scaler, Any)](part: T) -> T:
        return replace(part, columns=np.searchsorted(columns, part.columns))

    def fit_profile(profiled: Normaliser, margin: float) -> InputProfile:
        profile = InputProfile.fit(profiled, matrix, margin)
        return replace(profile, scaler=reindex_columns(profile.scaler))

    offsets, detected_fractions = measure_depth(normaliser, matrix)
    return replace(
        model,
        gene_ids=(gene_ids := matrix.genes[columns]),
        symbols={gene: matrix.symbols[gene] for gene in gene_ids if gene in matrix.symbols},
        read_options=dict(matrix.read_options),
        normaliser=replace(
            normaliser,
            baseline=reindex_columns(normaliser.baseline),
            scaler=reindex_columns(normaliser.scaler),
        ),
        profiles=TrainingProfiles(
            input_columns=columns,
            n_input_genes=matrix.n_genes,
            panel=fit_profile(normaliser, margin=2.0),
            sentinel=fit_profile(replace(normaliser, scaler=sentinels), margin=1.1),
            is_non_negative=not (matrix.get_values(None, sentinels.columns) < 0).any(),
            # Half of what nearly all training samples reach.
            min_offset=float(np.quantile(np.nan_to_num(offsets), 0.05)) - 1,
            min_detected_fraction=float(np.quantile(detected_fractions, 0.02)) / 2,
            max_missing_fraction=0.6,
            **class_summaries,
        ),
    )
