import numpy as np
import pytest
from sklearn.model_selection import train_test_split

from genesel import GenePanel, SwarmSelector, enet_path, evaluate
from support.datasets import load_real_dataset
from support.elastic_net import assert_optimal


def test_compact_accuracy_exceeds_0_9_with_10_genes_on_leukemia1():
    result = evaluate(GenePanel("compact", n_genes=10), *load_real_dataset("leukemia1"), sizes=())
    assert result.metrics.loc["balanced_accuracy", "estimate"] > 0.9


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_path_is_optimal_on_raw_intensities_with_duplicate_genes(l1_ratio):
    X, classes = load_real_dataset("colon")
    X, y = X.to_numpy(float), (classes == "tumor").to_numpy(float)
    assert_optimal(X, y, l1_ratio, *enet_path(X, y, l1_ratio))


@pytest.mark.parametrize(("name", "n_train"), [("leukemia", 38), ("colon", 40), ("srbct", 63)])
def test_swarm_finds_small_accurate_subsets_at_published_training_sizes(name, n_train):
    X, y = load_real_dataset(name)
    X, _, y, _ = train_test_split(X, y, train_size=n_train, stratify=y, random_state=0)
    swarm = SwarmSelector(n_runs=5, n_particles=50, max_iter=40, n_jobs=1).fit(X, y)
    assert np.median(swarm.inner_accuracy_) >= 0.97 and max(map(len, swarm.subsets_)) <= 10
