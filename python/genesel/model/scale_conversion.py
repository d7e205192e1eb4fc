"""Converting new samples to the scale that a model was trained on."""

from collections import Counter

import numpy as np
import pandas as pd

from genesel.data.log_transform import convert_to_log2
from genesel.data.matrix import ExpressionMatrix
from genesel.data.scale import classify_values
from genesel.model.panel_model import PanelModel
from genesel.utils.arrays import BoolArray, FloatArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count

_MAX_LOG2_VALUE = 90
_MIN_LINEAR_TAIL_RATIO = 5
# Log counts have a slope near 1, and are converted back exactly.
_COUNT_SLOPE_RANGE = (0.8, 1.25)


def detect_sample_scales(matrix: ExpressionMatrix, scale: str, is_suspect: BoolArray) -> np.ndarray:
    """Return `scale` for each sample, unless it `is_suspect` and its values show another scale.

    Linear values span a wide range and have a long upper tail; logarithms do neither.
    """
    scales = np.full(matrix.n_samples, scale, object)
    for row in np.flatnonzero(is_suspect):
        if not (values := matrix.values[row][np.isfinite(matrix.values[row])]).size:
            continue
        low, median, high = np.percentile(values, [10, 50, 99])
        has_long_tail = high - median > _MIN_LINEAR_TAIL_RATIO * (median - low)
        detected = classify_values(values)
        if detected == "log" if scale != "log" else has_long_tail or detected == "counts":
            scales[row] = detected
    return scales


def convert_scales(model: PanelModel, values: FloatArray, scales: np.ndarray) -> list[Diagnostic]:
    """Convert each row of `values` in place, from its entry of `scales` to the model's scale."""
    model_scale, notes = model.normaliser.scale, []
    for scale, count in Counter(scales).items():
        rows = scales == scale
        if scale == model_scale:
            continue
        if "ct" in (scale, model_scale):
            raise InputError(
                t"The model was trained on {model_scale} values and cannot read {scale} values. "
                t"Refit its genes on the new data with {Parameter('panel')}."
            )
        if scale == "log":
            values[rows] = _convert_from_log(model, values[rows])
        elif model_scale == "log":
            values[rows] = _convert_to_log(model, values[rows], scale)
        else:
            if model_scale == "counts" and model.normaliser.baseline.aligns_platforms:
                values[rows] = values[rows].clip(min=0)
            continue
        notes.append(
            Diagnostic(
                f"{format_count(count, 'sample')} of {scale} values were converted to the model's "
                f"{model_scale} scale, with logarithms to base 2."
            )
        )
    return notes


def _convert_from_log(model: PanelModel, logs: FloatArray) -> FloatArray:
    linear = np.exp2(logs.clip(max=_MAX_LOG2_VALUE))
    if model.normaliser.scale != "counts":
        return linear
    counts, baseline = (linear - 1).clip(min=0), model.normaliser.baseline
    if baseline.is_portable:
        # Any offset is allowed, so values are raised to where the transform is a plain logarithm.
        return np.exp2(logs - np.fmin.reduce(logs, axis=1, keepdims=True).clip(max=4) + 4)
    if baseline.aligns_platforms and len(baseline.columns):
        rows = np.arange(len(logs))
        matrix = ExpressionMatrix(logs, pd.Index(rows), model.gene_ids)
        offsets, slopes = baseline.compute_lines(matrix, rows, "log")
        is_foreign = (slopes != slopes.clip(*_COUNT_SLOPE_RANGE)) | (logs < 0).any(axis=1)
        aligned = (logs - np.nan_to_num(offsets)[:, None]) / slopes[:, None]
        counts[is_foreign] = np.exp2(aligned[is_foreign].clip(max=_MAX_LOG2_VALUE))
    return counts


def _convert_to_log(model: PanelModel, values: FloatArray, scale: str) -> FloatArray:
    if model.normaliser.baseline.aligns_platforms:
        return convert_to_log2(values, scale)
    return np.log2(values.clip(min=0) + (1 if model.get_profiles().is_non_negative else 2.0**-10))
