"""Mapping a function over tasks on a Dask cluster.

joblib's Dask backend is not used: it fixes the worker count at the start, runs on the client if
that count is 1, and scatters data, which Dask cannot restore when its worker is lost.
"""

import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from joblib.parallel import get_active_backend

from genesel.data.matrix import ExpressionMatrix
from genesel.evaluation.tasks import FitTask
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

_CONNECT_TIMEOUT_SECONDS = 10


@contextmanager
def connect_to_cluster(scheduler: str | None) -> Iterator[Any]:
    """Yield a client of `scheduler`, or else that of the active joblib backend, or None."""
    if scheduler is None:
        yield getattr(get_active_backend()[0], "client", None)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            t"{Parameter('scheduler')} needs Dask: install genesel with its cluster extra."
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            t"Cannot reach a Dask scheduler at {Parameter('scheduler', scheduler)}: {error}"
        ) from None
    with client:
        yield client


def map_on_cluster[T](
    client: Any, function: Callable[..., T], tasks: Sequence[FitTask], matrix: ExpressionMatrix
) -> Generator[T]:
    """Yield `function(task, matrix=matrix)` for each of `tasks`, in the order of completion."""
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        print("Waiting for a Dask worker.", file=sys.stderr)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task, the matrix stays on the scheduler, which reruns that task if it is lost.
        shared_matrix = client.submit(_return_matrix, matrix, pure=False)
        futures = client.map(function, tasks, pure=False, matrix=shared_matrix)
    try:
        for batch in as_completed(futures, loop=client.loop).batches():
            yield from client.gather(batch)
    except KilledWorker:
        raise ChildProcessError(
            "Several Dask workers died while running the same fit; give them more memory"
        ) from None
    except CancelledError as error:
        raise ConnectionError(f"The Dask scheduler stopped or cancelled a fit: {error}") from None
    finally:
        for future in (*futures, shared_matrix):
            future.release()


def _return_matrix(matrix: ExpressionMatrix) -> ExpressionMatrix:
    return matrix
