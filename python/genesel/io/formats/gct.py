"""GenePattern's GCT 1.2 and 1.3."""

import re
from itertools import islice

import numpy as np

from genesel.io.headings import make_unique
from genesel.io.inference.orientation import extract_symbols
from genesel.io.memory_limits import check_matrix_size
from genesel.io.records import ParsedMatrix, ReadOptions
from genesel.io.text.cells import clean_cell, is_blank, trim_trailing_blanks
from genesel.io.text.delimited import Layout, read_table
from genesel.io.text.numbers import NUMBER, classify_cells
from genesel.io.text.stream import TextStream

_VERSION_LINE = re.compile(r'"?#1\.[23]["\s,;]*')
_MISSING_METADATA = "-666"


def matches_content(stream: TextStream) -> bool:
    return bool(_VERSION_LINE.fullmatch(next(filter(str.strip, stream.peek_lines()))))


def read_matrix(stream: TextStream, options: ReadOptions) -> ParsedMatrix:
    rows = (row for row in stream.read_rows() if not is_blank(row.cells))
    first_rows = list(islice(rows, 3))
    sizes = " ".join(first_rows[1].cells).split() if len(first_rows) == 3 else []
    if len(sizes) not in (2, 4) or not all(re.fullmatch(r"[0-9]{1,12}", size) for size in sizes):
        raise stream.make_error(2, "expected the numbers of genes and samples, then a GCT header.")
    _, size_row, header = first_rows
    n_genes, n_samples, n_gene_fields, n_sample_fields = map(int, [*sizes, "1", "0"][:4])
    check_matrix_size(n_samples, n_genes, stream.name)
    headings = trim_trailing_blanks(list(map(clean_cell, header.cells)))
    if len(sizes) == 2 and len(headings) == n_samples + 1:
        n_gene_fields = int(headings[1:2] == ["Description"])
    if len(headings) != 1 + n_gene_fields + n_samples or not n_samples:
        raise stream.make_error(
            header.line_number,
            f"the header has {len(headings):,} cells, which does not match the {n_samples:,} "
            "samples declared above it. Correct one or the other.",
        )
    header_rows = [header, *islice(rows, n_sample_fields)]
    for line_number, cells in header_rows:
        if len(cells) < len(headings) or not is_blank(cells[len(headings) :]):
            message = f"this row must have {len(headings):,} cells, like the header."
            raise stream.make_error(line_number, message)
    layout = Layout(headings, list(range(1 + n_gene_fields)), header_rows, stream.line_number + 1)
    table = read_table(stream, layout, options)
    if len(table.values) != n_genes:
        raise stream.make_error(
            size_row.line_number,
            f"{n_genes:,} genes are declared, but the file has {len(table.values):,}. "
            "If it is complete, correct the number.",
        )
    keys = make_unique(headings[j] or f"column {j + 1}" for j in layout.text_columns)
    genes = table.row_fields.get(keys[0], [""] * n_genes)
    if n_gene_fields and keys[-1] in table.row_fields:
        # A row that lacks its description but ends in a tab has the expected number of cells.
        is_numeric = classify_cells(table.row_fields[keys[-1]]) == NUMBER
        if is_numeric.any() and np.isnan(table.values[is_numeric, -1]).all():
            row = int(is_numeric.argmax())
            raise stream.make_error(
                layout.first_data_line + row,
                f"{genes[row]!r} has a number under {keys[-1]!r} and no last value, so its cells "
                "seem shifted. Give every row that field, even if it is empty.",
            )
    sheet = {
        name: ["" if cell == _MISSING_METADATA else cell for cell in cells]
        for name, cells in islice(table.column_fields.items(), 1, None)
    }
    symbols = extract_symbols(table.row_fields, genes, keys[0])
    return ParsedMatrix(stream.name, table.values.T, table.header, genes, sheet, symbols)
