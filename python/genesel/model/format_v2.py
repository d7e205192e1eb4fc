"""Model format 2. Its keys are frozen: only the attribute names beside them may change."""

from numpy.linalg import eigvalsh

from genesel.data.scale import SCALES
from genesel.model import format_v1
from genesel.model.class_statistics import ClassStatistics
from genesel.model.heads.cox import CoxHead
from genesel.model.heads.portable import PortableHead
from genesel.model.input_profile import InputProfile, TrainingProfiles
from genesel.model.panel_model import PanelModel
from genesel.model.schema import (
    Array,
    Columns,
    Names,
    Nullable,
    Record,
    Scalar,
    Sequence,
    TaggedUnion,
)
from genesel.preprocessing.baselines import (
    Baseline,
    PortableBaseline,
    RankBaseline,
    ReferenceBaseline,
    SizeFactorBaseline,
    TranscriptomeBaseline,
)
from genesel.preprocessing.clinical import ClinicalTerms
from genesel.preprocessing.normaliser import Normaliser
from genesel.preprocessing.scaler import Scaler


def _declare_scaler(axis: str) -> Record:
    missing_z_scores = ("missing_z_scores", Nullable(Array("f", (axis,))))
    return Record(Scaler, {**format_v1.declare_scaler(axis).fields, "missing_z": missing_z_scores})


def _declare_profile(axis: str) -> Record:
    return Record(
        InputProfile,
        {
            "scaler": ("scaler", _declare_scaler(axis)),
            "magnitudes": ("magnitudes", Array("f", (axis,))),
            "magnitude_range": ("magnitude_range", Array("f", (2,))),
            "max_distance": ("max_distance", Scalar(float, lambda value: value >= 0)),
            "min_correlation": ("min_correlation", Scalar(float, lambda value: value < 1)),
            "hashes": ("hashes", Array("u", ("samples",))),
            "sketches": ("sketches", Nullable(Array("f", ("sketches", f"{axis}_sketch")))),
            "sketch_tolerance": ("sketch_tolerance", Scalar(float, lambda value: value >= 0)),
        },
    )


_REFERENCE_FIELDS = {
    "columns": ("columns", Columns("reference")),
    "means": ("means", Array("f", ("reference",))),
}
_BASELINES = {
    "none": Record(Baseline, _REFERENCE_FIELDS),
    "reference": Record(ReferenceBaseline, _REFERENCE_FIELDS),
    "portable": Record(PortableBaseline, _REFERENCE_FIELDS),
    "rank": Record(RankBaseline, _REFERENCE_FIELDS),
    "size_factor": Record(SizeFactorBaseline, _REFERENCE_FIELDS),
    "transcriptome": Record(
        TranscriptomeBaseline,
        {**_REFERENCE_FIELDS, "variances": ("variances", Array("f", ("reference",)))},
    ),
}
_NORMALISER = Record(
    Normaliser,
    {
        "scale": ("scale", Scalar(str, SCALES.__contains__)),
        "parameter": ("transform_parameter", Scalar(float)),
        "gaps_are_undetected": ("gaps_are_undetected", Scalar(bool)),
        "baseline": ("baseline", TaggedUnion("kind", _BASELINES)),
        "scaler": ("scaler", _declare_scaler("panel")),
    },
)
_POSITIVE_TERMS = Array("f", ("terms",), lambda array: array > 0)
_CLINICAL = Record(
    ClinicalTerms,
    {
        "variables": ("variables", Sequence(Scalar(str), "terms")),
        "levels": ("levels", Sequence(Nullable(Scalar(str)), "terms")),
        "reference_levels": ("reference_levels", Sequence(Nullable(Scalar(str)), "terms")),
        "means": ("means", Array("f", ("terms",))),
        "standard_deviations": ("standard_deviations", _POSITIVE_TERMS),
        "gene_slopes": ("gene_slopes", Array("f", ("terms", "panel"))),
        "residual_deviations": ("residual_deviations", Array("f", ("panel",), lambda a: a > 0)),
        "head_columns": ("head_columns", Columns("features", "features")),
    },
)
_CLASS_STATISTICS = Record(
    ClassStatistics,
    {
        "means": ("means", Array("f", ("classes", "panel"))),
        "covariance": ("covariance", Array("f", ("panel", "panel"), lambda a: eigvalsh(a) > 0)),
        "sample_count": ("sample_count", Scalar(int, lambda count: count > 0)),
    },
)
_PROFILES = Record(
    TrainingProfiles,
    {
        "input_columns": ("input_columns", Array("i", ("genes",), lambda array: array >= 0)),
        "n_input_genes": ("n_input_genes", Scalar(int)),
        "panel": ("panel", _declare_profile("panel")),
        "sentinel": ("sentinel", _declare_profile("sentinels")),
        "is_non_negative": ("is_non_negative", Scalar(bool)),
        "min_offset": ("min_offset", Nullable(Scalar(float))),
        "min_detected_fraction": ("min_detected_fraction", Scalar(float)),
        "max_missing_fraction": ("max_missing_fraction", Scalar(float)),
        "class_quantiles": ("class_quantiles", Nullable(Array("f", ("classes", 5, "panel")))),
        "class_statistics": ("class_statistics", Nullable(_CLASS_STATISTICS)),
    },
)
_HEADS = format_v1.declare_heads("features")
_HEADS["portable"] = Record(
    PortableHead,
    {
        **_HEADS["linear"].fields,
        "means": ("means", Array("f", ("features",))),
        "standard_deviations": ("standard_deviations", Array("f", ("features",))),
        "profile": ("profile", Array("f", ("features",))),
    },
)
_HEADS["cox"] = Record(
    CoxHead,
    {
        **_HEADS["linear"].fields,
        "weights": ("weights", Array("f", (1, "features"))),
        "intercepts": ("intercepts", Array("f", (1,))),
        "event_times": ("event_times", Array("f", ("times",))),
        "cumulative_hazards": ("cumulative_hazards", Array("f", ("times",))),
        "max_time": ("max_time", Array("f", ())),
        "horizon": ("horizon", Array("f", ())),
        "cutoff": ("cutoff", Array("f", ())),
    },
)
MODEL = Record(
    PanelModel,
    {
        "genes": ("gene_ids", Names("genes")),
        "symbols": ("symbols", Scalar(dict, lambda d: all(isinstance(v, str) for v in d.values()))),
        "read_options": ("read_options", Nullable(Scalar(dict))),
        "classes": ("classes", format_v1.CLASSES),
        "class_proportions": (
            "class_proportions",
            Nullable(Array("f", ("classes",), lambda a: a > 0)),
        ),
        "normaliser": ("normaliser", _NORMALISER),
        "clinical": ("clinical", Nullable(_CLINICAL)),
        "class_gene_mask": ("class_gene_mask", Array("b", ("classes", "panel"))),
        "head": ("head", TaggedUnion("head_kind", _HEADS)),
        "threshold": ("threshold", Nullable(Scalar(float, lambda value: 0 <= value <= 1))),
        "profiles": ("profiles", _PROFILES),
    },
)
