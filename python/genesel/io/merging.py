"""Merging of duplicate genes, of probes, and of the matrices of several files."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from genesel.data.scale import classify_values, sample_values
from genesel.io.inference.id_matching import get_file_stem
from genesel.io.memory_limits import check_matrix_size
from genesel.io.records import ParsedMatrix, ReadOptions
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

_TRANSCRIPT_ID = re.compile(r"ENS[A-Z]*T\d{6}|[NX][MR]_\d+\.\d")


def find_duplicates(names: list[str]) -> list[str]:
    if len(set(names)) == len(names):
        return []
    return [name for name, count in Counter(names).items() if count > 1]


def check_sample_ids(matrix: ParsedMatrix) -> None:
    if "" in matrix.samples:
        number = matrix.samples.index("") + 1
        raise InputError(
            f"{matrix.name}: sample {number} has values but no name. Name or remove it."
        )
    if duplicates := find_duplicates(matrix.samples):
        raise InputError(
            t"{matrix.name} has more than one sample named {format_name_list(duplicates)}. Give "
            t"each sample a unique name, or set {Parameter('genes_in')} if these are genes."
        )


def compute_group_means(
    values: FloatArray, groups: IntArray, *, as_sums: bool = False
) -> FloatArray:
    """Return the mean, or the sum, of the finite values in the rows of each of `groups`.

    `groups` are codes from 0. One with no finite value is undetected (+inf) if any of its rows is,
    and otherwise NaN.
    """
    means = values[np.unique(groups, return_index=True)[1]]
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    merged_groups, offsets = np.unique(groups[rows], return_index=True)
    block_width = max(1, (1 << 21) // max(len(rows), 1))
    for start in range(0, values.shape[1] if len(rows) else 0, block_width):
        columns = slice(start, start + block_width)
        block = values[rows, columns]
        is_finite = np.isfinite(block)
        counts = np.add.reduceat(is_finite, offsets, dtype=np.int64)
        sums = np.add.reduceat(np.where(is_finite, block, 0), offsets)
        divisors = 1 if as_sums else counts
        defaults = np.fmax.reduceat(block, offsets)
        means[merged_groups, columns] = np.divide(sums, divisors, defaults, where=counts > 0)
    return means


def select_merge_rule(matrix: ParsedMatrix, options: ReadOptions) -> str:
    """Return "sum" if the rows of one gene divide its reads, or "mean" if each measures it all."""
    if options.uses_format_1_rules or matrix.scale in ("log", "ct"):
        return "mean"
    if matrix.scale == "counts":
        return "sum"
    sample = sample_values(matrix.values, np.arange(len(matrix.samples)))
    if not sample.size or sample.min() < 0 or np.isinf(sample).any():
        return "mean"
    if (scale := classify_values(sample)) == "log":
        return "mean"
    is_additive = scale == "counts" or _TRANSCRIPT_ID.match(matrix.genes[len(matrix.genes) // 2])
    return options.model_merge_rule or ("sum" if is_additive else "mean")


def merge_duplicate_genes(matrix: ParsedMatrix, options: ReadOptions) -> None:
    """Merge the rows of each id that `matrix` lists more than once."""
    if duplicates := find_duplicates(matrix.genes):
        rule = select_merge_rule(matrix, options)
        # The mean of copies is the value itself, and their sum would double it.
        rule = "mean" if rule == "sum" and _are_duplicates_copies(matrix) else rule
        _merge_rows(matrix, rule)
        options.add_note(
            f"{format_count(len(duplicates), 'gene')} listed more than once "
            f"({format_name_list(duplicates)}); the duplicates were merged by their {rule} in each "
            "sample.",
            matrix.name,
        )


def _are_duplicates_copies(matrix: ParsedMatrix) -> bool:
    """Return whether all rows of each id are equal, in more reads than chance would explain."""
    _, first_columns, codes = np.unique(matrix.genes, return_index=True, return_inverse=True)
    columns = np.flatnonzero(first_columns[codes] != np.arange(len(codes)))
    copies, originals = matrix.values[:, columns], matrix.values[:, first_columns[codes[columns]]]
    # Two independent counts near n are equal with a probability below 1 / sqrt(n + 1).
    is_improbable = np.nansum(np.log1p(copies)) / 2 > np.log(20)
    return bool(is_improbable) and np.array_equal(copies, originals, equal_nan=True)


def _merge_rows(matrix: ParsedMatrix, rule: str) -> None:
    groups, genes = pd.factorize(np.array(matrix.genes, object))
    merged = compute_group_means(matrix.values.T, groups, as_sums=rule == "sum").T
    if rule == "mean":
        # Integer values stay integers, so that their detected scale does not change.
        is_integer = np.ones(len(merged), bool)
        for block in np.array_split(matrix.values, matrix.values.size // 2**20 + 1, axis=1):
            is_integer &= ~(np.floor(block) < block).any(axis=1)
        np.rint(merged, out=merged, where=is_integer[:, None])
    matrix.values, matrix.genes = merged, list(genes)


def merge_probes(matrix: ParsedMatrix, options: ReadOptions) -> None:
    """Replace the probes or transcripts of each symbol by one value in each sample."""
    has_symbol = np.array([gene in matrix.symbols for gene in matrix.genes])
    if not (n_probes := int(has_symbol.sum())):
        raise InputError(
            t"{matrix.name} has no gene symbols to collapse its probes to. "
            t"Pass a file of symbols as {Parameter('annotation')}."
        )
    rule = select_merge_rule(matrix, options)
    matrix.filter_genes(has_symbol)
    matrix.genes = [matrix.symbols[gene] for gene in matrix.genes]
    _merge_rows(matrix, rule)
    matrix.symbols = {gene: gene for gene in matrix.genes}
    probes, genes = format_count(n_probes, "probe"), format_count(len(matrix.genes), "gene")
    options.add_note(
        f"Collapsed {probes} to {genes} by their {rule} in each sample, "
        f"and dropped {(~has_symbol).sum():,} with no symbol."
    )


def concatenate_matrices(matrices: list[ParsedMatrix]) -> ParsedMatrix:
    """Return the samples of all `matrices`, with genes aligned by id."""
    first = matrices[0]
    if len(matrices) == 1:
        return first
    name = f"{first.name} (with {format_count(len(matrices) - 1, 'other file')})"
    shape = sum(len(matrix.samples) for matrix in matrices), len(first.genes)
    check_matrix_size(*shape, name)
    result = ParsedMatrix(name, np.empty(shape, order="F"), [], first.genes)
    result.sheet = {heading: [] for matrix in matrices for heading in matrix.sheet}
    for matrix in matrices:
        start, count = len(result.samples), len(matrix.samples)
        result.values[start : start + count] = matrix.values[:, _align_genes(matrix, first)]
        prefix = "" if matrix.has_sample_ids else get_file_stem(matrix.name) + "_"
        result.samples += [prefix + sample for sample in matrix.samples]
        for heading, cells in result.sheet.items():
            cells += matrix.sheet.get(heading, [""] * count)
        result.symbols |= matrix.symbols
    scales = sorted({matrix.scale for matrix in matrices if matrix.scale})
    if len(scales) > 1:
        raise InputError(f"{name} mixes {format_name_list(scales)} values. Use one scale.")
    result.scale = next(iter(scales), None)
    result.layer = next((matrix.layer for matrix in matrices if matrix.layer), None)
    result.has_sample_ids = any(matrix.has_sample_ids for matrix in matrices)
    check_sample_ids(result)
    return result


def _align_genes(matrix: ParsedMatrix, reference: ParsedMatrix) -> np.ndarray | slice:
    if matrix.genes == reference.genes:
        return slice(None)
    for expected, actual in ((reference, matrix), (matrix, reference)):
        present = set(actual.genes)
        if absent := [gene for gene in expected.genes if gene not in present]:
            raise InputError(
                f"{actual.name} lacks {format_count(len(absent), 'gene')} of {expected.name}: "
                f"{format_name_list(absent)}. Files read together must list the same genes."
            )
    return pd.Index(matrix.genes).get_indexer(pd.Index(reference.genes))
