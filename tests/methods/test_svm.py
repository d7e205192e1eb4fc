"""The solver, the grid, tuning and the RBF head, against scikit-learn's LIBSVM."""

from operator import attrgetter

import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

from genesel import GeneselWarning, InputError, svm_grid
from genesel.data.splits import iterate_splits
from genesel.methods.svm.training import fit_svm_selection
from genesel.methods.svm.tuning import (
    Candidate,
    GridSearchResult,
    encode_one_against_all,
    prefer_default_kernel,
    select_tuning_rows,
    tune_candidates,
)
from genesel.utils.runtime import Runtime
from support.datasets import make_selection_problem

C_VALUES, GAMMAS = 2.0 ** np.arange(-10, 11), 2.0 ** np.arange(-15, 16)


def make_shifted_dataset(sizes, n_genes, shift=1.5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(y), n_genes)) + shift * (y[:, None] == np.arange(n_genes) % len(sizes))
    return X, y


@pytest.mark.parametrize(("sizes", "n_genes"), [((30, 30), 30), ((61, 9), 5), ((25, 20), 400)])
def test_grid_matches_libsvm(sizes, n_genes):
    X, y = make_shifted_dataset(sizes, n_genes, shift=0.7)
    decisions = svm_grid(X, y, C_VALUES, GAMMAS, 5)
    assert decisions.shape == (21, 31, len(y))
    for c in (0, 7, 10, 13, 20):
        for g in (0, 6, 10, 14, 18, 30):
            svm = SVC(C=C_VALUES[c], gamma=GAMMAS[g], tol=1e-6)
            expected = cross_val_predict(svm, X, y, method="decision_function")
            np.testing.assert_allclose(decisions[c, g], expected, atol=5e-3, rtol=5e-3)


def test_grid_matches_libsvm_on_a_nearly_singular_kernel():
    X, y = make_shifted_dataset((50, 30), 1)
    decisions = svm_grid(X, y, C_VALUES, [0.5])
    for c in (10, 15, 20):
        svm = SVC(C=C_VALUES[c], gamma=0.5, tol=1e-6)
        expected = cross_val_predict(svm, X, y, method="decision_function")
        assert np.median(abs(decisions[c, 0] - expected)) < 2e-3


def test_grid_accepts_unsorted_values_string_labels_offsets_and_custom_splits():
    X, y = make_shifted_dataset((20, 20), 4)
    cv = list(KFold(4, shuffle=True, random_state=0).split(X))
    cv = [(train[2:], test) for train, test in cv]
    C, gamma = [8, 0.5, 8], [1, 0.01]
    decisions = svm_grid(X + 1e7, np.array(["b", "a"])[y], C, gamma, cv)
    for c, g in np.ndindex(3, 2):
        svm = SVC(C=C[c], gamma=gamma[g], tol=1e-6)
        expected = cross_val_predict(svm, X, 1 - y, cv=cv, method="decision_function")
        np.testing.assert_allclose(decisions[c, g], expected, atol=5e-3)


def test_grid_is_invariant_to_thread_count():
    X, y = make_shifted_dataset((30, 15), 3)
    serial, parallel = (
        svm_grid(X, y, C_VALUES, GAMMAS, StratifiedKFold(3), n_jobs=n) for n in (1, 4)
    )
    np.testing.assert_array_equal(serial, parallel)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e29])
def test_grid_is_finite_on_degenerate_values(scale):
    X, y = make_shifted_dataset((10, 10), 3)
    assert np.isfinite(svm_grid(np.vstack([X, X]) * scale, np.r_[y, 1 - y], C_VALUES, GAMMAS)).all()


@pytest.mark.slow
def test_grid_warns_at_step_limit():
    with pytest.warns(GeneselWarning, match="step limit"):
        svm_grid(np.zeros((3, 1)), [0, 1, 1], 1e30, 1, [([0, 1], [0, 1, 2])])


@pytest.mark.parametrize(
    "change",
    [
        {"C": [1, 0]},
        {"C": []},
        {"C": "large"},
        {"gamma": [np.nan]},
        {"gamma": [[1.0]]},
        {"cv": 1},
        {"cv": 50},
        {"cv": [([0, 1], [2, 3])]},
        {"cv": [([0, 99], np.arange(20))]},
        {"cv": [([0], np.arange(20))]},
        {"y": np.arange(20) % 3},
        {"y": [0, 1]},
        {"X": np.full((20, 2), np.inf)},
    ],
    ids=str,
)
def test_invalid_grid_input_raises_input_error(change):
    X, y = make_shifted_dataset((10, 10), 2)
    with pytest.raises(InputError, match=rf"\b{next(iter(change))}\b|inconsistent numbers"):
        svm_grid(**{"X": X, "y": y, "C": [1], "gamma": [1], "cv": 2, **change})


