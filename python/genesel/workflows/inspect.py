"""A summary of a cohort and of its problems, computed without fitting a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.cohort import Cohort
from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.data.survival import (
    STATUS_NAMES,
    describe_survival_problems,
    is_survival_table,
    summarise_survival,
)
from genesel.evaluation.cautions import MIN_CLASS_SIZE
from genesel.evaluation.structure.resolution import resolve_structure
from genesel.utils.arrays import FloatArray
from genesel.utils.diagnostics import Diagnostic, Parameter, Text
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.runtime import Runtime

_MAX_TOTAL_RATIO = 10


def inspect(cohort: Cohort, *, scale: str = "auto", n_jobs: int | None = None) -> dict[str, Any]:
    """Return the shape, scale and classes of a cohort, its `problems` and the reader's `notes`."""
    matrix = ExpressionMatrix.from_input(cohort.X)
    values, scale = matrix.values, matrix.resolve_scale(scale)
    labels = pd.Series(index=cohort.X.index, dtype=object) if cohort.y is None else cohort.y
    minima, maxima = np.fmin.reduce(values), np.fmax.reduce(values)
    totals = values.sum(axis=1, where=np.isfinite(values))
    survival, structure = None, None
    if is_survival_table(labels):
        times, events = labels.dropna()[["time", "event"]].to_numpy(float).T
        survival = summarise_survival(times, events)
        problems = list(describe_survival_problems(times, events))
        labels = labels["event"].astype(float).map(dict(enumerate(STATUS_NAMES.tolist())))
    else:
        problems = list(_describe_class_problems(labels))
    try:
        matrix.check_values(scale)
        if matrix.n_samples > 2:
            codes, classes = pd.factorize(labels, use_na_sentinel=False)
            samples = SampleSet(np.arange(len(codes)), ClassOutcome(classes.to_numpy(), codes))
            runtime = Runtime.from_n_jobs(n_jobs)
            structure = resolve_structure(matrix, samples, cohort, scale=scale, runtime=runtime)
            if survival is None:
                structure.check_batch_overlap(samples.rows)
    except InputError as error:
        problems.append(error.diagnostic)
    duplicates = structure.duplicates if structure else []
    for names in duplicates:
        problems.append(f"Identical or near-identical samples: {format_name_list(names)}.")
    if scale in ("counts", "linear"):
        problems += _describe_outlying_totals(totals, cohort.X.index)
    quantiles = zip(
        ("min", "median", "max"), np.quantile(totals, [0, 0.5, 1]).tolist(), strict=True
    )
    return {
        "n_samples": matrix.n_samples,
        "n_genes": matrix.n_genes,
        "scale": scale,
        "classes": {str(name): int(count) for name, count in labels.value_counts().items()},
        **({} if survival is None else {"classes": {}, "survival": survival}),
        "n_unlabelled": int(labels.isna().sum()),
        "n_missing": int(np.isnan(values).sum()),
        "n_constant_genes": int((~(minima < maxima)).sum()),
        "n_symbols": len(cohort.symbols),
        "range": [float(np.fmin.reduce(minima)), float(np.fmax.reduce(maxima))],
        "library_sizes": dict(quantiles) if scale == "counts" else None,
        "first_samples": [str(name) for name in cohort.X.index[:3]],
        "first_genes": list(matrix.genes[:3]),
        "sheet_columns": [str(name) for name in cohort.samples.columns],
        "groups": structure and structure.groups_name,
        "batch": getattr(structure and structure.batch, "name", None),
        "duplicates": duplicates,
        "problems": [Diagnostic(problem) for problem in problems],
        "notes": list(cohort.notes),
    }


def _describe_class_problems(labels: pd.Series) -> Iterator[Text]:
    sizes = labels.value_counts()
    if len(sizes) == 1:
        yield "There is only one class."
    if names := format_name_list(sizes.index[sizes == 1]):
        yield t"Classes of one sample: {names}. Drop or merge them with {Parameter('classes')}."
    if names := format_name_list(sizes.index[(sizes > 1) & (sizes < MIN_CLASS_SIZE)]):
        yield f"Classes of under {MIN_CLASS_SIZE} samples give imprecise estimates: {names}."


def _describe_outlying_totals(totals: FloatArray, samples: pd.Index) -> Iterator[Text]:
    median = np.median(totals)
    is_outlier = (totals < median / _MAX_TOTAL_RATIO) | (totals > median * _MAX_TOTAL_RATIO)
    if median > 0 and is_outlier.any():
        names = format_name_list(samples[is_outlier])
        yield f"Totals over {_MAX_TOTAL_RATIO} times above or below the median: {names}."
