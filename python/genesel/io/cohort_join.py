"""Division of matrices into cohorts, and their join on shared genes and one scale."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from genesel.data.controls import detect_spike_ins
from genesel.data.identifiers import find_heading, index_genes, normalise_gene
from genesel.data.log_transform import convert_to_log2
from genesel.data.scale import detect_scale
from genesel.io.headings import make_unique
from genesel.io.inference.id_matching import get_file_stem
from genesel.io.merging import concatenate_matrices, find_duplicates, merge_probes
from genesel.io.records import Fields, ParsedMatrix, ReadOptions, generate_ids
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

_SAMPLE_ACCESSION = re.compile(r"GSM\d{4,}|[SED]R[RXS]\d{5,}|TCGA-\w\w-\w{4}-\d\d.*")
_MIN_SCALE_SAMPLES = 3
_MIN_SHARED_FRACTION = 0.02
_MIN_MEDIAN_CORRELATION = 0.3


def group_matrices(matrices: list[ParsedMatrix]) -> list[list[ParsedMatrix]]:
    """Return the matrices of each cohort: those that have the same genes and scale."""
    by_genes: dict[frozenset[str], list[ParsedMatrix]] = {}
    genes, group = None, []
    for matrix in matrices if len(matrices) > 1 else ():
        if matrix.genes is not genes:
            genes, group = matrix.genes, by_genes.setdefault(frozenset(matrix.genes), [])
        group.append(matrix)
    # A lone sample with other genes is a faulty file, which concatenation reports.
    if not by_genes or any(sum(len(m.samples) for m in group) < 2 for group in by_genes.values()):
        return [matrices]
    return [part for group in by_genes.values() for part in _group_by_scale(group)]


def _group_by_scale(matrices: list[ParsedMatrix]) -> list[list[ParsedMatrix]]:
    if len(matrices) == 1 or any(len(m.samples) < _MIN_SCALE_SAMPLES for m in matrices):
        return [matrices]
    scales = list(map(_detect_matrix_scale, matrices))
    by_scale: dict[str | None, list[ParsedMatrix]] = {}
    for matrix, scale in zip(matrices, scales, strict=True):
        # A plate on which every well amplified does not show that it is qPCR.
        by_scale.setdefault(scale or ("ct" if "ct" in scales else None), []).append(matrix)
    return list(by_scale.values())


def _detect_matrix_scale(matrix: ParsedMatrix) -> str | None:
    """Return None for values that could be either Ct or log2."""
    try:
        return matrix.scale or detect_scale(matrix.values)
    except InputError:
        return None


def name_cohorts(sources: list[str]) -> list[str]:
    """Name cohorts by their files, or by their directories if the file names repeat."""
    names = list(map(get_file_stem, sources))
    directories = [Path(source).absolute().parent.name for source in sources]
    use_directories = find_duplicates(names) and not find_duplicates(directories)
    return make_unique(directories if use_directories else names)


def join_cohorts(
    matrices: list[ParsedMatrix], names: list[str], options: ReadOptions
) -> tuple[ParsedMatrix, bool]:
    """Return all samples on the shared genes, and whether probes were collapsed to symbols."""
    for matrix in matrices:
        matrix.filter_genes(~np.isnan(np.fmax.reduce(matrix.values, axis=0)))
    scales = list(map(_detect_matrix_scale, matrices))
    descriptions = [
        f"{name!r} ({format_count(len(m.samples), 'sample')}, "
        f"{format_count(len(m.genes), 'gene')}, {scale or 'Ct or log'} values)"
        for name, m, scale in zip(names, matrices, scales, strict=True)
    ]
    if by_symbol := _is_symbol_join_needed(matrices):
        for matrix in matrices:
            if matrix.symbols:
                merge_probes(matrix, options)
    columns = _locate_shared_genes(matrices)
    genes = [matrices[0].genes[j] for j in columns[0]]
    blocks = [m.values[:, shared] for m, shared in zip(matrices, columns, strict=True)]
    options.add_note(
        f"Joined {len(matrices)} cohorts on {format_count(len(genes), 'shared gene')}, matched by "
        f"{'symbol' if by_symbol else 'id'}: {', '.join(descriptions)}."
    )
    scale = scales[0]
    # Linear units differ between platforms, whereas counts and cycles do not.
    if len(set(scales)) > 1 or scale == "linear":
        resolved = _resolve_ambiguous_scales(blocks, scales, names, options)
        blocks, scale = list(map(convert_to_log2, blocks, resolved, strict=True)), "log"
        options.add_note("Converted the cohorts to log2 values, each sample by itself.")

    if not by_symbol and all(map(str.isdecimal, genes)):
        _check_numeric_ids(blocks, names, options)

    sample_ids = _make_sample_ids_unique(matrices, names, options)
    parts = [
        ParsedMatrix(matrix.name, block, samples, genes, sheet, scale=scale, layer=matrix.layer)
        for matrix, block, samples, sheet in zip(
            matrices, blocks, sample_ids, _unify_headings(matrices), strict=True
        )
    ]
    joined = concatenate_matrices(parts)
    for matrix, shared in zip(matrices, columns, strict=True):
        pairs = zip(genes, (matrix.symbols.get(matrix.genes[j]) for j in shared), strict=True)
        joined.symbols = {gene: symbol for gene, symbol in pairs if symbol} | joined.symbols
    return joined, by_symbol


def _unify_headings(matrices: list[ParsedMatrix]) -> Iterator[Fields]:
    """Yield each sheet, with a heading such as "Sex" spelled as in the first that has it."""
    headings: list[str] = []
    for matrix in matrices:
        sheet = {}
        for heading, cells in matrix.sheet.items():
            shared_heading = find_heading(heading, headings) or heading
            sheet[heading if shared_heading in matrix.sheet else shared_heading] = cells
        headings = list(dict.fromkeys([*headings, *sheet]))
        yield sheet


def _correlate_medians(first: FloatArray, second: FloatArray) -> float:
    """Return the rank correlation between the genes' medians in two cohorts."""
    return pd.DataFrame(first).median().corr(pd.DataFrame(second).median(), method="spearman")


