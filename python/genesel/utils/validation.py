"""Checks of scalar parameters and of the input size limits."""

from collections.abc import Collection
from numbers import Integral, Real

from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

MAX_SAMPLES = 20_000
MAX_GENES = 1_000_000
MAX_VALUES = 10**9
MAX_CLASSES = 200
# Gene searches run in single precision.
MAX_MAGNITUDE = 1e30


def check_size(n_samples: int, n_genes: int, source: str = "The matrix") -> None:
    for count, limit, noun in (
        (n_samples, MAX_SAMPLES, "samples"),
        (n_genes, MAX_GENES, "genes"),
        (n_samples * n_genes, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise InputError(
                f"{source} has {count:,} {noun}, and the limit is {limit:,}. Use a subset of it."
            )


def check_count(name: str, value: object, minimum: int = 1) -> int:
    """Return parameter `name` as an int, if `value` is an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(
            t"{Parameter(name)} must be an integer of at least {minimum}, not {value!r}."
        )
    return int(value)


def check_fraction(name: str, value: object) -> float:
    """Return parameter `name` as a float, if `value` lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(t"{Parameter(name)} must be between 0 and 1, not {value!r}.")
    return float(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return parameter `name`, if `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(t"{Parameter(name)} must be one of {', '.join(choices)}, not {value!r}.")
    return value
