"""Tables with one row per sample and gene, as qPCR instruments export them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, combinations, compress
from operator import eq

import numpy as np
import pandas as pd

from genesel.data.identifiers import normalise_heading
from genesel.io.formats.measures import find_preferred_measure, record_measure, select_measure
from genesel.io.headings import GENE_ROLES, SAMPLE_ROLES, Role, get_role
from genesel.io.memory_limits import check_matrix_size
from genesel.io.merging import compute_group_means
from genesel.io.records import Fields, ParsedMatrix, ReadOptions, Table
from genesel.utils.arrays import BoolArray, FloatArray, IntArray
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count

_CT = "(c[tqp\u0442]|crt)"  # one vendor's software writes a Cyrillic t
_REPLICATE_CT = r"c[tq](rep|replicate)?\d"
# The patterns of normalised headings for each kind of column, in order of preference.
_COLUMN_PATTERNS: dict[str, tuple[str | Role, ...]] = {
    "ct": (
        f"{_CT}(values?|d?rn?)?|thresholdcycle({_CT})?",
        _REPLICATE_CT,
        f"{_CT}(mean|avg|average)|(mean|avg|average){_CT}",
    ),
    "replicate": (_REPLICATE_CT,),
    "delta": (f"(d|delta|\u03b4)+{_CT}(mean)?",),
    "sample": (Role.SAMPLE_ID,),
    "target": (
        "(target|detector|assay|gene)(name)?",
        Role.GENE_ID,
        Role.SYMBOL,
        "assayid|primers?|(fam|vic|evagreen|sybr).*name",
    ),
    "condition": (
        "class|group|condition|diagnosis|phenotype",
        "bio(logical)?(set|group)(name)?|treatment|genotype|tissue|time(point)?|days?",
    ),
    "dye": ("fluor|fluorophore|reporter|dye",),
    "well": ("well(position|id)?|pos|position|chamber(id)?",),
    "task": ("task|content|(sample|well)type",),
    "omit": ("omit(ted)?|excluded?",),
    "status": ("ampstatus",),
}
_CONTROL_SAMPLE = "ntc|nrt|nac|h2o|water|blank|notemplate.*|(neg|pos)(ative|itive)?(ctrl|control)"
_CONTROL_TASK = f"{_CONTROL_SAMPLE}|ipc|std|standard"
_UNNAMED_SAMPLE = "(unnamed)"
_MAX_CYCLE = 99


def find_columns(headings: Iterable[str], kind: str) -> list[str]:
    """Return the `headings` of the columns of a `kind` in `_COLUMN_PATTERNS`, best first."""
    ranks = {name: rank for name in headings if (rank := _rank_heading(name, kind)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


@lru_cache(maxsize=4096)  # the cells of each row without numbers are tested as headings
def _rank_heading(heading: str, kind: str) -> int | None:
    # The normalised form of a delta Ct would be that of a Ct.
    key = normalise_heading(re.sub("^\\W*[?\u2206]", "delta", heading))
    for rank, pattern in enumerate(_COLUMN_PATTERNS[kind]):
        if (
            get_role(heading) is pattern
            if isinstance(pattern, Role)
            else re.fullmatch(pattern, key)
        ):
            return rank
    return None


def find_ct_column(headings: Iterable[str]) -> str | None:
    return next(iter(find_columns(headings, "ct")), None)


def is_well_header(headings: list[str]) -> bool:
    if not (ct_heading := find_ct_column(headings)):
        return False
    samples, targets, wells = (find_columns(headings, k) for k in ("sample", "target", "well"))
    # A wide table may have a class column "target" or a column "well", and the gene Cp.
    if normalise_heading(ct_heading) == "cp" and not ((targets and wells) or "Pos" in headings):
        return False
    if find_columns([ct_heading], "replicate"):  # CT1 may also be a sample or a gene
        return bool(samples and targets) and len(find_columns(headings, "replicate")) > 1
    return bool((samples and targets) or (wells and (samples or "Name" in headings)))


def convert_long_table(table: Table, options: ReadOptions) -> ParsedMatrix | None:
    """Pivot `table` to samples x genes, or return None if it is not in long format."""
    fields, header = table.row_fields, table.header
    if not 0 < len(header) <= 30:
        return None
    ct_heading = find_ct_column(header)
    if ct_heading and is_well_header([*fields, *header]):
        return _convert_wells(table, header.index(ct_heading), options)
    if not (gene_keys := find_columns(fields, "target")):
        return None
    if find_columns(fields, "sample"):
        sample_ids = _get_sample_ids(fields)
    elif cells := _infer_sample_ids(table, gene_keys[0]):
        sample_ids = np.array(cells, object)
    else:
        return None
    gene_ids = np.array(fields[gene_keys[0]], object)
    is_used = (sample_ids != "") & (gene_ids != "")
    has_repeats = len(set(sample_ids[is_used])) < is_used.sum()
    if ct_heading and (has_repeats or len(header) == 1):
        return _convert_wells(table, header.index(ct_heading), options)
    if len(header) == 1:
        matrix = _pivot_rows(table, table.values[:, 0], sample_ids, gene_ids, is_used, options)
        is_delta = find_columns(header, "delta") and not np.isinf(matrix.values).any()
        if is_delta and not options.uses_format_1_rules:
            matrix.values, matrix.scale = -matrix.values, "log"
            options.add_note(f"negated {header[0]!r} to give log2 expression.", table.name)
        return matrix
    if not has_repeats or get_role(gene_keys[0]) not in GENE_ROLES:
        return None
    measure = select_measure(header, table.name, options)
    column = table.values[:, header.index(measure)]
    matrix = _pivot_rows(table, column, sample_ids, gene_ids, is_used, options)
    return record_measure(matrix, measure)


def _convert_wells(table: Table, column: int, options: ReadOptions) -> ParsedMatrix:
    fields, cycles = table.row_fields, table.values[:, column]
    sample_ids, gene_ids = _get_sample_ids(fields), _get_target_ids(table, options)
    if not (sample_ids != "").any():
        raise InputError(
            f"{table.name} has Ct values, but no column of sample and target names. Name both for "
            "each well, under the headings 'Sample' and 'Target'."
        )
    if len(np.unique(cycles[cycles < 0])) > 1:
        raise InputError(
            f"{table.name} has several negative values under {table.header[column]!r}. If they "
            "are differences from a reference gene, name the column 'Delta Ct'."
        )
    is_amplified = (cycles > 0) & (cycles < _MAX_CYCLE) & ~_match_cells(table, "status", "noamp")
    is_unnamed = (sample_ids == "") & (gene_ids != "") & _match_cells(table, "task", "unkn(own)?")
    if (is_unnamed & is_amplified).any():
        sample_ids[is_unnamed] = _UNNAMED_SAMPLE
        count = format_count(is_unnamed.sum(), "well")
        options.add_note(f"merged {count} with no sample name as {_UNNAMED_SAMPLE!r}.", table.name)
    is_used = (sample_ids != "") & (gene_ids != "")
    is_control = _match_cells(table, "task", _CONTROL_TASK)
    is_control |= _match_cells(table, "sample", _CONTROL_SAMPLE)
    for mask, reason in (
        (is_control & (gene_ids != ""), "of controls and standards"),
        (
            ~is_control & is_used & _match_cells(table, "omit", "true|yes|checked"),
            "marked as omitted",
        ),
        (~is_control & ~is_used & is_amplified, "with a Ct but no sample or target"),
    ):
        if mask.any():
            options.add_note(f"dropped {format_count(mask.sum(), 'well')} {reason}.", table.name)
            is_used &= ~mask
    if (is_undetected := is_used & ~is_amplified).any():
        count = format_count(is_undetected.sum(), "well")
        options.add_note(f"read {count} with no amplification as undetected.", table.name)
    values = np.where(is_amplified, cycles, np.inf)
    matrix = _pivot_rows(table, values, sample_ids, gene_ids, is_used, options)
    matrix.scale = "ct"
    return matrix


def _get_sample_ids(fields: Fields) -> np.ndarray:
    columns = [fields[name] for name in find_columns(fields, "sample")]
    if len(columns) > 1:
        columns.sort(key=lambda cells: -len(set(cells)))
    return np.array(columns[0] if columns else [""] * len(next(iter(fields.values()), [])), object)


def _infer_sample_ids(table: Table, gene_key: str) -> list[str] | None:
    """Return the field, or the pair of sample fields, that forms a grid with the repeated genes."""
    fields, genes = table.row_fields, table.row_fields[gene_key]
    has_measure = len(table.header) == 1 or find_preferred_measure(table.header)
    if not has_measure or len(fields) < 2 or get_role(gene_key) not in GENE_ROLES:
        return None
    if 1.5 * (n_genes := len(set(genes))) > len(genes):
        return None
    singles = [cells for name, cells in fields.items() if get_role(name) not in GENE_ROLES]
    pairs = combinations((cells for k, cells in fields.items() if get_role(k) in SAMPLE_ROLES), 2)
    for ids in chain(singles, (list(map("{}_{}".format, *pair, strict=True)) for pair in pairs)):
        is_dense = len(set(ids)) * n_genes < 2 * len(genes)
        if is_dense and len(set(zip(ids, genes, strict=True))) == len(genes):
            return ids
    return None


def _qualify_sample_ids(
    table: Table, sample_ids: np.ndarray, gene_ids: np.ndarray, rows: IntArray, options: ReadOptions
) -> np.ndarray:
    """Prefix the ids with each condition that differs between rows of one sample and gene."""
    for name in find_columns(table.row_fields, "condition"):
        conditions = np.array(table.row_fields[name], object)
        keys = pd.DataFrame({0: sample_ids, 1: gene_ids, 2: conditions}, dtype=object).iloc[rows]
        if keys[keys[2] != ""].drop_duplicates().duplicated([0, 1]).any():
            sample_ids = np.where(conditions == "", sample_ids, conditions + "_" + sample_ids)
            message = f"a sample name recurs under several of {name!r}, so both name the samples."
            options.add_note(message, table.name)
    return sample_ids


def _get_target_ids(table: Table, options: ReadOptions) -> np.ndarray:
    """Return the target of each well. If no well has one, the dyes distinguish the assays."""
    for kind in ("target", "dye"):
        for name in find_columns(table.row_fields, kind):
            if any(cells := table.row_fields[name]):
                if kind == "dye":
                    message = f"no well has a target, so the genes are named by {name!r}."
                    options.add_note(message, table.name)
                return np.array(cells, object)
    raise InputError(
        f"{table.name} has Ct values, but names no targets. Add a column 'Target' with the gene "
        "of each well."
    )


def _match_cells(table: Table, kind: str, pattern: str) -> BoolArray:
    """Return the rows in which a column of `kind` matches `pattern`, with an optional number."""
    mask = np.zeros(len(table.values), bool)
    for name in find_columns(table.row_fields, kind):
        cells = table.row_fields[name]
        matches = {c for c in set(cells) if re.fullmatch(rf"({pattern})\d*", normalise_heading(c))}
        if matches:
            mask |= np.fromiter(map(matches.__contains__, cells), bool)
    return mask


def _pivot_rows(
    table: Table,
    column: FloatArray,
    sample_ids: np.ndarray,
    gene_ids: np.ndarray,
    is_used: BoolArray,
    options: ReadOptions,
) -> ParsedMatrix:
    rows = np.flatnonzero(is_used)
    if not len(rows):
        raise InputError(f"{table.name} has no row with both a sample and a gene, except controls.")
    sample_ids = _qualify_sample_ids(table, sample_ids, gene_ids, rows, options)
    sample_codes, samples = pd.factorize(sample_ids[rows])
    gene_codes, genes = pd.factorize(gene_ids[rows])
    check_matrix_size(len(samples), len(genes), table.name)
    groups, flat_indices = pd.factorize(gene_codes * len(samples) + sample_codes)
    values = np.full((len(genes), len(samples)), np.nan)
    values.flat[flat_indices] = compute_group_means(column[rows, None], groups)[:, 0]
    if len(flat_indices) < len(rows):
        options.add_note(
            f"{format_count(len(rows), 'row')} contain {len(flat_indices):,} pairs of sample and "
            "gene; replicates were merged by the mean of their measured values.",
            table.name,
        )

    first_rows = rows[np.unique(sample_codes, return_index=True)[1]].tolist()
    sheet, used = {}, is_used.tolist()
    for name, cells in table.row_fields.items():
        labels = np.array([cells[i] for i in first_rows], object)
        # The comparison is lazy, since most columns differ within the first sample.
        if any(labels) and all(map(eq, compress(cells, used), labels[sample_codes], strict=True)):
            sheet[name] = list(labels)
    return ParsedMatrix(table.name, values.T, list(samples), list(genes), sheet)
