"""The table that describes each panel gene in the training samples."""

from dataclasses import replace

import numpy as np
import pandas as pd

from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.scale import detect_signal
from genesel.model.panel_model import PanelModel
from genesel.panel.training import FittedSearch
from genesel.preprocessing.baselines import Baseline
from genesel.utils.arrays import Float32Array, IntArray, split_into_blocks

MIN_STAND_IN_CORRELATION = 0.7
_MAX_STAND_INS = 10
_MAX_GENES_WITH_STAND_INS = 500


def build_panel_table(
    matrix: ExpressionMatrix,
    samples: SampleSet,
    model: PanelModel,
    search: FittedSearch,
) -> pd.DataFrame:
    """Return a row per gene and class. With two classes, a row per gene, for the higher class."""
    normaliser, symbols = model.normaliser, matrix.symbols
    sample = matrix.sample_values(samples.rows)
    is_proportion = normaliser.scale == "log" and sample.min() >= 0 and sample.max() <= 1
    if normaliser.baseline.is_scale_free:  # A difference of ranks is not a fold change.
        baseline = Baseline.from_columns(matrix, samples.rows, normaliser.scale)
        normaliser = replace(normaliser, baseline=baseline)
    log_expression = pd.DataFrame(normaliser.compute_log_expression(matrix))
    scaler = normaliser.scaler
    if scaler.missing_z_scores is not None:
        fills = pd.Series(scaler.means + scaler.missing_z_scores * scaler.standard_deviations)
        log_expression = log_expression.fillna(fills[scaler.missing_z_scores != 0])
    by_class = log_expression.groupby(samples.outcome.codes)
    sums, counts = by_class.sum(), by_class.count()
    other_means = (sums.sum() - sums) / (counts.sum() - counts)
    class_differences = (sums / counts - other_means).fillna(0).to_numpy()

    if len(model.classes) == 2:
        gene_indices, codes = np.arange(len(model.panel)), class_differences.argmax(axis=0)
    else:
        gene_indices, codes = np.nonzero(model.class_gene_mask.T)
    usable_genes = matrix.genes[search.normaliser.scaler.columns]
    stand_ins = [
        "; ".join(symbols.get(gene, gene) for gene in usable_genes[indices])
        for indices in _find_stand_ins(search.z_scores, search.locate_panel(model))
    ]
    detection_rates = detect_signal(matrix.get_values(None, model.panel), normaliser.scale).mean(
        axis=0
    )
    genes = model.get_gene_ids(model.panel[gene_indices])
    fold_changes = class_differences[codes, gene_indices]
    classes = [str(name) for name in model.classes[codes]]
    return pd.DataFrame(
        {
            "gene": genes,
            "symbol": [symbols.get(gene, "") for gene in genes],
            "class": classes,
            "direction": [
                f"{'higher' if fold_change > 0 else 'lower'} in {name}"
                for fold_change, name in zip(fold_changes, classes, strict=True)
            ],
            "difference" if is_proportion else "log2_fold_change": fold_changes,
            "expression": log_expression.mean().to_numpy()[gene_indices],
            "detection_rate": detection_rates[gene_indices],
            "stand_ins": [stand_ins[j] if j < len(stand_ins) else "" for j in gene_indices],
        }
    )


def get_effect_column(table: pd.DataFrame) -> str:
    """Values from 0 to 1 are not logarithms, so their effect is a difference."""
    return "difference" if "difference" in table else "log2_fold_change"


def summarise_by_gene(table: pd.DataFrame) -> pd.DataFrame:
    """Return each gene's row of largest absolute fold change.

    `label` is the symbol where there is one, and `classes` lists every class of the gene.
    """
    genes = table["gene"]
    rows = table.loc[table[get_effect_column(table)].abs().groupby(genes, sort=False).idxmax()]
    rows = rows.reset_index(drop=True)
    symbols = rows["symbol"]
    labels = symbols.mask(symbols.duplicated(keep=False), symbols + " (" + rows["gene"] + ")")
    classes = table["class"].astype(object).groupby(genes, sort=False).agg(list)
    return rows.assign(label=labels.mask(symbols == "", rows["gene"]), classes=classes.tolist())


def _find_stand_ins(z_scores: Float32Array, genes: IntArray) -> list[IntArray]:
    """Return for each of `genes` the correlated columns, by decreasing absolute correlation."""
    stand_ins = []
    for block in split_into_blocks(
        genes[:_MAX_GENES_WITH_STAND_INS], z_scores.shape[1], 16_000_000
    ):
        block_correlations = np.abs(z_scores[:, block].T @ z_scores) / len(z_scores)
        for gene, correlations in zip(block, block_correlations, strict=True):
            correlations[gene] = 0
            columns = np.flatnonzero(correlations >= MIN_STAND_IN_CORRELATION)
            order = np.argsort(-correlations[columns], kind="stable")
            stand_ins.append(columns[order[:_MAX_STAND_INS]])
    return stand_ins
