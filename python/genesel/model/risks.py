"""Risks: probabilities at equal class proportions, reweighted to a prevalence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genesel.data.identifiers import find_heading
from genesel.utils.arrays import FloatArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.validation import check_fraction

type Prevalence = float | Mapping[Any, float] | pd.Series | None


def resolve_prevalence(
    prevalence: Prevalence,
    classes: NDArray[Any],
    training_proportions: FloatArray,
    positive: int | None,
) -> FloatArray:
    """Return each class's proportion. Unnamed classes divide the rest as they did in training."""
    parameter, names = Parameter("prevalence"), [str(name) for name in classes]
    proportions = np.full(len(classes), np.nan)
    if isinstance(prevalence, Mapping | pd.Series):
        for name, value in prevalence.items():
            if (match := find_heading(str(name), names)) is None:
                raise InputError(
                    t"{parameter} names {name!r}, which is not among {format_name_list(names, 20)}."
                )
            proportions[names.index(match)] = check_fraction("prevalence", value)
    elif prevalence is not None:
        check_fraction("prevalence", prevalence)
        if positive is None:
            raise InputError(
                t"{Parameter('prevalence', prevalence)} does not say which class it is of, and the "
                t"model has no {Parameter('positive')} class. Name the class, as in "
                t"{Parameter('prevalence', {names[-1]: prevalence})}."
            )
        proportions[positive] = prevalence
    is_unnamed, remainder = np.isnan(proportions), 1 - np.nansum(proportions)
    if remainder <= 0 if is_unnamed.any() else abs(remainder) > 0.02:
        raise InputError(
            t"The proportions in {parameter} sum to {1 - remainder:g}; those of all classes "
            t"must sum to 1."
        )
    unnamed = training_proportions[is_unnamed]
    proportions[is_unnamed] = remainder * unnamed / unnamed.sum()
    return proportions / proportions.sum()


def compute_risks(probabilities: FloatArray, proportions: FloatArray) -> FloatArray:
    """Apply Bayes' rule to probabilities at equal class proportions."""
    joint = probabilities * proportions
    return joint / joint.sum(axis=1, keepdims=True)
