"""No input causes a panic, a NumPy warning or a silent NaN."""

import traceback
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genesel
from genesel import GenePanel, InputError
from genesel.methods.registry import METHODS

EXTREME_VALUES = [0.0, 1.0, -1.0, 1e-320, 1e-160, 1e29, -1e29, 1e308, np.nan, np.inf, -np.inf]


@st.composite
def generate_degenerate_cohorts(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    n_samples = draw(st.sampled_from([12, 6, 4, 3, 2, 1, 0]))
    X = rng.normal(size=(n_samples, draw(st.sampled_from([6, 60, 2, 1, 0]))))
    X *= draw(st.sampled_from([1, 1e3, 1e28, 1e200, 1e-200, 1e-320, 0]))
    if draw(st.booleans()):
        X = np.abs(X).round()
    if X.size:
        X[rng.random(X.shape) < draw(st.sampled_from([0, 0.1, 0.9]))] = draw(
            st.sampled_from(EXTREME_VALUES)
        )
        if draw(st.booleans()):
            X = X[rng.integers(len(X), size=len(X))][:, rng.integers(X.shape[1], size=X.shape[1])]
    return X, np.arange(n_samples) % draw(st.sampled_from([2, 3, 1]))


def wrap_classifier(model):
    return lambda X, y: model.fit(X, y).predict_proba(X)


CALLS = {
    "enet_path": lambda X, y: genesel.enet_path(X, y)[0],
    "svm_grid": lambda X, y: genesel.svm_grid(X, y, [0.1, 100], [1e-3, 1], 2),
    "iic_scores": genesel.iic_scores,
    "gcs_scores": genesel.gcs_scores,
    "ner_score": lambda X, y: genesel.ner_score(y, y[::-1]),
    "evaluate": lambda X, y: genesel.evaluate(genesel.GenePanel(), X, y, repeats=1).metrics,
    "EPSVM": wrap_classifier(genesel.EPSVM()),
    "Compact": wrap_classifier(genesel.Compact()),
    "ELMClassifier": wrap_classifier(genesel.ELMClassifier()),
    "ClassSpecificClassifier": wrap_classifier(
        genesel.ClassSpecificClassifier(genesel.FTest(n_genes=2), genesel.ELMClassifier())
    ),
    **{
        name: getattr(genesel, name)().fit_transform
        for name in ("ElasticNetSelector", "FTest", "ReliefF", "SVMRFE", "SwarmSelector")
    },
}
PANELS = [{"method": method} for method in METHODS] + [
    {"rank": True},
    {"reference_genes": "auto"},
    {"positive": 1, "specificity": 0.9},
    *({"scale": scale} for scale in ("counts", "linear", "log", "ct")),
]


def is_validation_error(error):
    """Whether genesel or scikit-learn's input validation raised `error` deliberately."""
    source = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    return isinstance(error, InputError) or source.parts[-3:-1] == ("sklearn", "utils")


@pytest.mark.parametrize("name", CALLS)
def test_output_is_finite_or_input_is_rejected(name):
    outputs = []

    @settings(max_examples=60)
    @given(generate_degenerate_cohorts())
    def check_output(cohort):
        try:
            outputs.append(np.asarray(CALLS[name](*cohort)))
        except ValueError as error:
            assert is_validation_error(error), error
        else:
            assert np.isfinite(outputs[-1]).all()

    check_output()
    assert outputs, "every input was rejected"


@pytest.mark.parametrize("options", PANELS, ids=str)
@settings(max_examples=60)
@given(cohort=generate_degenerate_cohorts())
def test_saved_model_loads_or_input_is_rejected(options, cohort, tmp_path):
    try:
        GenePanel(**options).fit(*cohort).save(tmp_path / "model")
        result = genesel.predict(genesel.load(tmp_path / "model"), cohort[0])
    except InputError as error:
        assert "corrupt" not in str(error)
    except ValueError:
        assert not cohort[0].size
    else:
        assert np.isfinite(result.predictions.filter(like="p_")).all(axis=None)
