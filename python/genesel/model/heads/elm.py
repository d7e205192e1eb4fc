"""The head of an extreme learning machine (ELM)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from genesel.model.heads.base import Head
from genesel.utils.arrays import FloatArray


@dataclass(frozen=True)
class ElmHead(Head):
    """A softmax over the outputs of a network with one logistic hidden layer."""

    input_weights: FloatArray
    """Genes x hidden nodes."""
    biases: FloatArray
    output_weights: FloatArray
    """Hidden nodes x classes."""
    inverse_temperature: FloatArray

    def __post_init__(self) -> None:
        if not np.all(self.inverse_temperature > 0):
            raise ValueError(
                f"inverse_temperature must be positive, not {self.inverse_temperature}"
            )

    def compute_probabilities(self, z_scores: FloatArray) -> FloatArray:
        outputs = expit(z_scores @ self.input_weights + self.biases) @ self.output_weights
        return softmax(self.inverse_temperature * outputs, axis=1)
