"""What each sample is normalised against. A baseline never reads another sample."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genesel import _core
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.scale import detect_signal
from genesel.preprocessing import depth
from genesel.preprocessing.statistics import (
    compute_log2,
    compute_row_means,
    compute_row_medians,
    compute_stratum_means,
)
from genesel.utils.arrays import (
    NO_INDICES,
    BoolArray,
    FloatArray,
    IntArray,
    split_into_blocks,
    subsample_evenly,
)
from genesel.utils.runtime import Runtime

_MAX_COUNT_REFERENCE_GENES = 5_000
_MAX_REFERENCE_GENES = 2_000
_MIN_PRESENT_REFERENCE_GENES = 50
_MAX_RELATIVE_CLASS_EFFECT = 4.0
_MIN_MEDIAN_LOG_COUNT = 2.0
_CACHE_BLOCK_VALUES = 100_000
_MAX_EXAMINED_GENES = 6_000

type Lines = tuple[FloatArray, FloatArray]


class KernelInput(NamedTuple):
    """The arguments from which the kernels compute log expression."""

    values: NDArray[Any]
    rows: IntArray
    transform: tuple[str, float, FloatArray, FloatArray] | None


@dataclass(frozen=True, eq=False)
class Baseline:
    """No normalisation: samples are taken as comparable."""

    columns: IntArray
    """The reference genes."""
    means: FloatArray
    """Their mean log2 values in training."""

    name: ClassVar = "none"
    is_gene_list: ClassVar = False
    """Whether `columns` are few enough to be measured beside the panel."""
    is_scale_free: ClassVar = False
    """Whether the result is invariant to any increasing transform of a sample."""
    is_portable: ClassVar = False
    """Whether samples keep their offsets, for the head to remove."""

    @classmethod
    def from_columns(
        cls, matrix: ExpressionMatrix, rows: IntArray, scale: str, columns: IntArray = NO_INDICES
    ) -> Self:
        logs = compute_log2(matrix.get_values(rows, columns), scale)
        return cls(columns, np.nan_to_num(compute_row_means(logs.T)))

    @property
    def min_present_count(self) -> float:
        """The number of `columns` below which the baseline would measure something else."""
        return len(self.columns)

    @property
    def aligns_platforms(self) -> bool:
        """Whether a sample may have any level, spread and scale."""
        return False

    def list_candidates(self, n_genes: int, include: IntArray) -> IntArray:
        """Return the columns that may enter a panel."""
        return np.arange(n_genes)

    def compute_lines(self, matrix: ExpressionMatrix, rows: IntArray, scale: str) -> Lines:
        """Return each sample's log2 offset and slope. The offset is NaN if it is undefined."""
        if not len(self.columns) or self.is_scale_free:
            return np.zeros(len(rows)), np.ones(len(rows))
        cache, key = matrix.cache.setdefault(self, {}), (scale, rows.tobytes())
        if key not in cache:
            cache[key] = self._fit_lines(matrix, rows, scale)
        return cache[key]

    def _fit_lines(self, matrix: ExpressionMatrix, rows: IntArray, scale: str) -> Lines:
        log_ratios = (
            compute_log2(matrix.get_values(block, self.columns), scale) - self.means
            for block in split_into_blocks(rows, len(self.columns), _CACHE_BLOCK_VALUES)
        )
        return np.concatenate([self._average(block) for block in log_ratios]), np.ones(len(rows))

    _average = staticmethod(compute_row_means)

    def build_kernel_input(
        self, matrix: ExpressionMatrix, rows: IntArray, scale: str, transform_parameter: float
    ) -> KernelInput:
        offsets, slopes = self.compute_lines(matrix, rows, scale)
        transform = (scale, transform_parameter, np.nan_to_num(offsets), slopes)
        return KernelInput(matrix.values, rows, transform)

    def describe(self) -> str:
        return "samples were not normalised"

    def describe_required_genes(self) -> str:
        return "The model needs only its panel."


class ReferenceBaseline(Baseline):
    """The mean log ratio to a few reference genes, as in qPCR."""

    name = "reference"
    is_gene_list = True

    def list_candidates(self, n_genes: int, include: IntArray) -> IntArray:
        return np.delete(np.arange(n_genes), np.setdiff1d(self.columns, include))

    def describe(self) -> str:
        return f"each sample was normalised on {len(self.columns):,} reference genes"

    def describe_required_genes(self) -> str:
        return f"The model needs only its panel and {len(self.columns)} reference genes."


class SizeFactorBaseline(Baseline):
    """The median log ratio to many genes, as in DESeq2. Format-1 models of counts have this."""

    name = "transcriptome"
    _average = staticmethod(compute_row_medians)

    @property
    def min_present_count(self) -> float:
        return 0.9 * len(self.columns)

    def describe(self) -> str:
        return f"each sample was normalised by its median ratio to {len(self.columns):,} genes"

    def describe_required_genes(self) -> str:
        count = len(self.columns)
        return f"The model needs the whole transcriptome: it normalises on {count:,} genes."


