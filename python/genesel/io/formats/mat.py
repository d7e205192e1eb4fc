"""MATLAB files of benchmark data sets: X and Y, or one array that includes the class."""

import math
import pickle
import subprocess
import sys
from typing import Any

import numpy as np
import pandas as pd

from genesel.io.headings import GENE_ROLES, Role, get_role
from genesel.io.input_file import InputFile, translate_library_errors
from genesel.io.memory_limits import check_memory, check_table_size
from genesel.io.records import Fields, NoValuesError, ParsedMatrix, ReadOptions, generate_ids
from genesel.io.text.cells import clean_cell, format_cell
from genesel.utils.arrays import FloatArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.validation import MAX_CLASSES

# In both byte orders. Some writers of 7.3 put "MATLAB 5.0" in the header's text.
_HDF5_VERSIONS = (b"\0\2IM", b"\2\0MI")
_LOADER_SCRIPT = """
import pickle, sys, matio
pickle.dump(matio.load_from_mat(sys.argv[1]), sys.stdout.buffer)
"""


def matches_content(file: InputFile) -> bool:
    return file.signature.startswith(b"MATLAB")


def read_matrix(file: InputFile, options: ReadOptions) -> ParsedMatrix:
    source = file.name
    arrays, vectors = _load_variables(file)
    if not arrays:
        raise NoValuesError.from_source(source)
    if len(arrays) > 1 and "X" not in arrays:
        raise InputError(
            f"{source} contains several matrices: {format_name_list(arrays)}. "
            "Rename the expression matrix to X."
        )
    name = "X" if "X" in arrays else next(iter(arrays))
    values = arrays[name]
    gene_vectors = {key: cells for key, cells in vectors.items() if get_role(key) in GENE_ROLES}
    label_lengths = {
        len(cells)
        for key, cells in vectors.items()
        if len(set(cells)) < len(cells) and key not in gene_vectors
    }
    n_rows, n_columns = values.shape
    has_column_labels = n_columns in label_lengths and n_rows not in label_lengths
    if is_transposed := options.genes_in == "rows" if options.genes_in else has_column_labels:
        values = values.T
    sheet = {key: cells for key, cells in vectors.items() if len(cells) == len(values)}
    id_key = next((key for key in sheet if get_role(key) is Role.SAMPLE_ID), None)
    if not sheet.keys() - {id_key}:
        for j in _find_class_columns(values, source, options):
            heading = f"{name}[{j}, :]" if is_transposed else f"{name}[:, {j}]"
            sheet[heading] = list(map(format_cell, values[:, j]))
            values = values[:, 1:] if j == 0 else values[:, :-1]
            options.add_note(f"{heading} contains class codes, so it is not a gene.", source)
        if not sheet and not options.genes_in:
            options.add_note(
                t"read the {n_rows:,} rows as samples. "
                t"If they are genes, set {Parameter('genes_in', 'rows')}.",
                source,
            )
    n_samples, n_genes = values.shape
    gene_ids = [cells for cells in gene_vectors.values() if len(cells) == n_genes]
    genes = gene_ids[0] if gene_ids else generate_ids("gene", n_genes)
    samples = sheet[id_key] if id_key else generate_ids("sample", n_samples)
    return ParsedMatrix(source, values, samples, genes, sheet, has_sample_ids=id_key is not None)


def _find_class_columns(values: FloatArray, source: str, options: ReadOptions) -> list[int]:
    """Return those of columns 0 and -1 that have few integer levels, unless the genes do too."""

    def is_categorical(column: FloatArray) -> bool:
        levels = np.unique(column)
        is_consecutive = (np.diff(levels) <= 2).all() and (levels == np.rint(levels)).all()
        return bool(is_consecutive and 1 < len(levels) <= min(len(column) // 2, MAX_CLASSES))

    with np.errstate(invalid="ignore", over="ignore"):
        columns = [j for j in (0, -1) if is_categorical(values[:, j])]
        interior = list(map(is_categorical, values.T[1 : -1 : values.shape[1] // 50 + 1]))
    if columns and 2 * sum(interior) > len(interior):
        if options.sheet_keys or options.known_genes:
            return []
        raise InputError(
            f"{source} has one array of small integers, so its classes cannot be distinguished "
            "from its genes. Save the values as X and the classes as Y."
        )
    return columns


def _load_variables(file: InputFile) -> tuple[dict[str, FloatArray], Fields]:
    """Return the numeric matrices, and the vectors as text."""
    import matio
    from scipy.sparse import issparse

    arrays, vectors = {}, {}
    with translate_library_errors(file.name, "a MAT file"):
        variables = matio.whosmat(str(file.path))
        for shape, _ in variables.values():
            check_table_size(math.prod(shape[:1]), math.prod(shape[1:]), file.name)
        check_memory(16 * sum(math.prod(shape) for shape, _ in variables.values()), file.name)
        is_hdf5 = file.signature[124:128] in _HDF5_VERSIONS
        load = matio.load_from_mat if is_hdf5 else _load_in_subprocess
        for name, array in load(str(file.path)).items():
            if issparse(array):
                array = array.toarray()
            elif isinstance(array, pd.Categorical):
                array = np.asarray(array, object)
            if not isinstance(array, np.ndarray) or not array.size or name not in variables:
                continue
            # An object that could not be decoded is an array of its internal references.
            if array.dtype == np.uint32 and variables[name][1] not in ("uint32", "double"):
                continue
            if array.size == max(array.shape, default=1) and array.dtype.kind in "biufUTO":
                cells = (np.ravel(cell).tolist() for cell in array.ravel())
                vectors[name] = [clean_cell(format_cell(cell[0])) if cell else "" for cell in cells]
            elif array.ndim == 2 and array.dtype.kind in "biuf":
                arrays[name] = array.astype(np.float64, copy=False)
    return arrays, vectors


def _load_in_subprocess(path: str) -> dict[str, Any]:
    """Isolate the compiled reader of format 5, which crashes on some corrupt files."""
    process = subprocess.run(
        [sys.executable, "-P", "-c", _LOADER_SCRIPT, path], capture_output=True
    )
    if process.returncode:
        reason = process.stderr.decode(errors="backslashreplace").strip().rpartition("\n")[2]
        raise ValueError(reason or "it is corrupt")
    return pickle.loads(process.stdout)
