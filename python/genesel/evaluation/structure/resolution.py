"""Combining given and inferred groups, batches, cohorts and duplicates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.cohort import Cohort
from genesel.data.covariates import parse_categories
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.splits import encode_groups
from genesel.data.survival import SurvivalOutcome, is_outcome_column
from genesel.evaluation.confounders import encode_levels, parse_batch
from genesel.evaluation.duplicates import (
    compute_z_scores,
    find_duplicates,
    list_duplicate_sets,
    merge_groups,
)
from genesel.evaluation.metrics.balancing import count_cells, find_comparable_pairs
from genesel.evaluation.structure.batches import cross_levels, infer_batch
from genesel.evaluation.structure.groups import ID_SOURCE, infer_groups
from genesel.evaluation.structure.headings import is_batch_heading
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.runtime import Runtime, limit_library_threads

_NO_BATCH, _NO_GROUPS = Parameter("batch", "none"), Parameter("groups", "none")
_MIN_BATCHES_AS_GROUPS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class CohortStructure:
    samples: SampleSet
    """All samples. Their groups are merged by `duplicates`."""
    groups_name: str | None
    batch: pd.Series | None
    """If `samples.batches` is None nonetheless, the batches are held out as groups."""
    cohorts: pd.Series | None
    duplicates: list[list[str]]
    notes: list[Diagnostic]

    def check_batch_overlap(self, rows: IntArray) -> None:
        """Raise if `rows` have several classes, and no batch has two of them."""
        if isinstance(self.samples.outcome, SurvivalOutcome):
            return  # Events are comparable with each other.
        batches, y = self.samples.batches, self.samples.outcome.get_strata()[rows]
        if batches is not None and np.ptp(y) and not find_comparable_pairs(y, batches[rows]).any():
            assert self.batch is not None
            raise InputError(
                t"Class and batch cannot be told apart: each level of {self.batch.name!r} contains "
                t"one class among the scored samples. Add samples so that a batch has two classes. "
                t"If {self.batch.name!r} is not technical, set {_NO_BATCH}."
            )


def is_disabled(argument: object) -> bool:
    return isinstance(argument, str) and argument.casefold() == "none"


def resolve_structure(
    matrix: ExpressionMatrix,
    samples: SampleSet,
    cohort: Cohort | None,
    *,
    groups: Any = None,
    batch: Any = None,
    scale: str,
    tie_duplicates: bool = True,
    runtime: Runtime,
) -> CohortStructure:
    """Add groups and batches to `samples`. Each is inferred if None, and left out if "none"."""
    z_scores = compute_z_scores(matrix, samples.outcome, scale, runtime)
    sheet, strata, notes = parse_sheet(cohort, matrix), samples.outcome.get_strata(), []
    cohorts = None if cohort is None or is_disabled(batch) else parse_batch(cohort.cohorts, matrix)
    if batch is None:
        with limit_library_threads():
            levels = infer_batch(sheet, matrix.samples, z_scores, strata, cohorts)
    else:
        levels = None if is_disabled(batch) else parse_batch(batch, matrix)
        if levels is not None and cohorts is not None:
            levels = cross_levels(cohorts, levels)
    batches = None if levels is None or levels.nunique() < 2 else encode_levels(levels)
    if levels is not None and batch is None:
        notes.append(
            Diagnostic(
                t"{levels.name!r} was taken as the batch ({levels.nunique():,} levels); "
                t"{Parameter('batch')} names another column, and {_NO_BATCH} uses none."
            )
        )

    group_codes = groups_name = None
    if groups is None:
        subclasses = None if cohort is None else cohort.original_labels
        fine_strata = strata if subclasses is None else encode_levels(subclasses)
        with limit_library_threads():
            inferred = infer_groups(sheet, matrix.samples, z_scores, fine_strata, batches)
        if inferred:
            group_codes, groups_name = inferred[0], ", ".join(inferred[1])
            notes.append(_describe_groups(*inferred, matrix.samples))
    elif not is_disabled(groups):
        group_codes = encode_groups(matrix.align_to_samples(groups, "groups"))
        groups_name = str(getattr(groups, "name", None) or "groups")
    if (
        levels is not None
        and batches is not None
        and np.ptp(strata)
        and _are_nested(batches, strata)
    ):
        group_codes, batches = merge_groups(group_codes, batches), None
        groups_name = groups_name or str(levels.name)
        notes.append(
            Diagnostic(
                f"Few or no levels of {levels.name!r} contain two classes, so each level was held "
                "out whole, as a group."
            )
        )

    duplicates = []
    if tie_duplicates:
        codes = find_duplicates(matrix, samples.outcome, scale, runtime, z_scores)
        duplicates = list_duplicate_sets(codes, matrix.samples)
        group_codes = merge_groups(group_codes, codes)
    if duplicates:
        sets = "; ".join(" = ".join(names[:5]) for names in duplicates[:10])
        notes.append(
            Diagnostic(
                t"{sum(map(len, duplicates))} samples are identical or near-identical to "
                t"another, and were kept on one side of every split: {sets}. "
                t"If they are independent, use {Parameter('tie_duplicates', False)}."
            )
        )
    return CohortStructure(
        samples=replace(samples, groups=group_codes, batches=batches),
        groups_name=groups_name,
        batch=levels,
        cohorts=cohorts,
        duplicates=duplicates,
        notes=notes,
    )


def parse_sheet(cohort: Cohort | None, matrix: ExpressionMatrix) -> pd.DataFrame:
    """Return the columns of the sample sheet as categories, without that of the classes."""
    columns: dict[str, pd.Series] = {}
    if cohort is not None:
        class_column, labels = None, None
        if isinstance(cohort.y, pd.Series):
            class_column, labels = cohort.y.name, parse_categories(cohort.y.reset_index(drop=True))
        for name, column in cohort.samples.reset_index(drop=True).items():
            levels = parse_categories(column)
            is_copy = is_outcome_column(column, cohort.y) or levels.equals(labels)
            # A batch that equals the outcome is complete confounding, not a copy of it.
            if name != class_column and (not is_copy or is_batch_heading(name)):
                columns[str(name)] = levels
    return pd.DataFrame(columns, pd.RangeIndex(matrix.n_samples))


def _are_nested(batches: IntArray, strata: IntArray) -> bool:
    """Whether classes are better compared between batches, of which each has several."""
    counts = count_cells(strata, batches)
    n_comparable = counts[np.count_nonzero(counts, axis=1) > 1].sum()
    is_sparse = len(counts) >= _MIN_BATCHES_AS_GROUPS and n_comparable < len(strata) / 3
    return bool((is_sparse or not n_comparable) and np.count_nonzero(counts, axis=0).min() > 1)


def _describe_groups(groups: IntArray, sources: list[str], ids: pd.Index) -> Diagnostic:
    sizes = np.bincount(groups)
    names = " and ".join("the ids" if name == ID_SOURCE else repr(name) for name in sources)
    example = format_name_list(ids[groups == np.flatnonzero(sizes > 1)[0]], 3)
    return Diagnostic(
        t"Samples that belong together by {names} are much closer than others, such as {example}. "
        t"No split divides any of these {np.count_nonzero(sizes):,} groups; "
        t"{Parameter('groups')} names a column, and {_NO_GROUPS} uses none."
    )
