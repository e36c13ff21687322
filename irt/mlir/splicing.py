"""Keeps large constants out of MLIR when bytecode is read or written, for MLIR would copy each several times.

Bytecode holds all attributes in one table, where a constant is a code, a type and its raw elements. One element means
a splat. So a large constant can be swapped for a splat that no other constant equals, and back, in that table alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from irt.ir import SMALL, Module, Shape, Weight, attribute_leaves
from irt.ir.mapped import Bytes, MappedWeight
from irt.mlir.attributes import Restore
from irt.mlir.elements import is_large, raw_bytes
from irt.mlir.layout import Blob, Bytecode, Dense, Piece

Splat: TypeAlias = tuple[Shape, bytes]


def cut_weights(data: Bytes) -> tuple[bytes, Restore]:
    """The bytecode without its large constants, and what turns their stand-ins into views of `data`."""
    file = Bytecode(data)
    taken = {(dense.shape, bytes(dense.elements)) for dense in file.constants if len(dense.elements) <= 16}
    places: dict[Splat, int] = {}
    markers: dict[Dense, Piece] = {}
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
        file = Bytecode(bytecode)
        splats = {dense: (dense.shape, bytes(dense.elements)) for dense in file.constants}
        if not self.weights.keys() <= set(splats.values()):
            raise AssertionError("this MLIR lays out constants in a way that irt does not know")
        held = {dense: self.weights[splat] for dense, splat in splats.items() if splat in self.weights}
        return file.replacing({dense: _raw(weight) for dense, weight in held.items()})


def _raw(weight: Weight) -> Blob:
    def chunks() -> Iterator[memoryview]:
        yield from (raw_bytes(block, weight.type.dtype) for block in weight.blocks())

    return Blob(weight.type.nbytes, chunks())


def _splat(weight: Weight) -> Splat:
    assert weight.splat is not None
    return weight.type.shape, weight.splat.tobytes()


def _fresh_marker(shape: Shape, width: int, taken: set[Splat]) -> bytes:
    candidates = ((n % (1 << 8 * width)).to_bytes(width, "little") for n in range(len(taken), 2 * len(taken) + 1))
    marker = next(marker for marker in candidates if (shape, marker) not in taken)
    taken.add((shape, marker))
    return marker
