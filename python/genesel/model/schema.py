"""Field types from which a model format is declared. Each encodes, decodes and validates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass
class Context:
    """The arrays of one file by member name, and the length of each named axis seen so far."""

    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    axis_lengths: dict[str, int] = field(default_factory=dict)

    def bind_shape(self, axes: tuple[str | int, ...], shape: tuple[int, ...]) -> bool:
        """Return whether `shape` fits `axes`. The first use of an axis name sets its length."""
        return len(axes) == len(shape) and all(
            length
            == (axis if isinstance(axis, int) else self.axis_lengths.setdefault(axis, length))
            for axis, length in zip(axes, shape, strict=True)
        )


class Field(ABC):
    """`path` is the dotted key of the value in `model.json`. Invalid values raise ValueError."""

    def encode(self, value: Any, path: str, context: Context) -> Any:
        return value

    @abstractmethod
    def decode(self, stored: Any, path: str, context: Context) -> Any: ...


def _require(is_valid: object, path: str) -> None:
    if not is_valid:
        raise ValueError(f"{path} is invalid")


@dataclass(frozen=True)
class Scalar(Field):
    value_type: type
    is_valid: Callable[[Any], object] = lambda value: True

    def decode(self, stored: Any, path: str, context: Context) -> Any:
        if self.value_type is float:
            _require(math.isfinite(stored := float(stored)), path)
        _require(isinstance(stored, self.value_type) and self.is_valid(stored), path)
        return stored


@dataclass(frozen=True)
class Sequence(Field):
    """A JSON list of scalars."""

    item: Field
    axis: str

    def encode(self, value: Any, path: str, context: Context) -> Any:
        return list(value)

    def decode(self, stored: Any, path: str, context: Context) -> Any:
        _require(context.bind_shape((self.axis,), (len(stored),)), path)
        return [self.item.decode(item, path, context) for item in stored]


class Names(Sequence):
    """Distinct strings."""

    def __init__(self, axis: str) -> None:
        super().__init__(Scalar(str), axis)

    def decode(self, stored: Any, path: str, context: Context) -> Any:
        _require((names := pd.Index(super().decode(stored, path, context))).is_unique, path)
        return names


@dataclass(frozen=True)
class Array(Field):
    """A `.npy` member. `kinds` are the allowed dtype kinds; floats must be finite."""

    kinds: str
    axes: tuple[str | int, ...]
    is_valid: Callable[[Any], Any] = lambda array: True

    def encode(self, value: Any, path: str, context: Context) -> Any:
        array = np.asarray(value)
        context.arrays[f"{path}.npy"] = np.array(array.tolist()) if array.dtype == object else array
        return {"array": f"{path}.npy"}

    def decode(self, stored: Any, path: str, context: Context) -> Any:
        array = context.arrays[stored["array"]]
        _require(
            array.dtype.kind in self.kinds and context.bind_shape(self.axes, array.shape), path
        )
        _require(array.dtype.kind != "f" or np.isfinite(array).all(), path)
        _require(np.all(self.is_valid(array)), path)
        return array[()]


class Columns(Array):
    """Indices into `target_axis`."""

    def __init__(self, axis: str, target_axis: str = "genes") -> None:
        super().__init__("i", (axis,))
        self.target_axis = target_axis

    def decode(self, stored: Any, path: str, context: Context) -> Any:
        columns = super().decode(stored, path, context).astype(np.int64)
        _require(((columns >= 0) & (columns < context.axis_lengths[self.target_axis])).all(), path)
        return columns


@dataclass(frozen=True)
class Nullable(Field):
    inner: Field

    def encode(self, value: Any, path: str, context: Context) -> Any:
        return None if value is None else self.inner.encode(value, path, context)

    def decode(self, stored: Any, path: str, context: Context) -> Any:
        return None if stored is None else self.inner.decode(stored, path, context)


@dataclass(frozen=True)
class Record(Field):
    """A JSON object. `fields` maps each stored key to an attribute path and its field type.

    `build` receives each decoded value under the last name of its attribute path.
    """

    build: Callable[..., Any]
    fields: Mapping[str, tuple[str, Field]]

    def encode(self, value: Any, path: str, context: Context) -> Any:
        return {
            key: field_type.encode(attrgetter(attribute)(value), f"{path}.{key}", context)
            for key, (attribute, field_type) in self.fields.items()
        }

    def decode(self, stored: Any, path: str, context: Context) -> Any:
        arguments = {
            attribute.rpartition(".")[2]: field_type.decode(stored[key], f"{path}.{key}", context)
            for key, (attribute, field_type) in self.fields.items()
        }
        return self.build(**arguments)


@dataclass(frozen=True)
class TaggedUnion(Field):
    """One of several records, each of which builds a class. `tag_key` stores which."""

    tag_key: str
    records: Mapping[str, Record]

    def encode(self, value: Any, path: str, context: Context) -> Any:
        tag = next(tag for tag, record in self.records.items() if record.build is type(value))
        return self.records[tag].encode(value, path, context) | {self.tag_key: tag}

    def decode(self, stored: Any, path: str, context: Context) -> Any:
        return self.records[stored[self.tag_key]].decode(stored, path, context)
