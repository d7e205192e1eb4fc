"""The frozen transform from one sample's values to z-scores."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from genesel import _core
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.scale import compute_quantiles, detect_signal
from genesel.preprocessing.baselines import (
    Baseline,
    KernelInput,
    PortableBaseline,
    RankBaseline,
    ReferenceBaseline,
    TranscriptomeBaseline,
)
from genesel.preprocessing.detection import (
    compute_detection_limits,
    detect_sparse_markers,
    impute_informative_gaps,
)
from genesel.preprocessing.scaler import Scaler
from genesel.preprocessing.targeted_panels import (
    MAX_TARGETED_GENES,
    MIN_NORMALISED_GENES,
    is_signal_removed,
)
from genesel.utils.arrays import (
    NO_INDICES,
    BoolArray,
    Float32Array,
    FloatArray,
    IntArray,
    split_into_blocks,
    subsample_evenly,
)
from genesel.utils.errors import InputError
from genesel.utils.runtime import Runtime

type Reference = IntArray | Literal["auto", "rank", "none", "portable"] | None

N_REFERENCE_GENES = 8
_MIN_UNDETECTED_CT = 35.0
_MAX_BASELINE_SAMPLES = 1_000
_CACHE_BLOCK_VALUES = 100_000
_SERIAL = Runtime()


@dataclass(frozen=True, eq=False)
class Normaliser:
    scale: str
    transform_parameter: float
    """The cofactor of linear values, or the Ct value of an undetected gene."""
    baseline: Baseline
    scaler: Scaler
    gaps_are_undetected: bool = False
    """Whether a missing, non-positive or coded Ct value is a well that did not amplify."""

    def select_genes(self, indices: IntArray) -> Normaliser:
        return replace(self, scaler=self.scaler.select_genes(indices))

    def transform(
        self, matrix: ExpressionMatrix, rows: IntArray | None = None, fill_value: float = 0
    ) -> FloatArray:
        """Return z-scores, from a matrix with the columns that this was fitted on.

        Absent genes, and missing values that do not stand for a low one, get `fill_value`.
        """
        log_expression = self.compute_log_expression(matrix, rows)
        z_scores = self.scaler.compute_z_scores(log_expression)
        z_scores[np.isnan(log_expression) & (z_scores == 0)] = fill_value
        z_scores[:, np.isin(self.scaler.columns, matrix.absent_columns)] = fill_value
        return z_scores

    def detect_imputed_values(self, matrix: ExpressionMatrix) -> BoolArray:
        """Mark the values of the scaler's genes that `transform` replaces by the training mean."""
        return np.isnan(self.transform(matrix, fill_value=np.nan))

    def mark_undetected_wells(self, matrix: ExpressionMatrix) -> ExpressionMatrix:
        return _mark_undetected_wells(matrix) if self.gaps_are_undetected else matrix

    def compute_log_expression(
        self, matrix: ExpressionMatrix, rows: IntArray | None = None
    ) -> FloatArray:
        """Return normalised values on a log2-like scale. Missing values stay NaN."""
        rows = np.arange(matrix.n_samples) if rows is None else rows
        values, rows, transform = self._build_kernel_input(matrix, rows)
        return _core.compute_log_expression(values, rows, self.scaler.columns, transform, _SERIAL)

    def project(self, matrix: ExpressionMatrix, rows: IntArray, weights: FloatArray) -> FloatArray:
        """Return `transform(matrix, rows) @ weights`, computed in blocks of genes."""
        values, rows, transform = self._build_kernel_input(matrix, rows)
        products = np.zeros((len(rows), weights.shape[1]))
        for block in split_into_blocks(np.arange(len(weights)), len(rows), _CACHE_BLOCK_VALUES):
            scaler = self.scaler.select_genes(block)
            logs = _core.compute_log_expression(values, rows, scaler.columns, transform, _SERIAL)
            products += scaler.compute_z_scores(logs) @ weights[block]
        return products

    def _build_kernel_input(self, matrix: ExpressionMatrix, rows: IntArray) -> KernelInput:
        matrix = self.mark_undetected_wells(matrix)
        return self.baseline.build_kernel_input(matrix, rows, self.scale, self.transform_parameter)


