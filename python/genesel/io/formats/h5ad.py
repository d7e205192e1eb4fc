"""AnnData, in a file or in memory."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from genesel.io.formats.arrays import clean_ids, convert_to_fields, densify_values
from genesel.io.formats.measures import (
    find_preferred_measure,
    get_measure_scale,
    record_measure,
    select_measure,
)
from genesel.io.formats.tenx import GENE_EXPRESSION
from genesel.io.inference.orientation import extract_symbols
from genesel.io.input_file import InputFile, translate_library_errors
from genesel.io.memory_limits import check_matrix_size
from genesel.io.records import Fields, NoValuesError, ParsedMatrix, ReadOptions
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count

_RAW = "raw.X"


def matches_content(file: InputFile) -> bool:
    return file.signature.startswith(b"\x89HDF")


def read_matrix(file: InputFile, options: ReadOptions) -> ParsedMatrix:
    import h5py

    with translate_library_errors(file.name, "an h5ad file"), h5py.File(file.path) as root:
        obs, var = _read_frames(root, file)
        keys = {"X": "X", **{name: f"layers/{name}" for name in root.get("layers", ())}}
        keys[_RAW] = "raw/X"
        arrays = {
            name: root[key]
            for name, key in keys.items()
            if key in root and root[key].attrs.get("encoding-type") != "null"
        }
        name = _select_layer(arrays, file.name, options)
        from anndata.io import read_elem

        var = read_elem(root["raw/var"]) if name == _RAW else var
        attributes = arrays[name].attrs
        shape = attributes.get("shape", attributes.get("h5sparse_shape"))
        n_samples, n_genes = map(int, arrays[name].shape if shape is None else shape)
        check_matrix_size(n_samples, n_genes, file.name)
        return _build_matrix(file.name, read_elem(arrays[name]), obs, var, name, options)


def read_sample_fields(file: InputFile) -> Fields:
    import h5py

    with translate_library_errors(file.name, "an h5ad file"), h5py.File(file.path) as root:
        return convert_to_fields(_read_frames(root, file)[0].reset_index(allow_duplicates=True))


def convert_anndata(data: Any, name: str, options: ReadOptions) -> ParsedMatrix:
    arrays = {"X": data.X, **data.layers, _RAW: None if data.raw is None else data.raw.X}
    arrays = {key: array for key, array in arrays.items() if key and array is not None}
    layer = _select_layer(arrays, name, options)
    array = arrays[layer].to_memory() if hasattr(arrays[layer], "to_memory") else arrays[layer]
    var = (data.raw if layer == _RAW else data).var
    # Cleaning works in place, so it must not receive the caller's array.
    array = array.copy() if getattr(array, "flags", None) and array.flags.f_contiguous else array
    return _build_matrix(name, array, data.obs, var, layer, options)


def _read_frames(root: Any, file: InputFile) -> tuple[Any, Any]:
    """Return `obs` and `var`."""
    if "obs" not in root or "var" not in root:
        raise InputError(
            f"{file.name} is an HDF5 file, but neither h5ad nor a 10x matrix. "
            "Export its values as h5ad or as a table."
        )
    try:
        import anndata
    except ImportError:
        message = f"Reading {file.name} requires anndata: pip install 'genesel[h5ad]'"
        raise InputError(message) from None
    if "encoding-type" in root["obs"].attrs:
        return anndata.io.read_elem(root["obs"]), anndata.io.read_elem(root["var"])
    # Before anndata 0.7 the categories were under uns, and only the full reader joins them.
    data = anndata.read_h5ad(file.path, backed="r")
    data.file.close()
    return data.obs, data.var


def _select_layer(layers: Collection[str], source: str, options: ReadOptions) -> str:
    """Prefer raw counts to X, which has often been scaled with the help of every sample."""
    if not (names := list(layers)):
        raise NoValuesError.from_source(source)
    default = find_preferred_measure(names)
    if "X" in names and (
        options.uses_format_1_rules or get_measure_scale(default or "") != "counts"
    ):
        default = "X"
    return select_measure(names, source, options, default)


def _build_matrix(
    source: str, array: Any, obs: pd.DataFrame, var: pd.DataFrame, layer: str, options: ReadOptions
) -> ParsedMatrix:
    if array.shape != (len(obs), len(var)):
        raise InputError(f"{source}: the shape of {layer!r} does not match obs and var.")
    samples, genes = clean_ids(obs.index.tolist()), clean_ids(var.index.tolist())
    symbols = extract_symbols(convert_to_fields(var), genes)
    values = densify_values(array, source)
    matrix = ParsedMatrix(source, values, samples, genes, convert_to_fields(obs), symbols)
    types = np.array(clean_ids(var.get("feature_types", var.get("feature_type", ()))))
    n_others = len(types) - types.tolist().count(GENE_EXPRESSION)
    if 0 < n_others < len(types) and not options.uses_format_1_rules:
        count = format_count(n_others, "feature")
        options.add_note(f"dropped {count} whose type is not {GENE_EXPRESSION!r}.", source)
        matrix.filter_genes(types == GENE_EXPRESSION)
    # X says nothing about the measure, so a model must not ask other files for it.
    return matrix if layer == "X" and options.layer is None else record_measure(matrix, layer)
