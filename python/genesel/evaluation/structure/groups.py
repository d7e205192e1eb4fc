"""Inference of related samples, such as replicates, from a sample sheet, ids and the data."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from genesel.evaluation.confounders import encode_levels
from genesel.evaluation.duplicates import merge_groups
from genesel.evaluation.structure.headings import Hint, classify_column
from genesel.evaluation.structure.similarity import (
    compute_unit_residuals,
    remove_leading_components,
)
from genesel.utils.arrays import Float32Array, IntArray, subsample_evenly

ID_SOURCE = "sample ids"
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_MAX_TOKENS = 8
_MIN_LEVELS = 6
# Larger levels could be subtypes or tissues, unless their names look like identifiers.
_MAX_SMALL_LEVEL_SIZE = 4
_MIN_LARGE_LEVELS = 10
_MAX_TESTED_SAMPLES = 150
_MAX_MEDIAN_RANK = 0.05
# Correlations over few genes are noisy, so even replicates are seldom each other's nearest.
_MAX_FEW_GENES, _MAX_MEDIAN_RANK_OF_FEW_GENES = 100, 0.15
_MIN_EXCESS_CORRELATION = 0.05


class _Candidate(NamedTuple):
    source: str
    codes: IntArray
    is_subject: bool


def infer_groups(
    sheet: pd.DataFrame,
    ids: pd.Index,
    z_scores: Float32Array,
    strata: IntArray,
    batches: IntArray | None,
) -> tuple[IntArray, list[str]] | None:
    """Return groups whose samples are much closer than the rest of their class, and the sources.

    Candidates are tried from the finest. Each is judged only on the pairs that it adds, so a
    patient column joins the replicates of several biopsies only if those are close too.
    """
    candidates: dict[bytes, _Candidate] = {}
    for candidate in _list_candidates(sheet, ids):
        candidates.setdefault(candidate.codes.tobytes(), candidate)
    if not candidates:
        return None
    residuals = compute_unit_residuals(z_scores, strata, batches)
    views = (residuals, remove_leading_components(residuals))
    groups, sources = np.arange(len(ids)), []
    for candidate in sorted(candidates.values(), key=lambda c: (not c.is_subject, -c.codes.max())):
        merged = merge_groups(groups, candidate.codes)
        assert merged is not None
        if len(np.unique(merged)) >= _MIN_LEVELS and any(
            _are_related(view, candidate, groups) for view in views
        ):
            groups = merged
            sources.append(candidate.source)
    return (groups, list(dict.fromkeys(sources))) if sources else None


def _list_candidates(sheet: pd.DataFrame, ids: pd.Index) -> Iterator[_Candidate]:
    """Yield the columns and the parts of identifiers that have many small levels."""
    hints = {name: classify_column(sheet[name]) for name in sheet}
    names = [name for name in sheet if hints[name] in (Hint.SUBJECT, Hint.NONE)]
    names.sort(key=lambda name: hints[name] is not Hint.SUBJECT)
    columns = [(name, sheet[name], hints[name] is Hint.SUBJECT) for name in names]
    # GEO has accessions as ids, and the replicates' names in a title column.
    identifiers = {name: sheet[name] for name in names if sheet[name].nunique() == len(ids)}
    if ids.dtype.kind not in "iuf":
        identifiers = {ID_SOURCE: ids} | identifiers
    for source, values in identifiers.items():
        columns += [(source, stems, False) for stems in _list_stems(list(map(str, values)))]
    for source, column, is_subject in columns:
        codes = encode_levels(column)
        codes = np.unique_inverse(np.where(codes < 0, -np.arange(1, len(ids) + 1), codes))[1]
        sizes = np.bincount(codes)
        if len(sizes) < _MIN_LEVELS or not 1 < sizes.max() <= len(ids) / 3:
            continue
        is_small = np.median(sizes[codes][sizes[codes] > 1]) <= _MAX_SMALL_LEVEL_SIZE
        if is_subject or is_small or (len(sizes) >= _MIN_LARGE_LEVELS and _are_identifiers(column)):
            yield _Candidate(source, encode_levels(pd.Series(codes)), is_subject)


def _list_stems(names: list[str]) -> Iterator[pd.Series]:
    """Yield `names` cut after, or before, each of their words and numbers, from either end."""
    tokens = [_TOKEN.findall(name.casefold()) for name in names]
    for count in range(1, min(max(map(len, tokens)), _MAX_TOKENS)):
        for part in (slice(count), slice(-count), slice(count, None), slice(count, count + 1)):
            yield pd.Series([" ".join(words[part]) or None for words in tokens], dtype=object)
    # An id such as P01 may have a replicate P01_b, or no delimiter, as in P01A and P01B.
    yield pd.Series([re.sub(r"[\W_][^\W_]*$", "", name) for name in names], dtype=object)


def _are_identifiers(column: pd.Series) -> bool:
    """Whether the levels are numbered, or have a common prefix, unlike the names of tissues."""
    levels = [str(level) for level in column.dropna().unique()]
    is_numbered = np.mean([any(map(str.isdigit, level)) for level in levels]) > 0.9
    return bool(is_numbered) or len({level[:3] for level in levels}) == 1


def _are_related(residuals: Float32Array, candidate: _Candidate, groups: IntArray) -> bool:
    """Test the correlations within levels against those between them, apart from `groups`."""
    codes = candidate.codes
    n_groups = pd.Series(groups).groupby(codes).transform("nunique").to_numpy()
    rows = np.flatnonzero(n_groups > 1)
    rows = subsample_evenly(rows[np.argsort(codes[rows], kind="stable")], _MAX_TESTED_SAMPLES)
    if not rows.size:
        return False
    correlations = residuals[rows] @ residuals.T
    is_same_level, is_untied = codes[rows, None] == codes, groups[rows, None] != groups
    is_other = ~is_same_level & is_untied
    within = correlations.mean(axis=1, where=is_same_level & is_untied, keepdims=True)
    # Under the null hypothesis, each rank is uniform or nearer to 0.5.
    ranks = (((correlations >= within) & is_other).sum(axis=1) + 1) / (is_other.sum(axis=1) + 1)
    level_ranks = pd.Series(ranks).groupby(codes[rows]).mean()
    p_value = scipy.stats.combine_pvalues(level_ranks).pvalue
    if candidate.is_subject:
        return bool(p_value < 0.005)
    excess = np.median(within[:, 0] - correlations.mean(axis=1, where=is_other))
    has_few_genes = residuals.shape[1] <= _MAX_FEW_GENES
    max_rank = _MAX_MEDIAN_RANK_OF_FEW_GENES if has_few_genes else _MAX_MEDIAN_RANK
    is_nearest = level_ranks.median() <= max(max_rank, 2 / len(codes))
    return bool(p_value < 1e-4 and is_nearest and excess >= _MIN_EXCESS_CORRELATION)
