"""Reading of gene symbols from a table, a GEO platform file, a GTF or a GFF3."""

import re
from collections import defaultdict
from itertools import chain, islice, takewhile
from pathlib import Path
from urllib.parse import unquote

from genesel.data.identifiers import normalise_gene, normalise_heading
from genesel.io.formats.registry import iterate_streams
from genesel.io.headings import Role, get_role
from genesel.io.input_file import open_input
from genesel.io.records import ReadOptions
from genesel.io.text.cells import MISSING_LABELS, clean_cell, count_filled
from genesel.io.text.stream import TextStream
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

# An attribute of a GTF (key "value";) or a GFF3 (key=value;).
_ATTRIBUTE = re.compile(r'(\w+)[ =]"?([^";\n]*)')
_ID_ATTRIBUTES = ("ID", "gene_id", "transcript_id", "locus_tag", "Name")
_SYMBOL_ATTRIBUTES = ("gene_name", "gene_symbol", "gene")
# The parts of a transcript repeat its attributes, and are most of a file.
_PART_TYPES = re.compile(r"CDS|\w*(utr|codon)|biological_region|\w*match", re.IGNORECASE)
_MAX_LINES = 20_000_000


def read_symbols(path: Path, genes: list[str], options: ReadOptions) -> dict[str, str]:
    """Map `genes` to their symbols in `path`, ignoring how a program rewrote the ids."""
    keys = list(map(normalise_gene, genes))
    by_key: dict[str, str] = {}
    with open_input(path) as file:
        for stream in iterate_streams(file):
            stream.max_lines = _MAX_LINES
            _skip_metadata(stream)
            rows = [line.split("\t") for line in stream.peek_lines()]
            is_gff = any(len(cells) == 9 and _is_gff_row(cells) for cells in rows)
            if by_key := (_parse_gff if is_gff else _parse_table)(stream, set(keys)):
                break
    symbols = {gene: by_key[key] for gene, key in zip(genes, keys, strict=True) if key in by_key}
    if not symbols:
        raise InputError(
            t"{path} has no symbol for any id of the matrix, such as {format_name_list(genes, 3)}. "
            t"{Parameter('annotation')} must be a GTF, a GFF3, or a table with these ids and a "
            t"column headed Symbol."
        )
    if len(symbols) < len(genes):
        total = format_count(len(genes), "gene")
        options.add_note(f"{path} has symbols for {len(symbols):,} of {total}.")
    return symbols


def _skip_metadata(stream: TextStream) -> None:
    """Advance to the table. A GEO platform file first lists every sample that was run on it."""
    while (count := len(list(takewhile(_is_metadata, stream.peek_lines())))) > 1:
        # The last of these lines stays, since a comment may be the header.
        stream.skip_to_line(stream.line_number + count)
    stream.detect_separator()


def _is_metadata(line: str) -> bool:
    return line.isspace() or line.startswith(("!", "^", "#"))


def _is_gff_row(cells: list[str]) -> bool:
    return cells[3].isdecimal() and cells[6] in "+-.?" and bool(_ATTRIBUTE.match(cells[8].lstrip()))


def _parse_gff(stream: TextStream, requested: set[str]) -> dict[str, str]:
    """Give each gene and transcript of a GTF or GFF3 the symbol of its gene."""
    symbols: dict[str, str] = {}
    by_id: dict[str, str] = {}
    has_transcripts = False
    for line in stream:
        if len(cells := line.split("\t")) != 9 or _PART_TYPES.fullmatch(cells[2]):
            continue
        has_transcripts = has_transcripts or cells[2] in ("transcript", "mRNA")
        if cells[2] == "exon" and has_transcripts:
            continue
        attributes = dict(_ATTRIBUTE.findall(cells[8]))
        symbol = next((attributes[key] for key in _SYMBOL_ATTRIBUTES if key in attributes), None)
        # In GFF3, Name is the symbol only at the top level: a transcript is named TP53-201.
        parent = attributes.get("Parent")
        symbol = symbol or (by_id.get(parent) if parent else attributes.get("Name"))
        if not symbol:
            continue
        ids = [attributes[key] for key in _ID_ATTRIBUTES if key in attributes]
        if "ID" in attributes:
            by_id[attributes["ID"]] = symbol
            ids.append(attributes["ID"].partition(":")[2])  # as in gene:ENSG00000141510
        ids += re.findall(r"GeneID:(\d+)", cells[8])
        for key in requested.intersection(map(normalise_gene, ids)):
            symbols.setdefault(key, clean_cell(unquote(symbol)))
    return symbols


def _parse_table(stream: TextStream, requested: set[str]) -> dict[str, str]:
    """Take the ids from the column that contains the most of `requested`."""
    # In a family file, the tables of the samples follow that of the platform.
    lines = takewhile(lambda line: not line.startswith("!platform_table_end"), stream)
    rows = (
        row.cells
        for row in stream.split_lines(lines, 0)
        if count_filled(row.cells[:50]) > 1 and not row.cells[0].startswith(("!", "^"))
    )
    first_rows = list(islice(rows, 200))
    for i, header in enumerate(first_rows):
        candidates = [
            j
            for j, cell in enumerate(header[:200])
            if get_role(cell) is Role.SYMBOL or normalise_heading(cell) == "geneassignment"
        ]
        if candidates and " = " not in header[0]:
            column = min(candidates, key=lambda j: "symbol" not in header[j].lower())
            del first_rows[: i + 1]
            break
    else:
        if not first_rows or any(len(cells) != 2 for cells in first_rows):
            return {}
        # Without a header, the symbols are in the column with fewer ids.
        n_ids = [
            sum(normalise_gene(clean_cell(cell)) in requested for cell in cells)
            for cells in zip(*first_rows, strict=True)
        ]
        column = int(n_ids[0] >= n_ids[1])
    by_column: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for cells in chain(first_rows, rows):
        if symbol := _parse_symbol(cells[column]) if column < len(cells) else "":
            for j, cell in enumerate(cells):
                if len(cell) < 300 and (gene := normalise_gene(clean_cell(cell))) in requested:
                    by_column[j].setdefault(gene, symbol)
    return max((by_column[j] for j in sorted(by_column)), key=len, default={})


def _parse_symbol(cell: str) -> str:
    """Affymetrix separates genes by ///, and the accession, symbol and title of each by //."""
    genes = (gene.split("//") for gene in clean_cell(cell).split("///"))
    names = dict.fromkeys(parts[len(parts) > 1].strip() for parts in genes)
    return "///".join(name for name in names if name not in MISSING_LABELS and name.strip("-"))
