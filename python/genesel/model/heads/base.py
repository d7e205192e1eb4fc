"""The interface of a head."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from genesel.utils.arrays import FloatArray, IntArray


class Head(ABC):
    """A frozen dataclass of arrays, in which a scalar is a 0-dimensional array.

    The model format checks their shapes. `__post_init__` raises ValueError for invalid values.
    """

    missing_value: ClassVar[float] = 0.0
    """The z-score of a missing value: the training mean, or NaN if the head can leave it out."""

    @abstractmethod
    def compute_probabilities(self, z_scores: FloatArray) -> FloatArray:
        """Map samples x panel genes to samples x classes. Each row sums to 1."""

    def compute_contributions(
        self, z_scores: FloatArray, first: IntArray, second: IntArray
    ) -> FloatArray:
        """Return each gene's part in each sample's log odds of class `first` over `second`.

        Genes move from their training mean to their value one at a time, in panel order and in
        reverse. The mean change in log odds is a two-permutation estimate of the Shapley value.
        """
        rows, contributions = np.arange(len(z_scores)), np.zeros_like(z_scores)

        def compute_log_odds(inputs: FloatArray) -> FloatArray:
            logs = np.log(self.compute_probabilities(inputs).clip(min=np.finfo(float).tiny))
            return logs[rows, first] - logs[rows, second]

        for order in (range(z_scores.shape[1]), reversed(range(z_scores.shape[1]))):
            inputs = np.zeros_like(z_scores)
            previous = compute_log_odds(inputs)
            for gene in order:
                inputs[:, gene] = z_scores[:, gene]
                current = compute_log_odds(inputs)
                contributions[:, gene] += (current - previous) / 2
                previous = current
        return contributions
