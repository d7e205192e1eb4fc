"""Statistics of the training samples, used to detect input that differs from them."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from genesel.data.matrix import ExpressionMatrix
from genesel.data.scale import MAX_LOG_VALUE, detect_signal
from genesel.model.class_statistics import ClassStatistics
from genesel.preprocessing.normaliser import Normaliser
from genesel.preprocessing.scaler import Scaler
from genesel.utils.arrays import BoolArray, Float32Array, FloatArray, IntArray, subsample_evenly

CLASS_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
MAGNITUDE_MARGIN = 3.0
_MIN_GENES_FOR_CORRELATION = 100
_MAX_SQUARED_Z_SCORE = 25.0
_SKETCH_LENGTH = 16
_MAX_SKETCH_RMS_ERROR = 0.1
_FALSE_MATCH_RATE = 0.001


@dataclass(frozen=True, eq=False)
class InputProfile:
    """Training statistics of one set of genes."""

    scaler: Scaler
    magnitudes: FloatArray
    """Each gene's mean absolute value."""
    magnitude_range: FloatArray
    """The minimum and maximum magnitude of a training sample, relative to `magnitudes`."""
    max_distance: float
    min_correlation: float
    """The lower limit of a sample's correlation with the mean profile; -1 disables the check."""
    hashes: NDArray[np.uint64]
    sketches: Float32Array | None = None
    """A few sums of z-scores for each training sample, which rounding barely changes."""
    sketch_tolerance: float = 0.0

    @classmethod
    def fit(cls, normaliser: Normaliser, matrix: ExpressionMatrix, margin: float) -> InputProfile:
        """Profile the genes of `normaliser`. `margin` multiplies the distance limit."""
        scaler, n_samples = normaliser.scaler, matrix.n_samples
        values = matrix.get_values(None, scaler.columns)
        magnitudes = np.nan_to_num(np.abs(values), posinf=0).mean(axis=0, dtype=np.float64)
        ratios = _compute_magnitude_ratios(values, magnitudes)
        # Leave-one-out z-scores and means, in closed form.
        log_expression = normaliser.compute_log_expression(matrix)
        z_scores = scaler.compute_z_scores(log_expression)
        sketches, squares = _compute_sketches(z_scores), z_scores**2
        distances = _compute_distances(
            squares * n_samples / np.maximum(n_samples - 1 - squares, 1e-9)
        )
        means = (n_samples * scaler.means - log_expression) / (n_samples - 1)
        correlation = float(np.quantile(_compute_correlations(log_expression, means), 0.02))
        is_informative = correlation > 0.2 and len(magnitudes) >= _MIN_GENES_FOR_CORRELATION
        return cls(
            scaler,
            magnitudes,
            np.array([np.fmin.reduce(ratios, initial=1), np.fmax.reduce(ratios, initial=1)]),
            float(margin * np.quantile(distances, 0.98)),
            correlation / 2 if is_informative else -1.0,
            np.sort(_hash_rows(values)),
            sketches[np.argsort(sketches[:, 0])],
            _compute_sketch_tolerance(sketches),
        )

    def compute_magnitude_ratios(self, matrix: ExpressionMatrix) -> FloatArray:
        values = matrix.get_values(None, self.scaler.columns)
        return _compute_magnitude_ratios(values, self.magnitudes)

    def detect_scale_mismatch(
        self, matrix: ExpressionMatrix, scale: str, *, is_per_sample: bool
    ) -> BoolArray:
        """Mark the samples whose magnitude is outside the training range by `MAGNITUDE_MARGIN`."""
        values = matrix.get_values(None, self.scaler.columns)
        ratios = _compute_magnitude_ratios(values, self.magnitudes)
        is_low = ratios < self.magnitude_range[0] / MAGNITUDE_MARGIN
        is_high = ratios > self.magnitude_range[1] * MAGNITUDE_MARGIN
        is_in_log_range = np.fmax.reduce(values, axis=1) <= MAX_LOG_VALUE
        if scale == "counts":
            # A change of depth keeps the scale; logarithms or TPM values do not.
            is_low &= (values > np.floor(values)).any(axis=1) & (is_in_log_range | is_low.all())
            is_high[:] = False
        if is_per_sample:
            return is_low | is_high
        # Marker genes vary widely between samples, so every sample must be out of range.
        is_mismatch = is_high & ~is_in_log_range if scale == "log" else is_low | is_high
        return is_mismatch & is_mismatch.all()

    def detect_outliers(self, normaliser: Normaliser, matrix: ExpressionMatrix) -> BoolArray:
        """Mark the samples above `max_distance` or below `min_correlation`."""
        log_expression = replace(normaliser, scaler=self.scaler).compute_log_expression(matrix)
        is_missing = np.isnan(log_expression)
        squares = np.where(is_missing, np.nan, self.scaler.compute_z_scores(log_expression) ** 2)
        correlations = _compute_correlations(log_expression, self.scaler.means)
        is_uncorrelated = correlations < self.min_correlation
        is_uncorrelated &= (~is_missing).sum(axis=1) >= _MIN_GENES_FOR_CORRELATION
        return is_uncorrelated | (_compute_distances(squares) > self.max_distance)

    def replace_samples(
        self, normaliser: Normaliser, matrix: ExpressionMatrix, hashes: NDArray[np.uint64]
    ) -> InputProfile:
        """Return this profile with the rows of `matrix` and `hashes` as its training samples."""
        if not matrix.n_samples:
            return replace(self, hashes=hashes, sketches=None)
        new_hashes = _hash_rows(matrix.get_values(None, self.scaler.columns))
        sketches = _compute_sketches(replace(normaliser, scaler=self.scaler).transform(matrix))
        return replace(self, hashes=np.sort(np.append(hashes, new_hashes)), sketches=sketches)

    def match_training_samples(self, normaliser: Normaliser, matrix: ExpressionMatrix) -> BoolArray:
        is_match = np.isin(_hash_rows(matrix.get_values(None, self.scaler.columns)), self.hashes)
        if self.sketches is not None:
            sketches = _compute_sketches(replace(normaliser, scaler=self.scaler).transform(matrix))
            tree = KDTree(self.sketches)
            is_match |= np.isfinite(
                tree.query(sketches, distance_upper_bound=self.sketch_tolerance)[0]
            )
        return is_match


