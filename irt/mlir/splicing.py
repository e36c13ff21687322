"""Keeps large constants out of MLIR when bytecode is read or written, for MLIR would copy each several times.

Bytecode holds all attributes in one table, where a constant is a code, a type and its raw elements. One element means
a splat. So a large constant can be swapped for a splat that no other constant equals, and back, in that table alone.
https://mlir.llvm.org/docs/BytecodeFormat/ has the layout.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from irt.ir import SMALL, Module, Shape, Weight, attribute_leaves
from irt.ir.mapped import Bytes, MappedWeight
from irt.mlir.attributes import Restore
from irt.mlir.elements import is_large, raw_bytes


class Blob(NamedTuple):
    """Bytes that are made only when their turn comes."""

    size: int
    chunks: Iterable[bytes | memoryview]


Splat: TypeAlias = tuple[Shape, bytes]
Piece: TypeAlias = bytes | memoryview | Blob

_STRINGS, _DIALECTS, _ENTRIES, _OFFSETS = range(4)
_RESOURCES, _RESOURCE_OFFSETS = 5, 6
_NEWEST_VERSION = 6
_CODES = {b"builtin": (18, 13), b"vhlo": (15, 20)}
"""How each dialect marks a dense constant and a ranked tensor type."""


def cut_weights(data: Bytes) -> tuple[bytes, Restore]:
    """The bytecode without its large constants, and what turns their stand-ins into views of `data`."""
    file = _Bytecode(data)
    taken = {(dense.shape, bytes(dense.elements)) for dense in file.constants if len(dense.elements) <= 16}
    places: dict[Splat, int] = {}
    markers: dict[_Dense, Piece] = {}
    # Deserializing an artifact folds the ops of other dialects, and must not fold a stand-in.
    may_fold = b"vhlo" in file.dialects and not {b"builtin", b"vhlo", b"sdy", b"chlo"}.issuperset(file.dialects)
    for dense in () if may_fold else file.constants:
        size = math.prod(dense.shape)
        if size > SMALL and len(dense.elements) in (2 * size, 4 * size, 8 * size):
            markers[dense] = marker = _fresh_marker(dense.shape, len(dense.elements) // int(size), taken)
            places[dense.shape, marker] = dense.offset

    def restore(weight: Weight) -> Weight:
        offset = places.get(_splat(weight)) if weight.splat is not None else None
        return weight if offset is None else MappedWeight(weight.type, data, offset)

    return b"".join(file.replacing(markers)), restore


class StandIns:
    """The splats that stand for the large weights of a module while MLIR writes it."""

    def __init__(self, module: Module) -> None:
        leaves = (leaf for op in module.body.walk() for leaf in attribute_leaves(op.attrs))
        self._taken = {_splat(leaf) for leaf in leaves if isinstance(leaf, Weight) and leaf.splat is not None}
        self.weights: dict[Splat, Weight] = {}

    def spell(self, weight: Weight) -> str | None:
        if not is_large(weight) or not 16 <= weight.type.dtype.bits <= 64:
            return None
        marker = _fresh_marker(weight.type.shape, weight.type.dtype.bits // 8, self._taken)
        self.weights[weight.type.shape, marker] = weight
        return f'dense<"0x{marker.hex()}">'

    def splice(self, bytecode: bytes) -> Iterable[bytes | memoryview]:
        file = _Bytecode(bytecode)
        splats = {dense: (dense.shape, bytes(dense.elements)) for dense in file.constants}
        if not self.weights.keys() <= set(splats.values()):
            raise AssertionError("this MLIR lays out constants in a way that irt does not know")
        held = {dense: self.weights[splat] for dense, splat in splats.items() if splat in self.weights}
        return file.replacing({dense: _raw(weight) for dense, weight in held.items()})


def _raw(weight: Weight) -> Blob:
    def chunks() -> Iterator[memoryview]:
        yield from (raw_bytes(block, weight.type.dtype) for block in weight.blocks())

    return Blob(weight.type.nbytes, chunks())


def replace_blobs(bytecode: bytes, blobs: Mapping[bytes, Blob]) -> Iterable[bytes | memoryview]:
    """Bytecode whose resources are all blobs of dialects, with `blobs` in the place of those that hold their keys."""
    if not blobs:
        return [bytecode]
    file, missing = _Bytecode(bytecode), set(blobs)
    offsets, resources = file.section(_RESOURCE_OFFSETS), file.section(_RESOURCES)
    table, body, position = [_varint(offsets.varint())], list[Piece](), 0
    while offsets.rest():
        dialect, count = offsets.varint(), offsets.varint()
        table += [_varint(dialect), _varint(count)]
        for _ in range(count):
            key, entry, kind = offsets.varint(), resources.part(offsets.varint()), bytes(offsets.take(1))
            alignment, size = entry.varint(), entry.varint()
            old = bytes(entry.data[entry.end - size : entry.end])
            new = blobs.get(old) or Blob(size, [old])
            head = _varint(alignment) + _varint(new.size)
            head += b"\xcb" * (-(position + len(head)) % alignment)
            table += [_varint(key), _varint(len(head) + new.size), kind]
            body += [head, new]
            position += len(head) + new.size
            missing.discard(old)
            # A section states no alignment if it happens to have the one that it needs.
            file.sections[_RESOURCES] = max(alignment, file.sections[_RESOURCES][0]), resources
    if missing:
        raise AssertionError("this MLIR lays out resources in a way that irt does not know")
    return file.with_sections({_RESOURCE_OFFSETS: [b"".join(table)], _RESOURCES: body})


def _splat(weight: Weight) -> Splat:
    assert weight.splat is not None
    return weight.type.shape, weight.splat.tobytes()


def _fresh_marker(shape: Shape, width: int, taken: set[Splat]) -> bytes:
    candidates = ((n % (1 << 8 * width)).to_bytes(width, "little") for n in range(len(taken), 2 * len(taken) + 1))
    marker = next(marker for marker in candidates if (shape, marker) not in taken)
    taken.add((shape, marker))
    return marker


def _varint(number: int) -> bytes:
    size = max(1, -(-number.bit_length() // 7))
    return ((number << 1 | 1) << size - 1).to_bytes(size, "little")


class _Cursor:
    def __init__(self, data: memoryview, start: int, end: int) -> None:
        self.data, self.position, self.end = data, start, end

    def take(self, size: int) -> memoryview:
        self.position += size
        if self.position > self.end:
            raise ValueError("past the end")
        return self.data[self.position - size : self.position]

    def part(self, size: int) -> _Cursor:
        self.take(size)
        return _Cursor(self.data, self.position - size, self.position)

    def rest(self) -> memoryview:
        return self.data[self.position : self.end]

    def varint(self) -> int:
        first = self.take(1)[0]
        if first & 1:
            return first >> 1
        if not first:
            return int.from_bytes(self.take(8), "little")
        size = (first & -first).bit_length()  # One more than its trailing zeros.
        return (int.from_bytes(self.take(size - 1), "little") << 8 | first) >> size


class _Entry(NamedTuple):
    """An attribute or type. `group` is what precedes its size in the table of offsets: a header, or nothing."""

    group: bytes
    dialect: bytes
    is_encoded: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class _Dense:
    """A constant: entry `index`, in which `head` precedes the size of `elements`, which lie at `offset` of the file."""

    index: int
    head: bytes
    shape: Shape
    offset: int
    elements: memoryview


class _Bytecode:
    """A file's sections, and the constants in it. Raises ValueError if it is damaged."""

    def __init__(self, data: Bytes) -> None:
        self.data = memoryview(data)
        self.constants: list[_Dense] = []
        self.dialects: list[bytes] = []
        cursor = _Cursor(self.data, 4, len(data))
        version = cursor.varint()
        while cursor.take(1)[0]:  # The producer's name.
            pass
        self.header = self.data[: cursor.position]
        self.sections: dict[int, tuple[int, _Cursor]] = {}
        while cursor.position < cursor.end:
            flagged, size = cursor.take(1)[0], cursor.varint()
            alignment = max(1, cursor.varint()) if flagged & 0x80 else 1
            cursor.take(-cursor.position % alignment)
            self.sections[flagged & 0x7F] = alignment, cursor.part(size)
        if 1 <= version <= _NEWEST_VERSION:
            try:
                self._find_constants()
            except LookupError:
                raise ValueError("no such section or entry") from None

    def section(self, id: int) -> _Cursor:
        whole = self.sections[id][1]
        return _Cursor(self.data, whole.position, whole.end)

    def _dialects(self) -> list[bytes]:
        cursor = self.section(_STRINGS)
        sizes = [cursor.varint() for _ in range(cursor.varint())]
        strings = [cursor.take(size) for size in reversed(sizes)]
        cursor, names = self.section(_DIALECTS), []
        for _ in range(cursor.varint()):
            index, has_version = divmod(cursor.varint(), 2)
            names.append(bytes(strings[index][:-1]))
            if has_version:
                cursor.take(1)
                cursor.take(cursor.varint())
        return names

    def _find_constants(self) -> None:
        self.dialects, offsets, body = self._dialects(), self.section(_OFFSETS), self.section(_ENTRIES)
        attributes, types = self.counts = offsets.varint(), offsets.varint()
        self.entries: list[_Entry] = []
        while len(self.entries) < attributes + types:
            dialect, count = offsets.varint(), offsets.varint()
            for i in range(count):
                size, is_encoded = divmod(offsets.varint(), 2)
                group = b"" if i else _varint(dialect) + _varint(count)
                part = body.part(size)
                self.entries.append(_Entry(group, self.dialects[dialect], is_encoded, part.position, part.end))
        for index, entry in enumerate(self.entries[:attributes]):
            if (dense := self._decode(entry, 0)) and (
                type := self._decode(self.entries[attributes + dense.varint()], 1)
            ):
                shape = tuple(type.varint() >> 1 for _ in range(type.varint()))
                head = bytes(self.data[entry.start : dense.position])
                if dense.varint() == len(dense.rest()):
                    self.constants.append(_Dense(index, head, shape, dense.position, dense.rest()))

    def _decode(self, entry: _Entry, kind: int) -> _Cursor | None:
        """What follows the code of `entry`, if that is the one in column `kind` of `_CODES`."""
        cursor = _Cursor(self.data, entry.start, entry.end)
        is_match = entry.is_encoded and entry.dialect in _CODES and cursor.varint() == _CODES[entry.dialect][kind]
        return cursor if is_match else None

    def replacing(self, elements: Mapping[_Dense, Piece]) -> Iterator[bytes | memoryview]:
        """The file, with other elements for some constants. A weight is read only when its turn comes."""
        sections: dict[int, list[Piece]] = {}
        if elements:
            entries: list[list[Piece]] = [[self.data[entry.start : entry.end]] for entry in self.entries]
            for dense, new in elements.items():
                entries[dense.index] = [dense.head + _varint(_size([new])), new]
            sizes = (old.group + _varint(_size(new) << 1 | old.is_encoded) for old, new in zip(self.entries, entries))
            sections[_OFFSETS] = [b"".join([*map(_varint, self.counts), *sizes])]
            sections[_ENTRIES] = list(itertools.chain.from_iterable(entries))
        return self.with_sections(sections)

    def with_sections(self, sections: Mapping[int, list[Piece]]) -> Iterator[bytes | memoryview]:
        yield self.header
        position = len(self.header)
        for id, (alignment, cursor) in self.sections.items():
            pieces = sections.get(id, [cursor.rest()])
            size = _size(pieces)
            head = (
                bytes([id]) + _varint(size)
                if alignment == 1
                else bytes([id | 0x80]) + _varint(size) + _varint(alignment)
            )
            head += b"\xcb" * (-(position + len(head)) % alignment)
            position += len(head) + size
            yield head
            for piece in pieces:
                yield from piece.chunks if isinstance(piece, Blob) else [piece]


def _size(pieces: Iterable[Piece]) -> int:
    return sum(piece.size if isinstance(piece, Blob) else len(piece) for piece in pieces)
