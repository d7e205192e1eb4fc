"""Long calls can be interrupted."""

import signal
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

import genesel
from genesel import GenePanel
from genesel.methods.registry import METHODS
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_signal_interrupts_a_long_kernel(n_jobs):
    X, y = make_marker_dataset((100, 100), 200, shift=0)
    search = genesel.SwarmSelector(n_clusters=2, n_runs=20_000, n_particles=500, n_jobs=n_jobs)
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Timer(1, signal.raise_signal, [signal.SIGUSR1]).start()
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    signal.signal(signal.SIGUSR1, previous)


@pytest.mark.parametrize("method", METHODS)
def test_cancel_event_stops_a_fit_in_another_thread(method):
    def fit_panel():
        with Runtime(1, cancel_event).activate():
            GenePanel(method).fit(*make_marker_dataset())

    (cancel_event := threading.Event()).set()
    with ThreadPoolExecutor(1) as executor:
        assert isinstance(executor.submit(fit_panel).exception(), CancelledError)
