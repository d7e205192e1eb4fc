"""Conversion of the arrays and frames that binary formats store."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genesel.io.headings import make_unique
from genesel.io.memory_limits import check_matrix_size
from genesel.io.records import Fields
from genesel.io.text.cells import clean_cell, clean_cells, format_cell
from genesel.utils.arrays import FloatArray


def densify_values(array: Any, source: str) -> FloatArray:
    """Return a samples x genes `array` as float64 in Fortran order."""
    check_matrix_size(array.shape[0], array.shape[1], source)
    if not hasattr(array, "toarray"):
        return np.asfortranarray(array, np.float64)
    if hasattr(array, "check_format"):
        array.check_format()  # an index out of bounds would corrupt memory
    return array.astype(np.float64, copy=False).toarray(order="F")


def convert_to_fields(frame: pd.DataFrame) -> Fields:
    headings = make_unique(clean_cell(str(name)) for name in frame.columns)
    columns = frame.astype(object).where(frame.notna(), None).to_numpy().T
    return {
        heading: clean_cells(list(map(format_cell, column)))
        for heading, column in zip(headings, columns, strict=True)
    }


def clean_ids(ids: Iterable[object]) -> list[str]:
    return clean_cells([x.decode() if isinstance(x, bytes) else str(x) for x in ids])
