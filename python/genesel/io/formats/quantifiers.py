"""The output of quantifiers: featureCounts, and files whose columns all measure one sample."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from genesel.data.identifiers import normalise_heading
from genesel.io.formats.measures import (
    extract_measure,
    get_measure_rank,
    get_measure_scale,
    record_measure,
    select_measure,
)
from genesel.io.inference.id_matching import get_file_stem
from genesel.io.inference.orientation import orient_table
from genesel.io.records import ParsedMatrix, ReadOptions, Table
from genesel.io.text.delimited import Layout
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

# STAR's three columns, under the names that the GDC gives them.
STRANDS = ["unstranded", "stranded_first", "stranded_second"]
_MIN_STRAND_FRACTION = 0.8
_FEATURECOUNTS_HEADINGS = {"geneid", "chr", "start", "end", "strand", "length"}
# Normalised headings of the numbers that quantifiers write beside their measures.
_AUXILIARY = re.compile(
    r"cov(erage)?|\w*length\w*|\w*conf(lo|hi)|\w*(pme|posterior|cilower|ciupper|quartile)\w*"
    r"|reference|[teg]id|numexons|isopct"
)
_MAX_MEASURES = 30
# A program that uses one file name for every sample writes each to its own directory.
_FIXED_FILE_STEM = re.compile(
    r"quant|(gene)?abund(ances?)?(gene)?|readspergene|counts|rsem|(genes|isoforms)fpkmtracking"
    r"|tdatactab|mirnasquantification"
)


def exclude_auxiliary_columns(layout: Layout) -> Layout:
    """Read all but the measures of one sample as text, since a chromosome can be 1 and later X."""
    if len(layout.headings) > 2 * _MAX_MEASURES:
        return layout
    columns = [j for j in range(len(layout.headings)) if j not in layout.text_columns]
    if not _are_measures([layout.headings[j] for j in columns]):
        return layout
    auxiliary = [j for j in columns if _is_auxiliary(layout.headings[j])]
    return replace(layout, text_columns=sorted(layout.text_columns + auxiliary))


def convert_quantifier_table(table: Table, options: ReadOptions) -> ParsedMatrix | None:
    """Return one measure of each sample, or None if `table` has no sign of a quantifier."""
    # Beside a single column of values, the auxiliary columns are the evidence.
    evidence = filter(_is_auxiliary, table.row_fields if len(table.header) == 1 else ())
    has_measures = len(table.header) <= _MAX_MEASURES and _are_measures([*table.header, *evidence])
    is_featurecounts = set(map(normalise_heading, table.row_fields)) >= _FEATURECOUNTS_HEADINGS
    if extracted := extract_measure(table, options):
        return record_measure(orient_table(extracted[0], options), extracted[1])
    if is_featurecounts and not has_measures:
        return replace(orient_table(table, options, "rows"), scale="counts")
    n_columns = table.values.shape[1]
    if not table.row_fields or n_columns > _MAX_MEASURES or options.genes_in == "columns":
        return None
    ids, names = next(iter(table.row_fields.values())), table.header
    is_star = not names and "N_unmapped" in ids[:4] and n_columns == len(STRANDS)
    if is_star or has_measures:
        names = names or STRANDS
        fractions = _compute_strand_fractions(table, names, ids)
        default = None
        # The GDC derives its other measures from the unstranded counts, so those stay the default.
        if is_star and not options.uses_format_1_rules:
            default = next((k for k, v in fractions.items() if v > _MIN_STRAND_FRACTION), None)
        measures = [name for name in names if not _is_auxiliary(name)]
        name = select_measure(measures, table.name, options, default)
        if options.layer is None and fractions.get(name, 1) < 1 - _MIN_STRAND_FRACTION:
            raise InputError(
                t"{table.name} has only {fractions[name]:.0%} of its reads in {name!r}, on which "
                t"the model was trained. Set {Parameter('layer')} to the strand of this library."
            )
        matrix = _extract_sample(table, names.index(name), options)
        return replace(matrix, scale=get_measure_scale(name), layer=name)
    headings = list(map(normalise_heading, names))
    is_ct = headings in (["ct"], ["cq"])
    if n_columns == 1 and (not names or is_ct or get_measure_rank(names[0]) is not None):
        is_htseq = any(gene.endswith("no_feature") for gene in ids[-6:] + ids[:6])
        scale = "counts" if is_htseq else "ct" if is_ct else None
        return replace(_extract_sample(table, 0, options), scale=scale)
    return None


def get_sample_name(source: str) -> str:
    """Return the name of the one sample in the file `source`."""
    path = Path(source)
    stem = get_file_stem(path.name)
    is_fixed = _FIXED_FILE_STEM.fullmatch(normalise_heading(stem))
    return (is_fixed and path.absolute().parent.name) or stem


def _is_auxiliary(heading: str) -> bool:
    return bool(_AUXILIARY.fullmatch(normalise_heading(heading)))


def _are_measures(headings: list[str]) -> bool:
    """Return whether `headings` name measures of one sample. CPM alone is also a gene."""
    n_measures = sum(map(bool, map(get_measure_scale, headings)))
    n_known = n_measures + sum(map(_is_auxiliary, headings))
    return n_measures > 0 and n_known >= max(2, len(headings) / 2)


def _compute_strand_fractions(table: Table, names: list[str], ids: list[str]) -> dict[str, float]:
    """Return the fraction of the stranded counts of genes that is on each strand."""
    if not set(names) >= set(STRANDS):
        return {}
    is_gene = [not gene.startswith("N_") for gene in ids]
    totals = {name: np.nansum(table.values[is_gene, names.index(name)]) for name in STRANDS[1:]}
    total = sum(totals.values())
    return {name: count / total for name, count in totals.items() if total > 0}


def _extract_sample(table: Table, column: int, options: ReadOptions) -> ParsedMatrix:
    fields = {"row 1": [get_sample_name(table.name)]}
    row_fields = {k: cells for k, cells in table.row_fields.items() if not _is_auxiliary(k)}
    table = Table(table.name, table.values[:, [column]], row_fields, fields)
    return orient_table(table, options, "rows")
