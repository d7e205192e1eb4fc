from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit
from sklearn.feature_selection import SelectKBest

from genesel import _core, gcs_scores, iic_scores
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset


def compute_reference_iic(X, y):
    moments = [(X[y == c].mean(axis=0), X[y == c].std(axis=0, ddof=1)) for c in np.unique(y)]
    return sum(
        abs(m - n) / (s + t) / 2 + np.log((s**2 + t**2) / (2 * s * t)) / 2
        for (m, s), (n, t) in combinations(moments, 2)
    )


@pytest.mark.parametrize("sizes", [(10, 14), (9, 12, 20, 8)])
def test_iic_matches_its_formula(sizes):
    X, y = map(np.asarray, make_marker_dataset(sizes, n_genes=2_101))
    np.testing.assert_allclose(iic_scores(100 * X + 1e4, y), compute_reference_iic(X, y), atol=1e-5)


def test_iic_uses_only_requested_rows():
    X, _ = make_marker_dataset((20, 20))
    X, y, rows = np.asfortranarray(X, np.float32), np.arange(40) % 2, np.arange(5, 33)
    actual = _core.compute_iic_scores(X, rows, y, Runtime())
    np.testing.assert_allclose(
        actual, compute_reference_iic(X[rows].astype(float), y[rows]), atol=1e-9
    )


@pytest.mark.parametrize("score", [iic_scores, gcs_scores])
def test_scores_are_finite_with_degenerate_genes_and_singleton_class(score):
    X, y = make_marker_dataset((10, 10, 1))
    X = X.assign(constant=3.0, zero_in_a=X.g5 * (y != "A"), label=(y == "B") * 1.0)
    scores = dict(zip(X, score(X, y), strict=True))
    assert np.isfinite(list(scores.values())).all()
    assert scores["constant"] == 0 and scores["label"] > scores["g9"]


@pytest.mark.parametrize("score", [iic_scores, gcs_scores])
def test_select_k_best_finds_the_markers(score):
    X, y = make_marker_dataset((15, 15, 15), n_genes=200)
    assert list(SelectKBest(score, k=2).fit(X, y).get_feature_names_out()) == ["g1", "g2"]


@pytest.mark.parametrize(("n_samples", "n_genes"), [(270, 6), (12, 520)])
def test_sensitivities_match_finite_differences(n_samples, n_genes):
    X = np.asfortranarray(np.random.default_rng(0).normal(size=(n_samples, n_genes)), np.float32)
    y, class_weights, no_folds = np.arange(n_samples) % 3, np.ones(3), np.full(n_samples, -1)

    def compute_network_gcs(seed):
        layer = _core.generate_elm_layer(n_genes, 9, seed)
        [fit] = _core.fit_elm(X, y, class_weights, no_folds, 9, [0.01], seed, Runtime())

        def compute_outputs(step):
            return expit((X + step) @ layer.weights.T + layer.biases) @ fit.output_weights

        sums = np.array(
            [abs(compute_outputs(h) - compute_outputs(-h)).sum() for h in 1e-4 * np.eye(n_genes)]
        )
        return sums / sums.max()

    actual = _core.compute_gcs_scores(X, y, class_weights, 9, 0.01, [1, 2], Runtime())
    np.testing.assert_allclose(
        actual, (compute_network_gcs(1) + compute_network_gcs(2)) / 2, atol=1e-5
    )


def test_gcs_depends_on_seed_but_not_thread_count():
    X, y = make_marker_dataset()
    np.testing.assert_array_equal(gcs_scores(X, y, n_jobs=1), gcs_scores(X, y, n_jobs=4))
    assert (gcs_scores(X, y) != gcs_scores(X, y, random_state=1)).any()