def fit_normaliser(
    matrix: ExpressionMatrix,
    samples: SampleSet,
    *,
    scale: str,
    reference: Reference = None,
    include: IntArray = NO_INDICES,
    exclude: IntArray = NO_INDICES,
    candidates: IntArray | None = None,
    runtime: Runtime = _SERIAL,
) -> tuple[Normaliser, Float32Array]:
    """Learn the transform from `samples`, and return it with their z-scores.

    Constant and barely detected genes are dropped, as are `exclude` and listed reference genes.
    `include` are kept unless they are constant. Only `candidates` are used for anything.
    """
    if isinstance(reference, str) and reference == "auto":
        unavailable = np.union1d(include, exclude)
        normaliser, _ = fit_normaliser(
            matrix,
            samples,
            scale=scale,
            exclude=unavailable,
            candidates=candidates,
            runtime=runtime,
        )
        reference = _select_stable_genes(normaliser.scaler)
    if isinstance(reference, str) and reference == "portable":
        # Whether a gene is detected can only be judged on normalised values.
        normaliser, _ = fit_normaliser(
            matrix, samples, scale=scale, include=include, candidates=candidates, runtime=runtime
        )
        candidates = normaliser.scaler.columns
    if scale == "ct":
        matrix = _mark_undetected_wells(matrix)
    is_candidate = np.full(matrix.n_genes, candidates is None)
    is_candidate[NO_INDICES if candidates is None else candidates] = True
    value_sample = matrix.sample_values(samples.rows)
    parameter = _fit_transform_parameter(value_sample, scale, reference)
    baseline = _fit_baseline(matrix, samples, scale, parameter, reference, is_candidate)
    is_candidate[exclude] = False
    columns = baseline.list_candidates(matrix.n_genes, include)
    columns = columns[is_candidate[columns]]
    kernel_input = baseline.build_kernel_input(matrix, samples.rows, scale, parameter)
    values, rows, transform = kernel_input

    strata = samples.outcome.get_strata()
    is_exempt = detect_sparse_markers(matrix, samples, kernel_input, value_sample)
    is_exempt[include] = True
    limits = compute_detection_limits(kernel_input, value_sample, strata)
    result = _core.standardise(
        values, rows, columns, transform, (strata, limits, is_exempt), runtime
    )
    if not result.z_scores.size:  # At very low depth no gene reaches the limit.
        detection = (strata, np.full_like(limits, -np.inf), is_exempt)
        result = _core.standardise(values, rows, columns, transform, detection, runtime)
    if not result.z_scores.size:
        raise InputError(f"No usable gene varies over the {len(rows)} sample(s) used for training.")
    scaler = Scaler(result.columns, result.means, result.standard_deviations)
    if (incomplete := np.flatnonzero(np.isin(scaler.columns, matrix.incomplete_columns))).size:
        is_missing = np.isnan(matrix.get_values(samples.rows, scaler.columns[incomplete]))
        scaler = impute_informative_gaps(scaler, result.z_scores, incomplete, is_missing, strata)
    gaps_are_undetected = scale == "ct" and not baseline.is_scale_free
    return Normaliser(scale, parameter, baseline, scaler, gaps_are_undetected), result.z_scores


