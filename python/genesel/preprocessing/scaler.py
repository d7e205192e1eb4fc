"""Per-gene z-scores, learnt from training samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genesel import _core
from genesel.utils.arrays import Float32Array, FloatArray, IntArray, make_contiguous
from genesel.utils.errors import InputError
from genesel.utils.runtime import Runtime
from genesel.utils.validation import MAX_MAGNITUDE

# Above any real z-score, and small enough that no head overflows.
MAX_Z_SCORE = 1e6


@dataclass(frozen=True, eq=False)
class Scaler:
    """The mean and standard deviation of some columns of a matrix."""

    columns: IntArray
    means: FloatArray
    standard_deviations: FloatArray
    missing_z_scores: FloatArray | None = None
    """Each gene's z-score where its value is missing. By default 0, the training mean."""

    def select_genes(self, indices: IntArray) -> Scaler:
        arrays = (self.columns, self.means, self.standard_deviations, self.missing_z_scores)
        return Scaler(*(array if array is None else array[indices] for array in arrays))  # type: ignore[arg-type]

    def transform(self, values: NDArray[Any]) -> FloatArray:
        """Return the z-scores of `columns`, from a matrix with all of the original columns."""
        return self.compute_z_scores(values[:, self.columns])

    def invert(self, z_scores: FloatArray) -> FloatArray:
        return z_scores * self.standard_deviations + self.means

    def compute_z_scores(self, values: NDArray[Any]) -> FloatArray:
        """Return the z-scores of a matrix of only `columns`."""
        with np.errstate(over="ignore"):
            z_scores = (values - self.means) / self.standard_deviations
        fill = 0 if self.missing_z_scores is None else self.missing_z_scores
        np.copyto(z_scores, fill, where=np.isnan(z_scores))
        return z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=z_scores)


def standardise(values: NDArray[Any], runtime: Runtime) -> tuple[Scaler, Float32Array]:
    """Return the scaler and the z-scores of the non-constant genes."""
    if max(values.max(), -values.min()) > MAX_MAGNITUDE:
        raise InputError(f"X contains values beyond ±{MAX_MAGNITUDE:g}. Rescale it.")
    rows, columns = map(np.arange, values.shape)
    result = _core.standardise(make_contiguous(values), rows, columns, None, None, runtime)
    if not result.z_scores.size:
        raise InputError(f"No gene varies over the {len(values)} sample(s).")
    return Scaler(result.columns, result.means, result.standard_deviations), result.z_scores
