"""Running fit tasks in parallel: through joblib, on threads by default, or on a Dask cluster."""

import atexit
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from os import PathLike
from time import monotonic
from typing import Any

import sklearn
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from tqdm import tqdm

from genesel.data.matrix import ExpressionMatrix
from genesel.evaluation.checkpoints import open_checkpoint
from genesel.evaluation.cluster import connect_to_cluster, map_on_cluster
from genesel.evaluation.tasks import FitTask, TaskKey
from genesel.utils.memory import get_available_bytes
from genesel.utils.runtime import Runtime, limit_library_threads

# Each running task has its own z-scores. Above this total, threads go to the kernels instead.
_MAX_Z_SCORE_BYTES = 4e9
# A task's peak memory as a multiple of its z-scores, which a method may copy once.
_TASK_MEMORY_FACTOR = 2
_CANCEL_TIMEOUT_SECONDS = 5
_MIN_TIMING_SECONDS = 5
_MIN_REPORTED_SECONDS = 120
_running_tasks: set[threading.Event] = set()


def run_tasks(
    tasks: Sequence[FitTask],
    matrix: ExpressionMatrix,
    n_jobs: int | None,
    scheduler: str | None = None,
    progress: bool = False,
    checkpoint_directory: str | PathLike[str] | None = None,
) -> dict[TaskKey, Any]:
    """Return each task's result by its key, in the order of `tasks`."""
    with open_checkpoint(checkpoint_directory, tasks, matrix) as checkpoint:
        if pending := [task for task in tasks if task.key not in checkpoint.results]:
            with _start_tasks(pending, matrix, n_jobs, scheduler) as (finished, n_workers):
                if progress:
                    finished = _report_progress(finished, len(pending), n_workers)
                for key, result in finished:
                    checkpoint.add_result(key, result)
    return {task.key: checkpoint.results[task.key] for task in tasks}


@contextmanager
def _start_tasks(
    tasks: Sequence[FitTask], matrix: ExpressionMatrix, n_jobs: int | None, scheduler: str | None
) -> Iterator[tuple[Iterable[tuple[TaskKey, Any]], int]]:
    """Yield the keyed results in the order of completion, and the number of workers."""
    outer, cancel_event = Runtime.from_n_jobs(n_jobs), threading.Event()
    run_task = partial(_run_task, sklearn_config=sklearn.get_config(), runtime=Runtime(1))
    with connect_to_cluster(scheduler) as client:
        if client is not None:
            with closing(map_on_cluster(client, run_task, tasks, matrix)) as finished:
                yield finished, sum(client.nthreads().values())
            return
    backend, n_workers = get_active_backend(prefer="threads")[0], n_jobs or -1
    if getattr(backend, "supports_sharedmem", False):
        n_workers = min(outer.n_threads, len(tasks), _compute_max_workers(matrix))
        event = cancel_event if n_workers > 1 else outer.cancel_event
        run_task = partial(run_task, runtime=Runtime(outer.n_threads // n_workers, event))
    return_as = "generator_unordered" if backend.supports_return_generator else "list"
    parallel = Parallel(n_workers, prefer="threads", return_as=return_as, batch_size=1)
    try:
        calls = (delayed(run_task)(task, matrix) for task in tasks)
        yield parallel(calls), effective_n_jobs(n_workers)
    finally:
        cancel_event.set()


def _compute_max_workers(matrix: ExpressionMatrix) -> int:
    """Return the number of tasks that may be in this process's memory at once."""
    z_score_bytes = 4 * matrix.values.size
    affordable_count = get_available_bytes() // (_TASK_MEMORY_FACTOR * z_score_bytes)
    return max(1, min(affordable_count, max(2, int(_MAX_Z_SCORE_BYTES / z_score_bytes))))


def _report_progress[T](results: Iterable[T], n_tasks: int, n_workers: int) -> Iterator[T]:
    """Yield `results`, with a progress bar on a terminal and one line if much time remains."""
    start_time, is_reported = monotonic(), False
    bar = tqdm(results, "Fitting", n_tasks, leave=False, file=sys.stderr, unit="fit", disable=None)
    for n_finished, result in enumerate(bar, 1):
        yield result
        elapsed = monotonic() - start_time
        remaining = elapsed * (n_tasks - n_finished) / n_finished
        # The rate is too low until start-up is over and each worker has finished a task.
        is_reliable = n_finished >= n_workers and elapsed >= _MIN_TIMING_SECONDS
        if is_reliable and remaining > _MIN_REPORTED_SECONDS and not is_reported:
            count, unit = (
                (remaining / 60, "minutes") if remaining < 7200 else (remaining / 3600, "hours")
            )
            message = (
                f"Finished {n_finished:,} of {n_tasks:,} fits; about {count:.0f} {unit} remain."
            )
            tqdm.write(message, sys.stderr)
            is_reported = True


def _run_task(
    task: FitTask, matrix: ExpressionMatrix, runtime: Runtime, sklearn_config: dict[str, Any]
) -> tuple[TaskKey, Any]:
    _running_tasks.add(finished := threading.Event())
    try:
        runtime.check_cancelled()
        with runtime.activate(), limit_library_threads(), sklearn.config_context(**sklearn_config):
            return task.key, task.run(matrix, runtime)
    finally:
        _running_tasks.discard(finished)
        finished.set()


@atexit.register
def _wait_for_running_tasks() -> None:
    """joblib does not join its threads, and one inside BLAS would crash the exiting process."""
    for finished in list(_running_tasks):
        finished.wait(_CANCEL_TIMEOUT_SECONDS)
