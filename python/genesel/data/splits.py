"""Stratified folds that never divide a group. Every inner and outer split uses them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, column_or_1d

from genesel.data.identifiers import normalise_case
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

type Split = tuple[IntArray, IntArray]

NEVER_HELD_OUT = -1
N_INNER_FOLDS = 5


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def _encode_names(values: ArrayLike) -> IntArray:
    """Return codes from 0, and -1 for a blank. Case and whitespace are ignored."""
    names = [
        normalise_case(name).replace(" ", "") or None if isinstance(name, str) else name
        for name in column_or_1d(np.asarray(values, dtype=object))
    ]
    return pd.factorize(np.array(names, dtype=object))[0].astype(np.int64)


def encode_batches(batch: ArrayLike | None) -> IntArray | None:
    """Return codes from 0. The samples without a batch form one."""
    return None if batch is None else np.unique_inverse(_encode_names(batch))[1]


def encode_groups(groups: ArrayLike | None) -> IntArray | None:
    if groups is None:
        return None
    codes = _encode_names(groups)
    # A blank may be a merged cell; treating it as a new group would leak.
    if blank_count := int((codes < 0).sum()):
        raise InputError(
            t"{blank_count} of {len(codes)} samples have no group. Fill in every value of "
            t"{Parameter('groups')}; an independent sample can take its own id."
        )
    return codes


def assign_folds(strata: IntArray, groups: IntArray | None, n_folds: int, seed: int) -> IntArray:
    """Return each sample's fold, from 0 with none unused, or `NEVER_HELD_OUT`.

    `strata` and `groups` are codes from 0. Every training set contains every stratum, so a group
    that contains a whole stratum is never held out. There are fewer folds if groups are fewer.
    """
    groups = np.arange(len(strata)) if groups is None else np.unique_inverse(groups)[1]
    group_counts = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(group_counts, (groups, strata), 1)
    stratum_sizes = group_counts.sum(axis=0)
    fractions = group_counts / np.maximum(stratum_sizes, 1)

    # Groups are assigned by decreasing fraction, each to the fold where its strata are rarest.
    shuffled = np.random.default_rng(seed).permutation(len(group_counts))
    order = shuffled[np.argsort(-fractions[shuffled].max(axis=1), kind="stable")]
    n_folds, limits = min(n_folds, len(group_counts)), stratum_sizes.tolist()
    # Plain lists are many times faster than NumPy for so few folds and strata.
    members: list[list[tuple[int, float, float]]] = [[] for _ in group_counts]
    cells = np.nonzero(group_counts)
    for group, *member in zip(
        *(a.tolist() for a in (*cells, group_counts[cells], fractions[cells])), strict=True
    ):
        members[group].append(tuple(member))
    fold_counts, fold_sizes = [[0.0] * len(limits) for _ in range(n_folds)], [0.0] * n_folds
    group_folds = np.full(len(group_counts), NEVER_HELD_OUT)
    for group in order.tolist():
        best = None
        for fold, counts in enumerate(fold_counts):
            overlap = 0.0
            for stratum, count, fraction in members[group]:
                if counts[stratum] + count >= limits[stratum]:
                    break
                overlap += counts[stratum] * fraction
            else:
                if best is None or (overlap, fold_sizes[fold]) < best[:2]:
                    best = overlap, fold_sizes[fold], fold
        if best is not None:
            group_folds[group] = fold = best[2]
            for stratum, count, _ in members[group]:
                fold_counts[fold][stratum] += count
                fold_sizes[fold] += count
    return group_folds[groups]


def iterate_splits(folds: IntArray) -> Iterator[Split]:
    """Yield the training indices and the held-out indices of each fold."""
    for fold in range(folds.max() + 1):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
