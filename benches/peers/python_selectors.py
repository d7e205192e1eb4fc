"""The peers that need their own Python environment. The arguments are those of selectors.R."""

import sys
from pathlib import Path

import numpy as np


def read_fold(path):
    n_train, n_test, n_genes = np.fromfile(path, np.int32, 3)
    y = np.fromfile(path, np.int32, n_train, offset=12).astype(np.int64)
    values = np.fromfile(path, np.float32, offset=4 * (3 + 2 * n_train)).astype(float)
    train, test = np.split(values, [n_train * n_genes])
    return train.reshape(n_genes, n_train).T, y, test.reshape(n_genes, n_test).T


def run_adelie(train, y, test, sizes):
    """Fit the grouped multinomial elastic net, with the settings of the glmnet peer."""
    import adelie
    from scipy.special import softmax

    n_classes = y.max() + 1
    weights = 1 / np.bincount(y)[y] / n_classes

    def has_enough_genes(state):
        return state.betas.shape[0] > 0 and state.betas[-1].nnz > max(sizes) * n_classes

    state = adelie.grpnet(
        train,
        adelie.glm.multinomial(np.eye(n_classes)[y], weights=weights),
        alpha=0.9,
        lmda_path_size=60,
        min_ratio=0.003,
        early_exit=False,
        exit_cond=has_enough_genes,
        progress_bar=False,
    )
    betas = state.betas.toarray().reshape(-1, train.shape[1], n_classes)
    norms = (betas**2).sum(axis=2)
    counts = np.count_nonzero(norms, axis=1)
    for size in sizes:
        step = np.minimum(counts, size).argmax()
        yield np.argsort(-norms[step])[: min(size, counts[step])]
        step = np.flatnonzero(counts <= size)[-1]
        yield softmax(test @ betas[step] + state.intercepts[step], axis=1)


def run_abess(train, y, test, sizes):
    """Fit the best subset of each size. Its own predictions are output as 0/1 probabilities."""
    import abess

    n_classes = y.max() + 1
    weights = len(y) / np.bincount(y)[y] / n_classes
    estimator = abess.LogisticRegression if n_classes == 2 else abess.MultinomialRegression
    for size in sizes:
        model = estimator(support_size=[size]).fit(train, y, sample_weight=weights)
        yield np.flatnonzero(np.abs(model.coef_).reshape(train.shape[1], -1).sum(axis=1))
        yield np.eye(n_classes)[np.asarray(model.predict(test), int)]


if __name__ == "__main__":
    name, directory, *sizes = sys.argv[1:]
    run_selector = {"adelie": run_adelie, "abess": run_abess}[name]
    for path in sorted(Path(directory).iterdir()):
        arrays = run_selector(*read_fold(path), list(map(int, sizes)))
        lines = (" ".join(map(str, array.ravel("F"))) + "\n" for array in arrays)
        path.with_suffix(".output").write_text("".join(lines))
