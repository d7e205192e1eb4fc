"""Behaviour that the scikit-learn estimators have in common."""

import pickle

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import genesel
from genesel import EPSVM, SVMRFE, Compact, ELMClassifier, FTest, InputError, ReliefF, SwarmSelector
from support.datasets import make_marker_dataset

FAST_SWARM = {"n_clusters": 3, "n_hidden": 12, "n_particles": 16, "max_iter": 2, "n_jobs": 1}
INVALID_VALUES = {
    ELMClassifier: {"n_hidden": [0, 10**30], "alpha": [-1, np.nan], "class_weight": [{"A": 0}]},
    ReliefF: {"n_neighbors": [0]},
    SVMRFE: {"C": [0, np.nan, "1"], "step": [0, 1.5, "all"]},
    SwarmSelector: {
        "variant": ["unknown"],
        "n_clusters": ["many", 0],
        "n_hidden": [10**6],
        "n_particles": [10**30],
        "max_iter": [0],
        "n_runs": [10**12],
        "pool_size": [1.5],
        "target_fitness": [np.nan],
    },
}


@pytest.mark.slow
@parametrize_with_checks([EPSVM(n_jobs=1)])
def test_epsvm_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [
        genesel.ClassSpecificClassifier(SelectKBest(k="all"), RidgeClassifier()),
        genesel.ElasticNetSelector(n_genes=2, n_jobs=1),
        *(method(n_genes, n_jobs=1) for method in (Compact, FTest) for n_genes in (None, 2)),
        ELMClassifier(30, n_jobs=1),
        ReliefF(n_genes=2, n_jobs=1),
        SVMRFE(),
        SVMRFE(2, step=0.5),
        SwarmSelector(**FAST_SWARM),
        SwarmSelector("kmeans-pso", n_genes=2, n_runs=2, **FAST_SWARM),
    ]
)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator_type", INVALID_VALUES)
def test_invalid_parameter_is_named_in_error(estimator_type):
    for name, values in INVALID_VALUES[estimator_type].items():
        for value in values:
            with pytest.raises(InputError, match=rf"^{name}\b"):
                estimator_type(**{name: value}).fit(*make_marker_dataset())


@pytest.mark.parametrize("classifier_type", [ELMClassifier, EPSVM])
def test_probabilities_are_invariant_to_thread_count_and_pickling(classifier_type):
    X, y = make_marker_dataset((8, 8, 8), 600, shift=2)
    serial, parallel = (classifier_type(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 4))
    restored = pickle.loads(pickle.dumps(parallel))
    np.testing.assert_array_equal(serial.predict_proba(X), restored.predict_proba(X))
