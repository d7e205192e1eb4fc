"""The validated parameters of a panel, with genes as column indices."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from genesel.data.controls import detect_spike_ins
from genesel.data.identifiers import resolve_gene_list
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.scale import check_scale
from genesel.data.splits import draw_seed
from genesel.methods.base import Method
from genesel.methods.registry import DEFAULT_METHOD, METHODS, create_method, get_method_name
from genesel.preprocessing.normaliser import Reference
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.validation import check_choice, check_count, check_fraction


@dataclass(frozen=True, eq=False)
class PanelConfig:
    method: Method
    n_genes: int | None
    scale: str
    include: IntArray
    exclude: IntArray
    candidates: IntArray | None
    is_fixed_panel: bool
    """Whether `include` is the whole panel."""
    reference: Reference
    is_portable: bool
    anova_p: float | None
    positive: str | None
    specificity: float | None
    seed: int
    notes: Sequence[Diagnostic]


def build_config(estimator: Any, matrix: ExpressionMatrix, samples: SampleSet) -> PanelConfig:
    """Validate the parameters of a `GenePanel` against the data."""
    method = estimator.method
    method = create_method(method) if isinstance(method, str) else method
    if not isinstance(method, Method):
        raise InputError(
            f"method is a {type(method).__name__}, not a genesel method, so GenePanel cannot save "
            "it. Pass a scikit-learn classifier to evaluate directly."
        )
    if type(samples.outcome) is not estimator.outcome_type:
        raise InputError(
            t"GenePanel needs classes, and SurvivalPanel needs {Parameter('time')} and "
            t"{Parameter('event')}; this {type(estimator).__name__} got the other."
        )
    if estimator.outcome_type not in method.outcome_types:
        raise InputError(
            t"{Parameter('method', get_method_name(method))} needs classes. For survival use "
            t"{Parameter('method', DEFAULT_METHOD)}."
        )
    matrix.check_values(matrix.resolve_scale(check_scale(estimator.scale)))
    symbols = estimator.get_symbols(matrix)
    notes: list[Diagnostic] = []

    def resolve_parameter(name: str, must_exist: bool = True) -> IntArray:
        names = getattr(estimator, name)
        return resolve_gene_list(names, matrix.genes, symbols, name, notes, must_exist=must_exist)

    n_genes = getattr(method, "n_genes", None) if estimator.n_genes is None else estimator.n_genes
    n_genes = None if n_genes is None else check_count("n_genes", n_genes)
    exclude = resolve_parameter("exclude", must_exist=False)
    include = np.union1d(resolve_parameter("include"), resolve_parameter("panel"))
    if conflicts := format_name_list(matrix.genes[np.intersect1d(include, exclude)]):
        raise InputError(t"{conflicts} cannot be both in the panel and in {Parameter('exclude')}.")
    controls = np.setdiff1d(np.flatnonzero(detect_spike_ins(matrix.genes.tolist())), include)
    if 0 < len(controls) < matrix.n_genes:
        exclude = np.union1d(exclude, controls)
        names = format_name_list(matrix.genes[controls])
        notes.append(Diagnostic(f"Spike-in controls were left out of the panel: {names}."))
    if n_genes is not None and len(include) > n_genes:
        raise InputError(
            t"{len(include)} genes must be in the panel, more than {Parameter('n_genes', n_genes)}."
        )
    if estimator.panel is not None and not (n_genes := len(include)):
        raise InputError(t"{Parameter('panel')} must contain at least 1 gene.")

    candidates = None
    if estimator.candidates is not None:
        # A platform's gene list normally has genes that the matrix lacks, so that gets no note.
        candidates = resolve_gene_list(
            estimator.candidates, matrix.genes, symbols, "candidates", [], must_exist=False
        )
        if not len(candidates):
            raise InputError(
                t"{Parameter('candidates')} has no gene of the matrix, whose genes look like "
                t"{format_name_list(matrix.genes[:3])}; {Parameter('annotation')} adds symbols."
            )
        candidates = np.union1d(candidates, include)

    reference: Reference = _check_normalisation(estimator, method)
    if (reference_genes := estimator.reference_genes) is not None:
        is_auto = isinstance(reference_genes, str) and reference_genes == "auto"
        reference = "auto" if is_auto else resolve_parameter("reference_genes")
        if not len(reference):
            raise InputError(t"{Parameter('reference_genes')} must contain at least 1 gene.")

    anova_p = estimator.anova_p
    return PanelConfig(
        method=method,
        n_genes=n_genes,
        scale=estimator.scale,
        include=include,
        exclude=exclude,
        candidates=candidates,
        is_fixed_panel=estimator.panel is not None,
        reference=reference,
        is_portable=bool(estimator.portable),
        anova_p=None if anova_p is None else check_fraction("anova_p", anova_p),
        positive=_check_screening(estimator.positive, estimator.specificity, samples),
        specificity=estimator.specificity,
        seed=draw_seed(_resolve_random_state(estimator, method)),
        notes=notes,
    )


def _check_normalisation(estimator: Any, method: Method) -> Reference:
    """Return the reference that the parameters other than `reference_genes` select."""
    check_choice("normalise", estimator.normalise, ("auto", "none"))
    options: dict[Parameter, tuple[object, Reference]] = {
        Parameter("rank", True): (estimator.rank, "rank"),
        Parameter("reference_genes"): (estimator.reference_genes is not None, None),
        Parameter("portable", True): (estimator.portable, "portable"),
        Parameter("normalise", "none"): (estimator.normalise == "none", "none"),
    }
    selected = [parameter for parameter, (is_set, _) in options.items() if is_set]
    if len(selected) > 1:
        raise InputError(t"{selected[0]} and {selected[1]} are two ways to normalise. Choose one.")
    if estimator.portable and not method.supports_portable:
        raise InputError(
            t"{Parameter('portable', True)} needs {Parameter('method', 'compact')}; "
            t"{get_method_name(method)} cannot ignore a sample's offset and scale."
        )
    return options[selected[0]][1] if selected else None


def _resolve_random_state(estimator: Any, method: Method) -> Any:
    """A method's own seed applies unless the panel has one other than the default."""
    method_state = getattr(method, "random_state", 0)
    is_default = estimator.random_state == 0 and method_state is not None
    return method_state if is_default else estimator.random_state


