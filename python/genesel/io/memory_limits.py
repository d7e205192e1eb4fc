"""Rejection of oversized input before the operating system kills the process."""

from genesel.utils.errors import InputError
from genesel.utils.memory import get_available_bytes
from genesel.utils.validation import MAX_GENES, MAX_SAMPLES, MAX_VALUES, check_size

_MAX_UNPACKED_BYTES = 32 * MAX_VALUES
# Expression tables compress less than 50-fold. Small archives are exempt.
_MAX_COMPRESSION_RATIO = 200
_MIN_RATIO_CHECKED_BYTES = 256 << 20
_MIN_CHECKED_BYTES = 16 << 20
_RESERVED_BYTES = 200 << 20


class LimitError(InputError):
    """Input that is too large."""


def check_memory(n_bytes: int, source: str) -> None:
    """Raise unless this process can allocate `n_bytes` more."""
    if n_bytes > _MIN_CHECKED_BYTES and n_bytes + _RESERVED_BYTES > get_available_bytes():
        raise make_memory_error(source)


def make_memory_error(source: str) -> InputError:
    return LimitError(
        f"{source} is too large for the memory that is available. "
        "Use a subset of it, or a machine with more memory."
    )


def check_matrix_size(n_samples: int, n_genes: int, source: str) -> None:
    """Raise if the matrix exceeds the size limits, or two copies of it would not fit in memory."""
    check_size(n_samples, n_genes, source)
    check_memory(16 * n_samples * n_genes, source)


def check_table_size(n_rows: int, n_columns: int, source: str) -> None:
    """Raise if the table exceeds the size limits in both orientations."""
    shorter, longer = sorted((n_rows, n_columns))
    if shorter > MAX_SAMPLES or longer > MAX_GENES or shorter * longer > MAX_VALUES:
        raise LimitError(
            f"{source} has at least {n_rows:,} rows and {n_columns:,} columns, and the limits are "
            f"{MAX_SAMPLES:,} samples, {MAX_GENES:,} genes and {MAX_VALUES:,} values. "
            "Use a subset of it."
        )


def check_unpacked_size(n_bytes: int, packed_size: int | None, source: str) -> None:
    """Raise if `n_bytes` is too much to write to a temporary directory for one input."""
    limit = _MAX_UNPACKED_BYTES
    if packed_size is not None:
        limit = min(limit, max(_MIN_RATIO_CHECKED_BYTES, _MAX_COMPRESSION_RATIO * packed_size))
    if n_bytes > limit:
        raise LimitError(
            f"{source} unpacks to over {limit >> 20:,} MB, the limit for a file of its size. "
            "Unpack it, and name the expression files."
        )
