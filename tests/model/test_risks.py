import numpy as np
import pytest

from genesel import GenePanel, InputError, predict
from genesel.model.risks import resolve_prevalence
from support.datasets import make_marker_dataset

CLASSES, TRAINING = np.array(["A", "B", "C"]), np.array([0.6, 0.3, 0.1])


@pytest.mark.parametrize(
    ("prevalence", "expected"),
    [(None, TRAINING), (0.4, [0.4, 0.2, 0.4]), ({"a": 0.2, "B": 0.3, "C": 0.5}, [0.2, 0.3, 0.5])],
)
def test_unnamed_classes_keep_their_training_ratio(prevalence, expected):
    np.testing.assert_allclose(resolve_prevalence(prevalence, CLASSES, TRAINING, 2), expected)


@pytest.mark.parametrize(
    ("prevalence", "message"),
    [
        (0.1, "which class"),
        ({"Z": 0.1}, "'Z'"),
        ({"A": 0.7, "B": 0.4}, "1.1"),
        ({"A": 5}, "between"),
    ],
)
def test_invalid_prevalence_raises_input_error(prevalence, message):
    with pytest.raises(InputError, match=message):
        resolve_prevalence(prevalence, CLASSES, TRAINING, None)


def test_risks_follow_bayes_rule_at_the_stated_prevalence():
    model = GenePanel(n_genes=1).fit(*make_marker_dataset((950, 50), 10, shift=1.5))
    X, _ = make_marker_dataset((1900, 100), 10, shift=1.5, seed=1)
    assert predict(model, X).predictions["risk_B"].mean() == pytest.approx(0.05, abs=0.02)
    table = predict(model, X, prevalence={"B": 0.3}).predictions
    odds = table["p_B"] / table["p_A"] * 0.3 / 0.7
    np.testing.assert_allclose(table["risk_B"], odds / (1 + odds))
