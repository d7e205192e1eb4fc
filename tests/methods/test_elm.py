import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_circles
from sklearn.linear_model import Ridge

from genesel import ELMClassifier, _core
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset


def compute_hidden_outputs(model, X):
    head = model.head_
    return expit(model.scaler_.transform(np.asarray(X)) @ head.input_weights + head.biases)


@pytest.mark.parametrize("n_hidden", [7, 90])
@pytest.mark.parametrize("n_genes", [3, 700])
def test_weights_and_held_out_outputs_match_weighted_ridge_regression(n_hidden, n_genes):
    rng = np.random.default_rng(0)
    X, y = np.asfortranarray(rng.normal(size=(40, n_genes)), np.float32), np.arange(40) % 3
    class_weights, folds = np.array([1.0, 2.0, 5.0]), np.arange(40) % 5 - 1
    layer = _core.generate_elm_layer(n_genes, n_hidden, 4)
    H = expit(X.astype(float) @ layer.weights.T + layer.biases)

    def fit_reference(rows, ridge):
        fractions = class_weights[y[rows]] / class_weights[y[rows]].sum()
        return Ridge(ridge, fit_intercept=False).fit(H[rows], np.eye(3)[y[rows]], fractions)

    fits = _core.fit_elm(X, y, class_weights, folds, n_hidden, [0.1, 1e-3], 4, Runtime())
    for ridge, fit in zip([0.1, 1e-3], fits, strict=True):
        np.testing.assert_allclose(
            fit.output_weights, fit_reference(slice(None), ridge).coef_.T, atol=1e-4
        )
        for fold in range(4):
            expected = fit_reference(folds != fold, ridge).predict(H[folds == fold])
            np.testing.assert_allclose(fit.validation_outputs[folds == fold], expected, atol=1e-4)


@pytest.mark.parametrize("n_hidden", [20, 200])
def test_rank_deficient_layer_gives_pseudo_inverse_solution(n_hidden):
    X, y = make_marker_dataset((4, 4))
    X, y = np.tile(X, (6, 1)), np.tile(y, 6)
    model = ELMClassifier(n_hidden, alpha=0, n_jobs=1).fit(X, y)
    H = compute_hidden_outputs(model, X)
    assert np.linalg.matrix_rank(H) == 8
    expected = np.linalg.pinv(H, 1e-10) @ (y[:, None] == model.classes_)
    np.testing.assert_allclose(model.head_.output_weights, expected, atol=1e-3)


def test_classifies_concentric_circles():
    X, y = make_circles(300, noise=0.08, factor=0.5, random_state=0)
    assert ELMClassifier(n_jobs=1).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95


def test_balanced_weights_increase_minority_class_recall():
    X, y = make_marker_dataset((190, 10), n_genes=3, shift=1.5)
    new, _ = make_marker_dataset((1, 200), n_genes=3, shift=1.5, seed=1)
    unweighted, balanced = (
        np.mean(ELMClassifier(class_weight=weight, n_jobs=1).fit(X, y).predict(new) == "B")
        for weight in (None, "balanced")
    )
    assert balanced > unweighted + 0.3
