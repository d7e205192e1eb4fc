"""Detection of clinical numbers, protein assays and QC measures among the genes.

Such columns are appended to a matrix, so the middle half of the gene axis shows what genes look
like. A column is no gene if its name, its values and its position together differ enough from
those; no single difference suffices.
"""

import re
from collections import Counter
from itertools import compress
from operator import not_

import numpy as np

from genesel.data.controls import detect_spike_ins
from genesel.data.scale import MAX_LOG_VALUE
from genesel.io.headings import SAMPLE_ROLES, get_role
from genesel.utils.arrays import BoolArray, FloatArray, IntArray, subsample_evenly

_MIN_SCORE = 3
_REFERENCE_SIZE = 300
_MIN_REFERENCE_SIZE = 8
_MAX_ROWS = 200
_MAX_DECIMALS = 6
# This many columns at each end are tested whatever their names, and this many ordinary ones may
# lie between a column and its end.
_EDGE_WIDTH, _MAX_EDGE_GAP = 100, 2

_ACCESSION = re.compile(r"\d{5}|_[as]t$|(mir|let).?\d", re.IGNORECASE)
_STEM = re.compile(r"\D*(?=\d)")
_STYLES = [
    re.compile(pattern)
    for pattern in (r"\s", "_", r"[\[(%]", r"(?<![A-Za-z])[A-Za-z][a-z]{3}", r"[a-z]\.[a-z]")
]
_WORD = re.compile(r"[A-Z]?[a-z]{2,}(?![a-z])|[A-Za-z\d]+?(?=[A-Z][a-z]{2}|[\W_]|$)")
# Words that never occur in a gene's name, and words that occur in both kinds of name.
_CLINICAL_WORD = re.compile(
    r"""wbc|ecog|hba1c|gleason|tmb|[hl]dl|mmse|ihc|elisa|rppa|adt|totalseq[abc]?|npx|qc|pct
    |percent(age)?|score|serum|cholesterol|creatinine|h(a)?emoglobin|triglycerides?|karnofsky""",
    re.VERBOSE,
)
_MEASURE_WORD = re.compile(
    r"""size|counts?|ratio|levels?|total|reads|depth|mapped|mapping|rate|index|volume|pressure
    |fraction|frac|prot(ein)?|assay|tumou?r|nodes?|lymph|blood|plasma|glucose|albumin|diameter
    |burden|features?|conc(entration)?|deviation|quality|months?|years?|mito|risk
    |psa|cea|ca\d{2,3}|ldh|crp|afp|ki67""",
    re.VERBOSE,
)
_UNIT = re.compile(
    r"^_|%|[\W_]([mc]m[23]?|kg|[mnpuµμ]?(g|mol|I?U)[\W_]?(per.)?[dmuµμ]?[lL])[\W_]*$"
)


