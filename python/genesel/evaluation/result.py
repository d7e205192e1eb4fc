"""The result of an estimate. Every metric is computed from the results of the folds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from genesel.data.labels import normalise_label
from genesel.data.outcomes import ClassOutcome, Outcome
from genesel.evaluation import cautions as checks
from genesel.evaluation.characteristics import tabulate_characteristics
from genesel.evaluation.confounders import encode_levels, tabulate_associations, tabulate_strata
from genesel.evaluation.fold_result import FoldOutputs, FoldResult
from genesel.evaluation.learning_curve import describe_doubling
from genesel.evaluation.metrics.classification import PooledClassPredictions
from genesel.evaluation.metrics.formatting import format_interval
from genesel.evaluation.metrics.intervals import Interval, tabulate_intervals
from genesel.evaluation.metrics.permutation import PermutationTest
from genesel.evaluation.metrics.pooling import PooledPredictions
from genesel.evaluation.metrics.risks import DECISION_THRESHOLDS, PooledRisks
from genesel.evaluation.metrics.screening import tabulate_screening
from genesel.model.risks import Prevalence, compute_risks
from genesel.utils.arrays import NO_INDICES, FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic
from genesel.utils.formatting import format_notebook_html

_CONTROL_LABELS = ("control", "normal", "healthy", "hc", "benign", "negative", "no", "false", "0")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BaseEvaluation[OutcomeT: Outcome, PooledT: PooledPredictions](ABC):
    """The parts of a result that do not depend on the type of outcome."""

    primary_metric: ClassVar[str]
    pooled_type: ClassVar[Any]
    """`PooledT`, which takes outputs, outcome, groups, ranking outputs and batches."""

    folds: Sequence[FoldResult]
    samples: pd.Index
    genes: pd.Index
    outcome: OutcomeT
    scheme: str
    groups: IntArray | None = None
    """The groups that no split divided: those given, merged by `duplicates`."""
    groups_name: str | None = None
    duplicates: Sequence[Sequence[str]] = ()
    batch: pd.Series | None = None
    """Each sample's batch. If it is set, every metric is scored within batches."""
    cohorts: pd.Series | None = None
    factors: pd.DataFrame | None = None
    """The batch, if any, and then the covariates."""
    descriptors: pd.DataFrame | None = None
    """The variables of `characteristics`."""
    variable_names: Sequence[str] = ()
    """The clinical variables and covariates, to which `added_value` refers."""
    clinical_names: Sequence[str] = ()
    ranking_outputs: Sequence[FoldOutputs] = ()
    batch_outputs: Sequence[FoldOutputs] = ()
    covariate_outputs: Sequence[FoldOutputs] = ()
    added_value_outputs: tuple[Sequence[FoldOutputs], Sequence[FoldOutputs]] | None = None
    """Those of genes plus variables, and of the variables alone, on the same folds."""
    learning_folds: Mapping[int, Sequence[FoldResult]] = field(default_factory=dict)
    """By percentage of the training set."""
    permutation: PermutationTest | None = None
    is_fixed_panel: bool = False
    has_given_genes: bool = False
    n_unscored: int = 0
    """The samples that were left unscored, because the given genes were selected on them."""
    model: Any = None
    """The model fitted on all samples, with `refit=True`."""
    notes: Sequence[Diagnostic] = ()
    """What was inferred, dropped or left unfinished."""

    @property
    @abstractmethod
    def chance_level(self) -> float: ...

    @abstractmethod
    def _compute_gain(self, pooled: PooledT, reference: PooledT) -> Interval:
        """Return the paired difference in the metric of `added_value`."""

    def _pool_outputs(
        self,
        outputs: Sequence[FoldOutputs],
        ranking_outputs: Sequence[FoldOutputs] = (),
        *,
        ignore_batch: bool = False,
    ) -> PooledT:
        batches = None if self.batch is None or ignore_batch else encode_levels(self.batch)
        pooled: PooledT = self.pooled_type(
            outputs, self.outcome, self.groups, ranking_outputs, batches
        )
        return pooled

    @abstractmethod
    def _predict_without_genes(self) -> list[FoldOutputs]:
        """Return the outputs of the "chance" reference."""

    @abstractmethod
    def _list_cautions(self) -> list[Diagnostic]: ...

    @cached_property
    def cautions(self) -> list[Diagnostic]:
        """Reasons why the estimate or the panel may be unreliable."""
        if self.is_fixed_panel:
            return [*self._list_cautions(), checks.FIXED_PANEL_CAUTION]
        return self._list_cautions() + [checks.INCLUDED_GENES_CAUTION] * self.has_given_genes

    @cached_property
    def pooled(self) -> PooledT:
        return self._pool_outputs([fold.outputs for fold in self.folds], self.ranking_outputs)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """The metrics of a single model, not of an average of the models of several repeats."""
        return self.pooled.compute_metrics()

    @property
    def _leads_with_cohorts(self) -> bool:
        # A single split is a test set that the user chose, so its estimate is the headline.
        return self.cohorts is not None and bool(self.batch_outputs) and len(self.folds) > 1

    @cached_property
    def _headline_pooled(self) -> PooledT:
        return self._pool_outputs(self.batch_outputs) if self._leads_with_cohorts else self.pooled

    @cached_property
    def headline(self) -> pd.Series:
        """The primary metric, by leave-one-cohort-out if cohorts were joined."""
        interval = self._headline_pooled.compute_primary_metric()
        return pd.Series(interval._asdict(), name=self.primary_metric)

    @property
    def headline_scheme(self) -> str:
        return "leave-one-cohort-out" if self._leads_with_cohorts else self.scheme

    @cached_property
    def cohort_metrics(self) -> pd.DataFrame | None:
        """The primary metric of each cohort, from a model that was trained on the others."""
        if self.cohorts is None or not self._leads_with_cohorts:
            return None
        rows = {
            self.cohorts.iloc[fold.rows[0]]: (
                len(fold.rows),
                len(np.unique(self.outcome.get_strata()[fold.rows])),
                *self._pool_outputs([fold]).compute_primary_metric(),
            )
            for fold in self.batch_outputs
        }
        index = pd.Index(rows, name="cohort")
        return pd.DataFrame(rows.values(), index, ["n", "n_classes", *Interval._fields])

    @cached_property
    def references(self) -> pd.DataFrame:
        """The metrics of "chance", "all_genes" (ridge) and, where they apply, "covariates_only",
        "leave_one_batch_out", "leave_one_cohort_out" and "ignoring_batch" (the plain figures),
        indexed by reference and metric."""
        references = {
            "chance": self._predict_without_genes(),
            "all_genes": [fold.ridge_outputs for fold in self.folds if fold.ridge_outputs],
            "covariates_only": self.covariate_outputs,
            "leave_one_batch_out": self.batch_outputs,
        }
        tables = {
            name: self._pool_outputs(outputs).compute_metrics()
            for name, outputs in references.items()
            if outputs
        }
        if self._leads_with_cohorts:
            tables["leave_one_cohort_out"] = tables["leave_one_batch_out"]
        if self.batch is not None:
            outputs = [fold.outputs for fold in self.folds]
            plain = self._pool_outputs(outputs, self.ranking_outputs, ignore_batch=True)
            tables["ignoring_batch"] = plain.compute_metrics()
        return pd.concat(tables, names=["reference"])

    @cached_property
    def characteristics(self) -> pd.DataFrame | None:
        """The cohort's variables by class or event status, as text, by variable and level."""
        if self.descriptors is None:
            return None
        return tabulate_characteristics(self.descriptors, self._get_column_labels())

    def _get_column_labels(self) -> NDArray[Any]:
        """Return each sample's column in `characteristics`."""
        return cast(ClassOutcome, self.outcome).labels

    @cached_property
    def added_value(self) -> pd.Series | None:
        """The paired gain in AUC, or concordance, of genes plus variables over the variables."""
        if self.added_value_outputs is None:
            return None
        gain = self._compute_gain(*map(self._pool_outputs, self.added_value_outputs))
        return pd.Series(gain._asdict(), name="added_value")

    @cached_property
    def learning_curve(self) -> pd.DataFrame | None:
        """The primary metric of a cohort of `n_samples`, whose fits have `n_training` samples."""
        if not self.learning_folds:
            return None
        full_size, rows = np.mean([len(fold.train_rows) for fold in self.folds]), {}
        for folds in (*self.learning_folds.values(), self.folds):
            size = np.mean([len(fold.train_rows) for fold in folds])
            interval = self._pool_outputs([fold.outputs for fold in folds]).compute_primary_metric()
            rows[round(len(self.samples) * size / full_size)] = (round(size), *interval)
        index = pd.Index(rows, name="n_samples")
        return pd.DataFrame(rows.values(), index, ["n_training", *Interval._fields])

    @cached_property
    def learning_curve_statement(self) -> str | None:
        """What twice the samples may bring, judged by the step from half to all of them."""
        if not self.learning_folds:
            return None
        half = self._pool_outputs([fold.outputs for fold in self.learning_folds[50]])
        gain = self.pooled.compute_differences(half)[self.primary_metric]
        estimate = self.pooled.compute_primary_metric()
        return describe_doubling(gain, estimate, self.chance_level, len(self.samples))

    @cached_property
    def size_curve(self) -> pd.DataFrame:
        """The primary metric with at most `n_genes` genes, for a `GenePanel`."""
        intervals = {}
        for size in sorted(set.intersection(*(set(fold.outputs_by_size) for fold in self.folds))):
            outputs = [fold.outputs_by_size[size] for fold in self.folds]
            intervals[size] = self._pool_outputs(outputs).compute_primary_metric()
        return tabulate_intervals(intervals, "n_genes")

    @cached_property
    def _panels(self) -> list[IntArray]:
        return [fold.genes for fold in self.folds if fold.genes is not None]

    @property
    def panel_sizes(self) -> list[int]:
        """The number of genes that each fit selected."""
        return [len(panel) for panel in self._panels]

    @cached_property
    def gene_frequencies(self) -> pd.Series:
        """The fraction of fits that selected each gene, if above 0, in descending order."""
        columns, counts = np.unique_counts(np.concatenate([NO_INDICES, *self._panels]))
        genes = self.genes[columns].rename("gene")
        frequencies = pd.Series(counts / max(len(self._panels), 1), genes, name="frequency")
        return frequencies.sort_values(ascending=False, kind="stable")

    @property
    def stability(self) -> float:
        """Nogueira's index: 1 if every fit selected the same genes, 0 for random selection."""
        n_fits, frequencies = len(self._panels), self.gene_frequencies
        if n_fits < 2:
            return np.nan
        null_variance = frequencies.sum() * (1 - frequencies.sum() / len(self.genes))
        variance = (frequencies * (1 - frequencies)).sum() * n_fits / (n_fits - 1)
        return float(1 - variance / null_variance) if variance else 1.0

    def describe_scheme(self) -> str:
        """Return the heading of `metrics`, after the figure for another cohort if there is one."""
        heading = f"Held out by {self.scheme}" + ", within batches" * (self.batch is not None)
        if not self._leads_with_cohorts:
            return heading
        figure = format_interval(self.headline)
        return f"Leave-one-cohort-out {self.primary_metric}: {figure}. {heading}"

    def __repr__(self) -> str:
        return "\n".join([f"{self.describe_scheme()}:\n{self.metrics.round(3)}", *self.cautions])

    def _repr_html_(self) -> str:
        return format_notebook_html(self.describe_scheme(), self.cautions, self.metrics)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(BaseEvaluation[ClassOutcome, PooledClassPredictions]):
    """Held-out metrics of a classifier, in tables with `estimate`, `low` and `high` (95%).

    `metrics` has balanced_accuracy (the primary metric), accuracy, ner, auc, log_loss and
    overconfidence (the mean probability of the predicted class, minus accuracy).
    """

    primary_metric: ClassVar = "balanced_accuracy"
    pooled_type: ClassVar = PooledClassPredictions

    positive: int | None = None
    """The index in `classes` of the class that is screened for."""
    specificity: float | None = None
    prevalence: Prevalence = None
    class_proportions: FloatArray | None = None
    """The prevalence of the risks. It is None if the probabilities cannot be converted to risks."""
    subclasses: pd.Series | None = None
    """Each sample's label before classes were merged."""

    @property
    def chance_level(self) -> float:
        return 1 / len(self.classes)

    @property
    def classes(self) -> NDArray[Any]:
        return self.outcome.classes

    @property
    def y(self) -> IntArray:
        """Each sample's index in `classes`."""
        return self.outcome.codes

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """Sensitivity and specificity, indexed by class and metric."""
        return self.pooled.compute_class_metrics()

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Sample counts by true class (rows) and predicted class, averaged over repeats."""
        return self.pooled.compute_confusion_counts()

    @cached_property
    def confusion_shares(self) -> pd.DataFrame:
        """The fraction of each true class with each predicted class, indexed by the two."""
        return self.pooled.compute_confusion_fractions()

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Accuracy in bins of `confidence`, the probability of the predicted class."""
        return self.pooled.compute_calibration()

    @cached_property
    def roc_curves(self) -> dict[int, FloatArray]:
        """By class index: sensitivity at those `FALSE_POSITIVE_RATES` that the controls support."""
        curves = self.pooled.compute_roc_curves()
        if self.positive not in curves or any(fold.threshold is None for fold in self.folds):
            return curves
        # With each fit's scores relative to its threshold, the screening figures lie on the curve.
        outputs = []
        for fold in self.folds:
            scores, threshold = (
                logit(np.clip(p, 1e-300, 1 - 1e-16))
                for p in (fold.outputs.scores, fold.threshold or 0)
            )
            outputs.append(replace(fold.outputs, scores=scores - threshold))
        return curves | {
            self.positive: self._pool_outputs(outputs).compute_roc_curves()[self.positive]
        }

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """By sample: `predicted`, `p_<class>` averaged over repeats, `risk_<class>`, `true`."""
        pooled = self.pooled
        probabilities = pooled.scores if pooled.has_probabilities else pooled.predicted_fractions
        samples = self.samples[pooled.rows]
        table = tabulate_probabilities(probabilities, self.classes, samples, self.class_proportions)
        return table.assign(true=self.classes[pooled.y])

    @cached_property
    def _risks(self) -> PooledRisks | None:
        if self.class_proportions is None or not self.pooled.class_sizes.all():
            return None
        return PooledRisks(self.pooled, self.class_proportions)

    @cached_property
    def risk_calibration(self) -> pd.DataFrame | None:
        """By class and bin: the mean `risk`, and the fraction observed at `class_proportions`."""
        return self._risks and self._risks.compute_calibration()

    @cached_property
    def risk_summary(self) -> pd.DataFrame | None:
        """By class: `prevalence`, `mean_risk`, and the calibration `slope`, ideally 1."""
        return self._risks and self._risks.compute_summary()

    @property
    def decision_class(self) -> int:
        """The class that is screened for, or else the rarest one that is not named as a control."""
        if self.positive is not None:
            return self.positive
        is_control = [normalise_label(name) in _CONTROL_LABELS for name in self.classes]
        proportions = (
            self.pooled.class_sizes if self.class_proportions is None else self.class_proportions
        )
        return int(np.lexsort((proportions, is_control))[0])

    @cached_property
    def decision_curve(self) -> pd.DataFrame | None:
        """Net benefit by risk threshold, for two classes. Treating nobody has 0."""
        if self._risks is None or self.class_proportions is None or len(self.classes) != 2:
            return None
        columns = {
            "panel": self._risks.compute_net_benefit(self.decision_class),
            "treat_all": self._risks.compute_net_benefit(self.decision_class, treat_all=True),
        }
        if self.covariate_outputs:
            risks = PooledRisks(self._pool_outputs(self.covariate_outputs), self.class_proportions)
            columns["covariates_only"] = risks.compute_net_benefit(self.decision_class)
        return pd.DataFrame(columns, DECISION_THRESHOLDS)

    @cached_property
    def subclass_sensitivity(self) -> pd.DataFrame | None:
        """The sensitivity for each original label of a class that merges several."""
        if self.subclasses is None:
            return None
        pooled, rows = self.pooled, []
        labels = self.subclasses.to_numpy()[pooled.rows]
        for code, name in enumerate(self.classes):
            members = np.unique(labels[pooled.y == code])
            for label in members if len(members) > 1 else ():
                is_member = (labels == label) & (pooled.y == code)
                weights = is_member * pooled.weights
                interval = pooled.design.estimate_proportion(pooled.fraction_correct, weights)
                rows.append((name, label, int(is_member.sum()), *interval))
        table = pd.DataFrame(rows, columns=["class", "subclass", "n", *Interval._fields])
        return table.set_index(["class", "subclass"]) if rows else None

    @cached_property
    def error_rates(self) -> pd.Series:
        """The fraction of its fits that misclassified each sample, in descending order."""
        rates = pd.Series(1 - self.pooled.fraction_correct, self.predictions.index)
        return rates.rename("error_rate").sort_values(ascending=False, kind="stable")

    @cached_property
    def screening(self) -> pd.DataFrame | None:
        """Sensitivity, specificity and predictive values at thresholds fitted in training."""
        if self.positive is None:
            return None
        is_positive = [
            np.zeros(len(fold.outputs.rows))
            if fold.is_screen_positive is None
            else fold.is_screen_positive
            for fold in self.folds
        ]
        fractions = self.pooled.average_by_sample(np.concatenate(is_positive))
        rates = self.pooled.compute_binary_rates(fractions, self.positive)
        prevalence = self.prevalence
        if prevalence is not None and self.class_proportions is not None:
            prevalence = float(self.class_proportions[self.positive])
        return tabulate_screening(rates, prevalence if isinstance(prevalence, float) else None)

    @cached_property
    def confounding(self) -> pd.DataFrame | None:
        """The batch and each covariate against class: `strength`, `p_value`, `confounded`."""
        if self.factors is None:
            return None
        return tabulate_associations(self.factors, self.y, self.groups)

    @cached_property
    def strata(self) -> pd.DataFrame | None:
        """Balanced accuracy within each level of the batch and of each covariate."""
        return None if self.factors is None else tabulate_strata(self.factors, self.pooled)

    def class_by(self, factor: str) -> pd.DataFrame:
        """Count the samples of each class in each batch, or each category of a covariate."""
        assert self.factors is not None
        categories = self.factors[factor].to_numpy()
        return pd.crosstab(categories, self.outcome.labels, rownames=[factor], colnames=["class"])

    def _compute_gain(
        self, pooled: PooledClassPredictions, reference: PooledClassPredictions
    ) -> Interval:
        return pooled.compute_auc_difference(reference)

    def _predict_without_genes(self) -> list[FoldOutputs]:
        """Predict the class priors. If a class is empty, predict every class equally often."""
        rows, sizes = self.pooled.rows, self.pooled.class_sizes
        if sizes.all():
            priors = np.tile(sizes / len(rows), (len(rows), 1))
            return [FoldOutputs.from_probabilities(rows, priors)]
        uniform = np.full((len(rows), len(sizes)), 1 / len(sizes))
        return [FoldOutputs(rows, np.full(len(rows), code), uniform) for code in range(len(sizes))]

    def _list_cautions(self) -> list[Diagnostic]:
        cautions = [
            *checks.check_class_predictions(self._headline_pooled),
            *checks.check_stability(self.stability),
            *checks.check_confounding(self.confounding, getattr(self.batch, "name", None)),
        ]
        if self.batch is not None:
            cautions += checks.check_batch_overlap(self.outcome, encode_levels(self.batch))
        if self.subclass_sensitivity is not None:
            cautions += checks.check_subclasses(self.subclass_sensitivity, self.per_class)
        if self.specificity is not None:
            groups = np.arange(len(self.y)) if self.groups is None else self.groups
            control_count = len(np.unique(groups[self.y != self.positive]))
            cautions += checks.check_control_count(control_count, self.specificity)
        return cautions


def tabulate_probabilities(
    probabilities: FloatArray,
    classes: NDArray[Any],
    samples: pd.Index,
    class_proportions: FloatArray | None = None,
) -> pd.DataFrame:
    table = pd.DataFrame(probabilities, samples.rename("sample"), [f"p_{name}" for name in classes])
    table.insert(0, "predicted", classes[probabilities.argmax(axis=1)])
    if class_proportions is None:
        return table
    risks = compute_risks(probabilities, class_proportions)
    return pd.concat(
        [table, pd.DataFrame(risks, table.index, [f"risk_{k}" for k in classes])], axis=1
    )
