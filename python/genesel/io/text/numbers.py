"""Parsing of value cells: decimal marks, missing values and undetected qPCR targets."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from genesel.data.numbers import DECIMAL_SPELLINGS, parse_numbers, parse_spellings
from genesel.io.fork_guard import check_polars_threads
from genesel.utils.arrays import BoolArray, FloatArray
from genesel.utils.errors import InputError
from genesel.utils.validation import MAX_MAGNITUDE

MISSING, NUMBER, TEXT = 0, 1, 2

_MISSING = {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "none", "missing", "-", "--", ".", "?"}
_MISSING |= {"#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_MISSING |= {"nd", "n.d.", "n/d"}
_UNDETECTED = re.compile(
    r"undet(ermined|ected|ectable|\.)?|ud|not[ _]?(detected|amplified)"
    r"|no[ _]?(c[tqp]|amp(lification)?\.?)|[>\u2265]=? ?(3[5-9]|4\d|50)([.,]0+)?"
)
# Wider than `parse_numbers`, so that a malformed number raises instead of becoming annotation.
_NUMBER_LIKE = re.compile(
    rf"[-+\u2212(<>]?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[-)%]?|{_UNDETECTED.pattern}"
)


def classify_cells(cells: Sequence[str]) -> NDArray[np.int8]:
    """Return `MISSING`, `NUMBER` (valid or not) or `TEXT` for each cell."""
    check_polars_threads()
    values = pl.Series(cells, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    failed = np.flatnonzero(np.isnan(values))
    cell_types = np.full(len(values), NUMBER, np.int8)
    cell_types[failed] = [_classify_cell(cells[i]) for i in failed.tolist()]
    return cell_types


def _classify_cell(cell: str) -> int:
    word = cell.strip().lower()
    return MISSING if word in _MISSING else NUMBER if _NUMBER_LIKE.fullmatch(word) else TEXT


def count_numbers_and_texts(cells: Sequence[str]) -> tuple[int, int]:
    counts = np.bincount(classify_cells(cells), minlength=3)
    return int(counts[NUMBER]), int(counts[TEXT])


def parse_plain_rows(
    rows: list[str], width: int, separator: str, decimal_mark: str
) -> FloatArray | None:
    """Return the values of `rows`, or None unless each has `width` cells of plain numbers.

    They are parsed as one column, whose cost is independent of the shape of the table. Infinity,
    which is invalid in a cell, is the sentinel between rows that verifies their width.
    """
    text = f"{separator}inf{separator}".join(["0", *rows, "0"])
    if decimal_mark == ",":
        if "." in text or separator == ",":
            return None
        text = text.replace(",", ".")
    try:
        frame = pl.read_csv(
            text.encode(),
            has_header=False,
            eol_char=separator,
            separator="\n",
            quote_char=None,
            schema={"value": pl.Float64},
            null_values=["NA", "null"] if "A" in text or "u" in text else None,
        )
    except pl.exceptions.PolarsError:
        return None
    column = frame.to_series().to_numpy()[2:-1]
    if len(column) != len(rows) * (width + 1) or (column[width :: width + 1] != np.inf).any():
        return None
    values = column.reshape(len(rows), width + 1)[:, :width].ravel()
    return None if is_out_of_range(values).any() else values


def parse_cells(
    cells: Sequence[str], decimal_mark: str | None
) -> tuple[FloatArray, BoolArray, NDArray[np.int8]]:
    """Return the values of `cells`, the mask of invalid ones, and the `Spelling` of each.

    An undetected target is +inf. A plain number with `decimal_mark` is never ambiguous.
    """
    check_polars_threads()
    column = pl.Series(cells, dtype=pl.String)
    words = column.str.replace(",", ".", literal=True) if decimal_mark == "," else column
    values = words.cast(pl.Float64, strict=False).to_numpy(writable=True)
    spellings = np.zeros(len(values), np.int8)
    if decimal_mark:
        spellings[column.str.contains(decimal_mark, literal=True).to_numpy()] = DECIMAL_SPELLINGS[
            decimal_mark
        ]
    is_pending = np.isnan(values)
    if decimal_mark != ".":
        is_pending |= column.str.contains(".", literal=True).to_numpy()
    pending = np.flatnonzero(is_pending)
    codes, texts = pd.factorize(column.gather(pending).to_numpy())
    values[pending], spellings[pending] = (array[codes] for array in parse_spellings(texts))

    is_invalid = ~(np.abs(values) <= MAX_MAGNITUDE)
    failed = np.flatnonzero(is_invalid)
    codes, texts = pd.factorize(column.gather(failed).to_numpy())
    marks = [text.strip().lower() for text in texts]
    is_undetected = np.array([bool(_UNDETECTED.fullmatch(mark)) for mark in marks], bool)[codes]
    is_missing = np.array([mark in _MISSING for mark in marks], bool)[codes]
    values[failed[is_undetected]] = np.inf
    is_invalid[failed[is_undetected | is_missing]] = False
    return values, is_invalid, spellings


def parse_text_column(cells: Sequence[str], location: str) -> FloatArray | None:
    """Return a text column of a typed table as numbers, or None if it is mostly words."""
    n_numbers, n_texts = count_numbers_and_texts(cells)
    if n_numbers <= n_texts:
        return None
    values, is_invalid, _ = parse_cells(cells, ".")
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InputError(f"{location}, row {row + 1}: {describe_parse_error(cells[row])}")
    return np.where(np.isfinite(values), parse_numbers(cells, location), values)


def is_out_of_range(values: FloatArray) -> BoolArray:
    return (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)


def describe_parse_error(cell: str) -> str:
    quoted = repr(cell.strip()[:40])
    if is_out_of_range(parse_spellings([cell])[0]).any():
        return (
            f"{quoted} is infinite or too large. If the values are logarithms, add a pseudocount "
            "before taking them; otherwise correct the cell or leave it empty."
        )
    return f"{quoted} is not a plain number. Correct the cell, or leave it empty if it is missing."
