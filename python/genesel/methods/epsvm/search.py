"""The search of EPSVM: elastic-net supports of one size for all classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genesel.data.splits import iterate_splits
from genesel.methods.elastic_net.paths import fit_paths
from genesel.methods.elastic_net.supports import ClassSupports
from genesel.methods.svm.search import CandidatePanel, SvmSearch
from genesel.methods.svm.tuning import encode_one_against_all
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError

DEFAULT_L1_RATIO = 0.1
# The solver's time grows with the cube of the support size.
MAX_SUPPORT_SIZE = 640
# Without n_genes, the supports are large enough to fill a panel of this size.
_DEFAULT_PANEL_SIZE = 160
_MIN_DEFAULT_SUPPORT_SIZE = 3


@dataclass(frozen=True, eq=False)
class PathDiagnostics:
    """One entry per candidate gene set."""

    candidate_class: IntArray
    candidate_size: IntArray
    candidate_error: FloatArray
    candidate_cost: FloatArray


class _SolvedPaths(NamedTuple):
    supports: ClassSupports
    fold_supports: list[ClassSupports]
    notes: list[Diagnostic]


@dataclass(eq=False)
class PathSearch(SvmSearch):
    """Panels that are the union of one support for each one-against-all SVM."""

    l1_ratio: float

    penalty_per_doubling = 0.01

    def __post_init__(self) -> None:
        training = self.training
        self.n_svms = len(encode_one_against_all(training.y))
        self.class_codes = np.arange(training.n_classes)[-self.n_svms :]
        if not len(training.include) and not self.shares_genes:
            self.min_panel_size = min(self.n_svms, training.X.shape[1])
        self._check_panel_size(training.n_genes)
        self._paths_by_size: dict[int, _SolvedPaths] = {}

    def _check_panel_size(self, n_genes: int | None) -> None:
        if n_genes is not None and n_genes < self.min_panel_size:
            raise InputError(
                t"EPSVM requires one gene per class, so {Parameter('n_genes')} must be at least "
                t"{self.min_panel_size}, not {n_genes}. Increase it, or use "
                t"{Parameter('method', 'epsvm-shared')}."
            )

    def _compute_support_size(self, n_genes: int) -> int:
        """Return the support size that fills a panel, even if half of the genes are duplicates."""
        return min(n_genes, -(-2 * n_genes // self.n_svms), MAX_SUPPORT_SIZE)

    @cached_property
    def _max_support_size(self) -> int:
        size = self._compute_support_size(self.training.n_genes or _DEFAULT_PANEL_SIZE)
        return max(size, _MIN_DEFAULT_SUPPORT_SIZE)

    def _list_fold_rows(self) -> list[IntArray]:
        return [rows for rows, _ in iterate_splits(self.training.folds)]

    def _solve_paths(self, min_support_size: int = 0) -> _SolvedPaths:
        training, size = self.training, max(min_support_size, self._max_support_size)
        if size not in self._paths_by_size:
            paths, notes = fit_paths(
                training.X,
                encode_one_against_all(training.y),
                [np.arange(len(training.y)), *self._list_fold_rows()],
                training.runtime,
                self.l1_ratio,
                max_genes=len(training.include) + size,
            )
            supports, *fold_supports = (
                ClassSupports(training, class_paths, size)
                for class_paths in zip(*paths, strict=True)
            )
            self._paths_by_size[size] = _SolvedPaths(supports, fold_supports or [supports], notes)
        return self._paths_by_size[size]

    def build_panel(self, n_genes: int) -> CandidatePanel:
        self._check_panel_size(n_genes)
        n_genes = max(n_genes, self.training.min_panel_size)
        supports, fold_supports, notes = self._solve_paths(self._compute_support_size(n_genes))
        fold_gene_lists = [fold.allocate_genes(n_genes) for fold in fold_supports]
        return CandidatePanel(supports.allocate_genes(n_genes), fold_gene_lists, notes)

    def _list_candidate_panels(self) -> list[CandidatePanel]:
        supports, fold_supports, notes = self._solve_paths()
        sizes = [
            supports.max_size >> shift for shift in reversed(range(supports.max_size.bit_length()))
        ]
        if len(self.training.include) == self.training.min_panel_size:
            sizes.insert(0, 0)
        return [
            CandidatePanel(
                supports.list_genes(size), [fold.list_genes(size) for fold in fold_supports], notes
            )
            for size in sizes
        ]

    def get_diagnostics(self, gene_ids: NDArray[Any]) -> PathDiagnostics:
        panels, results, brier_scores = zip(*self.scored_panels, strict=True)
        return PathDiagnostics(
            candidate_class=np.tile(self.class_codes, len(panels)),
            candidate_size=np.array([len(genes) for p in panels for genes in p.gene_lists]),
            candidate_error=np.array([result.error for svms in results for result in svms]),
            candidate_cost=np.repeat(brier_scores, self.n_svms),
        )
