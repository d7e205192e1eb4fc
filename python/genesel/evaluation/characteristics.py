"""The table of cohort characteristics by class."""

from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genesel.data.covariates import parse_covariate
from genesel.evaluation.structure.headings import is_identifier
from genesel.utils.errors import InputError

_MAX_UNNAMED_VARIABLES = 8
_MAX_LEVELS = 12


def select_descriptive_columns(sheet: pd.DataFrame) -> pd.DataFrame | None:
    """Return the first columns of `sheet` that are measurements, or have a few levels."""
    columns: dict[str, pd.Series] = {}
    for name in sheet:
        if len(columns) < _MAX_UNNAMED_VARIABLES and not is_identifier(name):
            # No option asked for this column, so an ambiguous number in it must not stop a run.
            with suppress(InputError):
                column = parse_covariate(sheet[name])
                if column.dtype.kind == "f" or 1 < column.nunique() <= _MAX_LEVELS / 2:
                    columns[name] = column
    return pd.DataFrame(columns) if columns else None


def tabulate_characteristics(variables: pd.DataFrame, labels: NDArray[np.generic]) -> pd.DataFrame:
    """Return text: each category's count, and each number's median and quartiles, by class."""
    sizes = pd.Series(labels).value_counts().sort_index()

    def format_counts(is_member: pd.Series) -> pd.Series:
        counts = is_member.groupby(labels).sum()
        return counts.combine(sizes, lambda count, size: f"{count:,} ({count / size:.0%})")

    rows = {("samples", "n"): sizes.map("{:,}".format)}
    for name, column in variables.items():
        if column.dtype.kind == "f":
            rows[name, "median (quartiles)"] = column.groupby(labels).apply(_format_quartiles)
        else:
            levels = column.value_counts().index
            for level in sorted(levels[:_MAX_LEVELS]):
                rows[name, level] = format_counts(column == level)
            if len(levels) > _MAX_LEVELS:
                rows[name, "(other)"] = format_counts(column.isin(levels[_MAX_LEVELS:]))
        if column.isna().any():
            rows[name, "(missing)"] = format_counts(column.isna())
    return pd.DataFrame(rows).T.rename_axis(["variable", "level"])


def _format_quartiles(values: pd.Series) -> str:
    if values.isna().all():
        return "n/a"
    quartiles = values.quantile([0.5, 0.25, 0.75])
    texts = (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" for value in quartiles)
    return "{} ({} to {})".format(*texts)
