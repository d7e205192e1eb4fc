"""Held-out balanced accuracy by panel size: genesel's methods against their peers.

Results are cached by their folds and z-scores. A change to genesel reruns only its own methods.
The tables and the figure are in docs/choosing-a-method.md.
"""

import argparse
import inspect
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import sklearn
from matplotlib.figure import Figure
from sklearn.metrics import balanced_accuracy_score
from threadpoolctl import threadpool_limits

import genesel
from genesel.data.outcomes import ClassOutcome
from genesel.data.splits import assign_folds, iterate_splits
from genesel.methods.base import SelectionProblem
from genesel.methods.registry import METHODS, create_method
from peers.selectors import AUTO_SIZE, PEERS, SIZES, SMALL_SIZES
from support.cache import RESULTS_DIRECTORY, get_or_compute, hash_code
from support.datasets import load_dataset
from support.folds import make_fold
from support.markdown import print_table

# lung_12600 and leukemia are omitted: they have the patients of lung and leukemia1.
DEVELOPMENT_SETS = ["brain", "brain_tumor2", "leukemia1", "lung", "platelets", "tumors_11"]
HELD_OUT_SETS = ["brain_tumor1", "colon", "leukemia2", "lymphoma", "srbct", "tumors_9"]
LARGE_SETS = ["single_cell/pbmc_sorted", "single_cell/worm_neurons"]
SPARSE_MODELS = ["glmnet", "adelie", "abess"]
SELECTORS = ["F-test", "F-tests in turn", "SVM-RFE", "mRMR", "pamr", *SPARSE_MODELS]
OTHER_METHODS = ["epsvm", "epsvm-shared", "svm-rfe", "relieff", "ftest", "gcsi-mbpso"]


def run_method(method, folds):
    """Yield the outputs of one of genesel's methods, in the format of `PEERS`."""
    for fold in folds:
        outcome = ClassOutcome.from_labels(fold.y_train)
        problem = SelectionProblem(fold.X_train, outcome, fold.standard_deviations)
        search, outputs = create_method(method).search(problem), {}
        for size in [AUTO_SIZE, *(size for size in SIZES if size >= search.min_panel_size)]:
            selection = search.select(size or None)
            probabilities = selection.head.compute_probabilities(fold.X_test[:, selection.genes])
            outputs["native", size] = probabilities, len(selection.genes)
        yield outputs


def score_method(method, folds, folds_hash):
    """Yield one record per classifier and size, pooled over `folds`."""
    is_peer = method in PEERS
    code_directory = Path(__file__).with_name("peers") if is_peer else Path(genesel.__file__).parent
    code_key = hash_code(code_directory), is_peer or inspect.getsource(run_method)
    results = get_or_compute(
        (method, folds_hash, code_key, sklearn.__version__),
        lambda: list(PEERS[method](folds) if is_peer else run_method(method, folds)),
    )
    y_true = np.concatenate([fold.y_test for fold in folds])
    for classifier, size in set.intersection(*map(set, results)):
        outputs, gene_counts = zip(*(result[classifier, size] for result in results), strict=True)
        output, log_loss = np.concatenate(outputs), np.nan
        if output.ndim == 2:
            log_loss = -np.log(output[np.arange(len(y_true)), y_true].clip(1e-15)).mean()
            output = output.argmax(axis=1)
        accuracy = balanced_accuracy_score(y_true, output)
        yield method, size, classifier, accuracy, np.median(gene_counts), log_loss


def collect_records(sets, methods, n_repeats):
    records = []
    for name in sets:
        X, y = load_dataset(name)
        for repeat in range(n_repeats):
            print(f"{name}, repeat {repeat + 1}", file=sys.stderr)
            splits = iterate_splits(assign_folds(y, None, 5, repeat))
            folds = [make_fold(X, y, *split) for split in splits]
            folds_hash = joblib.hash(folds)
            for method in methods:
                records += [(name, repeat, *row) for row in score_method(method, folds, folds_hash)]
    columns = ["set", "repeat", "method", "size", "classifier", "accuracy", "genes", "log_loss"]
    return pd.DataFrame(records, columns=columns)


def average_repeats(records):
    """Return means by method, size and set, for the classifier that is best over all sets."""
    keys = ["method", "size", "classifier"]
    means = records.groupby([*keys, "set"]).mean().drop(columns="repeat")
    best = means["accuracy"].groupby(keys).mean().groupby(keys[:2]).idxmax()
    return means[means.index.droplevel("set").isin(best)].droplevel("classifier")


