import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import genesel
from genesel import ELMClassifier, GenePanel, SwarmSelector, _core
from genesel.methods.swarm.pools import select_second_pool
from genesel.methods.swarm.runs import VARIANTS
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset, make_selection_problem


def make_fast_swarm(variant="gcsi-mbpso", **changes):
    settings = {
        "n_clusters": 3,
        "n_hidden": 12,
        "n_particles": 16,
        "max_iter": 12,
        "n_runs": 1,
        "n_jobs": 1,
    }
    return SwarmSelector(variant, **settings | changes)


@pytest.mark.parametrize(
    ("n_samples", "n_classes", "n_hidden"), [(11, 2, 1), (62, 2, 50), (90, 7, 16), (410, 4, 23)]
)
def test_fitness_matches_an_elm_refitted_on_every_fold(n_samples, n_classes, n_hidden):
    rng = np.random.default_rng(0)
    y, folds = np.arange(n_samples) % n_classes, rng.permutation(n_samples) % 6 - 1
    X = np.asfortranarray(rng.normal(size=(n_samples, 20)) + np.eye(20)[y], np.float32)
    subsets = [sorted(rng.permutation(20)[:size]) for size in range(1, 21)]
    actual = _core.SubsetEvaluator(X, y, folds, n_hidden, 0.005).score_subsets(
        subsets, 3, Runtime()
    )

    targets, is_held_out = np.eye(n_classes)[y], folds >= 0
    for genes, subset in zip(subsets, actual, strict=True):
        layer = _core.generate_elm_layer(len(genes), n_hidden, 3)
        H, outputs = expit(X[:, genes].astype(float) @ layer.weights.T + layer.biases), 0 * targets
        for fold in range(5):
            A, T = H[folds != fold], targets[folds != fold]
            beta = np.linalg.solve(A.T @ A / len(A) + 0.005 * np.eye(n_hidden), A.T @ T / len(A))
            outputs[folds == fold] = H[folds == fold] @ beta
        assert subset.accuracy == pytest.approx(
            np.mean(outputs.argmax(axis=1) == y, where=is_held_out)
        )
        assert subset.loss == pytest.approx(
            ((outputs - targets)[is_held_out] ** 2).sum(axis=1).mean(), rel=1e-3
        )


@pytest.mark.parametrize("variant", VARIANTS)
def test_selects_markers_and_sets_consistent_attributes(variant):
    X, y = make_marker_dataset((12, 12, 12), shift=8)
    X.insert(0, "constant", 0.0)
    swarm = SwarmSelector(variant, pool_size=30, n_runs=3, n_jobs=1).fit(X, y)
    assert {"g1", "g2"} <= set(swarm.get_feature_names_out())
    assert swarm.support_.sum() == min(12, swarm.second_pool_.sum())
    assert swarm.frequency_[swarm.support_].min() >= swarm.frequency_[~swarm.support_].max()
    assert swarm.history_.shape == (3, 15) and (np.diff(swarm.history_) >= 0).all()
    sizes = np.array([len(subset) for subset in swarm.subsets_])
    np.testing.assert_allclose(swarm.history_[:, -1], 100 * swarm.inner_accuracy_ - sizes)
    counts = np.bincount(np.concatenate(swarm.subsets_), minlength=X.shape[1])
    np.testing.assert_allclose(swarm.frequency_, counts / 3)
    best_by_iic = np.argsort(-genesel.iic_scores(X, y))[:30]
    assert set(np.flatnonzero(swarm.first_pool_)) == set(best_by_iic)
    assert (swarm.second_pool_.sum() < 30) == swarm.gcs_.any() == (variant == "gcsi-mbpso")
    assert (swarm.n_clusters_ == 0) == (variant == "bpso")


def test_genes_with_high_gcs_are_selected_more_often():
    # The genes are duplicates with equal fitness, and ties resolve to the low-GCS end.
    y = np.arange(30) % 2
    X = np.asfortranarray(np.tile(y[:, None], 200), np.float32)
    evaluator = _core.SubsetEvaluator(X, y, np.arange(30) % 5, 4, 0.01)

    def compute_upper_half_fraction(gcs):
        runs = evaluator.run_swarms(
            "modified", gcs, [], 0, 20, 200, 1, 4, 6, 100, range(200), Runtime()
        )
        return np.mean([gene >= 100 for run in runs for gene in run.best.genes])

    guided, unguided = map(
        compute_upper_half_fraction, (np.linspace(-0.3, 0.3, 200), np.zeros(200))
    )
    assert guided > 0.6 > 0.5 > unguided


def test_second_pool_excludes_low_gcs_clusters_and_genes_below_cluster_mean():
    gcs = np.array([0.9, 0.5, 0.8, 0.7, 0.1, 0.2, 0.1, 0.85])
    mask = select_second_pool(gcs, np.array([0, 0, 1, 1, 1, 2, 2, 3]))
    assert list(np.flatnonzero(mask)) == [0, 2, 3, 7]


