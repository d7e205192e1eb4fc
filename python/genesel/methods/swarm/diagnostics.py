"""The record of a swarm search, for plots."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genesel.methods.swarm.pools import FirstPool
from genesel.methods.swarm.runs import SwarmRuns
from genesel.utils.arrays import FloatArray
from genesel.utils.runtime import Runtime

_MAX_RUNS_PER_HALF = 10
# The limit of runs x samples in each half, which bounds the time on large cohorts.
_MAX_RUN_SAMPLES_PER_HALF = 5_000


class SwarmDiagnostics:
    """Histories are runs x iterations; other arrays have one entry per gene of the first pool.

    `clusters` and `gcs` are None for a variant that does not use them. `accuracy_history` is the
    objective that the search maximised, so it overestimates the accuracy on new samples.
    """

    def __init__(self, pool: FirstPool, runs: SwarmRuns, gene_ids: NDArray[Any]) -> None:
        swarm, variant = runs.swarm, runs.swarm.config.variant
        self.gene_ids = gene_ids[pool.genes]
        self.iic = pool.iic
        self.is_in_second_pool = swarm.is_in_second_pool
        self.clusters = swarm.clusters if variant.uses_clusters else None
        self.gcs = swarm.gcs if variant.uses_gcs else None
        self.frequency = runs.compute_frequencies()
        self.fitness_history = runs.fitness_history
        self.accuracy_history = runs.accuracy_history
        min_runs = min(_MAX_RUNS_PER_HALF, _MAX_RUN_SAMPLES_PER_HALF // len(swarm.y))
        self.runs_per_half = max(1, min_runs, len(runs.results) // 2)
        self._runs, self._n_threads = runs, pool.training.runtime.n_threads

    @cached_property
    def half_frequencies(self) -> FloatArray:
        """`frequency` in two disjoint sets of runs. If the search had too few, this runs more."""
        runs, count = self._runs, self.runs_per_half
        if len(runs.results) < 2 * count:
            runs = runs.swarm.run(2 * count, Runtime(self._n_threads))
        return np.array([runs.compute_frequencies(slice(i, i + count)) for i in (0, count)])
