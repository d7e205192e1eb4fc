"""R's .rds and .rda files: matrices, data frames, and the objects that bundle them.

A DGEList, an ExpressionSet and a SummarizedExperiment are all read as a container of assays, a
sample table and a gene table. They differ only in the names of those members.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from genesel.io.formats.arrays import clean_ids, densify_values
from genesel.io.formats.measures import find_preferred_measure, record_measure, select_measure
from genesel.io.formats.r_serialisation import INTEGER_NA, RObject, parse_r_data
from genesel.io.formats.table import convert_table
from genesel.io.headings import get_role, make_unique
from genesel.io.inference.orientation import extract_symbols, orient_table
from genesel.io.input_file import InputFile, translate_library_errors
from genesel.io.memory_limits import check_memory, check_table_size
from genesel.io.records import Fields, NoValuesError, ParsedMatrix, ReadOptions, Table, generate_ids
from genesel.io.text.cells import format_cell
from genesel.io.text.decoding import read_content
from genesel.io.text.numbers import parse_text_column
from genesel.utils.arrays import FloatArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

_SIGNATURE = re.compile(rb"(RDX[23]\n)?X\n\0\0\0[\2\3]")
_TEXT_SIGNATURE = re.compile(rb"(RDA[23]\r?\n)?A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n")
_ASSAY_MEMBERS = ("assays", "assayData")
_SAMPLE_MEMBERS = ("colData", "phenoData", "samples", "targets")
_GENE_MEMBERS = ("rowRanges", "elementMetadata", "featureData", "genes")
# The members that lead from a wrapper to its content. A reference class keeps its data in .xData.
_WRAPPED_MEMBERS = (".xData", "data", ".->data", "listData", "elementMetadata")
_MAX_DEPTH = 4
_MAX_SHEET_COLUMNS = 200
_NULL = RObject()
# The heading that the text readers give to a column of row names.
_ROW_NAMES = "column 1"

type _Members = dict[str, RObject]


class _Assay(NamedTuple):
    name: str
    array: RObject  # a matrix or a data frame
    container: _Members


def matches_content(file: InputFile) -> bool:
    return bool(_SIGNATURE.match(file.signature) or _TEXT_SIGNATURE.match(file.signature))


def read_matrix(file: InputFile, options: ReadOptions) -> ParsedMatrix:
    with translate_library_errors(file.name, "R data"):
        assay = _select_assay(_load_objects(file), file.name, options)
        if _is_frame(assay.array):
            matrix = convert_table(_convert_frame(assay.array, file.name, options), options)
            _join_loose_tables(matrix, assay.container)
        else:
            matrix = _convert_matrix(assay, file.name, options)
        return record_measure(matrix, assay.name) if assay.name else matrix


def read_sample_fields(file: InputFile) -> Fields:
    """Return the sample table of an object in `file`, or else its smallest data frame."""
    with translate_library_errors(file.name, "R data"):
        objects = _load_objects(file)
        tables = (_find_frame(a.container, _SAMPLE_MEMBERS) for a in _iterate_assays(objects))
        frames = [table for table in tables if table] or list(filter(_is_frame, objects.values()))
        if not frames:
            raise InputError(f"{file.name} contains no data frame that describes the samples.")
        sizes = [math.prod(_get_shape(frame)) for frame in frames]
        return _format_frame(frames[sizes.index(min(sizes))])


def _load_objects(file: InputFile) -> _Members:
    if _TEXT_SIGNATURE.match(file.signature):
        raise InputError(f"{file.name} is R data in text form. Save it with ascii = FALSE.")
    root = parse_r_data(read_content(file).getvalue(), file.name)
    return root.value or {} if file.signature.startswith(b"RDX") else {"": root}


def _get_members(parent: RObject) -> _Members:
    """Return the elements of a list or an environment, or the slots of an S4 object."""
    if isinstance(parent.value, list):
        names = _get_strings(parent, "names") or [""] * len(parent.value)
        unique_names = make_unique(name or str(i + 1) for i, name in enumerate(names))
        return dict(zip(unique_names, parent.value, strict=True))
    return parent.value if isinstance(parent.value, dict) else parent.attributes


def _get_strings(parent: RObject, attribute: str) -> list[str]:
    return _format_vector(parent.attributes.get(attribute, _NULL))


def _is_frame(candidate: RObject) -> bool:
    is_base_frame = isinstance(candidate.value, list) and "row.names" in candidate.attributes
    return is_base_frame or {"nrows", "listData"} <= candidate.attributes.keys()


def _is_numeric(vector: RObject) -> bool:
    is_number = isinstance(vector.value, np.ndarray) and vector.value.dtype.kind in "if"
    return is_number and not vector.is_logical and "levels" not in vector.attributes


def _get_columns(frame: RObject) -> _Members:
    """Return the plain vectors of a data frame, without nested lists and matrices."""
    columns = _get_members(frame.attributes.get("listData", frame))
    return {
        name: column
        for name, column in columns.items()
        if isinstance(column.value, np.ndarray) and math.prod(_get_dimensions(column)[1:]) == 1
    }


def _get_dimensions(array: RObject) -> list[int]:
    dimensions = array.attributes.get("dim") or array.attributes.get("Dim")
    return [] if dimensions is None else list(map(int, dimensions.value))


def _get_shape(candidate: RObject) -> list[int]:
    """Return the shape of the numbers in a matrix or a data frame, or [0] for anything else."""
    if _is_frame(candidate):
        columns = list(filter(_is_numeric, _get_columns(candidate).values()))
        return [len(columns[0].value), len(columns)] if columns else [0]
    is_general_matrix = re.fullmatch("dg[CRTe]Matrix", "".join(_get_strings(candidate, "class")))
    shape = _get_dimensions(candidate) if is_general_matrix or _is_numeric(candidate) else []
    return shape if len(shape) == 2 else [0]


def _unwrap_object(wrapper: RObject) -> Iterator[RObject]:
    """Yield `wrapper`, and then each object that it wraps."""
    for _ in range(2 * _MAX_DEPTH):
        yield wrapper
        members = {} if isinstance(wrapper.value, list) else _get_members(wrapper)
        wrapped = (members.get(name, _NULL) for name in _WRAPPED_MEMBERS)
        if not (
            content := next(
                (x for x in wrapped if isinstance(x.value, dict | list) or x.attributes), None
            )
        ):
            return
        wrapper = content


def _find_frame(container: _Members, names: tuple[str, ...]) -> RObject | None:
    wrapped = (x for name in names if name in container for x in _unwrap_object(container[name]))
    return next(filter(_is_frame, wrapped), None)


def _iterate_assays(
    container: _Members, depth: int = 0, visited: set[int] | None = None
) -> Iterator[_Assay]:
    """Yield the matrices and numeric data frames in `container` and in its lists."""
    visited = set() if visited is None else visited  # environments can contain each other
    if key := next((key for key in _ASSAY_MEMBERS if key in container), None):
        for wrapped in _unwrap_object(container[key]):
            arrays = {k: v for k, v in _get_members(wrapped).items() if all(_get_shape(v))}
            if arrays and wrapped.value is not None and ".->data" not in arrays:
                yield from (_Assay(name, array, container) for name, array in arrays.items())
                break
        return
    for name, member in container.items():
        if all(_get_shape(member)):
            if not (_is_frame(member) and depth and name in _SAMPLE_MEMBERS + _GENE_MEMBERS):
                yield _Assay(name, member, container)
        elif depth < _MAX_DEPTH and id(member) not in visited and not _is_frame(member):
            visited.add(id(member))
            # Of an S4 object only the assays are expression values.
            members = _get_members(member)
            if member.value is not None or members.keys() & _ASSAY_MEMBERS:
                for assay in _iterate_assays(members, depth + 1, visited):
                    yield assay._replace(name=f"{name}${assay.name}" if name else assay.name)


def _select_assay(objects: _Members, source: str, options: ReadOptions) -> _Assay:
    assays = list(_iterate_assays(objects))
    if not assays:
        raise InputError(
            t"{source} contains no numeric matrix, data frame, DGEList, ExpressionSet or "
            t"SummarizedExperiment. Save the values as one of these, or pass a table of samples "
            t"as {Parameter('labels')}."
        )
    if options.layer is None:
        # Design matrices, sample tables and the like are much smaller than the expression values.
        sizes = [math.prod(_get_shape(assay.array)) for assay in assays]
        assays = [a for a, size in zip(assays, sizes, strict=True) if 2 * size > max(sizes)]
    names = [assay.name.rpartition("$")[2] for assay in assays]
    if len(set(names)) < len(names):
        names = [assay.name for assay in assays]
    default = find_preferred_measure(names)
    container = assays[0].container
    is_one_object = all(assay.container is container for assay in assays)
    if default is None and is_one_object and container.keys() & {*_ASSAY_MEMBERS, *_SAMPLE_MEMBERS}:
        default = names[0]  # as R's assay() does
    name = select_measure(names, source, options, default)
    return assays[names.index(name)]._replace(name=name)


def _convert_numbers(vector: np.ndarray) -> FloatArray:
    with np.errstate(invalid="ignore"):
        values = vector.astype(np.float64)
    # R's NA is a signalling NaN, which would set the invalid flag in later arithmetic.
    values[vector == INTEGER_NA if vector.dtype.kind == "i" else np.isnan(values)] = np.nan
    return values


def _format_vector(vector: RObject) -> list[str]:
    if not isinstance(vector.value, np.ndarray):
        return []
    if vector.value.dtype.kind not in "if":
        return clean_ids("" if cell is None else cell for cell in vector.value.tolist())
    numbers = _convert_numbers(vector.value).tolist()
    if levels := ["FALSE", "TRUE"] if vector.is_logical else _get_strings(vector, "levels"):
        return [levels[int(x) - (not vector.is_logical)] if x == x else "" for x in numbers]
    return list(map(format_cell, numbers))


def _get_row_names(frame: RObject) -> list[str]:
    """Return the row names, unless they are positions: those of a subset, or R's (NA, count)."""
    names = frame.attributes.get("row.names") or frame.attributes.get("rownames", _NULL)
    if _is_numeric(names):
        has_text = not all(map(_is_numeric, _get_columns(frame).values()))
        if has_text or INTEGER_NA in names.value:
            return []
    return _format_vector(names)


