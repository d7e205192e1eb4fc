"""Gene lists from the supports of each class's elastic-net path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genesel.methods.base import SelectionProblem
from genesel.methods.elastic_net.paths import ElasticNetPath
from genesel.methods.svm.training import interleave_genes
from genesel.utils.arrays import IntArray


@dataclass(frozen=True, eq=False)
class ClassSupports:
    """One path per one-against-all target. Every gene list starts with `training.include`."""

    training: SelectionProblem
    paths: Sequence[ElasticNetPath]
    max_size: int
    """The support size that the paths were solved to, not counting included genes."""

    def get_genes(self, path: ElasticNetPath, size: int) -> IntArray:
        """Return the included genes, followed by at most `size` other genes from `path`."""
        include, support_size = self.training.include, size
        while True:
            other_genes = support = path.get_support(support_size)
            if len(include):
                other_genes = support[~np.isin(support, include)]
            if len(other_genes) >= size or len(support) < support_size:
                break
            support_size += size - len(other_genes)
        if len(include) + len(other_genes) < self.training.min_panel_size:
            # Every gene is uncorrelated with the class, so any of them serves.
            other_genes = np.zeros(1, np.int64)
        return np.concatenate([include, other_genes[:size]])

    def list_genes(self, size: int) -> list[IntArray]:
        return [self.get_genes(path, size) for path in self.paths]

    def allocate_genes(self, n_genes: int) -> list[IntArray]:
        """Return lists of at most `n_genes` distinct genes, which the classes take in turn."""
        size, n_missing = 0, n_genes - len(self.training.include)
        while True:
            size = min(size - (-n_missing // len(self.paths)), self.max_size)
            gene_lists = self.list_genes(size)
            panel = interleave_genes(gene_lists)[:n_genes]
            n_missing = n_genes - len(panel)
            if not n_missing or size == self.max_size:
                is_in_panel = np.zeros(self.training.X.shape[1], bool)
                is_in_panel[panel] = True
                return [genes[is_in_panel[genes]] for genes in gene_lists]
