"""Real and synthetic inputs for the tests."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genesel.data.cohort import Cohort
from genesel.data.outcomes import ClassOutcome
from genesel.methods.base import SelectionProblem
from genesel.preprocessing.scaler import standardise
from genesel.utils.runtime import Runtime


def get_data_path(*parts):
    """Return a path under GENESEL_DATA_DIR, or skip the test if it does not exist."""
    directory = os.environ.get("GENESEL_DATA_DIR")
    if not directory or not Path(directory, *parts).exists():
        pytest.skip(f"{Path(*parts)} is not under GENESEL_DATA_DIR; see docs/data-sets.md")
    return Path(directory, *parts)


def load_real_dataset(name):
    """Return a samples x genes DataFrame and a Series of classes."""
    with np.load(get_data_path("data", f"{name}.npz")) as data:
        X = pd.DataFrame(data["X"], data["samples"].astype(str), data["genes"].astype(str))
        return X, pd.Series(data["y"].astype(str), X.index)


def make_marker_dataset(sizes=(10, 10), n_genes=50, shift=4.0, seed=0):
    """Return normal noise in classes A, B, ...; gene g1 is raised in B, g2 in C, and so on."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    values = np.random.default_rng(seed).normal(size=(len(codes), n_genes))
    for code in range(1, len(sizes)):
        values[codes == code, code - 1] += shift
    samples = [f"s{i + 1}" for i in range(len(codes))]
    X = pd.DataFrame(values, samples, [f"g{j + 1}" for j in range(n_genes)])
    return X, pd.Series([chr(ord("A") + code) for code in codes], samples)


def make_count_dataset(sizes=(20, 20), n_genes=300, shift=2.0, seed=0):
    """Return `make_marker_dataset` as counts, with unequal gene abundance and sample depth."""
    X, y = make_marker_dataset(sizes, n_genes, shift / 0.4, seed)
    rng = np.random.default_rng(seed)
    means = 2 ** (np.linspace(9, 3, n_genes) + 0.4 * X + rng.uniform(-1, 1, (len(y), 1)))
    return pd.DataFrame(rng.poisson(means).astype(float), X.index, X.columns), y


def make_selection_problem(X, y, **fields):
    """Return the `SelectionProblem` of `X`, which must have no constant gene."""
    scaler, z_scores = standardise(np.asarray(X, dtype=float), Runtime())
    outcome = ClassOutcome.from_labels(np.asarray(y))
    return SelectionProblem(z_scores, outcome, scaler.standard_deviations, **fields)


def make_cohort(X, y, symbols=None, **columns):
    """Return the cohort that files with these contents would give."""
    sheet = pd.DataFrame({"class": y, **columns}, X.index).astype(str)
    return Cohort(X, y, sheet, pd.Series(symbols, dtype=object), None, [])


def write_cohort(directory, X, y, **columns):
    """Write a genes-in-rows TSV and a shuffled sheet, and return their command-line arguments."""
    matrix, sheet = directory / "expression.tsv", directory / "samples.csv"
    X.T.rename_axis("gene").to_csv(matrix, sep="\t")
    samples = pd.DataFrame({"class": y, **columns}, X.index).rename_axis("sample")
    samples.sample(frac=1, random_state=0).to_csv(sheet)
    return [matrix, "--labels", sheet, "--label-column", "class"]
