"""Building a model's counterpart for another platform."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.model.adaptation import adapt_statistics, compute_discriminant
from genesel.model.class_statistics import ClassStatistics
from genesel.model.heads.linear import LinearHead
from genesel.model.input_profile import CLASS_QUANTILES, InputProfile
from genesel.model.panel_model import PanelModel
from genesel.panel.freezing import freeze_model
from genesel.preprocessing.baselines import Baseline
from genesel.preprocessing.normaliser import Normaliser, refit_normaliser
from genesel.preprocessing.scaler import Scaler
from genesel.preprocessing.statistics import compute_row_means
from genesel.utils.arrays import IntArray

# The discriminant treats estimated class statistics as known, which makes it overconfident.
_INVERSE_TEMPERATURE = 0.5


def adapt_model(
    model: PanelModel,
    statistics: ClassStatistics,
    matrix: ExpressionMatrix,
    scale: str,
    y: IntArray,
) -> PanelModel:
    """Return a final model for the platform of `matrix`, whose columns are the model's genes.

    `y` is -1 for a sample without a label. Only labelled samples become training samples.
    """
    rows = np.arange(matrix.n_samples)
    samples = SampleSet(rows, ClassOutcome(model.classes, np.zeros_like(rows)))
    normaliser = refit_normaliser(model.normaliser, matrix, samples, scale)
    # Without reference genes, only the weights can remove a sample's level.
    ignores_offsets = model.normaliser.baseline.is_portable or (
        normaliser.baseline.is_portable and _can_ignore_offsets(statistics)
    )
    if normaliser.baseline.is_portable and not ignores_offsets:
        normaliser = replace(normaliser, baseline=Baseline.from_columns(matrix, rows, scale))
    values = normaliser.compute_log_expression(matrix)
    values = np.where(np.isnan(values), np.nan_to_num(compute_row_means(values.T)), values)
    adapted = adapt_statistics(statistics, values, y, ignores_offsets=ignores_offsets)

    deviations = np.sqrt(adapted.total_variances)
    weights = _INVERSE_TEMPERATURE * compute_discriminant(adapted, ignores_offsets=ignores_offsets)
    intercepts = -0.5 * (weights * (adapted.means - adapted.level)).sum(axis=1)
    zeros = np.zeros(len(model.panel))
    fitted = replace(
        model,
        normaliser=replace(normaliser, scaler=Scaler(model.panel, adapted.level, deviations)),
        head=LinearHead(zeros, zeros, weights * deviations, intercepts),
        positive=None,
        threshold=None,
    )
    spreads = np.outer(ndtri(CLASS_QUANTILES), np.sqrt(adapted.covariance.diagonal()))
    ratio = np.sqrt(np.median(adapted.total_variances / statistics.total_variances))
    final = freeze_model(
        fitted,
        _refit_sentinels(model, normaliser, matrix, ratio),
        matrix,
        class_quantiles=adapted.means[:, None] + spreads,
        class_statistics=adapted,
    )
    return _restrict_training_samples(final, model, matrix, np.flatnonzero(y >= 0))


def estimate_statistics(model: PanelModel, table: pd.DataFrame) -> ClassStatistics:
    """Approximate the statistics of a format-1 model from its table of fold changes."""
    scaler, n_classes = model.normaliser.scaler, len(model.classes)
    effects = np.zeros((n_classes, len(model.panel)))
    codes = pd.Index(model.classes.astype(str)).get_indexer(table["class"])
    genes = model.gene_ids[model.panel].get_indexer(table["gene"])
    effects[codes, genes] = table["log2_fold_change"]
    effects -= effects.mean(axis=0)
    variances = scaler.standard_deviations**2
    within_variances = np.maximum(variances - effects.var(axis=0), variances / 10)
    sample_count = len(model.get_profiles().panel.hashes)
    return ClassStatistics(scaler.means + effects, np.diag(within_variances), sample_count)


def _can_ignore_offsets(statistics: ClassStatistics) -> bool:
    """Whether every class keeps half of its squared distance. Markers that rise together do not."""
    effects = statistics.means - statistics.level
    kept, full = (
        (compute_discriminant(statistics, ignores_offsets=flag) * effects).sum(axis=1)
        for flag in (True, False)
    )
    return bool((kept >= full / 2).all())


def _refit_sentinels(
    model: PanelModel, normaliser: Normaliser, matrix: ExpressionMatrix, spread_ratio: float
) -> Scaler:
    """A few samples underestimate a gene's spread, so that of training is a lower bound."""
    scaler = model.get_profiles().sentinel.scaler
    scaler = scaler.select_genes(np.flatnonzero(~np.isin(scaler.columns, matrix.absent_columns)))
    values = replace(normaliser, scaler=scaler).compute_log_expression(matrix).T
    means = np.nan_to_num(compute_row_means(values))
    deviations = np.sqrt(compute_row_means((values - means[:, None]) ** 2))
    return Scaler(
        scaler.columns, means, np.fmax(deviations, spread_ratio * scaler.standard_deviations)
    )


def _restrict_training_samples(
    final: PanelModel, original: PanelModel, matrix: ExpressionMatrix, rows: IntArray
) -> PanelModel:
    """Make `final` recognise only the labelled `rows` and the original training samples."""
    profiles, original_profiles = final.get_profiles(), original.get_profiles()
    columns = profiles.input_columns
    labelled = ExpressionMatrix(
        matrix.get_values(rows, columns), matrix.samples[rows], final.gene_ids
    )

    def restrict_profile(profile: InputProfile, earlier: InputProfile) -> InputProfile:
        return profile.replace_samples(final.normaliser, labelled, earlier.hashes)

    profiles = replace(
        profiles,
        input_columns=original_profiles.input_columns[columns],
        n_input_genes=original_profiles.n_input_genes,
        panel=restrict_profile(profiles.panel, original_profiles.panel),
        sentinel=restrict_profile(profiles.sentinel, original_profiles.sentinel),
    )
    return replace(final, profiles=profiles)
