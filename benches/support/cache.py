"""A disk cache, so that a stopped benchmark resumes. Delete benches/results/cache to clear it."""

import functools
import inspect
from pathlib import Path

import joblib

import genesel

RESULTS_DIRECTORY = Path(__file__).resolve().parents[1] / "results"
_MEMORY = joblib.Memory(RESULTS_DIRECTORY / "cache", verbose=0)


@_MEMORY.cache(ignore=["compute"])
def get_or_compute(key, compute):
    return compute()


@functools.cache
def hash_code(path):
    """Hash the source files and compiled extensions in the directory `path`."""
    files = (file for file in path.rglob("*") if file.suffix in (".py", ".R", ".so", ".pyd"))
    return joblib.hash([file.read_bytes() for file in sorted(files)])


def cache_results(function):
    """Cache `function` by its positional arguments, its source file and genesel's code.

    Keyword arguments, such as `n_jobs`, are not part of the key.
    """
    source = Path(inspect.getfile(function)).read_bytes()
    code_key = function.__name__, joblib.hash(source), hash_code(Path(genesel.__file__).parent)

    @functools.wraps(function)
    def call_cached(*arguments, **options):
        return get_or_compute((code_key, arguments), lambda: function(*arguments, **options))

    return call_cached
