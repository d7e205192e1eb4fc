import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import genesel
from genesel import InputError, evaluate
from genesel.data.outcomes import ClassOutcome
from support.datasets import (
    make_marker_dataset,
)

PATIENTS = np.repeat(np.arange(20), 3)


@pytest.mark.parametrize(
    ("cv", "n_fits", "n_tested"),
    [
        (None, 15, 6),
        (3, 9, 10),
        ("two-thirds", 30, 10),
        ("loo", 30, 1),
        (ShuffleSplit(4, test_size=7), 4, 7),
    ],
)
def test_scheme_determines_the_count_and_size_of_test_sets(cv, n_fits, n_tested):
    folds = evaluate(GaussianNB(), *make_marker_dataset((15, 15)), cv=cv).folds
    assert [len(fold.outputs.rows) for fold in folds] == [n_tested] * n_fits


def test_overlapping_splits_raise_input_error():
    with pytest.raises(InputError, match="none in both"):
        evaluate(GaussianNB(), *make_marker_dataset(), cv=[(range(15), range(10, 20))])


def test_class_absent_from_all_training_sets_raises_input_error():
    X, y = make_marker_dataset((10, 10, 10))
    with pytest.raises(InputError, match="No training set contains class 'C'"):
        evaluate(GaussianNB(), X, y, cv=y == "C")


class PatientLeakDetector(ClassifierMixin, BaseEstimator):
    """Reads the patient from the first column, and asserts that none was in training."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.patients_, self.classes_ = set(X[:, 0]), np.unique(y)
        return self

    def predict_proba(self, X):
        assert not self.patients_ & set(X[:, 0])
        return np.full((len(X), 2), 0.5)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class GroupRoutingDetector(PatientLeakDetector):
    def fit(self, X, y, groups=None):
        assert len(set(zip(groups, X[:, 0], strict=True))) == len(set(groups)) == len(X) // 3
        return super().fit(X, y)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        GroupRoutingDetector(),
        make_pipeline("passthrough", GroupRoutingDetector()),
        GridSearchCV(GroupRoutingDetector(), {"unused": [0]}, error_score="raise"),
        GridSearchCV(PatientLeakDetector(), {"unused": [0]}, cv=KFold(7), error_score="raise"),
        make_pipeline("passthrough", CalibratedClassifierCV(PatientLeakDetector())),
    ],
)
def test_groups_are_routed_to_nested_estimators(model, routing):
    rng = np.random.default_rng(0)
    patients = rng.permutation(PATIENTS)
    X = np.column_stack([patients, rng.normal(size=60)])
    with config_context(enable_metadata_routing=routing):
        assert len(evaluate(model, X, patients % 2, patients, repeats=1).predictions) == 60


def test_groups_divided_by_a_splitter_are_removed_from_training():
    X = np.column_stack([PATIENTS, np.arange(60)])
    with pytest.warns(genesel.GeneselWarning, match="divided groups"):
        result = evaluate(PatientLeakDetector(), X, PATIENTS % 2, PATIENTS, cv=KFold(7))
    assert len(result.predictions) == 60


def test_group_names_are_normalised_and_must_not_be_missing():
    X, y = np.column_stack([PATIENTS, np.arange(60)]), PATIENTS % 2
    names = [template.format(p) for p in range(20) for template in ("p{}", "P{}", " p {}")]
    assert len(set(evaluate(PatientLeakDetector(), X, y, names).groups)) == 20
    incomplete_names = [name if row % 3 == 0 else None for row, name in enumerate(names)]
    with pytest.raises(InputError, match="40 of 60 samples have no group"):
        evaluate(PatientLeakDetector(), X, y, incomplete_names)


def test_permutation_exchanges_uniform_groups_and_shuffles_mixed_groups():
    groups, y = np.repeat(np.arange(10), 2), np.array([0, 0] * 3 + [1, 1] * 3 + [0, 1] * 4)
    rng = np.random.default_rng(0)
    outcome = ClassOutcome.from_labels(y)
    pairs = np.array([outcome.permute_values(groups, rng).codes for _ in range(50)]).reshape(
        50, 10, 2
    )
    assert (pairs[:, :6, 0] == pairs[:, :6, 1]).all()
    assert (pairs[:, 6:].sum(axis=2) == 1).all()
    assert (pairs.std(axis=0) > 0).all()
