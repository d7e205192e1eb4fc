"""Training of an `RbfHead` with tuned parameters."""

from collections.abc import Sequence

import numpy as np

from genesel import _core
from genesel.methods.base import Selection, SelectionProblem
from genesel.methods.svm.tuning import (
    GridSearchResult,
    encode_one_against_all,
    get_convergence_notes,
)
from genesel.model.heads.calibration import fit_calibration
from genesel.model.heads.rbf import RbfHead, group_equal_masks
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic


def interleave_genes(gene_lists: Sequence[IntArray]) -> IntArray:
    """Merge `gene_lists` in round-robin order, keeping the first occurrence of each gene."""
    ranks = np.concatenate([np.arange(len(genes)) for genes in gene_lists])
    genes = np.concatenate(gene_lists, dtype=np.int64)[np.argsort(ranks, kind="stable")]
    return genes[np.sort(np.unique(genes, return_index=True)[1])]


def fit_svm_selection(
    training: SelectionProblem,
    gene_lists: Sequence[IntArray],
    results: Sequence[GridSearchResult],
    *,
    shares_genes: bool = False,
    uses_platt_scaling: bool = True,
    is_balanced: bool = True,
    notes: Sequence[Diagnostic] = (),
) -> Selection:
    """Train one SVM per one-against-all target on all samples, with its genes and grid point.

    Each of `gene_lists` is in order of decreasing importance. With `shares_genes` every SVM reads
    their union. `notes` are those of the search.
    """
    panel = interleave_genes(gene_lists)
    list_masks = np.array([np.isin(panel, genes) for genes in gene_lists])
    gene_masks = list_masks | shares_genes
    targets = encode_one_against_all(training.y)
    coefficients, intercepts = np.empty(targets.shape), np.empty(len(targets))
    for indices in group_equal_masks(gene_masks):
        problems = [(targets[i], results[i].c, results[i].gamma) for i in indices]
        svms = _core.fit_svms(training.X, panel[gene_masks[indices[0]]], problems, training.runtime)
        coefficients[indices] = [svm.weights for svm in svms]
        intercepts[indices] = [svm.bias for svm in svms]
        notes = [*notes, *get_convergence_notes(svms)]

    support_rows = np.flatnonzero(coefficients.any(axis=0))
    decision_values = np.column_stack([result.decision_values for result in results])
    slopes, offsets = fit_calibration(decision_values, training.y, uses_platt_scaling, is_balanced)
    head = RbfHead(
        support_vectors=training.X[np.ix_(support_rows, panel)],
        gene_masks=gene_masks,
        gammas=np.array([result.gamma for result in results]),
        dual_coefficients=coefficients[:, support_rows],
        intercepts=intercepts,
        slopes=slopes,
        offsets=offsets,
        uses_platt_scaling=np.array(bool(uses_platt_scaling)),
    )
    class_gene_mask = list_masks.repeat(training.n_classes // len(targets), axis=0)
    return Selection(panel, class_gene_mask, head, list(dict.fromkeys(notes)))
