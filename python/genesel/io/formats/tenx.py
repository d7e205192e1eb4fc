"""Sparse matrices as 10x Genomics writes them: HDF5, and Matrix Market with files of ids."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from genesel.io.formats.arrays import clean_ids, densify_values
from genesel.io.formats.measures import select_measure
from genesel.io.headings import get_role
from genesel.io.inference.orientation import orient_table
from genesel.io.input_file import InputFile, open_input, translate_library_errors
from genesel.io.memory_limits import check_matrix_size, check_memory, check_table_size
from genesel.io.records import ParsedMatrix, ReadOptions, Table
from genesel.io.text.cells import clean_cells
from genesel.io.text.decoding import open_text, read_content
from genesel.utils.errors import InputError

_MATRIX_MARKET = b"%%MatrixMarket"
_MATRIX_NAME = re.compile(r"(.*?)(matrix|counts)?\.mtx(\.\w+)?", re.IGNORECASE)
# What follows the prefix that a file of ids shares with its matrix.
_GENE_FILE = re.compile(r"[_.-]?(features|genes|(\w*\.)?mtx_rows)(\.(tsv|txt|csv))?(\.\w+)?")
_SAMPLE_FILE = re.compile(r"[_.-]?(barcodes|samples|(\w*\.)?mtx_cols)(\.(tsv|txt|csv))?(\.\w+)?")
GENE_EXPRESSION = "Gene Expression"


def matches_content(file: InputFile) -> bool:
    if not file.signature.startswith(b"\x89HDF"):
        return file.signature.startswith(_MATRIX_MARKET)
    import h5py

    with translate_library_errors(file.name, "HDF5"), h5py.File(file.path) as root:
        return bool(_find_matrix_groups(root))


def read_matrix(file: InputFile, options: ReadOptions) -> ParsedMatrix:
    if file.signature.startswith(_MATRIX_MARKET):
        return _read_matrix_market(file, options)
    with translate_library_errors(file.name, "a 10x HDF5 file"):
        return _read_hdf5(file, options)


def resolve_directory(path: Path) -> Path:
    """Return the one Matrix Market file in the directory `path`, or else `path` itself."""
    matrices = [*path.glob("*.mtx"), *path.glob("*.mtx.*")]
    return matrices[0] if len(matrices) == 1 else path


def find_id_files(path: Path) -> tuple[Path | None, Path | None]:
    """Return the files beside the matrix `path` that list its genes and its samples."""
    if not (match := _MATRIX_NAME.fullmatch(path.name)):
        return None, None
    siblings = sorted(file for file in path.parent.iterdir() if file.name.startswith(match[1]))
    gene_file, sample_file = (
        next((file for file in siblings if pattern.fullmatch(file.name, len(match[1]))), None)
        for pattern in (_GENE_FILE, _SAMPLE_FILE)
    )
    return gene_file, sample_file


def _find_matrix_groups(root: Any) -> list[str]:
    """Cell Ranger 3 has the group "matrix"; earlier versions have one for each genome."""
    return [name for name in root if f"{name}/barcodes" in root and f"{name}/indptr" in root]


def _read_hdf5(file: InputFile, options: ReadOptions) -> ParsedMatrix:
    import h5py
    from scipy.sparse import csr_array

    with h5py.File(file.path) as root:
        names = _find_matrix_groups(root)
        genome = select_measure(names, file.name, options) if len(names) > 1 else None
        group = root[genome or names[0]]
        n_genes, n_samples = map(int, group["shape"])
        check_matrix_size(n_samples, n_genes, file.name)
        check_memory(24 * group["data"].size, file.name)
        keys = ["features/id", "features/name", "features/feature_type", "genes", "gene_names"]
        features = [clean_ids(group[key][:].tolist()) for key in keys if key in group]
        samples = clean_ids(group["barcodes"][:].tolist())
        arrays = tuple(group[key][:] for key in ("data", "indices", "indptr"))
    array = csr_array(arrays, shape=(n_samples, n_genes))
    matrix = _build_matrix(file.name, array, samples, features, options)
    matrix.layer = matrix.layer or genome
    return matrix


def _read_matrix_market(file: InputFile, options: ReadOptions) -> ParsedMatrix:
    from scipy.io import mminfo, mmread

    # SciPy's parser reads past the end of a last line that has no line feed.
    with read_content(file, is_text=True) as buffer:
        buffer.write(b"\n")
        content = buffer.getvalue()
    with translate_library_errors(file.name, "a Matrix Market file"):
        if b"\0" in content:
            raise ValueError("it contains null bytes")
        n_rows, n_columns, n_entries, *_ = mminfo(io.BytesIO(content))
        check_table_size(n_rows, n_columns, file.name)
        check_memory(24 * n_entries + 8 * n_rows * n_columns, file.name)
        array = mmread(io.BytesIO(content), spmatrix=False)
    del content
    gene_file, sample_file = find_id_files(file.path)
    if not (gene_file and sample_file):
        if gene_file or sample_file:
            raise InputError(
                f"{file.name} needs both features.tsv and barcodes.tsv beside it, "
                "with the same prefix as its own name."
            )
        values = array.toarray() if hasattr(array, "toarray") else array
        return orient_table(Table(file.name, values.astype(np.float64), {}, {}), options)
    features, (samples, *_) = (_read_id_columns(path, file) for path in (gene_file, sample_file))
    is_transposed = n_rows != n_columns and n_rows == len(samples)
    is_transposed |= n_rows == n_columns and options.genes_in == "columns"
    return _build_matrix(file.name, array if is_transposed else array.T, samples, features, options)


def _read_id_columns(path: Path, matrix_file: InputFile) -> list[list[str]]:
    is_member = str(matrix_file.path) != matrix_file.name
    name = str(Path(matrix_file.name).with_name(path.name)) if is_member else None
    with open_input(path, name) as file, open_text(file) as stream:
        # A feature type contains a space, which must not pass for the separator.
        stream.separator = "," if ".csv" in path.name else "\t"
        width = next(filter(str.strip, stream.peek_lines())).count(stream.separator) + 1
        cells = stream.read_plain_cells(width)
        rows = [row.cells for row in stream.read_rows() if any(row.cells)]
    n_columns = min([width, *map(len, rows)])
    columns = [clean_cells(cells[j::width] + [row[j] for row in rows]) for j in range(n_columns)]
    has_header = bool(columns[0] and get_role(columns[0][0]))
    return [column[has_header:] for column in columns]


def _build_matrix(
    source: str, array: Any, samples: list[str], features: list[list[str]], options: ReadOptions
) -> ParsedMatrix:
    """`features` has the ids, and optionally the symbols and the feature types."""
    genes = features[0]
    if array.shape != (len(samples), len(genes)):
        raise InputError(
            f"{source} has {array.shape[0]:,} x {array.shape[1]:,} values, but ids for "
            f"{len(samples):,} samples and {len(genes):,} genes. Use the files of one run."
        )
    symbols = dict(zip(genes, features[1], strict=True)) if len(features) > 1 else {}
    matrix = ParsedMatrix(source, densify_values(array, source), samples, genes, symbols=symbols)
    matrix.scale = "counts" if array.dtype.kind in "iu" else None
    types = list(dict.fromkeys(features[2])) if len(features) > 2 else []
    if GENE_EXPRESSION in types and (len(types) > 1 or options.layer):
        matrix.layer = select_measure(types, source, options, GENE_EXPRESSION)
        matrix.filter_genes(np.array(features[2]) == matrix.layer)
    return matrix