def _format_frame(frame: RObject | None, excluded: frozenset[str] = frozenset()) -> Fields:
    if frame is None:
        return {}
    columns = {k: _format_vector(v) for k, v in _get_columns(frame).items() if k not in excluded}
    return {_ROW_NAMES: names} | columns if (names := _get_row_names(frame)) else columns


def _convert_frame(frame: RObject, source: str, options: ReadOptions) -> Table:
    columns = {}
    for j, (name, column) in enumerate(_get_columns(frame).items()):
        if get_role(name) and name not in options.known_genes:
            continue
        if _is_numeric(column):
            columns[name] = column.value
        elif j and column.value.dtype.kind not in "if":
            numbers = parse_text_column(_format_vector(column), f"{source}, column {name!r}")
            columns |= {} if numbers is None else {name: numbers}
    if not columns:
        raise NoValuesError.from_source(source)
    _check_shape(_get_shape(frame), source)
    values = np.array(list(map(_convert_numbers, columns.values()))).T
    # The headings were made unique, but duplicate ids must be reported or merged as elsewhere.
    header = [re.sub(r"#\d+$", "", name) for name in columns]
    return Table(source, values, _format_frame(frame, frozenset(columns)), {"row 1": header})


def _check_shape(shape: list[int], source: str) -> None:
    check_table_size(shape[0], shape[1], source)
    check_memory(16 * math.prod(shape), source)


