import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from genesel import evaluate
from support.datasets import (
    make_marker_dataset,
)


@pytest.mark.parametrize(
    ("n_genes", "noise", "is_duplicate"), [(200, 0.1, True), (20, 0.1, False), (20, 0, True)]
)
def test_duplicates_are_detected_and_never_split(n_genes, noise, is_duplicate):
    X, y = make_marker_dataset(n_genes=n_genes)
    X.loc["s2"] = X.loc["s1"] + np.random.default_rng(0).normal(0, noise, n_genes)
    result = evaluate(GaussianNB(), X, y)
    assert result.duplicates == [["s1", "s2"]] * is_duplicate
    assert (
        all((0 in fold.train_rows) == (1 in fold.train_rows) for fold in result.folds)
        == is_duplicate
    )


def test_strong_batch_effect_is_not_detected_as_duplicates():
    X, y = make_marker_dataset((30, 30), 200)
    X.loc["s3"] = X.loc["s1"]
    X.iloc[::2] += 12
    assert evaluate(GaussianNB(), X, y, repeats=1).duplicates == [["s1", "s3"]]
