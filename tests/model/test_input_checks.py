import numpy as np
import pandas as pd
import pytest

import genesel
from genesel import GenePanel, InputError, predict
from support.datasets import make_count_dataset

SCALES = {"counts": lambda X: X, "linear": lambda X: X * 7.3 + 0.1, "log": lambda X: np.log2(X + 1)}


@pytest.fixture(scope="module")
def model():
    return GenePanel(n_genes=5, positive="B", specificity=0.9).fit(*make_count_dataset())


def test_poor_samples_get_no_call_and_leave_the_others_unchanged(model):
    X, y = make_count_dataset(seed=1)
    expected = predict(model, X).predictions
    X.iloc[0], X.iloc[1] = 0, np.nan
    X.iloc[2] = np.random.default_rng(0).binomial(X.iloc[2].astype(int), 0.003)
    X.loc["s4", model.genes_[:4]] = np.nan
    result = predict(model, X, y)
    table = result.predictions.drop(columns="true")
    assert (table[["predicted", "screen"]].iloc[:4] == "no call").all(axis=None)
    assert table["no_call_reason"].iloc[:4].tolist() == [
        "no signal in the reference genes",
        "no values",
        "too few genes detected",
        "too many panel values missing",
    ]
    pd.testing.assert_frame_equal(table[4:], expected[4:], check_dtype=False)
    assert len(result.validation.samples) == 36
    assert predict(model, X[:1]).predictions["predicted"].tolist() == ["no call"]


def test_shallow_library_gets_no_call_but_rescaled_counts_do_not():
    X, y = make_count_dataset(n_genes=100)
    model = GenePanel(n_genes=5).fit(X * 4, y)
    shallow = pd.DataFrame(
        np.random.default_rng(0).binomial((X * 4).astype(int), 0.01), columns=X.columns
    )
    assert (
        predict(model, shallow).predictions["no_call_reason"].value_counts()["too few reads"] > 30
    )
    np.testing.assert_allclose(
        predict(model, X / 301).predictions["p_A"], model.predict_proba(X * 4)[:, 0]
    )
    assert "no call" not in set(predict(model, X / 301).predictions["predicted"])


def test_dim_sample_of_an_unnormalised_model_gets_no_call():
    X, y = make_count_dataset()
    X = SCALES["linear"](X)
    model = GenePanel(n_genes=3, normalise="none").fit(X, y)
    X.iloc[0] /= 1000
    reasons = predict(model, X).predictions["no_call_reason"]
    assert reasons.tolist() == ["values outside the training range"] + [""] * 39
    with pytest.raises(InputError, match="do not match the model's scale 'linear'"):
        model.predict(np.log2(X[1:]))


@pytest.mark.parametrize("training_scale", SCALES)
@pytest.mark.parametrize("input_scale", SCALES)
@pytest.mark.parametrize("portable", [False, True])
def test_each_sample_is_converted_from_its_own_scale(training_scale, input_scale, portable):
    (X, y), (X_new, y_new) = (make_count_dataset(shift=-3, seed=seed) for seed in (0, 1))
    model = GenePanel(n_genes=6, portable=portable).fit(SCALES[training_scale](X), y)
    X_new = SCALES[input_scale](X_new)
    probabilities = model.predict_proba(X_new)
    assert (model.predict(X_new) == y_new).mean() >= 0.95
    np.testing.assert_allclose(model.predict_proba(X_new[7:8]), probabilities[7:8], atol=1e-9)


@pytest.mark.parametrize(("slope", "offset"), [(1, 3), (0.3, -9), (12, 40)])
@pytest.mark.parametrize("portable", [False, True])
def test_prediction_is_invariant_to_offset_and_scale_of_logs(slope, offset, portable):
    (X, y), (X_new, _) = (make_count_dataset(shift=1, seed=seed) for seed in (0, 1))
    model = GenePanel(n_genes=6, portable=portable).fit(SCALES["log"](X), y)
    X_new = SCALES["log"](X_new)[model.genes_needed_]
    assert (model.genes_needed_ == model.genes_) == portable
    np.testing.assert_allclose(
        model.predict_proba(slope * X_new + offset), model.predict_proba(X_new), atol=1e-9
    )


@pytest.mark.parametrize("decimals", [1, 2, 4])
def test_training_samples_are_recognised_after_rounding(decimals, tmp_path):
    X, X_new = (np.log2(make_count_dataset(seed=seed)[0] + 1.5) for seed in (0, 1))
    GenePanel(n_genes=5).fit(X, make_count_dataset()[1]).save(tmp_path / "model")
    is_seen = genesel.load(tmp_path / "model").match_training_samples(
        pd.concat([X, X_new]).round(decimals)
    )
    assert is_seen.tolist() == [True] * 40 + [False] * 40


def test_genes_match_by_symbol_across_platforms(tmp_path):
    (X, y), (X_new, _) = (make_count_dataset(seed=seed) for seed in (0, 1))
    symbols = {gene: f"SYMBOL{index}" for index, gene in enumerate(X)}
    GenePanel(n_genes=5, annotation=symbols).fit(X, y).save(tmp_path / "model")
    model = genesel.load(tmp_path / "model")
    expected = model.predict_proba(X_new)
    np.testing.assert_allclose(model.predict_proba(X_new.rename(columns=symbols)), expected)
    # Two transcripts per gene, under ids that the training platform used for other genes.
    halves = np.hstack([X_new // 2, X_new - X_new // 2])[:, ::-1]
    transcripts = pd.DataFrame(halves, columns=[f"g{j + 1}" for j in range(600)])
    annotation = dict(zip(transcripts, [*symbols.values()][::-1] * 2, strict=True))
    np.testing.assert_allclose(model.predict_proba(transcripts, annotation=annotation), expected)


@pytest.mark.parametrize("options", [{}, {"rank": True}, {"reference_genes": "auto"}], ids=str)
def test_candidates_limit_every_gene_that_a_model_needs(options):
    X, y = make_count_dataset()
    candidates = [*X.columns[1::2], "not measured"]
    model = GenePanel(n_genes=5, candidates=candidates, **options).fit(X, y)
    assert set(model.genes_needed_) <= set(candidates)
    np.testing.assert_allclose(model.predict_proba(X[candidates[:-1]]), model.predict_proba(X))


def test_invalid_or_constant_sample_does_not_stop_the_others():
    X, y = make_count_dataset()
    X = SCALES["log"](X)
    model = GenePanel(n_genes=5, portable=True).fit(X, y)
    expected = model.predict_proba(X)
    X.loc["s1", model.genes_[0]] = X.loc["s3", X.columns.difference(model.genes_)[0]] = -np.inf
    X.loc["s2"] = 7.0
    table = predict(model, X).predictions
    assert table["no_call_reason"][:3].tolist() == ["invalid panel values", "constant values", ""]
    np.testing.assert_allclose(table["p_A"][2:], expected[2:, 0])
