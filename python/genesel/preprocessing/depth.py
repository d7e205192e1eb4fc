"""Guards for classes that differ in sequencing depth.

The logarithm of a few reads is biased low, so such genes would reveal the class even after
normalisation. Each guard acts only if the mean depths of two classes differ over twofold.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genesel.preprocessing.statistics import compute_stratum_means
from genesel.utils.arrays import FloatArray, IntArray, subsample_evenly

_MAX_LOG_DEPTH_RATIO = 1.0
_MIN_REFERENCE_LOG_READS = 4.0
_MIN_REFERENCE_GENES = 40
_MIN_CANDIDATE_LOG_READS = np.log2(10)
_MAX_EXAMINED_GENES = 500
_MIN_ZERO_FRACTION, _MAX_ZERO_FRACTION = 0.001, 0.9


def has_read_floor(values: NDArray[Any]) -> bool:
    """Whether log or linear values look like bulk reads. Single cells have too few to spare any."""
    return _MIN_ZERO_FRACTION < np.mean(values == 0) < _MAX_ZERO_FRACTION and not (values < 0).any()


def compute_limit_factor(offsets: FloatArray, strata: IntArray) -> float:
    """Return the factor on a limit in normalised reads that makes it hold in every class."""
    excess = np.ptp(_compute_class_means(offsets[:, None], strata)) - _MAX_LOG_DEPTH_RATIO
    return 2 ** max(0.0, float(excess))


def compute_log_limit(read_levels: FloatArray, strata: IntArray) -> float:
    """Return the log2 value of ten reads in the shallowest class, given that of one read."""
    levels = _compute_class_means(read_levels[:, None], strata)
    is_uneven = np.ptp(levels) > _MAX_LOG_DEPTH_RATIO
    return levels.max() + _MIN_CANDIDATE_LOG_READS if is_uneven else -np.inf


def estimate_read_values(values: NDArray[Any], rows: IntArray) -> FloatArray:
    """Return each sample's lowest positive value, which stands for about one read."""
    block = values[np.ix_(rows, subsample_evenly(np.arange(values.shape[1]), _MAX_EXAMINED_GENES))]
    return np.fmin.reduce(np.where(block > 0, block, np.nan), axis=1).astype(float)


def select_deep_genes(log_reads: FloatArray, strata: IntArray) -> IntArray | slice:
    """Return the columns with enough reads in the shallowest class to serve as reference genes."""
    means = _compute_class_means(log_reads, strata)
    levels = means.mean(axis=1)
    if np.ptp(levels) <= _MAX_LOG_DEPTH_RATIO:
        return slice(None)
    count = np.count_nonzero(means[levels.argmin()] >= _MIN_REFERENCE_LOG_READS)
    order = np.argsort(-means.mean(axis=0), kind="stable")
    return np.sort(order[: max(count, _MIN_REFERENCE_GENES)])


def _compute_class_means(values: FloatArray, strata: IntArray) -> FloatArray:
    return np.nan_to_num(compute_stratum_means(values, strata)[np.unique(strata)])
