import numpy as np
import pytest
from sklearn import config_context
from sklearn.feature_selection import RFECV, SelectFpr, SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from genesel import ClassSpecificClassifier, InputError
from support.datasets import make_marker_dataset


def test_uncalibrated_predictions_match_one_vs_rest_classifier():
    X, y = make_marker_dataset((12, 8, 6), 20, shift=1.5)
    new = make_marker_dataset((30, 30, 30), 20, shift=1.5, seed=1)[0]
    model = ClassSpecificClassifier(SelectKBest(k=3), SVC(), calibrate=False).fit(X, y)
    reference = OneVsRestClassifier(make_pipeline(SelectKBest(k=3), SVC())).fit(X, y)
    np.testing.assert_array_equal(model.predict(new), reference.predict(new))
    supports = [pipeline[0].get_support() for pipeline in reference.estimators_]
    np.testing.assert_array_equal(model.class_support_, supports)


def test_two_classes_use_one_classifier_without_decision_function():
    model = ClassSpecificClassifier(SelectKBest(k=1), KNeighborsClassifier(1)).fit(
        *make_marker_dataset()
    )
    assert len(model.classifiers_) == 1 and model.class_support_[:, 0].tolist() == [True, True]
    assert model.score(*make_marker_dataset(seed=1)) >= 0.9


def test_mean_confidence_is_below_0_65_on_random_labels():
    X, y = make_marker_dataset((20, 20), 500, shift=0)
    model = ClassSpecificClassifier(SelectKBest(k=20), RidgeClassifier())
    new, seeds = np.random.default_rng(1).normal(size=X.shape), range(6)
    confidence = [
        model.fit(X.to_numpy(), y.sample(frac=1, random_state=k)).predict_proba(new).max(axis=1)
        for k in seeds
    ]
    assert np.mean(confidence) < 0.65


def make_grouped_dataset():
    """Return X, y and groups. Column 0 of X is the group code."""
    groups = np.repeat(np.arange(12), 3)
    return np.column_stack([groups, np.random.default_rng(0).normal(size=36)]), groups % 2, groups


class GroupCheckingClassifier(RidgeClassifier):
    """Asserts that no group is split and, if `requires_groups`, that `groups` is passed."""

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def __init__(self, requires_groups=True, alpha=1.0):
        super().__init__(alpha=alpha)
        self.requires_groups = requires_groups

    def fit(self, X, y, groups=None):
        assert set(np.unique(X[:, 0], return_counts=True)[1]) == {3}, "a group was split"
        if self.requires_groups:
            assert len(set(zip(X[:, 0], groups, strict=True))) == len(X) // 3
        return super().fit(X, y)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "classifier",
    [
        GroupCheckingClassifier(),
        make_pipeline(StandardScaler(), GroupCheckingClassifier()),
        GridSearchCV(
            GroupCheckingClassifier(requires_groups=False), {"alpha": [1.0]}, error_score="raise"
        ),
        GridSearchCV(
            GroupCheckingClassifier(requires_groups=False),
            {"alpha": [1]},
            cv=GroupKFold(2),
            error_score="raise",
        ),
    ],
)
def test_nested_estimators_do_not_split_groups(classifier, routing):
    with config_context(enable_metadata_routing=routing):
        model = ClassSpecificClassifier(SelectKBest(k=2), classifier)
        model.fit(*make_grouped_dataset())


def test_folds_split_groups_when_groups_are_omitted():
    model = ClassSpecificClassifier(
        SelectKBest(k=2), GroupCheckingClassifier(requires_groups=False)
    )
    with pytest.raises(AssertionError, match="a group was split"):
        model.fit(*make_grouped_dataset()[:2])


def test_cross_validated_selector_does_not_split_groups():
    selector = RFECV(GroupCheckingClassifier(requires_groups=False), cv=2, min_features_to_select=2)
    assert (
        ClassSpecificClassifier(selector, SVC()).fit(*make_grouped_dataset()).class_support_.all()
    )


def test_invalid_selector_raises_input_error():
    with pytest.raises(InputError, match="selected no gene"):
        ClassSpecificClassifier(SelectFpr(alpha=1e-12), SVC()).fit(*make_marker_dataset(shift=0))
    with pytest.raises(InputError, match="get_support"):
        ClassSpecificClassifier(StandardScaler(), SVC()).fit(*make_marker_dataset())
