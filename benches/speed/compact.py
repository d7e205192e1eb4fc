"""A default `genesel run`, from start to exit, against nested cv.glmnet on the same outer folds.

The peer is timed inside R, on precomputed z-scores. Like `compact`, it uses five inner folds
instead of its default of ten.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from genesel import GenePanel, evaluate
from peers.selectors import run_external_selector
from speed.table import format_input, make_row, print_speed_table
from support.datasets import load_dataset
from support.files import write_cohort
from support.folds import make_fold
from support.timing import get_child_cpu_time, measure_process_times, measure_times


def measure_command(X, y):
    """Return the CPU seconds of two runs, and their balanced accuracy."""
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "result")
        options = [*write_cohort(Path(directory), X, y), "--out", output, "--force", "--jobs", 1]
        times, _ = measure_process_times(
            "-m", "genesel", "run", *options, repeats=2, clock=get_child_cpu_time
        )
        metrics = json.loads((output / "metrics.json").read_text())["metrics"]
    return times, metrics["balanced_accuracy"]["estimate"]


def measure_glmnet(X, y, splits):
    """Return the CPU seconds of `splits` and of a fit on all samples, and balanced accuracy."""
    all_rows = np.arange(len(y))
    folds = [make_fold(X, y, *split) for split in [*splits, (all_rows, all_rows)]]
    _, probabilities, times = zip(*run_external_selector("cv.glmnet", folds), strict=True)
    predictions = [values.reshape(y.max() + 1, -1).argmax(axis=0) for values in probabilities[:-1]]
    y_true = np.concatenate([fold.y_test for fold in folds[:-1]])
    return np.sum(times), balanced_accuracy_score(y_true, np.concatenate(predictions))


def compare_runs(name):
    X, y = load_dataset(name)
    model = GenePanel(n_jobs=1)
    evaluate_times, result = measure_times(lambda: evaluate(model, X, y, refit=True, n_jobs=1))
    command_times, accuracy = measure_command(X, y)
    assert abs(accuracy - result.metrics.loc["balanced_accuracy", "estimate"]) < 1e-3
    splits = [(fold.train_rows, fold.outputs.rows) for fold in result.folds]
    peer_time, peer_accuracy = measure_glmnet(X, y, splits)
    assert accuracy > peer_accuracy - 0.05, (accuracy, peer_accuracy)
    for task, times in {"genesel run": command_times, "evaluate": evaluate_times}.items():
        yield make_row(f"`{task}`, {format_input(name, X)}", "nested cv.glmnet", [peer_time], times)


if __name__ == "__main__":
    print_speed_table("compact", compare_runs, [["leukemia2"], ["brain_tumor1"], ["lung_12600"]])
