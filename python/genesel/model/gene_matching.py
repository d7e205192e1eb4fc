"""Finding a model's genes in new input, by id or else by symbol."""

from dataclasses import replace

import numpy as np

from genesel.data.identifiers import ABSENT, index_genes, locate_genes, normalise_gene
from genesel.data.matrix import ExpressionMatrix
from genesel.data.scale import classify_values
from genesel.model.panel_model import PanelModel
from genesel.preprocessing.statistics import compute_row_means
from genesel.utils.arrays import BoolArray, IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list


def extract_model_genes(
    model: PanelModel, matrix: ExpressionMatrix, notes: list[Diagnostic]
) -> ExpressionMatrix:
    """Return a copy of `matrix` with the model's genes as columns, and NaN for absent ones."""
    columns = _locate_by_id(model, matrix)
    is_present = columns != ABSENT
    values = np.full((matrix.n_samples, len(columns)), np.nan, order="F")
    values[:, is_present] = matrix.get_values(None, columns[is_present])
    if matches := _locate_by_symbol(model, matrix, np.flatnonzero(~is_present)):
        sample = matrix.sample_values(np.arange(matrix.n_samples))
        sample = sample[np.isfinite(sample)]
        is_counts = sample.size and classify_values(sample) == "counts"
        for index, probes in matches.items():
            means = compute_row_means(matrix.get_values(None, np.array(probes)))
            values[:, index], is_present[index] = means * (len(probes) if is_counts else 1), True
        notes.append(
            Diagnostic(
                f"{format_count(len(matches), 'gene')} of the model were matched by symbol; "
                f"several rows of one symbol were {'summed' if is_counts else 'averaged'}."
            )
        )
    return replace(
        matrix,
        values=values,
        genes=model.gene_ids,
        has_gene_names=True,
        symbols=model.symbols,
        absent_columns=np.flatnonzero(~is_present),
    )


def _locate_by_id(model: PanelModel, matrix: ExpressionMatrix) -> IntArray:
    profiles = model.get_profiles()
    if not matrix.has_gene_names:
        if matrix.n_genes != profiles.n_input_genes:
            raise InputError(
                f"X has {matrix.n_genes} features, but GenePanel is expecting "
                f"{profiles.n_input_genes} features as input. Pass a DataFrame to match genes by "
                "name."
            )
        return profiles.input_columns
    columns = locate_genes(model.gene_ids.tolist(), matrix.genes)
    agreements = [
        normalise_gene(model.symbols[gene]) == normalise_gene(matrix.symbols[gene])
        for gene in model.symbols.keys() & matrix.symbols.keys()
    ]
    # Two platforms may number their probes alike.
    is_collision = len(agreements) >= 10 and np.mean(agreements) < 0.5
    return np.full_like(columns, ABSENT) if is_collision else columns


def _locate_by_symbol(
    model: PanelModel, matrix: ExpressionMatrix, indices: IntArray
) -> dict[int, list[int]]:
    """Return the input columns of each of `indices`. An id without a symbol stands for itself."""
    if not len(indices) or not (model.symbols or matrix.symbols):
        return {}
    available = index_genes(enumerate(matrix.symbols.get(gene, gene) for gene in matrix.genes))
    keys = (normalise_gene(model.symbols.get(gene, gene)) for gene in model.get_gene_ids(indices))
    return {i: available[key] for i, key in zip(indices, keys, strict=True) if key in available}


def check_panel_genes(
    model: PanelModel, matrix: ExpressionMatrix, is_present: BoolArray, impute_missing: bool
) -> list[Diagnostic]:
    if not (absent := model.get_gene_ids(model.panel[~is_present[model.panel]])):
        return []
    if len(absent) == len(model.panel):
        raise InputError(
            t"The input has none of the panel's genes. The model names them "
            t"{format_name_list(absent)}, and the input {format_name_list(matrix.genes[:5])}. "
            t"Genes are matched by symbol if {Parameter('annotation')} gives symbols for the input "
            t"and gave them for the training data."
        )
    if not impute_missing:
        raise InputError(
            t"The input lacks {len(absent)} of the panel's genes: {format_name_list(absent, 20)}. "
            t"Add them, fill in their training means with {Parameter('impute_missing', True)}, or "
            t"refit with this input as {Parameter('candidates')}."
        )
    names = format_name_list(absent)
    return [Diagnostic(f"Absent panel genes were filled in with their training means: {names}.")]


def check_reference_genes(model: PanelModel, is_present: BoolArray) -> list[Diagnostic]:
    baseline = model.normaliser.baseline
    if not (absent := model.get_gene_ids(baseline.columns[~is_present[baseline.columns]])):
        return []
    message = (
        f"The input lacks {len(absent):,} of the {len(baseline.columns):,} genes that the model "
        f"normalises on ({format_name_list(absent)})"
    )
    if len(baseline.columns) - len(absent) >= baseline.min_present_count:
        return [Diagnostic(f"{message}; the others were used.")]
    if baseline.is_gene_list:
        raise InputError(f"{message}. Supply every gene in genes_needed.txt.")
    raise InputError(
        t"{message}. Supply the whole transcriptome, or refit with "
        t"{Parameter('reference_genes', 'auto')}, {Parameter('portable', True)} or "
        t"{Parameter('normalise', 'none')}."
    )
