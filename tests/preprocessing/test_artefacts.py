"""A sample's depth, brightness or spread never becomes its class."""

import numpy as np
import pandas as pd
import pytest

from genesel import GenePanel, InputError

N_TRAINING, N_GENES = 60, 400


def simulate_cohort(scale, artefact, effect, seed, n_genes=N_GENES):
    rng = np.random.default_rng(seed)
    y = np.arange(N_TRAINING + 200) % 2
    logs = rng.uniform(2, 11, n_genes) + rng.normal(0, 0.6, (len(y), n_genes))
    logs[:, :8] += effect * np.outer(y, [1, -1] * 4) + np.clip(
        7 - logs[:, :8].mean(axis=0), 0, None
    )
    if artefact == "level":
        logs += 1.5 * y[:, None]
    if artefact == "spread":
        logs = 6.5 + (logs - 6.5) * (1 + 0.3 * y[:, None])
    if scale in ("counts", "estimated counts"):
        counts = rng.poisson(2 ** (logs - 3)).astype(float)
        counts[:, ::5] *= 1 if scale == "counts" else 0.937
        return counts, y
    return {"log": logs, "linear": 2**logs, "ct": 36 - logs}[scale], y


def measure_accuracy(scale, artefact, effect, **options):
    accuracies = []
    for seed in range(10):
        X, y = simulate_cohort(scale, artefact, effect, seed)
        model = GenePanel(n_genes=8, scale="ct" if scale == "ct" else "auto", n_jobs=1, **options)
        model.fit(X[:N_TRAINING], y[:N_TRAINING])
        accuracies.append(model.score(X[N_TRAINING:], y[N_TRAINING:]))
    return np.mean(accuracies)


@pytest.mark.parametrize(
    ("scale", "artefact"),
    [
        *((scale, "level") for scale in ("log", "linear", "ct", "counts", "estimated counts")),
        *((scale, "spread") for scale in ("log", "linear")),
    ],
)
def test_artefact_neither_creates_nor_hides_signal(scale, artefact):
    assert measure_accuracy(scale, artefact, effect=0) <= 0.58
    expected = measure_accuracy(scale, None, effect=0.7)
    assert expected > 0.75
    assert measure_accuracy(scale, artefact, effect=0.7) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("scale", ["log", "linear", "counts"])
def test_portable_model_does_not_learn_the_level(scale):
    assert measure_accuracy(scale, "level", effect=0, portable=True) <= 0.58


@pytest.mark.parametrize("log", [np.log2, np.log])
def test_depth_is_not_learnt_from_logged_counts(log):
    accuracies = []
    for seed in range(4):
        logs, y = simulate_cohort("log", "level", 0, seed, 1000)
        X = log(np.random.default_rng(seed).poisson(2 ** (logs - 1.5)) + 1).round(2)
        accuracies.append(GenePanel(n_genes=8).fit(X[:60], y[:60]).score(X[60:], y[60:]))
    assert np.mean(accuracies) <= 0.58


@pytest.mark.parametrize("unit", ["counts", "logged counts", "CPM", "logged CPM"])
@pytest.mark.parametrize(("log_depth", "ratio"), [(-5, 10), (-6, 3)])
def test_depth_is_not_learnt_from_genes_with_few_reads(unit, log_depth, ratio):
    def measure(effect):
        accuracies = []
        for seed in range(3):
            logs, y = simulate_cohort("log", None, effect, seed, 2000)
            logs[:, :8] += 3
            X = np.random.default_rng(seed).poisson(2 ** (logs + log_depth) * ratio ** y[:, None])
            X = X / X.sum(axis=1, keepdims=True) * 1e6 if "CPM" in unit else X
            X = np.log2(X + 1) if "logged" in unit else X
            accuracies.append(GenePanel(n_genes=8).fit(X[:60], y[:60]).score(X[60:], y[60:]))
        return np.mean(accuracies)

    assert measure(effect=0) <= 0.58
    assert measure(effect=1.0) >= 0.85


