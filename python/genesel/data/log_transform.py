"""Conversion of values to log2 units, from each sample's own values alone."""

import numpy as np

from genesel.data.scale import detect_signal
from genesel.utils.arrays import FloatArray

_MIN_UNDETECTED_CT = 40.0


def convert_to_log2(values: FloatArray, scale: str) -> FloatArray:
    """Return samples x genes `values` of `scale` in log2 units, in which higher is more."""
    if scale == "log":
        return values
    if scale == "counts":
        return np.log2(values.clip(min=0) + 1)
    is_detected = detect_signal(values, scale)
    if scale == "ct":
        limits = np.max(values + 1, axis=1, where=is_detected, initial=_MIN_UNDETECTED_CT)
        return _MIN_UNDETECTED_CT - np.where(is_detected, values, limits[:, None])
    # Intensities have no natural unit. Non-positive ones go to a floor set by their sample.
    floors = [np.quantile(row[row > 0], 0.05) if (row > 0).any() else 1 for row in values]
    return np.log2(np.where(values <= 0, np.array(floors)[:, None] / 2, values))
