import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

from genesel.methods.panel_size import compute_brier_score, select_panel_size

SIZES = 2 ** np.arange(10)


def test_brier_score_weights_classes_equally():
    y = np.repeat([0, 1, 2], [12, 5, 3])
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), 20)
    expected = brier_score_loss(y, probabilities, sample_weight=1 / np.bincount(y)[y])
    assert compute_brier_score(probabilities, y) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("penalty", "excess_penalty", "expected"), [(0.001, 0, 512), (0.03, 0, 1), (0.001, 0.03, 16)]
)
def test_size_doubles_while_gain_exceeds_penalty(penalty, excess_penalty, expected):
    scores = 0.3 - 0.01 * np.log2(SIZES)
    penalties = {"penalty_per_doubling": penalty, "excess_penalty_per_doubling": excess_penalty}
    assert select_panel_size(SIZES, scores, 10**12, 16, **penalties) == expected


def test_flat_curve_of_few_samples_gives_prior_size():
    assert select_panel_size(SIZES, np.full(10, 0.5), 30, 16) == 16
