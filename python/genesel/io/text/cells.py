"""Normalisation of text cells, and predicates on rows and columns of them."""

import re
import unicodedata
from collections.abc import Sequence

from genesel.io.write import unescape_formula

_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
# Data portals write these where a value was not collected.
_PLACEHOLDERS = ["Not Available", "Not Applicable", "Not Evaluated", "Not Reported", "Unknown"]
_PLACEHOLDERS += ["Discrepancy", "Pending", "Completed"]
# "None", "null" and "n/a" are excluded: studies use them as class names.
MISSING_LABELS = frozenset(
    ["", "NA", "NaN", "nan", "<NA>", "#N/A", "--", "-666"]
    + [f"[{form}]" for text in _PLACEHOLDERS for form in (text, text.lower(), text.upper())]
)


def clean_cell(cell: str) -> str:
    """Remove outer whitespace, invisible characters and formula escaping from `cell`."""
    if not (cell.isascii() and cell.isprintable()):
        cell = " ".join(_UNPRINTABLE.sub("", unicodedata.normalize("NFC", cell)).split())
    return unescape_formula(cell.strip())


def clean_cells(cells: list[str]) -> list[str]:
    """Apply `clean_cell` to each of `cells`. One test on their joined text usually suffices."""
    text = f"|{'|'.join(cells)}|"
    is_clean = text.isascii() and text.isprintable()
    is_clean = is_clean and not any(edge in text for edge in (" |", "| ", "|'"))
    return cells if is_clean else list(map(clean_cell, cells))


def format_cell(value: object) -> str:
    """Convert a typed cell to text: 1.0 is "1", and NaN and None are empty."""
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value)


def count_filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell and not cell.isspace())


def fill_merged_cells(cells: list[str]) -> list[str]:
    """Repeat each cell over the empty ones after it, which is how merged cells are exported."""
    filled = cells[:1]
    for cell in cells[1:]:
        filled.append(cell if cell.strip() else filled[-1])
    return filled


def trim_trailing_blanks(cells: list[str]) -> list[str]:
    return cells[: next((j for j in range(len(cells), 0, -1) if cells[j - 1].strip()), 0)]


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def is_comment(cells: list[str]) -> bool:
    return bool(cells) and cells[0].startswith(("#", "```"))


def is_serial_index(cells: Sequence[str]) -> bool:
    """Return whether `cells` are the consecutive integers from 0 or from 1."""
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


def is_short_header(header: list[str], body: list[list[str]]) -> bool:
    """Return whether `header` omits the heading of the row names, as R's write.table does."""
    is_shorter = all(len(cells) == len(header) + 1 for cells in body)
    return is_shorter and any(cells[-1].strip() for cells in body)


def pad_short_header(header: list[str], body: list[list[str]]) -> list[str]:
    return ["", *header] if is_short_header(header, body) else header
