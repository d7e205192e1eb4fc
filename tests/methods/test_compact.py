import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from genesel import Compact, GeneselWarning, InputError, _core
from genesel.methods.compact.discriminant import Discriminant
from genesel.methods.compact.multinomial import fit_multinomial
from genesel.model.heads.linear import LinearHead
from genesel.model.risks import compute_risks
from genesel.utils.runtime import Runtime
from support.datasets import make_marker_dataset, make_selection_problem


def compute_class_means(Z, y):
    return np.array([Z[y == k].mean(axis=0) for k in np.unique(y)])


def compute_pooled_covariance(Z, y):
    classes = [Z[y == k] for k in np.unique(y) if (y == k).sum() > 1]
    weights = [np.sqrt(len(part) - 1) for part in classes]
    return np.average([np.cov(part.T) for part in classes], axis=0, weights=weights)


def compute_reference_order(Z, y, n_genes):
    """The documented method, with one linear solve for every candidate."""

    def compute_separation(V):
        within = np.mean([V[y == k].var(axis=0) for k in np.unique(y)], axis=0)
        return compute_class_means(V, y).var(axis=0) / within

    Z = Z - compute_class_means(Z, y).mean(axis=0)
    saturated = Z / np.hypot(1, Z)
    Z = np.where(compute_separation(saturated) > compute_separation(Z), saturated, Z)
    Z = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    n, p = Z.shape
    fitted = Z @ np.linalg.solve(Z.T @ Z + p * np.eye(p), Z.T @ Z)
    raw_means, smoothed_means = (
        m - m.mean(axis=0) for m in (compute_class_means(Z, y), compute_class_means(fitted, y))
    )
    smoothed_means *= (np.linalg.norm(raw_means, axis=1) / np.linalg.norm(smoothed_means, axis=1))[
        :, None
    ]
    means = raw_means + 0.7 * (1 - n / 1000) * (smoothed_means - raw_means)
    shrinkage_intensity = 200 / (200 + n - len(means))
    identity_weight, within = 0.1 + 0.4 * shrinkage_intensity, compute_pooled_covariance(Z, y)
    covariance = (1 - identity_weight) * (
        (1 - shrinkage_intensity) * within + shrinkage_intensity * np.diag(within.diagonal())
    )
    covariance += identity_weight * np.eye(p)
    gaps = np.array([means[a] - means[b] for a in range(len(means)) for b in range(a)])

    def compute_cost(genes):
        inverse = np.linalg.inv(covariance[np.ix_(genes, genes)])
        return ((1 + (gaps[:, genes] @ inverse * gaps[:, genes]).sum(axis=1) / 24) ** -4).sum()

    order = []
    for _ in range(n_genes):
        order.append(min(set(range(p)) - set(order), key=lambda gene: compute_cost([*order, gene])))
    return order


@pytest.mark.parametrize("sizes", [(25, 12), (30, 9, 14, 1), (200, 150, 250)])
def test_gene_order_matches_reference_implementation(sizes):
    rng = np.random.default_rng(1)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(y), 60)) + rng.normal(size=(len(y), 3)) @ rng.normal(size=(3, 60))
    X += rng.normal(size=(len(sizes), 60))[y]
    X[:, ::2] = np.exp(X[:, ::2] / 2)
    expected = compute_reference_order((X - X.mean(axis=0)) / X.std(axis=0), y, 12)
    assert Compact(12).fit(X, y).order_.tolist() == expected


def test_discriminant_converges_to_lda_with_many_samples():
    rng = np.random.default_rng(0)
    y = np.arange(60_000) % 3
    X = (rng.normal(size=(len(y), 4)) + np.eye(4)[y]) @ (np.eye(4) + 0.3) * [1, 5, 0.2, 2] + 7
    weights, intercepts = Discriminant(X, y, 4).solve_coefficients(4)
    head = LinearHead(np.zeros(4), np.zeros(4), weights, intercepts)
    expected = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X[:200])
    np.testing.assert_allclose(head.compute_probabilities(X[:200]), expected, atol=0.02)


