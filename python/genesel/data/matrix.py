"""The validated expression matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_consistent_length

from genesel.data.cohort import Cohort
from genesel.data.frames import convert_matrix_input, convert_to_pandas
from genesel.data.identifiers import clean_symbols
from genesel.data.scale import (
    detect_invalid_values,
    detect_scale,
    get_recorded_scale,
    sample_values,
)
from genesel.utils.arrays import (
    NO_INDICES,
    FloatArray,
    IntArray,
    make_contiguous,
    split_into_blocks,
)
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.validation import check_size


@dataclass(frozen=True, eq=False)
class ExpressionMatrix:
    """A samples x genes matrix. The genes of an array without names are x0, x1, ..."""

    values: NDArray[Any]
    """Contiguous floats, which the kernels read in place."""
    samples: pd.Index
    genes: pd.Index
    has_gene_names: bool = True
    format_scale: str | None = None
    """The scale that the file format implies, if any."""
    symbols: Mapping[str, str] = field(default_factory=dict)
    read_options: Mapping[str, Any] = field(default_factory=dict)
    """The reader's choices, which a model stores so that new files are read alike."""
    clinical: pd.DataFrame | None = None
    """Unparsed clinical variables, in sample order."""
    absent_columns: IntArray = field(default_factory=NO_INDICES.copy)
    """Genes that were not measured at all, as opposed to missing in some samples."""

    @classmethod
    def from_input(
        cls, X: ArrayLike | Cohort, *, annotation: Any = None, clinical: Any = None
    ) -> ExpressionMatrix:
        """Validate an array, sparse matrix, pandas or polars frame, AnnData or `Cohort`."""
        symbols = clean_symbols(annotation)
        if isinstance(X, Cohort):
            symbols = clean_symbols(X.symbols) | symbols
            X = X.X
        X = convert_matrix_input(X)
        frame = X if isinstance(X, pd.DataFrame) else None
        if frame is not None:
            check_size(*frame.shape)
            X = _convert_to_numbers(frame)
        values = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
        check_size(*values.shape)
        columns = pd.RangeIndex(values.shape[1]) if frame is None else frame.columns
        if isinstance(columns, pd.RangeIndex):
            genes, has_names = pd.Index([f"x{j}" for j in columns]), not _is_default_index(columns)
        else:
            genes, has_names = columns.astype(str), True
        if has_names and not genes.is_unique:
            raise InputError(
                f"Gene names repeat in X: {format_name_list(genes[genes.duplicated()].unique())}. "
                "Merge or rename them; read_expression does so for files."
            )
        samples = pd.RangeIndex(len(values)) if frame is None else frame.index.to_flat_index()
        attrs = {} if frame is None else frame.attrs
        scale, read_options = get_recorded_scale(attrs, values), attrs.get("read_options", {})
        matrix = cls(
            make_contiguous(values), samples, genes, has_names, scale, symbols, read_options
        )
        if clinical is None:
            return matrix
        table = matrix.align_to_samples(pd.DataFrame(convert_to_pandas(clinical)), "clinical")
        return replace(matrix, clinical=table.rename(columns=str).reset_index(drop=True))

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A Dask worker may receive `values` in an unaligned buffer."""
        vars(self).update(state, values=make_contiguous(state["values"]))

    @cached_property
    def cache(self) -> WeakKeyDictionary[Any, dict[Any, Any]]:
        """Results that an object derived from the values, kept for as long as that object lives."""
        return WeakKeyDictionary()

    @property
    def n_samples(self) -> int:
        return len(self.samples)

    @property
    def n_genes(self) -> int:
        return len(self.genes)

    @cached_property
    def incomplete_columns(self) -> IntArray:
        """The genes with a missing value."""
        with np.errstate(all="ignore"):
            return np.flatnonzero(np.isnan(self.values.sum(axis=0)))

    def get_values(self, rows: IntArray | None, columns: IntArray) -> NDArray[Any]:
        """Return a copy of `columns`, for `rows` or for all samples."""
        if rows is None:
            return self.values[:, columns]
        if self.values.flags.f_contiguous and 4 * len(rows) > self.n_samples:
            return self.values.T.take(columns, axis=0).take(rows, axis=1).T  # Faster than `ix_`.
        return self.values[np.ix_(rows, columns)]

    def sample_values(self, rows: IntArray) -> FloatArray:
        return sample_values(self.values, rows)

    def count_positive_values(self, rows: IntArray) -> IntArray:
        """Return for each gene the number of `rows` in which it is positive."""
        is_selected = np.isin(np.arange(self.n_samples), rows)
        return np.bitwise_count(self._positive_bits & np.packbits(is_selected)).sum(
            axis=1, dtype=int
        )

    @cached_property
    def _positive_bits(self) -> NDArray[np.uint8]:
        """Genes x packed samples, which all folds share."""
        blocks = split_into_blocks(np.arange(self.n_genes), self.n_samples)
        return np.vstack([np.packbits(self.values.T[b[0] : b[-1] + 1] > 0, axis=1) for b in blocks])

    def to_estimator_input(self, rows: IntArray | slice) -> Any:
        """Return `rows` in the user's form: a DataFrame if the genes have names, else an array."""
        values = self.values[rows]
        if not self.has_gene_names:
            return values
        return pd.DataFrame(values, columns=self.genes, copy=False)

    def resolve_scale(self, requested: str = "auto", rows: IntArray | None = None) -> str:
        """Return the requested scale, or that of the format, or that detected from `rows`."""
        if requested != "auto":
            return requested
        return self.format_scale or detect_scale(self.values, rows)

    def check_values(self, scale: str) -> None:
        """Raise for the first value that is invalid on `scale`."""
        extremes = np.array(
            [reduce(self.values, None) for reduce in (np.fmin.reduce, np.fmax.reduce)]
        )
        if scale != "ct" and not detect_invalid_values(extremes, scale).any():
            return
        if (is_invalid := detect_invalid_values(self.values, scale)).any():
            row, column = np.unravel_index(is_invalid.argmax(), is_invalid.shape)
            raise InputError(
                t"Gene {self.genes[column]!r} of sample {str(self.samples[row])!r} is "
                t"{self.values[row, column]:g}, which is invalid on the {scale} scale. "
                t"Correct it, or set {Parameter('scale')}."
            )

    def align_to_samples(self, column: Any, parameter_name: str) -> Any:
        """Return `column` in sample order, matched by name where both sides have names."""
        column = convert_to_pandas(column)
        is_indexed = isinstance(column, pd.Series | pd.DataFrame)
        if not is_indexed or (index := column.index.to_flat_index()).equals(self.samples):
            check_consistent_length(self.values, column)
            return column
        matches_by_name = index.is_unique and self.samples.isin(index).all()
        matches_by_position = len(index) == len(self.samples) and any(
            map(_is_default_index, (index, self.samples))
        )
        # Both are true if one side is numbered 0, 1, ... and the other permutes those numbers.
        if matches_by_name != matches_by_position:
            return column.iloc[index.get_indexer(self.samples)] if matches_by_name else column
        raise InputError(
            f"The index of {parameter_name} ({format_name_list(column.index, 3)}) does not match "
            f"the samples of X ({format_name_list(self.samples, 3)}). Pass an array to pair them "
            "by position."
        )


def _is_default_index(index: pd.Index) -> bool:
    return bool(index.equals(pd.RangeIndex(len(index))))


def _convert_to_numbers(frame: pd.DataFrame) -> NDArray[Any]:
    values = frame.to_numpy()
    if values.dtype.kind in "fiuc":
        return values
    try:
        return frame.to_numpy(dtype=np.float64, na_value=np.nan)
    except TypeError, ValueError:
        names = format_name_list(frame.select_dtypes(exclude=["number", "bool"]).columns)
        raise InputError(f"X has non-numeric columns: {names}.") from None
