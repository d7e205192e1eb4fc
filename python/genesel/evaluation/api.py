"""`evaluate` and `compare`: validate their arguments into a plan, and run it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from genesel.data.cohort import Cohort
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.splits import draw_seed
from genesel.data.survival import check_survival_table, is_survival_table
from genesel.evaluation.assembly import locate_positive_class, run_plan
from genesel.evaluation.characteristics import select_descriptive_columns
from genesel.evaluation.comparison import Comparison
from genesel.evaluation.confounders import parse_covariates
from genesel.evaluation.plan import EvaluationPlan
from genesel.evaluation.result import Evaluation
from genesel.evaluation.schemes import SplitScheme
from genesel.evaluation.signatures import drop_absent_genes
from genesel.evaluation.structure.resolution import parse_sheet, resolve_structure
from genesel.model.risks import Prevalence, resolve_prevalence
from genesel.panel.config import PanelConfig, build_config
from genesel.panel.estimator import GenePanel
from genesel.panel.survival import SurvivalPanel
from genesel.utils.arrays import BoolArray, FloatArray
from genesel.utils.diagnostics import Parameter, emit_warnings
from genesel.utils.errors import InputError
from genesel.utils.runtime import Runtime
from genesel.utils.validation import check_count

DEFAULT_CURVE_SIZES = (1, 2, 5, 10, 20, 40, 80, 160)


def evaluate(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    cv: Any = None,
    random_state: Any = 0,
    **options: Any,
) -> Evaluation:
    """Estimate how well a whole procedure classifies new samples.

    Parameters
    ----------
    model : classifier
        A `GenePanel` or any scikit-learn classifier. Every fold fits a new clone of it.
    X, y, groups
        Samples x genes, their classes, and groups (patients) that no split may divide. By
        default, groups are inferred from the sample ids and the data; "none" turns that off.
    cv : optional
        By default repeated stratified folds. Also a number of folds, "two-thirds", "loo", a mask
        of a fixed test set, a scikit-learn splitter or a list of (train, test) rows.
    random_state : int, RandomState or None, default=0
    folds : int, default=5
    repeats : int, optional
        By default 3, or 1 above 500 samples, or 30 for "two-thirds".
    permutations : int, default=0
        Repeat the whole estimate this many times on permuted labels.
    batch : array-like or "none", optional
        Classes are learnt and scored within batches, and each batch is also held out in turn.
    covariates : DataFrame, optional
        Tested for association with class, and used for a reference model and `added_value`.
    clinical : DataFrame, optional
        Variables that enter a `GenePanel`, whose genes are selected for what they add.
    prevalence : float or mapping, optional
        The class proportions for a `GenePanel`'s risks and predictive values. A float is that
        of its `positive` class. Risks default to the proportions in `y`.
    selected_with : sequence of GenePanel, optional
        The fitted models that given genes come from. Their training samples are never scored.
    learning_curve : bool, default=False
        Also estimate the accuracy with fewer training samples.
    horizon : float, optional
        For a `SurvivalPanel`, in place of its own `horizon`.
    sizes : sequence of int, optional
        The panel sizes of the size curve. By default 1 to 160, and none above `n_genes`.
    tie_duplicates : bool, default=True
        Keep identical and near-identical samples on one side of every split.
    refit : bool, default=False
        Also fit the model on all samples, as `Evaluation.model`.
    n_jobs : int, optional
    scheduler : str, optional
        The address of a Dask scheduler to run the fits on.
    checkpoint_directory : path, optional
        Keep each finished fit there, and reuse those of an earlier call with the same arguments.
    progress : bool, default=False
        Show a progress bar if standard error is a terminal, and the remaining time if it is long.
    """
    evaluation = run_plan(build_plan({"": model}, X, y, groups, cv, random_state, **options))[""]
    emit_warnings(evaluation.notes)
    return evaluation


def compare(
    models: Mapping[str, Any],
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    cv: Any = None,
    random_state: Any = 0,
    **options: Any,
) -> Comparison:
    """Evaluate named models on the same splits. The options are those of `evaluate`.

    A `GenePanel(panel=...)` is a signature: its genes that `X` lacks are counted and left out.
    """
    comparison = compare_models(models, X, y, groups, cv, random_state, **options)
    emit_warnings(comparison.notes)
    return comparison


def compare_models(
    models: Mapping[str, Any], X: ArrayLike | Cohort, *arguments: Any, **options: Any
) -> Comparison:
    """`compare`, without emitting the notes as warnings."""
    if len(models) < 2:
        raise InputError(f"A comparison needs at least two different methods, not {len(models)}.")
    models, signatures, notes = drop_absent_genes(models, ExpressionMatrix.from_input(X))
    if len(models) < 2:
        raise InputError(
            t"{notes[0]} Nothing is left to compare; {Parameter('annotation')} adds symbols."
        )
    results = run_plan(build_plan(models, X, *arguments, **options))
    symbols = next((m.get_symbols() for m in models.values() if isinstance(m, GenePanel)), {})
    notes += (note for result in results.values() for note in result.notes)
    return Comparison(results, symbols, list(dict.fromkeys(notes)), signatures)


def build_plan(
    models: Mapping[str, Any],
    X: ArrayLike | Cohort,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    cv: Any = None,
    random_state: Any = 0,
    *,
    folds: int = 5,
    repeats: int | None = None,
    permutations: int = 0,
    batch: ArrayLike | None = None,
    covariates: pd.DataFrame | None = None,
    clinical: pd.DataFrame | None = None,
    prevalence: Prevalence = None,
    horizon: float | None = None,
    selected_with: Sequence[GenePanel] = (),
    learning_curve: bool = False,
    sizes: Sequence[int] = DEFAULT_CURVE_SIZES,
    tie_duplicates: bool = True,
    refit: bool = False,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    checkpoint_directory: str | PathLike[str] | None = None,
) -> EvaluationPlan:
    """Validate the arguments of `evaluate`, and infer the groups and the batch."""
    matrix = ExpressionMatrix.from_input(X, clinical=clinical)
    cohort = X if isinstance(X, Cohort) else None
    horizon = _resolve_horizon(models, y, horizon, prevalence)
    samples = SampleSet.from_input(matrix, y, horizon=horizon)
    samples.check_class_sizes()
    cv = matrix.align_to_samples(cv, "cv") if isinstance(cv, pd.Series) else cv
    scheme = SplitScheme.from_options(cv, folds, repeats, len(samples), draw_seed(random_state))
    panels = {name: model for name, model in models.items() if isinstance(model, GenePanel)}
    if clinical is not None and len(panels) < len(models):
        raise InputError(
            t"Only a GenePanel takes {Parameter('clinical')}; see {Parameter('covariates')}."
        )
    if prevalence is not None and not panels:
        raise InputError(t"{Parameter('prevalence')} needs the probabilities of a GenePanel.")
    configs = {name: build_config(panel, matrix, samples) for name, panel in panels.items()}
    scale = matrix.resolve_scale(next((config.scale for config in configs.values()), "auto"))
    matrix.check_values(scale)
    if n_jobs is None:
        n_jobs = next((panel.n_jobs for panel in panels.values()), None)
    structure = resolve_structure(
        matrix,
        samples,
        cohort,
        groups=groups,
        batch=batch,
        scale=scale,
        tie_duplicates=tie_duplicates,
        runtime=Runtime.from_n_jobs(n_jobs),
    )
    structure.samples.check_class_sizes()
    structure.check_batch_overlap(samples.rows)
    subclasses = None if cohort is None else cohort.original_labels
    return EvaluationPlan(
        models=models,
        configs=configs,
        matrix=matrix,
        structure=structure,
        scheme=scheme,
        is_scored=~_match_selection_samples(selected_with, X, structure.samples),
        covariates=parse_covariates(covariates, matrix),
        clinical=parse_covariates(clinical, matrix),
        descriptors=select_descriptive_columns(parse_sheet(cohort, matrix)),
        subclasses=subclasses,
        prevalence=prevalence,
        class_proportions={
            name: _resolve_proportions(prevalence, config, samples)
            for name, config in configs.items()
        },
        sizes=sorted({check_count("sizes", size) for size in sizes}),
        n_permutations=check_count("permutations", permutations, minimum=0),
        learning_curve=learning_curve,
        refit=refit,
        n_jobs=n_jobs,
        scheduler=scheduler,
        progress=progress,
        checkpoint_directory=checkpoint_directory,
    )


def _resolve_horizon(
    models: Mapping[str, Any], y: Any, horizon: float | None, prevalence: Prevalence
) -> float | None:
    """Return `horizon`, or else that of the models. Raise if an option does not fit `y`."""
    panels = [model for model in models.values() if isinstance(model, SurvivalPanel)]
    if panels or horizon is not None:
        check_survival_table(y)
    if is_survival_table(y):
        if prevalence is not None:
            raise InputError(t"{Parameter('prevalence')} does not apply to a survival outcome.")
        if others := [type(model).__name__ for model in models.values() if model not in panels]:
            raise InputError(f"{others[0]} needs classes. For survival use SurvivalPanel.")
    horizons = {panel.horizon for panel in panels} - {None}
    if horizon is None and len(horizons) > 1:
        raise InputError(t"The models must have the same {Parameter('horizon')}.")
    return horizons.pop() if horizon is None and horizons else horizon


def _resolve_proportions(
    prevalence: Prevalence, config: PanelConfig, samples: SampleSet
) -> FloatArray:
    outcome = samples.outcome
    positive = locate_positive_class(config, outcome)
    return resolve_prevalence(prevalence, outcome.classes, outcome.compute_proportions(), positive)


def _match_selection_samples(models: Sequence[GenePanel], X: Any, samples: SampleSet) -> BoolArray:
    """Mark the training samples of `models`, and the other samples of their groups."""
    is_matched = np.zeros(len(samples), bool)
    for model in [models] if isinstance(models, GenePanel) else models:
        is_matched |= model.match_training_samples(X)
    groups = samples.groups
    return is_matched if groups is None else np.isin(groups, groups[is_matched])