@pytest.mark.parametrize("n_genes", [1, 3, 12, 60])
def test_tuning_matches_exhaustive_grid_search(n_genes):
    data = make_selection_problem(*make_shifted_dataset((30, 18, 7), 80, shift=0.8, seed=n_genes))
    inner = list(iterate_splits(data.folds))
    columns = [np.arange(fold, fold + n_genes) for fold in range(len(inner))]
    targets = encode_one_against_all(data.y)
    results = tune_candidates(data, [Candidate(target, columns) for target in targets])
    for target, best in zip(targets, results, strict=True):
        decisions = np.empty((21, 31, len(target)))
        for genes, (_, test) in zip(columns, inner, strict=True):
            grid = svm_grid(data.X[:, genes], target, C_VALUES, GAMMAS, inner)
            decisions[..., test] = grid[..., test]
        margins = decisions * np.where(target, 1, -1)
        weights = 0.5 / np.where(target, target.sum(), (~target).sum())
        errors = (0.5 * (margins < 0.1) + 0.5 * (margins < -0.1)) @ weights
        losses = np.maximum(1 - margins, 0) @ weights
        assert best.error == pytest.approx(errors.min())
        assert best.loss == pytest.approx(losses[errors < errors.min() + 1e-9].min(), abs=2e-3)
        at_best = decisions[best.c == C_VALUES, best.gamma == GAMMAS][0]
        np.testing.assert_allclose(best.decision_values, at_best, atol=1e-2)


def test_tuning_is_invariant_to_batching_and_thread_count():
    X, y = make_shifted_dataset((20, 15, 10), 9)
    get_summary = attrgetter("c", "gamma", "error", "loss")
    candidates = [
        Candidate(t, [np.arange(size)]) for t in encode_one_against_all(y) for size in (2, 9)
    ]
    batch_results = tune_candidates(make_selection_problem(X, y, runtime=Runtime(4)), candidates)
    for candidate, expected in zip(candidates, batch_results, strict=True):
        (actual,) = tune_candidates(make_selection_problem(X, y), [candidate])
        assert get_summary(actual) == get_summary(expected)


@pytest.mark.parametrize(("tuned_error", "is_tuned"), [(0.13, False), (0.11, True)])
def test_tuned_kernel_must_gain_two_standard_errors(tuned_error, is_tuned):
    # With 50 samples per class, the standard error of an error rate of 0.2 is 0.04.
    default, tuned = (GridSearchResult(1, 1, e, 1, np.zeros(100)) for e in (0.2, tuned_error))
    assert (prefer_default_kernel(default, tuned, np.arange(100) < 50) is tuned) == is_tuned


def test_tuning_avoids_near_zero_decision_values():
    for seed in range(5):
        X, y = make_shifted_dataset((20, 20), 10, shift=0.6, seed=seed)
        (best,) = tune_candidates(
            make_selection_problem(X, y), [Candidate(y == 1, [np.arange(10)])]
        )
        assert np.median(abs(best.decision_values)) > 0.1


def test_large_cohort_is_tuned_on_stratified_subsample():
    X, y = make_shifted_dataset((2_000, 990, 12), 6, shift=2)
    data = make_selection_problem(X, y)
    rows = select_tuning_rows(data)
    assert np.bincount(y[rows]).tolist() == [666, 329, 10]
    (best,) = tune_candidates(data, [Candidate(y == 1, [np.arange(6)])])
    np.testing.assert_array_equal(np.flatnonzero(~np.isnan(best.decision_values)), rows)
    assert best.error < 0.06


@pytest.mark.parametrize(
    ("sizes", "columns"),
    [
        ((25, 15), [[3, 0, 1]]),
        ((20, 12, 8), [[0, 3], [4, 1, 0], [0, 3]]),
        ((1_500, 700), [[0, 1, 2]]),
        ((900, 400), [range(300)]),
    ],
)
def test_head_matches_libsvm(sizes, columns):
    problem = make_selection_problem(*make_shifted_dataset(sizes, 300, shift=0.6))
    X, y = problem.X, problem.y
    new = make_shifted_dataset((10, 10), 300, seed=1)[0]
    columns = [np.array(genes) for genes in columns]
    results = [
        GridSearchResult(2.0 + k, 1 / (len(genes) + k), 0, 0, np.full(len(y), np.nan))
        for k, genes in enumerate(columns)
    ]
    selection = fit_svm_selection(problem, columns, results)
    decisions = selection.head.compute_decision_values(new[:, selection.genes])
    for k, (target, genes, point) in enumerate(
        zip(encode_one_against_all(y), columns, results, strict=True)
    ):
        svm = SVC(C=point.c, gamma=point.gamma, tol=1e-5).fit(X[:, genes], target)
        expected = svm.decision_function(new[:, genes])
        np.testing.assert_allclose(decisions[:, k], expected, atol=5e-3)
        assert set(selection.genes[selection.class_gene_mask[k]]) == set(genes)

    probabilities = selection.head.compute_probabilities(new[:, selection.genes])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(
        selection.head.compute_probabilities(new[:1, selection.genes]), probabilities[:1]
    )
