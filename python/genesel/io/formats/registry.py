"""Selection of a format by a file's content."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from genesel.data.scale import is_in_ct_range
from genesel.io.cleaning import clean_matrix
from genesel.io.formats import archives, gct, geo, h5ad, mat, parquet, r_data, table, tenx, xlsx
from genesel.io.formats.archives import Member
from genesel.io.formats.member_selection import select_expression_members
from genesel.io.formats.quantifiers import STRANDS, get_sample_name
from genesel.io.input_file import InputFile, open_input
from genesel.io.memory_limits import LimitError, check_memory
from genesel.io.merging import concatenate_matrices
from genesel.io.records import Fields, NoValuesError, ParsedMatrix, ReadOptions
from genesel.io.text.decoding import open_text
from genesel.io.text.numbers import describe_parse_error, is_out_of_range
from genesel.io.text.stream import TextStream
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.validation import check_size


class Format[Content](Protocol):
    """The interface of a format module. `matches_content` must not consume a stream."""

    def matches_content(self, content: Content, /) -> bool: ...
    def read_matrix(self, content: Content, options: ReadOptions, /) -> ParsedMatrix: ...


BINARY_FORMATS: Sequence[Format[InputFile]] = (tenx, h5ad, mat, parquet, r_data)
# These apply to worksheets too. Text that matches none of them is a generic table.
TEXT_FORMATS: Sequence[Format[TextStream]] = (gct, geo)


def read_matrices(paths: Iterable[Path], options: ReadOptions) -> list[ParsedMatrix]:
    """Return the cleaned matrix of each of `paths`. An archive's members form one matrix."""
    matrices = _read_files([Member(path, None) for path in paths], options)
    if options.layer is not None and not any(matrix.layer for matrix in matrices):
        raise InputError(
            t"{matrices[0].name} has one measure, so {Parameter('layer', options.layer)} does "
            t"not apply. Remove it."
        )
    return matrices


def finish_matrix(matrix: ParsedMatrix, options: ReadOptions) -> None:
    """Check the values of `matrix`, and reduce it to genes and samples with unique ids."""
    _check_value_range(matrix)
    _clean_matrix(matrix, options)


def read_sample_fields(file: InputFile) -> Fields | None:
    """Return the sample table of a binary file, or None if `file` is text or a workbook."""
    for sheet_format in (parquet, r_data, h5ad):
        if sheet_format.matches_content(file):
            return sheet_format.read_sample_fields(file)
    return None


def iterate_streams(file: InputFile) -> Iterator[TextStream]:
    """Yield the text of `file`, or of each of its worksheets."""
    if xlsx.matches_content(file):
        yield from (stream for stream, _ in xlsx.iterate_worksheets(file))
    else:
        with open_text(file) as stream:
            yield stream


def select_worksheet(file: InputFile, options: ReadOptions) -> tuple[TextStream, list[str]]:
    """Return the requested worksheet or else the first with values, and the others' names."""
    for stream, others in xlsx.iterate_worksheets(file, options.worksheet):
        with suppress(NoValuesError):
            if not _find_format(TEXT_FORMATS, stream):
                table.check_values(stream)
            return stream, others
    raise NoValuesError.from_source(file.name)


