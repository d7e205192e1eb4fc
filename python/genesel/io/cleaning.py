"""Removal of totals, unnamed genes and sample metadata from a matrix."""

import re
from collections.abc import Iterable
from itertools import compress

import numpy as np

from genesel.data.identifiers import find_heading, normalise_case
from genesel.io.headings import GENE_ROLES, SAMPLE_ROLES, get_role, make_unique
from genesel.io.merging import check_sample_ids, merge_duplicate_genes
from genesel.io.non_genes import detect_non_genes
from genesel.io.records import Fields, ParsedMatrix, ReadOptions
from genesel.io.text.cells import format_cell
from genesel.io.text.numbers import parse_cells
from genesel.utils.arrays import BoolArray
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list
from genesel.utils.validation import check_size

_SUMMARY = re.compile(
    r"__\w+|no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique"
    r"|n_(unmapped|multimapping|nofeature|ambiguous)|unassigned_\w+"
    r"|(grand |sub|row ?|col(umn)? ?)?(totals?|sums?|means?|median|average)"
    r"([ _](counts?|reads))?:?",
    re.IGNORECASE,
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d\d?[-. ]{_MONTH}(-\d\d+)?|{_MONTH}[- ]\d\d|\d{{4}}-\d\d-\d\d( 00:00:00)?"
    r"|\d\d?[/.]\d\d?[/.](19|20)\d\d",
    re.IGNORECASE,
)
# The one group that matches is the symbol.
_BAR_SEPARATED_NAME = re.compile(
    r"""ENS[^|]+(?:\|[^|]*){4}\|([^|]+)\|.*  # GENCODE: transcript|gene|...|symbol|length|type|
    | ENS[^|]+\|([A-Za-z][^|]*) | ([A-Za-z][^|]*)\|(?:\d+|ENS[^|]+)""",
    re.VERBOSE,
)


def clean_matrix(matrix: ParsedMatrix, options: ReadOptions) -> None:
    """Reduce `matrix` to genes and samples with unique ids."""
    _move_metadata_columns(matrix, options)
    _drop_summaries(matrix, options)
    check_size(len(matrix.samples), len(matrix.genes), matrix.name)
    check_sample_ids(matrix)
    if dates := list(filter(_DATE.fullmatch, matrix.genes)):
        options.add_note(
            f"{format_count(len(dates), 'gene name')} turned into dates, as spreadsheets do "
            f"({format_name_list(dates)}). They are kept as written and never merged, since two "
            "genes can become the same date; restore them from the original file.",
            matrix.name,
        )
        for j, gene in zip(
            np.flatnonzero(_mark_ids(matrix.genes, dates)), make_unique(dates), strict=True
        ):
            matrix.genes[j] = gene
    merge_duplicate_genes(matrix, options)
    if not matrix.symbols and "|" in matrix.genes[-1]:
        matches = filter(None, map(_BAR_SEPARATED_NAME.fullmatch, matrix.genes))
        matrix.symbols = {match[0]: match[match.lastindex or 0] for match in matches}


def move_non_genes(matrix: ParsedMatrix, requested: list[str], options: ReadOptions) -> None:
    """Move the columns that are no genes to the sheet, and any that `requested` names."""
    is_moved = detect_non_genes(matrix.genes, matrix.values)
    for j in np.flatnonzero(is_moved):
        is_moved[j] = matrix.genes[j] not in options.known_genes
    if names := format_name_list(compress(matrix.genes, is_moved), 20):
        options.add_note(
            f"moved {names} to the sample sheet: by name and values, these are not genes.",
            matrix.name,
        )
    for name in requested:
        if not find_heading(name, matrix.sheet) and (heading := find_heading(name, matrix.genes)):
            is_moved[matrix.genes.index(heading)] = True
    _move_to_sheet(matrix, is_moved)


def _mark_ids(ids: list[str], selected: Iterable[str]) -> BoolArray:
    if selected := set(selected):
        return np.fromiter(map(selected.__contains__, ids), bool)
    return np.zeros(len(ids), bool)


def _move_to_sheet(matrix: ParsedMatrix, mask: BoolArray) -> None:
    for j in np.flatnonzero(mask):
        matrix.sheet[matrix.genes[j]] = list(map(format_cell, matrix.values[:, j]))
    matrix.filter_genes(~mask)


