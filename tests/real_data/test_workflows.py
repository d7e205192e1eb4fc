import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold

import genesel
from genesel import GenePanel, evaluate, predict
from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.evaluation.duplicates import find_duplicates, list_duplicate_sets
from genesel.utils.runtime import Runtime
from support.datasets import (
    get_data_path,
    load_real_dataset,
    make_cohort,
)


def list_dataset_names():
    return sorted(path.stem for path in get_data_path("data").glob("*.npz"))


def get_accuracy(result):
    return result.metrics.loc["balanced_accuracy", "estimate"]


@pytest.mark.slow
def test_known_duplicates_are_detected_and_few_others():
    known = {"srbct": [["EWS-T13", "TEST-21"]], "tumors_11": [["s113", "s160"]]}
    for name in sorted({*known, *list_dataset_names()}):
        X, y = load_real_dataset(name)
        matrix, outcome = ExpressionMatrix.from_input(X), ClassOutcome.from_labels(y.to_numpy())
        sets = list_duplicate_sets(find_duplicates(matrix, outcome, "auto", Runtime()), X.index)
        assert all(pair in sets for pair in known.get(name, [])), name
        assert sum(map(len, sets)) < 0.05 * len(y), name


@pytest.mark.slow
def test_platelet_panel_transfers_from_counts_to_ct_values():
    X, y = load_real_dataset("platelets")
    transcriptome = evaluate(GenePanel(n_genes=20), X, y, sizes=())
    targeted = evaluate(GenePanel(n_genes=20, reference_genes="auto"), X, y, sizes=(), refit=True)
    assert get_accuracy(targeted) > get_accuracy(transcriptome) - 0.03

    model, rng = targeted.model, np.random.default_rng(0)
    reads = X[model.genes_needed_]
    scaled = reads.mul(rng.uniform(1, 5, len(y)), axis=0)
    np.testing.assert_array_equal(model.predict(scaled), model.predict(X))

    offsets = rng.uniform(33, 38, reads.shape[1])
    cycles = (offsets - np.log2(reads + 1) + rng.normal(0, 0.1, reads.shape)).mask(
        reads == 0, np.inf
    )
    fixed = GenePanel(panel=model.genes_, reference_genes=model.genes_needed_[20:])
    count_run = genesel.run(fixed, make_cohort(reads, y))
    ct_run = genesel.run(fixed.set_params(scale="ct"), make_cohort(cycles, y))
    assert get_accuracy(ct_run.evaluation) > get_accuracy(count_run.evaluation) - 0.03
    assert any("chosen on other samples" in caution for caution in ct_run.cautions)
    merged = count_run.panel.merge(ct_run.panel, on=["gene", "class"])
    large_changes = merged[merged["log2_fold_change_x"].abs() > 0.5]
    assert len(large_changes) >= 10
    assert (large_changes["direction_x"] == large_changes["direction_y"]).all()


@pytest.mark.slow
def test_platelet_batches_are_confounded_with_class():
    X, y = load_real_dataset("platelets")
    with np.load(get_data_path("data", "platelets.npz")) as data:
        result = evaluate(
            GenePanel(n_genes=5), X, y, batch=pd.Series(data["batch"], X.index), repeats=1
        )
    assert any("confounded with 'batch'" in caution for caution in result.cautions)


@pytest.mark.slow
def test_unusual_flag_marks_shuffled_genes_but_not_real_samples():
    real_rates, shuffled_rates = [], []
    for name in list_dataset_names():
        X, y = load_real_dataset(name)
        train, test = next(StratifiedKFold(2, shuffle=True, random_state=0).split(X, y))
        model, new = GenePanel(n_genes=10).fit(X.iloc[train], y.iloc[train]), X.iloc[test]
        shuffled = np.random.default_rng(0).permuted(new, axis=1)
        real_rates.append(predict(model, new).predictions["unusual"].mean())
        shuffled_rates.append(
            predict(model, shuffled, scale=model.scale_).predictions["unusual"].mean()
        )
    assert np.mean(real_rates) <= 0.05
    assert np.mean(shuffled_rates) >= 0.9


@pytest.mark.parametrize(("method", "min_correct"), [("compact", 30), ("epsvm", 27)])
def test_accuracy_on_golubs_independent_cohort(method, min_correct):
    X, y = load_real_dataset("leukemia")
    with np.load(get_data_path("data", "leukemia.npz")) as data:
        model = GenePanel(method).fit(X[data["train"]], y[data["train"]])
    tables = get_data_path("formats", "table")
    new = genesel.read_cohort(tables / "data_set_ALL_AML_independent.csv", tables / "actual.csv")
    assert len(new.y) == 34
    assert (model.predict(new.X) == new.y).sum() >= min_correct


@pytest.mark.slow
@pytest.mark.parametrize("name", ["srbct", "leukemia2", "lung", "colon", "platelets"])
def test_single_samples_with_only_required_genes_match_cohort_predictions(name):
    X, y = load_real_dataset(name)
    test = np.arange(len(y)) % 3 == 0
    for n_genes in (5, 20, 60):
        model = GenePanel(n_genes=n_genes).fit(X[~test], y[~test])
        assay = X.loc[test, model.genes_needed_]
        single_predictions = [model.predict(assay[i : i + 1])[0] for i in range(len(assay))]
        assert single_predictions == list(model.predict(X[test]))
