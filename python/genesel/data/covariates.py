"""Parsing a sample sheet column as numbers or as categories."""

from functools import lru_cache

import numpy as np
import pandas as pd

from genesel.data.labels import normalise_label
from genesel.data.numbers import parse_numbers

_MAX_NUMERIC_CATEGORIES = 5
_MAX_MISSING_VALUE_TOKENS = 5
_MISSING_KEYS = ("", "na", "n/a", "nan", "#n/a", "?", "unknown", "not available", "[not available]")

# Every fold and panel size reads the same columns.
_parse_column = lru_cache(maxsize=64)(parse_numbers)


def parse_categories(column: pd.Series) -> pd.Series:
    """Return text with one spelling for each level, and NaN where a value is missing."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    keys = pd.Series([normalise_label(value) for value in values], dtype=object)
    spellings = pd.Series([str(value).strip() for value in values]).groupby(keys).transform("first")
    levels = spellings.mask(keys.isin(_MISSING_KEYS)).iloc[codes]
    return levels.set_axis(column.index).rename(column.name)


def parse_number_column(column: pd.Series) -> pd.Series:
    """Return finite numbers, with NaN for any other value."""
    if column.dtype.kind in "fiu":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _parse_column(tuple(map(str, column.tolist())), f"The column {str(column.name)!r}")
    return pd.Series(values, column.index, name=column.name).where(np.isfinite)


def parse_covariate(column: pd.Series) -> pd.Series:
    """Return numbers, with NaN for a few tokens such as "unknown", or else categories."""
    numbers = parse_number_column(column)
    is_numeric = (
        column[numbers.isna()].nunique() <= _MAX_MISSING_VALUE_TOKENS
        and numbers.nunique() > _MAX_NUMERIC_CATEGORIES
    )
    return numbers if is_numeric else parse_categories(column)
