"""Tables 2-15 of the swarm paper: published, rerun by its protocol, and rerun without leakage.

Finished cells are cached, so a stopped run resumes. Accuracies are in percent.
"""

import argparse
from functools import cache

import numpy as np
from scipy.stats import spearmanr
from sklearn.feature_selection import f_classif
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from genesel import ELMClassifier, SwarmSelector, evaluate
from published import swarm as published
from support.cache import cache_results
from support.datasets import load_arrays
from support.markdown import join_values, print_table

MAIN_VARIANT = "gcsi-mbpso"
N_REPEATS = 10
N_RANKING_RUNS = {MAIN_VARIANT: 1_000, "kmeans-pso": 200}
N_NESTED_RANKING_RUNS = 50
N_CANDIDATE_RUNS = 40


@cache
def load_cohort(name):
    """Return values in the paper's gene order, class codes, and a mask of the training samples."""
    arrays = load_arrays(name)
    X, y = arrays["X"].astype(float), np.unique_inverse(arrays["y"]).inverse_indices
    if name == "lymphoma":
        # This order gives every gene of table 8 its published name.
        X = X[:, np.argsort(np.strings.lower(arrays["genes"]))]
    if "train" in arrays:
        return X, y, arrays["train"]
    rows, n_training = np.arange(len(y)), published.SETTINGS[name][0]
    train, _ = train_test_split(rows, train_size=n_training, stratify=y, random_state=0)
    return X, y, np.isin(rows, train)


def make_swarm(name, variant, **overrides):
    _, n_clusters, n_particles, max_iter = published.SETTINGS[name]
    settings = {"n_clusters": n_clusters, "n_particles": n_particles, "max_iter": max_iter}
    return SwarmSelector(variant, **settings | {"n_runs": 1} | overrides)


def make_elm(seed):
    return ELMClassifier(random_state=seed, n_jobs=1)


def score_splits(model, X, y, splits):
    """Return the accuracy over the test rows of all `splits`."""
    is_correct = [
        model.fit(X[train], y[train]).predict(X[test]) == y[test] for train, test in splits
    ]
    return 100 * np.concatenate(is_correct).mean()


def score_five_fold(X, y, make_model=make_elm, seeds=range(N_REPEATS)):
    splits = {seed: KFold(shuffle=True, random_state=seed).split(X) for seed in seeds}
    return np.mean([score_splits(make_model(seed), X, y, splits[seed]) for seed in seeds])


def score_test_set(X, y, train, seeds=range(N_REPEATS)):
    return np.mean([score_splits(make_elm(seed), X, y, [(train, ~train)]) for seed in seeds])


def rank_genes(swarm):
    """Return the searched genes by decreasing frequency, then by decreasing GCS."""
    order = np.lexsort((-swarm.gcs_, -swarm.frequency_, ~swarm.second_pool_))
    return order[: swarm.second_pool_.sum()]


@cache_results
def score_published_subset(name, genes):
    X, y, train = load_cohort(name)
    X = X[:, np.array(genes) - 1]
    return score_five_fold(X, y), score_test_set(X, y, train)


@cache_results
def fit_ranking_swarm(name, variant):
    X, y, train = load_cohort(name)
    return make_swarm(name, variant, n_runs=N_RANKING_RUNS[variant]).fit(X[train], y[train])


@cache_results
def summarise_runs(name):
    X, y, train = load_cohort(name)
    swarm = fit_ranking_swarm(name, MAIN_VARIANT)
    cv_scores = [score_five_fold(X[:, genes], y, seeds=[0]) for genes in swarm.subsets_[:30]]
    test_scores = [score_test_set(X[:, genes], y, train, [0]) for genes in swarm.subsets_[:200]]
    columns = list(map(len, swarm.subsets_)), 100 * swarm.inner_accuracy_, cv_scores, test_scores
    return *map(np.mean, columns), max(test_scores)


