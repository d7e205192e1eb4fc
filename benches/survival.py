"""Survival panels: concordance and speed against glmnet, null outcomes and interval coverage."""

import argparse
import subprocess
import tempfile
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.stats import rankdata

import genesel
from genesel import _core
from genesel.data.splits import assign_folds, iterate_splits
from support.cache import get_or_compute
from support.datasets import load_arrays
from support.folds import make_fold
from support.markdown import print_table
from support.timing import measure_times

DATASETS = (
    *("aml_bullinger", "breast_chemo", "breast_nki", "dlbcl_lenz", "dlbcl_rosenwald"),
    *("lung_beer", "mantle_cell", "ovarian_karlan"),
)
SIZES = (5, 10, 20)
LASSO_VARIANTS = ("lasso", "lasso, refit 1", "lasso, refit 10", "lasso, refit 100")
PEER_SCRIPT = Path(__file__).with_name("survival_peers.R")
# Samples, and the log hazard ratio per standard deviation of the prognostic factor.
COVERAGE_SCENARIOS = ((60, 0.0), (60, 1.0), (150, 0.5), (150, 1.5))
make_panel = partial(genesel.SurvivalPanel, n_jobs=1)


def load_cohort(name):
    arrays = load_arrays(f"survival/{name}")
    return arrays["X"], np.rec.fromarrays([arrays["time"], arrays["event"]], names="time,event")


def list_splits(y, n_repeats):
    strata = y.event.astype(np.int64)
    partitions = (assign_folds(strata, None, 5, seed) for seed in range(n_repeats))
    return [split for folds in partitions for split in iterate_splits(folds)]


def compute_concordance(scores, y):
    follow_up = y.time.astype(float), y.event == 1, np.zeros(len(y), np.int64)
    concordant, comparable = _core.count_concordant_pairs(follow_up, scores, np.ones(len(y)))
    return concordant.sum() / comparable.sum()


def run_peer(job, folds):
    """Return the output rows of `job` for each fold."""

    def serialise_fold(fold):
        # glmnet refuses time 0, and the partial likelihood depends only on the ranks.
        columns = rankdata(fold.y_train.time, "min"), fold.y_train.event, fold.inner_folds
        header = np.int32([len(fold.X_train), *fold.X_test.shape, *np.concatenate(columns)])
        parts = header, np.float32(fold.X_train), np.float32(fold.X_test)
        return b"".join(part.tobytes("F") for part in parts)

    def run_script():
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, str(index)) for index in range(len(folds))]
            for path, content in zip(paths, contents, strict=True):
                path.write_bytes(content)
            subprocess.run(["Rscript", PEER_SCRIPT, job, *paths], check=True)
            return [np.loadtxt(f"{path}.out", ndmin=2) for path in paths]

    command = ["Rscript", "-e", "packageVersion('glmnet')"]
    version = subprocess.run(command, check=True, capture_output=True).stdout
    contents = list(map(serialise_fold, folds))
    return get_or_compute(
        joblib.hash((PEER_SCRIPT.read_text(), version, job, contents)), run_script
    )


def score_dichotomised(fold, size):
    """Classify survival past the median time, without the samples censored before it."""
    is_early = fold.y_train.time <= np.median(fold.y_train.time)
    is_known = ~is_early | (fold.y_train.event == 1)
    model = genesel.Compact(size, n_jobs=1).fit(fold.X_train[is_known], is_early[is_known])
    return model.predict_proba(fold.X_test)[:, 1]


def measure_accuracy(name):
    X, y = load_cohort(name)
    splits = list_splits(y, n_repeats=3)
    folds = [make_fold(X, y, *split) for split in splits]
    evaluation = genesel.evaluate(make_panel(), X, y, cv=splits, sizes=SIZES, tie_duplicates=False)
    peer_results = zip(run_peer("lasso", folds), run_peer("ridge", folds), strict=True)
    rows = []
    for fold, result, (lasso, ridge) in zip(folds, evaluation.folds, peer_results, strict=True):
        scores = {("genesel", size): result.outputs_by_size[size].scores[:, 0] for size in SIZES}
        scores["genesel", "auto"] = result.outputs.scores[:, 0]
        for (size, variant), values in zip(product(SIZES, LASSO_VARIANTS), lasso, strict=True):
            scores[variant, size] = values
        scores |= {("dichotomised", size): score_dichotomised(fold, size) for size in SIZES}
        scores["glmnet ridge", "all"] = ridge[0]
        scores["reference ridge", "all"] = result.ridge_outputs.scores[:, 0]
        rows.append({key: compute_concordance(v, fold.y_test) for key, v in scores.items()})
    return pd.DataFrame(rows).mean().rename(name)