def _load_values(array: RObject, source: str) -> FloatArray:
    _check_shape(shape := _get_shape(array), source)
    slots = {name: slot.value for name, slot in array.attributes.items()}
    values = _convert_numbers(slots["x"] if "Dim" in slots else array.value)
    if "Dim" not in slots or not slots.keys() & {"i", "j"}:
        return values.reshape(shape, order="F")
    from scipy import sparse

    i, j, p = (slots[name].astype(np.int32) if name in slots else None for name in "ijp")
    if p is None:
        matrix = sparse.coo_array((values, (i, j)), shape)
    elif j is None:
        matrix = sparse.csc_array((values, i, p), shape)
    else:
        matrix = sparse.csr_array((values, j, p), shape)
    # The longer axis is taken for the genes only to check the size.
    return (
        densify_values(matrix, source)
        if shape[0] < shape[1]
        else densify_values(matrix.T, source).T
    )


def _convert_matrix(assay: _Assay, source: str, options: ReadOptions) -> ParsedMatrix:
    values, container = _load_values(assay.array, source), assay.container
    dimnames = assay.array.attributes.get("dimnames") or assay.array.attributes.get("Dimnames")
    rows, columns = map(_format_vector, (dimnames and dimnames.value) or [_NULL, _NULL])
    if any(ids and len(ids) != n for ids, n in zip((rows, columns), values.shape, strict=True)):
        raise ValueError("its dimnames do not match its dimensions")
    sheet = _format_frame(_find_frame(container, _SAMPLE_MEMBERS))
    gene_fields = _format_frame(_find_frame(container, _GENE_MEMBERS))
    is_bundle = bool(container.keys() & _ASSAY_MEMBERS) or (
        _is_aligned(sheet, columns, values.shape[1])
        and (not gene_fields or _is_aligned(gene_fields, rows, len(values)))
    )
    if not is_bundle:
        fields = [
            {key: ids} if ids else {} for key, ids in ((_ROW_NAMES, rows), ("row 1", columns))
        ]
        table = Table(source, values, *fields)
        matrix = orient_table(
            table, replace(options, genes_in=_find_gene_axis(table, assay, options))
        )
        _join_loose_tables(matrix, container)
        return matrix
    gene_fields = {k: cells for k, cells in gene_fields.items() if len(cells) == len(values)}
    genes = _find_range_names(container) or rows or gene_fields.get(_ROW_NAMES)
    genes = genes or generate_ids("gene", len(values))
    samples = sheet.pop(_ROW_NAMES, columns)
    return ParsedMatrix(
        source,
        values.T,
        samples or generate_ids("sample", values.shape[1]),
        genes,
        sheet,
        extract_symbols(gene_fields, genes, _ROW_NAMES),
        has_sample_ids=bool(samples),
    )


