import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from genesel import GenePanel, predict
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.scale import detect_scale
from genesel.preprocessing.normaliser import fit_normaliser
from support.datasets import load_real_dataset


@pytest.mark.parametrize(
    ("scale", "names"),
    [
        ("log", "lung lung_12600 tumors_11"),
        ("counts", "platelets"),
        ("linear", "brain brain_tumor1 brain_tumor2 colon leukemia leukemia1 leukemia2"),
        ("linear", "lymphoma srbct tumors_9"),
    ],
)
def test_scale_is_detected(scale, names):
    for name in names.split():
        assert detect_scale(load_real_dataset(name)[0].to_numpy()) == scale, name


def test_size_factors_match_deseq2():
    # The first samples, from estimateSizeFactorsForMatrix of DESeq2 1.38.3 on the whole matrix.
    expected = [2.1810279201, 1.8582997798, 1.8755024756, 0.5962015874, 1.3449862385, 1.4002355802]
    X, y = load_real_dataset("platelets")
    matrix = ExpressionMatrix.from_input(X)
    normaliser, _ = fit_normaliser(matrix, SampleSet.from_input(matrix, y), scale="counts")
    offsets, _ = normaliser.baseline.compute_lines(matrix, np.arange(6), "counts")
    np.testing.assert_allclose(2**offsets, expected, rtol=1e-9)


def test_sparse_single_cell_markers_are_found():
    X, y = load_real_dataset("single_cell/worm_neurons")
    is_test = np.arange(len(y)) % 3 == 0
    model = GenePanel(n_genes=20).fit(X[~is_test], y[~is_test])
    assert balanced_accuracy_score(y[is_test], model.predict(X[is_test])) >= 0.8


def test_thinned_controls_do_not_screen_positive_more_often():
    X, y = load_real_dataset("platelets")
    is_test = (np.arange(len(y)) % 2 == 0) & (y == "HC")
    model = GenePanel(n_genes=20, positive="cancer", specificity=0.9)
    model.fit(X[~is_test], y[~is_test].where(y == "HC", "cancer"))
    thinned = X[is_test] * 0 + np.random.default_rng(0).binomial(X[is_test], 0.02)
    full, shallow = (
        predict(model, values).predictions["screen"] for values in (X[is_test], thinned)
    )
    assert (full == "no call").mean() <= 0.05
    assert (shallow == "positive").sum() <= (full == "positive").sum()
