"""The peers of the accuracy benchmark: gene selectors, and classifiers for their panels.

Each of `PEERS` yields, for each fold, {(classifier, size): (predictions or probabilities, genes)}.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.svm import SVC

SIZES = (5, 10, 20, 40, 80, 160)
AUTO_SIZE = 0
# The sizes of the slowest peers, and of every external peer above MAX_SMALL_COHORT samples.
SMALL_SIZES = SIZES[:3]
MAX_SMALL_COHORT = 500
PYTHON_PEERS = ("adelie", "abess")


def rank_by_f_test(X, y):
    return np.argsort(-f_classif(X, y)[0], kind="stable")


def rank_by_round_robin(X, y):
    """Interleave the one-against-rest F-test rankings of the classes."""
    rankings = np.column_stack([rank_by_f_test(X, y == k)[: SIZES[-1]] for k in np.unique(y)])
    return np.array(list(dict.fromkeys(rankings.ravel())))


def rank_by_mrmr(X, y):
    """Maximise the F statistic over the mean absolute correlation with selected genes (FCQ)."""
    relevance, redundancy = f_classif(X, y)[0], np.zeros(X.shape[1])
    selected = [relevance.argmax()]
    while len(selected) < SIZES[-1]:
        redundancy += np.maximum(np.abs(X[:, selected[-1]] @ X) / len(X), 1e-3)
        quotient = relevance / redundancy
        quotient[selected] = -np.inf
        selected.append(quotient.argmax())
    return np.array(selected)


def rank_by_svm_rfe(X, y):
    """Eliminate 30% of the genes per step, or 10% from 300 genes on, by one-against-rest SVMs."""
    remaining, eliminated = np.arange(X.shape[1]), []
    while len(remaining) > SIZES[0]:
        columns = X[:, remaining]
        gram, squared_weights = columns @ columns.T, 0
        for k in range(int(y.max() == 1), y.max() + 1):
            svm = SVC(kernel="precomputed", class_weight="balanced").fit(gram, y == k)
            squared_weights += (svm.dual_coef_[0] @ columns[svm.support_]) ** 2
        remaining = remaining[np.argsort(-squared_weights, kind="stable")]
        n_kept = int(len(remaining) * (0.7 if len(remaining) > 300 else 0.9))
        remaining, eliminated = remaining[:n_kept], [remaining[n_kept:], *eliminated]
    return np.concatenate([remaining, *eliminated])


def classify_panels(fold, panels):
    """Fit three class-balanced classifiers on each of `panels`, which maps a size to genes."""
    X, y, n_classes = fold.X_train, fold.y_train, fold.y_train.max() + 1
    priors = np.full(n_classes, 1 / n_classes)
    classifiers = {
        "LDA": LinearDiscriminantAnalysis("lsqr", shrinkage=0.5, priors=priors),
        "logistic": LogisticRegression(
            alpha=1 / 0.3, class_weight="balanced", tol=1e-3, max_iter=500
        ),
        "SVM": SVC(kernel="linear", C=0.1, class_weight="balanced"),
    }
    return {
        (name, size): (model.fit(X[:, genes], y).predict(fold.X_test[:, genes]), size)
        for size, genes in panels.items()
        for name, model in classifiers.items()
    }


def run_ranker(rank_genes, folds):
    for fold in folds:
        order = rank_genes(fold.X_train, fold.y_train)
        yield classify_panels(fold, {size: order[:size] for size in SIZES})


def run_ridge(folds):
    """Fit two ridge models on all genes, in the span of the training samples for speed."""
    models = {
        "least squares": RidgeClassifierCV(np.logspace(0, 5, 11), class_weight="balanced"),
        "logistic": LogisticRegression(class_weight="balanced", max_iter=500),
    }
    for fold in folds:
        gram = (fold.X_train @ fold.X_train.T).astype(float)
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        basis = eigenvectors[:, 1:] / np.sqrt(np.maximum(eigenvalues[1:], 1e-3))
        train, test, n_genes = (
            gram @ basis,
            fold.X_test @ fold.X_train.T @ basis,
            fold.X_test.shape[1],
        )
        yield {
            (name, AUTO_SIZE): (model.fit(train, fold.y_train).predict(test), n_genes)
            for name, model in models.items()
        }


def run_external_selector(name, folds, sizes=SIZES):
    """Return, for each fold, the vectors that the R or Python selector `name` outputs."""
    command = ["Rscript", Path(__file__).with_suffix(".R")]
    if name in PYTHON_PEERS:
        # -P keeps this module from shadowing the standard library's `selectors`.
        script = Path(__file__).with_name("python_selectors.py")
        command = [os.environ["ADELIE_PYTHON"], "-P", script]
    with tempfile.TemporaryDirectory() as directory:
        for index, fold in enumerate(folds):
            header = [len(fold.X_train), *fold.X_test.shape, *fold.y_train, *fold.inner_folds]
            arrays = np.int32(header), np.float32(fold.X_train), np.float32(fold.X_test)
            Path(directory, f"{index:03}").write_bytes(b"".join(a.tobytes("F") for a in arrays))
        subprocess.run([*command, name, directory, *map(str, sizes)], check=True)
        return [
            [np.array(line.split(), float) for line in path.read_text().splitlines()]
            for path in sorted(Path(directory).glob("*.output"))
        ]


def run_external_peer(name, folds):
    is_slow = name in PYTHON_PEERS or len(folds[0].y_train) > MAX_SMALL_COHORT
    sizes = SMALL_SIZES if is_slow else SIZES
    for fold, vectors in zip(folds, run_external_selector(name, folds, sizes), strict=True):
        panels = [genes.astype(int) for genes in vectors[::2]]
        probabilities = [values.reshape(-1, len(fold.X_test)).T for values in vectors[1::2]]
        if name == "cv.glmnet":
            yield {("native", AUTO_SIZE): (probabilities[0], len(panels[0]))}
        else:
            native = {("native", n): (p, n) for n, p in zip(sizes, probabilities, strict=True)}
            yield classify_panels(fold, dict(zip(sizes, panels, strict=True))) | native


PEERS = {
    "F-test": partial(run_ranker, rank_by_f_test),
    "F-tests in turn": partial(run_ranker, rank_by_round_robin),
    "SVM-RFE": partial(run_ranker, rank_by_svm_rfe),
    "mRMR": partial(run_ranker, rank_by_mrmr),
    **{
        name: partial(run_external_peer, name)
        for name in ("glmnet", "pamr", "cv.glmnet", *PYTHON_PEERS)
    },
    "ridge": run_ridge,
}
