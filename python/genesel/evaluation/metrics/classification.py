"""Metrics of a class outcome."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import ArrayLike

from genesel.data.outcomes import ClassOutcome
from genesel.evaluation.fold_result import FoldOutputs
from genesel.evaluation.metrics.balancing import BalancedScores, compute_balanced_scores
from genesel.evaluation.metrics.intervals import (
    UNDEFINED,
    Interval,
    compute_clopper_pearson,
    tabulate_intervals,
)
from genesel.evaluation.metrics.pooling import PooledPredictions
from genesel.evaluation.metrics.ranking import compute_roc_curve, count_pairs, has_enough_pairs
from genesel.utils.arrays import BoolArray, FloatArray, IntArray
from genesel.utils.errors import InputError

_MIN_PROBABILITY = 1e-15
_CONFIDENCE_BIN_EDGES = (0.4, 0.6, 0.8, 0.9)


def ner_score(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Return the non-error rate: the mean over classes of (sensitivity + specificity) / 2.

    Chance is 0.5 for any number of classes, so it is higher than balanced accuracy.
    """
    classes = np.unique(np.asarray(y_true))
    if len(classes) < 2:
        raise InputError(f"The non-error rate needs 2 classes in y_true, not {len(classes)}.")
    tables = sklearn.metrics.multilabel_confusion_matrix(y_true, y_pred, labels=classes)
    return float((tables.diagonal(axis1=1, axis2=2) / tables.sum(axis=2)).mean())


