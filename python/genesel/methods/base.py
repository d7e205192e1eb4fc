"""The interface between the training pipeline and a gene selection method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from numpy.typing import NDArray

from genesel.data.outcomes import ClassOutcome, Outcome
from genesel.data.splits import N_INNER_FOLDS, assign_folds
from genesel.model.heads.base import Head
from genesel.utils.arrays import NO_INDICES, BoolArray, Float32Array, FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic
from genesel.utils.runtime import Runtime


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """The training samples of one fit, and the constraints on its panel."""

    X: Float32Array
    """Samples x genes in Fortran order, z-scored on these samples. No gene is constant."""
    outcome: ClassOutcome
    """Every class is present, perhaps with one sample."""
    spread: FloatArray
    """Each gene's standard deviation before z-scoring."""
    groups: IntArray | None = None
    include: IntArray = field(default_factory=NO_INDICES.copy)
    """Columns that every panel must contain. They count toward its size, and may be all columns."""
    n_genes: int | None = None
    """The largest panel size that will be requested, or None if the method selects the size."""
    seed: int = 0
    runtime: Runtime = field(default_factory=Runtime)
    batches: IntArray | None = None
    """If given, class differences are to be learnt within batches."""
    clinical: IntArray = field(default_factory=NO_INDICES.copy)
    """The columns that are clinical terms: the last of `X`, and the first of `include`."""
    portable_means: FloatArray | None = None
    """Each gene's mean before z-scoring, if the head must ignore a sample's offset and scale."""

    @property
    def min_panel_size(self) -> int:
        """The smallest valid panel: all of `include`, and at least one gene."""
        return max(len(self.include), len(self.clinical) + 1)

    @property
    def y(self) -> IntArray:
        return self.outcome.codes

    @property
    def n_classes(self) -> int:
        return len(self.outcome.classes)

    @cached_property
    def folds(self) -> IntArray:
        """The inner fold of each sample. In a very small cohort no sample may be held out."""
        return assign_folds(self.outcome.get_strata(), self.groups, N_INNER_FOLDS, self.seed)


@dataclass(frozen=True, eq=False)
class Selection:
    """A panel and its classifier."""

    genes: IntArray
    """Distinct columns of the training matrix, by decreasing importance. Never empty."""
    class_gene_mask: BoolArray
    """Classes x `genes`: the classes that each gene was selected for, at least one."""
    head: Head
    """Takes the columns `genes`, in that order."""
    notes: Sequence[Diagnostic] = ()


class Search(ABC):
    """A completed search, from which a panel of any size is cheap to select."""

    min_panel_size: int = 1
    """The smallest `n_genes` that `select` accepts, apart from the size of `include`."""

    @abstractmethod
    def select(self, n_genes: int | None) -> Selection:
        """Return the best panel of at most `n_genes` genes, or of the size that inner folds select.

        The result does not depend on earlier calls.
        """

    def get_diagnostics(self, gene_ids: NDArray[Any]) -> object | None:
        """Return the method's own record of the search, for plots. `gene_ids` names the columns."""
        return None


class Method(ABC):
    """A way to select a panel. `GenePanel` accepts any subclass."""

    outcome_types: ClassVar[tuple[type[Outcome], ...]] = (ClassOutcome,)
    supports_portable: ClassVar[bool] = False
    models_batches: ClassVar[bool] = False
    """If False, the method gets z-scores whose batch offsets are independent of the class."""

    @abstractmethod
    def search(self, training: SelectionProblem) -> Search: ...