def test_elbow_equals_number_of_correlated_blocks():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(40, 4)), 15, axis=1) + 0.3 * rng.normal(size=(40, 60))
    swarm = make_fast_swarm(n_clusters="elbow").fit(X, np.arange(40) % 2)
    assert swarm.n_clusters_ == 4 and not np.ptp(swarm.clusters_.reshape(4, 15), axis=1).any()


def test_cluster_count_is_selected_by_cross_validation():
    swarm = make_fast_swarm(n_clusters="cv").fit(*make_marker_dataset(shift=8))
    assert 2 <= swarm.n_clusters_ <= 10 and list(swarm.get_feature_names_out()) == ["g1"]


def test_run_stops_at_target_fitness():
    swarm = make_fast_swarm(target_fitness=90).fit(*make_marker_dataset(shift=8))
    assert swarm.n_iter_ < 12 and swarm.history_.shape == (1, 12) and swarm.history_[0, -1] >= 90


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("limit", "n_runs"), [(None, 1), (6, 1), (6, 3)])
def test_panels_respect_n_genes_and_contain_included_genes(variant, limit, n_runs):
    problem = make_selection_problem(
        *make_marker_dataset((8, 8, 8)), include=np.array([30, 41]), n_genes=limit
    )
    search = make_fast_swarm(variant, n_runs=n_runs).search(problem)
    for size in (2, 3, 6):
        genes = search.select(size).genes
        assert len(set(genes)) == len(genes) <= size and {30, 41} <= set(genes)
    assert {0, 1} & set(genes)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("sizes", "n_genes", "include"), [((1, 1), 5, []), ((5, 1), 1, []), ((3, 2), 2, [0, 1])]
)
def test_minimal_cohorts_are_classified_correctly(variant, sizes, n_genes, include):
    problem = make_selection_problem(
        *make_marker_dataset(sizes, n_genes), include=np.array(include, int)
    )
    selection = make_fast_swarm(variant, n_clusters="elbow").search(problem).select(None)
    probabilities = selection.head.compute_probabilities(problem.X[:, selection.genes])
    assert list(probabilities.argmax(axis=1)) == list(problem.y)


def test_probabilities_on_noise_are_not_confident():
    losses, inner = [], []
    for seed in range(5):
        X, y = make_marker_dataset((120, 120), n_genes=300, shift=0, seed=seed)
        panel = GenePanel(make_fast_swarm(), scale="log", n_jobs=1).fit(X[::6], y[::6])
        losses.append(log_loss(y[1::2], panel.predict_proba(X[1::2])))
        inner.append(panel.search_diagnostics_.accuracy_history[0, -1])
    assert np.mean(inner) > 0.85 and np.mean(losses) < np.log(2) + 0.1


def test_saved_panel_predicts_identically_and_half_frequencies_partition_runs(tmp_path):
    X, y = make_marker_dataset((10, 10, 10))
    panel = GenePanel(make_fast_swarm(n_runs=20), n_genes=3, n_jobs=1).fit(X, y)
    panel.save(tmp_path / "model.genesel")
    restored = genesel.load(tmp_path / "model.genesel")
    np.testing.assert_array_equal(restored.predict_proba(X), panel.predict_proba(X))
    halves = panel.search_diagnostics_.half_frequencies
    np.testing.assert_allclose(halves.mean(axis=0), panel.search_diagnostics_.frequency)
    assert (halves[0] != halves[1]).any()
    one_run = GenePanel(make_fast_swarm(), n_genes=3, n_jobs=1).fit(X, y)
    diagnostics = pickle.loads(pickle.dumps(one_run.search_diagnostics_))
    assert "half_frequencies" not in vars(diagnostics)
    assert diagnostics.half_frequencies.shape == halves.shape
    assert {"g1", "g2"} == set(diagnostics.gene_ids[:2])


@pytest.mark.parametrize("variant", VARIANTS)
def test_results_depend_on_seed_but_not_thread_count(variant):
    X, y = make_marker_dataset((15, 15), shift=1)
    serial, parallel, other = (
        make_fast_swarm(variant, n_particles=40, n_runs=3, n_jobs=n_jobs, random_state=seed).fit(
            X, y
        )
        for n_jobs, seed in [(1, 0), (4, 0), (1, 1)]
    )
    for name in ("history_", "frequency_", "gcs_", "support_"):
        np.testing.assert_array_equal(getattr(serial, name), getattr(parallel, name))
    assert (serial.history_ != other.history_).any()


def test_grid_search_accepts_strided_read_only_float32():
    X, y = make_marker_dataset(shift=8)
    X = np.repeat(X.to_numpy(np.float32), 2, axis=1)[:, ::2]
    X.flags.writeable = False
    pipeline = make_pipeline(make_fast_swarm(), ELMClassifier(n_jobs=1))
    grid = GridSearchCV(pipeline, {"swarmselector__variant": ["bpso", "gcsi-mbpso"]}, cv=2)
    assert pickle.loads(pickle.dumps(grid.fit(X, y))).score(X, y) == 1
