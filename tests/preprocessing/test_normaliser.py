import numpy as np
import pytest

from genesel import GenePanel, InputError
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.preprocessing.normaliser import fit_normaliser
from support.datasets import make_count_dataset, make_marker_dataset


def fit_on_all_rows(values, y, scale, **options):
    matrix = ExpressionMatrix.from_input(values)
    samples = SampleSet.from_input(matrix, y.to_numpy())
    normaliser, z_scores = fit_normaliser(matrix, samples, scale=scale, **options)
    return normaliser, normaliser.compute_log_expression(matrix), z_scores


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_counts_match_reference_median_of_ratios(order, dtype):
    X, y = make_count_dataset(n_genes=1100)
    values = np.array(X, dtype, order=order)
    logs = np.log(X.loc[:, (X > 0).all()])
    sizes = np.exp((logs - logs.mean()).median(axis=1))
    normaliser, log_expression, z_scores = fit_on_all_rows(values, y, "counts")
    expected = np.log2(X.div(sizes, axis=0) + 1).to_numpy()[:, normaliser.scaler.columns]
    np.testing.assert_allclose(log_expression, expected, atol=1e-9)
    np.testing.assert_allclose(z_scores, (expected - expected.mean(0)) / expected.std(0), atol=1e-6)


def test_linear_values_follow_asinh_through_zero():
    X, y = make_marker_dataset()
    values = X.to_numpy() * 500
    normaliser, log_expression, _ = fit_on_all_rows(values, y, "linear", reference="none")
    cofactor = normaliser.transform_parameter
    expected = np.arcsinh(values / (2 * cofactor)) / np.log(2) + np.log2(cofactor)
    np.testing.assert_allclose(log_expression, expected, atol=1e-9)


def test_low_count_gene_is_dropped_unless_included():
    X, y = make_count_dataset()
    X["low_count"] = 3.0 * (y == "B") * (np.arange(40) % 2)
    X["marker"] = 200.0 * (y == "B")
    genes = GenePanel(n_genes=302).fit(X, y).genes_
    assert "marker" in genes
    assert "low_count" not in genes
    assert "low_count" in GenePanel(n_genes=3, include=["low_count"]).fit(X, y).genes_


def test_a_missing_value_gets_the_training_mean():
    X, y = make_marker_dataset()
    X.iloc[::3, 0] = np.nan
    model = GenePanel(panel=["g1", "g2"], normalise="none").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), model.predict_proba(X.fillna(X.mean())))


@pytest.mark.parametrize(("value", "scale"), [(-1, "counts"), (np.inf, "auto"), (1e300, "linear")])
def test_invalid_value_error_names_gene_and_sample(value, scale):
    X, y = make_count_dataset()
    X.loc["s3", "g5"] = value
    with pytest.raises(InputError, match="'g5' of sample 's3'"):
        GenePanel(scale=scale).fit(X, y)
