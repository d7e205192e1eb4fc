from itertools import count

import numpy as np
import pytest
import sklearn
from sklearn.naive_bayes import GaussianNB

from genesel import evaluate
from genesel.data.matrix import ExpressionMatrix
from genesel.evaluation import executor
from support.datasets import make_marker_dataset


def test_sklearn_configuration_reaches_worker_threads():
    class RecordingClassifier(GaussianNB):
        def fit(self, X, y):
            outputs.append(sklearn.get_config()["transform_output"])
            return super().fit(X, y)

    outputs = []
    with sklearn.config_context(transform_output="pandas"):
        evaluate(RecordingClassifier(), *make_marker_dataset(), repeats=1, n_jobs=2)
    assert outputs == ["pandas"] * 5


@pytest.mark.parametrize(("available_bytes", "expected"), [(-1, 1), (8_000, 1), (24_000, 3)])
def test_available_memory_limits_concurrent_fits(available_bytes, expected, monkeypatch):
    monkeypatch.setattr(executor, "get_available_bytes", lambda: available_bytes)
    matrix = ExpressionMatrix.from_input(np.zeros((10, 100)))
    assert executor._compute_max_workers(matrix) == expected


@pytest.mark.parametrize(
    ("seconds_per_fit", "progress", "expected"),
    [
        (60, True, "Finished 1 of 15 fits; about 14 minutes remain.\n"),
        (3600, True, "Finished 1 of 15 fits; about 14 hours remain.\n"),
        (2, True, ""),
        (60, False, ""),
    ],
)
def test_long_remaining_time_is_reported_once(
    seconds_per_fit, progress, expected, monkeypatch, capsys
):
    monkeypatch.setattr(executor, "monotonic", count(0, seconds_per_fit).__next__)
    evaluate(GaussianNB(), *make_marker_dataset(), n_jobs=1, progress=progress)
    assert capsys.readouterr().err == expected
