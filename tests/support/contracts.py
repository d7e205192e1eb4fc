"""Helpers for tests that run for every registered method."""

import numpy as np

import genesel
from genesel import GenePanel, evaluate
from genesel.methods.registry import create_method
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset

FAST_OPTIONS = {"repeats": 1, "sizes": ()}


def make_fast_method(method):
    """Return the registered method, with a small search budget if it is a swarm."""
    configured = create_method(method)
    if isinstance(configured, genesel.SwarmSelector):
        configured.set_params(n_clusters=3, n_runs=2, n_particles=10, max_iter=5)
    return configured


def get_balanced_accuracy(result):
    return result.metrics.loc["balanced_accuracy", "estimate"]


def assert_chance(estimates, n_samples):
    # A cross-validated estimate has about 1.5 times the binomial variance.
    error = np.sqrt(1.5 * 0.25 / (n_samples * len(estimates)))
    assert abs(np.mean(estimates) - 0.5) < 3 * error


def serialise_result(method, n_jobs=None):
    """Return the panel, probabilities and metrics as text."""
    X, y = make_marker_dataset((12, 12, 12), 600, shift=2)
    result = evaluate(
        GenePanel(make_fast_method(method)),
        X,
        y,
        folds=2,
        n_jobs=n_jobs,
        refit=True,
        **FAST_OPTIONS,
    )
    direct_fit = GenePanel(make_fast_method(method), n_jobs=n_jobs).fit(X, y)
    assert direct_fit.genes_ == result.model.genes_
    return repr(
        (
            direct_fit.genes_,
            direct_fit.predict_proba(X).tolist(),
            result.metrics.to_numpy().tolist(),
        )
    )


def run_in_worker(method):
    return Runtime.from_n_jobs(None).n_threads, serialise_result(method)
