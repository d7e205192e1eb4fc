"""A seed fixes the result, whatever the threads or processes."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from joblib import Parallel, delayed

from genesel.methods.registry import METHODS
from support.contracts import run_in_worker, serialise_result

pytestmark = pytest.mark.parametrize("method", METHODS)


def test_result_is_invariant_to_threads_and_processes(method):
    expected = serialise_result(method, n_jobs=1)
    assert serialise_result(method, n_jobs=4) == expected
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(serialise_result, [method] * 3)) == [expected] * 3
    assert Parallel(2)(delayed(run_in_worker)(method) for _ in "ab") == [(1, expected)] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_forked_child_returns_the_same_result(method):
    expected = serialise_result(method, n_jobs=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(serialise_result, (method, 2)).get(timeout=120) == expected
