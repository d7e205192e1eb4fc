"""A set of matrix rows with their outcome, groups and batches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, column_or_1d

from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.splits import N_INNER_FOLDS, assign_folds, encode_batches, encode_groups
from genesel.data.survival import SurvivalOutcome, is_survival_table
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list


@dataclass(frozen=True, eq=False)
class SampleSet:
    """The rows that a fit may learn from. It contains no label of any other row."""

    rows: IntArray
    outcome: ClassOutcome
    groups: IntArray | None = None
    batches: IntArray | None = None

    @classmethod
    def from_input(
        cls,
        matrix: ExpressionMatrix,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        batch: ArrayLike | None = None,
        horizon: float | None = None,
    ) -> SampleSet:
        """Return all rows of `matrix`, with `y`, `groups` and `batch` aligned to them."""
        if y is None:
            raise InputError("Fitting requires y to be passed, but the target y is None.")
        if is_survival_table(y):
            outcome: ClassOutcome = SurvivalOutcome.from_table(y, matrix, horizon)
        else:
            outcome = _parse_classes(y, matrix)
        group_codes = encode_groups(matrix.align_to_samples(groups, "groups"))
        batch_codes = encode_batches(matrix.align_to_samples(batch, "batch"))
        return cls(np.arange(matrix.n_samples), outcome, group_codes, batch_codes)

    def __len__(self) -> int:
        return len(self.rows)

    def select_rows(self, indices: IntArray) -> SampleSet:
        """Return the samples at `indices` of this set."""
        codes = (None if codes is None else codes[indices] for codes in (self.groups, self.batches))
        return SampleSet(self.rows[indices], self.outcome.select_rows(indices), *codes)

    def assign_inner_folds(self, seed: int) -> IntArray:
        return assign_folds(self.outcome.get_strata(), self.groups, N_INNER_FOLDS, seed)

    def check_class_sizes(self) -> None:
        """Raise unless each class can be on both sides of a split."""
        units = np.arange(len(self)) if self.groups is None else self.groups
        for code, name in enumerate(self.outcome.classes):
            members = units[self.outcome.codes == code]
            if len(np.unique(members)) < 2:
                size = (
                    t"{len(members)} samples, all of one group or duplicates (see "
                    t"{Parameter('tie_duplicates', False)})"
                )
                raise InputError(
                    t"Class {str(name)!r} has {'1 sample' if len(members) == 1 else size}, and the "
                    t"minimum is 2 independent samples. Remove or merge it with "
                    t"{Parameter('classes')}."
                )


def _parse_classes(y: ArrayLike, matrix: ExpressionMatrix) -> ClassOutcome:
    y = matrix.align_to_samples(y, "y")
    if isinstance(y, pd.Series):  # Nullable and object columns would become floats or objects.
        y = y.astype(object).infer_objects()
    labels = column_or_1d(y, warn=True)
    if (is_missing := pd.isna(labels)).any():
        names = format_name_list(matrix.samples[is_missing])
        raise InputError(f"y is missing (NaN) for {names}. Remove those samples.")
    assert_all_finite(labels, input_name="y")
    return ClassOutcome.from_labels(labels)
