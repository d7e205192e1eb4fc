"""The gene pools of a swarm: selected by IIC, clustered, and pruned by GCS."""

from functools import cached_property

import numpy as np
from sklearn.cluster import KMeans, kmeans_plusplus

from genesel import _core
from genesel.methods.base import SelectionProblem
from genesel.methods.swarm.gene_scores import GCS_NETWORK_COUNT, compute_gcs
from genesel.utils.arrays import BoolArray, Float32Array, FloatArray, IntArray
from genesel.utils.runtime import limit_library_threads

_MAX_ELBOW_CLUSTERS = 20


class FirstPool:
    """The `size` genes of highest IIC on `rows`, in descending order, without included genes."""

    def __init__(
        self,
        training: SelectionProblem,
        rows: IntArray,
        size: int,
        n_networks: int = GCS_NETWORK_COUNT,
    ) -> None:
        self.training, self.rows, self.n_networks = training, rows, n_networks
        scores = _core.compute_iic_scores(training.X, rows, training.y, training.runtime)
        genes = np.delete(np.arange(len(scores)), training.include)
        if len(genes) > size:
            genes = genes[scores[genes] >= np.partition(scores[genes], -size)[-size]]
        self.genes = genes[np.argsort(-scores[genes], kind="stable")[:size]]
        self.iic = scores[self.genes]

    def get_z_scores(self, genes: IntArray) -> Float32Array:
        """Return `rows` x `genes` of the training matrix, in Fortran order."""
        return self.training.X.T[np.ix_(genes, self.rows)].T

    @cached_property
    def gcs(self) -> FloatArray:
        y, seed, runtime = self.training.y[self.rows], self.training.seed, self.training.runtime
        return compute_gcs(
            self.get_z_scores(self.genes), y, seed, runtime, n_networks=self.n_networks
        )

    @cached_property
    def _points(self) -> FloatArray:
        """One row per gene, rotated into at most `len(genes)` dimensions."""
        values = self.get_z_scores(self.genes).astype(float)
        if len(values) > len(self.genes):
            values = np.asarray(np.linalg.qr(values, mode="r"))
        return values.T

    @cached_property
    def _n_distinct_genes(self) -> int:
        """The maximum cluster count. Microarrays often contain duplicate genes."""
        # Adding 0.0 converts -0.0, whose bytes differ.
        return len({(gene.round(2) + 0.0).tobytes() for gene in self.get_z_scores(self.genes).T})

    def _fit_k_means(self, n_clusters: int, init: FloatArray | str = "k-means++") -> KMeans:
        self.training.runtime.check_cancelled()
        n_clusters = min(n_clusters, self._n_distinct_genes)
        model = KMeans(n_clusters, init=init, random_state=self.training.seed)
        with limit_library_threads():
            return model.fit(self._points)

    def assign_clusters(self, n_clusters: int) -> IntArray:
        """Return each gene's k-means cluster, numbered from 0 with none empty."""
        return np.unique(self._fit_k_means(n_clusters).labels_, return_inverse=True)[1]

    def find_elbow(self) -> int:
        """Return the cluster count at which the inertia curve is farthest below its chord."""
        counts = range(1, min(_MAX_ELBOW_CLUSTERS, self._n_distinct_genes) + 1)
        # k-means++ is sequential, so a prefix of its centres initialises any smaller count.
        centres, _ = kmeans_plusplus(self._points, counts[-1], random_state=self.training.seed)
        inertias = np.array([self._fit_k_means(n, centres[:n]).inertia_ for n in counts])
        return counts[np.argmax(np.linspace(inertias[0], inertias[-1], len(counts)) - inertias)]


def select_second_pool(gcs: FloatArray, clusters: IntArray) -> BoolArray:
    """Return the mask of genes with at least their cluster's mean GCS.

    A cluster is dropped if its maximum GCS is over one standard deviation below the mean maximum.
    """
    sizes = np.bincount(clusters)
    maxima = np.zeros(len(sizes))
    np.maximum.at(maxima, clusters, gcs)
    # Rounding can make the mean of equal values exceed them.
    means = np.minimum(np.bincount(clusters, gcs) / sizes, maxima)
    threshold = min(maxima.mean() - maxima.std(ddof=1), maxima.max()) if len(maxima) > 1 else 0
    return (maxima >= threshold)[clusters] & (gcs >= means[clusters])
