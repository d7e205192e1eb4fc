"""The permutation test of an estimate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.evaluation.duplicates import merge_groups
from genesel.utils.arrays import FloatArray


def permute_outcome(samples: SampleSet, rng: np.random.Generator) -> ClassOutcome:
    """Permute within batches. Those that have a group in common count as one."""
    outcome, groups, blocks = samples.outcome, samples.groups, samples.batches
    if blocks is None:
        return outcome.permute_values(groups, rng)
    # Row indices are permuted as if they were labels; a group of one stratum has one of them.
    indices = np.arange(len(samples))
    if groups is not None:
        blocks = merge_groups(blocks, groups)
        is_uniform = pd.Series(outcome.get_strata()).groupby(groups).transform("nunique") == 1
        indices = np.where(is_uniform, pd.Series(indices).groupby(groups).transform("min"), indices)
    for rows in pd.Series(indices).groupby(blocks).indices.values():
        block = ClassOutcome(samples.rows, indices[rows])
        indices[rows] = block.permute_values(None if groups is None else groups[rows], rng).codes
    return outcome.select_rows(indices)


@dataclass(frozen=True)
class PermutationTest:
    observed: float
    null: FloatArray
    """The primary metric, such as balanced accuracy, of each permuted outcome."""

    @property
    def p_value(self) -> float:
        """An undefined statistic counts against significance."""
        return float((1 + (~(self.null < self.observed - 1e-12)).sum()) / (1 + len(self.null)))
