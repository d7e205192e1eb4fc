"""Array type aliases and index helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type Float32Array = NDArray[np.float32]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]

NO_INDICES: IntArray = np.empty(0, np.int64)


def make_contiguous(values: NDArray[Any]) -> NDArray[Any]:
    """Return `values` as the kernels require them: aligned, and in C or Fortran order."""
    return values if values.flags.forc and values.flags.aligned else np.array(values, order="F")


def subsample_evenly(indices: IntArray, max_count: int) -> IntArray:
    """Return at most `max_count` evenly spaced entries of `indices`."""
    return indices[np.linspace(0, len(indices) - 1, min(max_count, len(indices))).astype(np.int64)]


def split_into_blocks(indices: IntArray, width: int, max_values: int = 2_000_000) -> list[IntArray]:
    """Split `indices` so that a block of rows of length `width` has about `max_values` values."""
    return np.array_split(
        indices, max(1, min(len(indices), 1 + len(indices) * width // max_values))
    )
