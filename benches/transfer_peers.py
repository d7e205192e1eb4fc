"""The peers of the transfer benchmark.

Each takes a list of (training cohorts, test cohorts), and yields for each entry the predicted
classes of each test cohort at each of `SIZES`.
"""

import itertools
from functools import partial

import numpy as np
from scipy.stats import rankdata, zscore
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from peers.selectors import run_external_selector
from support.folds import Fold

SIZES = (10, 20)
MAX_PAIR_CANDIDATES = 500


def stack_cohorts(cohorts, transform=np.asarray):
    X = np.vstack([np.nan_to_num(transform(cohort.log_values)) for cohort in cohorts])
    return X, np.concatenate([cohort.y for cohort in cohorts])


def split_predictions(predictions, cohorts):
    return np.split(predictions, np.cumsum([len(cohort.y) for cohort in cohorts])[:-1])


def rank_within_samples(X):
    return rankdata(X, axis=1)


def predict_by_top_scoring_pairs(training, tests):
    """Tan et al. (2005): disjoint pairs vote. Each pair of classes gets its own pairs."""
    ranks, y = stack_cohorts(training, rank_within_samples)
    test_ranks = stack_cohorts(tests, rank_within_samples)[0]
    class_pairs = list(itertools.combinations(range(y.max() + 1), 2))
    votes = np.zeros((len(SIZES), len(test_ranks), y.max() + 1))
    for first, second in class_pairs:
        gaps = ranks[y == first].mean(axis=0) - ranks[y == second].mean(axis=0)
        genes = np.argsort(-abs(gaps), kind="stable")[:MAX_PAIR_CANDIDATES]
        frequencies = [
            sum(np.greater.outer(row, row) for row in ranks[y == code][:, genes]) / sum(y == code)
            for code in (first, second)
        ]
        # The difference in mean ranks breaks ties.
        scores = (
            frequencies[0] - frequencies[1] + 1e-9 * np.subtract.outer(gaps[genes], gaps[genes])
        )
        signs = []
        for _ in range(SIZES[-1] // 2):
            high, low = np.unravel_index(scores.argmax(), scores.shape)
            signs.append(np.sign(test_ranks[:, genes[high]] - test_ranks[:, genes[low]]))
            scores[[high, low]] = scores[:, [high, low]] = -np.inf
        for index, size in enumerate(SIZES):
            count = round(size / 2 / len(class_pairs))
            margin = np.mean(signs[:count], axis=0) + 1e-6 * signs[0]
            votes[index][:, [first, second]] += np.outer(margin, [1, -1])
    return [split_predictions(size_votes.argmax(axis=1), tests) for size_votes in votes]


def run_glmnet(prepare_arrays, tasks):
    """The grouped multinomial elastic net with balanced classes, at each panel size."""
    arrays = [prepare_arrays(*task) for task in tasks]
    folds = [Fold(X, y, X_test, None, None, np.zeros_like(y)) for X, y, X_test in arrays]
    outputs = run_external_selector("glmnet", folds, SIZES)
    for fold, vectors, (_, tests) in zip(folds, outputs, tasks, strict=True):
        probabilities = (values.reshape(-1, len(fold.X_test)) for values in vectors[1::2])
        yield [split_predictions(values.argmax(axis=0), tests) for values in probabilities]


def prepare_ranks(training, tests):
    X, y = stack_cohorts(training, rank_within_samples)
    means, deviations = X.mean(axis=0), X.std(axis=0).clip(min=1e-9)
    X_test = stack_cohorts(tests, rank_within_samples)[0]
    return (X - means) / deviations, y, (X_test - means) / deviations


def prepare_z_scores(training, tests):
    return *stack_cohorts(training, zscore), stack_cohorts(tests, zscore)[0]


def prepare_labelled_z_scores(training, tests):
    """Per-cohort z-scores, moved so that the labelled samples have the training classes' mean."""
    X, y = stack_cohorts(training, zscore)
    centre = np.mean([X[y == code].mean(axis=0) for code in np.unique(y)], axis=0)
    z_scores = [np.nan_to_num(zscore(test.log_values)) for test in tests]
    shifted = [z - z[test.labelled].mean(axis=0) for z, test in zip(z_scores, tests, strict=True)]
    return X, y, np.vstack(shifted) + centre


def predict_by_sparse_pls(training, tests):
    """Lê Cao et al. (2011), on per-cohort z-scores, with one component fewer than classes."""
    (X, y), X_test = stack_cohorts(training, zscore), stack_cohorts(tests, zscore)[0]
    n_classes, predictions = y.max() + 1, []
    for size in SIZES:
        residuals, targets, components = np.vstack([X, X_test]), zscore(np.eye(n_classes)[y]), []
        for _ in range(n_classes - 1):
            products = residuals[: len(y)].T @ targets
            loadings = np.linalg.svd(products, full_matrices=False)[2][0]
            for _ in range(20):
                weights = products @ loadings
                threshold = np.sort(abs(weights))[-1 - size // (n_classes - 1)]
                weights = np.sign(weights) * np.maximum(abs(weights) - threshold, 0)
                loadings = products.T @ weights / np.linalg.norm(products.T @ weights)
            components.append(scores := residuals @ weights)
            projection = scores[: len(y)] / (scores[: len(y)] ** 2).sum()
            residuals = residuals - np.outer(scores, projection @ residuals[: len(y)])
            targets = targets - np.outer(scores[: len(y)], projection @ targets)
        scores = np.column_stack(components)
        classifier = LinearDiscriminantAnalysis(priors=np.full(n_classes, 1 / n_classes))
        codes = classifier.fit(scores[: len(y)], y).predict(scores[len(y) :])
        predictions.append(split_predictions(codes, tests))
    return predictions


PEERS = {
    "top-scoring pairs": partial(itertools.starmap, predict_by_top_scoring_pairs),
    "glmnet on ranks": partial(run_glmnet, prepare_ranks),
    "z-scores, glmnet": partial(run_glmnet, prepare_z_scores),
    "z-scores, sparse PLS-DA": partial(itertools.starmap, predict_by_sparse_pls),
    "z-scores, glmnet, two labels a class": partial(run_glmnet, prepare_labelled_z_scores),
}