def _read_files(
    files: list[Member], options: ReadOptions, errors: dict[str, InputError] | None = None
) -> list[ParsedMatrix]:
    """Read `files` in one measure. Given `errors`, collect the errors there instead of raising."""
    matrices: dict[int, ParsedMatrix] = {}
    n_samples = Counter[int]()  # by number of genes, since an archive has other tables too
    n_bytes, previous = 0, None
    for i, file in enumerate(files):
        try:
            matrices[i] = matrix = _read_file(file, options)
        except InputError as error:
            if errors is None or isinstance(error, LimitError):
                raise
            errors[str(file.name)] = error.with_traceback(None)
            continue
        if previous and matrix.genes == previous.genes:
            matrix.genes = previous.genes  # one copy for all files
            if matrix.symbols == previous.symbols:
                matrix.symbols = previous.symbols
        previous = matrix
        n_bytes += matrix.values.nbytes
        n_samples[len(matrix.genes)] += len(matrix.samples)
        check_size(
            n_samples[len(matrix.genes)], len(matrix.genes), f"The input up to {matrix.name}"
        )
        check_memory(n_bytes, f"The input up to {matrix.name}")
    # Counts of different strands are not comparable, whereas the unstranded counts always are.
    strands = {i: matrix.layer for i, matrix in matrices.items() if matrix.layer in STRANDS}
    if len(set(strands.values())) > 1:
        options.add_note("The files differ in strandedness, so their unstranded counts were read.")
        for i in (i for i, strand in strands.items() if strand != STRANDS[0]):
            options.remove_notes(matrices[i].name)
            matrices[i] = _read_file(files[i], replace(options, layer=STRANDS[0]))
    # One heading in every file, such as "htseq", names the measure and not the sample.
    if len(matrices) > 1 and len({tuple(matrix.samples) for matrix in matrices.values()}) == 1:
        for matrix in matrices.values():
            if len(matrix.samples) == 1:
                matrix.samples = [get_sample_name(matrix.name)]
    return list(matrices.values())


def _read_file(member: Member, options: ReadOptions) -> ParsedMatrix:
    with open_input(tenx.resolve_directory(member.path), member.name) as file:
        if archives.matches_content(file):
            if member.name is not None:
                raise InputError(f"{file.name} is an archive inside an archive. Unpack it.")
            return _read_archive(file, options)
        if binary_format := _find_format(BINARY_FORMATS, file):
            matrix = binary_format.read_matrix(file, options)
            _check_value_range(matrix)
        elif xlsx.matches_content(file):
            stream, others = select_worksheet(file, options)
            if others and options.worksheet is None:
                options.add_note(
                    t"read the worksheet {stream.worksheet!r}, not {format_name_list(others)}. "
                    t"Select another with {Parameter('worksheet')}.",
                    stream.name,
                )
            matrix = _read_stream(stream, options)
        else:
            with open_text(file) as stream:
                matrix = _read_stream(stream, options)
        if member.name is None:
            _clean_matrix(matrix, options)
        return matrix


def _read_archive(file: InputFile, options: ReadOptions) -> ParsedMatrix:
    errors: dict[str, InputError] = {}
    with archives.extract_members(file) as members:
        id_files = {path for member in members for path in tenx.find_id_files(member.path)}
        members = [member for member in members if member.path not in id_files]
        matrices = _read_files(members, options, errors)
    matrices = select_expression_members(file.name, matrices, errors, options)
    # Cleaning inspects every id, so files with the same ids are cleaned as one matrix.
    if all(len(matrix.samples) == 1 and matrix.genes == matrices[0].genes for matrix in matrices):
        matrices = [replace(concatenate_matrices(matrices), name=file.name)]
    for matrix in matrices:
        _clean_matrix(matrix, options)
    return replace(concatenate_matrices(matrices), name=file.name)


def _clean_matrix(matrix: ParsedMatrix, options: ReadOptions) -> None:
    clean_matrix(matrix, options)
    if np.fmax.reduce(matrix.values, axis=None) == np.inf:
        matrix.scale = "ct"


def _find_format[T](formats: Sequence[Format[T]], content: T) -> Format[T] | None:
    return next((entry for entry in formats if entry.matches_content(content)), None)


def _read_stream(stream: TextStream, options: ReadOptions) -> ParsedMatrix:
    if text_format := _find_format(TEXT_FORMATS, stream):
        return text_format.read_matrix(stream, options)
    return table.read_matrix(stream, options)


def _check_value_range(matrix: ParsedMatrix) -> None:
    is_invalid = is_out_of_range(matrix.values)
    if not is_invalid.any():
        return
    # Among Ct values, +inf is an undetected well, as `read_expression` returns it.
    finite = matrix.values[np.isfinite(matrix.values)]
    if matrix.scale == "ct" or (finite.size and is_in_ct_range(finite)):
        is_invalid &= matrix.values != np.inf
    if is_invalid.any():
        row, column = np.unravel_index(is_invalid.argmax(), is_invalid.shape)
        raise InputError(
            f"{matrix.name}, sample {matrix.samples[row]!r}, gene {matrix.genes[column]!r}: "
            + describe_parse_error(str(matrix.values[row, column]))
        )
