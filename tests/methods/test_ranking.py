"""FTest, SVM-RFE, and the selection of a panel from a ranking."""

import numpy as np
import pytest
from sklearn.feature_selection import f_classif
from sklearn.svm import SVC

from genesel import SVMRFE, FTest, GenePanel
from genesel.data.splits import iterate_splits
from genesel.methods.ranking.base import Rankings, RankingSearch
from genesel.methods.ranking.ftest import compute_anova_p_values
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset, make_selection_problem

METHODS = [FTest, SVMRFE]


def make_z_scored_dataset(*args, **options):
    X, y = make_marker_dataset(*args, **options)
    X = np.asfortranarray((X - X.mean()) / X.std(ddof=0))
    return X, np.unique(y, return_inverse=True)[1]


def compute_reference_weights(X, y):
    squares = 0
    for code in range(1 if y.max() == 1 else 0, y.max() + 1):
        svm = SVC(kernel="linear", tol=1e-6, max_iter=10**6).fit(X, y == code)
        squares = squares + svm.coef_[0] ** 2
    return np.sqrt(squares)


def test_f_test_matches_scikit_learn():
    X, y = make_z_scored_dataset((13, 7, 2, 1), n_genes=300)
    statistics, p_values = f_classif(X, y)
    np.testing.assert_allclose(
        compute_anova_p_values(X.astype(np.float32), y, Runtime()), p_values, rtol=1e-4
    )
    selector = FTest(5).fit(np.c_[np.ones(len(y)), X], y)
    np.testing.assert_allclose(selector.scores_, np.r_[0, statistics], rtol=1e-4)
    np.testing.assert_allclose(selector.pvalues_, np.r_[1, p_values], rtol=1e-4)
    assert set(selector.get_support(indices=True) - 1) == set(np.argsort(-statistics)[:5])


def test_degenerate_genes_have_p_values_of_0_or_1():
    X = np.array([[1, 1, 1, 1], [0, 0, 3, 3]], np.float32).T
    assert compute_anova_p_values(X, np.array([0, 0, 1, 1]), Runtime()).tolist() == [1, 0]
    assert compute_anova_p_values(X, np.arange(4), Runtime()).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("sizes", "n_genes", "step"),
    [((17, 13), 400, 1), ((9, 8, 7, 6, 5), 130, 1), ((17, 13), 300, 7), ((10, 9, 8), 600, 0.2)],
)
def test_rfe_eliminates_smallest_weights_at_every_step(sizes, n_genes, step):
    X, y = make_z_scored_dataset(sizes, n_genes, shift=1.5)
    ranking = SVMRFE(1, step=step).fit(X, y).ranking_
    assert sorted(ranking) == list(range(1, n_genes + 1))
    remaining = np.argsort(ranking)
    while len(remaining) > (count := step if step >= 1 else max(1, int(step * len(remaining)))):
        weights = compute_reference_weights(X[:, remaining], y)
        assert weights[-count:].max() < weights[:-count].min() + 5e-3 * np.median(weights)
        remaining = remaining[:-count]


def test_rfe_uses_only_requested_rows():
    X, y = make_z_scored_dataset((15, 15), 40)
    rows = np.arange(5, 25)
    problem = make_selection_problem(X, y)
    expected = SVMRFE()._rank_genes(problem, [rows]).orders
    problem.X[:5] *= -3
    np.testing.assert_array_equal(SVMRFE()._rank_genes(problem, [rows]).orders, expected)


def test_rfe_ranks_constant_genes_last_with_any_thread_count():
    X, y = make_marker_dataset((12, 10, 8), 60)
    X["g3"] = 7.0
    serial, parallel = (SVMRFE(n_jobs=n).fit(X, y) for n in (1, 4))
    assert serial.ranking_[2] == 60 and set(serial.ranking_[:2]) == {1, 2}
    np.testing.assert_array_equal(serial.ranking_, parallel.ranking_)
    np.testing.assert_array_equal(serial.support_, parallel.support_)


def test_auto_step_halves_genes_down_to_1000_and_then_eliminates_a_tenth():
    X, y = make_z_scored_dataset((17, 13), 3_000, shift=1.5)
    order = np.argsort(SVMRFE(3, step="auto").fit(X, y).ranking_)
    for n_before, n_after in [(3_000, 1_500), (1_500, 1_000), (1_000, 900)]:
        weights = compute_reference_weights(X[:, order[:n_before]], y)
        assert weights[n_after:].max() < weights[:n_after].min() + 5e-3 * np.median(weights)


def test_auto_step_selects_markers_in_a_large_cohort():
    X, y = make_marker_dataset((400, 400, 400), 30, shift=3)
    assert set(SVMRFE(step="auto").fit(X, y).get_feature_names_out()) >= {"g1", "g2"}


@pytest.mark.parametrize("method", METHODS)
def test_ties_resolve_to_lowest_column(method):
    X, y = make_marker_dataset()
    X[["g20", "g7", "g50"]] = X[["g1"] * 3].to_numpy()
    assert list(method(2).fit(X, y).get_feature_names_out()) == ["g1", "g7"]


@pytest.mark.parametrize("method", METHODS)
def test_included_genes_come_first_and_count_toward_n_genes(method):
    search = method().search(
        make_selection_problem(*make_z_scored_dataset((10, 10, 10)), include=np.array([30, 9]))
    )
    genes = search.select(4).genes
    assert genes[:2].tolist() == [30, 9] and set(genes[2:]) == {0, 1}
    assert search.select(None).genes[:2].tolist() == [30, 9]
    assert len(search.select(500).genes) == 50


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sizes", [(1, 1), (2, 1), (5, 1, 1), (10, 10, 2)])
@pytest.mark.parametrize("n_genes", [2, 30])
def test_minimal_cohorts_give_probabilities(method, sizes, n_genes):
    X, y = make_z_scored_dataset(sizes, n_genes, shift=8)
    selection = method().search(make_selection_problem(X, y)).select(None)
    probabilities = selection.head.compute_probabilities(X[:, selection.genes])
    assert probabilities.shape == (len(y), len(sizes))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_auto_size_is_larger_for_diffuse_signal():
    X, y = make_marker_dataset((30, 30), 512, shift=8)
    assert FTest().fit(X, y).support_.sum() <= 8
    X, y = make_marker_dataset((30, 30), 512, shift=0)
    X.loc[y == "B"] += 0.3
    assert FTest().fit(X, y).support_.sum() >= 64


def test_auto_size_is_at_most_600():
    X, y = make_marker_dataset((100, 100), 4_000, shift=0)
    X.loc[y == "B"] += 0.15
    assert 128 <= FTest().fit(X, y).support_.sum() <= 600


def test_ranking_is_computed_once_per_inner_fold():
    data, requested_rows = make_selection_problem(*make_z_scored_dataset()), []

    def rank_genes(row_sets):
        requested_rows.extend(rows.tolist() for rows in row_sets)
        return Rankings([np.arange(50) for _ in row_sets])

    search = RankingSearch(data, rank_genes)
    search.select(None), search.select(3)
    assert requested_rows == [
        list(range(20)),
        *(rows.tolist() for rows, _ in iterate_splits(data.folds)),
    ]


@pytest.mark.parametrize("name", ["ftest", "svm-rfe"])
def test_gene_panel_selects_markers(name):
    panel = GenePanel(name, n_genes=2).fit(*make_marker_dataset((15, 15, 15), shift=6))
    assert set(panel.genes_) == {"g1", "g2"}
    assert panel.score(*make_marker_dataset((15, 15, 15), shift=6, seed=1)) > 0.95
