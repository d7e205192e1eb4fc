"""Model format 1. Its keys are frozen: only the attribute names beside them may change."""

from typing import Any

from genesel.data.scale import SCALES
from genesel.model.heads.elm import ElmHead
from genesel.model.heads.linear import LinearHead
from genesel.model.heads.rbf import RbfHead
from genesel.model.input_profile import InputProfile, TrainingProfiles
from genesel.model.panel_model import PanelModel
from genesel.model.schema import Array, Columns, Names, Nullable, Record, Scalar, TaggedUnion
from genesel.preprocessing.baselines import (
    Baseline,
    RankBaseline,
    ReferenceBaseline,
    SizeFactorBaseline,
)
from genesel.preprocessing.normaliser import Normaliser
from genesel.preprocessing.scaler import Scaler

_BASELINES = {
    "none": Baseline,
    "transcriptome": SizeFactorBaseline,
    "reference": ReferenceBaseline,
    "rank": RankBaseline,
}


def declare_scaler(axis: str) -> Record:
    return Record(
        Scaler,
        {
            "columns": ("columns", Columns(axis)),
            "mean": ("means", Array("f", (axis,), len)),
            "spread": ("standard_deviations", Array("f", (axis,), lambda array: array > 0)),
        },
    )


def _declare_profile(axis: str) -> Record:
    return Record(
        InputProfile,
        {
            "scaler": ("scaler", declare_scaler(axis)),
            "magnitudes": ("magnitudes", Array("f", (axis,))),
            "magnitude_range": ("magnitude_range", Array("f", (2,))),
            "distance_limit": ("max_distance", Scalar(float, lambda value: value >= 0)),
            "least_resemblance": ("min_correlation", Scalar(float, lambda value: value < 1)),
            "fingerprints": ("hashes", Array("u", ("samples",))),
        },
    )


def _build_normaliser(name: str, columns: Any, means: Any, **fields: Any) -> Normaliser:
    return Normaliser(baseline=_BASELINES[name](columns, means), **fields)


def _build_model(**fields: Any) -> PanelModel:
    names = ("input_columns", "n_input_genes", "panel", "sentinel", "is_non_negative")
    profiles = TrainingProfiles(**{name: fields.pop(name) for name in names})
    return PanelModel(profiles=profiles, **fields)


_NORMALISER = Record(
    _build_normaliser,
    {
        "scale": ("scale", Scalar(str, SCALES.__contains__)),
        "basis": ("baseline.name", Scalar(str)),
        "parameter": ("transform_parameter", Scalar(float)),
        "reference": ("baseline.columns", Columns("reference")),
        "reference_levels": ("baseline.means", Array("f", ("reference",))),
        "scaler": ("scaler", declare_scaler("panel")),
    },
)


def declare_heads(axis: str) -> dict[str, Record]:
    """`axis` names the inputs of the head."""
    return {
        "linear": Record(
            LinearHead,
            {
                "centres": ("centres", Array("f", (axis,))),
                "bends": ("saturation_coefficients", Array("f", (axis,), lambda array: array >= 0)),
                "weights": ("weights", Array("f", ("classes", axis))),
                "intercepts": ("intercepts", Array("f", ("classes",))),
            },
        ),
        "elm": Record(
            ElmHead,
            {
                "input_weights": ("input_weights", Array("f", (axis, "nodes"))),
                "biases": ("biases", Array("f", ("nodes",))),
                "output_weights": ("output_weights", Array("f", ("nodes", "classes"))),
                "sharpness": ("inverse_temperature", Array("f", (), lambda array: array > 0)),
            },
        ),
        "rbf": Record(
            RbfHead,
            {
                "vectors": ("support_vectors", Array("f", ("vectors", axis))),
                "uses": ("gene_masks", Array("b", ("svms", axis))),
                "gamma": ("gammas", Array("f", ("svms",), lambda array: array > 0)),
                "weights": ("dual_coefficients", Array("f", ("svms", "vectors"))),
                "bias": ("intercepts", Array("f", ("svms",))),
                "slope": ("slopes", Array("f", ("svms",))),
                "offset": ("offsets", Array("f", ("svms",))),
                "platt": ("uses_platt_scaling", Array("b", ())),
            },
        ),
    }


CLASSES = Array("biufUS", ("classes",), lambda array: len(set(array)) == len(array) > 1)
MODEL = Record(
    _build_model,
    {
        "genes": ("gene_ids", Names("genes")),
        "positions": ("profiles.input_columns", Array("i", ("genes",), lambda array: array >= 0)),
        "n_input_genes": ("profiles.n_input_genes", Scalar(int)),
        "classes": ("classes", CLASSES),
        "normaliser": ("normaliser", _NORMALISER),
        "serves": ("class_gene_mask", Array("b", ("classes", "panel"))),
        "head": ("head", TaggedUnion("head_kind", declare_heads("panel"))),
        "panel_watch": ("profiles.panel", _declare_profile("panel")),
        "sentinel_watch": ("profiles.sentinel", _declare_profile("sentinels")),
        "threshold": ("threshold", Nullable(Scalar(float, lambda value: 0 <= value <= 1))),
        "non_negative": ("profiles.is_non_negative", Scalar(bool)),
    },
)