def refit_normaliser(
    normaliser: Normaliser, matrix: ExpressionMatrix, samples: SampleSet, scale: str
) -> Normaliser:
    """Return `normaliser` with the scale and reference levels of another platform.

    If too few reference genes are present, the result does not normalise. The scaler is unchanged.
    """
    baseline = normaliser.baseline
    columns = np.setdiff1d(baseline.columns, matrix.absent_columns)
    reference: Reference = None
    if baseline.is_portable or len(columns) < baseline.min_present_count:
        reference = "portable"
    elif baseline.is_scale_free:
        reference = "rank"
    elif baseline.is_gene_list:
        reference = columns
    elif not len(columns):
        reference = "portable" if scale == "counts" else "none"
    matrix = _mark_undetected_wells(matrix) if scale == "ct" else matrix
    parameter = _fit_transform_parameter(matrix.sample_values(samples.rows), scale, reference)
    is_candidate = np.isin(np.arange(matrix.n_genes), columns)
    baseline = _fit_baseline(matrix, samples, scale, parameter, reference, is_candidate)
    gaps_are_undetected = scale == "ct" and not baseline.is_scale_free
    return Normaliser(scale, parameter, baseline, normaliser.scaler, gaps_are_undetected)


def _mark_undetected_wells(matrix: ExpressionMatrix) -> ExpressionMatrix:
    values = np.where(detect_signal(matrix.values, "ct"), matrix.values, np.inf)
    if matrix.format_scale == "ct":  # The reader has marked them, so a gap was not run.
        values[np.isnan(matrix.values)] = np.nan
    values[:, matrix.absent_columns] = np.nan
    return replace(matrix, values=values)


def _fit_baseline(
    matrix: ExpressionMatrix,
    samples: SampleSet,
    scale: str,
    transform_parameter: float,
    reference: Reference,
    is_candidate: BoolArray,
) -> Baseline:
    samples = samples.select_rows(subsample_evenly(np.arange(len(samples)), _MAX_BASELINE_SAMPLES))
    if isinstance(reference, np.ndarray):
        return ReferenceBaseline.from_columns(matrix, samples.rows, scale, reference)
    if reference == "rank":
        return RankBaseline.fit(matrix, samples.rows, is_candidate)
    if reference == "portable":
        return PortableBaseline.from_columns(matrix, samples.rows, scale)
    identity = Baseline.from_columns(matrix, samples.rows, scale)
    columns = np.flatnonzero(is_candidate)
    # Counts are meaningless without a size factor, however few the genes.
    if scale != "counts" and (reference == "none" or len(columns) < MIN_NORMALISED_GENES):
        return identity
    baseline = TranscriptomeBaseline.fit(matrix, samples, scale, is_candidate)
    if scale == "counts":
        return baseline
    if len(baseline.columns) < MIN_NORMALISED_GENES / 3:
        return identity
    if len(columns) <= MAX_TARGETED_GENES:
        raw, normalised = (
            _core.compute_log_expression(values, rows, columns, transform, _SERIAL)
            for values, rows, transform in (
                option.build_kernel_input(matrix, samples.rows, scale, transform_parameter)
                for option in (identity, baseline)
            )
        )
        if is_signal_removed(raw, normalised, samples.outcome.get_strata()):
            return identity
    return baseline


def _fit_transform_parameter(value_sample: FloatArray, scale: str, reference: Reference) -> float:
    is_portable = isinstance(reference, str) and reference == "portable"
    if is_portable and scale == "counts":
        return 0.5
    if scale not in ("linear", "ct"):
        return 0.0
    magnitudes = np.abs(value_sample[np.isfinite(value_sample) & (value_sample != 0)])
    if not magnitudes.size:
        return 1.0
    if scale == "ct":
        return max(float(magnitudes.max()) + 1, _MIN_UNDETECTED_CT)
    if is_portable and value_sample.min() > 0:
        return float(magnitudes.min()) / 1000
    # The transform is linear below the cofactor, where a logarithm would amplify noise.
    return max(float(compute_quantiles(magnitudes, 0.25)) / 2, 1e-100)


def _select_stable_genes(scaler: Scaler) -> IntArray:
    """Return the columns of lowest variance in the top quartile of mean expression."""
    quartile_size = len(scaler.columns) // 4
    count = min(N_REFERENCE_GENES, max(1, quartile_size))
    abundant = np.argsort(-scaler.means, kind="stable")[: max(count, quartile_size)]
    stable = abundant[np.argsort(scaler.standard_deviations[abundant], kind="stable")[:count]]
    return np.sort(scaler.columns[stable])
