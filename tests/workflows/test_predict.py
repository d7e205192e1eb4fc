import numpy as np
import pandas as pd
import pytest

import genesel
from genesel import GenePanel, InputError, predict
from support.datasets import (
    make_count_dataset,
    make_marker_dataset,
)


@pytest.fixture(scope="module")
def count_model():
    return GenePanel(n_genes=5).fit(*make_count_dataset())


def test_count_prediction_is_invariant_to_cohort_and_depth(count_model):
    new = make_count_dataset(seed=1)[0]
    expected = count_model.predict_proba(new)
    np.testing.assert_allclose(count_model.predict_proba(new[3:4] * 20), expected[3:4], rtol=1e-7)
    np.testing.assert_array_equal(
        count_model.predict_proba(new[count_model.genes_needed_]), expected
    )


def test_transcriptome_model_rejects_input_with_only_panel_genes(count_model):
    with pytest.raises(InputError, match="whole transcriptome"):
        count_model.predict(make_count_dataset(seed=1)[0][count_model.genes_])


@pytest.mark.parametrize("reference", ["auto", ["g20", "g21", "g22"]])
def test_reference_gene_model_requires_only_panel_and_reference_genes(reference):
    model = GenePanel(n_genes=3, reference_genes=reference).fit(*make_count_dataset())
    new = make_count_dataset(seed=1)[0]
    assert len(model.genes_needed_) == 3 + (8 if reference == "auto" else 3)
    assay = new[model.genes_needed_].mul(np.linspace(1, 5, len(new)), axis=0)
    np.testing.assert_allclose(model.predict_proba(assay), model.predict_proba(new), rtol=1e-6)
    with pytest.raises(genesel.InputError, match=model.genes_needed_[-1]):
        model.predict(assay.iloc[:, :-1])


def test_ensembl_versions_match_unless_ambiguous():
    X, y = make_marker_dataset()
    ids = [f"ENSG{j:011}" for j in range(50)]
    model = GenePanel(n_genes=2).fit(X.set_axis([f"{name}.3" for name in ids], axis=1), y)
    expected = model.predict_proba(X.to_numpy())
    for names in (ids, [f"{name}.12" for name in ids]):
        np.testing.assert_array_equal(model.predict_proba(X.set_axis(names, axis=1)), expected)
    with pytest.raises(InputError, match=r"ENSG00000000000\.3"):
        model.predict(X.set_axis(ids, axis=1).assign(**{f"{ids[0]}.9": 0.0}))


def test_rank_mode_is_invariant_to_monotone_transforms(tmp_path):
    GenePanel(n_genes=3, rank=True).fit(*make_count_dataset(shift=-3)).save(tmp_path / "model")
    model, (new, y_true) = genesel.load(tmp_path / "model"), make_count_dataset(shift=-3, seed=1)
    powers = np.random.default_rng(0).uniform(0.2, 3, (len(new), 1))
    np.testing.assert_array_equal(model.predict_proba(new**powers - 7), model.predict_proba(new))
    assert (model.predict(new) == y_true).mean() > 0.9


@pytest.mark.parametrize(("training_scale", "input_scale"), [("log", "ct"), ("ct", "log")])
def test_rank_mode_reverses_ct_values(training_scale, input_scale):
    def convert_counts(scale, X):
        return 35 - np.log2(X + 1) if scale == "ct" else np.log2(X + 1)

    (X, y), (new, y_true) = make_count_dataset(shift=-3), make_count_dataset(shift=-3, seed=1)
    model = GenePanel(n_genes=1, rank=True, scale=training_scale).fit(
        convert_counts(training_scale, X), y
    )
    assert (
        model.predict(convert_counts(input_scale, new), scale=input_scale) == y_true
    ).mean() > 0.9


def test_min_probability_increases_accuracy_of_the_remaining_predictions():
    model = GenePanel(n_genes=1).fit(*make_marker_dataset((50, 50), shift=1.5))
    new, y_true = make_marker_dataset((200, 200), shift=1.5, seed=1)
    predicted = predict(model, new, min_probability=0.8).predictions["predicted"]
    is_called = predicted != "no call"
    assert 0.2 < is_called.mean() < 0.9
    assert (predicted == y_true)[is_called].mean() > (model.predict(new) == y_true).mean() + 0.05


@pytest.mark.parametrize("only_required_genes", [False, True])
def test_validation_excludes_training_samples_and_unknown_classes(only_required_genes):
    (X, y), (new, y_true) = make_marker_dataset(), make_marker_dataset(seed=1)
    model = GenePanel(n_genes=4).fit(X, y)
    mixed = pd.concat([X[:5].rename("renamed {}".format), new])
    labels = [*y[:5], "Z", None, *y_true[2:].str.lower()]
    result = predict(model, mixed[model.genes_needed_] if only_required_genes else mixed, labels)
    assert result.predictions["seen_in_training"].tolist() == [True] * 5 + [False] * 20
    assert list(result.validation.predictions.index) == list(new.index[2:])
    accuracy = result.validation.metrics.loc["accuracy", "estimate"]
    assert accuracy == pytest.approx(model.score(new[2:], y_true[2:]))


def test_validation_metrics_are_invariant_to_duplicates():
    model, (new, y_true) = (
        GenePanel(n_genes=2).fit(*make_marker_dataset()),
        make_marker_dataset(seed=1),
    )
    expected = predict(model, new, y_true).validation.metrics
    actual = predict(model, pd.concat([new] * 3), np.tile(y_true, 3)).validation.metrics
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("specificity", [0.9, 0.98])
@pytest.mark.slow
def test_threshold_achieves_the_requested_specificity(specificity):
    controls, achieved = make_marker_dataset((4000,), 20, seed=99)[0], []
    for seed in range(30):
        model = GenePanel(n_genes=3, positive="B", specificity=specificity)
        model.fit(*make_marker_dataset((300, 100), 20, shift=1.5, seed=seed))
        achieved.append(
            (genesel.predict(model, controls).predictions["screen"] == "negative").mean()
        )
    assert np.mean(achieved) == pytest.approx(specificity, abs=0.01)
