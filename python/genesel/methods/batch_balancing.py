"""Training within batches, for methods that have no model of batches themselves."""

from dataclasses import replace

import numpy as np

from genesel.methods.base import SelectionProblem
from genesel.methods.compact.batches import fit_batches


def balance_batches(problem: SelectionProblem) -> SelectionProblem:
    """Return `problem` with the batch offsets redistributed evenly over the classes.

    Removing the offsets would hide from the method that new samples have them. After this, they are
    still noise that a good panel avoids, but say nothing about the class.
    """
    batch_fit = fit_batches(problem.X, problem.y, problem.batches, np.arange(len(problem.y)))
    if batch_fit is None or problem.batches is None:
        return problem
    codes = np.unique_inverse(problem.batches).inverse_indices
    # Each sample's quantile within its class selects a batch of that quantile.
    order = np.lexsort((np.random.default_rng(problem.seed).random(len(codes)), problem.y))
    sizes, y = np.bincount(problem.y), problem.y[order]
    quantiles = (np.arange(len(y)) - (np.cumsum(sizes) - sizes)[y] + 0.5) / sizes[y]
    new_codes = np.empty_like(codes)
    new_codes[order] = np.sort(codes)[(quantiles * len(codes)).astype(int)]
    levels = batch_fit.levels.astype(np.float32)
    levels[:, problem.clinical] = 0
    return replace(problem, X=np.asfortranarray(problem.X + (levels[new_codes] - levels[codes])))
