"""The outer splits of an estimate."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from genesel.data.splits import Split, assign_folds, iterate_splits
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.validation import check_choice, check_count

_MAX_SAMPLES_FOR_REPEATS = 500
_N_TWO_THIRDS_SPLITS = 30


@dataclass(frozen=True)
class SplitScheme:
    """A rule for splitting samples. It is applied again to each permuted outcome."""

    cv: Any
    folds: int
    repeats: int
    seed: int

    @classmethod
    def from_options(
        cls, cv: Any, folds: int, repeats: int | None, n_samples: int, seed: int
    ) -> Self:
        if isinstance(cv, Integral):
            cv, folds = None, int(cv)
        elif isinstance(cv, str):
            check_choice("cv", cv, ("loo", "two-thirds"))
        elif cv is not None and not hasattr(cv, "split"):
            cv = _parse_splits(list(cv), n_samples)
        if repeats is None:
            repeats = 1 if n_samples > _MAX_SAMPLES_FOR_REPEATS else 3
            repeats = _N_TWO_THIRDS_SPLITS if cv == "two-thirds" else repeats
        folds = min(check_count("folds", folds, minimum=2), n_samples)
        return cls(cv, folds, check_count("repeats", repeats), seed)

    def __str__(self) -> str:
        if self.cv is None:
            suffix = f", repeated {self.repeats} times" if self.repeats > 1 else ""
            return f"stratified {self.folds}-fold cross-validation{suffix}"
        if self.cv == "loo":
            return "leave-one-out cross-validation"
        if self.cv == "two-thirds":
            return f"{self.repeats} stratified splits into two thirds and one third"
        if isinstance(self.cv, list):
            return "a fixed test set" if len(self.cv) == 1 else f"{len(self.cv)} given splits"
        return f"the splits of {type(self.cv).__name__}"

    def generate_splits(self, strata: IntArray, groups: IntArray | None) -> list[Split]:
        """Return the requested splits. Those that the user supplies may divide `groups`."""
        n_samples = len(strata)
        seeds = np.random.default_rng(self.seed).integers(2**31, size=self.repeats).tolist()

        def partition_samples(n_folds: int) -> list[list[Split]]:
            return [list(iterate_splits(assign_folds(strata, groups, n_folds, s))) for s in seeds]

        if self.cv is None:
            return [split for splits in partition_samples(self.folds) for split in splits]
        if self.cv == "two-thirds":
            # The thirds differ slightly in size, so the held-out third rotates between repeats.
            return [s[repeat % len(s)] for repeat, s in enumerate(partition_samples(3)) if s]
        if self.cv == "loo":
            units = np.arange(n_samples) if groups is None else np.unique_inverse(groups)[1]
            return list(iterate_splits(units))
        if isinstance(self.cv, list):
            return self.cv
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = list(self.cv.split(np.zeros((n_samples, 1)), strata, groups))
        return _parse_splits(splits, n_samples)


def remove_group_overlap(splits: list[Split], groups: IntArray | None) -> list[Split]:
    """Remove from each training set the samples whose group is also in the test set."""
    if groups is None:
        return splits
    return [(train[~np.isin(groups[train], groups[test])], test) for train, test in splits]


def _parse_splits(items: list[Any], n_samples: int) -> list[Split]:
    """Convert (train, test) pairs, or the boolean mask of one test set, to row indices."""
    rows = np.arange(n_samples)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        items = [(~np.array(items), np.array(items))]
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in items]
    except IndexError, TypeError, ValueError:
        splits = []
    if not splits or any(not a.size or not b.size or np.isin(a, b).any() for a, b in splits):
        raise InputError(
            t"{Parameter('cv')} must give pairs of training and test rows, neither empty and with "
            t"none in both, or be a mask of the test samples."
        )
    return splits