def _check_numeric_ids(blocks: list[FloatArray], names: list[str], options: ReadOptions) -> None:
    """Two platforms may use the same numbers for different genes, whose levels are unrelated."""
    for block, name in zip(blocks[1:], names[1:], strict=True):
        if abs(correlation := _correlate_medians(blocks[0], block)) < _MIN_MEDIAN_CORRELATION:
            options.add_note(
                t"The gene levels of {name!r} and {names[0]!r} correlate at only "
                t"{correlation:.2f}. If their numeric ids belong to different platforms, pass "
                t"each platform's symbols as {Parameter('annotation')}."
            )


def _is_symbol_join_needed(matrices: list[ParsedMatrix]) -> bool:
    """Return whether symbols match more genes than ids do, or equal ids are different genes."""
    if not any(matrix.symbols for matrix in matrices):
        return False
    symbols = [
        {normalise_gene(g): normalise_gene(m.symbols[g]) for g in m.genes if g in m.symbols}
        for m in matrices
    ]
    ids = [set(map(normalise_gene, matrix.genes)) for matrix in matrices]
    shared_ids = set.intersection(*ids)
    shared_symbols = set.intersection(
        *(set(s.values()) or i for s, i in zip(symbols, ids, strict=True))
    )
    gene_symbols = ([s[gene] for s in symbols if gene in s] for gene in shared_ids)
    agreements = [len(set(names)) == 1 for names in gene_symbols if len(names) > 1]
    return len(shared_symbols) > len(shared_ids) or 2 * sum(agreements) < len(agreements)


def _locate_shared_genes(matrices: list[ParsedMatrix]) -> list[IntArray]:
    """Return each matrix's columns of the genes that all have, in the order of the first."""
    indices = [index_genes(enumerate(matrix.genes)) for matrix in matrices]
    for matrix, index in zip(matrices, indices, strict=True):
        # Names that differ only in case or punctuation, within one matrix, must match exactly.
        for key in [key for key, columns in index.items() if len(columns) > 1]:
            index |= {matrix.genes[j]: [j] for j in index.pop(key)}
    shared = [key for key in indices[0] if all(key in index for index in indices)]
    numbered = [m for m in matrices if m.genes == generate_ids("gene", len(m.genes))]
    if len({len(matrix.genes) for matrix in numbered}) > 1:
        raise InputError(
            f"{numbered[0].name} numbers its genes, and another cohort has a different number of "
            "them. Cohorts are joined by gene id or symbol: name the genes."
        )
    min_count = max(2, _MIN_SHARED_FRACTION * min(map(len, indices)))
    if (n_shared := int((~detect_spike_ins(shared)).sum())) < min_count:
        examples = "; ".join(f"{m.name} has {format_name_list(m.genes[-3:])}" for m in matrices[:5])
        raise InputError(
            t"The cohorts share {format_count(n_shared, 'gene')}: {examples}. To join them by "
            t"symbol, pass each platform's symbols as {Parameter('annotation')}."
        )
    return [np.array([index[key][0] for key in shared]) for index in indices]


def _resolve_ambiguous_scales(
    blocks: list[FloatArray], scales: list[str | None], names: list[str], options: ReadOptions
) -> list[str]:
    """Tell Ct from log2 values by the sign of their correlation with another cohort's levels."""
    known, known_scale = next((i, scale) for i, scale in enumerate(scales) if scale)
    resolved = []
    for block, scale, name in zip(blocks, scales, names, strict=True):
        if scale is None:
            correlation = _correlate_medians(convert_to_log2(blocks[known], known_scale), block)
            if not abs(correlation) >= _MIN_MEDIAN_CORRELATION:
                raise InputError(
                    f"The values of {name!r} fit both qPCR cycles and log2 intensities, and the "
                    "other cohorts do not settle which. Convert them to linear values: 2^-Ct, or "
                    "2^x."
                )
            scale = "log" if correlation > 0 else "ct"
            options.add_note(
                f"Read {name!r} as {scale} values: its gene levels correlate at {correlation:.2f} "
                f"with those of {names[known]!r}."
            )
        resolved.append(scale)
    return resolved


def _make_sample_ids_unique(
    matrices: list[ParsedMatrix], names: list[str], options: ReadOptions
) -> list[list[str]]:
    if not (repeated := find_duplicates([s for matrix in matrices for s in matrix.samples])):
        return [matrix.samples for matrix in matrices]
    if accessions := format_name_list(s for s in repeated if _SAMPLE_ACCESSION.fullmatch(s)):
        raise InputError(
            f"The samples {accessions} are in more than one cohort, so no cohort would be "
            "independent of the others. Keep each in one cohort."
        )
    options.add_note(
        f"{format_name_list(repeated)} occur in more than one cohort. They were taken for "
        "different samples, and every id was prefixed with its cohort, as in "
        f"'{names[0]}:{matrices[0].samples[0]}'."
    )
    return [[f"{name}:{s}" for s in m.samples] for name, m in zip(names, matrices, strict=True)]
