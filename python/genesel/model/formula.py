"""The constants and steps that score a sample without genesel, for a model with a linear head."""

import numpy as np
import pandas as pd

from genesel.data.matrix import ExpressionMatrix
from genesel.model.heads.cox import CoxHead
from genesel.model.heads.linear import LinearHead
from genesel.model.heads.portable import PortableHead
from genesel.model.panel_model import PanelModel
from genesel.preprocessing.baselines import TranscriptomeBaseline
from genesel.utils.arrays import IntArray

_LOG_VALUES = {"counts": "log2(x)", "linear": "log2(x)", "log": "x", "ct": "-x"}
_NORMALISATION_STEPS = {
    "none": "The sample's offset is 0 and its slope is 1.",
    "mean_ratio": "offset = the mean of {log} - reference_mean over the detected reference genes, "
    "and slope = 1.",
    "median_ratio": "offset = the median of {log} - reference_mean over the detected reference "
    "genes, and slope = 1.",
    "total_ratio": "offset = log2(the sum of x / the sum of 2^reference_mean) over the measured "
    "reference genes, zeros included, and slope = 1.",
    "line": "Fit {log} = offset + slope * reference_mean over the detected reference genes, by the "
    "robust line of the manual's page on the formula.",
}
_TRANSFORM_STEPS = {
    "counts": "log2(x / 2^offset + 1)",
    "linear": "log2(c) + asinh(sign(x) * (|x| / 2^offset)^(1 / slope) / (2 * c)) / ln(2), with c = "
    "transform_parameter",
    "log": "(x - offset) / slope",
    "ct": "-min(x, transform_parameter) - offset; a well that did not amplify has x = "
    "transform_parameter",
    "rank": "the fraction of the reference genes that have a lower value in the sample",
}


def build_coefficient_table(model: PanelModel) -> pd.DataFrame | None:
    """Return a row per panel gene, clinical term and reference gene, or None if not linear."""
    if not isinstance(head := model.head, LinearHead):
        return None
    scaler, baseline, clinical = model.normaliser.scaler, model.normaliser.baseline, model.clinical
    genes = model.get_gene_ids(model.panel)
    fills = 0.0 if scaler.missing_z_scores is None else scaler.missing_z_scores
    columns = {"mean": scaler.means, "standard_deviation": scaler.standard_deviations}
    inputs = pd.DataFrame({"role": "panel", **columns, "missing_z": fills}, genes)
    if clinical:
        columns = {"mean": clinical.means, "standard_deviation": clinical.standard_deviations}
        terms = pd.DataFrame({"role": "clinical", **columns, "missing_z": 0.0}, clinical.names)
        slopes = dict(
            zip(map("slope_{}".format, clinical.names), clinical.gene_slopes, strict=True)
        )
        inputs = inputs.assign(**slopes, residual_deviation=clinical.residual_deviations)
        inputs = pd.concat([inputs, terms])
    order, outputs = _get_head_order(model), _list_outputs(model)
    if isinstance(head, PortableHead):
        inputs["profile"] = head.profile
    inputs = inputs.assign(
        centre=head.centres[order],
        saturation=head.saturation_coefficients[order],
        **{f"weight_{name}": row[order] for name, row in zip(outputs, head.weights, strict=True)},
        **{f"intercept_{k}": value for k, value in zip(outputs, head.intercepts, strict=True)},
    )
    reference = pd.DataFrame({"reference_mean": baseline.means}, model.gene_ids[baseline.columns])
    if isinstance(baseline, TranscriptomeBaseline):
        reference["reference_variance"] = baseline.variances
    table = pd.concat([inputs, reference], axis=1, sort=False).fillna({"role": "reference"})
    table.insert(0, "symbol", [model.symbols.get(gene, "") for gene in table.index])
    return (
        table.rename_axis("gene")
        .reset_index()
        .assign(
            transform=_get_transform(model),
            transform_parameter=model.normaliser.transform_parameter,
            normalisation=_get_normalisation(model),
        )
    )


