"""The public readers of expression data and cohorts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.cohort import Cohort
from genesel.data.labels import normalise_label
from genesel.data.scale import build_scale_attrs
from genesel.io.assignment import (
    Headings,
    read_assignments,
    read_survival_outcomes,
    unify_label_columns,
)
from genesel.io.cleaning import drop_empty_samples, move_non_genes
from genesel.io.cohort_join import join_cohorts, name_cohorts
from genesel.io.headings import make_unique
from genesel.io.merging import concatenate_matrices, select_merge_rule
from genesel.io.records import ParsedMatrix, ReadOptions
from genesel.io.sample_sheet import survival
from genesel.io.sample_sheet.cohort_labels import check_shared_classes
from genesel.io.sample_sheet.labels import ClassSpec, extract_labels
from genesel.io.sources import (
    PathLike,
    Source,
    annotate_genes,
    build_options,
    list_files,
    read_sources,
    resolve_sources,
)
from genesel.io.text.cells import MISSING_LABELS
from genesel.utils.diagnostics import Parameter, emit_warnings
from genesel.utils.errors import InputError


def read_expression(
    paths: Any,
    *,
    genes_in: str | None = None,
    annotation: PathLike | Iterable[PathLike] | None = None,
    collapse_probes: bool = False,
    worksheet: str | None = None,
    layer: str | None = None,
    known_genes: Iterable[str] | None = None,
    model: Any = None,
) -> pd.DataFrame:
    """Read expression values.

    Parameters
    ----------
    paths : path, DataFrame, AnnData, array or sparse matrix, or a list of them
        Several are concatenated along the samples, and must list the same genes.
    genes_in : {"rows", "columns"}, optional
        Required only if the ids and headings do not determine it.
    annotation : path or list of paths, optional
        Symbols for the ids: a table, a GEO platform file or a GTF.
    collapse_probes : bool
        Replace the rows of each symbol by one: their sum for counts, and otherwise their mean.
    worksheet : str, optional
        The worksheet of a workbook. By default, the first that contains values.
    layer : str, optional
        The measure to read where there are several: an h5ad layer, an R assay or a strand.
    known_genes : list of str, optional
        Genes that are expected. They determine the orientation and the column of gene ids.
    model : fitted panel, optional
        Read by this model's genes, and by the measure, merge and probe rules of its training data.

    Returns
    -------
    DataFrame
        Samples x genes, with text ids and the values of the file as float64. Missing values are
        NaN, and undetermined Ct values +inf. ``attrs["scale"]`` is set if the format implies it,
        and ``attrs["read_options"]`` holds the rules that a model stores.
    """
    options = build_options(genes_in, worksheet, layer, known_genes, model)
    sources = resolve_sources(paths)
    matrix = concatenate_matrices(read_sources(sources, options))
    move_non_genes(matrix, [], options)
    drop_empty_samples(matrix, options)
    rules = _apply_gene_rules([matrix], sources, annotation, collapse_probes, options)
    emit_warnings(options.get_notes(len(list_files(sources))))
    return _build_frame(matrix, rules)


def read_cohort(
    paths: Any,
    labels: Any = None,
    label_column: Headings = None,
    id_column: Headings = None,
    *,
    genes_in: str | None = None,
    classes: ClassSpec | None = None,
    annotation: PathLike | Iterable[PathLike] | None = None,
    collapse_probes: bool = False,
    worksheet: str | None = None,
    layer: str | None = None,
    time: Headings = None,
    event: Headings = None,
    require_labels: bool = True,
    known_genes: Iterable[str] | None = None,
    model: Any = None,
) -> Cohort:
    """Read expression values and the outcome of each sample, joined by sample id.

    Parameters
    ----------
    paths : path, DataFrame, AnnData, array or sparse matrix, or a list of them
        Those that differ in genes or scale, or have their own sheet, are separate cohorts, and are
        joined on their shared genes. The others are concatenated.
    labels : path, DataFrame, Series or array, or a list with one for each cohort, optional
        A sample sheet, GEO series matrix or CLS file. Optional if `paths` contain the classes.
    label_column, id_column : str, or a list with one for each sheet, optional
        The columns of the classes and the sample ids, where there are several candidates.
    genes_in, annotation, collapse_probes, worksheet, layer, known_genes, model
        As in `read_expression`.
    classes : str or mapping, optional
        The classes to keep and merge: ``"Cancer=Lung+CRC,HC"``, or
        ``{"Cancer": ["Lung", "CRC"], "HC": ["HC"]}``.
    time, event : str, or a list with one for each sheet, optional
        The columns of a survival outcome. ``event="status=2"`` names the value of an event.
    require_labels : bool
        If False, samples without an outcome are kept, with NaN in `y`, and `y` is None when no
        classes are found.

    Returns
    -------
    Cohort
    """
    if (time is None) != (event is None):
        raise InputError(
            t"A survival outcome needs both {Parameter('time')} and {Parameter('event')}."
        )
    if time is not None and (label_column or classes):
        raise InputError(
            t"{Parameter('time')} selects a survival outcome, and "
            t"{Parameter('label_column' if label_column else 'classes')} classes. Pass one of them."
        )
    options = build_options(genes_in, worksheet, layer, known_genes, model)
    sources = resolve_sources(paths)
    headings = {"label_column": label_column, "id_column": id_column, "time": time, "event": event}
    assignments = read_assignments(sources, labels, headings, options)
    matrices = [matrix for assignment in assignments for matrix in assignment.matrices]
    names = name_cohorts([matrix.name for matrix in matrices])
    candidates = [assignment.attach_sheet() for assignment in assignments]

    outcomes = column = None
    if time is not None:
        outcomes = read_survival_outcomes(assignments, options)
    elif label_column or not hasattr(model, "predict_survival"):
        column = unify_label_columns(assignments, candidates, classes, require_labels, options)
    elif labels is not None:
        options.add_note(
            t"To validate a survival model, set {Parameter('time')} and {Parameter('event')}."
        )

    rules = _apply_gene_rules(matrices, sources, annotation, collapse_probes, options)
    matrix, cohort_column = matrices[0], None
    if len(matrices) > 1:
        matrix, by_symbol = join_cohorts(matrices, names, options)
        rules["collapse_probes"] |= by_symbol
        cohort_column = make_unique([*matrix.sheet, "cohort"])[-1]
        sizes = [len(part.samples) for part in matrices]
        matrix.sheet[cohort_column] = np.repeat(names, sizes).tolist()

    y: pd.Series | pd.DataFrame | None = None
    if outcomes is not None:
        outcomes = survival.drop_missing_outcomes(matrix, outcomes, require_labels, options)
        y = pd.DataFrame(outcomes, pd.Index(matrix.samples), ["time", "event"])
        y = y if np.isnan(outcomes).any() else y.astype({"event": bool})
    elif column and (cells := extract_labels(matrix, column, classes, require_labels, options)):
        y = _build_text_series(cells, pd.Index(matrix.samples)).rename(column)
        if cohort_column:
            check_shared_classes(cells, matrix.sheet[cohort_column], options)

    X = _build_frame(matrix, rules)
    samples = pd.DataFrame(
        {k: _build_text_series(v, X.index) for k, v in matrix.sheet.items()}, X.index
    )
    symbols = {gene: matrix.symbols[gene] for gene in matrix.genes if gene in matrix.symbols}
    emit_warnings(notes := options.get_notes(len(list_files(sources))))
    return Cohort(
        X,
        y,
        samples,
        pd.Series(symbols, dtype=object, name="symbol"),
        matrix.scale,
        notes,
        samples[cohort_column] if cohort_column else None,
        _get_original_labels(samples[column], y) if classes and isinstance(y, pd.Series) else None,
    )


def _apply_gene_rules(
    matrices: list[ParsedMatrix],
    sources: list[Source],
    annotation: PathLike | Iterable[PathLike] | None,
    collapse_probes: bool,
    options: ReadOptions,
) -> dict[str, Any]:
    """Annotate and collapse the genes of each cohort, and return the rules that a model stores."""
    merge_rules = {select_merge_rule(matrix, options) for matrix in matrices}
    layers = {matrix.layer for matrix in matrices} - {None}
    is_collapsed = annotate_genes(matrices, annotation, collapse_probes, options)
    # A frame from `read_expression` still stands for its files.
    earlier = (
        sources[0].attrs.get("read_options", {}) if isinstance(sources[0], pd.DataFrame) else {}
    )
    return {
        "merge": earlier.get("merge") or (merge_rules.pop() if len(merge_rules) == 1 else None),
        "collapse_probes": is_collapsed or earlier.get("collapse_probes", False),
        "layer": layers.pop() if len(layers) == 1 else earlier.get("layer"),
    }


def _get_original_labels(labels: pd.Series, y: pd.Series) -> pd.Series | None:
    labels = labels.where(y.notna())
    keys = labels.dropna().map(normalise_label)
    return labels.groupby(keys).transform("first") if keys.nunique() > y.nunique() else None


def _build_frame(matrix: ParsedMatrix, rules: dict[str, Any]) -> pd.DataFrame:
    # One memory order for every format makes sums over the matrix bitwise identical.
    values = np.require(matrix.values, np.float64, ["F", "W"])
    X = pd.DataFrame(values, pd.Index(matrix.samples), pd.Index(matrix.genes), copy=False)
    X.attrs["read_options"] = rules
    if matrix.scale:
        X.attrs.update(build_scale_attrs(matrix.scale, values))
    return X


def _build_text_series(cells: list[str], index: pd.Index) -> pd.Series:
    return pd.Series([np.nan if cell in MISSING_LABELS else cell for cell in cells], index, object)