def _check_screening(positive: Any, specificity: Any, samples: SampleSet) -> str | None:
    if (positive is None) != (specificity is None):
        raise InputError(
            t"A screening threshold needs both {Parameter('positive')} and "
            t"{Parameter('specificity')}."
        )
    if positive is None:
        return None
    check_fraction("specificity", specificity)
    if str(positive) not in (names := [str(name) for name in samples.outcome.classes]):
        raise InputError(
            t"{Parameter('positive', positive)} is not among {format_name_list(names, 20)}."
        )
    return str(positive)


def serialise_settings(estimator: Any, config: PanelConfig, genes: pd.Index) -> dict[str, Any]:
    """Return the parameters of `estimator` as JSON values, with symbols resolved to ids."""
    settings = _serialise_parameters(estimator) | {"include": None}
    del settings["annotation"], settings["n_jobs"]
    gene_lists = {
        "exclude": config.exclude,
        "candidates": config.candidates,
        "reference_genes": config.reference,
        "panel" if config.is_fixed_panel else "include": config.include,
    }
    for name, columns in gene_lists.items():
        if isinstance(columns, np.ndarray):
            settings[name] = list(genes[columns]) or None
    method_settings = _serialise_parameters(config.method)
    settings["random_state"] = _serialise_value(_resolve_random_state(estimator, config.method))
    method_settings |= {k: settings[k] for k in ("random_state",) if k in method_settings}
    return settings | {"method": get_method_name(config.method), "method_settings": method_settings}


def _serialise_parameters(estimator: Any) -> dict[str, Any]:
    parameters = estimator.get_params(deep=False) if isinstance(estimator, BaseEstimator) else {}
    return {name: _serialise_value(value) for name, value in parameters.items()}


def _serialise_value(value: Any) -> Any:
    """Return a number, a string or a list of numbers as a JSON value, and otherwise None."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, list | tuple) and all(isinstance(item, int | float) for item in value):
        return list(value)
    return value if isinstance(value, str | Real) else None


def restore_method(name: str, method_settings: dict[str, Any]) -> str | Method:
    """Return `name`, or a configured method if the saved settings are not its defaults."""
    class_names = {
        type(create_method(known)).__name__: known for known in METHODS if name not in METHODS
    }
    if (known := class_names.get(name, name)) not in METHODS:
        return name
    method: Any = create_method(known)
    defaults = _serialise_parameters(method)
    changes = {
        k: v for k, v in method_settings.items() if defaults.get(k, v) != v and k != "random_state"
    }
    return method.set_params(**changes) if changes else known
