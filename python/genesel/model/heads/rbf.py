"""The head of one-against-all support vector machines (SVMs) with radial basis kernels."""

from dataclasses import dataclass

import numpy as np

from genesel.model.heads.base import Head
from genesel.model.heads.calibration import apply_calibration
from genesel.utils.arrays import BoolArray, Float32Array, FloatArray

_MAX_KERNEL_BLOCK_VALUES = 2**21


def group_equal_masks(gene_masks: BoolArray) -> list[list[int]]:
    """Return the indices of each set of equal rows. Such SVMs have one distance matrix."""
    groups: dict[bytes, list[int]] = {}
    for index, mask in enumerate(gene_masks):
        groups.setdefault(mask.tobytes(), []).append(index)
    return list(groups.values())


@dataclass(frozen=True)
class RbfHead(Head):
    """One SVM per class, or one for two classes, each with its own genes and gamma."""

    support_vectors: Float32Array
    """The z-scores of the samples that are a support vector of any SVM."""
    gene_masks: BoolArray
    """SVMs x genes."""
    gammas: FloatArray
    dual_coefficients: FloatArray
    """SVMs x support vectors."""
    intercepts: FloatArray
    slopes: FloatArray
    offsets: FloatArray
    uses_platt_scaling: BoolArray

    def __post_init__(self) -> None:
        if self.gene_masks.dtype != bool:
            raise ValueError(f"gene_masks must be boolean, not {self.gene_masks.dtype}")
        if len(self.gammas) in (0, 2) or not (self.gammas > 0).all():
            raise ValueError("gammas must have one positive value per class, or one for 2 classes")

    def compute_decision_values(self, z_scores: FloatArray) -> FloatArray:
        """Return samples x SVMs."""
        decision_values = np.empty((len(z_scores), len(self.gammas)))
        for svms in group_equal_masks(self.gene_masks):
            gene_mask, gammas = self.gene_masks[svms[0]], self.gammas[svms]
            is_support = self.dual_coefficients[svms].any(axis=0)
            coefficients = self.dual_coefficients[svms][:, is_support]
            vectors = self.support_vectors[is_support][:, gene_mask].astype(np.float64)
            squared_norms = np.einsum("ij,ij->i", vectors, vectors)[:, None]
            block_size = max(1, _MAX_KERNEL_BLOCK_VALUES // max(1, len(vectors)))
            for start in range(0, len(z_scores), block_size):
                rows = slice(start, start + block_size)
                block = z_scores[rows][:, gene_mask]
                squared_distances = vectors @ (-2 * block.T)
                squared_distances += squared_norms
                squared_distances += np.einsum("ij,ij->i", block, block)
                for gamma in np.unique(gammas):
                    indices = np.flatnonzero(gammas == gamma)
                    is_nonzero = coefficients[indices].any(axis=0)
                    kernel = squared_distances[is_nonzero]
                    kernel *= -gamma
                    np.exp(kernel.clip(-700, 0, out=kernel), out=kernel)
                    sums = coefficients[indices][:, is_nonzero] @ kernel
                    decision_values[rows, np.take(svms, indices)] = sums.T
        return decision_values + self.intercepts

    def compute_probabilities(self, z_scores: FloatArray) -> FloatArray:
        decision_values = self.compute_decision_values(z_scores)
        return apply_calibration(
            decision_values, self.slopes, self.offsets, bool(self.uses_platt_scaling)
        )
