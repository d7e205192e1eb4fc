"""Running the tasks of a plan, and assembling each model's result from them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.confounders import build_design_matrix, join_factors
from genesel.evaluation.executor import run_tasks
from genesel.evaluation.fold_result import FoldOutputs, FoldResult
from genesel.evaluation.learning_curve import TRAINING_PERCENTAGES
from genesel.evaluation.metrics.permutation import PermutationTest
from genesel.evaluation.plan import EvaluationPlan
from genesel.evaluation.result import Evaluation
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.evaluation.tasks import FitTask, Purpose, TaskKey
from genesel.panel.config import PanelConfig
from genesel.panel.estimator import GenePanel
from genesel.utils.diagnostics import Diagnostic
from genesel.utils.errors import InputError

NO_ESTIMATE = Diagnostic(
    "There is no accuracy estimate: the given genes were selected on these samples, so none of "
    "them, or too few, can be held out. Validate the genes on other samples."
)


def run_plan(plan: EvaluationPlan) -> dict[str, Evaluation]:
    """Evaluate each model on the same splits, without emitting the notes as warnings."""
    if not plan.has_estimate:
        raise InputError(NO_ESTIMATE)
    results = _run_on_matrix(plan, list(plan.generate_tasks()), plan.matrix)
    notes: dict[str, list[Diagnostic]] = defaultdict(list)
    if plan.variables is not None:
        design_matrix = ExpressionMatrix.from_input(build_design_matrix(plan.variables))
        results |= _run_on_matrix(plan, list(plan.generate_covariate_tasks()), design_matrix)
        for name in plan.configs if _needs_combined_fits(plan) else ():
            matrix = replace(plan.matrix, clinical=plan.variables)
            try:
                results |= _run_on_matrix(plan, list(plan.generate_combined_tasks(name)), matrix)
            except InputError as error:
                notes[name].append(
                    Diagnostic(
                        t"There is no added value, since the covariates cannot enter a model: "
                        t"{error.diagnostic}"
                    )
                )
    return {name: _build_evaluation(name, plan, results, notes[name]) for name in plan.models}


def fit_without_estimate(plan: EvaluationPlan) -> tuple[GenePanel, list[Diagnostic]]:
    """Return the fitted model and the notes of a plan whose only task is one final fit."""
    [model] = _run_on_matrix(plan, list(plan.generate_tasks()), plan.matrix).values()
    return model, [*plan.generate_notes(), *model.notes_]


def locate_positive_class(config: PanelConfig | None, outcome: ClassOutcome) -> int | None:
    if config is None or config.positive is None:
        return None
    return [str(name) for name in outcome.classes].index(config.positive)


def _run_on_matrix(
    plan: EvaluationPlan, tasks: list[FitTask], matrix: ExpressionMatrix
) -> dict[TaskKey, Any]:
    return run_tasks(
        tasks, matrix, plan.n_jobs, plan.scheduler, plan.progress, plan.checkpoint_directory
    )


def _list_columns(table: Any) -> list[str]:
    return [] if table is None else list(table.columns)


def _needs_combined_fits(plan: EvaluationPlan) -> bool:
    """Whether there are variables that the evaluated models do not already contain."""
    return _list_columns(plan.variables) != _list_columns(plan.clinical)


def _build_evaluation(
    name: str, plan: EvaluationPlan, results: Mapping[TaskKey, Any], run_notes: list[Diagnostic]
) -> Evaluation:
    """Assemble the result of model `name` from the results of all tasks."""
    config, structure, samples = plan.configs.get(name), plan.structure, plan.samples
    is_survival = isinstance(samples.outcome, SurvivalOutcome)
    result_type: Any = SurvivalEvaluation if is_survival else Evaluation
    model = results.get(TaskKey(name, Purpose.FINAL_FIT))
    notes = [*(config.notes if config else ()), *plan.generate_notes(), *run_notes]
    notes += model.notes_ if isinstance(model, GenePanel) else ()
    folds_by_key: dict[TaskKey, list[FoldResult]] = defaultdict(list)
    for key, result in results.items():
        if key.split is not None:
            folds_by_key[key._replace(split=None)].append(result)
            notes += result.notes if key.model == name else ()

    def get_outputs(*key_fields: Any) -> list[FoldOutputs]:
        return [fold.outputs for fold in folds_by_key[TaskKey(*key_fields)]]

    def compute_statistic(outcome: Any, *key_fields: Any) -> float:
        outputs = get_outputs(name, *key_fields)
        pooled = result_type.pooled_type(outputs, outcome, samples.groups, (), samples.batches)
        return float(pooled.compute_primary_metric().estimate)

    permutation_test = None
    if plan.n_permutations:
        null = [
            compute_statistic(permuted, Purpose.PERMUTATION, permutation)
            for permutation, permuted in enumerate(plan.permuted_outcomes)
        ]
        observed = compute_statistic(samples.outcome, Purpose.ESTIMATE)
        permutation_test = PermutationTest(observed, np.array(null))
    covariate_outputs = get_outputs("", Purpose.COVARIATES_ONLY)
    combined_outputs = (
        get_outputs(name, Purpose.WITH_COVARIATES)
        if _needs_combined_fits(plan)
        else get_outputs(name, Purpose.RANKING) or get_outputs(name, Purpose.ESTIMATE)
    )
    variable_outputs = get_outputs("", Purpose.COVARIATES_RANKING) or covariate_outputs
    folds = folds_by_key[TaskKey(name, Purpose.ESTIMATE)]
    ridge_folds = folds_by_key[TaskKey(plan.ridge_model_name, Purpose.ESTIMATE)]
    common_fields: dict[str, Any] = {
        "folds": [
            replace(fold, ridge_outputs=ridge_fold.ridge_outputs)
            for fold, ridge_fold in zip(folds, ridge_folds, strict=True)
        ],
        "samples": plan.matrix.samples,
        "genes": plan.matrix.genes,
        "outcome": samples.outcome,
        "scheme": str(plan.scheme),
        "groups": samples.groups,
        "groups_name": structure.groups_name,
        "duplicates": structure.duplicates,
        "batch": None if samples.batches is None else structure.batch,
        "cohorts": structure.cohorts,
        "factors": plan.factors,
        "descriptors": join_factors(plan.variables, plan.descriptors, structure.batch),
        "variable_names": _list_columns(plan.variables),
        "clinical_names": _list_columns(plan.clinical),
        "ranking_outputs": get_outputs(name, Purpose.RANKING),
        "batch_outputs": get_outputs(name, Purpose.LEAVE_ONE_BATCH_OUT),
        "covariate_outputs": covariate_outputs,
        "added_value_outputs": (combined_outputs, variable_outputs)
        if combined_outputs and variable_outputs
        else None,
        "learning_folds": {
            percentage: folds_by_key[TaskKey(name, Purpose.LEARNING_CURVE, percentage)]
            for percentage in TRAINING_PERCENTAGES
            if plan.learning_curve
        },
        "permutation": permutation_test,
        "is_fixed_panel": bool(config and config.is_fixed_panel),
        "has_given_genes": bool(config and len(config.include)),
        "n_unscored": int(np.count_nonzero(~plan.is_scored)),
        "model": model,
        "notes": list(dict.fromkeys(notes)),
    }
    class_fields = {
        "positive": locate_positive_class(config, samples.outcome),
        "specificity": config.specificity if config else None,
        "prevalence": plan.prevalence,
        "class_proportions": plan.class_proportions.get(name),
        "subclasses": plan.subclasses,
    }
    evaluation: Evaluation = result_type(**common_fields, **({} if is_survival else class_fields))
    if isinstance(model, GenePanel):
        model.held_out_ = {
            "metric": evaluation.primary_metric,
            **evaluation.headline.to_dict(),
            "scheme": evaluation.headline_scheme,
            "n_samples": len(evaluation.pooled.rows),
        }
    return evaluation
