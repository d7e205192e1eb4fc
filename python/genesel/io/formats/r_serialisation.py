"""A parser of R's XDR serialisation ("R Internals", section 1.8) that never evaluates anything.

The Python libraries for this format stop at raw vectors, environments or byte code, all of which
occur in Bioconductor objects. Here code is skipped, and numeric vectors are views of the input.
"""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from genesel.io.memory_limits import check_memory
from genesel.io.text.decoding import detect_encoding

INTEGER_NA = -(2**31)

_SYMBOL, _PAIRLIST, _ENVIRONMENT, _CALL, _CHARACTERS, _LOGICAL = 1, 2, 4, 6, 9, 10
_STRINGS, _BYTE_CODE, _POINTER, _WEAK_REFERENCE, _S4 = 16, 21, 22, 23, 25
_ALTREP, _SHARED_CALL, _SHARED_CALL_DEFINITION, _REFERENCE = 238, 243, 244, 255
_PAIRS = {_PAIRLIST, 3, 5, _CALL, 17}  # also closures, promises and dots
_CALLS = {_PAIRLIST, _CALL, 239, 240}  # in byte code; the last two have attributes
_PRIMITIVES = {7, 8}
_LISTS = {19, 20}
_NAMED_ENVIRONMENTS = {247, 248, 249}
_SINGLETONS = {241, 242, 250, 251, 252, 253, 254}  # NULL, the global environment and the like
_DTYPES = {_LOGICAL: ">i4", 13: ">i4", 14: ">f8", 15: ">c16", 24: "V1"}
_HAS_ATTRIBUTES, _HAS_TAG, _IS_LATIN_1, _IS_UTF_8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_unpack_integer = struct.Struct(">i").unpack_from
_unpack_string_header = struct.Struct(">ii").unpack_from


@dataclass(slots=True, eq=False)
class RObject:
    """`value` is an array for an atomic vector (of objects for strings, with None for NA), a list
    for a list, a dict for a pairlist or an environment, a str for a symbol, and otherwise None.
    """

    value: Any = None
    attributes: dict[str, RObject] = field(default_factory=dict)
    is_logical: bool = False


def parse_r_data(content: bytes, source: str) -> RObject:
    """Return the object of an .rds file, or the pairlist of the objects of an .rda file."""
    parser = _Parser(content, content.index(b"X\n") + 2, source)
    version, _, _ = parser.read_array(">i4", 3)
    if version == 3:
        parser.read_array("V1", parser.read_integer())  # the name of the native encoding
    return parser.read_object()


