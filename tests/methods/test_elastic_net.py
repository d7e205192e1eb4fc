import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model

from genesel import EPSVM, ElasticNetSelector, GeneselWarning, InputError, enet_path
from genesel.methods.elastic_net.paths import fit_paths
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset
from support.elastic_net import assert_optimal, compute_objectives


def make_regression_dataset(n_samples=30, n_genes=120, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_genes))
    X += rng.normal(size=(n_samples, 3)) @ rng.normal(size=(3, n_genes))
    return X, X[:, :5].sum(axis=1) + rng.normal(size=n_samples)


@pytest.mark.parametrize("l1_ratio", [0.1, 0.5, 1.0])
@pytest.mark.parametrize("shape", [(30, 120), (80, 20)])
def test_objective_matches_scikit_learn_at_tolerance_1e_12(shape, l1_ratio):
    X, y = make_regression_dataset(*shape)
    alphas, coefs = enet_path(X, y, l1_ratio)
    grid = np.geomspace(1, 0.01, 100) * abs(X.T @ y).max() / len(y) / l1_ratio
    np.testing.assert_allclose(alphas, grid)
    reference = linear_model.enet_path(
        X, y, l1_ratio=l1_ratio, alphas=grid, tol=1e-12, max_iter=10**6
    )
    np.testing.assert_allclose(
        compute_objectives(X, y, l1_ratio, grid, coefs),
        compute_objectives(X, y, l1_ratio, grid, reference[1]),
        1e-6,
    )
    assert not coefs[:, 0].any()


DISTORTIONS = {
    "none": lambda X, rng: X,
    "duplicates": lambda X, rng: X[:, rng.integers(X.shape[1], size=3 * X.shape[1])],
    "near duplicates": lambda X, rng: np.hstack([X, X + 1e-6 * rng.normal(size=X.shape)]),
    "uneven scales": lambda X, rng: X * 10 ** rng.uniform(-4, 4, X.shape[1]),
    "offset": lambda X, rng: X + 1000,
    "huge": lambda X, rng: X * 1e30,
    "tiny": lambda X, rng: X * 1e-30,
    "discrete values": lambda X, rng: np.sign(X),
    "zero genes": lambda X, rng: np.hstack([0 * X, X]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("distortion", DISTORTIONS)
@given(
    n_samples=st.integers(1, 40),
    n_genes=st.integers(1, 150),
    l1_ratio=st.sampled_from([0.01, 0.5, 0.999, 1.0]),
    seed=st.integers(0, 1000),
)
def test_path_is_optimal_on_ill_conditioned_matrices(
    distortion, n_samples, n_genes, l1_ratio, seed
):
    X, y = make_regression_dataset(n_samples, n_genes, seed)
    X = DISTORTIONS[distortion](X, np.random.default_rng(seed))
    assert_optimal(X, y, l1_ratio, *enet_path(X, y, l1_ratio, n_jobs=1))


def test_path_is_optimal_when_support_exceeds_sample_count():
    X, y = make_regression_dataset(20, 1500)
    alphas, coefs = enet_path(X, y, 0.001)
    assert np.count_nonzero(coefs[:, -1]) > 600
    assert_optimal(X, y, 0.001, alphas, coefs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_alphas_may_be_unsorted_duplicated_and_widely_spaced(l1_ratio):
    X, y = make_regression_dataset()
    alphas, coefs = enet_path(X, y, l1_ratio, [1e-5, 1e9, 0.3, 0.3])
    assert alphas.tolist() == [1e9, 0.3, 0.3, 1e-5]
    assert_optimal(X, y, l1_ratio, alphas, coefs)


def test_alpha_below_rounding_error_warns():
    with pytest.warns(GeneselWarning, match="did not converge"):
        coefs = enet_path(*make_regression_dataset(), 1.0, [1e-300])[1]
    assert np.isfinite(coefs).all()


def test_zero_input_gives_zero_coefficients():
    X, y = make_regression_dataset()
    assert not enet_path(X, 0 * y)[1].any()
    assert not enet_path(0 * X, y)[1].any()


def test_path_is_invariant_to_memory_layout_and_thread_count():
    X, y = make_regression_dataset(30, 2000)
    X = X.astype(np.float32)
    expected = enet_path(X.astype(float), y, n_jobs=1)[1]
    np.testing.assert_array_equal(enet_path(X, y, n_jobs=4)[1], expected)
    np.testing.assert_array_equal(enet_path(X.repeat(2, axis=1)[:, ::2], list(y))[1], expected)


@pytest.mark.parametrize(
    "change",
    [
        {"l1_ratio": 0},
        {"l1_ratio": np.nan},
        {"l1_ratio": "half"},
        {"alphas": [0.0]},
        {"alphas": [np.nan]},
        {"alphas": 100},
        {"y": [1.0]},
        {"y": [1.0, np.inf]},
        {"X": [[1.0], [np.nan]]},
        {"X": [[1.0], [np.inf]]},
        {"X": [[], []]},
    ],
)
def test_invalid_input_raises_error(change):
    with pytest.raises(InputError, match=rf"(?i)\b{next(iter(change))}\b|0 feature"):
        enet_path(**{"X": [[1.0], [2.0]], "y": [1.0, 0.0]} | change)


def test_path_on_row_subset_is_optimal_for_centred_submatrix():
    X, y = make_regression_dataset()
    targets, row_sets = np.array([y, y > 0]), [np.arange(20), np.arange(5, 30)]
    paths, notes = fit_paths(
        np.asfortranarray(X), targets, row_sets, Runtime(), l1_ratio=0.5, max_genes=10
    )
    assert not notes
    for target, target_paths in zip(targets, paths, strict=True):
        for rows, path in zip(row_sets, target_paths, strict=True):
            assert path.sizes[-2] < 10 <= path.sizes[-1]
            coefs = path.to_dense(X.shape[1])
            part, centred_target = (
                X[rows] - X[rows].mean(axis=0),
                target[rows] - target[rows].mean(),
            )
            assert_optimal(part, centred_target, 0.5, path.alphas, coefs)


def test_selector_returns_n_genes_including_every_marker():
    X, y = make_marker_dataset((10, 10, 10, 10))
    names = ElasticNetSelector(n_genes=7).fit(X, y).get_feature_names_out()
    assert len(names) == 7 and {"g1", "g2", "g3"} <= set(names)


def test_selector_without_n_genes_matches_epsvm():
    X, y = make_marker_dataset((8, 8, 8), 20)
    expected = EPSVM().fit(X, y).class_support_.any(axis=0)
    np.testing.assert_array_equal(ElasticNetSelector().fit(X, y).get_support(), expected)
