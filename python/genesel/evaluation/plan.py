"""The splits of an estimate, which all models have in common, and the fit tasks on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.data.splits import Split, iterate_splits
from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.cautions import MIN_CLASS_SIZE
from genesel.evaluation.confounders import describe_missing_values, encode_levels, join_factors
from genesel.evaluation.learning_curve import TRAINING_PERCENTAGES, subsample_training_set
from genesel.evaluation.metrics.permutation import permute_outcome
from genesel.evaluation.metrics.ranking import has_enough_pairs
from genesel.evaluation.reference_models import create_covariate_model
from genesel.evaluation.schemes import SplitScheme, remove_group_overlap
from genesel.evaluation.structure.resolution import CohortStructure
from genesel.evaluation.survival_tasks import SurvivalFoldTask
from genesel.evaluation.tasks import FinalFitTask, FitTask, FoldTask, Purpose, TaskKey
from genesel.model.risks import Prevalence
from genesel.panel.config import PanelConfig
from genesel.utils.arrays import BoolArray, FloatArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list

_MAX_BATCH_SPLITS = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class EvaluationPlan:
    models: Mapping[str, Any]
    configs: Mapping[str, PanelConfig]
    """The configuration of each `GenePanel` in `models`."""
    matrix: ExpressionMatrix
    structure: CohortStructure
    scheme: SplitScheme
    is_scored: BoolArray
    """False for the samples that given genes were selected on, and for their groups."""
    covariates: pd.DataFrame | None
    clinical: pd.DataFrame | None
    descriptors: pd.DataFrame | None
    """The sample sheet's other columns, for the table of characteristics."""
    subclasses: pd.Series | None
    prevalence: Prevalence
    class_proportions: Mapping[str, FloatArray]
    """The prevalence of the risks of each `GenePanel`."""
    sizes: Sequence[int]
    n_permutations: int
    learning_curve: bool
    refit: bool
    n_jobs: int | None
    scheduler: str | None
    progress: bool
    checkpoint_directory: str | PathLike[str] | None

    @property
    def samples(self) -> SampleSet:
        return self.structure.samples

    @property
    def has_estimate(self) -> bool:
        if self.is_scored.all():
            return True
        is_tested = np.zeros(len(self.samples), bool)
        is_tested[np.concatenate([test for _, test in self._requested_splits])] = True
        strata = self.samples.outcome.get_strata()[is_tested & self.is_scored]
        return len(strata) >= MIN_CLASS_SIZE and bool(np.ptp(strata))

    @property
    def ridge_model_name(self) -> str:
        """The model whose tasks also fit the ridge reference, for all models."""
        return next(iter(self.models))

    @cached_property
    def factors(self) -> pd.DataFrame | None:
        return join_factors(self.structure.batch, self.covariates)

    @cached_property
    def variables(self) -> pd.DataFrame | None:
        """The variables that the genes must add to."""
        return join_factors(self.clinical, self.covariates)

    @cached_property
    def permuted_outcomes(self) -> list[ClassOutcome]:
        rng = np.random.default_rng([self.scheme.seed, 1])
        return [permute_outcome(self.samples, rng) for _ in range(self.n_permutations)]

    @cached_property
    def _requested_splits(self) -> list[Split]:
        return self.scheme.generate_splits(self.samples.outcome.get_strata(), self.samples.groups)

    @cached_property
    def splits(self) -> list[Split]:
        splits = self._restrict_splits(self._requested_splits)
        if not splits or not all(train.size for train, _ in splits):
            raise InputError(
                t"With no group divided, {self.scheme} leaves nothing to train on: every other "
                t"sample is related to a held-out one. Hold out whole groups, or set "
                t"{Parameter('groups', 'none')} if they are unrelated."
            )
        outcome = self.samples.outcome
        trained_codes = np.concatenate([np.unique(outcome.codes[train]) for train, _ in splits])
        if names := format_name_list(np.delete(outcome.classes, trained_codes)):
            raise InputError(f"No training set contains class {names}. Use other splits.")
        self.structure.check_batch_overlap(np.concatenate([test for _, test in splits]))
        return splits

    @cached_property
    def ranking_splits(self) -> list[Split]:
        """Folds for the AUC alone, if the test sets have too few pairs, as in leave-one-out."""
        strata, groups = self.samples.outcome.get_strata(), self.samples.groups
        if len(self.splits) == 1 or has_enough_pairs([test for _, test in self.splits], strata):
            return []
        if isinstance(self.samples.outcome, SurvivalOutcome):
            raise InputError(
                t"Concordance compares samples within a test set, and {self.scheme} leaves too few "
                t"pairs. Use fewer, larger test sets, as with {Parameter('folds', 5)}."
            )
        units = pd.Series(self.samples.rows if groups is None else groups)
        n_folds = min(5, int(units.groupby(strata).nunique().min()))
        scheme = SplitScheme.from_options(None, n_folds, None, len(strata), self.scheme.seed)
        return self._restrict_splits(scheme.generate_splits(strata, groups))

    @cached_property
    def batch_splits(self) -> list[Split]:
        """Each cohort, or else each batch, held out. Batches beyond the limit share a split."""
        if self.structure.cohorts is not None:
            folds = encode_levels(self.structure.cohorts)
        elif self.samples.batches is not None:
            folds = self.samples.batches % _MAX_BATCH_SPLITS
        else:
            return []
        return [(a, b) for a, b in self._restrict_splits(list(iterate_splits(folds))) if a.size]

    def _restrict_splits(self, splits: list[Split]) -> list[Split]:
        splits = remove_group_overlap(splits, self.samples.groups)
        return [(a, b[self.is_scored[b]]) for a, b in splits if self.is_scored[b].any()]

    def generate_tasks(self) -> Iterator[FitTask]:
        """Yield every task that reads the expression matrix."""
        for name, estimator in self.models.items():
            config, sizes = self.configs.get(name), self.sizes
            if self.refit:
                yield FinalFitTask(
                    TaskKey(name, Purpose.FINAL_FIT), estimator, config, self.samples
                )
            if not self.has_estimate:
                continue
            if config and config.n_genes:
                sizes = [*(size for size in sizes if size < config.n_genes), config.n_genes]
            ridge_seed = self.scheme.seed if name == self.ridge_model_name else None
            key = TaskKey(name, Purpose.ESTIMATE)
            for task in _generate_fold_tasks(key, config or estimator, self.samples, self.splits):
                yield replace(task, sizes=tuple(sizes), ridge_seed=ridge_seed)

            # The threshold costs five inner fits, and only the tasks above use it.
            model = replace(config, positive=None) if config else estimator
            for key, splits in (
                (TaskKey(name, Purpose.RANKING), self.ranking_splits),
                (TaskKey(name, Purpose.LEAVE_ONE_BATCH_OUT), self.batch_splits),
            ):
                yield from _generate_fold_tasks(key, model, self.samples, splits)
            for percentage in TRAINING_PERCENTAGES if self.learning_curve else ():
                key = TaskKey(name, Purpose.LEARNING_CURVE, percentage)
                for task in _generate_fold_tasks(key, model, self.samples, self.splits):
                    seed = [self.scheme.seed, 2, task.key.split or 0]
                    indices = subsample_training_set(task.training, percentage, seed)
                    yield replace(task, training=task.training.select_rows(indices))
            for permutation, outcome in enumerate(self.permuted_outcomes):
                key = TaskKey(name, Purpose.PERMUTATION, permutation)
                samples = replace(self.samples, outcome=outcome)
                splits = self.scheme.generate_splits(outcome.get_strata(), samples.groups)
                yield from _generate_fold_tasks(key, model, samples, self._restrict_splits(splits))

    def generate_covariate_tasks(self) -> Iterator[FoldTask]:
        """Yield the tasks that read the design matrix of `variables`."""
        for purpose, splits in (
            (Purpose.COVARIATES_ONLY, self.splits),
            (Purpose.COVARIATES_RANKING, self.ranking_splits),
        ):
            key = TaskKey("", purpose)
            yield from _generate_fold_tasks(key, create_covariate_model(), self.samples, splits)

    def generate_combined_tasks(self, name: str) -> Iterator[FoldTask]:
        """Yield the tasks of panel `name` for a matrix that has `variables` as clinical ones."""
        key, config = (
            TaskKey(name, Purpose.WITH_COVARIATES),
            replace(self.configs[name], positive=None),
        )
        return _generate_fold_tasks(key, config, self.samples, self.ranking_splits or self.splits)

    def generate_notes(self) -> Iterator[Diagnostic]:
        yield from self.structure.notes
        if self.matrix.clinical is not None:
            yield from describe_missing_values(self.matrix.clinical)
        if not self.has_estimate:
            return
        if n_unscored := np.count_nonzero(~self.is_scored):
            yield Diagnostic(
                f"The given genes were selected on {n_unscored:,} of the {len(self.samples):,} "
                "samples or on their relatives. Those were used for training, and never scored."
            )
        actual_splits = remove_group_overlap(self._requested_splits, self.samples.groups)
        pairs = zip(self._requested_splits, actual_splits, strict=True)
        if n_removed := sum(len(requested[0]) - len(actual[0]) for requested, actual in pairs):
            yield Diagnostic(
                f"The splits divided groups or duplicates. {n_removed} training samples (over all "
                "splits) shared one with a held-out sample, and were left out of that training set."
            )
        if self.samples.batches is not None and not self.batch_splits:
            yield Diagnostic("Holding out any one batch leaves no training samples.")
        if self.ranking_splits:
            yield Diagnostic(
                f"Test sets contain too few pairs, so the AUC is from {len(self.ranking_splits)} "
                "stratified folds: pooling the scores of different models would bias it."
            )


def _generate_fold_tasks(
    key: TaskKey, model: Any, samples: SampleSet, splits: list[Split]
) -> Iterator[FoldTask]:
    task_type = SurvivalFoldTask if isinstance(samples.outcome, SurvivalOutcome) else FoldTask
    for index, (train, test) in enumerate(splits):
        yield task_type(key._replace(split=index), model, samples.select_rows(train), test)