def detect_non_genes(genes: list[str], values: FloatArray) -> BoolArray:
    """Mark the columns of samples x genes `values` that do not measure a gene."""
    n_genes = len(genes)
    core = subsample_evenly(np.arange(n_genes // 4, n_genes - n_genes // 4), _REFERENCE_SIZE)
    reference_names = [genes[j] for j in core]
    stems = Counter(match[0] for name in reference_names if (match := _STEM.match(name)))
    gene_stems = {stem for stem, n in stems.items() if stem and n >= max(3, len(core) / 10)}
    has_accessions = np.mean([bool(_ACCESSION.search(name)) for name in reference_names]) >= 0.9
    rare_styles = [
        style
        for style in _STYLES
        if sum(map(bool, map(style.search, reference_names))) < len(core) / 3
    ]

    scores = np.zeros(n_genes, np.int64)
    tested = []
    for j in compress(range(n_genes), map(not_, map(_ACCESSION.search, genes))):
        if (stem := _STEM.match(name := genes[j])) and stem[0] in gene_stems:
            continue
        has_rare_style = any(style.search(name) for style in rare_styles)
        if has_rare_style or min(j, n_genes - 1 - j) < _EDGE_WIDTH:
            scores[j] = has_rare_style + has_accessions + _score_words(name)
            tested.append(j)
    columns = np.array(tested, np.int64)
    is_spike_in = detect_spike_ins(genes[j] for j in tested)
    scores[columns[is_spike_in]], columns = 0, columns[~is_spike_in]
    if len(columns) and len(core) >= _MIN_REFERENCE_SIZE:
        rows = subsample_evenly(np.arange(len(values)), _MAX_ROWS)
        scores[columns] += _score_values(values[np.ix_(rows, columns)], values[np.ix_(rows, core)])
    is_non_gene = _apply_edge_scores(scores) | _apply_edge_scores(scores[::-1])[::-1]
    # Words alone would remove most of a matrix that is named by gene descriptions.
    return is_non_gene & (is_non_gene[core].mean() < 0.5)


def _score_words(name: str) -> int:
    words = {word.lower() for word in _WORD.findall(name)} | {name.lower()}
    if _UNIT.search(name) or any(map(_CLINICAL_WORD.fullmatch, words)):
        return 2
    return min(
        2, sum(bool(_MEASURE_WORD.fullmatch(w)) or get_role(w) in SAMPLE_ROLES for w in words)
    )


def _score_values(values: FloatArray, reference: FloatArray) -> IntArray:
    """Return 2 for a column whose precision or range no gene has, and 1 for weaker evidence."""
    values, reference = (np.where(np.isfinite(v), v, np.nan) for v in (values, reference))
    reference = reference[:, _count_distinct(reference) > 1]
    if reference.shape[1] < _MIN_REFERENCE_SIZE:
        return np.zeros(values.shape[1], np.int64)
    n_distinct = _count_distinct(values)
    (decimals, digits), (gene_decimals, gene_digits) = map(_measure_precision, (values, reference))
    # With a fixed number of significant digits, large values have fewer decimals.
    is_coarse = (decimals < np.quantile(gene_decimals, 0.01, method="lower")) & (
        (digits < np.median(gene_digits)) | (digits > gene_digits.max())
    )
    is_fractional = (gene_decimals.max() == 0) & (np.mean(values % 1 > 0, axis=0) > 0.5)
    low, high = np.nanmin(reference), np.nanmax(reference)
    margin = (high - low) / 2
    # Only log values are bounded: the most abundant gene is often ten times the next.
    is_bounded = high <= MAX_LOG_VALUE and np.nanmedian(np.abs(reference)) > high / 20
    is_log = is_bounded and gene_decimals.max() > 0
    is_outside = is_log & ((values < low - margin) | (values > high + margin))
    is_far = is_outside & (np.abs(values) > MAX_LOG_VALUE)
    # Undetected qPCR wells are written as one large code.
    is_far &= _count_distinct(np.where(is_far, values, np.nan)) > 1
    # A barely detected gene has few values too, but they are mostly its minimum.
    n_above_minimum = (values > np.fmin.reduce(values, axis=0)).sum(axis=0)
    is_varied = (n_distinct >= 5) | (n_above_minimum >= max(5, len(values) / 5))
    has_few_levels = is_varied & (3 * n_distinct < np.quantile(_count_distinct(reference), 0.01))
    is_strong = ((is_coarse | is_fractional) & is_varied) | (is_far.mean(axis=0) > 0.25)
    is_weak = (is_coarse & (n_distinct > 1)) | has_few_levels | (is_outside.mean(axis=0) > 0.25)
    return np.where(is_strong, 2, is_weak)


def _count_distinct(values: FloatArray) -> IntArray:
    return 1 + (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0)


def _measure_precision(values: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the decimals and the significant digits that each column is written with."""
    values = np.abs(np.nan_to_num(values))
    decimals = sum(
        (np.abs(values.round(d) - values) > 1e-12 * values).any(axis=0)
        for d in range(_MAX_DECIMALS)
    )
    return np.asarray(decimals), decimals + np.floor(np.log10(values.max(axis=0).clip(1e-30))) + 1


def _apply_edge_scores(scores: IntArray) -> BoolArray:
    """Add 1 in the leading block of suspect columns, and 1 before a column that is no gene."""
    is_leading = (scores > 0) & (np.cumsum(scores == 0) <= _MAX_EDGE_GAP)
    is_leading[len(scores) // 2 + 1 :] = False
    scores = scores + is_leading
    last = np.flatnonzero(is_leading & (scores >= _MIN_SCORE)).max(initial=0)
    scores[:last] += is_leading[:last]
    return scores >= _MIN_SCORE
