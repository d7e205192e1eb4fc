"""Batches and covariates: their parsing, and their association with classes and genes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from genesel.data.covariates import parse_categories, parse_covariate
from genesel.data.frames import convert_to_pandas
from genesel.data.matrix import ExpressionMatrix
from genesel.evaluation.metrics.classification import PooledClassPredictions
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic

MISSING_CATEGORY = "(missing)"
_MAX_P_VALUE, _MIN_STRENGTH = 0.05, 0.2
_MIN_R_SQUARED = 0.1


def parse_batch(batch: Any, matrix: ExpressionMatrix) -> pd.Series | None:
    if batch is None:
        return None
    column = pd.DataFrame(matrix.align_to_samples(batch, "batch")).iloc[:, 0]
    levels = parse_categories(column.reset_index(drop=True)).fillna(MISSING_CATEGORY)
    return levels.rename(str(column.name or "batch"))


def parse_covariates(covariates: Any, matrix: ExpressionMatrix) -> pd.DataFrame | None:
    if covariates is None:
        return None
    table = matrix.align_to_samples(pd.DataFrame(convert_to_pandas(covariates)), "covariates")
    return _fill_missing_categories(
        pd.DataFrame({str(k): parse_covariate(v) for k, v in table.reset_index(drop=True).items()})
    )


def _fill_missing_categories(table: pd.DataFrame) -> pd.DataFrame:
    return table.fillna({k: MISSING_CATEGORY for k, v in table.items() if v.dtype.kind != "f"})


def describe_missing_values(clinical: pd.DataFrame) -> Iterator[Diagnostic]:
    counts = {name: parse_covariate(column).isna().sum() for name, column in clinical.items()}
    if listed := ", ".join(f"{count:,} of {name!r}" for name, count in counts.items() if count):
        yield Diagnostic(
            f"Clinical values are missing ({listed}). A missing value, or a category that a "
            "training set lacks, gets the training mean."
        )


def join_factors(*parts: pd.Series | pd.DataFrame | None) -> pd.DataFrame | None:
    """Return the columns of `parts`, each name once, or None if there are none."""
    if all(part is None for part in parts):
        return None
    factors = pd.concat(parts, axis=1)
    return factors.loc[:, ~factors.columns.duplicated()]


def encode_levels(column: pd.Series) -> IntArray:
    """Return codes from 0 in order of appearance, and -1 for a missing value."""
    return np.asarray(pd.factorize(column)[0], np.int64)


def build_design_matrix(covariates: pd.DataFrame) -> FloatArray:
    """Return the numeric columns, with NaN where missing, and an indicator for each category."""
    return pd.get_dummies(covariates).to_numpy(dtype=np.float64)


def tabulate_associations(
    factors: pd.DataFrame, y: IntArray, groups: IntArray | None
) -> pd.DataFrame:
    """Test each factor against class. A group counts once for each class that it contains."""
    if groups is not None:
        is_first = ~pd.DataFrame({"group": groups, "y": y}).duplicated().to_numpy()
        factors, y = factors[is_first], y[is_first]
    table = pd.DataFrame(
        [_test_association(factor, y) for _, factor in factors.items()],
        factors.columns.rename("factor"),
        ["strength", "p_value"],
    )
    is_significant = table["p_value"] < _MAX_P_VALUE
    return table.assign(confounded=is_significant & (table["strength"] >= _MIN_STRENGTH))


def _test_association(factor: pd.Series, y: IntArray) -> tuple[float, float]:
    """Return an effect size from 0 to 1 and a p-value.

    Numbers get the Kruskal-Wallis test; categories get Cramér's V and the chi-squared test.
    """
    is_known = factor.notna().to_numpy()
    values, y = factor.to_numpy()[is_known], y[is_known]
    if len(set(values)) < 2 or len(set(y)) < 2:
        return 0.0, 1.0
    if factor.dtype.kind == "f":
        statistic, p_value = scipy.stats.kruskal(*(values[y == code] for code in set(y)))
        return np.sqrt(statistic / (len(values) - 1)), p_value
    table = pd.crosstab(values, y)
    return scipy.stats.contingency.association(table), scipy.stats.chi2_contingency(table).pvalue


def tabulate_strata(factors: pd.DataFrame, pooled: PooledClassPredictions) -> pd.DataFrame:
    """Return balanced accuracy within each category, or each tertile of a numeric factor."""
    rows = []
    for name, factor in factors.iloc[pooled.rows].items():
        if factor.dtype.kind == "f":
            factor = pd.qcut(factor, 3, precision=1, duplicates="drop")
        codes, categories = pd.factorize(factor, sort=True)
        for code, category in enumerate(categories):
            y = pooled.y[codes == code]
            accuracy = pooled.compute_subset_accuracy(codes == code)
            rows.append((name, str(category), len(y), len(np.unique(y)), *accuracy))
    columns = ["factor", "level", "n", "n_classes", "estimate", "low", "high"]
    return pd.DataFrame(rows, columns=columns).set_index(["factor", "level"])


def list_explanatory_factors(z_scores: FloatArray, y: IntArray, factors: pd.DataFrame) -> list[str]:
    """Name, for each gene, the factors whose adjusted R² is at least that of the class."""
    class_r_squared = _compute_adjusted_r_squared(z_scores, np.eye(y.max() + 1)[y])
    thresholds = np.maximum(class_r_squared, _MIN_R_SQUARED) - 1e-9
    r_squared = np.column_stack(
        [_compute_adjusted_r_squared(z_scores, build_design_matrix(factors[[f]])) for f in factors]
    )
    return ["; ".join(factors.columns[mask]) for mask in r_squared >= thresholds[:, None]]


def _compute_adjusted_r_squared(z_scores: FloatArray, design: FloatArray) -> FloatArray:
    centred = np.nan_to_num(design - np.nanmean(design, axis=0))
    coefficients, _, rank, _ = np.linalg.lstsq(centred, z_scores)
    if rank >= (degrees_of_freedom := len(z_scores) - 1):
        return np.zeros(z_scores.shape[1])
    residual_variances = ((z_scores - centred @ coefficients) ** 2).mean(axis=0)
    return 1 - residual_variances * degrees_of_freedom / (degrees_of_freedom - rank)