@cache_results
def select_best_subset(name, variant, n_genes, n_clusters, searched_rows):
    """Apply the paper's protocol: keep the run whose subset cross-validates best on all samples."""
    X, y, train = load_cohort(name)
    rows = train if searched_rows == "train" else slice(None)
    # These are repeated single runs, in which n_genes replaces the size penalty.
    selector = make_swarm(name, variant, n_genes=n_genes, n_clusters=n_clusters)
    problem = selector._build_problem(X[rows], y[rows])
    swarm = selector.search(problem).runs.swarm
    columns = selector.scaler_.columns[swarm.genes]
    masks = swarm.run(N_CANDIDATE_RUNS, problem.runtime).subset_masks
    genes = max(
        (np.sort(columns[mask]) for mask in masks),
        key=lambda genes: score_five_fold(X[:, genes], y, seeds=[N_REPEATS]),
    )
    return {
        "five_fold": score_five_fold(X[:, genes], y),
        "leave_one_out": score_splits(make_elm(0), X[:, genes], y, LeaveOneOut().split(X)),
        "n_clusters": swarm.clusters.max() + 1,
    }


@cache_results
def score_nested(name, variant, n_genes, n_clusters, cv=None):
    X, y, _ = load_cohort(name)
    swarm = make_swarm(name, variant, n_genes=n_genes, n_clusters=n_clusters)
    result = evaluate(make_pipeline(swarm, make_elm(0)), X, y, cv=cv)
    return 100 * result.metrics.loc["accuracy", "estimate"]


def score_top_genes(order, score):
    """Apply `score` to k-NN and to an SVM on each of `TOP_SIZES` that `order` can supply."""
    return [
        score(make_pipeline(StandardScaler(), model), order[:size]) if size <= len(order) else None
        for model in (KNeighborsClassifier(5), SVC(kernel="linear"))
        for size in published.TOP_SIZES
    ]


@cache_results
def score_ranking(name, variant):
    X, y, _ = load_cohort(name)
    order = rank_genes(fit_ranking_swarm(name, variant))
    return score_top_genes(order, lambda model, g: score_five_fold(X[:, g], y, lambda _: model))


@cache_results
def score_nested_ranking(name, method):
    X, y, _ = load_cohort(name)

    def score_fold(train, test):
        if method == "F-test":
            order = np.argsort(-f_classif(X[train], y[train])[0])
        else:
            swarm = make_swarm(name, method, n_runs=N_NESTED_RANKING_RUNS)
            order = rank_genes(swarm.fit(X[train], y[train]))
        return score_top_genes(order, lambda m, g: score_splits(m, X[:, g], y, [(train, test)]))

    splits = list(StratifiedKFold(shuffle=True, random_state=0).split(X, y))
    scores = np.array([score_fold(*split) for split in splits], float)
    return np.average(scores, axis=0, weights=[len(test) for _, test in splits])


def generate_subset_rows(sets):
    yield "Set", "Genes", "Published: 5-fold / test", "Ours on those genes"
    for name in sets:
        for genes, *expected in published.SUBSETS[name]:
            actual = score_published_subset(name, genes)
            yield name, len(genes), join_values(expected, 1), join_values(actual, 1)


def generate_run_rows(sets):
    yield "Set", "Genes", "Search's own score", "5-fold, all samples", "Test", "Best test of 200"
    for name in sets:
        yield name, *summarise_runs(name)


