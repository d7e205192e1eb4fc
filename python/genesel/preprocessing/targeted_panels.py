"""The test that keeps normalisation from removing the signal of a small targeted panel."""

import numpy as np

from genesel import _core
from genesel.preprocessing.statistics import (
    compute_p_values,
    compute_row_means,
    compute_stratum_means,
)
from genesel.utils.arrays import FloatArray, IntArray

# With fewer genes, a sample's level cannot be told from markers that change together.
MIN_NORMALISED_GENES = 30
MAX_TARGETED_GENES = 200


def is_signal_removed(raw: FloatArray, normalised: FloatArray, strata: IntArray) -> bool:
    """Whether normalising both creates effects in unaffected genes and brings classes closer.

    Removing a difference in brightness does the second alone, since that affects every gene.
    """
    raw, normalised = (
        np.nan_to_num(values - compute_row_means(values.T)) for values in (raw, normalised)
    )
    raw_p_values = compute_p_values(raw, strata)
    is_created = compute_p_values(normalised, strata) < np.minimum(raw_p_values, 0.01)
    if is_created.mean() < 0.05:
        return False
    raw_distances = _compute_class_distances(raw, strata)
    return bool((_compute_class_distances(normalised, strata) < 0.7 * raw_distances).any())


def _compute_class_distances(values: FloatArray, strata: IntArray) -> FloatArray:
    """Return classes x classes squared Mahalanobis distances, with shrunken correlations."""
    values = values / np.maximum(values.std(axis=0), 1e-9)
    means = np.nan_to_num(compute_stratum_means(values, strata))
    residuals = values - means[strata]
    degrees_of_freedom = max(len(values) - len(means), 1)
    covariance = residuals.T @ residuals / degrees_of_freedom
    shrinkage = 1 / (1 + degrees_of_freedom / _core.PRIOR_DEGREES_OF_FREEDOM)
    ridge = (covariance.diagonal() + covariance.diagonal().mean()) / 2 + 1e-3
    products = means @ np.linalg.solve(
        (1 - shrinkage) * covariance + np.diag(shrinkage * ridge), means.T
    )
    return np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
