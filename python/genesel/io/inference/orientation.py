"""Conversion of a table to a matrix: which axis has the genes, and which fields have the ids."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from genesel.data.identifiers import find_heading, strip_ensembl_version
from genesel.io.headings import (
    GENE_ROLES,
    ID_ROLES,
    SAMPLE_METADATA_ROLES,
    SAMPLE_ROLES,
    Role,
    get_role,
    is_placeholder,
)
from genesel.io.inference.id_matching import compute_sheet_overlap, get_file_stem
from genesel.io.records import Fields, ParsedMatrix, ReadOptions, Table, generate_ids
from genesel.io.text.cells import MISSING_LABELS, is_serial_index
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.validation import MAX_SAMPLES

_GENE_ID = re.compile(
    r"ENS[A-Z]*[GT]\d{6}.*|.+_[as]t|ILMN_\d+|cg\d{8}|[NX][MR]_\d+.*|FBgn\d+|WBGene\d+|A_\d\d_P\d+"
    r"|hsa-.+|(g|gene|probe)[ _.-]?\d+|(ZNF|SLC|RP[LS]|TMEM|ABC[A-G]|LINC|CXCL|KRT)\d+\w*"
    r"|GAPDH|ACTB|TP53|EGFR|A1BG|A2M",
    re.IGNORECASE,
)
_SAMPLE_ID = re.compile(
    r"GSM\d+.*|[SED]R[RXS]\d{5}.*|(TCGA|GTEX|TARGET)[-.].+|.+\.(cel|bam)(\.gz)?"
    r"|(s|sample|patient|subject)[ _.-]?\d+",
    re.IGNORECASE,
)
_SYMBOL = re.compile(r"[A-Za-z][\w.@/-]{1,24}")
_MISSING_IDS = MISSING_LABELS | {"---", "-", "na"}
_GENE_ID_PRIORITY = {Role.GENE_ID: 5, Role.ID: 4, Role.SYMBOL: 3, None: 2, Role.ACCESSION: 1}


def orient_table(table: Table, options: ReadOptions, genes_in: str | None = None) -> ParsedMatrix:
    """Return `table` as samples x genes. A format with a fixed orientation passes `genes_in`."""
    if (genes_in or options.genes_in or _infer_gene_axis(table, options)) == "rows":
        values, gene_fields, sample_fields = table.values.T, table.row_fields, table.column_fields
    else:
        values, gene_fields, sample_fields = table.values, table.column_fields, table.row_fields
    n_samples, n_genes = values.shape
    gene_key = _select_gene_id_field(gene_fields, options, table.name)
    sample_key = _select_sample_id_field(sample_fields, options)
    for key, count, noun in ((gene_key, n_genes, "genes"), (sample_key, n_samples, "samples")):
        if key is None and count > 1:
            options.add_note(f"the {noun} have no ids, so they were numbered.", table.name)

    genes = _fill_gene_ids(gene_fields, gene_key) if gene_key else generate_ids("gene", n_genes)
    samples = sample_fields[sample_key] if sample_key else generate_ids("sample", n_samples)
    if sample_key is None and n_samples == 1:
        samples = [get_file_stem(table.name)]
    sheet = {k: v for k, v in sample_fields.items() if k != sample_key or not is_placeholder(k)}
    symbols = extract_symbols(gene_fields, genes, gene_key)
    has_ids = sample_key is not None or n_samples == 1
    return ParsedMatrix(table.name, values, samples, genes, sheet, symbols, has_sample_ids=has_ids)


def extract_symbols(fields: Fields, genes: list[str], id_key: str | None = None) -> dict[str, str]:
    """Map gene ids to symbols, from a field identified by its heading or else by its content."""
    candidates = [name for name in fields if get_role(name) is Role.SYMBOL]
    candidates.sort(key=lambda name: "symbol" not in name.lower())
    for name, cells in fields.items():
        if name != id_key and (
            is_placeholder(name) or get_role(name) in (Role.DESCRIPTION, Role.ID)
        ):
            distinct = set(cells[:1000])
            n_symbols = len(list(filter(_SYMBOL.fullmatch, distinct)))
            if n_symbols > max(0.8 * len(distinct), 0.5 * len(cells[:1000])):
                candidates.append(name)
    pairs = zip(genes, fields[candidates[0]], strict=True) if candidates else ()
    return {gene: symbol for gene, symbol in pairs if symbol not in _MISSING_IDS}


def _infer_gene_axis(table: Table, options: ReadOptions) -> str:
    n_rows, n_columns = table.values.shape
    if score := next(filter(None, score_orientation(table, options)), 0):
        if (
            score < 0
            and n_rows > 1000 + n_columns
            and not (options.sheet_keys or options.known_genes)
        ):
            options.add_note(
                t"read the {n_rows:,} rows as samples, from the headings. "
                t"If they are genes, set {Parameter('genes_in', 'rows')}.",
                table.name,
            )
        return "rows" if score > 0 else "columns"
    if n_rows < n_columns < 2 * n_rows:
        raise InputError(
            t"{table.name} has {n_rows:,} rows and {n_columns:,} columns of values, and its "
            t"orientation cannot be inferred. Set {Parameter('genes_in', 'rows')} or "
            t"{Parameter('genes_in', 'columns')}."
        )
    axis = "rows" if n_rows >= n_columns else "columns"
    if min(n_rows, n_columns) > 1:
        options.add_note(
            t"read the {max(n_rows, n_columns):,} {axis} as genes, from the shape alone. "
            t"If they are samples, set {Parameter('genes_in')}.",
            table.name,
        )
    return axis


def score_orientation(table: Table, options: ReadOptions) -> Iterator[float]:
    """Yield evidence of genes in rows (positive) or in columns (negative), strongest first."""
    axes = table.row_fields, table.column_fields

    def compare_axes(get_fraction: Callable[[list[str]], float], min_difference: float) -> float:
        in_rows, in_columns = (
            max((get_fraction(c) for c in axis.values() if not is_serial_index(c)), default=0.0)
            for axis in axes
        )
        return in_rows - in_columns if abs(in_rows - in_columns) > min_difference else 0.0

    def locate_samples(has_samples: Callable[[Fields], bool]) -> int:
        return has_samples(table.column_fields) - has_samples(table.row_fields)

    sheet_overlap = partial(compute_sheet_overlap, sheet_keys=options.sheet_keys)
    gene_fraction = partial(_compute_pattern_fraction, _GENE_ID)
    sample_fraction = partial(_compute_pattern_fraction, _SAMPLE_ID)
    yield compare_axes(partial(_compute_known_fraction, options.known_genes), 0.3)
    yield -compare_axes(sheet_overlap, 0.3)
    if (label_column := options.label_column) and not options.sheet_keys:
        yield locate_samples(lambda axis: find_heading(label_column, axis) is not None)
    yield compare_axes(gene_fraction, 0.3) - compare_axes(sample_fraction, 0.3)
    # Ids take precedence over headings, since some portals head the gene column "sample".
    yield compare_axes(gene_fraction, 0.02)
    row_roles, column_roles = (set(map(get_role, axis)) for axis in axes)
    has_sample_rows = bool(row_roles & SAMPLE_ROLES) and len(table.values) <= MAX_SAMPLES
    yield bool(row_roles & GENE_ROLES) - has_sample_rows
    yield bool(column_roles & SAMPLE_ROLES)
    yield -bool(column_roles & GENE_ROLES)
    # Serial ids are weak evidence, since any other integers in a sheet match them.
    yield locate_samples(lambda axis: any(sheet_overlap(c) > 0.8 for c in axis.values()))
    # If every field of an axis has few distinct values, they are classes.
    yield locate_samples(
        lambda axis: bool(axis) and all(2 * len(set(c)) <= len(c) for c in axis.values())
    )


def _compute_pattern_fraction(pattern: re.Pattern[str], cells: list[str]) -> float:
    subset = cells[:: len(cells) // 2000 + 1]
    return len(set(filter(pattern.fullmatch, subset))) / len(subset)


def _compute_known_fraction(known: frozenset[str], cells: list[str]) -> float:
    if not known:
        return 0.0
    matched = {cell for cell in cells if cell in known or strip_ensembl_version(cell) in known}
    return len(matched) / min(len(cells), len(known))


def _select_gene_id_field(fields: Fields, options: ReadOptions, source: str) -> str | None:
    fields = {k: cells for k, cells in fields.items() if get_role(k) is not Role.GENE_METADATA}
    if len(fields) < 2 and all(map(is_placeholder, fields)):
        return next(iter(fields), None)
    n_distinct = {name: len(set(cells) - _MISSING_IDS) for name, cells in fields.items()}
    serial = {name for name, cells in fields.items() if is_serial_index(cells)}
    max_distinct = max((n for name, n in n_distinct.items() if name not in serial), default=0)

    def score_field(name: str) -> tuple[float, bool, bool, int]:
        is_row_names = is_placeholder(name) and name == next(iter(fields))
        return (
            round(_compute_known_fraction(options.known_genes, fields[name]), 1),
            name not in serial or get_role(name) in GENE_ROLES,
            n_distinct[name] >= 0.6 * max_distinct,
            _GENE_ID_PRIORITY.get(Role.GENE_ID if is_row_names else get_role(name), 0),
        )

    best = max(fields, key=score_field)
    if 2 * n_distinct[best] < len(fields[best]) and get_role(best) not in ID_ROLES:
        raise InputError(
            t"{source} has no column of gene ids: {best!r} has only {n_distinct[best]:,} distinct "
            t"values. Add one, or set {Parameter('genes_in')} if the table is transposed."
        )
    return best


def _fill_gene_ids(fields: Fields, key: str) -> list[str]:
    """Return the ids in `fields[key]`, with empty ones taken from a second id field."""
    if all(fields[key]):
        return list(fields[key])
    others = (cells for name, cells in fields.items() if name != key and get_role(name) in ID_ROLES)
    return [a or b for a, b in zip(fields[key], next(others, fields[key]), strict=True)]


def _select_sample_id_field(fields: Fields, options: ReadOptions) -> str | None:
    if options.id_column and (requested := find_heading(options.id_column, fields)):
        return requested

    def is_candidate(name: str) -> bool:
        if get_role(name) in SAMPLE_METADATA_ROLES or options.is_requested(name):
            return False
        # Patient ids may repeat. Duplicate sample ids are selected, so that they raise an error.
        is_sample_id = get_role(name) is Role.SAMPLE_ID and "sample" in name.lower()
        return is_sample_id or 2 * len(set(fields[name]) - {""}) > len(fields[name])

    def score_field(name: str) -> tuple[bool, bool, float, bool]:
        cells = fields[name]
        return (
            len(set(cells) - {""}) == len(cells),
            not is_serial_index(cells) or get_role(name) is Role.SAMPLE_ID,
            compute_sheet_overlap(cells, options.sheet_keys),
            get_role(name) in ID_ROLES or is_placeholder(name),
        )

    return max(filter(is_candidate, fields), key=score_field, default=None)
