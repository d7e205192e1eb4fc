"""The workers are threads of this process, so that they start quickly and see its patches."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker

from genesel import GenePanel, InputError, evaluate
from genesel.evaluation.tasks import FoldTask
from support.datasets import make_marker_dataset

TIMEOUT_SECONDS = 60


@pytest.fixture
def cluster():
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster


@pytest.fixture
def fits(monkeypatch):
    """Return a queue of the worker of each started fold, and an event that folds wait for."""
    workers, may_finish, run_fold = SimpleQueue(), threading.Event(), FoldTask.run

    def run_on_worker(*arguments):
        workers.put(get_worker())  # Raises on the client.
        assert may_finish.wait(TIMEOUT_SECONDS)
        return run_fold(*arguments)

    monkeypatch.setattr(FoldTask, "run", run_on_worker)
    yield workers, may_finish
    may_finish.set()


def run_evaluation(**options):
    X, y = make_marker_dataset((10, 10, 10), shift=2)
    covariates = pd.DataFrame({"age": np.arange(len(X)) % 7 + 0.5}, X.index)
    options = {"repeats": 1, "permutations": 3, "covariates": covariates, "refit": True} | options
    return evaluate(GenePanel(n_genes=3), X, y, sizes=(), **options)


@pytest.fixture(scope="module")
def expected():
    return run_evaluation(n_jobs=1)


def test_late_workers_are_used_and_lost_workers_do_not_change_the_result(expected, cluster, fits):
    workers, may_finish = fits
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run_evaluation, scheduler=cluster.scheduler_address)
        # This worker has the only copy of the matrix.
        cluster.sync(workers.get(timeout=TIMEOUT_SECONDS).close, executor_wait=False)
        busy_workers = set()
        for worker_count in range(2, 10):
            cluster.scale(worker_count)
            busy_workers.add(workers.get(timeout=TIMEOUT_SECONDS))
        assert len(busy_workers) == 8
        cluster.sync(cluster.workers[1].close, executor_wait=False)
        may_finish.set()
        result = future.result(TIMEOUT_SECONDS)
    pd.testing.assert_frame_equal(result.predictions, expected.predictions, check_exact=True)
    pd.testing.assert_frame_equal(result.references, expected.references, check_exact=True)
    np.testing.assert_array_equal(result.permutation.null, expected.permutation.null)
    assert result.model.genes_ == expected.model.genes_


def test_joblib_dask_backend_runs_on_its_only_worker(cluster, fits):
    workers, may_finish = fits
    may_finish.set()
    with Client(cluster), joblib.parallel_config(backend="dask"):
        run_evaluation(permutations=0, covariates=None)
    assert workers.qsize() == 5


def test_error_of_a_fit_reaches_the_caller(cluster):
    model = GenePanel(panel=["g9"], normalise="none")
    X, y = make_marker_dataset()
    with pytest.raises(InputError, match="varies"):
        evaluate(model, X.assign(g9=1.0), y, scheduler=cluster.scheduler_address)


def test_invalid_scheduler_address_raises_input_error():
    with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
        run_evaluation(scheduler="unknown-protocol://")
