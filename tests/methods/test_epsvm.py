import numpy as np
import pytest

from genesel import EPSVM, InputError, simulate
from support.datasets import make_marker_dataset, make_selection_problem


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [3, 5])
def test_majority_of_selected_genes_are_in_simulated_blocks_of_their_class(n_classes):
    models = [EPSVM(n_genes=10 * n_classes).fit(*simulate(n_classes, seed)) for seed in range(2)]
    fractions = [
        np.mean(np.flatnonzero(support) // 20 % n_classes == code)
        for model in models
        for code, support in enumerate(model.class_support_)
    ]
    assert np.mean(fractions) > 0.6
    assert models[0].score(*simulate(n_classes, random_state=2)) > 0.9


def test_unbalanced_esvm_has_same_genes_and_predicts_largest_decision_value():
    X, y = make_marker_dataset((12, 8, 5), 20, shift=1.5)
    epsvm, esvm = (
        EPSVM(calibrate=calibrate, balance_classes=False).fit(X, y) for calibrate in (True, False)
    )
    np.testing.assert_array_equal(epsvm.class_support_, esvm.class_support_)
    new = make_marker_dataset((40, 40, 40), 20, shift=1.0, seed=1)[0]
    Z = esvm.scaler_.select_genes(esvm.selection_.genes).transform(new.to_numpy())
    predictions = esvm.classes_[esvm.selection_.head.compute_decision_values(Z).argmax(axis=1)]
    np.testing.assert_array_equal(esvm.predict(new), predictions)
    assert not np.allclose(epsvm.predict_proba(new), esvm.predict_proba(new))


def test_inner_error_on_noise_is_zero_only_without_refit_path():
    X, y = make_marker_dataset((15, 15), 1000, shift=0)
    refitted, without_refit = (
        EPSVM(refit_path=refit).fit(X, y).candidates_ for refit in (True, False)
    )
    assert without_refit["candidate_error"].min() == 0
    assert refitted["candidate_error"].min() > 0.15


def test_inner_folds_do_not_split_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 3)
    X = rng.normal(size=(20, 200))[groups] + 0.01 * rng.normal(size=(60, 200))
    errors = [
        EPSVM().fit(X, groups % 2, inner_groups).candidates_["candidate_error"].min()
        for inner_groups in (None, groups)
    ]
    assert errors[0] < 0.05 and errors[1] > 0.15


def test_n_genes_is_respected_from_one_gene_per_class():
    X, y = make_marker_dataset((6,) * 5, 40, shift=6)
    search = EPSVM().search(make_selection_problem(X, y))
    assert search.min_panel_size == 5
    for limit in (5, 6, 9, 20):
        selection = search.select(limit)
        assert len(selection.genes) == limit and selection.class_gene_mask.any(axis=1).all()
        assert {0, 1, 2, 3} <= set(selection.genes)
    with pytest.raises(InputError, match="at least 5"):
        EPSVM(n_genes=4).fit(X, y)


@pytest.mark.parametrize("limit", [2, 4, None])
def test_included_genes_belong_to_every_class_and_count_toward_n_genes(limit):
    X, y = make_marker_dataset((8, 8, 8), 20)
    selection = (
        EPSVM()
        .search(make_selection_problem(X, y, include=np.array([7, 0]), n_genes=limit))
        .select(limit)
    )
    assert selection.genes[:2].tolist() == [7, 0] and selection.class_gene_mask[:, :2].all()
    assert len(selection.genes) <= (limit or 20)
    assert (1 in selection.genes) == (limit != 2)


def test_classes_have_one_support_size_except_in_paper_search():
    X, y = make_marker_dataset((15, 15, 15), 200, shift=1.5)
    sizes, paper_sizes = (
        set(EPSVM(refit_path=refit).fit(X, y).class_support_.sum(axis=1)) for refit in (True, False)
    )
    assert len(sizes) == 1 < len(paper_sizes)


@pytest.mark.parametrize("refit_path", [True, False])
@pytest.mark.parametrize("share_genes", [True, False])
def test_svm_reads_genes_of_other_classes_only_with_share_genes(share_genes, refit_path):
    X, y = make_marker_dataset((10, 10, 10), 60)
    model = EPSVM(share_genes=share_genes, refit_path=refit_path, n_genes=9).fit(X, y)
    head, own_genes = model.selection_.head, model.selection_.class_gene_mask[0]
    before, after = head.compute_decision_values(np.array([np.zeros(9), ~own_genes]))[:, 0]
    assert not own_genes.all() and (abs(after - before) > 1e-6) == share_genes


def test_large_panel_does_not_depend_on_earlier_calls():
    problem = make_selection_problem(*make_marker_dataset((20, 20), 2_000))
    search = EPSVM(0.01).search(problem)
    expected = search.select(20).genes
    assert len(search.select(200).genes) == 200
    np.testing.assert_array_equal(search.select(20).genes, expected)


def test_duplicate_markers_resolve_to_lowest_column():
    X, y = make_marker_dataset(shift=8)
    X[["g5", "g9", "g20"]] = X[["g1"] * 3].to_numpy()
    assert np.flatnonzero(EPSVM(n_genes=1).fit(X, y).class_support_[0]).tolist() == [0]


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0.0], [1.0]], [0, 1]),
        ([[0.0, 5], [1, 5], [2, 5], [3, 5]], [0, 0, 1, 2]),
        ([[1.0, 1], [-1, -1], [1, -1], [-1, 1]] * 3, [0, 0, 1, 1] * 3),
    ],
    ids=["two samples", "singleton classes and a constant gene", "no correlation"],
)
def test_degenerate_cohorts_give_a_model(X, y):
    model = EPSVM().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.class_support_.any(axis=1).all()
    assert np.ptp(X, axis=0)[model.class_support_.any(axis=0)].all()
