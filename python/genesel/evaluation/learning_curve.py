"""Accuracy against the number of training samples."""

import numpy as np

from genesel.data.samples import SampleSet
from genesel.evaluation.metrics.intervals import Interval
from genesel.utils.arrays import IntArray

TRAINING_PERCENTAGES = (25, 35, 50, 70)
_MIN_UNITS_PER_STRATUM = 3


def subsample_training_set(samples: SampleSet, percentage: int, seed: list[int]) -> IntArray:
    """Return the indices of that percentage of each stratum's groups. One `seed` nests them."""
    strata = samples.outcome.get_strata()
    units = np.arange(len(samples)) if samples.groups is None else samples.groups
    ranks = np.random.default_rng(seed).permutation(units.max() + 1)[units]
    selected = []
    for code in np.unique(strata):
        members = np.unique(ranks[strata == code])
        selected.append(
            members[: max(round(len(members) * percentage / 100), _MIN_UNITS_PER_STRATUM)]
        )
    return np.flatnonzero(np.isin(ranks, np.concatenate(selected)))


def describe_doubling(gain: Interval, estimate: Interval, chance: float, n_samples: int) -> str:
    """Say what twice the samples may bring, from the `gain` of the last doubling."""
    measured = (
        f"Going from half to all of the {n_samples:,} samples changed the estimate by "
        f"{gain.estimate:+z.2f} (95% interval {gain.low:+z.2f} to {gain.high:+z.2f})."
    )
    if estimate.low <= chance:
        return f"{measured} It is not clearly above chance, so the curve cannot be extrapolated."
    limit = min(max(gain.estimate, 0), 1 - estimate.estimate)
    if limit < 0.01:
        return f"{measured} Twice the samples would probably do little but narrow the interval."
    verdict = "" if gain.low > 0 else ", and possibly nothing"
    return (
        f"{measured} Gains usually shrink, so twice the samples may add up to about "
        f"{limit:.2f}{verdict}. This is an extrapolation, not a measurement."
    )
