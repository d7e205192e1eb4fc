"""Writing of tables that are safe to open in a spreadsheet."""

import os
import re

import pandas as pd

# Leading apostrophes also match, so that removing one always restores the original.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], separator: str = "\t") -> None:
    """Write `frame` as UTF-8 text without its index, with every formula escaped."""
    escaped = frame.set_axis([escape_formula(name) for name in frame.columns], axis=1)
    for j, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            escaped.isetitem(j, frame.iloc[:, j].astype(object).map(escape_formula).array)
    escaped.to_csv(path, sep=separator, index=False, encoding="utf-8", lineterminator="\n")


def escape_formula(cell: object) -> object:
    """Prefix `cell` with an apostrophe if it is text that a spreadsheet would evaluate."""
    if not isinstance(cell, str):
        return cell
    # The CSV writer does not quote a lone carriage return, which would start a new row.
    cell = cell.replace("\r", " ")
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
