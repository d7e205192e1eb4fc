"""The wall time and peak memory of a default `genesel run`, by method and input shape.

Unless --whole is given, one split and the final fit run first. If the time projected from them
exceeds --budget, the projection is printed, marked with ~. It overstates the time of short runs.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np

from genesel.methods.registry import METHODS
from support.datasets import make_dataset
from support.files import write_cohort
from support.markdown import print_table
from support.timing import measure_process_times

CLASS_COUNTS = {"60x2000": 3, "285x57736": 7, "2000x20000": 5, "200x850000": 3, "10000x20000": 30}
# The child reports its own peak, because getrusage would include that of this process.
CHILD_CODE = """import sys, genesel.cli
status = genesel.cli.main(sys.argv[1:])
print(open('/proc/self/status').read())
sys.exit(status)"""


def write_input(directory, shape):
    """Return the command-line arguments of a cohort of `shape`, and its default number of fits."""
    n_samples, n_genes = map(int, shape.split("x"))
    X, y = make_dataset(n_samples, n_genes, CLASS_COUNTS[shape])
    split = np.where(np.arange(n_samples) % 5, "train", "test")
    files = write_cohort(directory, (X + 8).astype(np.float32), y, float_precision=3, split=split)
    return files, 6 if n_samples > 500 else 16


def measure_run(*options):
    """Return the wall seconds and the peak megabytes of `genesel run` with `options`."""
    with tempfile.TemporaryDirectory() as directory:
        command = "run", *options, "--out", directory
        [seconds], output = measure_process_times("-c", CHILD_CODE, *command)
    return seconds, int(re.search(r"VmHWM:\s*(\d+)", output)[1]) // 1024


def generate_rows(shape, arguments):
    yield "Method", "Threads", "Seconds", "Peak MB"
    with tempfile.TemporaryDirectory() as directory:
        files, n_fits = write_input(Path(directory), shape)
        for method in arguments.methods:
            for n_jobs in arguments.jobs:
                options = *files, "--method", method, "--jobs", n_jobs
                if not arguments.whole:
                    seconds, peak_memory = measure_run(*options, "--test", "split=test")
                    if (projection := seconds * n_fits / 2) > arguments.budget:
                        yield method, n_jobs, f"~{projection:.0f}", peak_memory
                        continue
                yield method, n_jobs, *measure_run(*options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=CLASS_COUNTS, default=[*CLASS_COUNTS][:4])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--jobs", nargs="+", type=int, default=[2])
    parser.add_argument("--budget", type=float, default=600, help="seconds; 0 always projects")
    parser.add_argument("--whole", action="store_true", help="never project")
    arguments = parser.parse_args()
    for shape in arguments.shapes:
        print_table(shape, generate_rows(shape, arguments), digits=1)


if __name__ == "__main__":
    main()