def generate_frequency_rows(sets):
    yield "Set", "Our top ten", "Shared", "In first pool", "Our ranks of its ten", "Two halves"
    for name in sets:
        swarm, expected = fit_ranking_swarm(name, MAIN_VARIANT), published.TOP_TEN[name]
        order, half = rank_genes(swarm), len(swarm.subsets_) // 2
        ranks = {gene + 1: rank for rank, gene in enumerate(order, 1)}
        top_ten = list(ranks)[:10]
        counts = [
            np.bincount(np.concatenate(subsets), minlength=max(ranks))[order]
            for subsets in (swarm.subsets_[:half], swarm.subsets_[half:])
        ]
        yield (
            name,
            ", ".join(map(str, top_ten)),
            len(set(top_ten) & set(expected)),
            swarm.first_pool_[np.array(expected) - 1].sum(),
            ", ".join(str(ranks.get(gene, "-")) for gene in expected),
            f"{spearmanr(*counts).statistic:.2f}",
        )


def generate_variant_rows(sets):
    yield "Set", "Method", "Genes", "Published", "Its protocol", "All searched", "Nothing leaked"
    for name in sets:
        rows = zip(published.VARIANTS, published.COMPARISON[name], strict=True)
        for variant, (expected, n_genes) in rows:
            search = name, variant, n_genes, published.SETTINGS[name][1]
            scores = [
                select_best_subset(*search, "train")["five_fold"],
                None,
                score_nested(*search),
            ]
            if variant == MAIN_VARIANT:
                scores[1] = select_best_subset(*search, "all")["five_fold"]
            yield name, variant, n_genes, float(expected), *scores


def generate_ranking_rows(sets):
    yield "Set", "Method", "Classifier", "Published", "Its protocol", "Nothing leaked"
    for name in sets:
        for method, expected in published.RANKINGS.get(name, {}).items():
            columns = [expected, [], []]
            if method in N_RANKING_RUNS:
                columns[1] = score_ranking(name, method)
            if method in (*N_RANKING_RUNS, "F-test"):
                columns[2] = score_nested_ranking(name, method)
            for classifier, cells in (("k-NN", slice(3)), ("SVM", slice(3, 6))):
                yield name, method, classifier, *(join_values(c[cells], 1) for c in columns)


def generate_leave_one_out_rows(sets):
    yield "Method", "Genes", "Published", "Its protocol", "All searched", "Nothing leaked"
    if "lymphoma" not in sets:
        return
    for method, (expected, n_genes) in published.LEAVE_ONE_OUT.items():
        scores = [None] * 3
        if method in published.VARIANTS:
            search = "lymphoma", method, n_genes, published.SETTINGS["lymphoma"][1]
            scores = [
                select_best_subset(*search, rows)["leave_one_out"] for rows in ("train", "all")
            ]
            scores.append(score_nested(*search, "loo"))
        yield method, n_genes, float(expected), *scores


def generate_cluster_rows(sets):
    yield "Set", "Clusters", "Its count", "Ours", "Published", "Its protocol", "Nothing leaked"
    for name in sets:
        rows = zip(("given", "elbow"), published.CLUSTER_CHOICE[name], strict=True)
        for rule, (*expected, count) in rows:
            n_genes = published.COMPARISON[name][0][1]
            search = name, MAIN_VARIANT, n_genes, count if rule == "given" else rule
            best = select_best_subset(*search, "train")
            pairs = (
                join_values(p, 1) for p in (expected, (best["leave_one_out"], best["five_fold"]))
            )
            yield name, rule, count, best["n_clusters"], *pairs, score_nested(*search)


TABLES = {
    "Table 2: the listed subsets": generate_subset_rows,
    "Table 2: means over runs": generate_run_rows,
    "Tables 3-8: the most frequent genes": generate_frequency_rows,
    "Table 9: the four variants": generate_variant_rows,
    "Tables 10-13: the top 30 / 60 / 100 genes": generate_ranking_rows,
    "Table 14: leave-one-out on lymphoma": generate_leave_one_out_rows,
    "Table 15: the number of clusters": generate_cluster_rows,
}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=published.SETTINGS, default=published.SETTINGS)
    sets = parser.parse_args(argv).sets
    for title, generate_rows in TABLES.items():
        print_table(title, generate_rows(sets), digits=1)


if __name__ == "__main__":
    main()
