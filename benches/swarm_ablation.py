"""What clusters, the modified update rule and GCS each add to plain binary PSO.

Each seed draws a two-thirds split that all variants share, so differences are paired.
"""

import argparse

import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

from genesel import ELMClassifier, SwarmSelector
from genesel.methods.swarm.runs import VARIANTS, Variant
from support.datasets import load_dataset
from support.markdown import print_table

SETS = ("leukemia", "colon", "srbct", "lung", "lymphoma", "leukemia2", "brain_tumor1", "tumors_11")
# Not in the paper: it separates the effect of the update rule from that of GCS.
VARIANTS["kmeans-mbpso"] = Variant("modified", uses_clusters=True, uses_gcs=False)
VARIANT_NAMES = ("bpso", "kmeans-bpso", "kmeans-pso", "kmeans-mbpso", "gcsi-mbpso")
METRICS = ("Fitness", "Genes", "Held-out balanced accuracy")


def run_variants(name, seed):
    X, y = load_dataset(name)
    X, X_test, y, y_test = train_test_split(X, y, train_size=2 / 3, stratify=y, random_state=seed)
    options = {"random_state": seed, "n_jobs": 1}
    for variant in VARIANT_NAMES:
        swarm = SwarmSelector(
            variant, n_clusters=7, n_particles=50, max_iter=40, n_runs=1, **options
        ).fit(X, y)
        elm = ELMClassifier(class_weight="balanced", **options).fit(swarm.transform(X), y)
        accuracy = 100 * balanced_accuracy_score(y_test, elm.predict(swarm.transform(X_test)))
        yield name, seed, variant, swarm.history_[0, -1], swarm.support_.sum(), accuracy


def generate_rows(results, metric):
    """Yield the mean of bpso, and each other variant's gain over it with two standard errors."""
    yield "Set", *VARIANT_NAMES
    values = results.pivot(index=["set", "seed"], columns="variant", values=metric)
    for name, table in [*values.groupby("set"), ("all", values.groupby("seed").mean())]:
        gains = (table[variant] - table["bpso"] for variant in VARIANT_NAMES[1:])
        yield name, table["bpso"].mean(), *(f"{g.mean():+.1f} ± {2 * g.sem():.1f}" for g in gains)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--sets", nargs="+", default=SETS)
    arguments = parser.parse_args()
    trials = [(name, seed) for name in arguments.sets for seed in range(arguments.seeds)]
    rows = [row for trial in trials for row in run_variants(*trial)]
    results = pd.DataFrame(rows, columns=["set", "seed", "variant", *METRICS])
    for metric in METRICS:
        print_table(metric, generate_rows(results, metric), digits=1)
