"""Parquet tables."""

import polars as pl

from genesel.io.formats.table import convert_table
from genesel.io.headings import get_role
from genesel.io.input_file import InputFile, translate_library_errors
from genesel.io.memory_limits import check_memory, check_table_size
from genesel.io.records import Fields, NoValuesError, ParsedMatrix, ReadOptions, Table
from genesel.io.text.cells import clean_cell, clean_cells, format_cell
from genesel.io.text.numbers import parse_text_column


def matches_content(file: InputFile) -> bool:
    return file.signature.startswith(b"PAR1")


def read_matrix(file: InputFile, options: ReadOptions) -> ParsedMatrix:
    with translate_library_errors(file.name, "Parquet"):
        frame = _load_frame(file)
        for name in frame.select(pl.selectors.string()).columns:
            if name != frame.columns[0] and not get_role(name):
                cells = frame[name].fill_null("").to_list()
                if (
                    numbers := parse_text_column(cells, f"{file.name}, column {name!r}")
                ) is not None:
                    frame = frame.with_columns(pl.Series(name, numbers))
        value_columns = [
            name
            for name, dtype in frame.schema.items()
            if dtype.is_numeric() and (name in options.known_genes or not get_role(name))
        ]
        if not value_columns or frame.is_empty():
            raise NoValuesError.from_source(file.name)
        values = frame[value_columns].cast(pl.Float64).to_numpy(writable=True)
        fields = _format_columns(frame.drop(value_columns))
    del frame
    header = {"row 1": list(map(clean_cell, value_columns))}
    return convert_table(Table(file.name, values, fields, header), options)


def read_sample_fields(file: InputFile) -> Fields:
    with translate_library_errors(file.name, "Parquet"):
        return _format_columns(_load_frame(file))


def _load_frame(file: InputFile) -> pl.DataFrame:
    scan = pl.scan_parquet(file.path.absolute(), glob=False)
    n_rows, n_columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    check_table_size(n_rows, n_columns - 1, file.name)
    check_memory(24 * n_rows * n_columns, file.name)
    return scan.collect()


def _format_columns(frame: pl.DataFrame) -> Fields:
    return {
        clean_cell(column.name) or "column 1": clean_cells(list(map(format_cell, column.to_list())))
        for column in frame.iter_columns()
    }