@pytest.mark.parametrize("ratio", [2, 3])
def test_depth_is_not_learnt_from_sparse_counts(ratio):
    rng, y = np.random.default_rng(0), np.arange(900) % 2
    logs = rng.normal(-6, 2.5, 4000) + rng.normal(0, 0.6, (len(y), 4000))
    X = rng.poisson(2**logs * ratio ** y[:, None])
    assert GenePanel(n_genes=20).fit(X[:300], y[:300]).score(X[300:], y[300:]) <= 0.58


def test_level_is_learnt_without_normalisation():
    assert measure_accuracy("log", "level", effect=0, normalise="none") > 0.95


@pytest.mark.parametrize("n_genes", [12, 40, 100])
def test_targeted_panel_keeps_its_signal(n_genes):
    X, y = simulate_cohort("log", None, 0, 0, n_genes)
    X[:, : int(0.8 * n_genes)] += 0.5 * y[:, None]
    default, unnormalised = (
        GenePanel(n_genes=10, normalise=normalise).fit(X[:100], y[:100]).score(X[100:], y[100:])
        for normalise in ("auto", "none")
    )
    assert default >= unnormalised - 0.03 > 0.75


def test_fold_change_stays_in_log2_units():
    X, y = simulate_cohort("log", "spread", 2, 0)
    table = GenePanel(n_genes=8).fit(X, y).table_
    assert table["log2_fold_change"].mean() == pytest.approx(2 * 1.15, rel=0.05)


def test_absent_reference_genes_barely_change_the_prediction():
    X, y = simulate_cohort("log", "level", 1, 0)
    X = pd.DataFrame(X).add_prefix("g")
    model = GenePanel(n_genes=8).fit(X[:100], y[:100])
    subset = X[100:].filter([*model.genes_, *X.columns[8::3].difference(model.genes_)])
    assert (model.predict(subset) == model.predict(X[100:])).mean() > 0.97
    with pytest.raises(InputError, match="normalise='none'"):
        model.predict(X[model.genes_])


def test_sparse_count_markers_pass_the_detection_filter():
    y = np.arange(200) % 2
    means = np.tile(np.geomspace(0.02, 8, 300), (200, 1))
    means[:, :5] = 0.03 + 0.6 * y[:, None]
    model = GenePanel(n_genes=5).fit(np.random.default_rng(0).poisson(means), y)
    assert sorted(model.genes_) == [f"x{j}" for j in range(5)]


def test_gap_is_low_only_if_it_follows_the_class():
    X, y = simulate_cohort("log", None, 0, 0, 20)
    X[y == 0, 3] = X[::3, 4] = np.nan
    model = GenePanel(panel=["x3", "x4"]).fit(X, y)
    assert model.score(X, y) == 1
    assert model.table_.set_index("gene").loc["x3", "direction"] == "higher in 1"
    values = model.transform(X)
    assert values[0, 0] < np.nanmin(X[:, 3])
    assert values[0, 1] == pytest.approx(np.nanmean(X[:, 4]))


@pytest.mark.parametrize("code", [np.nan, np.inf, 0, -1, 999])
def test_unamplified_well_is_low_however_it_is_coded(code):
    X, y = simulate_cohort("ct", None, 0, 0, 10)
    X[np.flatnonzero(y == 0)[5:], 3] = code
    model = GenePanel(n_genes=1, scale="ct").fit(X, y)
    assert (model.genes_, model.table_["direction"][0]) == (["x3"], "higher in 1")
    assert model.score(X, y) > 0.97


def test_values_that_fit_both_ct_and_log_require_a_scale():
    X, y = simulate_cohort("ct", None, 1, 0, 48)
    with pytest.raises(InputError, match="scale='ct' or scale='log'"):
        GenePanel().fit(X, y)
    assert GenePanel(n_genes=2).fit(*simulate_cohort("ct", None, 1, 0, 2500)).scale_ == "log"


def test_effect_on_proportions_is_labelled_a_difference():
    X, y = simulate_cohort("log", None, 2, 0, 10)
    X = X / 16
    row = GenePanel(n_genes=1).fit(X, y).table_.iloc[0]
    assert "log2_fold_change" not in row
    assert row["difference"] == pytest.approx(2 / 16, rel=0.15)
