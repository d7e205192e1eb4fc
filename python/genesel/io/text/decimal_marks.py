"""The decimal mark of a table, decided from all of its blocks."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from genesel.data.numbers import (
    AMBIGUOUS_SPELLINGS,
    DECIMAL_SPELLINGS,
    detect_grouping,
    parse_spellings,
)
from genesel.io.records import ReadOptions
from genesel.io.text import numbers
from genesel.io.text.stream import TextStream
from genesel.utils.arrays import BoolArray, FloatArray
from genesel.utils.errors import InputError

_EXPECTED_MARKS = {",": ".", ";": ","}
_MARK_NAMES = {".": "point", ",": "comma"}


class DecimalMarkResolver:
    """Records the values such as 1.278, which are read as decimals until the table has ended.

    Every block of values passes through `parse_plain_rows` or `add_spellings`, in order.
    """

    def __init__(self, stream: TextStream) -> None:
        self.stream = stream
        self.decimal_mark: str | None = None
        self._value_count = 0
        # By mark: the offset and mask of each block with ambiguous values, and the first's error.
        self._masks: dict[str, list[tuple[int, BoolArray]]] = {}
        self._errors: dict[str, InputError] = {}

    def add_evidence(self, cells: Sequence[str]) -> None:
        """Set `decimal_mark` if it is unknown and `cells` establish it."""
        if self.decimal_mark is None:
            spellings = parse_spellings(cells)[1]
            counts = {mark: (spellings == code).sum() for mark, code in DECIMAL_SPELLINGS.items()}
            if any(counts.values()):
                self.decimal_mark = max(counts, key=counts.__getitem__)

    def parse_plain_rows(self, rows: list[str], width: int) -> FloatArray | None:
        """Return the values of `rows`, or None if their cells must be parsed one by one."""
        separator, mark, mark_count = self.stream.separator, self.decimal_mark, 0
        if mark is None:
            text = separator.join(rows)
            mark = "," if separator != "," and "," in text else "."
            if mark in text:
                self.add_evidence(text[:1000].split(separator)[:-1] or rows[:1])
                mark_count = 0 if self.decimal_mark else text.count(mark)
        values = numbers.parse_plain_rows(rows, width, separator, self.decimal_mark or mark)
        if values is None:
            return None
        if mark_count:
            # After an ambiguous block, one with a mark in every value needs no search for them.
            mask = np.isfinite(values)
            if mark not in self._masks or mark_count != mask.sum():
                return None
            self._masks[mark].append((self._value_count, mask))
        self._value_count += len(values)
        return values

    def add_spellings(
        self, spellings: NDArray[np.int8], make_error: Callable[[int], InputError]
    ) -> None:
        """Record a block. `make_error` describes the ambiguity of the value at an index."""
        for mark, code in DECIMAL_SPELLINGS.items():
            if (mask := spellings == code).any():
                self.decimal_mark = self.decimal_mark or mark
                if mark != self.decimal_mark:
                    raise make_error(int(mask.argmax()))
        for mark, code in AMBIGUOUS_SPELLINGS.items():
            if (mask := spellings == code).any():
                self._masks.setdefault(mark, []).append((self._value_count, mask))
                self._errors.setdefault(mark, make_error(int(mask.argmax())))
        self._value_count += len(spellings)

    def resolve_values(self, values: FloatArray, options: ReadOptions) -> None:
        """Multiply by 1,000, in place, the `values` whose mark separates thousands."""
        # The numeric cells of a worksheet were formatted with a decimal point.
        known_mark = self.decimal_mark or (self.stream.worksheet and "." in self._masks and ".")
        marks = [mark for mark in self._masks if mark != known_mark]
        for mark in marks:
            mask = np.zeros(len(values), bool)
            for offset, block in self._masks[mark]:
                mask[offset : offset + len(block)] = block
            ambiguous, others = values[mask], values[~mask]
            expected_mark = _EXPECTED_MARKS.get(self.stream.separator)
            others = others[np.isfinite(others)]
            if len(ambiguous) > min(len(others), 20) and not (others >= 100).any():
                expected_mark = mark  # with thousands, some values would be in the hundreds
            decimal_marks = [known_mark] if known_mark else []
            is_grouped = detect_grouping(mark, ambiguous, others, decimal_marks, expected_mark)
            if is_grouped is None or len(marks) > 1:
                raise self._errors[mark]
            if is_grouped:
                values[mask] = np.rint(1000 * ambiguous)
            if is_grouped or mark == ",":
                role = "a thousands separator" if is_grouped else "a decimal mark"
                message = f"read the {_MARK_NAMES[mark]} in numbers such as 1{mark}234 as {role}."
                options.add_note(message, self.stream.name)