def compute_curves(results, methods, sets):
    """Return methods x sizes. A size that a method lacks on any set is NaN."""
    accuracy = results["accuracy"].unstack("set")[sets].mean(axis=1, skipna=False)
    return accuracy.unstack("size").reindex(index=methods, columns=SIZES)


def find_matching_size(curve, accuracy):
    """Return the size at which `curve` first reaches `accuracy`, interpolated on a log scale."""
    curve = curve.dropna()
    if curve.max() < accuracy:
        return f">{curve.index[-1]}"
    index = int((curve >= accuracy).argmax())
    segment = slice(max(index - 1, 0), index + 1)
    return f"{np.exp(np.interp(accuracy, curve.iloc[segment], np.log(curve.index[segment]))):.0f}"


def print_peer_tables(results, peers, set_groups):
    for title, sets in set_groups.items():
        curves = compute_curves(results, ["compact", *peers], sets)
        targets = curves.loc["compact"][list(SMALL_SIZES)]
        curves["Genes to match compact's 5, 10, 20"] = {
            peer: ", ".join(find_matching_size(curves.loc[peer], target) for target in targets)
            for peer in peers
        }
        print_table(f"{title} sets: balanced accuracy by panel size", curves)
    accuracy = results["accuracy"].unstack("method").loc[list(SMALL_SIZES)]
    leads = accuracy[peers].rsub(accuracy["compact"], axis=0).groupby("set").mean()
    leads.loc["mean"], leads.loc["standard error"] = leads.mean(), leads.sem()
    print_table("compact's lead, averaged over 5 to 20 genes", leads)


def print_auto_size_tables(results, set_groups):
    results = results[results.index.get_level_values("size") == AUTO_SIZE].droplevel("size")
    for metric, statistic in {"accuracy": "mean", "genes": "median", "log_loss": "mean"}.items():
        table = results[metric].dropna().unstack("method")
        if not table.empty:
            for group, sets in set_groups.items():
                table.loc[group] = table.loc[sets].agg(statistic)
            print_table(f"Automatic size: {metric}", table, 0 if metric == "genes" else 3)


def plot_curves(curves, path):
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for (method, curve), marker in zip(curves.iterrows(), "osD^v<>PX", strict=False):
        style = {"color": "black", "linewidth": 2.2} if method == "compact" else {"linewidth": 1}
        axes.plot(curve, marker=marker, markersize=4, label=method, **style)
    axes.set(xscale="log", xlabel="Genes", ylabel="Held-out balanced accuracy")
    axes.set_xticks(SIZES, map(str, SIZES))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def run_benchmark(sets, methods, n_repeats, figure_name):
    with threadpool_limits(1):
        results = average_repeats(collect_records(sets, methods, n_repeats))
    set_groups = {"All": sets}
    for title, members in {"Development": DEVELOPMENT_SETS, "Held-out": HELD_OUT_SETS}.items():
        if 0 < len(subset := [name for name in sets if name in members]) < len(sets):
            set_groups[title] = subset
    curves = compute_curves(results, methods, sets).dropna(how="all")
    print_table(f"{n_repeats} x 5 folds: balanced accuracy by panel size", curves)
    print_auto_size_tables(results, set_groups)
    if "compact" in methods and (peers := [peer for peer in SELECTORS if peer in methods]):
        print_peer_tables(results, peers, set_groups)
        plot_curves(curves.loc[["compact", *peers]], RESULTS_DIRECTORY / figure_name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    all_sets = DEVELOPMENT_SETS + HELD_OUT_SETS + LARGE_SETS
    parser.add_argument("--sets", nargs="+", default=all_sets)
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, *PEERS])
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Only one sample available")
    if sets := [name for name in arguments.sets if name not in LARGE_SETS]:
        methods = arguments.methods or ["compact", *SELECTORS, "ridge", *OTHER_METHODS]
        run_benchmark(sets, methods, arguments.repeats, "accuracy.png")
    if sets := [name for name in arguments.sets if name in LARGE_SETS]:
        methods = arguments.methods or ["compact", *SPARSE_MODELS]
        run_benchmark(sets, methods, arguments.repeats, "accuracy-large.png")


if __name__ == "__main__":
    main()
