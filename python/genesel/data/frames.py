"""Conversion of in-memory containers to pandas and NumPy, with their names."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from genesel.utils.validation import check_size


def is_instance(value: object, module_name: str, class_name: str) -> bool:
    """`isinstance` for a library that need not be imported."""
    return isinstance(value, getattr(sys.modules.get(module_name), class_name, ()))


def convert_to_pandas(table: Any) -> Any:
    """Return a polars frame or series as its pandas equivalent, and anything else unchanged."""
    if is_instance(table, "polars", "LazyFrame"):
        table = table.collect()
    if is_instance(table, "polars", "Series"):
        return pd.Series(table.to_numpy(), name=table.name)
    if not is_instance(table, "polars", "DataFrame"):
        return table
    # `to_pandas` would need pyarrow.
    return pd.DataFrame({column.name: column.to_numpy() for column in table})


def densify_matrix(values: Any) -> Any:
    if not any(is_instance(values, "scipy.sparse", name) for name in ("sparray", "spmatrix")):
        return values
    check_size(*values.shape)
    return values.astype(np.result_type(values.dtype, np.float32)).toarray(order="F")


def convert_matrix_input(X: Any) -> Any:
    """Return samples x genes as a DataFrame if `X` has names, and as an array-like otherwise.

    A polars frame has no index, so a leading text column is taken as the sample ids.
    """
    if is_instance(X, "anndata", "AnnData"):
        values = (X.to_memory() if X.isbacked else X).X
        return pd.DataFrame(densify_matrix(values), X.obs_names, X.var_names, copy=False)
    frame = convert_to_pandas(X)
    if frame is not X and frame.ndim == 2 and frame.size and isinstance(frame.iat[0, 0], str):
        return frame.set_index(frame.columns[0])
    return densify_matrix(frame)