def describe_formula(model: PanelModel) -> list[str]:
    """Return the steps from raw values x to the outputs, in the coefficient table's names."""
    transform, steps = _get_transform(model), []
    if transform != "rank":
        step = _NORMALISATION_STEPS[_get_normalisation(model)]
        steps.append(step.format(log=_LOG_VALUES[transform]))
    steps.append(f"For each panel gene, value = {_TRANSFORM_STEPS[transform]}.")
    if isinstance(model.head, PortableHead):
        steps.append(
            "Regress the sample's values on 1 and profile by least squares. z = each residual / "
            "the root mean square of the residuals."
        )
    else:
        steps.append("z = (value - mean) / standard_deviation, or missing_z for a missing value.")
    if model.clinical:
        steps.append(
            "A clinical term's value is the variable, or 1 or 0 for a level. Replace each gene's z "
            "by (z - the sum of slope_<term> * the term's z) / residual_deviation."
        )
    steps += [
        "input = u / sqrt(1 + saturation * u^2), with u = z - centre.",
        "For each output, score = intercept + the sum of weight * input.",
    ]
    if isinstance(model.head, CoxHead):
        return [*steps, *model.head.describe_outputs()]
    return [*steps, "p = exp(score) / the sum of exp(score) over the classes."]


def build_worked_example(model: PanelModel, matrix: ExpressionMatrix, row: int) -> pd.DataFrame:
    """Return `x`, `value`, `input` and each `term_<output>` for one row of the training matrix.

    The rows are the panel genes, the clinical terms, "intercept" and their sum, "score".
    """
    head = model.head
    assert isinstance(head, LinearHead)
    rows, order = np.array([row]), _get_head_order(model)
    sample = ExpressionMatrix(
        matrix.get_values(rows, model.get_profiles().input_columns),
        matrix.samples[rows],
        model.gene_ids,
        clinical=None if matrix.clinical is None else matrix.clinical.iloc[rows],
    )
    names, raw = model.get_gene_ids(model.panel), sample.values[0, model.panel]
    values = model.compute_panel_values(sample)[0]
    if model.clinical:
        terms = model.clinical.encode_values(sample)[0]
        names, raw, values = names + model.clinical.names, [*raw, *terms], np.append(values, terms)
    inputs = head.compute_inputs(model.build_features(sample))[0, order]
    products = np.vstack([inputs[:, None] * head.weights.T[order], head.intercepts])
    scores = pd.DataFrame(
        np.vstack([products, products.sum(axis=0)]),
        [*names, "intercept", "score"],
        [f"term_{name}" for name in _list_outputs(model)],
    )
    padding = [np.nan, np.nan]
    steps = {"x": [*raw, *padding], "value": [*values, *padding], "input": [*inputs, *padding]}
    return scores.assign(**steps)[[*steps, *scores.columns]].rename_axis("gene")


def _get_head_order(model: PanelModel) -> IntArray:
    """Return the head's column of each panel gene and then of each clinical term."""
    return (
        np.argsort(model.clinical.head_columns) if model.clinical else np.arange(len(model.panel))
    )


def _list_outputs(model: PanelModel) -> list[str]:
    return ["risk_score"] if isinstance(model.head, CoxHead) else list(map(str, model.classes))


def _get_transform(model: PanelModel) -> str:
    scale, baseline = model.normaliser.scale, model.normaliser.baseline
    if baseline.is_scale_free:
        return "rank"
    return "linear" if baseline.is_portable and scale == "counts" else scale


def _get_normalisation(model: PanelModel) -> str:
    baseline = model.normaliser.baseline
    if baseline.is_scale_free or not len(baseline.columns):
        return "none"
    if baseline.is_gene_list:
        return "mean_ratio"
    if isinstance(baseline, TranscriptomeBaseline) and baseline.uses_totals(model.normaliser.scale):
        return "total_ratio"
    has_slope = model.normaliser.scale in ("linear", "log") and baseline.aligns_platforms
    return "line" if has_slope else "median_ratio"
