"""Pooling the outputs of folds by sample, for any type of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genesel.evaluation.fold_result import FoldOutputs
from genesel.evaluation.metrics.intervals import (
    CROSS_VALIDATION_INFLATION,
    Interval,
    SamplingDesign,
)
from genesel.utils.arrays import FloatArray, IntArray


class PooledPredictions(ABC):
    """The outputs of all folds. A sample counts once, however often it was held out.

    Per-sample arrays are in the order of `rows`. Each type of outcome has a subclass.
    """

    def __init__(self, outputs: Sequence[FoldOutputs], groups: IntArray | None) -> None:
        self.rows, self.sample_indices, self._test_counts = np.unique(
            np.concatenate([fold.rows for fold in outputs]), return_inverse=True, return_counts=True
        )
        self.design = SamplingDesign(
            self.rows if groups is None else groups[self.rows],
            CROSS_VALIDATION_INFLATION if len(outputs) > 1 else 1.0,
        )

    def average_by_sample(self, values: NDArray[Any]) -> FloatArray:
        """Return each sample's mean of `values`, which are in the order of the outputs."""
        sums = np.zeros((len(self.rows), *values.shape[1:]))
        np.add.at(sums, self.sample_indices, values)
        return (sums.T / self._test_counts).T

    def distribute_over_fits(self, weights: FloatArray) -> FloatArray:
        """Divide each sample's weight among its outputs, and return them in the outputs' order."""
        return (weights / self._test_counts)[self.sample_indices]

    @abstractmethod
    def compute_primary_metric(self) -> Interval:
        """Return the metric of the size curve and the permutation test; higher is better."""

    @abstractmethod
    def compute_metrics(self) -> pd.DataFrame:
        """Return all intervals, indexed by metric."""

    @abstractmethod
    def compute_differences(self, other: Any) -> dict[str, Interval]:
        """Return these metrics minus those of `other` on the same rows, paired by sample."""
