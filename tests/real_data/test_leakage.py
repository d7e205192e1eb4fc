import numpy as np
import pytest

from genesel import GenePanel, evaluate
from genesel.methods.registry import METHODS
from support.contracts import FAST_OPTIONS, assert_chance, get_balanced_accuracy, make_fast_method
from support.datasets import load_real_dataset

pytestmark = pytest.mark.parametrize("method", METHODS)


def test_estimate_is_chance_on_permuted_labels(method):
    X, y = load_real_dataset("colon")
    shuffles = [np.random.default_rng(seed).permutation(y) for seed in range(3)]
    results = [
        evaluate(GenePanel(make_fast_method(method)), X, labels, folds=3, **FAST_OPTIONS)
        for labels in shuffles
    ]
    assert_chance([get_balanced_accuracy(result) for result in results], len(y))
