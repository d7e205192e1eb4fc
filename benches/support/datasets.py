"""Public and synthetic inputs. docs/data-sets.md describes the layout of GENESEL_DATA_DIR."""

import os
from pathlib import Path

import numpy as np

# Samples, genes, classes.
SHAPES = {"small": (72, 7_129, 3), "medium": (174, 12_533, 11), "large": (1_000, 20_000, 5)}
# A single-cell set is a random draw of this many cells, which bounds the time of the peers.
N_CELLS = 1_000


def load_arrays(name):
    """Return every array of the public data set `name`, by key."""
    directory = os.environ.get("GENESEL_DATA_DIR")
    if not directory or not (path := Path(directory, "data", f"{name}.npz")).exists():
        raise SystemExit(f"data/{name}.npz is not under GENESEL_DATA_DIR; see docs/data-sets.md.")
    with np.load(path) as arrays:
        return dict(arrays)


def load_dataset(name):
    """Return the values and class codes of a public data set, or of a name in `SHAPES`."""
    if name in SHAPES:
        return make_dataset(*SHAPES[name])
    arrays = load_arrays(name)
    y, rows = np.unique_inverse(arrays["y"]).inverse_indices, slice(None)
    if name.startswith("single_cell/"):
        rows = np.sort(np.random.default_rng(0).choice(len(y), N_CELLS, replace=False))
    return arrays["X"][rows].astype(float), y[rows]


def make_dataset(n_samples, n_genes, n_classes, seed=0):
    """Return z-scores of 30 latent factors, noise and 20 markers per class, and class codes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_samples) % n_classes)
    X = rng.standard_normal((n_genes, n_samples)).T
    X += 0.15 * (rng.standard_normal((n_genes, 30)) @ rng.standard_normal((30, n_samples))).T
    for gene in rng.permutation(n_genes)[: 20 * n_classes]:
        X[y == rng.integers(n_classes), gene] += rng.uniform(0.5, 2)
    X -= X.mean(axis=0)
    X /= X.std(axis=0)
    return X, y


def standardise_genes(X):
    """Return the z-scores of the non-constant genes, in Fortran order."""
    X = X[:, X.std(axis=0) > 0]
    return np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))


def load_z_scores(name):
    """Return `load_dataset(name)` as z-scores; public sets are first put on a log-like scale."""
    X, y = load_dataset(name)
    return X if name in SHAPES else standardise_genes(np.arcsinh(10 * X / abs(X).mean())), y
