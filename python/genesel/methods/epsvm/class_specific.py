"""Class-specific genes with any scikit-learn selector and classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone

from genesel.data.group_routing import fit_with_groups
from genesel.data.splits import N_INNER_FOLDS, assign_folds, draw_seed, iterate_splits
from genesel.methods.estimators import ProbabilisticClassifier
from genesel.methods.svm.tuning import encode_one_against_all
from genesel.model.heads.calibration import apply_calibration, fit_calibration
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.runtime import limit_library_threads

# Keeps the log-odds finite for a probability of exactly 0 or 1.
_MIN_PROBABILITY = 1e-6


class ClassSpecificClassifier(ProbabilisticClassifier):
    """One-against-all classifiers, each on the genes selected for its class.

    The classifiers' outputs are calibrated on 5 inner folds, in each of which the selector and the
    classifier are refitted. Both receive `X` without scaling.

    Parameters
    ----------
    selector : estimator
        Anything with `fit(X, y)` and `get_support()`.
    classifier : estimator
        Anything with `decision_function` or `predict_proba`, such as a pipeline or a grid search.
    calibrate : bool, default=True
        Compare the classifiers through Platt's sigmoids, fitted for equal class proportions.
        False compares their raw outputs.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_support_ : ndarray of bool, shape (n_classes, n_features_in_)
        The genes of each class. Two classes have one classifier, and so one set.
    selectors_, classifiers_ : list of estimators
        One per class, or one for two classes.
    """

    def __init__(
        self,
        selector: BaseEstimator,
        classifier: BaseEstimator,
        *,
        calibrate: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.selector = selector
        self.classifier = classifier
        self.calibrate = calibrate
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Select each class's genes and train on them.

        No inner fold divides one of `groups`, here or within the selector and the classifier.
        """
        if not hasattr(self.selector, "get_support"):
            raise InputError(t"{Parameter('selector', self.selector)} has no get_support method.")
        values, outcome, group_codes = self._validate_training_data(X, y, groups)
        folds = assign_folds(
            outcome.codes, group_codes, N_INNER_FOLDS, draw_seed(self.random_state)
        )
        targets = encode_one_against_all(outcome.codes).astype(np.int64)

        def fit_estimators(rows: IntArray | slice) -> tuple[list[Any], list[Any]]:
            row_values, row_groups = (
                values[rows],
                None if group_codes is None else group_codes[rows],
            )
            selectors, classifiers = [], []
            for target in targets[:, rows]:
                selector = fit_with_groups(clone(self.selector), row_values, target, row_groups)
                if not (support := selector.get_support()).any():
                    raise InputError(
                        t"{Parameter('selector', self.selector)} selected no gene for a class. "
                        t"Relax its threshold."
                    )
                selectors.append(selector)
                classifiers.append(
                    fit_with_groups(
                        clone(self.classifier), row_values[:, support], target, row_groups
                    )
                )
            return selectors, classifiers

        decision_values = np.full(targets.T.shape, np.nan)
        with limit_library_threads():
            for training_rows, validation_rows in iterate_splits(folds):
                decision_values[validation_rows] = _compute_decision_values(
                    *fit_estimators(training_rows), values[validation_rows]
                )
            self.selectors_, self.classifiers_ = fit_estimators(slice(None))
        slopes, offsets = fit_calibration(
            decision_values, outcome.codes, self.calibrate, is_balanced=self.calibrate
        )
        self.calibration_ = slopes, offsets, self.calibrate
        supports = np.array([selector.get_support() for selector in self.selectors_])
        self.class_support_ = supports.repeat(len(self.classes_) // len(supports), axis=0)
        return self

    def _compute_probabilities(self, values: NDArray[Any]) -> FloatArray:
        decision_values = _compute_decision_values(self.selectors_, self.classifiers_, values)
        return apply_calibration(decision_values, *self.calibration_)


def _compute_decision_values(
    selectors: list[Any], classifiers: list[Any], values: NDArray[Any]
) -> FloatArray:
    """Return samples x classifiers, from `decision_function` or else as log-odds."""
    decision_values = np.empty((len(values), len(classifiers)))
    for index, (selector, classifier) in enumerate(zip(selectors, classifiers, strict=True)):
        selected_values = values[:, selector.get_support()]
        if hasattr(classifier, "decision_function"):
            decision_values[:, index] = classifier.decision_function(selected_values)
        else:
            probabilities = classifier.predict_proba(selected_values).clip(_MIN_PROBABILITY)
            decision_values[:, index] = np.log(probabilities[:, 1]) - np.log(probabilities[:, 0])
    return decision_values
