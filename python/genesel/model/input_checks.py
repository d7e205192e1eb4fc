"""Preparing new samples for a model, and judging each of them alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from genesel.data.matrix import ExpressionMatrix
from genesel.data.scale import check_scale, detect_invalid_values
from genesel.model.gene_matching import (
    check_panel_genes,
    check_reference_genes,
    extract_model_genes,
)
from genesel.model.input_profile import InputProfile, measure_depth
from genesel.model.panel_model import PanelModel
from genesel.model.scale_conversion import convert_scales, detect_sample_scales
from genesel.utils.arrays import BoolArray, IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

_MIN_PROFILE_GENES = 20
_MAX_COUNTING_NOISE = 0.5


@dataclass(frozen=True, eq=False)
class PreparedInput:
    matrix: ExpressionMatrix
    """Has the model's genes as columns, on the model's scale. Absent genes are NaN."""
    is_present: BoolArray
    imputed_counts: IntArray
    """The number of panel values in each sample that get their training mean."""
    no_call_reasons: pd.Series
    """By sample: why its prediction cannot be relied on, or "" if it can."""
    notes: list[Diagnostic]

    def describe_no_calls(self) -> list[Diagnostic]:
        reasons = self.no_call_reasons[self.no_call_reasons != ""]
        return [
            Diagnostic(
                f"{format_count(len(samples), 'sample')} cannot be scored reliably ({reason}): "
                f"{format_name_list(samples.index)}."
            )
            for reason, samples in reasons.groupby(reasons.to_numpy())
        ]


def prepare_input(
    model: PanelModel, matrix: ExpressionMatrix, scale: str, impute_missing: bool
) -> PreparedInput:
    """Match `matrix` to the model's genes and scale. Only a fault of all samples raises."""
    notes: list[Diagnostic] = []
    source, matrix = matrix, extract_model_genes(model, matrix, notes)
    values, is_present = matrix.values, ~np.isin(np.arange(matrix.n_genes), matrix.absent_columns)
    notes += check_panel_genes(model, source, is_present, impute_missing)
    notes += check_reference_genes(model, is_present)
    model_scale, baseline = model.normaliser.scale, model.normaliser.baseline
    input_scale = check_scale(scale)
    if scale == "auto":
        input_scale = "ct" if matrix.format_scale == "ct" else model_scale
    is_mismatch, is_invalid = np.zeros((2, matrix.n_samples), bool)
    if baseline.is_scale_free:
        if (input_scale == "ct") != (model_scale == "ct"):
            values *= -1
    else:
        checked_scale = "log" if input_scale == "counts" and scale == "auto" else input_scale
        is_invalid = _remove_invalid_values(model, matrix, checked_scale)
        is_convertible = baseline.aligns_platforms and "ct" not in (input_scale, model_scale)
        if is_convertible and scale == "auto":
            is_mismatch = _detect_scale_mismatch(model, matrix, is_present)
        notes += convert_scales(
            model, values, detect_sample_scales(matrix, input_scale, is_mismatch)
        )
        is_mismatch[:] = False
        if not is_convertible and scale != model_scale:
            is_mismatch = _detect_scale_mismatch(model, matrix, is_present)

    is_imputed = model.normaliser.detect_imputed_values(matrix)
    reasons = _list_no_call_reasons(model, matrix, is_imputed)
    if is_mismatch.any() and (is_mismatch | (reasons != "")).all() and (reasons == "").any():
        raise _make_scale_error(model, matrix, is_present, is_mismatch)
    reasons[is_mismatch & (reasons == "")] = "values outside the training range"
    reasons[is_invalid] = "invalid panel values"
    if model_scale == "counts" and not baseline.is_scale_free:
        values.clip(min=0, out=values)
    reasons_by_sample = pd.Series(reasons, matrix.samples, object)
    return PreparedInput(matrix, is_present, is_imputed.sum(axis=1), reasons_by_sample, notes)


def detect_unusual_samples(model: PanelModel, prepared: PreparedInput) -> BoolArray:
    profiles = model.get_profiles()
    is_unusual = profiles.panel.detect_outliers(model.normaliser, prepared.matrix)
    if _has_sentinel_genes(model, prepared.is_present):
        is_unusual |= profiles.sentinel.detect_outliers(model.normaliser, prepared.matrix)
    return is_unusual


def match_training_samples(model: PanelModel, prepared: PreparedInput) -> BoolArray:
    panel, sentinel = model.get_profiles().panel, model.get_profiles().sentinel
    if prepared.is_present[sentinel.scaler.columns].all():
        return sentinel.match_training_samples(model.normaliser, prepared.matrix)
    # The panel alone identifies a sample only if it distinguished the training samples.
    hashes_are_unique = len(np.unique(panel.hashes)) == len(np.unique(sentinel.hashes))
    can_identify = len(model.panel) >= 3 and hashes_are_unique
    return panel.match_training_samples(model.normaliser, prepared.matrix) & can_identify


