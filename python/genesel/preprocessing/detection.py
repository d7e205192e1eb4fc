"""Which values count as detected, and which gaps mean "below the limit of detection"."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc

from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.scale import compute_quantiles
from genesel.preprocessing import depth
from genesel.preprocessing.baselines import KernelInput
from genesel.preprocessing.scaler import Scaler
from genesel.preprocessing.statistics import compute_p_values, compute_row_means
from genesel.utils.arrays import BoolArray, Float32Array, FloatArray, IntArray, split_into_blocks

MIN_DETECTED_COUNT = 5.0
_MAX_GAP_P_VALUE = 0.01


def compute_detection_limits(
    kernel_input: KernelInput, value_sample: FloatArray, strata: IntArray
) -> FloatArray:
    """Return for each sample the lowest raw value that counts as detected.

    Near a floor such as 0, values reflect a sample's depth even after normalisation. The limit is
    therefore the same for all samples on the normalised scale.
    """
    if kernel_input.transform is not None and value_sample.size:
        scale, _, offsets, slopes = kernel_input.transform
        min_count = MIN_DETECTED_COUNT * depth.compute_limit_factor(offsets, strata)
        if scale == "counts":
            return min_count * np.exp2(offsets)
        if scale == "log" and offsets.any() and (base := _detect_log_count_base(value_sample)):
            return offsets + slopes * math.log(min_count + 1, base)
        if scale != "ct" and offsets.any():
            limits = _compute_floor_limits(kernel_input, value_sample, strata)
            if limits is not None:
                return limits
    return np.full(len(kernel_input.rows), -np.inf)


def _compute_floor_limits(
    kernel_input: KernelInput, value_sample: FloatArray, strata: IntArray
) -> FloatArray | None:
    """Return the limits of log or linear values with a floor, as of zero reads."""
    assert kernel_input.transform is not None
    scale, _, offsets, slopes = kernel_input.transform
    floor, is_linear = value_sample.min(), scale == "linear"
    if is_linear and floor != 0:
        return None
    to_log: Any = np.log2 if is_linear else np.asarray
    limit = -np.inf
    if depth.has_read_floor(value_sample):
        reads = depth.estimate_read_values(kernel_input.values, kernel_input.rows)
        limit = depth.compute_log_limit((to_log(reads) - offsets) / slopes, strata)
    if 0.05 < np.mean(value_sample == floor) < 1:
        limit = max(limit, to_log(compute_quantiles(value_sample[value_sample > floor], 0.25)))
    if limit == -np.inf:
        return None
    with np.errstate(over="ignore"):
        return np.exp2(offsets + slopes * limit) if is_linear else offsets + slopes * limit


def _detect_log_count_base(values: FloatArray) -> float | None:
    """Return the base if `values` are log(count + 1) of deep counts, even rounded to 2 decimals.

    The added 1 bends low counts by an amount that depends on depth, which no line can undo.
    """
    if values.min() < 0:
        return None
    for base in (2, math.e, 10):
        limit = math.log(MIN_DETECTED_COUNT + 1, base)
        low = values[(values > 0) & (values < limit)]
        if 10 <= len(low) < np.count_nonzero(values) / 2:
            errors = low - np.log(np.round(base**low)) / math.log(base)
            if np.mean(np.abs(errors) < 0.006) > 0.5:
                return base
    return None


def detect_sparse_markers(
    matrix: ExpressionMatrix,
    samples: SampleSet,
    kernel_input: KernelInput,
    value_sample: FloatArray,
) -> BoolArray:
    """Mark the genes of shallow counts that differ between classes, however few reads they have.

    The test uses counts over size factors without a logarithm, whose mean does not depend on depth.
    """
    is_marker = np.zeros(matrix.n_genes, bool)
    if kernel_input.transform is None or kernel_input.transform[0] != "counts":
        return is_marker
    reads = value_sample[value_sample > 0]
    offsets, strata = kernel_input.transform[2], samples.outcome.get_strata()
    if reads.size and np.median(reads) < MIN_DETECTED_COUNT * depth.compute_limit_factor(
        offsets, strata
    ):
        size_factors, max_p_value = np.exp2(offsets)[:, None], 0.05 / matrix.n_genes
        for block in split_into_blocks(np.arange(matrix.n_genes), len(samples), 200_000):
            values = np.nan_to_num(
                matrix.get_values(samples.rows, block) / size_factors, copy=False
            )
            is_marker[block] = compute_p_values(values, strata) < max_p_value
        # The F-test underestimates the noise of a shallow class that has only zeros.
        if (columns := np.flatnonzero(is_marker)).size:
            indicators = (strata == np.unique(strata)[:, None]).astype(float)
            totals = indicators @ np.nan_to_num(matrix.get_values(samples.rows, columns))
            expected = indicators @ size_factors * totals.sum(axis=0) / size_factors.sum()
            statistics = ((totals - expected) ** 2 / expected).sum(axis=0)
            is_marker[columns] = chdtrc(len(totals) - 1, statistics) < max_p_value
    return is_marker


def impute_informative_gaps(
    scaler: Scaler,
    z_scores: Float32Array,
    indices: IntArray,
    is_missing: BoolArray,
    strata: IntArray,
) -> Scaler:
    """Give a low value to the gaps of genes whose missingness follows the class.

    `is_missing` is samples x `indices`, which are columns of `z_scores`, updated in place.
    """
    is_informative = compute_p_values(is_missing.astype(float), strata) < _MAX_GAP_P_VALUE
    if not is_informative.any():
        return scaler
    indices, is_missing = indices[is_informative], is_missing[:, is_informative]
    values = np.where(is_missing, np.nan, z_scores[:, indices])
    # Two standard deviations of the measured values below the lowest of them.
    fills = np.nanmin(values, axis=0) - 2 * np.sqrt(compute_row_means(values.T**2))
    values = np.where(is_missing, fills, values)
    means, deviations = values.mean(axis=0), values.std(axis=0)
    z_scores[:, indices] = (values - means) / deviations
    scaler = replace(scaler, missing_z_scores=np.zeros(len(scaler.columns)))
    assert scaler.missing_z_scores is not None
    scaler.missing_z_scores[indices] = (fills - means) / deviations
    scaler.means[indices] += means * scaler.standard_deviations[indices]
    scaler.standard_deviations[indices] *= deviations
    return scaler
