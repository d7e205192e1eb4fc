"""The linear head: a softmax of weighted sums of optionally saturated genes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from genesel.model.heads.base import Head
from genesel.utils.arrays import FloatArray, IntArray


def apply_saturation(
    z_scores: FloatArray, centres: FloatArray, coefficients: FloatArray
) -> FloatArray:
    """Return `u / √(1 + coefficient·u²)` for `u = z - centre`, which is `u` at coefficient 0."""
    centred = z_scores - centres
    return centred / np.sqrt(1 + coefficients * centred * centred)


@dataclass(frozen=True)
class LinearHead(Head):
    """One saturation curve per gene, followed by a multinomial linear model."""

    centres: FloatArray
    saturation_coefficients: FloatArray
    weights: FloatArray
    """Classes x genes."""
    intercepts: FloatArray

    def __post_init__(self) -> None:
        if (self.saturation_coefficients < 0).any():
            raise ValueError("saturation_coefficients must not be negative")

    def compute_inputs(self, z_scores: FloatArray) -> FloatArray:
        """Return the values that `weights` multiply."""
        return apply_saturation(z_scores, self.centres, self.saturation_coefficients)

    def compute_contributions(
        self, z_scores: FloatArray, first: IntArray, second: IntArray
    ) -> FloatArray:
        return self.compute_inputs(z_scores) * (self.weights[first] - self.weights[second])

    def compute_probabilities(self, z_scores: FloatArray) -> FloatArray:
        inputs = self.compute_inputs(z_scores)
        # Unlike that of BLAS, the summation order of einsum is independent of the sample count.
        scores = np.einsum("ig,kg->ik", *map(np.ascontiguousarray, (inputs, self.weights)))
        return softmax(scores + self.intercepts, axis=1)