def test_woodbury_solution_matches_direct_solution():
    X, y = make_marker_dataset((9, 6, 5), n_genes=300)
    y = np.unique(y, return_inverse=True)[1]
    wide, narrow = (Discriminant(X.to_numpy()[:, :width], y, 2) for width in (300, 100))
    assert wide.covariance is None and narrow.covariance is not None
    for actual, expected in zip(
        wide.solve_coefficients(80), narrow.solve_coefficients(80), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize(("n_classes", "n_genes"), [(3, 50), (12, 3_000), (60, 1_500)])
def test_selects_marker_of_every_class(n_classes, n_genes):
    X, y = make_marker_dataset((10,) * n_classes, n_genes, shift=7)
    model = Compact(n_classes - 1).fit(X.iloc[:, ::-1], y)
    assert sorted(n_genes - 1 - model.order_) == list(range(n_classes - 1))
    marker_mask = model.class_support_[1:, ::-1][:, : n_classes - 1]
    np.testing.assert_array_equal(marker_mask, np.eye(n_classes - 1))
    assert model.class_support_[0].any()


def test_panels_are_nested_and_invariant_to_n_genes_and_thread_count():
    X, y = make_marker_dataset((15, 12, 9), n_genes=5_000, shift=1.5)
    unlimited_search = Compact().search(make_selection_problem(X, y, runtime=Runtime(3)))
    selection = Compact().search(make_selection_problem(X, y, n_genes=7)).select(7)
    np.testing.assert_array_equal(unlimited_search.select(40).genes[:7], selection.genes)
    np.testing.assert_allclose(
        unlimited_search.select(7).head.weights, selection.head.weights, rtol=1e-6
    )


def test_included_genes_come_first_and_condition_the_search():
    X, y = make_marker_dataset((20, 20, 20), n_genes=2_000, shift=5)
    X["g3"] = X["g1"] + 0.1 * X["g3"]
    search = Compact().search(make_selection_problem(X, y, include=np.array([1_500, 2])))
    assert search.select(3).genes.tolist() == [1_500, 2, 1]
    assert search.select(None).genes[:2].tolist() == [1_500, 2]


def test_fixed_panel_may_exceed_1000_genes():
    X, y = make_marker_dataset(n_genes=1_200)
    all_genes = np.arange(1_200)
    selection = Compact().search(make_selection_problem(X, y, include=all_genes)).select(None)
    np.testing.assert_array_equal(selection.genes, all_genes)


def test_compact_warns_when_n_genes_exceeds_1000():
    X, y = make_marker_dataset((2, 1), n_genes=1_100)
    with pytest.warns(GeneselWarning, match="at most 1,000 genes"):
        assert len(Compact(10**9).fit(X, y).order_) <= 1_000


@pytest.mark.parametrize("n_genes", [50, 3_000])
def test_only_first_of_duplicate_genes_is_selected(n_genes):
    X, y = make_marker_dataset(n_genes=n_genes)
    X = X.to_numpy().copy()
    X[:, [7, 20, 33, 49]] = X[:, [0]]
    order = Compact(10).fit(X, y).order_
    assert order[0] == 0 and not {7, 20, 33, 49} & set(order)


def test_auto_size_is_at_most_3_with_one_separating_gene():
    assert len(Compact().fit(*make_marker_dataset((40, 40), n_genes=500, shift=10)).order_) <= 3


@pytest.mark.parametrize("shift", [0.0, 1.5])
def test_confidence_matches_accuracy_on_new_samples(shift):
    gaps = []
    for seed in range(8):
        X, y = make_marker_dataset((330, 330, 330), n_genes=400, shift=shift, seed=seed)
        is_training = np.arange(len(y)) % 11 == 0
        model = Compact(10).fit(X[is_training], y[is_training])
        confidence = model.predict_proba(X[~is_training]).max(axis=1).mean()
        gaps.append(confidence - model.score(X[~is_training], y[~is_training]))
    assert abs(np.mean(gaps)) < 0.05


def test_predictions_are_balanced_with_imbalanced_training_classes():
    model = Compact(1).fit(*make_marker_dataset((400, 40), n_genes=5, shift=1.5))
    X, y = make_marker_dataset((1_000, 1_000), n_genes=5, shift=1.5, seed=1)
    assert 0.4 < (model.predict(X) == "B").mean() < 0.6
    assert balanced_accuracy_score(y, model.predict(X)) > 0.73


def test_risks_of_a_rare_class_are_calibrated():
    mean_risks, slopes = [], []
    for seed in range(10):
        X, y = make_marker_dataset((4_180, 220), n_genes=200, shift=0, seed=seed)
        X, is_case, is_training = X.to_numpy().copy(), y == "B", np.arange(len(y)) % 11 == 0
        X[is_case, :6] += 0.9
        model = Compact().fit(X[is_training], y[is_training])
        risks = compute_risks(model.predict_proba(X[~is_training]), np.array([0.95, 0.05]))[:, 1]
        mean_risks.append(risks.mean())
        regression = LogisticRegression().fit(logit(risks)[:, None], is_case[~is_training])
        slopes.append(regression.coef_.item())
    assert np.mean(mean_risks) == pytest.approx(0.05, abs=0.01)
    assert 0.8 < np.mean(slopes) < 1.25


def test_multinomial_head_matches_scikit_learn():
    X, y = make_marker_dataset((200, 60, 120), n_genes=6, shift=2)
    X, y = X.to_numpy() * [1, 5, 0.2, 2, 1, 1] + 3, np.unique_inverse(y).inverse_indices
    weights, intercepts = fit_multinomial(X, y)
    standardised = X / X.std(axis=0)
    reference = LogisticRegression(alpha=10, class_weight="balanced", tol=1e-10, max_iter=1_000)
    expected = reference.fit(standardised, y).predict_proba(standardised)
    np.testing.assert_allclose(softmax(X @ weights.T + intercepts, axis=1), expected, atol=0.005)


def test_clinical_term_is_not_saturated_or_diluted_by_noise_genes():
    losses = []
    for seed in range(5):
        X, y = make_marker_dataset((1_050, 1_050), n_genes=500, shift=1.2, seed=seed)
        X, is_training = X.to_numpy()[:, ::-1].copy(), np.arange(len(y)) % 21 == 0
        X[0, -1] = 6
        terms = np.array([499])
        training = make_selection_problem(
            X[is_training], y[is_training], include=terms, clinical=terms
        )
        search = Compact().search(training)
        assert len(search.select(1).genes) == 2 <= len(search.select(None).genes)
        selection = search.select(11)
        assert selection.genes[0] == 499 and selection.head.saturation_coefficients[0] == 0
        probabilities = selection.head.compute_probabilities(X[~is_training][:, selection.genes])
        scores = X[~is_training, -1], probabilities[:, 1]
        losses.append(np.subtract(*(roc_auc_score(y[~is_training], score) for score in scores)))
    assert np.mean(losses) < 0.04


def test_probabilities_are_invariant_to_batching_and_pickling():
    X, y = make_marker_dataset((15, 10, 5), n_genes=200, shift=2)
    model = Compact(40).fit(X, y)
    probabilities, copy = model.predict_proba(X), pickle.loads(pickle.dumps(model))
    for row in range(len(X)):
        np.testing.assert_array_equal(copy.predict_proba(X.iloc[[row]])[0], probabilities[row])


@given(
    st.lists(st.integers(1, 4), min_size=2, max_size=4),
    st.sampled_from([1, 2, 30, 1_100]),
    st.sampled_from([None, 1, 500]),
    st.sampled_from([1e-200, 1.0, 1e25]),
    st.booleans(),
)
def test_degenerate_cohorts_give_probabilities(sizes, n_columns, n_genes, unit, grouped):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = (np.random.default_rng(0).random((len(y), n_columns)) < 0.2) * 1.0
    X[:, 0] = y == 0
    X[:, 1:] *= unit
    model = Compact(n_genes, n_jobs=1).fit(X, y, groups=y if grouped else None)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert np.ptp(X[:, model.order_], axis=0).all()
    assert model.class_support_[:, model.order_].any(axis=0).all()


def test_invalid_input_raises_error():
    X, y = make_marker_dataset()
    with pytest.raises(InputError, match="n_genes"):
        Compact(0).fit(X, y)
    training = make_selection_problem(X, y)
    for n_rows, message in (10, "class"), (21, "row"), (0, "class|row"):
        arguments = training.X, training.y, [np.arange(n_rows)], training.include, 3, Runtime()
        with pytest.raises(ValueError, match=message):
            _core.select_compact_sequences(*arguments)