@dataclass(frozen=True, eq=False)
class TrainingProfiles:
    """What a final model stores of its training matrix. None of it affects a probability."""

    input_columns: IntArray
    """The column of each model gene in the training matrix, for input without gene names."""
    n_input_genes: int
    panel: InputProfile
    sentinel: InputProfile
    """Of genes spread over the whole matrix, which make the checks more sensitive if present."""
    is_non_negative: bool
    min_offset: float | None = None
    """The log2 size factor below which a sample is far shallower than the training samples."""
    min_detected_fraction: float = 0.0
    """The lower limit for the fraction of reference genes that a sample detects."""
    max_missing_fraction: float = 1.0
    """A sample with at least this fraction of its panel values missing is not scored."""
    class_quantiles: FloatArray | None = None
    """Classes x `CLASS_QUANTILES` x panel genes, of normalised log expression."""
    class_statistics: ClassStatistics | None = None


def measure_depth(
    normaliser: Normaliser, matrix: ExpressionMatrix
) -> tuple[FloatArray, FloatArray]:
    """Return each sample's log2 offset, and the fraction of reference genes that it detects."""
    baseline, scale = normaliser.baseline, normaliser.scale
    matrix = normaliser.mark_undetected_wells(matrix)
    offsets, _ = baseline.compute_lines(matrix, np.arange(matrix.n_samples), scale)
    columns = np.setdiff1d(baseline.columns, matrix.absent_columns)
    if not columns.size or baseline.is_scale_free:
        return offsets, np.ones(matrix.n_samples)
    return offsets, detect_signal(matrix.get_values(None, columns), scale).mean(axis=1)


def _compute_sketches(z_scores: FloatArray) -> Float32Array:
    """Sum every `_SKETCH_LENGTH`-th gene, scaled so that independent errors keep their variance."""
    parts = (z_scores[:, k::_SKETCH_LENGTH] for k in range(min(_SKETCH_LENGTH, z_scores.shape[1])))
    return np.column_stack([part.sum(axis=1) / np.sqrt(part.shape[1]) for part in parts]).astype(
        np.float32
    )


def _compute_sketch_tolerance(sketches: Float32Array) -> float:
    """In d dimensions, about f^d of new samples are within f nearest-neighbour distances."""
    dimension = sketches.shape[1]
    queries = sketches[subsample_evenly(np.arange(len(sketches)), 200)]
    neighbour_distance = np.median(KDTree(sketches).query(queries, [2])[0])
    factor = min(0.25, _FALSE_MATCH_RATE ** (1 / dimension))
    return float(min(_MAX_SKETCH_RMS_ERROR * np.sqrt(dimension), factor * neighbour_distance))


def _compute_magnitude_ratios(values: NDArray[Any], magnitudes: FloatArray) -> FloatArray:
    is_finite = np.isfinite(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(is_finite, np.abs(values), 0).sum(axis=1) / (is_finite @ magnitudes)


def _compute_distances(squares: FloatArray) -> FloatArray:
    """Return each row's mean squared z-score, clipped so that no gene dominates."""
    counts = np.maximum((~np.isnan(squares)).sum(axis=1), 1)
    return np.nansum(np.minimum(squares, _MAX_SQUARED_Z_SCORE), axis=1) / counts


def _compute_correlations(log_expression: FloatArray, means: FloatArray) -> FloatArray:
    """Return Pearson's r of each row with `means`, over the row's non-missing genes."""
    is_present = ~np.isnan(log_expression)
    counts = np.maximum(is_present.sum(axis=1, keepdims=True), 1)
    a, b = (np.where(is_present, values, 0) for values in (log_expression, means))
    a, b = (is_present * (values - values.sum(axis=1, keepdims=True) / counts) for values in (a, b))
    norms = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return ((a * b).sum(axis=1) / np.maximum(norms, 1e-300)).clip(-1, 1)


def _hash_rows(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash each row in single precision, so that the file format does not change the result."""
    rows = np.ascontiguousarray(np.nan_to_num(values.astype("<f4"), nan=-1e38) + np.float32(0))
    digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, "<u8")
