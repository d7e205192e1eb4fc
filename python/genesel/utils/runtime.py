"""Thread counts, cancellation, and the thread limits of BLAS and OpenMP."""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Integral

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError


@dataclass(frozen=True)
class Runtime:
    """The last argument of every Rust kernel."""

    n_threads: int = 1
    cancel_event: threading.Event | None = None

    @classmethod
    def from_n_jobs(cls, n_jobs: int | None) -> Runtime:
        """`None` means all usable cores, unless an outer level is already parallel."""
        outer = _active_runtime.get()
        if n_jobs is None:
            return outer or cls(1 if _is_worker() else joblib.cpu_count())
        if not isinstance(n_jobs, Integral) or n_jobs == 0:
            raise InputError(
                t"{Parameter('n_jobs')} must be a non-zero integer or None, not {n_jobs!r}."
            )
        n_threads = n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
        return cls(int(n_threads), outer.cancel_event if outer else None)

    def check_cancelled(self) -> None:
        """Raise if `cancel_event` is set. KeyboardInterrupt reaches only the main thread."""
        if self.cancel_event is not None and self.cancel_event.is_set():
            raise CancelledError

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this the runtime of nested calls that have `n_jobs=None`."""
        with _active_runtime.set(self):
            yield


_active_runtime: ContextVar[Runtime | None] = ContextVar("active_runtime", default=None)


def _is_worker() -> bool:
    if get_active_backend()[0].nesting_level:
        return True
    if (distributed := sys.modules.get("distributed")) is None:
        return False
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True


class _ThreadLimiter:
    """Limits BLAS and OpenMP to one thread, so that results do not depend on the core count.

    A process-wide limit is reference-counted across threads; each thread sets its own local ones.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reference_count = 0
        self.module_count = 0
        self.libraries: list[LibController] = []
        self.shared_defaults: list[tuple[LibController, int]] = []

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            # Scanning for libraries is slow, and only an import can load a new one.
            if self.module_count != len(sys.modules):
                self.libraries = ThreadpoolController().lib_controllers
                self.module_count = len(sys.modules)
            local_defaults: list[tuple[LibController, int]] = []
            for library in self.libraries:
                if (n_threads := library.get_num_threads()) not in (1, None):
                    defaults = local_defaults if _is_thread_local(library) else self.shared_defaults
                    defaults.append((library, n_threads))
                    _set_library_threads(library, 1)
            self.reference_count += 1
        try:
            yield
        finally:
            with self.lock:
                self.reference_count -= 1
                while self.shared_defaults and not self.reference_count:
                    _set_library_threads(*self.shared_defaults.pop())
                for library, n_threads in local_defaults:
                    _set_library_threads(library, n_threads)


def _is_thread_local(library: LibController) -> bool:
    api, layer = library.internal_api, getattr(library, "threading_layer", None)
    if api == "openmp":  # Visual C++'s runtime has one limit for the process.
        return bool(library.prefix != "vcomp")
    return bool(api == "mkl" or (api, layer) == ("openblas", "openmp"))


def _set_library_threads(library: LibController, n_threads: int) -> None:
    # threadpoolctl ignores all threads but the first that set OpenBLAS's limit, until it is reset.
    OpenBLASController.clear_controlling_thread(force=True)
    library.set_num_threads(n_threads)
    OpenBLASController.clear_controlling_thread()


limit_library_threads = _ThreadLimiter()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        after_in_child=lambda: setattr(limit_library_threads, "lock", threading.Lock())
    )
