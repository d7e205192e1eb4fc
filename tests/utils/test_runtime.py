import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np  # noqa: F401 (loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from genesel.utils import runtime
from genesel.utils.runtime import limit_library_threads


def get_blas_thread_counts():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def test_blas_limit_lasts_until_the_last_thread_leaves():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        initial_counts, other_limit = get_blas_thread_counts(), limit_library_threads()
        with limit_library_threads():
            pool.submit(other_limit.__enter__).result()
        assert pool.submit(get_blas_thread_counts).result() <= {1}
        pool.submit(other_limit.__exit__, None, None, None).result()
        assert get_blas_thread_counts() == initial_counts


def test_thread_local_blas_limit_is_set_in_each_thread(monkeypatch):
    class MockMKL(threading.local):
        internal_api, n_threads = "mkl", 16

        def get_num_threads(self):
            return self.n_threads

        def set_num_threads(self, n_threads):
            self.n_threads = n_threads

    def record_thread_counts():
        with limiter():
            limited_count = mkl.n_threads
        return limited_count, mkl.n_threads

    mkl, limiter = MockMKL(), runtime._ThreadLimiter()
    controller = SimpleNamespace(lib_controllers=[mkl])
    monkeypatch.setattr(runtime, "ThreadpoolController", lambda: controller)
    with limiter(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(record_thread_counts).result() == (1, 16)