def _remove_invalid_values(model: PanelModel, matrix: ExpressionMatrix, scale: str) -> BoolArray:
    """Set values such as log2(0) to NaN in place, and mark the samples with one in the panel."""
    is_invalid = detect_invalid_values(matrix.values, scale)
    has_invalid_panel = is_invalid[:, model.panel].any(axis=1)
    if has_invalid_panel.all() and matrix.n_samples > 1:
        matrix.check_values(scale)
    matrix.values[is_invalid] = np.nan
    return has_invalid_panel


def _has_sentinel_genes(model: PanelModel, is_present: BoolArray) -> bool:
    """Limits fitted on all sentinel genes do not apply to the panel's genes alone."""
    sentinels = np.setdiff1d(model.get_profiles().sentinel.scaler.columns, model.panel)
    return bool(is_present[sentinels].sum() >= max(_MIN_PROFILE_GENES, len(sentinels) / 2))


def _select_profile(model: PanelModel, is_present: BoolArray) -> InputProfile:
    profiles = model.get_profiles()
    return profiles.sentinel if _has_sentinel_genes(model, is_present) else profiles.panel


def _detect_scale_mismatch(
    model: PanelModel, matrix: ExpressionMatrix, is_present: BoolArray
) -> BoolArray:
    scale, profile = model.normaliser.scale, _select_profile(model, is_present)
    # Without sentinels a mismatch is less certain, but a wrong guess is then only a conversion.
    is_per_sample = (
        profile is model.get_profiles().sentinel or model.normaliser.baseline.aligns_platforms
    )
    is_mismatch = profile.detect_scale_mismatch(matrix, scale, is_per_sample=is_per_sample)
    return is_mismatch | (matrix.values < 0).any(axis=1) if scale == "counts" else is_mismatch


def _make_scale_error(
    model: PanelModel, matrix: ExpressionMatrix, is_present: BoolArray, is_mismatch: BoolArray
) -> InputError:
    profile = _select_profile(model, is_present)
    ratio = np.median(profile.compute_magnitude_ratios(matrix)[is_mismatch])
    low, high = profile.magnitude_range
    return InputError(
        t"The values of {format_name_list(matrix.samples[is_mismatch])} do not match the model's "
        t"scale {model.normaliser.scale!r}: their mean absolute value is {ratio:.2g} times the "
        t"training mean (training range {low:.2g} to {high:.2g}). Set {Parameter('scale')}, or "
        t"refit with {Parameter('portable', True)} for data from another platform."
    )


def _list_no_call_reasons(
    model: PanelModel, matrix: ExpressionMatrix, is_imputed: BoolArray
) -> np.ndarray:
    normaliser, profiles = model.normaliser, model.get_profiles()
    offsets, detected_fractions = measure_depth(normaliser, matrix)
    # With few genes, all-zero counts are a measurement, not a failed library.
    needs_reference = normaliser.baseline.is_gene_list or matrix.n_genes >= _MIN_PROFILE_GENES
    missing_fractions = is_imputed[:, ~np.isin(model.panel, matrix.absent_columns)].mean(axis=1)
    is_shallow = np.zeros(matrix.n_samples, bool)
    if normaliser.scale == "counts" and profiles.min_offset is not None:
        # The standard deviation of the log2 of a Poisson count is 1 / (ln 2 · √mean).
        means = np.exp2(offsets)[:, None] * np.maximum(np.exp2(normaliser.scaler.means) - 1, 1e-9)
        noise = 1 / (np.log(2) * np.sqrt(means) * normaliser.scaler.standard_deviations)
        is_shallow = (offsets < profiles.min_offset) & (
            np.median(noise, axis=1) > _MAX_COUNTING_NOISE
        )
        # Counts that were scaled after sequencing do not show their depth.
        is_shallow &= 2 * (matrix.values % 1 > 0).sum(axis=1) <= (matrix.values > 0).sum(axis=1)
    panel_values = matrix.get_values(None, model.panel)
    is_constant = np.fmin.reduce(panel_values, axis=1) == np.fmax.reduce(panel_values, axis=1)
    conditions = {
        "no values": ~np.isfinite(matrix.values).any(axis=1),
        "too many panel values missing": missing_fractions >= profiles.max_missing_fraction,
        "no signal in the reference genes": np.isnan(offsets) & needs_reference,
        "constant values": is_constant & normaliser.baseline.is_portable,
        "too few genes detected": detected_fractions < profiles.min_detected_fraction,
        "too few reads": is_shallow,
    }
    return np.select(list(conditions.values()), list(conditions), "").astype(object)
