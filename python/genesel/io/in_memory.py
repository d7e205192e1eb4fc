"""Conversion of data frames, AnnData objects and arrays to the records that files are read into."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.frames import convert_to_pandas, densify_matrix, is_instance
from genesel.data.scale import get_recorded_scale
from genesel.io.formats import h5ad
from genesel.io.formats.arrays import convert_to_fields
from genesel.io.formats.registry import finish_matrix
from genesel.io.formats.table import convert_table
from genesel.io.headings import ID_ROLES, get_role
from genesel.io.inference.orientation import score_orientation
from genesel.io.memory_limits import check_table_size
from genesel.io.records import (
    NoValuesError,
    ParsedMatrix,
    ReadOptions,
    Table,
    generate_ids,
)
from genesel.io.text.cells import clean_cell, format_cell
from genesel.io.text.numbers import parse_text_column
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list


def is_in_memory(source: object) -> bool:
    is_array = isinstance(source, np.ndarray) and source.dtype.kind not in "OUT"
    is_sparse = any(is_instance(source, "scipy.sparse", name) for name in ("sparray", "spmatrix"))
    return is_array or is_sparse or _is_frame(source) or _is_anndata(source)


def _is_frame(source: object) -> bool:
    is_polars = any(is_instance(source, "polars", name) for name in ("DataFrame", "LazyFrame"))
    return is_polars or isinstance(source, pd.DataFrame)


def _is_anndata(source: object) -> bool:
    return is_instance(source, "anndata", "AnnData")


def convert_matrix(source: Any, name: str, options: ReadOptions) -> ParsedMatrix:
    """Return a cleaned copy of `source`, for which `is_in_memory` is true."""
    if _is_anndata(source):
        matrix = h5ad.convert_anndata(source, name, options)
    elif _is_frame(source):
        matrix = _convert_frame(convert_to_pandas(source), name, options)
    else:
        matrix = _convert_array(source, name, options)
    if options.layer and not matrix.layer:
        raise InputError(t"{name} has only one measure, so {Parameter('layer')} does not apply.")
    finish_matrix(matrix, options)
    return matrix


def _convert_array(array: Any, name: str, options: ReadOptions) -> ParsedMatrix:
    if array.ndim != 2 or not all(array.shape):
        raise InputError(f"{name} must be samples x genes, but its shape is {array.shape}.")
    check_table_size(array.shape[0], array.shape[1], name)
    values = np.array(
        densify_matrix(array.T if options.genes_in == "rows" else array), float, order="F"
    )
    samples, genes = generate_ids("sample", len(values)), generate_ids("gene", values.shape[1])
    return ParsedMatrix(name, values, samples, genes, has_sample_ids=False)


def _convert_frame(frame: pd.DataFrame, name: str, options: ReadOptions) -> ParsedMatrix:
    check_table_size(len(frame), len(frame.columns), name)
    attrs, frame = frame.attrs, frame.infer_objects()
    levels = range(frame.columns.nlevels)
    header, *other_levels = (
        [clean_cell(format_cell(cell)) for cell in frame.columns.get_level_values(i)]
        for i in levels
    )
    is_value = np.array([h in options.known_genes or not get_role(h) for h in header], bool)
    has_index = not frame.index.equals(pd.RangeIndex(len(frame)))
    for j, dtype in enumerate(frame.dtypes):
        if is_value[j] and dtype.kind not in "fiu":
            # Without an index, leading text holds the ids even if they are digits.
            numbers = None
            if pd.api.types.is_string_dtype(dtype) and (has_index or j > 0):
                cells = list(map(format_cell, frame.iloc[:, j].astype(object).fillna("")))
                numbers = parse_text_column(cells, f"{name}, column {header[j]!r}")
            is_value[j] = numbers is not None
            if numbers is not None:
                frame.isetitem(j, numbers)
    if not is_value.any() or not len(frame):
        raise NoValuesError.from_source(name)
    values = frame.loc[:, is_value].to_numpy(np.float64, copy=True, na_value=np.nan)
    headings = np.array([header, *other_levels], object)
    row_fields = convert_to_fields(frame.loc[:, ~is_value].set_axis(headings[0, ~is_value], axis=1))
    unexpected = [
        h for h in row_fields if get_role(h) not in ID_ROLES and not options.is_requested(h)
    ]
    if unexpected:
        options.add_note(f"read {format_name_list(unexpected)} as annotation, not as values.", name)
    if has_index:
        names = [str(level or f"column {i + 1}") for i, level in enumerate(frame.index.names)]
        row_fields = convert_to_fields(frame.index.to_frame().set_axis(names, axis=1)) | row_fields
    column_fields = {
        str(frame.columns.names[i] or f"row {i + 1}"): list(headings[i, is_value]) for i in levels
    }
    table = Table(name, values, row_fields, column_fields)
    # A data frame has samples in rows, unless its ids or headings show otherwise.
    if options.genes_in is None and not any(score_orientation(table, options)):
        options = replace(options, genes_in="columns")
    matrix = convert_table(table, options)
    matrix.scale = matrix.scale or get_recorded_scale(attrs, values)
    return matrix
