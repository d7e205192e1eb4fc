"""Independent swarm runs on a gene pool, and the panel that they give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genesel import _core
from genesel.data.splits import N_INNER_FOLDS, assign_folds
from genesel.methods.panel_size import compute_prior_size
from genesel.methods.swarm.gene_scores import generate_seeds
from genesel.methods.swarm.pools import FirstPool, select_second_pool
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.runtime import Runtime

_FITNESS_RIDGE_PER_NODE = 1e-4
# With a size penalty, an initial subset adds at most this many genes, or two per class.
_INITIAL_SUBSET_SIZE = 20


class Variant(NamedTuple):
    update_rule: str
    uses_clusters: bool
    uses_gcs: bool


VARIANTS = {
    "gcsi-mbpso": Variant("modified", uses_clusters=True, uses_gcs=True),
    "bpso": Variant("sigmoid", uses_clusters=False, uses_gcs=False),
    "kmeans-bpso": Variant("sigmoid", uses_clusters=True, uses_gcs=False),
    "kmeans-pso": Variant("continuous", uses_clusters=True, uses_gcs=False),
}


@dataclass(frozen=True)
class SwarmConfig:
    """The validated parameters of a `SwarmSelector`."""

    variant: Variant
    pool_size: int
    n_clusters: int | str
    n_hidden: int
    n_particles: int
    max_iter: int
    target_fitness: float
    n_runs: int


class Swarm:
    """The input of swarm runs. It is picklable, and holds no reference to the training matrix.

    `clusters`, `gcs` and `is_in_second_pool` have one entry per gene of the first pool. A subset
    is a list of indices into `genes`: the included genes, followed by the second pool.
    """

    def __init__(self, pool: FirstPool, config: SwarmConfig, n_clusters: int) -> None:
        training, pool_size = pool.training, len(pool.genes)
        self.config, self.seed, self.n_classes = config, training.seed, training.n_classes
        self.n_included, self.n_genes = len(training.include), training.n_genes
        self.min_panel_size = training.min_panel_size
        self.clusters = np.zeros(pool_size, np.int64)
        self.gcs = np.zeros(pool_size)
        self.is_in_second_pool = np.ones(pool_size, bool)
        if config.variant.uses_clusters and pool_size:
            self.clusters = pool.assign_clusters(n_clusters)
        if config.variant.uses_gcs and pool_size:
            self.gcs = pool.gcs
            self.is_in_second_pool = select_second_pool(self.gcs, self.clusters)
        self.genes = np.concatenate([training.include, pool.genes[self.is_in_second_pool]])
        self.rows, self.z_scores = pool.rows, pool.get_z_scores(self.genes)
        self.y = training.y[pool.rows]
        groups = None if training.groups is None else training.groups[pool.rows]
        self.folds = assign_folds(self.y, groups, N_INNER_FOLDS, training.seed)

    def run(self, n_runs: int, runtime: Runtime) -> SwarmRuns:
        config, n_included = self.config, self.n_included
        ridge = _FITNESS_RIDGE_PER_NODE * config.n_hidden
        evaluator = _core.SubsetEvaluator(self.z_scores, self.y, self.folds, config.n_hidden, ridge)
        gcs, clusters = self.gcs[self.is_in_second_pool], self.clusters[self.is_in_second_pool]
        members = [n_included + np.flatnonzero(clusters == code) for code in np.unique(clusters)]
        max_size = min(len(self.genes), max(self.n_genes or len(self.genes), n_included))
        # A single run gives the panel itself, and a larger panel generalises better.
        has_size_penalty = self.n_genes is None or config.n_runs > 1
        initial_size = n_included + max(_INITIAL_SUBSET_SIZE, 2 * self.n_classes)
        results = evaluator.run_swarms(
            update_rule=config.variant.update_rule,
            gcs=np.r_[np.zeros(n_included), gcs - gcs.sum() / max(len(gcs), 1)],
            clusters=members if config.variant.uses_clusters else [],
            n_fixed=n_included,
            initial_size=min(initial_size, max_size) if has_size_penalty else max_size,
            max_size=max_size,
            gene_cost=float(has_size_penalty),
            n_particles=config.n_particles,
            n_iterations=config.max_iter,
            target_fitness=config.target_fitness,
            seeds=generate_seeds(self.seed, n_runs),
            runtime=runtime,
        )
        return SwarmRuns(self, results)


class SwarmRuns:
    """The results of independent runs of `swarm`. Each array has one row per run."""

    def __init__(self, swarm: Swarm, results: list[_core.SwarmRun]) -> None:
        self.swarm, self.results = swarm, results
        self.fitness_history = self._pad_histories([run.fitness_history for run in results])
        self.accuracy_history = self._pad_histories([run.accuracy_history for run in results])
        self.subset_masks = np.zeros((len(results), len(swarm.genes)), bool)
        for mask, run in zip(self.subset_masks, results, strict=True):
            mask[run.best.genes] = True

    def _pad_histories(self, histories: list[list[float]]) -> FloatArray:
        """Repeat the last value of a run that reached `target_fitness` before `max_iter`."""
        max_iter = self.swarm.config.max_iter
        return np.array([values + values[-1:] * (max_iter - len(values)) for values in histories])

    def compute_frequencies(self, runs: slice = slice(None)) -> FloatArray:
        """Return, per gene of the first pool, the fraction of `runs` whose best subset has it."""
        frequencies = np.zeros(len(self.swarm.is_in_second_pool))
        masks = self.subset_masks[runs, self.swarm.n_included :]
        frequencies[self.swarm.is_in_second_pool] = masks.mean(axis=0)
        return frequencies

    def select_genes(self, n_genes: int | None) -> IntArray:
        """Return training columns: the included genes, then by frequency, then by IIC."""
        swarm = self.swarm
        order = np.argsort(-self.subset_masks.mean(axis=0), kind="stable")
        size = n_genes or swarm.n_included + compute_prior_size(swarm.n_classes)
        size = max(size, swarm.min_panel_size)
        if swarm.config.n_runs > 1:
            return swarm.genes[order[:size]]
        best = self.results[0].best
        if n_genes is not None:
            subsets = [subset for subset in self.results[0].archive if len(subset.genes) <= size]
            best = max(subsets, key=lambda subset: (subset.accuracy, -subset.loss))
        is_selected = np.isin(order, best.genes)
        if len(best.genes) < swarm.min_panel_size:
            is_selected[: swarm.min_panel_size] = True
        return swarm.genes[order[is_selected]]