class PooledClassPredictions(PooledPredictions):
    """`ranking_outputs` replace `outputs` in the AUC and ROC curves, if there are any.

    With `batches`, classes are compared within them, and `weights` make class independent of batch.
    """

    def __init__(
        self,
        outputs: Sequence[FoldOutputs],
        outcome: ClassOutcome,
        groups: IntArray | None,
        ranking_outputs: Sequence[FoldOutputs] = (),
        batches: IntArray | None = None,
    ) -> None:
        super().__init__(outputs, groups)
        self._outcome, self._ranking_outputs = outcome, ranking_outputs or outputs
        self._groups, self._batches = groups, batches
        self.classes, self.y = outcome.classes, outcome.codes[self.rows]
        self.class_indicators = np.eye(len(self.classes))[self.y]
        self.class_sizes = self.class_indicators.sum(axis=0)
        self.has_probabilities = all(fold.are_probabilities for fold in outputs)
        # These have one entry for each time that a sample was held out.
        self._predicted = np.concatenate([fold.predicted for fold in outputs])
        self.fit_scores = np.vstack([fold.scores for fold in outputs])
        self._is_correct = self._predicted == self.y[self.sample_indices]
        self.fraction_correct = self.average_by_sample(self._is_correct)
        self._balanced = self._compute_balanced_scores(np.arange(len(self.y)))

    @cached_property
    def weights(self) -> FloatArray:
        """Sample weights that sum to the size of each class. Without batches, all are 1."""
        if self._batches is None:
            return np.ones(len(self.y))
        totals = self._balanced.weights @ self.class_indicators
        return self._balanced.weights * (self.class_sizes / np.where(totals, totals, 1))[self.y]

    @cached_property
    def predicted_fractions(self) -> FloatArray:
        """Samples x classes: the fraction of a sample's fits that predicted each class."""
        return self.average_by_sample(np.eye(len(self.classes))[self._predicted])

    @cached_property
    def scores(self) -> FloatArray:
        return self.average_by_sample(self.fit_scores)

    @cached_property
    def log_losses(self) -> FloatArray:
        true_class_scores = self.fit_scores[
            np.arange(len(self.fit_scores)), self.y[self.sample_indices]
        ]
        return self.average_by_sample(-np.log(np.maximum(true_class_scores, _MIN_PROBABILITY)))

    def compute_primary_metric(self) -> Interval:
        """Return the balanced accuracy."""
        return self._estimate_balanced_accuracy(self._balanced)

    def compute_subset_accuracy(self, is_included: BoolArray) -> Interval:
        """Return the balanced accuracy of a subset of the samples, over the classes in it."""
        columns = np.zeros((3, len(self.y)))
        columns[:, is_included] = self._compute_balanced_scores(np.flatnonzero(is_included))
        return self._estimate_balanced_accuracy(BalancedScores(*columns))

    def _compute_balanced_scores(self, indices: IntArray) -> BalancedScores:
        batches = None if self._batches is None else self._batches[self.rows[indices]]
        return compute_balanced_scores(self.y[indices], batches, self.predicted_fractions[indices])

    def _estimate_balanced_accuracy(self, scores: BalancedScores) -> Interval:
        deviations = scores.weights * scores.deviation_ratios
        size = self.design.compute_effective_size(deviations) / deviations.sum() ** 2
        accuracy = np.average(scores.values, weights=scores.weights)
        return compute_clopper_pearson(float(accuracy.clip(0, 1)), size)

    def compute_metrics(self) -> pd.DataFrame:
        design, weights = self.design, self.weights
        accuracy = design.estimate_proportion(self.fraction_correct, weights)
        log_loss = overconfidence = UNDEFINED
        if self.has_probabilities:
            # The loss of an error at the highest confidence that this many groups can justify.
            pseudo_residual = np.log(len(np.unique(design.groups)) * len(self.classes))
            log_loss = design.estimate_mean(self.log_losses, weights, pseudo_residual)
            log_loss = log_loss._replace(low=max(log_loss.low, 0.0))
            confidences = self.average_by_sample(self.fit_scores.max(axis=1))
            confidence = design.estimate_mean(confidences, weights, pseudo_residual=0)
            overconfidence = Interval(*np.subtract(confidence, accuracy.swap_bounds()))
        intervals = {
            "balanced_accuracy": self.compute_primary_metric(),
            "accuracy": accuracy,
            "ner": self._compute_ner(),
            "auc": self.compute_auc(),
            "log_loss": log_loss,
            "overconfidence": overconfidence,
        }
        return tabulate_intervals(intervals, "metric")

    def compute_differences(self, other: Self) -> dict[str, Interval]:
        terms = {
            "balanced_accuracy": (
                self._balanced.values - other._balanced.values,
                self._balanced.weights,
            ),
            "accuracy": (self.fraction_correct - other.fraction_correct, self.weights),
        }
        if self.has_probabilities and other.has_probabilities:
            terms["log_loss"] = (self.log_losses - other.log_losses, self.weights)
        return {
            metric: self.design.estimate_mean(values, weights, pseudo_residual=1)
            for metric, (values, weights) in terms.items()
        }

    def compute_auc_difference(self, other: Self) -> Interval:
        """Return this AUC minus that of `other` on the same folds, with DeLong's variance."""
        (concordant, total), (other_concordant, _) = self._pair_counts, other._pair_counts
        if not (is_paired := total.any(axis=0)).any():
            return UNDEFINED
        gains, total = (concordant - other_concordant)[:, is_paired], total[:, is_paired]
        differences = gains.sum(axis=0) / total.sum(axis=0)
        # Each pair is counted at both of its samples.
        influences = (2 * (gains - differences * total) / total.sum(axis=0)).mean(axis=1)
        values = differences.mean() + len(self.rows) * influences[self.rows]
        values += differences.mean() - values.mean()
        return self.design.estimate_mean(values, np.ones(len(values)), pseudo_residual=1)

    def compute_class_metrics(self) -> pd.DataFrame:
        intervals: dict[tuple[object, str], Interval] = {}
        for code, name in enumerate(self.classes):
            rates = self.compute_binary_rates(self.predicted_fractions[:, code], code)
            intervals |= {(name, metric): interval for metric, interval in rates.items()}
        return tabulate_intervals(intervals, "class", "metric")

    def compute_binary_rates(self, fractions: FloatArray, code: int) -> dict[str, Interval]:
        """Return the rates for class `code`, from each sample's fraction of positive results."""
        is_member = self.y == code
        return {
            "sensitivity": self.design.estimate_proportion(fractions, is_member * self.weights),
            "specificity": self.design.estimate_proportion(
                1 - fractions, ~is_member * self.weights
            ),
        }

    def compute_confusion_counts(self) -> pd.DataFrame:
        index, columns = (pd.Index(self.classes, name=name) for name in ("true", "predicted"))
        counts = (self.class_indicators.T * self.weights) @ self.predicted_fractions
        return pd.DataFrame(counts, index, columns)

    def compute_confusion_fractions(self) -> pd.DataFrame:
        intervals = {
            (true, predicted): self.design.estimate_proportion(fractions, is_member * self.weights)
            for true, is_member in zip(self.classes, self.class_indicators.T, strict=True)
            for predicted, fractions in zip(self.classes, self.predicted_fractions.T, strict=True)
        }
        return tabulate_intervals(intervals, "true", "predicted")

    def compute_calibration(self) -> pd.DataFrame:
        """Return the sample count, mean confidence and accuracy of each confidence bin."""
        confidences = self.fit_scores.max(axis=1)
        bins, rows = np.digitize(confidences, _CONFIDENCE_BIN_EDGES), []
        for code in np.unique(bins) if self.has_probabilities else ():
            weights, correct, confidence = (
                self.average_by_sample((bins == code) * values) * self.weights
                for values in (1, self._is_correct, confidences)
            )
            if not (count := weights.sum()):
                continue
            size = min(self.design.compute_effective_size(weights), count)
            accuracy = compute_clopper_pearson(correct.sum() / count, size)
            rows.append((count, confidence.sum() / count, *accuracy))
        return pd.DataFrame(rows, columns=["n", "confidence", *Interval._fields])

    def compute_roc_curves(self) -> dict[int, FloatArray]:
        """Return each class's one-against-rest sensitivity at `FALSE_POSITIVE_RATES`.

        One threshold applies to the scores of all folds, as it does to those of new samples.
        """
        pooled = PooledClassPredictions(
            self._ranking_outputs, self._outcome, self._groups, batches=self._batches
        )
        curves = {}
        for code, is_member in enumerate(pooled.class_indicators.T):
            positives, negatives = is_member * pooled.weights, (1 - is_member) * pooled.weights
            if positives.any() and negatives.any():
                design = pooled.design
                curves[code] = compute_roc_curve(
                    pooled.fit_scores[:, code],
                    pooled.distribute_over_fits(positives),
                    pooled.distribute_over_fits(negatives),
                    design.compute_effective_size(negatives) * design.variance_inflation,
                )
        return curves

    def _compute_ner(self) -> Interval:
        sizes = self.weights @ self.class_indicators
        is_tested = sizes > 0
        if is_tested.sum() < 2:
            return UNDEFINED
        # An error lowers the true class's sensitivity and the predicted class's specificity.
        costs = 1 / self.class_sizes[self.y, None] + is_tested / (sizes.sum() - sizes)
        costs = costs * (1 - self.class_indicators) / (2 * is_tested.sum())
        max_costs = costs.max(axis=1)
        relative_costs = (costs * self.predicted_fractions).sum(axis=1) / max_costs
        error_rate = self.design.estimate_proportion(relative_costs, max_costs * self.weights)
        return Interval(*(1 - max_costs @ self.weights * error_rate.swap_bounds()))

    @cached_property
    def _pair_counts(self) -> tuple[FloatArray, FloatArray]:
        return count_pairs(self._ranking_outputs, self._outcome.codes, self._batches)

    def compute_auc(self) -> Interval:
        """Return the mean one-against-rest AUC, over pairs of samples that one model scored."""
        if not has_enough_pairs([fold.rows for fold in self._ranking_outputs], self._outcome.codes):
            return UNDEFINED
        concordant, total = (counts.sum(axis=0) for counts in self._pair_counts)
        if not total.any():
            return UNDEFINED
        auc = (concordant[total > 0] / total[total > 0]).mean()
        # Near 0.5, an AUC has the variance of a proportion of three quarters as many samples.
        size = 0.75 * self.design.compute_effective_size(self._balanced.weights)
        return compute_clopper_pearson(auc, size)
