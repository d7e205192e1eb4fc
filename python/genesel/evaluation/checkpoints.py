"""The results of finished fits, kept so that an interrupted run can resume.

One list of tasks has one append-only file, named by a hash of all that its results depend on. Each
line is a CRC-32 and a JSON record, so a line that a kill or a power failure corrupted is skipped.
"""

import hashlib
import json
import pickle
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import joblib
import numpy as np
import pandas as pd
import scipy
import sklearn

from genesel import _core
from genesel.data.matrix import ExpressionMatrix
from genesel.evaluation.result_codec import decode_value, encode_value
from genesel.evaluation.tasks import FinalFitTask, FitTask, TaskKey
from genesel.panel.estimator import GenePanel
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

_FILE_PREFIX = ".genesel-checkpoint-"
_MODEL_FIELDS = ("model", "estimator", "config")


class Checkpoint:
    """The results of `tasks` so far, which are also stored if there is a `file`."""

    def __init__(self, tasks: Sequence[FitTask], file: IO[bytes] | None = None) -> None:
        self.results: dict[TaskKey, Any] = {}
        self._tasks, self._file = tasks, file
        self._indices = {task.key: index for index, task in enumerate(tasks)}

    def add_result(self, key: TaskKey, result: Any) -> None:
        self.results[key] = result
        if self._file is None:
            return
        if isinstance(result, GenePanel):
            result = {name: value for name, value in vars(result).items() if name.endswith("_")}
        try:
            record = json.dumps([self._indices[key], encode_value(result)]).encode()
        except TypeError:  # A final fit that is not plain data is redone on resuming.
            return
        # The leading newline ends a truncated line.
        self._file.write(b"\n%08x%b" % (zlib.crc32(record), record))
        self._file.flush()

    def load_results(self, file: IO[bytes]) -> None:
        for line in file:
            checksum, record = line[:8], line[8:].rstrip()
            with suppress(ValueError, TypeError, LookupError):
                if int(checksum, 16) == zlib.crc32(record):
                    index, data = json.loads(record)
                    task, result = self._tasks[index], decode_value(data)
                    if isinstance(task, FinalFitTask):
                        attributes, result = result, sklearn.clone(task.estimator)
                        vars(result).update(attributes)
                    self.results[task.key] = result


@contextmanager
def open_checkpoint(
    directory: str | PathLike[str] | None, tasks: Sequence[FitTask], matrix: ExpressionMatrix
) -> Iterator[Checkpoint]:
    """Yield a checkpoint with the results that `directory` has for these `tasks` and `matrix`."""
    if directory is None:
        yield Checkpoint(tasks)
        return
    path = Path(directory, _FILE_PREFIX + _compute_fingerprint(tasks, matrix))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    except OSError as error:
        raise InputError(f"Cannot write a checkpoint to {directory}: {error.strerror}.") from None
    checkpoint = Checkpoint(tasks, file)
    try:
        with file:
            file.seek(0)
            checkpoint.load_results(file)
            if reused_count := len(checkpoint.results):
                print(f"Resuming: reused {reused_count:,} of {len(tasks):,} fits.", file=sys.stderr)
            yield checkpoint
    finally:
        if not checkpoint.results:
            path.unlink(missing_ok=True)


def remove_checkpoints(directory: Path) -> None:
    for path in directory.glob(f"{_FILE_PREFIX}*"):
        path.unlink(missing_ok=True)


def _compute_fingerprint(tasks: Sequence[FitTask], matrix: ExpressionMatrix) -> str:
    """Hash the versions, the input and every task. The pickle is never stored or loaded."""
    digest = hashlib.sha256()
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=5)
    pickler.fast = True  # With a memo, the bytes would depend on object identity.
    versions = [module.__version__ for module in (_core, np, pd, scipy, sklearn)]
    pickler.dump([versions, sklearn.get_config(), replace(matrix)])
    model_indices: dict[int, int] = {}
    for task in tasks:
        for name, value in vars(task).items():
            if name not in _MODEL_FIELDS:
                pickler.dump(value)
                continue
            if id(value) not in model_indices:
                model_indices[id(value)] = len(model_indices)
                pickler.dump(_describe_model(value))
            pickler.dump(model_indices[id(value)])
    return digest.hexdigest()[:32]


def _describe_model(model: Any) -> Any:
    """Return a value that identifies `model`. `joblib.hash` is slow, but it sorts sets."""
    symbols = None
    if isinstance(model, GenePanel):
        symbols = model.get_symbols()
        model = type(model), model.get_params(deep=False) | {"annotation": None, "n_jobs": None}
    try:
        return joblib.hash(model), symbols
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            t"{Parameter('checkpoint_directory')} needs a model that can be hashed, without "
            t"lambdas or local classes: {error.args[0]}"
        ) from None
