"""The time of each optional workflow, through Python and the command line, at two cohort sizes."""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import genesel
from support.datasets import make_dataset
from support.files import write_cohort
from support.markdown import print_table
from support.timing import get_child_cpu_time, measure_process_times, measure_times

N_GENES = 20_000
N_CLASSES = 3


def write_input(directory, n_samples):
    """Write a log-scale cohort with classes, an age and survival, and return its arguments."""
    X, y = make_dataset(n_samples, N_GENES, N_CLASSES)
    rng = np.random.default_rng(1)
    X = (X + rng.uniform(4, 10, N_GENES)).astype(np.float32)
    columns = {
        "age": rng.normal(55 + 3 * y, 10),
        "time": rng.exponential(40 / (1 + y)),
        "event": rng.binomial(1, 0.6, n_samples),
    }
    return write_cohort(directory, X, y, float_precision=3, **columns)


def list_workflows(directory, arguments, n_jobs):
    """Return each workflow's Python call, on a cohort in memory, and its command."""
    matrix, _, sheet, *_ = arguments
    cohort = genesel.read_cohort(matrix, sheet, label_column="class")
    survival_cohort = genesel.read_cohort(matrix, sheet, time="time", event="event")
    run, panel = partial(genesel.run, n_jobs=n_jobs), partial(genesel.GenePanel, n_jobs=n_jobs)
    workflows = {
        "`run`": (partial(run, panel(), cohort), ["run", *arguments]),
        "`--portable`": (
            partial(run, panel(portable=True), cohort),
            ["run", *arguments, "--portable"],
        ),
        "`--clinical`": (
            partial(run, panel(), cohort, clinical=["age"]),
            ["run", *arguments, "--clinical", "age"],
        ),
        "`--learning-curve`": (
            partial(run, panel(), cohort, learning_curve=True),
            ["run", *arguments, "--learning-curve"],
        ),
        "Survival": (
            partial(run, genesel.SurvivalPanel(n_jobs=n_jobs), survival_cohort),
            ["run", matrix, "--labels", sheet, "--time", "time", "--event", "event"],
        ),
    }
    for method in "compact", "ftest":
        path = directory / f"{method}.genesel"
        model = panel(method, n_genes=40).fit(cohort.X, cohort.y)
        model.save(path)
        if method == "compact":
            workflows["`adapt`"] = partial(genesel.adapt, model, cohort), ["adapt", path, matrix]
        workflows[f"Contributions of 40 genes, `{method}`"] = (
            partial(model.compute_contributions, cohort.X),
            ["predict", path, matrix],
        )
    return workflows


def generate_rows(n_samples, options):
    yield "Workflow", "Python (s)", "Command line (s)"
    clock, child_clock = time.perf_counter, time.perf_counter
    if options.cpu:
        clock, child_clock = time.process_time, get_child_cpu_time
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        workflows = list_workflows(directory, write_input(directory, n_samples), options.jobs)
        for index, (workflow, (function, command)) in enumerate(workflows.items()):
            command += ["--jobs", options.jobs, "--out", directory / f"result{index}"]
            [python_seconds], _ = measure_times(function, 1, clock)
            [seconds], _ = measure_process_times("-m", "genesel", *command, clock=child_clock)
            yield workflow, python_seconds, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", nargs="+", type=int, default=[150, 1_500])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, not wall time")
    options = parser.parse_args()
    warnings.simplefilter("ignore", genesel.GeneselWarning)
    for n_samples in options.samples:
        print_table(f"{n_samples:,} x {N_GENES:,}", generate_rows(n_samples, options), digits=2)


if __name__ == "__main__":
    main()
