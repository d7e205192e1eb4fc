"""The search of a swarm method: runs on all samples, and an ELM head calibrated on inner folds."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genesel.data.splits import NEVER_HELD_OUT, iterate_splits
from genesel.methods.base import Search, Selection, SelectionProblem
from genesel.methods.swarm.diagnostics import SwarmDiagnostics
from genesel.methods.swarm.elm import ElmTrainer, compute_balanced_weights
from genesel.methods.swarm.pools import FirstPool
from genesel.methods.swarm.runs import Swarm, SwarmConfig, SwarmRuns
from genesel.utils.arrays import FloatArray, IntArray

_HEAD_HIDDEN_NODES = 500
_HEAD_RIDGES = [3e-3 * _HEAD_HIDDEN_NODES]
_CANDIDATE_CLUSTER_COUNTS = range(2, 11)
# The search is repeated on successive inner folds until this many samples are held out.
_MIN_VALIDATION_SAMPLES = 80
# A repetition only calibrates the head, so it has fewer runs and fewer GCS networks.
_MAX_RUNS_PER_FOLD = 4
_FOLD_NETWORK_COUNT = 5


class SwarmSearch(Search):
    """Swarm runs on all training samples, and repetitions that each exclude one inner fold.

    A swarm maximises its own cross-validated accuracy, which is therefore biased. The head's
    temperature and `n_clusters="cv"` use the samples that the repetitions exclude.
    """

    def __init__(self, training: SelectionProblem, config: SwarmConfig) -> None:
        self.training, self.config = training, config
        self.elm = ElmTrainer(training, _HEAD_HIDDEN_NODES, compute_balanced_weights(training.y))
        self.pool = FirstPool(training, np.arange(len(training.y)), config.pool_size)
        self.n_clusters = self._select_cluster_count()
        self.runs = Swarm(self.pool, config, self.n_clusters).run(config.n_runs, training.runtime)

    def _select_cluster_count(self) -> int:
        if not self.config.variant.uses_clusters or len(self.pool.genes) < 2:
            return 1
        if isinstance(self.config.n_clusters, int):
            return self.config.n_clusters
        if self.config.n_clusters == "elbow":
            return self.pool.find_elbow()

        def compute_error(n_clusters: int) -> float:
            fold_runs = self._run_on_folds(n_clusters)
            return self.elm.compute_squared_error(*self._predict_held_out(fold_runs, None))

        return min(_CANDIDATE_CLUSTER_COUNTS, key=compute_error)

    @cached_property
    def _fold_pools(self) -> list[FirstPool]:
        pools, n_held_out = [], 0
        for training_rows, validation_rows in iterate_splits(self.training.folds):
            if n_held_out < _MIN_VALIDATION_SAMPLES:
                pools.append(
                    FirstPool(
                        self.training, training_rows, self.config.pool_size, _FOLD_NETWORK_COUNT
                    )
                )
                n_held_out += len(validation_rows)
        return pools

    def _run_on_folds(self, n_clusters: int) -> list[SwarmRuns]:
        n_runs = min(self.config.n_runs, _MAX_RUNS_PER_FOLD)
        swarms = (Swarm(pool, self.config, n_clusters) for pool in self._fold_pools)
        return [swarm.run(n_runs, self.training.runtime) for swarm in swarms]

    @cached_property
    def _fold_runs(self) -> list[SwarmRuns]:
        return self._run_on_folds(self.n_clusters)

    def _predict_held_out(
        self, fold_runs: list[SwarmRuns], n_genes: int | None
    ) -> tuple[IntArray, FloatArray]:
        """Return the rows that `fold_runs` exclude, and their outputs from their fold's panel."""
        outputs = np.zeros((len(self.training.y), self.training.n_classes))
        is_held_out = np.zeros(len(outputs), bool)
        for runs in fold_runs:
            folds = np.zeros(len(outputs), np.int64)
            folds[runs.swarm.rows] = NEVER_HELD_OUT
            [fit] = self.elm.fit_outputs(runs.select_genes(n_genes), folds, _HEAD_RIDGES)
            outputs += fit.validation_outputs
            is_held_out |= folds == 0
        return np.flatnonzero(is_held_out), outputs[is_held_out]

    def select(self, n_genes: int | None) -> Selection:
        genes = self.runs.select_genes(n_genes)
        folds = np.full(len(self.training.y), NEVER_HELD_OUT)
        [fit] = self.elm.fit_outputs(genes, folds, _HEAD_RIDGES)
        rows, outputs = self._predict_held_out(self._fold_runs, n_genes)
        head = self.elm.build_head(len(genes), fit.output_weights, rows, outputs)
        return Selection(genes, np.ones((self.training.n_classes, len(genes)), bool), head)

    def get_diagnostics(self, gene_ids: NDArray[Any]) -> SwarmDiagnostics:
        return SwarmDiagnostics(self.pool, self.runs, gene_ids)
