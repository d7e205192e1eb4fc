"""The coverage of the 95% intervals, and the type I error rate of the permutation test.

The true value of a metric is its mean over models trained on independent cohorts of a fold's
training size, each scored on a large new cohort.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import genesel
from genesel.evaluation.metrics.intervals import compute_clopper_pearson
from support.markdown import print_table

N_GENES = 100
# Class sizes, and the mean shift of each class's three markers.
SCENARIOS = [
    ((15, 15), 0.0),
    ((15, 15), 1.0),
    ((15, 15), 2.2),
    ((60, 20), 0.8),
    ((100, 100), 0.5),
    ((100, 100), 2.0),
    ((10, 10, 10, 10), 1.5),
    ((40, 20, 10, 10, 5), 1.8),
    ((20, 20, 20), 2.3),
]
MODEL = genesel.GenePanel(n_genes=12, scale="log", n_jobs=1)
OPTIONS = {"sizes": (), "tie_duplicates": False}


def make_cohort(sizes, shift, rng):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(shift * (y[:, None] == np.arange(N_GENES) // 3)), y


def get_metrics(evaluation):
    """Return the overall metrics, and those of the first class."""
    return pd.concat([evaluation.metrics, evaluation.per_class.loc[0]])


def measure_coverage(sizes, shift, n_cohorts, rng):
    estimates, validations = [], []
    for _ in range(n_cohorts):
        evaluation = genesel.evaluate(MODEL, *make_cohort(sizes, shift, rng), **OPTIONS)
        estimates.append(get_metrics(evaluation))
        model = MODEL.fit(*make_cohort([round(0.8 * size) for size in sizes], shift, rng))
        test_cohort = make_cohort([size * (1000 // sum(sizes)) for size in sizes], shift, rng)
        validation = genesel.predict(model, *test_cohort, scale="log").validation
        validations.append(get_metrics(validation)["estimate"])
    expected = pd.DataFrame(validations).mean()
    coverage = pd.DataFrame([expected.between(e["low"], e["high"]) for e in estimates]).mean()
    n_effective = len(sizes) ** 2 / sum(1 / size for size in sizes)
    accuracy = pd.DataFrame([estimate.loc["balanced_accuracy"] for estimate in estimates])
    references = [compute_clopper_pearson(value, n_effective) for value in accuracy["estimate"]]
    reference_width = np.mean([high - low for _, low, high in references])
    width = (accuracy["high"] - accuracy["low"]).mean() / reference_width
    row = {"true": expected["balanced_accuracy"], "width": width, **coverage}
    return pd.Series(row, name="+".join(map(str, sizes)))


def measure_type_i_error(n_cohorts, rng):
    """Return the fraction of null cohorts with p <= 0.05, which is 0.05 for an exact test."""
    options = {"folds": 2, "repeats": 1, "permutations": 19, **OPTIONS}
    results = [
        genesel.evaluate(MODEL, *make_cohort((23, 17), 0, rng), random_state=seed, **options)
        for seed in range(n_cohorts)
    ]
    return np.mean([result.permutation.p_value <= 0.05 for result in results])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200)
    n_cohorts, rng = parser.parse_args().cohorts, np.random.default_rng(0)
    warnings.simplefilter("ignore", genesel.GeneselWarning)
    rows = [measure_coverage(*scenario, n_cohorts, rng) for scenario in SCENARIOS]
    print_table("Coverage by class sizes", pd.DataFrame(rows), digits=2)
    print(f"Null permutation tests with p <= 0.05: {measure_type_i_error(n_cohorts, rng):.3f}")
