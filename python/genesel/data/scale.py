"""Detection of the measurement scale of a matrix."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genesel.utils.arrays import BoolArray, FloatArray, IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.validation import MAX_MAGNITUDE, check_choice

SCALES = ("counts", "linear", "log", "ct")
MAX_LOG_VALUE = 30
# Ct values from here on are an instrument's code for an undetected well, such as 99 or 999.
MIN_CT_CODE = 99
_MAX_CT_VALUE = 50
_MAX_QPCR_GENES = 2_000
_SAMPLE_SIZE = 200_000


def sample_values(values: NDArray[Any], rows: IntArray) -> FloatArray:
    """Return the non-missing values of `rows`, or a seeded sample of them if there are many."""
    n_genes = values.shape[1]
    if len(rows) * n_genes <= _SAMPLE_SIZE:
        sample = values[rows].ravel()
    else:
        positions, columns = _draw_cells(len(rows), n_genes)
        if values.flags.f_contiguous:  # A flat index is three times faster than a pair.
            sample = values.T.reshape(-1).take(columns * len(values) + rows.take(positions))
        else:
            sample = values[rows[positions], columns]
    is_missing = np.isnan(sample)
    return (sample[~is_missing] if is_missing.any() else sample).astype(np.float64, copy=False)


@lru_cache(maxsize=4)
def _draw_cells(n_rows: int, n_columns: int) -> tuple[IntArray, IntArray]:
    """Return the rows and columns of a seeded sample, which folds of equal size share."""
    rng = np.random.default_rng(0)
    columns = np.sort(rng.integers(n_columns, size=_SAMPLE_SIZE))
    return rng.choice(n_rows, _SAMPLE_SIZE), columns


def compute_quantiles(sample: FloatArray, fractions: float | list[float]) -> Any:
    """`np.quantile` of finite values. A sort is several times faster than its partition."""
    positions = np.multiply(fractions, len(sample) - 1)
    ordered, lower = np.sort(sample), positions.astype(int)
    return ordered[lower] + (positions - lower) * (
        ordered[np.ceil(positions).astype(int)] - ordered[lower]
    )


def detect_scale(values: NDArray[Any], rows: IntArray | None = None) -> str:
    """Return one of `SCALES` from the values of `rows` alone, or raise if it is ambiguous."""
    sample = sample_values(values, np.arange(len(values)) if rows is None else rows)
    if not sample.size:
        raise InputError("The matrix contains no values.")
    if np.isinf(sample).any():
        # Only an undetected qPCR well is validly infinite.
        finite = sample[np.isfinite(sample)]
        return "ct" if finite.size and finite.min() > 0 and 10 < finite.max() <= 60 else "log"
    scale = classify_values(sample)
    if scale != "counts" and is_in_ct_range(sample):
        if values.shape[1] > _MAX_QPCR_GENES:
            return "log"
        raise InputError(
            t"The values have a median of {np.median(sample):.1f}, which fits both qPCR cycles "
            t"(lower is more) and log2 intensities (higher is more). Set "
            t"{Parameter('scale', 'ct')} or {Parameter('scale', 'log')}."
        )
    return scale


def classify_values(sample: FloatArray) -> str:
    """Return "counts", "linear" or "log" for a non-empty sample of finite values."""
    low, high = sample.min(), sample.max()
    # Integer intensities are clipped at a positive floor, which counts never are.
    has_floor = low > 0 and np.sum(sample == low) > max(4, 0.05 * len(sample))
    if low >= 0 and high > 1 and not has_floor:
        positive = sample[sample > 0]
        integer_fraction = np.mean(positive == np.floor(positive))
        # Salmon and RSEM split ambiguous reads, so their counts are only mostly integers.
        if integer_fraction == 1 or (integer_fraction >= 0.5 and high > _MAX_CT_VALUE):
            return "counts"
    has_wide_range = high > 100 or (
        max(high, -low) > MAX_LOG_VALUE and compute_quantiles(np.abs(sample), 0.999) > MAX_LOG_VALUE
    )
    if has_wide_range and not is_in_ct_range(sample):
        return "linear"
    if low < 0 or high <= 1 or np.mean(sample < 2) < 0.5:
        return "log"
    median, upper_percentile = compute_quantiles(sample, [0.5, 0.99])
    is_ratio = 0 < median < 2 and upper_percentile > 6 * median
    return "linear" if is_ratio else "log"


def detect_signal(values: NDArray[Any], scale: str) -> BoolArray:
    """Mark the values that are neither missing nor the scale's code for an undetected gene."""
    if scale == "ct":
        return (values > 0) & (values < MIN_CT_CODE)
    return (values > 0) | (values < 0) if scale == "log" else values > 0


def detect_invalid_values(values: NDArray[Any], scale: str) -> BoolArray:
    is_invalid = (values < (0 if scale == "counts" else -MAX_MAGNITUDE)) | (values > MAX_MAGNITUDE)
    return is_invalid & (values != np.inf) if scale == "ct" else is_invalid


def is_in_ct_range(sample: FloatArray) -> bool:
    """Whether the values could be qPCR cycles. Some instruments write 0 or 999 for undetected."""
    is_cycle = detect_signal(sample, "ct")
    if sample.min() < -1 or np.count_nonzero(is_cycle) < len(sample) / 2:
        return False
    is_high = sample > _MAX_CT_VALUE
    if (is_high & is_cycle).any() or len(np.unique(sample[is_high])) > 1:
        return False
    if 2 * np.count_nonzero(is_cycle & (sample >= 15)) < np.count_nonzero(is_cycle):
        return False
    low, median = compute_quantiles(sample[is_cycle], [0.01, 0.5])
    return bool(low >= 5 and median >= 15)


def build_scale_attrs(scale: str, values: NDArray[Any]) -> dict[str, Any]:
    """Return the DataFrame attrs that record the scale of a file format.

    They are equal for similar files, because `pandas.concat` drops attrs that differ.
    """
    return {"scale": scale, "is_in_ct_range": scale == "ct" and _has_ct_range(values)}


def get_recorded_scale(attrs: dict[Any, Any], values: NDArray[Any]) -> str | None:
    """Return the scale that a reader recorded, unless the values were transformed afterwards.

    pandas propagates `attrs` through arithmetic, so logged counts would still be marked "counts".
    """
    scale = attrs.get("scale")
    if scale is None or (scale != "log" and np.fmin.reduce(values, None) < 0):
        return None
    if scale == "ct":
        return scale if not attrs.get("is_in_ct_range") or _has_ct_range(values) else None
    sample = sample_values(values, np.arange(len(values)))
    is_logged = scale != "log" and sample.size and classify_values(sample) == "log"
    return None if is_logged else scale


def _has_ct_range(values: NDArray[Any]) -> bool:
    sample = sample_values(values, np.arange(len(values)))
    return bool(np.isfinite(sample).any()) and is_in_ct_range(sample[np.isfinite(sample)])


def check_scale(scale: object) -> str:
    return check_choice("scale", scale, ("auto", *SCALES))
