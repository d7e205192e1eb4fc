"""Tables 4-9 of the EPSVM paper: published, rerun by its protocol, and rerun without leakage.

Finished splits are cached, so a stopped run resumes.
"""

import argparse
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn.feature_selection import f_classif

import genesel
from published import epsvm as published
from support.cache import cache_results
from support.datasets import load_arrays
from support.markdown import join_values, print_table

METHODS = ("epsvm", "svm-rfe", "relieff")
BASELINES = METHODS[1:]
EXTENSION = "epsvm-shared"
PROTOCOLS = ("paper", "nested")
ANOVA_P = 0.001
# By table number: the title, the row heading and the published NERs. Tables 7 and 8 detail table 6.
TABLES = {
    4: ("simulations", "Classes", published.SIMULATIONS),
    5: (
        "healthy against breast cancer",
        "Genes searched",
        {n: row[0] for n, row in published.TOP_GENES.items()},
    ),
    6: ("platelets", "Classes", {n: row[0] for n, row in published.PLATELETS.items()}),
    9: ("microarrays", "Data", published.MICROARRAYS),
}


@cache
def load_cohort(name, n_classes=None):
    arrays = load_arrays(name)
    X, y = arrays["X"], arrays["y"].astype(str)
    if n_classes:
        is_kept = np.isin(y, published.PLATELET_CLASSES[:n_classes])
        X, y = X[is_kept][:, X[is_kept].any(axis=0)], y[is_kept]
    return pd.DataFrame(X).add_prefix("g"), y


def compute_p_values(counts, y):
    """Return sorted ANOVA p-values of raw counts, which reproduce the gene counts of table 2."""
    with warnings.catch_warnings(action="ignore"):
        p_values = f_classif(counts.to_numpy(float), y)[1]
    return pd.Series(p_values, counts.columns).fillna(1.0).sort_values(kind="stable")


def draw_training_mask(y, seed):
    """Select two thirds of each class, and at least two samples of it."""
    rng, is_training = np.random.default_rng(seed), np.zeros(len(y), bool)
    for label in np.unique(y):
        members = rng.permutation(np.flatnonzero(y == label))
        is_training[members[: max(2, round(2 * len(members) / 3))]] = True
    return is_training


def compute_metrics(y_true, y_predicted, size):
    metrics = {"ner": genesel.ner_score(y_true, y_predicted), "size": size}
    for label in np.unique(y_true):
        is_member, is_predicted = y_true == label, np.asarray(y_predicted) == label
        metrics[f"{label} sensitivity"] = is_predicted[is_member].mean()
        metrics[f"{label} specificity"] = 1 - is_predicted[~is_member].mean()
    return metrics


@cache_results
def run_split(table, row, seed, is_headline, *, n_jobs):
    """Return the test metrics of one table row on one split, by (method, protocol)."""
    print(f"Table {table}, row {row}, split {seed + 1}", file=sys.stderr)
    if table == 4:
        values, y = genesel.simulate(row, random_state=seed)
        X, scale = pd.DataFrame(values).add_prefix("g"), "log"
    elif table == 9:
        (X, y), scale = load_cohort(row), "auto"
    else:
        (X, y), scale = load_cohort("platelets", 2 if table == 5 else row), "counts"
    train = draw_training_mask(y, seed)

    # The paper filters genes on all samples, and does not normalise.
    X_paper, nested_options = X, {"scale": scale}
    if table == 5:
        X_paper = X[compute_p_values(X, y).index[:row]]
        nested_options["exclude"] = list(compute_p_values(X[train], y[train]).index[row:])
    elif row == "brain_tumor2":
        # Its classes differ in brightness, which the published figures include.
        nested_options["normalise"] = "none"
    elif table == 6:
        X_paper = X.loc[:, compute_p_values(X, y) <= ANOVA_P]
        nested_options["anova_p"] = ANOVA_P
    common = {"random_state": seed, "n_jobs": n_jobs}

    def score_paper_epsvm(l1_ratio):
        model = genesel.EPSVM(l1_ratio, refit_path=False, balance_classes=False, **common)
        model.fit(X_paper[train], y[train])
        size = int(model.class_support_.any(axis=0).sum())
        return compute_metrics(y[~train], model.predict(X_paper[~train]), size)

    def score_panel(method, X, **options):
        with warnings.catch_warnings(action="ignore", category=genesel.GeneselWarning):
            model = genesel.GenePanel(method, **common, **options).fit(X[train], y[train])
            return compute_metrics(y[~train], model.predict(X[~train]), len(model.genes_))

    results = {("epsvm", "paper"): score_paper_epsvm(0.5)}
    if is_headline:
        return results
    for l1_ratio in published.PLATELETS[row][1] if table == 6 else ():
        results[f"epsvm {l1_ratio}", "paper"] = score_paper_epsvm(l1_ratio)
    for name in (*METHODS, EXTENSION):
        results[name, "nested"] = score_panel(name, X, **nested_options)
    for name in BASELINES:
        results[name, "paper"] = score_panel(name, X_paper, scale="log", normalise="none")
    return results


