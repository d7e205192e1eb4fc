"""Comparison and lookup of gene identifiers, labels and column headings."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list

ABSENT = -1
_ENSEMBL_VERSION = re.compile(r"^(ens[a-z]*\d{6,})\.\d+", re.IGNORECASE)
_GENCODE_NAME = re.compile(r"(ens[a-z]*\d{6,})(\.\d+)?\.ens[a-z]*\d{6}")
_R_INVALID_CHARACTER, _R_PREFIX = re.compile(r"\W"), re.compile(r"^x(?=[\d_])")
_PUNCTUATION = re.compile(r"[\W_]+")


class ListedGene(str):
    """The id of a gene in a list. Its `symbol` is used for a matrix that lacks the id."""

    symbol = ""

    @classmethod
    def from_symbol(cls, gene: str, symbol: str) -> ListedGene:
        listed = cls(gene)
        listed.symbol = symbol
        return listed


def normalise_case(name: str) -> str:
    """Return `name` without differences of letter case, character width or whitespace."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def normalise_heading(heading: str) -> str:
    """Reduce `heading` to its case-folded letters and digits."""
    return _PUNCTUATION.sub("", normalise_case(heading))


def find_heading(name: str, headings: Iterable[str]) -> str | None:
    """Return the heading equal to `name`, or else the only one with the same normalised form."""
    headings = list(headings)
    if name in headings:
        return name
    key = normalise_heading(name)
    matches = [heading for heading in headings if normalise_heading(heading) == key]
    return matches[0] if len(matches) == 1 else None


def strip_ensembl_version(gene: str) -> str:
    return _ENSEMBL_VERSION.sub(r"\1", gene) if "." in gene else gene


def clean_symbols(annotation: Mapping[str, str] | pd.Series | None) -> dict[str, str]:
    """Return the non-empty symbols of `annotation`, by gene id."""
    pairs = () if annotation is None else annotation.items()
    return {str(gene): symbol for gene, symbol in pairs if isinstance(symbol, str) and symbol}


def normalise_gene(gene: str) -> str:
    """Return the key that is common to the spellings of a gene id or symbol.

    It ignores case, Ensembl versions, the fields after a GENCODE id, and what R's make.names does:
    HLA.A is HLA-A, and X1007_s_at is 1007_s_at.
    """
    if gene.isascii() and gene.isalnum() and gene[0] not in "xX":  # fast path
        return gene.lower()
    key = _R_PREFIX.sub("", _R_INVALID_CHARACTER.sub(".", normalise_case(gene)))
    return match[1] if (match := _GENCODE_NAME.match(key)) else strip_ensembl_version(key)


def index_genes(genes: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for index, gene in genes:
        indices[normalise_gene(gene)].append(index)
    return indices


def locate_genes(requested: Sequence[str], genes: pd.Index) -> IntArray:
    """Return the index in `genes` of each requested gene, or `ABSENT`.

    Without an exact match, a name that has the same `normalise_gene` key matches if it is unique
    on both sides.
    """
    columns = genes.get_indexer(pd.Index(requested)).astype(np.int64)
    if (columns == ABSENT).any():
        available = index_genes(enumerate(genes))
        for name, indices in index_genes(enumerate(requested)).items():
            if len(indices) == 1 and len(available.get(name, ())) == 1:
                columns[indices[0]] = available[name][0]
    return columns


def resolve_gene_list(
    names: Iterable[str] | None,
    genes: pd.Index,
    symbols: Mapping[str, str],
    parameter_name: str,
    notes: list[Diagnostic],
    *,
    must_exist: bool = True,
) -> IntArray:
    """Return the columns of a list of ids or symbols. A symbol selects all of its probes."""
    parameter = Parameter(parameter_name)
    if isinstance(names, str):
        raise InputError(t"{parameter} must be a list of genes, not the string {names!r}.")
    requested = {
        str(name): getattr(name, "symbol", "") for name in (() if names is None else names)
    }
    matches = {name: [genes.get_loc(name)] for name in requested if name in genes}
    if inexact := [name for name in requested if name not in matches]:
        by_id = index_genes(enumerate(genes))
        by_symbol = index_genes((j, symbols[g]) for j, g in enumerate(genes) if g in symbols)
        for name in inexact:
            keys = map(normalise_gene, filter(None, (name, requested[name])))
            found = (index[key] for key in keys for index in (by_id, by_symbol) if key in index)
            matches[name] = next(found, [])
    if unknown := [name for name in inexact if not matches[name]]:
        message = Diagnostic(
            t"{parameter} names genes that are not in the matrix: {format_name_list(unknown)}. "
            t"Its genes look like {format_name_list(genes[:3])}; "
            t"{Parameter('annotation')} adds symbols."
        )
        if must_exist:
            raise InputError(message)
        notes.append(message)
    if ambiguous := format_name_list(name for name in inexact if len(matches[name]) > 1):
        notes.append(
            Diagnostic(t"In {parameter}, {ambiguous} each match several rows; all were selected.")
        )
    return pd.unique(np.array([j for name in requested for j in matches[name]], np.int64))
