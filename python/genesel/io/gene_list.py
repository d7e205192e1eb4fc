"""Reading of gene lists."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from genesel.data.identifiers import ListedGene
from genesel.io.formats.registry import iterate_streams
from genesel.io.headings import Role, get_role
from genesel.io.input_file import open_input
from genesel.io.records import NoValuesError, ParsedMatrix, ReadOptions, generate_ids
from genesel.io.sources import PathLike, annotate_genes, read_sources, resolve_sources
from genesel.io.text.cells import clean_cell, count_filled, is_comment, pad_short_header
from genesel.io.text.stream import skip_preamble
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list


def read_gene_list(path: PathLike) -> list[str]:
    """Return the distinct genes in `path`, in file order.

    The file has one gene per line, or is a table with a gene column, such as ``panel.tsv``.
    """
    path = Path(path)
    with open_input(path) as file:
        for stream in iterate_streams(file):
            if stream.separator in " |":  # both occur inside gene ids
                stream.separator = "\t"
            rows = skip_preamble(list(stream.read_rows()))
            break
    grid = [list(map(clean_cell, row.cells)) for row in rows if not is_comment(row.cells)]
    genes = list(dict.fromkeys(filter(None, _select_gene_cells(grid, path))))
    if not genes:
        raise InputError(f"{path} lists no genes. Write one gene per line.")
    return genes


def read_candidates(
    path: PathLike, annotation: PathLike | Iterable[PathLike] | None = None
) -> list[str]:
    """Return the ids and symbols of the genes in a gene list or an expression file."""
    options = ReadOptions()
    try:
        matrix = read_sources(resolve_sources(path), options)[0]
        # A list of numeric ids parses as one sample of unnamed genes.
        if len(matrix.samples) == 1 and matrix.genes == generate_ids("gene", len(matrix.genes)):
            raise NoValuesError.from_source(path)
    except InputError as matrix_error:
        try:
            genes = read_gene_list(path)
        except InputError as list_error:
            raise (
                list_error if isinstance(matrix_error, NoValuesError) else matrix_error
            ) from None
        symbols = {str(gene): gene.symbol for gene in genes if isinstance(gene, ListedGene)}
        matrix = ParsedMatrix(str(path), np.empty((0, len(genes))), [], genes, symbols=symbols)
    # `annotation` may describe only the training platform.
    with suppress(InputError):
        annotate_genes([matrix], annotation, False, options)
    names = filter(None, [*matrix.genes, *matrix.symbols.values()])
    return list(dict.fromkeys(map(str, names)))


def _select_gene_cells(grid: list[list[str]], path: Path) -> Iterator[str]:
    for i, header in enumerate(grid[:20]):
        body = grid[i + 1 :]
        # R writes a vector under the heading "x".
        roles = [
            Role.ID if cell == "x" else get_role(cell) for cell in pad_short_header(header, body)
        ]
        for role in (Role.GENE_ID, Role.SYMBOL, Role.ACCESSION, Role.ID):
            if role in roles:
                column = roles.index(role)
                symbol_column = roles.index(Role.SYMBOL) if Role.SYMBOL in roles else column
                return (
                    ListedGene.from_symbol(cells[column], "".join(cells[symbol_column:][:1]))
                    for cells in body
                    if column < len(cells)
                )
    if len(grid) > 1 and any(count_filled(cells) > 1 for cells in grid):
        raise InputError(
            f"{path} has several columns, and none is headed 'gene': {format_name_list(grid[0])}. "
            "Add that heading, or write one gene per line."
        )
    return chain.from_iterable(grid)
