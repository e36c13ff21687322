"""Telling which weights hold the same bytes, with no more than a block of one in memory."""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from irt.ir.types import Array
from irt.ir.weights import Weight

_HEAD = 256
"""So many first elements tell most weights apart."""


class DistinctWeights:
    """The weights that a file has to store. Equal elements in the same order count once, whatever their shapes."""

    def __init__(self) -> None:
        self._by_key: dict[Hashable, Weight] = {}
        self._by_head: dict[Hashable, Weight] = {}
        self._by_digest: dict[Hashable, Weight] = {}
        self._digested: set[Weight] = set()

    def add(self, weight: Weight, start: Array | None = None) -> Weight:
        """The first weight to be added that holds the elements of the known `weight`, which may be itself.

        `start` is its first block, for a caller that has computed that anyway.
        """
        key = weight.unshaped.key
        if key not in self._by_key:
            head = (_first_rows(weight) if start is None else start).flat[:_HEAD].tobytes()
            rival = self._by_head.setdefault((weight.type.dtype, weight.size, head), weight)
            if rival is not weight and rival not in self._digested:
                self._by_content(rival)
            self._by_key[key] = weight if rival is weight else self._by_content(weight)
        return self._by_key[key]

    def _by_content(self, weight: Weight) -> Weight:
        import hashlib  # Start-up time counts.

        digest = hashlib.sha256()
        for block in weight.blocks():
            digest.update(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
        self._digested.add(weight)
        return self._by_digest.setdefault((weight.type.dtype, digest.digest()), weight)


def _first_rows(weight: Weight) -> Array:
    if weight.size <= _HEAD:
        return weight.array()
    axis, length = next((axis, length) for axis, length in enumerate(weight.shape) if length > 1)
    return weight.slicer(axis)(0, math.ceil(_HEAD * length / weight.size))
