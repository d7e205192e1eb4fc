"""Exact conversion of fit results to and from JSON values.

Every container is a list that starts with a tag. Decoding imports and calls nothing that the data
names: it only sets the fields of genesel's own dataclasses.
"""

import sys
from base64 import b64decode, b64encode
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from genesel.utils.diagnostics import Diagnostic


def encode_value(value: Any) -> Any:
    """Raise TypeError if `value` contains an unsupported type."""
    value_type = type(value)
    if value is None or value_type in (bool, int, float, str):
        return value
    if value_type is np.ndarray:
        if value.dtype.hasobject:
            return ["objects", value.shape, encode_value(value.ravel().tolist())]
        # The memory order affects the rounding of matrix products.
        order = "F" if value.flags.fnc else "C"
        content = b64encode(value.tobytes(order)).decode()
        return ["array", value.dtype.str, value.shape, order, content]
    if value_type in (list, tuple):
        tag, items = value_type.__name__, value
    elif value_type is dict:
        tag, items = "dict", [list(value), list(value.values())]
    elif value_type is Diagnostic:
        tag, items = "diagnostic", value.parts
    elif value is ...:
        tag, items = "ellipsis", []
    elif isinstance(value, np.generic):
        tag, items = "scalar", [np.asarray(value)]
    elif isinstance(value, pd.Index) and value.nlevels == 1:
        tag, items = "index", [value.to_numpy(), str(value.dtype), value.name]
    elif value_type is pd.DataFrame:
        tag, items = "table", [value.index, *(pd.Index(column) for _, column in value.items())]
    elif is_dataclass(value) and value_type.__module__.startswith("genesel."):
        state = (getattr(value, field.name) for field in fields(value))
        tag, items = "dataclass", [value_type.__module__, value_type.__name__, *state]
    else:
        raise TypeError(f"cannot encode {value_type.__name__}")
    return [tag, *map(encode_value, items)]


def decode_value(data: Any) -> Any:
    """Raise ValueError, TypeError or LookupError if `data` is not from `encode_value`."""
    match data:
        case ["array", dtype, shape, order, content]:
            return np.frombuffer(bytearray(b64decode(content)), dtype).reshape(shape, order=order)
        case ["objects", shape, items]:
            return np.fromiter(decode_value(items), object).reshape(shape)
        case [tag, *items]:
            return _build_container(tag, list(map(decode_value, items)))
    return data


def _build_container(tag: str, items: list[Any]) -> Any:
    match tag, items:
        case "list", _:
            return items
        case "tuple", _:
            return tuple(items)
        case "dict", [keys, values]:
            return dict(zip(keys, values, strict=True))
        case "diagnostic", _:
            diagnostic = Diagnostic("".join(map(str, items)))
            diagnostic.parts = tuple(items)
            return diagnostic
        case "ellipsis", []:
            return ...
        case "scalar", [array]:
            return array[()]
        case "index", [values, dtype, name]:
            return pd.Index(values, dtype, name=name)
        case "table", [index, *columns]:
            return pd.DataFrame({column.name: pd.Series(column, index) for column in columns})
        case "dataclass", [str(module), name, *state] if module.startswith("genesel."):
            value_type = vars(sys.modules[module])[name]
            instance = object.__new__(value_type)
            for field, value in zip(fields(value_type), state, strict=True):
                object.__setattr__(instance, field.name, value)
            return instance
    raise ValueError(f"unknown tag {tag!r}")