@dataclass(frozen=True, eq=False)
class TranscriptomeBaseline(SizeFactorBaseline):
    """A line against the mean profile of many genes. Counts and cycles have a known slope of 1."""

    variances: FloatArray
    """Each reference gene's variance in training, after removing the samples' levels."""

    @classmethod
    def fit(
        cls, matrix: ExpressionMatrix, samples: SampleSet, scale: str, is_candidate: BoolArray
    ) -> Self:
        """Use the widely detected genes, apart from strong class markers."""
        columns, max_genes = np.flatnonzero(is_candidate), _MAX_COUNT_REFERENCE_GENES
        if scale == "counts":
            counts, has_reads = matrix.count_positive_values(samples.rows)[columns], True
        else:
            columns, max_genes = (
                subsample_evenly(columns, _MAX_EXAMINED_GENES),
                _MAX_REFERENCE_GENES,
            )
            values = matrix.get_values(samples.rows, columns)
            counts = detect_signal(values, scale).sum(axis=0)
            has_reads = scale != "ct" and depth.has_read_floor(values)
        min_count = np.sort(counts)[-min(100, (len(counts) + 1) // 2)]
        if scale != "counts":
            min_count = min(min_count, 0.9 * len(samples))
        columns = subsample_evenly(columns[counts >= max(min_count, 1)], max_genes)
        logs = compute_log2(matrix.get_values(samples.rows, columns), scale)
        if scale != "counts" and len(columns):
            is_marker = _detect_markers(logs, samples.outcome.get_strata())
            columns, logs = columns[~is_marker], logs[:, ~is_marker]
        if len(columns) and has_reads:
            log_reads = logs
            if scale != "counts":
                reads = depth.estimate_read_values(matrix.values, samples.rows)
                log_reads = logs - (np.log2(reads) if scale == "linear" else reads)[:, None]
            kept = depth.select_deep_genes(log_reads, samples.outcome.get_strata())
            columns, logs = columns[kept], logs[:, kept]
        means = compute_row_means(logs.T)
        logs -= means
        logs -= compute_row_means(logs)[:, None]
        return cls(columns, means, compute_row_means(logs.T**2))

    @property
    def min_present_count(self) -> float:
        return min(_MIN_PRESENT_REFERENCE_GENES, len(self.columns) / 2)

    @property
    def aligns_platforms(self) -> bool:
        return True

    def uses_totals(self, scale: str) -> bool:
        """Whether reads are so few that a median of non-zero counts would barely follow depth."""
        return scale == "counts" and bool(np.median(self.means) < _MIN_MEDIAN_LOG_COUNT)

    def _fit_lines(self, matrix: ExpressionMatrix, rows: IntArray, scale: str) -> Lines:
        if self.uses_totals(scale):
            values = matrix.get_values(rows, self.columns)
            totals = np.nansum(values, axis=1, dtype=np.float64)
            expected = ~np.isnan(values) @ np.exp2(self.means)
            return compute_log2(totals, scale) - compute_log2(expected, scale), np.ones(len(rows))
        if scale in ("counts", "ct"):
            return super()._fit_lines(matrix, rows, scale)
        profile = self.means, self.variances
        lines = _core.fit_sample_lines(
            matrix.values, rows, self.columns, scale == "linear", *profile, Runtime()
        )
        return lines.offsets, lines.slopes

    def describe(self) -> str:
        return f"each sample was normalised against the mean of {len(self.columns):,} genes"

    def describe_required_genes(self) -> str:
        return (
            f"The model needs its panel and at least {np.ceil(self.min_present_count):.0f} of the "
            f"{len(self.columns):,} genes that it normalises on."
        )


class PortableBaseline(Baseline):
    """Plain logarithms, for a head that removes each sample's offset and scale itself."""

    name = "portable"
    is_portable = True

    @property
    def aligns_platforms(self) -> bool:
        return True

    def build_kernel_input(
        self, matrix: ExpressionMatrix, rows: IntArray, scale: str, transform_parameter: float
    ) -> KernelInput:
        # The linear transform approaches a logarithm much faster than log2(count + 1).
        scale = "linear" if scale == "counts" else scale
        return super().build_kernel_input(matrix, rows, scale, transform_parameter)

    def describe(self) -> str:
        return "each sample's offset and scale were removed within the panel"


class RankBaseline(Baseline):
    """Each value becomes the fraction of `columns` that are lower in the same sample."""

    name = "rank"
    is_scale_free = True

    @classmethod
    def fit(cls, matrix: ExpressionMatrix, rows: IntArray, is_candidate: BoolArray) -> Self:
        """Use the genes that exceed their sample's minimum in a tenth of the samples."""
        minima = np.fmin.reduce(matrix.values, axis=1, keepdims=True)
        columns = np.flatnonzero(
            ((matrix.values > minima)[rows].mean(axis=0) >= 0.1) & is_candidate
        )
        return cls(columns, np.zeros(len(columns)))

    @property
    def min_present_count(self) -> float:
        return len(self.columns) / 2

    def list_candidates(self, n_genes: int, include: IntArray) -> IntArray:
        return self.columns

    def build_kernel_input(
        self, matrix: ExpressionMatrix, rows: IntArray, scale: str, transform_parameter: float
    ) -> KernelInput:
        from scipy.stats import rankdata

        ranks = np.full((len(rows), matrix.n_genes), np.nan, np.float32)
        for block in split_into_blocks(np.arange(len(rows)), len(self.columns)):
            values = matrix.get_values(rows[block], self.columns)
            counts = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
            lower_counts = rankdata(values, "min", axis=1, nan_policy="omit") - 1
            ranks[np.ix_(block, self.columns)] = lower_counts / counts
        return KernelInput(ranks, np.arange(len(rows)), None)

    def describe(self) -> str:
        return (
            f"values were replaced by their ranks among {len(self.columns):,} genes of the sample"
        )

    def describe_required_genes(self) -> str:
        return f"The model needs the whole transcriptome: it ranks {len(self.columns):,} genes."


def _detect_markers(logs: FloatArray, strata: IntArray) -> BoolArray:
    """Mark the genes whose class effect is an outlier among the genes."""
    means = compute_stratum_means(logs, strata)
    effects = np.nan_to_num(means - compute_row_means(means.T))
    sizes = np.linalg.norm(effects - np.median(effects, axis=1, keepdims=True), axis=0)
    return sizes > _MAX_RELATIVE_CLASS_EFFECT * np.median(sizes)