class _Parser:
    def __init__(self, content: bytes, offset: int, source: str) -> None:
        self.content, self.offset, self.source = content, offset, source
        self.references: list[RObject] = []

    def read_integer(self) -> int:
        self.offset += 4
        return _unpack_integer(self.content, self.offset - 4)[0]

    def read_length(self) -> int:
        length = self.read_integer()
        if length == -1:
            length = int(self.read_array(">i8", 1)[0])
        if not 0 <= length <= len(self.content) - self.offset:
            raise ValueError("it is truncated or corrupt")
        return length

    def read_array(self, dtype: str, length: int) -> np.ndarray:
        array = np.frombuffer(self.content, dtype, length, self.offset)
        self.offset += array.nbytes
        return array

    def read_strings(self, count: int) -> np.ndarray:
        check_memory(70 * count, self.source)
        content, offset = self.content, self.offset
        strings: list[Any] = []
        undeclared = []
        for i in range(count):
            flags, length = _unpack_string_header(content, offset)
            offset += 8
            if length < 0:
                strings.append(None)
                continue
            data = content[offset : (offset := offset + length)]
            if data.isascii() or flags & _IS_UTF_8:
                strings.append(data.decode())
            elif flags & _IS_LATIN_1:
                strings.append(data.decode("latin-1"))
            else:
                strings.append(data)
                undeclared.append(i)
        if undeclared:
            encoding = detect_encoding(b"\n".join(strings[i] for i in undeclared), self.source)
            for i in undeclared:
                strings[i] = strings[i].decode(encoding)
        self.offset = offset
        return np.array(strings, object)

    def read_object(self, flags: int | None = None) -> RObject:
        flags = self.read_integer() if flags is None else flags
        kind = flags & 0xFF
        if kind == _REFERENCE:
            return self.references[(flags >> 8 or self.read_integer()) - 1]
        if kind in _PAIRS:
            return self._read_pairs(flags)
        if kind == _ALTREP:
            return self._read_compact_vector()
        result = RObject(is_logical=kind == _LOGICAL)
        if kind in (_SYMBOL, _ENVIRONMENT, _POINTER, _WEAK_REFERENCE, *_NAMED_ENVIRONMENTS):
            self.references.append(result)
        if kind in _DTYPES:
            result.value = self.read_array(_DTYPES[kind], self.read_length())
        elif kind == _STRINGS:
            result.value = self.read_strings(self.read_length())
        elif kind in _LISTS:
            result.value = [self.read_object() for _ in range(self.read_length())]
        elif kind == _SYMBOL:
            result.value = self.read_strings(1)[0]
        elif kind == _ENVIRONMENT:
            self.read_integer()  # whether it is locked
            _, frame, hash_table, _ = (self.read_object() for _ in range(4))
            buckets = [frame, *(hash_table.value or ())]
            result.value = {k: v for bucket in buckets for k, v in (bucket.value or {}).items()}
        elif kind in _NAMED_ENVIRONMENTS:
            self.read_integer()
            self.read_strings(self.read_length())
        elif kind in (_CHARACTERS, *_PRIMITIVES):
            self.read_array("V1", max(self.read_integer(), 0))
        elif kind == _POINTER:
            self.read_object(), self.read_object()
        elif kind == _BYTE_CODE:
            self.read_integer()  # the number of shared calls
            self._skip_byte_code()
        elif kind not in (_S4, _WEAK_REFERENCE, *_SINGLETONS):
            raise ValueError(f"it has an object of the unknown type {kind}")
        if flags & _HAS_ATTRIBUTES:
            result.attributes = self.read_object().value or {}
        return result

    def _read_pairs(self, flags: int) -> RObject:
        """Read a linked list in a loop, since it may be longer than the recursion limit."""
        is_data = flags & 0xFF == _PAIRLIST
        items: dict[str, RObject] = {}
        while flags & 0xFF in _PAIRS:
            if flags & _HAS_ATTRIBUTES:
                self.read_object()
            tag = self.read_object().value if flags & _HAS_TAG else None
            items[tag if isinstance(tag, str) else str(len(items))] = self.read_object()
            flags = self.read_integer()
        self.read_object(flags)
        return RObject(items if is_data else None)

    def _read_compact_vector(self) -> RObject:
        """Expand one of base R's alternative representations. Others become NULL."""
        description, state, attributes = (self.read_object() for _ in range(3))
        name = description.value["0"].value
        result = RObject(attributes=attributes.value or {})
        if name in ("compact_intseq", "compact_realseq"):
            length, start, step = state.value
            check_memory(16 * int(length), self.source)
            result.value = start + step * np.arange(int(length))
            if name == "compact_intseq":
                result.value = result.value.astype(np.int32)
        elif name == "deferred_string":
            numbers = state.value["0"].value.tolist()
            strings = [None if x != x or x == INTEGER_NA else f"{x:.15g}" for x in numbers]
            result.value = np.array(strings, object)
        elif name.startswith("wrap_"):
            wrapped = state.value["0" if isinstance(state.value, dict) else 0]
            result.value, result.is_logical = wrapped.value, wrapped.is_logical
        return result

    def _skip_byte_code(self) -> None:
        self.read_object()  # the instructions
        for _ in range(self.read_length()):
            if (kind := self.read_integer()) == _BYTE_CODE:
                self._skip_byte_code()
            else:
                self._skip_constant(kind)

    def _skip_constant(self, kind: int) -> None:
        while kind in _CALLS or kind == _SHARED_CALL_DEFINITION:
            if kind == _SHARED_CALL_DEFINITION:
                _, kind = self.read_integer(), self.read_integer()
            if kind not in (_PAIRLIST, _CALL):
                self.read_object()  # the attributes
            self.read_object()  # the tag
            self._skip_constant(self.read_integer())
            kind = self.read_integer()
        if kind == _SHARED_CALL:
            self.read_integer()
        else:
            self.read_object()
