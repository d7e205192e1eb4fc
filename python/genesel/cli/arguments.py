"""Converting parsed options into the arguments of the Python interface."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from genesel.data.cohort import Cohort
from genesel.data.identifiers import normalise_case
from genesel.data.labels import normalise_label
from genesel.io.gene_list import read_candidates, read_gene_list
from genesel.io.input_file import open_input
from genesel.io.read import read_cohort
from genesel.methods.registry import DEFAULT_METHOD
from genesel.panel.estimator import GenePanel
from genesel.panel.loading import load
from genesel.panel.survival import SurvivalPanel
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.workflows.configuration import get_factor

_READ_OPTIONS = (
    *("labels", "label_column", "id_column", "time", "event", "classes"),
    *("genes_in", "worksheet", "layer", "annotation", "collapse_probes"),
)
_EVALUATION_OPTIONS = (
    *("groups", "batch", "covariates", "clinical", "folds", "repeats", "permutations"),
    *("learning_curve", "scheduler"),
)
_CLASS_OPTIONS = ("portable", "anova_p", "positive", "specificity")


def read_input(args: Namespace, **options: Any) -> Cohort:
    return read_cohort(args.expression, **_select_options(args, _READ_OPTIONS), **options)


def load_model(path: Path) -> GenePanel:
    """Load the model through `open_input`, which records its checksum and accepts a pipe."""
    with open_input(path) as file:
        return load(file.path)


def create_panel(args: Namespace) -> GenePanel:
    """Return the unfitted model. Each gene list is read once, since it may be a pipe."""
    options = _select_options(args, ("scale", "rank", "normalise"))
    options |= {"n_genes": args.genes, "random_state": args.seed}
    for name in ("include", "exclude", "panel", "reference_genes"):
        path = getattr(args, name)
        options[name] = path if path in (None, "auto") else read_gene_list(path)
    if args.candidates:
        options["candidates"] = read_candidates(args.candidates, args.annotation)
    method = getattr(args, "method", None) or DEFAULT_METHOD
    if not args.time and not args.event:
        _refuse_options(args, ("horizon",), "needs")
        options |= _select_options(args, _CLASS_OPTIONS)
        if _is_positive_for_prevalence(args):
            options["positive"] = None
        return GenePanel(method, **options)
    _refuse_options(args, (*_CLASS_OPTIONS, "prevalence"), "is for classes, not for")
    return SurvivalPanel(method, horizon=args.horizon, **options)


def create_compared_panels(args: Namespace) -> dict[str, GenePanel]:
    """Return a model for each method, and a fixed panel for each signature."""
    if not args.methods and not args.signatures:
        raise InputError(t"Give {Parameter('models')}, {Parameter('signatures')} or both.")
    template = create_panel(args)

    def copy_template(**changes: Any) -> GenePanel:
        return type(template)(**template.get_params(deep=False) | changes)

    methods = map(str.lower, args.methods or [DEFAULT_METHOD])
    models = {name: copy_template(method=name) for name in methods}
    names = [*models, *(path.stem for path in args.signatures)]
    for path in args.signatures:
        name = path.stem if names.count(path.stem) == 1 else path.as_posix()
        models[f"./{name}" if name in models else name] = copy_template(
            panel=read_gene_list(path), include=None, exclude=None, n_genes=None
        )
    return models


def get_evaluation_options(args: Namespace, cohort: Cohort) -> dict[str, Any]:
    return _select_options(args, _EVALUATION_OPTIONS) | {
        "cv": _parse_test_mask(args.test, cohort) if args.test else args.cv,
        "prevalence": (
            {args.positive: args.prevalence}
            if _is_positive_for_prevalence(args)
            else args.prevalence
        ),
        "selected_with": _load_adjacent_models(args),
        "tie_duplicates": not args.split_duplicates,
        "random_state": args.seed,
        "n_jobs": args.jobs,
        "progress": True,
        "checkpoint_directory": args.out,
    }


def get_prediction_options(args: Namespace, model: GenePanel, cohort: Cohort) -> dict[str, Any]:
    names = ("scale", "impute_missing", "min_probability", "prevalence", "horizon")
    return _select_options(args, names) | {
        "y": get_true_outcome(args, model, cohort),
        "groups": get_factor(cohort, args.groups),
        "batch": get_factor(cohort, args.batch),
        "covariates": (
            pd.concat(map(cohort.get_column, args.covariates), axis=1) if args.covariates else None
        ),
        "clinical": cohort.samples if model.model_.clinical else None,
    }


def get_true_outcome(
    args: Namespace, model: GenePanel, cohort: Cohort
) -> pd.Series | pd.DataFrame | None:
    """Return `cohort.y`, unless it was inferred and is not an outcome of `model`."""
    if isinstance(model, SurvivalPanel):
        return cohort.y if args.time else None
    _refuse_options(args, ("time", "event"), "needs a model that was trained with")
    # A sheet may be given only for the model's clinical variables.
    if cohort.y is None or args.label_column or (args.labels and not model.model_.clinical):
        return cohort.y
    classes = set(map(normalise_label, model.classes_.tolist()))
    return None if classes.isdisjoint(map(normalise_label, cohort.y)) else cohort.y


def _is_positive_for_prevalence(args: Namespace) -> bool:
    """Whether `--positive` only names the class of a bare `--prevalence`, with no screening."""
    return bool(args.positive) and args.specificity is None and isinstance(args.prevalence, float)


def _select_options(args: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names}


def _refuse_options(args: Namespace, names: tuple[str, ...], reason: str) -> None:
    for name, value in _select_options(args, names).items():
        if value is not None and value is not False:
            raise InputError(t"{Parameter(name)} {reason} {Parameter('time')}.")


def _load_adjacent_models(args: Namespace) -> list[GenePanel]:
    """Return the models beside the given gene lists, whose training samples chose those genes."""
    lists = filter(None, (args.include, args.panel, *getattr(args, "signatures", ())))
    paths = [file.with_name("model.genesel") for path in lists for file in (path.resolve(), path)]
    return [load_model(path) for path in {p.resolve(): p for p in paths}.values() if path.is_file()]


def _parse_test_mask(expression: str, cohort: Cohort) -> pd.Series:
    name, _, value = expression.partition("=")
    column = cohort.get_column(name)
    is_test = column.fillna("").map(normalise_case) == normalise_case(value)
    if not value or is_test.all() or not is_test.any():
        values = format_name_list(column.dropna().unique())
        raise InputError(
            t"{Parameter('test')} must be COLUMN=VALUE and match some samples but not all, not "
            t"{expression!r}. Column {name!r} contains {values}."
        )
    return is_test.astype(bool)
