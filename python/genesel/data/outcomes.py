"""The outcome to predict for each sample."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets

from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.errors import InputError
from genesel.utils.validation import MAX_CLASSES


class Outcome(ABC):
    """Splitting, scheduling and normalisation use an outcome through these methods alone."""

    @abstractmethod
    def select_rows(self, indices: IntArray) -> Self: ...

    @abstractmethod
    def get_strata(self) -> IntArray:
        """Return a code from 0 for each sample, by which folds are stratified."""

    @abstractmethod
    def permute_values(self, groups: IntArray | None, rng: np.random.Generator) -> Self:
        """Return the outcome under the null hypothesis, with the structure of `groups` kept."""


@dataclass(frozen=True, eq=False)
class ClassOutcome(Outcome):
    classes: NDArray[Any]
    codes: IntArray
    """Each sample's index in `classes`."""

    @classmethod
    def from_labels(cls, labels: NDArray[Any]) -> Self:
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if not 2 <= len(classes) <= MAX_CLASSES:
            count = "only one class" if len(classes) == 1 else f"{len(classes):,} classes"
            raise InputError(f"y contains {count}; 2 to {MAX_CLASSES} are required.")
        return cls(classes, codes.astype(np.int64))

    @property
    def labels(self) -> NDArray[Any]:
        return self.classes[self.codes]

    def select_rows(self, indices: IntArray) -> Self:
        return replace(self, codes=self.codes[indices])

    def get_strata(self) -> IntArray:
        return self.codes

    def compute_proportions(self) -> FloatArray:
        return np.bincount(self.codes, minlength=len(self.classes)) / len(self.codes)

    def drop_absent_classes(self) -> tuple[Self, IntArray]:
        """Return the outcome without its empty classes, and the old codes of those that remain."""
        present, codes = np.unique(self.codes, return_inverse=True)
        return replace(self, classes=self.classes[present], codes=codes), present

    def permute_values(self, groups: IntArray | None, rng: np.random.Generator) -> Self:
        """Single-class groups exchange labels as units; other groups permute their own."""
        if groups is None:
            return replace(self, codes=rng.permutation(self.codes))
        codes = self.codes.copy()
        members = list(pd.Series(codes).groupby(groups).indices.values())
        uniform = [rows for rows in members if np.ptp(codes[rows]) == 0]
        for rows, code in zip(
            uniform, rng.permutation([codes[r[0]] for r in uniform]), strict=True
        ):
            codes[rows] = code
        for rows in members:
            codes[rows] = rng.permutation(codes[rows])
        return replace(self, codes=codes)
