"""The sections of a bytecode file, as far as it takes to find its constants and resources, and to replace them.

https://mlir.llvm.org/docs/BytecodeFormat/ has the layout.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from irt.ir import Shape
from irt.ir.mapped import Bytes


class Blob(NamedTuple):
    """Bytes that are made only when their turn comes."""

    size: int
    chunks: Iterable[bytes | memoryview]


Piece: TypeAlias = bytes | memoryview | Blob

_STRINGS, _DIALECTS, _ENTRIES, _OFFSETS = range(4)
_RESOURCES, _RESOURCE_OFFSETS = 5, 6
_IS_ALIGNED = 0x80
"""The bit of a section's number which says that an alignment follows its size."""
_NEWEST_VERSION = 6
_DENSE_CODES, _TENSOR_CODES = {b"builtin": 18, b"vhlo": 15}, {b"builtin": 13, b"vhlo": 20}
"""How each dialect marks a dense constant, and a ranked tensor type."""
_PADDING = b"\xcb"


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
class Dense:
    """A constant: entry `index`, in which `head` precedes the size of `elements`, which lie at `offset` of the file."""

    index: int
    head: bytes
    shape: Shape
    offset: int
    elements: memoryview


class Bytecode:
    """A file's sections, and the constants in it. Raises ValueError if it is damaged."""

    def __init__(self, data: Bytes) -> None:
        self.data = memoryview(data)
        self.constants: list[Dense] = []
        self.dialects: list[bytes] = []
        cursor = _Cursor(self.data, 4, len(data))
        version = cursor.varint()
        while cursor.take(1)[0]:  # The producer's name.
            pass
        self.header = self.data[: cursor.position]
        self.sections: dict[int, tuple[int, _Cursor]] = {}
        while cursor.position < cursor.end:
            flagged, size = cursor.take(1)[0], cursor.varint()
            alignment = max(1, cursor.varint()) if flagged & _IS_ALIGNED else 1
            cursor.take(-cursor.position % alignment)
            self.sections[flagged & ~_IS_ALIGNED] = alignment, cursor.part(size)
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
            dense = self._after_code(entry, _DENSE_CODES)
            type = dense and self._after_code(self.entries[attributes + dense.varint()], _TENSOR_CODES)
            if dense and type:
                shape = tuple(type.varint() >> 1 for _ in range(type.varint()))
                head = bytes(self.data[entry.start : dense.position])
                if dense.varint() == len(dense.rest()):
                    self.constants.append(Dense(index, head, shape, dense.position, dense.rest()))

    def _after_code(self, entry: _Entry, codes: Mapping[bytes, int]) -> _Cursor | None:
        """What follows the code of `entry`, if that is the one that `codes` has for its dialect."""
        cursor = _Cursor(self.data, entry.start, entry.end)
        is_match = entry.is_encoded and entry.dialect in codes and cursor.varint() == codes[entry.dialect]
        return cursor if is_match else None

    def replacing(self, elements: Mapping[Dense, Piece]) -> Iterator[bytes | memoryview]:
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
            head = bytes([id]) + _varint(size)
            if alignment != 1:
                head = bytes([id | _IS_ALIGNED]) + _varint(size) + _varint(alignment)
            head += _PADDING * (-(position + len(head)) % alignment)
            position += len(head) + size
            yield head
            for piece in pieces:
                yield from piece.chunks if isinstance(piece, Blob) else [piece]


def _size(pieces: Iterable[Piece]) -> int:
    return sum(piece.size if isinstance(piece, Blob) else len(piece) for piece in pieces)


def replace_blobs(bytecode: bytes, blobs: Mapping[bytes, Blob]) -> Iterable[bytes | memoryview]:
    """Bytecode whose resources are all blobs of dialects, with `blobs` in the place of those that hold their keys."""
    if not blobs:
        return [bytecode]
    file, missing = Bytecode(bytecode), set(blobs)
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
            head += _PADDING * (-(position + len(head)) % alignment)
            table += [_varint(key), _varint(len(head) + new.size), kind]
            body += [head, new]
            position += len(head) + new.size
            missing.discard(old)
            # A section states no alignment if it happens to have the one that it needs.
            file.sections[_RESOURCES] = max(alignment, file.sections[_RESOURCES][0]), resources
    if missing:
        raise AssertionError("this MLIR lays out resources in a way that irt does not know")
    return file.with_sections({_RESOURCE_OFFSETS: [b"".join(table)], _RESOURCES: body})
