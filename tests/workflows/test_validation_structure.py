from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genesel import GenePanel, adapt, predict
from support.datasets import make_cohort, make_marker_dataset

INDICES = np.arange(80)


@pytest.fixture(scope="module")
def model():
    return GenePanel(n_genes=1).fit(*make_marker_dataset((20, 20), 200))


@pytest.fixture
def confounded():
    """Return samples whose marker follows the batch alone, as do 90% of the classes."""
    X, y = make_marker_dataset((40, 40), 200, shift=0, seed=1)
    batch = pd.Series((INDICES >= 40) ^ (INDICES % 10 == 0), X.index, name="plate")
    X["g1"] += 4 * batch
    return X, y, batch


def test_validation_is_scored_within_a_given_or_inferred_batch(model, confounded):
    X, y, batch = confounded
    y = y.mask(INDICES == 1)
    cohort = make_cohort(X, y, plate=batch)
    joined = replace(make_cohort(X, y), cohorts=batch)
    plain = predict(model, cohort, y, batch="none")
    assert plain.validation.headline["estimate"] > 0.8
    given = predict(model, X, y, batch=batch.iloc[::-1])
    assert given.validation.headline["estimate"] < 0.6
    pd.testing.assert_frame_equal(given.predictions, plain.predictions)
    for inferred in (predict(model, cohort, y), predict(model, joined, y)):
        pd.testing.assert_frame_equal(inferred.validation.metrics, given.validation.metrics)
        assert any("'plate' was taken as the batch" in note for note in inferred.notes)


def test_covariates_are_tested_against_class_and_leave_the_metrics(model, confounded):
    X, y, batch = confounded
    covariates = pd.DataFrame({"smoker": batch, "sex": INDICES % 2})
    validation = predict(model, X, y, covariates=covariates).validation
    assert validation.confounding["confounded"].to_dict() == {"smoker": True, "sex": False}
    assert validation.strata.loc["smoker", "estimate"].max() < 0.6
    pd.testing.assert_frame_equal(validation.metrics, predict(model, X, y).validation.metrics)


def test_inferred_replicates_count_once_in_the_intervals(model):
    X, y = make_marker_dataset((40, 40), 200, shift=3, seed=1)
    X += np.random.default_rng(2).normal(size=(20, 200))[INDICES // 4]
    X.index = y.index = [f"P{i // 4}_{'abcd'[i % 4]}" for i in INDICES]
    inferred, given, plain = (
        predict(model, X, y, groups).validation.headline for groups in (None, INDICES // 4, "none")
    )
    pd.testing.assert_series_equal(inferred, given)
    assert inferred["low"] < plain["low"]


def test_imputed_and_extreme_clinical_values_are_reported():
    X, y = make_marker_dataset((40, 40))
    clinical = pd.DataFrame({"age": 30.0 + INDICES % 40, "sex": ["F", "M"] * 40}, X.index)
    model = GenePanel(n_genes=1).fit(X, y, clinical=clinical)

    def list_cautions():
        cautions = predict(model, X, clinical=clinical).cautions
        return [caution for caution in cautions if caution.startswith(("'age'", "'sex'"))]

    assert not list_cautions()
    clinical.iloc[0, 0], clinical.iloc[1, 0], clinical.iloc[2, 1] = np.nan, 18_000, "2"
    missing, extreme, unseen = list_cautions()
    assert "missing" in missing and missing.endswith(f"{X.index[0]!r}.")
    assert "unit" in extreme and extreme.endswith(f"{X.index[1]!r}.")
    assert "category" in unseen and unseen.endswith(f"{X.index[2]!r}.")


def test_adapt_takes_a_series_of_only_the_labelled_samples(model):
    X, y = make_marker_dataset((10, 10), 200, seed=1)
    labels = y.iloc[[19, 0, 11, 1]]
    expected = adapt(model, X, labels.reindex(X.index)).predict_proba(X)
    np.testing.assert_array_equal(adapt(model, X, labels).predict_proba(X), expected)


def test_verdict_on_a_few_correct_samples_blames_their_number(model):
    prediction = predict(model, *make_marker_dataset((2, 2), 200, seed=1))
    assert prediction.validation.metrics.loc["auc", "estimate"] == 1
    assert prediction.verdict.startswith("Too few samples")
