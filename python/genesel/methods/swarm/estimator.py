"""The `SwarmSelector` estimator."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from genesel import _core
from genesel.methods.base import Method, SelectionProblem
from genesel.methods.selector import GeneSelector
from genesel.methods.swarm.elm import check_n_hidden
from genesel.methods.swarm.runs import VARIANTS, SwarmConfig
from genesel.methods.swarm.search import SwarmSearch
from genesel.utils.arrays import IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.validation import check_choice, check_count

# The limit of n_particles x max_iter (subsets per run) and n_runs x max_iter (history values).
_MAX_ITERATION_PRODUCT = 10_000_000


class SwarmSelector(GeneSelector, Method):
    """KMeans-GCSI-MBPSO-ELM (Han, Sun and Ling, 2014), or one of its three comparison methods.

    The genes of highest IIC form a first pool. These are clustered by k-means, and those of low
    gene-to-class sensitivity (GCS) are dropped. A swarm then searches the rest for the subset
    of highest fitness: 100 x the 5-fold accuracy of an ELM, minus the number of genes.

    Parameters
    ----------
    variant : {"gcsi-mbpso", "bpso", "kmeans-bpso", "kmeans-pso"}, default="gcsi-mbpso"
        The full method; plain binary PSO on the first pool; the same with clusters; or
        continuous PSO with clusters.
    n_genes : int or None, default=None
        The panel size, and the maximum size of a subset. By default the panel has 4 genes per
        class, and at least 10.
    pool_size : int, default=300
        The size of the first pool.
    n_clusters : int, "elbow" or "cv", default="elbow"
        "cv" repeats the search in inner folds for 2 to 10 clusters.
    n_hidden : int, default=50
        Hidden nodes of the ELM that scores subsets.
    n_particles : int, default=15
    max_iter : int, default=15
    target_fitness : float or None, default=None
        A run stops early once its fitness reaches this.
    n_runs : int, default=10
        Independent runs on the same pools, each with its own hidden layer. The panel is their most
        frequent genes. With 1 it is that run's fittest subset, and `n_genes`, if set, replaces
        the size penalty of the fitness.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    support_, first_pool_, second_pool_ : ndarray of shape (n_features_in_,)
        Masks of the selected genes, of the first pool, and of the part of it that was searched.
    clusters_ : ndarray of shape (n_features_in_,)
        Each gene's cluster, or -1 if it has none.
    n_clusters_ : int
    gcs_ : ndarray of shape (n_features_in_,)
        0 outside the first pool, and for the variants that do not use it.
    frequency_ : ndarray of shape (n_features_in_,)
        The fraction of runs whose fittest subset contains the gene.
    subsets_ : list of ndarray
        The columns of each run's fittest subset.
    history_ : ndarray of shape (n_runs, max_iter)
        The best fitness after each iteration.
    inner_accuracy_ : ndarray of shape (n_runs,)
        The accuracy in each run's last fitness. The genes were selected to maximise it, so it
        overstates accuracy on new samples: `genesel.evaluate` estimates that.
    n_iter_ : int
        The iterations of the longest run.
    """

    def __init__(
        self,
        variant: str = "gcsi-mbpso",
        *,
        n_genes: int | None = None,
        pool_size: int = 300,
        n_clusters: int | str = "elbow",
        n_hidden: int = 50,
        n_particles: int = 15,
        max_iter: int = 15,
        target_fitness: float | None = None,
        n_runs: int = 10,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.variant = variant
        self.n_genes = n_genes
        self.pool_size = pool_size
        self.n_clusters = n_clusters
        self.n_hidden = n_hidden
        self.n_particles = n_particles
        self.max_iter = max_iter
        self.target_fitness = target_fitness
        self.n_runs = n_runs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _build_config(self) -> SwarmConfig:
        n_clusters = self.n_clusters
        if not isinstance(n_clusters, str):
            n_clusters = check_count("n_clusters", n_clusters)
        elif n_clusters not in ("elbow", "cv"):
            raise InputError(
                t"{Parameter('n_clusters')} must be an integer, 'elbow' or 'cv', "
                t"not {n_clusters!r}."
            )
        target = np.inf if self.target_fitness is None else self.target_fitness
        if not isinstance(target, Real) or np.isnan(float(target)):
            raise InputError(
                t"{Parameter('target_fitness')} must be a number or None, not {target!r}."
            )
        config = SwarmConfig(
            VARIANTS[check_choice("variant", self.variant, VARIANTS)],
            check_count("pool_size", self.pool_size),
            n_clusters,
            check_n_hidden(self.n_hidden, _core.MAX_SWARM_HIDDEN_NODES),
            check_count("n_particles", self.n_particles),
            check_count("max_iter", self.max_iter),
            float(target),
            check_count("n_runs", self.n_runs),
        )
        for name, count in ("n_particles", config.n_particles), ("n_runs", config.n_runs):
            if count * config.max_iter > _MAX_ITERATION_PRODUCT:
                raise InputError(
                    t"{Parameter(name, count)} x {Parameter('max_iter', config.max_iter)} must be "
                    t"at most {_MAX_ITERATION_PRODUCT:,}."
                )
        return config

    def search(self, training: SelectionProblem) -> SwarmSearch:
        return SwarmSearch(training, self._build_config())

    def _select_genes(self, training: SelectionProblem) -> tuple[IntArray, Sequence[Diagnostic]]:
        search = self.search(training)
        runs, swarm, pool_genes = search.runs, search.runs.swarm, search.pool.genes
        clusters = swarm.clusters if swarm.config.variant.uses_clusters else -1
        self.first_pool_ = self._expand_to_input_genes(True, pool_genes)
        self.second_pool_ = self._expand_to_input_genes(swarm.is_in_second_pool, pool_genes)
        self.clusters_ = self._expand_to_input_genes(clusters, pool_genes, fill_value=-1)
        self.n_clusters_ = int(self.clusters_.max()) + 1
        self.gcs_ = self._expand_to_input_genes(swarm.gcs, pool_genes)
        self.frequency_ = self._expand_to_input_genes(runs.compute_frequencies(), pool_genes)
        input_columns = self.scaler_.columns[swarm.genes]
        self.subsets_ = [np.sort(input_columns[mask]) for mask in runs.subset_masks]
        self.history_ = runs.fitness_history
        self.inner_accuracy_ = runs.accuracy_history[:, -1]
        self.n_iter_ = max(len(run.fitness_history) for run in runs.results)
        return runs.select_genes(training.n_genes), ()