def _find_range_names(container: _Members) -> list[str]:
    """Return the row names of a SummarizedExperiment, whose assays need not have any."""
    ranges = container.get("rowRanges", _NULL).attributes
    owner = ranges.get("partitioning") or ranges.get("ranges", _NULL)
    return _get_strings(owner, "NAMES") or _format_vector(container.get("NAMES", _NULL))


def _is_aligned(fields: Fields, ids: list[str], count: int) -> bool:
    """Return whether `fields` has `count` rows, and no column that has `ids` in another order."""
    if not fields or any(len(cells) != count for cells in fields.values()):
        return False
    known = set(ids)
    return ids in fields.values() or not any(
        2 * len(known.intersection(cells)) > count for cells in fields.values()
    )


def _iterate_loose_tables(
    container: _Members, ids: list[str], with_numbers: bool = False
) -> Iterator[Fields]:
    """Yield the rows for `ids` of each data frame and named vector that lists all of them."""
    for name, member in container.items():
        if _is_frame(member):
            numeric = frozenset(k for k, v in _get_columns(member).items() if _is_numeric(v))
            fields = _format_frame(member, numeric)
        elif "names" in member.attributes and isinstance(member.value, np.ndarray):
            fields = {_ROW_NAMES: _get_strings(member, "names"), name: _format_vector(member)}
        else:
            continue
        for cells in fields.values():
            indices = {cell: i for i, cell in enumerate(cells)}
            if len(indices) == len(cells) and ids and all(key in indices for key in ids):
                if with_numbers and _is_frame(member) and len(numeric) < _MAX_SHEET_COLUMNS:
                    fields = _format_frame(member)
                yield {k: [v[indices[key]] for key in ids] for k, v in fields.items() if v != cells}
                break


def _find_gene_axis(table: Table, assay: _Assay, options: ReadOptions) -> str | None:
    """Use the tables beside a matrix if they describe only its shorter axis."""
    n_rows, n_columns = table.values.shape
    if not options.genes_in and n_columns < n_rows:
        return "rows" if any(_iterate_loose_tables(assay.container, table.header)) else None
    return options.genes_in


def _join_loose_tables(matrix: ParsedMatrix, container: _Members) -> None:
    """Add the sample and gene tables that were saved beside the values, matched by name."""
    genes = set(matrix.genes)
    for fields in _iterate_loose_tables(container, matrix.samples, with_numbers=True):
        matrix.sheet |= {k: v for k, v in fields.items() if k not in genes and k != _ROW_NAMES}
    for fields in _iterate_loose_tables(container, matrix.genes):
        matrix.symbols = matrix.symbols or extract_symbols(fields, matrix.genes)
    for name, member in container.items():
        # A factor without names can be paired only by position, as in R.
        is_factor = "levels" in member.attributes and "names" not in member.attributes
        if is_factor and len(member.value) == len(matrix.samples):
            matrix.sheet[name] = _format_vector(member)
