"""One sample's values against the training classes, and each input's part in its score."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genesel.model.input_profile import CLASS_QUANTILES
from genesel.panel.survival import SurvivalPanel
from genesel.workflows.predict import Prediction

_MAX_INPUTS = 20


class SampleReasons(NamedTuple):
    classes: list[tuple[int, Any]]
    """The code and name of the most probable class and of the runner-up."""
    rows: list[dict[str, Any]]
    """The inputs with the largest absolute contributions."""
    omitted_count: int
    omitted_contribution: float


def tabulate_reasons(prediction: Prediction, index: int) -> SampleReasons:
    """Return the rows of sample `index`. Positions and widths are fractions of a row's range."""
    model, contributions = prediction.model, prediction.contributions.iloc[index]
    order = np.argsort(-contributions.abs().to_numpy(), kind="stable")
    quantiles, values = model.class_expression_, prediction.log_expression.iloc[index]
    names = model.classes_ if quantiles is None else quantiles.index.unique(0)
    codes = [1, 0]  # For survival, the worse outcome comes first.
    if not isinstance(model, SurvivalPanel):
        probabilities = prediction.predictions[[f"p_{name}" for name in names]].iloc[index]
        codes = np.argsort(-probabilities.to_numpy(), kind="stable")[:2].tolist()
    classes = [(code, names[code]) for code in codes]
    max_contribution, rows = contributions.abs().max() or 1, []
    for column in order[:_MAX_INPUTS]:
        name, contribution = contributions.index[column], contributions.iloc[column]
        row = {
            "label": model.model_.symbols.get(name, name),
            "contribution": contribution,
            "width": abs(contribution) / max_contribution,
        }
        if column < len(values):
            row["value"] = values.iloc[column]
            if quantiles is not None:
                row |= _compute_positions(row["value"], quantiles.iloc[:, column], codes)
        rows.append(row)
    omitted = contributions.iloc[order[_MAX_INPUTS:]]
    return SampleReasons(classes, rows, len(omitted), omitted.sum())


def _compute_positions(value: float, quantiles: pd.Series, codes: list[int]) -> dict[str, Any]:
    bands = quantiles.to_numpy(float).reshape(-1, len(CLASS_QUANTILES))[codes]
    low, high = np.fmin.reduce([*bands.flat, value]), np.fmax.reduce([*bands.flat, value])
    span = high - low or 1
    return {"position": (value - low) / span, "bands": np.nan_to_num((bands - low) / span).tolist()}
