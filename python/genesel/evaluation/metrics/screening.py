"""Metrics of a panel that is used as a screening test for one class."""

import numpy as np
import pandas as pd

from genesel.evaluation.metrics.intervals import Interval, tabulate_intervals


def tabulate_screening(rates: dict[str, Interval], prevalence: float | None) -> pd.DataFrame:
    """Return sensitivity and specificity, with the predictive values if `prevalence` is set.

    The bounds of a predictive value use the bounds of both rates, so they are conservative.
    """
    if prevalence is not None:
        true_positives = prevalence * np.array(rates["sensitivity"])
        true_negatives = (1 - prevalence) * np.array(rates["specificity"])
        with np.errstate(invalid="ignore"):
            positive_value = true_positives / (true_positives + 1 - prevalence - true_negatives)
            negative_value = true_negatives / (true_negatives + prevalence - true_positives)
        rates = rates | {
            "positive_predictive_value": Interval(*positive_value),
            "negative_predictive_value": Interval(*negative_value),
        }
    return tabulate_intervals(rates, "metric")
