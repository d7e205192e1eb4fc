"""The immutable result of fitting one fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from genesel.utils.arrays import BoolArray, FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic


@dataclass(frozen=True, eq=False)
class FoldOutputs:
    """One model's outputs for rows that it was not trained on."""

    rows: IntArray
    predicted: IntArray
    """The predicted class code of each row."""
    scores: FloatArray
    """Rows x classes: probabilities, or decision values from a model that has none."""
    are_probabilities: bool = True

    @classmethod
    def from_probabilities(cls, rows: IntArray, probabilities: FloatArray) -> Self:
        return cls(rows, probabilities.argmax(axis=1), probabilities)

    def restore_absent_classes(self, present_codes: IntArray, n_classes: int) -> Self:
        """Renumber the classes as `present_codes`, and give the others the lowest score."""
        fill_value = 0 if self.are_probabilities else self.scores.min()
        scores = np.full((len(self.rows), n_classes), fill_value, np.float64)
        scores[:, present_codes] = self.scores
        return replace(self, predicted=present_codes[self.predicted], scores=scores)


@dataclass(frozen=True, eq=False)
class FoldResult:
    train_rows: IntArray
    outputs: FoldOutputs
    genes: IntArray | None = None
    """The selected columns, if the model exposes them."""
    outputs_by_size: Mapping[int, FoldOutputs] = field(default_factory=dict)
    ridge_outputs: FoldOutputs | None = None
    is_screen_positive: BoolArray | None = None
    notes: Sequence[Diagnostic] = ()
    threshold: float | None = None
    """The screening threshold that was fitted on `train_rows`."""