def compare_protocols(published_values, means, metric="ner"):
    """Return the published values, then those of each protocol. `means` is one table row's."""
    return [
        list(published_values or [np.nan] * len(METHODS)),
        *([means.at[(name, protocol), metric] for name in METHODS] for protocol in PROTOCOLS),
        [means.at[(EXTENSION, "nested"), metric]],
    ]


def print_comparison(title, heading, rows, digits=3, add_mean=True):
    """Print `rows`, which maps a name to the result of `compare_protocols`."""
    if add_mean:
        complete = [row for row in rows.values() if not np.isnan(row[0]).any()]
        means = [np.mean(column, axis=0) for column in zip(*complete, strict=True)]
        rows = rows | {f"Mean of {len(complete)}": means}
    cells = [[name, *(join_values(values, digits) for values in row)] for name, row in rows.items()]
    header = [heading, "Published", "Paper's protocol", "Nothing leaked", EXTENSION]
    print_table(title, [header[: len(cells[0])], *cells])


def print_platelet_details(means):
    rows = {
        n: [list(ners.values()), [means.at[(n, f"epsvm {r}", "paper"), "ner"] for r in ners]]
        for n, (_, ners) in published.PLATELETS.items()
    }
    print_comparison("Table 6: NER of EPSVM at `l1_ratio` 0.1 / 0.9", "Classes", rows)
    for table, (n_classes, class_rates) in enumerate(published.PER_CLASS.items(), 7):
        rows = {}
        for label, rates in zip(published.PLATELET_CLASSES, class_rates, strict=False):
            for rate, values in zip(("sensitivity", "specificity"), rates, strict=True):
                metric = f"{label} {rate}"
                rows[metric] = compare_protocols(values, means.loc[n_classes], metric)
        print_comparison(f"Table {table}: platelets, {n_classes} classes", "Class", rows, 2, False)


def generate_lead_rows(tables):
    """Yield each method's genes, and its lead in NER with the standard error over splits."""
    pairs = [(name, baseline) for name in ("epsvm", EXTENSION) for baseline in BASELINES]
    yield "Table", "Genes", f"Genes, {EXTENSION}", *(" over ".join(pair) for pair in pairs)
    for table, results in tables.items():
        nested = results.xs("nested", level="protocol")
        sizes = nested["size"].groupby("method").mean()
        ners = nested["ner"].groupby(["method", "seed"]).mean()
        cells = [format_mean(ners[name] - ners[baseline], "+") for name, baseline in pairs]
        yield table, join_values(sizes[list(METHODS)], 0), round(sizes[EXTENSION]), *cells


def format_mean(values, sign=""):
    return f"{values.mean():{sign}.3f} ± {values.sem():.3f}"


def print_full_table(table, results):
    title, heading, published_ners = TABLES[table]
    means = results.groupby(["row", "method", "protocol"]).mean()
    rows = {row: compare_protocols(ners, means.loc[row]) for row, ners in published_ners.items()}
    print_comparison(f"Table {table}: NER, {title}", heading, rows)
    if table == 5:
        sizes = published.TOP_GENES
        rows = {n: compare_protocols(sizes[n][1], means.loc[n], "size") for n in sizes}
        print_comparison("Table 5: genes selected", heading, rows, digits=0)
    elif table == 6:
        print_platelet_details(means)


def print_headline_table(table, results):
    title, _, published_ners = TABLES[table]
    ners = results["ner"].unstack("row")[list(published_ners)]
    expected = pd.Series({row: values[0] for row, values in published_ners.items() if values})
    name = f"Mean of {len(expected)}"
    ners[name], expected[name] = ners[expected.index].mean(axis=1), expected.mean()
    columns = {"Published": expected, "Paper's protocol": ners.apply(format_mean)}
    summary = pd.DataFrame(columns | {"Difference": ners.mean() - expected}, ners.columns)
    print_table(f"Table {table}: NER of EPSVM, {title}", summary)


def run_table(table, n_splits, is_headline, n_jobs):
    """Return the metrics of every split, indexed by row, method, protocol and seed."""
    records = {
        (row, *key, seed): metrics
        for row in TABLES[table][2]
        for seed in range(n_splits)
        for key, metrics in run_split(table, row, seed, is_headline, n_jobs=n_jobs).items()
    }
    index = pd.MultiIndex.from_tuples(records, names=["row", "method", "protocol", "seed"])
    return pd.DataFrame(records.values(), index)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, nargs="+", default=[30], help="one, or one per table")
    parser.add_argument("--tables", type=int, nargs="+", default=list(TABLES), choices=TABLES)
    parser.add_argument("--jobs", type=int, help="threads; all cores by default")
    parser.add_argument("--headline", action="store_true", help="only EPSVM, by paper's protocol")
    arguments = parser.parse_args(argv)
    if len(arguments.splits) not in (1, len(arguments.tables)) or min(arguments.splits) < 1:
        parser.error("--splits takes one positive number, or one for each of --tables")
    tables = {}
    for table, n_splits in np.broadcast(arguments.tables, arguments.splits):
        tables[table] = run_table(int(table), n_splits, arguments.headline, arguments.jobs)
        (print_headline_table if arguments.headline else print_full_table)(table, tables[table])
    if not arguments.headline:
        print_table("EPSVM's lead in NER, nothing leaked", generate_lead_rows(tables))


if __name__ == "__main__":
    main()
