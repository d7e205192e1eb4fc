"""Properties of the selection of every registered method."""

import numpy as np
import pytest

from genesel.methods.registry import METHODS, create_method
from support.contracts import make_fast_method
from support.datasets import make_selection_problem


@pytest.mark.parametrize("method", ["epsvm", "epsvm-shared", "esvm", "ftest", "gcsi-mbpso"])
def test_probabilities_are_those_at_equal_class_proportions(method):
    rng = np.random.default_rng(0)
    y = (np.arange(400) % 10 == 0).astype(int)
    X = rng.normal(size=(400, 4)) + 0.8 * y[:, None]
    selection = make_fast_method(method).search(make_selection_problem(X, y)).select(None)
    new_y = np.arange(4_000) % 2
    new_X = (rng.normal(size=(4_000, 4)) + 0.8 * new_y[:, None] - X.mean(axis=0)) / X.std(axis=0)
    probabilities = selection.head.compute_probabilities(new_X[:, selection.genes])
    assert probabilities[:, 1].mean() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    "method",
    [
        *map(make_fast_method, METHODS),
        create_method("epsvm").set_params(refit_path=False),
        create_method("bpso").set_params(n_runs=1),
    ],
    ids=str,
)
def test_panel_has_a_gene_if_a_clinical_term_alone_separates_classes(method):
    y = np.arange(30) % 2
    X = np.random.default_rng(0).normal(size=(30, 12))
    X[:, 11] += 50 * y
    terms = np.array([11])
    search = method.search(make_selection_problem(X, y, include=terms, clinical=terms))
    for size in (None, 2):
        genes = search.select(size).genes
        assert 11 in genes and 2 <= len(genes) <= (size or 12)