def _move_metadata_columns(matrix: ParsedMatrix, options: ReadOptions) -> None:
    """Move numeric sample metadata, such as class codes, from the genes to the sheet."""
    genes, label_column = matrix.genes, options.label_column
    is_metadata = _mark_ids(
        genes, (g for g in filter(get_role, genes) if get_role(g) in SAMPLE_ROLES)
    )
    for j in (0, -1) if len(genes) > 1 else ():
        # In any other column, y is a Drosophila gene.
        if genes[j] in ("y", "Y"):
            is_metadata[j] = 2 * len(np.unique(matrix.values[:, j])) <= len(matrix.samples)
    if (
        label_column
        and not (options.sheet_keys or find_heading(label_column, matrix.sheet))
        and (heading := find_heading(label_column, genes))
    ):
        is_metadata[genes.index(heading)] = True
    for j in np.flatnonzero(is_metadata).tolist():
        is_metadata[j] = genes[j] not in options.known_genes
    if moved := [gene for gene in compress(genes, is_metadata) if not options.is_requested(gene)]:
        options.add_note(
            f"read {format_name_list(moved)} as annotation, not as genes.", matrix.name
        )
    _move_to_sheet(matrix, is_metadata)


def _drop_summaries(matrix: ParsedMatrix, options: ReadOptions) -> None:
    """Drop totals on both axes, gene metadata among the samples, and genes with no id."""
    genes, samples = matrix.genes, matrix.samples
    is_summary_gene = _mark_ids(genes, filter(_SUMMARY.fullmatch, genes))
    is_summary_sample = (len(samples) != 1) & np.array(
        [bool(_SUMMARY.fullmatch(s)) or get_role(s) in GENE_ROLES for s in samples], bool
    )
    for ids, mask, noun in (
        (genes, is_summary_gene, "genes"),
        (samples, is_summary_sample, "samples"),
    ):
        if names := format_name_list(compress(ids, mask.tolist())):
            options.add_note(f"dropped {names}: not {noun}.", matrix.name)
    missing_ids = ("", "NA") if genes.count("NA") > 1 else ("",)
    is_unnamed = _mark_ids(genes, filter(genes.__contains__, missing_ids))
    if count := int(is_unnamed.sum()):
        options.add_note(f"dropped {format_count(count, 'gene')} with no id.", matrix.name)
    matrix.filter_genes(~is_summary_gene & ~is_unnamed)
    matrix.filter_samples(~is_summary_sample)
    if not matrix.values.size:
        raise InputError(
            f"{matrix.name} contains no expression values, only totals or unnamed rows."
        )


def drop_empty_samples(matrix: ParsedMatrix, options: ReadOptions) -> None:
    is_empty = np.isnan(np.fmax.reduce(matrix.values, axis=1))
    if is_empty.all():
        raise InputError(f"{matrix.name} contains no expression values: every cell is missing.")
    if names := format_name_list(compress(matrix.samples, is_empty)):
        count = format_count(is_empty.sum(), "sample")
        options.add_note(f"Dropped {count} with no values: {names}.")
    matrix.filter_samples(~is_empty)


def drop_sheet_columns(matrix: ParsedMatrix, sheet: Fields, options: ReadOptions) -> None:
    """Drop genes that have both the name and the content of a column of `sheet`.

    The name alone is insufficient: a sheet may have the mutation status of TP53.
    """
    columns = {normalise_case(name): cells for name, cells in sheet.items()}
    is_duplicate = np.zeros(len(matrix.genes), bool)
    for j, gene in enumerate(matrix.genes):
        if cells := columns.get(gene.casefold()):
            is_filled = np.array(list(map(bool, cells)))
            values, cells = matrix.values[is_filled, j], list(filter(None, cells))
            is_equal = bool(cells) and np.allclose(
                values, parse_cells(cells, ".")[0], equal_nan=True
            )
            n_pairs = len(set(zip(values, cells, strict=True)))
            is_recoded = 1 < n_pairs == len(set(cells)) == len(set(values)) <= len(cells) / 2
            is_duplicate[j] = is_equal or is_recoded
    if is_duplicate.any() and not is_duplicate.all():
        names = format_name_list(compress(matrix.genes, is_duplicate))
        options.add_note(f"dropped {names}: columns of the sample sheet, not genes.", matrix.name)
        matrix.filter_genes(~is_duplicate)
