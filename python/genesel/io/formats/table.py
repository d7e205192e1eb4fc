"""Tables with no format signature, whose layout is inferred."""

from genesel.io.formats import cls, nanostring, proteomics, wells
from genesel.io.formats.long_table import convert_long_table
from genesel.io.formats.quantifiers import convert_quantifier_table, exclude_auxiliary_columns
from genesel.io.inference.layout import infer_layout
from genesel.io.inference.orientation import orient_table
from genesel.io.records import NoValuesError, ParsedMatrix, ReadOptions, Table
from genesel.io.text.delimited import read_table
from genesel.io.text.stream import TextStream
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError


def read_matrix(stream: TextStream, options: ReadOptions) -> ParsedMatrix:
    if cls.matches_content(stream):
        raise InputError(
            t"{stream.name} contains classes, not expression values. "
            t"Pass it as {Parameter('labels')}."
        )
    lines = (line[:5000].split(stream.separator) for line in stream.peek_lines()[:12])
    proteomics.check_headings((cell for cells in lines for cell in cells[:100]), stream.name)
    if nanostring.matches_content(stream):
        return nanostring.read_matrix(stream, options)
    if wells.matches_content(stream):
        return convert_table(wells.read_table(stream), options)
    layout = exclude_auxiliary_columns(infer_layout(stream, options))
    return convert_table(read_table(stream, layout, options), options)


def check_values(stream: TextStream) -> None:
    """Raise `NoValuesError` if `stream` has no expression values. It is not consumed."""
    if not wells.matches_content(stream):
        infer_layout(stream, ReadOptions())
    elif not wells.has_ct_values(stream):
        raise NoValuesError.from_source(stream.name)


def convert_table(table: Table, options: ReadOptions) -> ParsedMatrix:
    proteomics.check_headings([*table.row_fields, *table.header[:100]], table.name)
    return (
        convert_long_table(table, options)
        or convert_quantifier_table(table, options)
        or orient_table(table, options)
    )
