import numpy as np
import pytest
from scipy.spatial.distance import cdist

from genesel import GenePanel, ReliefF, _core
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset


def compute_reference_scores(X, y, k):
    X = np.asarray(X, float)
    X = X / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    scores = np.zeros(X.shape[1])
    for i, distances in enumerate(cdist(X, X, "cityblock")):
        order = np.argsort(distances, kind="stable")
        for c in np.unique(y):
            if len(nearest := order[(y[order] == c) & (order != i)][:k]):
                weight = -1 if c == y[i] else np.mean(y == c) / np.mean(y != y[i])
                scores += weight * abs(X[nearest] - X[i]).mean(axis=0)
    return scores / len(y)


def compute_scores(X, y, k=5, n_jobs=1):
    return ReliefF(k, n_genes=1, n_jobs=n_jobs).fit(X, y).scores_


@pytest.mark.parametrize(
    ("sizes", "n_genes", "k"),
    [
        ((1, 1), 1, 5),
        ((10, 3, 1), 50, 5),
        ((20, 31, 9, 12), 4_500, 3),
        ((700, 350), 9, 5),
        ((16, 16), 129, 10**30),
    ],
)
def test_scores_match_the_definition(sizes, n_genes, k):
    X, y = map(np.asarray, make_marker_dataset(sizes, n_genes))
    np.testing.assert_allclose(
        compute_scores(X, y, k), compute_reference_scores(X, y, min(k, len(y))), atol=1e-6
    )


def test_ranges_and_neighbours_use_only_requested_rows():
    X, _ = make_marker_dataset((30, 30), n_genes=200)
    X, y, rows = np.asfortranarray(X, np.float32), np.arange(60) % 3, np.r_[2:20, 31:57]
    X[0] = 1e6
    X[rows, 7] = 2.5
    actual = _core.compute_relieff_scores(X, rows, y, 5, Runtime())
    np.testing.assert_allclose(actual, compute_reference_scores(X[rows], y[rows], 5), atol=1e-6)


# skrebate weights all other classes equally, which is Kononenko's rule only in these cases.
@pytest.mark.parametrize("sizes", [(12, 18), (10, 10, 10)])
def test_scores_match_skrebate(sizes):
    skrebate = pytest.importorskip("skrebate")
    X, y = make_marker_dataset(sizes, n_genes=30)
    X, y = X.to_numpy(), y.factorize()[0]
    peer = skrebate.ReliefF(n_neighbors=5).fit(X, y)
    np.testing.assert_allclose(compute_scores(X, y), peer.feature_importances_, atol=1e-6)


def test_selects_interacting_genes_without_marginal_effects():
    X = np.random.default_rng(0).normal(size=(300, 20))
    selector = ReliefF(n_genes=2, n_jobs=1).fit(X, X[:, 4] * X[:, 11] > 0)
    assert list(selector.get_support(indices=True)) == [4, 11]


def test_ties_resolve_to_lowest_column_and_constant_genes_are_excluded():
    X, y = make_marker_dataset(n_genes=3)
    X = X.assign(constant=1.0, copy=X.g1)
    assert list(ReliefF(n_genes=1).fit(X, y).get_feature_names_out()) == ["g1"]
    assert "constant" not in ReliefF(n_genes=5).fit(X, y).get_feature_names_out()


@pytest.mark.parametrize(("sizes", "n_genes"), [((20, 20), 9_000), ((600, 500), 20)])
def test_scores_are_invariant_to_thread_count(sizes, n_genes):
    X, y = map(np.asarray, make_marker_dataset(sizes, n_genes))
    np.testing.assert_array_equal(compute_scores(X, y, n_jobs=1), compute_scores(X, y, n_jobs=4))


def test_gene_panel_contains_included_genes():
    panel = GenePanel("relieff", n_genes=3, include=["g9"], n_jobs=1).fit(
        *make_marker_dataset((10, 10, 10))
    )
    assert sorted(panel.genes_) == ["g1", "g2", "g9"]
