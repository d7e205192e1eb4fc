"""Balanced accuracy on independent cohorts: python benches/transfer.py [PART...]

The parts are genesel, peers, mixes and shifts. docs/other-cohorts.md has the method.
"""

import functools
import os
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import genesel
from support.datasets import load_arrays
from support.markdown import print_table
from transfer_peers import PEERS, SIZES

MODELS = {"default": {}, "portable": {"portable": True}}


class Cohort(NamedTuple):
    name: str
    X: pd.DataFrame
    """The values as distributed."""
    y: np.ndarray
    log_values: np.ndarray
    """For the peers, with missing values at their gene's mean."""
    labelled: np.ndarray
    """Two random samples of each class."""


def load_cohort(path):
    arrays = load_arrays(f"cohorts/{path.parent.name}/{path.stem}")
    X = pd.DataFrame(arrays["X"].astype(float), columns=arrays["genes"]).rename(
        f"{path.stem}-{{}}".format
    )
    y, rng = np.unique_inverse(arrays["y"]).inverse_indices, np.random.default_rng(0)
    logs = X if arrays["scale"] == "log" else np.log2(X.clip(lower=0) + 1)
    labelled = [rng.permutation(np.flatnonzero(y == code))[:2] for code in np.unique(y)]
    return Cohort(path.stem, X, y, logs.fillna(logs.mean()).to_numpy(), np.concatenate(labelled))


@functools.cache
def load_families():
    root = Path(os.environ["GENESEL_DATA_DIR"], "data", "cohorts")
    directories = sorted(filter(Path.is_dir, root.iterdir()))
    return {d.name: [load_cohort(path) for path in sorted(d.glob("*.npz"))] for d in directories}


def generate_tasks(designs=("pairs", "pooled")):
    """Yield (design, family, training cohorts, test cohorts)."""
    for family, cohorts in load_families().items():
        for cohort in cohorts:
            others = [other for other in cohorts if other is not cohort]
            yield "pairs", family, [cohort], others
            if len(others) > 1 and "pooled" in designs:
                yield "pooled", family, others, [cohort]


def fit_models(training, options):
    X, y, batch = training[0].X, np.concatenate([cohort.y for cohort in training]), None
    if len(training) > 1:
        labels = [pd.Series(cohort.y, cohort.X.index, name="class") for cohort in training]
        joined = genesel.read_cohort([cohort.X for cohort in training], labels)
        X, y, batch = joined.X, joined.y.astype(int), joined.cohorts
    return [genesel.GenePanel(n_genes=n, n_jobs=1, **options).fit(X, y, batch=batch) for n in SIZES]


def compute_accuracy(cohort, predictions, rows):
    is_correct = pd.Series(predictions == cohort.y).iloc[rows]
    return is_correct.groupby(cohort.y[rows]).mean().mean()


def list_test_rows(cohort, method):
    return np.delete(np.arange(len(cohort.y)), cohort.labelled if "labels a" in method else [])


def print_means(title, records):
    """Average over sizes and tasks within a family, then over families."""
    table = pd.DataFrame(records, columns=["design", "family", "method", "value"])
    for design, rows in table.groupby("design", sort=False):
        means = rows.pivot_table("value", "method", "family", sort=False)
        print_table(f"{title}, {design}", means.assign(mean=means.mean(axis=1)))


def measure_genesel():
    for design, family, training, tests in generate_tasks():
        for name, options in MODELS.items():
            for model in fit_models(training, options):
                for test in tests:
                    labelled = test.X.iloc[test.labelled], test.y[test.labelled]
                    for method, scorer in {
                        name: model,
                        f"{name}, adapted": genesel.adapt(model, test.X),
                        f"{name}, adapted, two labels a class": genesel.adapt(model, *labelled),
                    }.items():
                        rows = list_test_rows(test, method)
                        accuracy = compute_accuracy(test, scorer.predict(test.X), rows)
                        yield design, family, method, accuracy


def measure_peers():
    tasks = list(generate_tasks())
    for method, run_peer in PEERS.items():
        outputs = run_peer([task[2:] for task in tasks])
        for (design, family, _, tests), predictions_by_size in zip(tasks, outputs, strict=True):
            for predictions in predictions_by_size:
                for test, codes in zip(tests, predictions, strict=True):
                    rows = list_test_rows(test, method)
                    yield design, family, method, compute_accuracy(test, codes, rows)
        print(f"Finished {method}", file=sys.stderr)


def generate_mixes(y, rng):
    """Yield (mix, the rows to adapt on, the rows to score)."""
    everyone, classes = np.arange(len(y)), [np.flatnonzero(y == code) for code in np.unique(y)]
    yield "all samples", everyone, everyone
    yield "ten samples", rng.permutation(everyone)[:10], everyone
    for major in classes:
        count = max(1, round(len(major) / 9 / y.max()))
        minors = [rng.permutation(rows)[:count] for rows in classes if rows is not major]
        yield "90:10", np.concatenate([major, *minors]), everyone
        yield "one class", major, major


def measure_mixes():
    rng = np.random.default_rng(0)
    for design, family, training, tests in generate_tasks(["pairs"]):
        for name, options in MODELS.items():
            for model in fit_models(training, options):
                for test in tests:
                    for mix, rows, test_rows in generate_mixes(test.y, rng):
                        predictions = genesel.adapt(model, test.X.iloc[rows]).predict(test.X)
                        accuracy = compute_accuracy(test, predictions, test_rows)
                        yield design, family, f"{name}, {mix}", accuracy


def measure_shifts():
    """Yield whether `predict` flags transfers that collapse to one class, and cohort halves."""
    for _, family, (cohort,), tests in generate_tasks(["pairs"]):
        for name, options in MODELS.items():
            for model in fit_models([cohort], options):
                for result in (genesel.predict(model, test.X) for test in tests):
                    probabilities = result.predictions.filter(regex="^p_")
                    if probabilities.idxmax(axis=1).value_counts(normalize=True).max() >= 0.95:
                        yield "flagged", family, f"{name}, collapsed", result.is_shifted
            splitter = StratifiedKFold(2, shuffle=True, random_state=0)
            for train, test in splitter.split(cohort.X, cohort.y):
                half = cohort._replace(X=cohort.X.iloc[train], y=cohort.y[train])
                for model in fit_models([half], options):
                    is_shifted = genesel.predict(model, cohort.X.iloc[test]).is_shifted
                    yield "flagged", family, f"{name}, halves", is_shifted


PARTS = {
    "genesel": measure_genesel,
    "peers": measure_peers,
    "mixes": measure_mixes,
    "shifts": measure_shifts,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        print_means(part, list(PARTS[part]()))