def print_accuracy():
    table = pd.DataFrame(map(measure_accuracy, DATASETS)).T
    table = table.assign(mean=table.mean(axis=1)).rename(lambda key: "{}: {}".format(*key))
    print_table("Harrell's concordance within folds, by method and gene count", table)


def simulate_cohort(n_samples, effect, rng, n_genes=100, censoring_effect=0.0):
    """Genes 0-9 measure the prognostic factor, and the censoring hazard depends on gene 10."""
    factor, X = rng.normal(size=n_samples), rng.normal(size=(n_samples, n_genes))
    X[:, :10] += factor[:, None]
    event_times = rng.exponential(np.exp(-effect * factor))
    censoring_times = rng.exponential(1.5 * np.exp(-censoring_effect * X[:, 10]))
    columns = np.minimum(event_times, censoring_times), event_times <= censoring_times
    return X, np.rec.fromarrays(columns, names="time,event")


def measure_evaluation_time(X, y, **options):
    def compute_tables():
        evaluation = genesel.evaluate(make_panel(), X, y, repeats=1, **options)
        return evaluation.metrics, evaluation.references, evaluation.size_curve

    return min(measure_times(compute_tables, repeats=2)[0])


def print_speed(datasets):
    rows = [["Data set", "genesel, s", "cv.glmnet, s", "Ratio"]]
    for name in datasets:
        X, y = load_cohort(name)
        splits = list_splits(y, n_repeats=1)
        peer_seconds = np.sum(run_peer("nested", [make_fold(X, y, *split) for split in splits]))
        seconds = measure_evaluation_time(X, y, cv=splits)
        rows.append([name, seconds, peer_seconds, peer_seconds / seconds])
    print_table("CPU time of five outer folds", rows, digits=2)


def print_scaling():
    rng, rows = np.random.default_rng(0), [["Samples", "CPU seconds"]]
    for n_samples in (100, 200, 500, 1_000, 2_000, 5_000):
        rows.append(
            [n_samples, measure_evaluation_time(*simulate_cohort(n_samples, 1, rng, 2_000))]
        )
    print_table("CPU time of five outer folds, with 2,000 genes", rows, digits=2)


def print_null(n_cohorts):
    rng = np.random.default_rng(0)
    real = [load_cohort(name) for name in DATASETS]
    cohorts = {
        "Permuted public sets": ((X, rng.permutation(y)) for X, y in real * (n_cohorts // 20)),
        "Censoring depends on a gene": (
            simulate_cohort(150, 0, rng, censoring_effect=1.5) for _ in range(n_cohorts)
        ),
    }
    options, rows = {"repeats": 1, "sizes": ()}, {}
    for name, data in cohorts.items():
        metrics = (genesel.evaluate(make_panel(), X, y, **options).metrics for X, y in data)
        estimates = pd.DataFrame([table["estimate"] for table in metrics]).iloc[:, :3]
        rows[name] = pd.concat([estimates.mean(), estimates.sem()[:1].rename(lambda _: "error")])
    print_table("Mean estimate without signal, and its standard error", pd.DataFrame(rows).T)


def measure_coverage(n_samples, effect, n_cohorts, rng):
    """The true value is the median over models of a fold's training size, on a large new cohort."""
    model, tables, validations = make_panel(n_genes=10, horizon=0.5, scale="log"), [], []
    for _ in range(n_cohorts):
        cohort = simulate_cohort(n_samples, effect, rng)
        tables.append(genesel.evaluate(model, *cohort, sizes=()).metrics)
        model.fit(*simulate_cohort(round(0.8 * n_samples), effect, rng))
        validation = genesel.predict(model, *simulate_cohort(1_000, effect, rng)).validation
        validations.append(validation.metrics["estimate"])
    expected = pd.DataFrame(validations).median()
    coverage = pd.DataFrame([expected.between(t["low"], t["high"]) for t in tables]).mean()
    true_values = expected[["concordance", "calibration_slope", "observed_expected"]]
    return pd.concat([coverage, true_values.add_prefix("true ")]).rename(n_samples)


def print_coverage(n_cohorts):
    rng = np.random.default_rng(0)
    rows = [measure_coverage(*scenario, n_cohorts, rng) for scenario in COVERAGE_SCENARIOS]
    print_table("Coverage of the 95% intervals, by sample count", pd.DataFrame(rows), digits=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("accuracy", "speed", "scaling", "null", "coverage"))
    parser.add_argument("--cohorts", type=int, default=100, help="for null and coverage")
    parser.add_argument("--datasets", nargs="+", default=DATASETS, help="for speed")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", genesel.GeneselWarning)
    {
        "accuracy": print_accuracy,
        "speed": partial(print_speed, arguments.datasets),
        "scaling": print_scaling,
        "null": partial(print_null, arguments.cohorts),
        "coverage": partial(print_coverage, arguments.cohorts),
    }[arguments.part]()
