from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genesel
from genesel import GenePanel, InputError, adapt, predict

LEVELS = np.random.default_rng(0).uniform(6, 11, 200)
PLATFORM_OFFSETS = np.random.default_rng(1).normal(0, 0.5, 200) + 1.2 * np.array(
    [1, -1] * 3 + [0] * 194
)


def simulate_cohort(sizes, seed, is_shifted=False):
    y = np.repeat(["A", "B"], sizes)
    values = LEVELS + np.random.default_rng(seed).normal(0, 0.5, (len(y), 200))
    values[:, :6] += np.outer(y == "B", [1, -1] * 3)
    X = pd.DataFrame(0.8 * (values + PLATFORM_OFFSETS) if is_shifted else values).add_prefix("g")
    return X.rename(f"{seed}-{{}}".format), y


@pytest.fixture(scope="module", params=[{}, {"portable": True}], ids=str)
def model(request):
    return GenePanel(n_genes=10, **request.param).fit(*simulate_cohort((30, 30), 2))


def test_shift_is_flagged_and_the_verdict_blames_the_threshold(model):
    X, y = simulate_cohort((40, 40), 3, is_shifted=True)
    assert predict(model, X).is_shifted
    assert any("genesel adapt" in caution for caution in predict(model, X).cautions)
    result = predict(model, X, y)
    assert "but the calls did not" in result.verdict
    assert not any("Do not rely" in caution for caution in result.cautions)
    result = predict(model, *simulate_cohort((64, 16), 3))
    assert not result.is_shifted
    assert "and so did the calls" in result.verdict
    assert "did not clearly transfer" in predict(model, X, np.resize(["A", "B"], 80)).verdict


@pytest.mark.parametrize("sizes", [(20, 20), (36, 4), (5, 5)])
def test_adapted_model_recovers_accuracy_without_labels(model, sizes, tmp_path):
    adapt(model, simulate_cohort(sizes, 3, is_shifted=True)[0]).save(tmp_path / "model")
    adapted, (X, y) = genesel.load(tmp_path / "model"), simulate_cohort((100, 100), 4, True)
    assert adapted.genes_ == model.genes_
    assert model.score(X, y) < 0.7 < 0.85 < adapted.score(X, y)
    np.testing.assert_allclose(adapted.predict_proba(X[:1]), adapted.predict_proba(X)[:1])
    assert not predict(adapted, X).is_shifted


def test_labelled_samples_never_count_as_validation(model):
    X, y = simulate_cohort((20, 20), 3, is_shifted=True)
    labels = pd.Series(y, X.index).where(np.isin(np.arange(40), [0, 1, 20, 21]))
    result = predict(adapt(model, X, labels), X.round(3), y)
    assert list(result.validation.samples) == list(X.index[labels.isna()])
    assert result.validation.metrics.loc["balanced_accuracy", "estimate"] > 0.9


def test_model_adapts_to_ct_values_of_its_panel_alone(model):
    (X, y), (X_new, y_new) = (simulate_cohort(sizes, 3, True) for sizes in ((2, 2), (50, 50)))
    adapted = adapt(model, 35 - X[model.genes_], y, scale="ct")
    loading = np.random.default_rng(0).normal(0, 1, (100, 1))
    assert adapted.score(35 - X_new[model.genes_] + loading, y_new) > 0.9


def test_markers_that_rise_together_survive_adaptation_to_the_panel_alone():
    (X, y), (X_new, y_new) = (simulate_cohort((40, 40), seed) for seed in (2, 3))
    model = GenePanel(panel=["g0", "g2", "g4"]).fit(X, y)
    cycles = 35 - X_new[model.genes_]
    assert adapt(model, cycles, scale="ct").score(cycles, y_new) > 0.9


def test_format_1_model_adapts():
    directory = Path(__file__).parents[1] / "models" / "version-1"
    model = genesel.load(directory / "compact.genesel")
    X = pd.read_csv(directory / "samples.tsv", sep="\t", index_col=0)
    expected = model.predict(X)
    shifted = X * np.random.default_rng(0).lognormal(0, 1, X.shape[1])
    assert (adapt(model, shifted, expected).predict(shifted) == expected).all()


def test_unsuitable_input_raises_input_error(model):
    X, y = simulate_cohort((10, 10), 3)
    with pytest.raises(InputError, match="linear classifier"):
        adapt(GenePanel("ftest", n_genes=2).fit(X, y), X)
    with pytest.raises(InputError, match="at least 5 samples"):
        adapt(model, X[:3])
    with pytest.raises(InputError, match=f"lacks 1 .*'{model.genes_[0]}'"):
        adapt(model, X.drop(columns=model.genes_[0]))
