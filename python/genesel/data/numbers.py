"""The rule that converts text to numbers, for expression values and sample sheets alike."""

import math
import re
from collections.abc import Collection, Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from genesel.utils.arrays import FloatArray
from genesel.utils.errors import InputError


class Spelling(IntEnum):
    """What the text of one number shows about the decimal mark."""

    UNMARKED = 0
    POINT = 1  # 2.5 or 1,000,000
    COMMA = 2  # 2,5 or 1.000.000
    AMBIGUOUS_POINT = 3  # 1.200
    AMBIGUOUS_COMMA = 4  # 1,200


DECIMAL_SPELLINGS = {".": Spelling.POINT, ",": Spelling.COMMA}
AMBIGUOUS_SPELLINGS = {".": Spelling.AMBIGUOUS_POINT, ",": Spelling.AMBIGUOUS_COMMA}

_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_SPACED = re.compile(r"[-+]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d+)?")
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<separator>[.,])(\d\d(?P=separator))*\d{3}((?P=separator)\d{3})*"
    r"((?!(?P=separator))[.,]\d+)?"
)
_SPACES = re.compile(r"[\s'\u2019]")
# Full-width characters and the minus sign. NFKC would also turn an exponent into a digit.
_ASCII_FORMS = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}
# One decimal fraction in ten loses its last digit as a trailing zero, and 0.9^50 is 0.005.
_MIN_GROUPED_COUNT = 50


def parse_numbers(texts: Iterable[str], name: str = "The column") -> FloatArray:
    """Return the number in each of `texts`, or NaN where there is none. "inf" is a number.

    Whether 1,200 is 1200 or 1.2 is decided from all `texts`; if they do not show it, the error
    refers to them by `name`.
    """
    texts = list(texts)
    values, spellings = parse_spellings(texts)
    decimal_marks = [mark for mark, code in DECIMAL_SPELLINGS.items() if code in spellings]
    others = values[spellings < Spelling.AMBIGUOUS_POINT]
    masks = {mark: spellings == code for mark, code in AMBIGUOUS_SPELLINGS.items()}
    masks = {mark: mask for mark, mask in masks.items() if mask.any()}
    for mark, mask in masks.items():
        is_grouped = detect_grouping(mark, values[mask], others, decimal_marks)
        if is_grouped is None or (len(masks) > 1 and not decimal_marks):
            raise InputError(f"{name}: {describe_ambiguity(texts[mask.argmax()])}")
        if is_grouped:
            values[mask] = np.rint(1000 * values[mask])
    return values


def parse_spellings(texts: Iterable[str]) -> tuple[FloatArray, NDArray[np.int8]]:
    """Return each number, read alone, and its `Spelling`. An ambiguous mark is read as decimal."""
    pairs = np.array(list(map(_parse_number, texts)), np.float64).reshape(-1, 2)
    return pairs[:, 0].copy(), pairs[:, 1].astype(np.int8)


def detect_grouping(
    mark: str,
    ambiguous: FloatArray,
    others: FloatArray,
    decimal_marks: Collection[str],
    expected_mark: str | None = None,
) -> bool | None:
    """Return whether `mark` separates thousands in the `ambiguous` values, or None if unknown.

    `others` are the remaining values, `decimal_marks` the marks that their spellings establish,
    and `expected_mark` the decimal mark that the file's separator suggests.
    """
    if len(decimal_marks) > 1:
        return None
    if mark in decimal_marks:
        return False
    # Numbers over 1,000 are accompanied by some in the hundreds. 999 is a code for no value.
    large = others[((others >= 100) | (others <= -100)) & (others != 999) & np.isfinite(others)]
    if decimal_marks:
        return True if large.size else None
    if large.size and np.abs(large).max() < 1000 * np.abs(ambiguous).min():
        min_count = 3 if mark == "," != expected_mark else _MIN_GROUPED_COUNT
        if len(ambiguous) >= min_count and len(np.unique(large)) >= 3:
            return True
        return False if mark == expected_mark else None
    return False if mark == (expected_mark or ".") else None


def describe_ambiguity(text: str) -> str:
    return (
        f"the point or comma in {text.strip()[:40]!r} could mark decimals or thousands. "
        "Write the numbers with one decimal mark and no thousands separators."
    )


def _parse_number(text: str) -> tuple[float, int]:
    text = text.strip() if text.isascii() else text.strip().translate(_ASCII_FORMS)
    if match := _AMBIGUOUS.fullmatch(text):
        return float(text.replace(",", ".")), AMBIGUOUS_SPELLINGS[match[1]]
    spelling = Spelling.POINT if "." in text else Spelling.COMMA if "," in text else 0
    if match := _GROUPED.fullmatch(text):
        spelling = Spelling.POINT if match["separator"] == "," else Spelling.COMMA
        text = text.replace(match["separator"], "")
    elif _SPACED.fullmatch(text):
        text = _SPACES.sub("", text)
    try:
        if "_" not in text:  # float() reads the id 1_2 as 12
            return float(text.replace(",", ".")), spelling
    except ValueError:
        pass
    return math.nan, Spelling.UNMARKED
