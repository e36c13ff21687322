"""Where the values of earlier tokens are kept."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irt import ops
from irt.decoding.parts import Step
from irt.ir import I32, TensorType, Value
from irt.shapes import with_size, without_axes

_ALIGNMENT = 32
"""A state whose width is no multiple of this is reported to fail on the Neural Engine."""


class Entry(NamedTuple):
    """What a step adds to a cache, and the axis along which its tokens lie."""

    new: Value
    axis: int


class Cache(ABC):
    """One tensor of a cache."""

    type: TensorType

    @abstractmethod
    def history(self, step: Step, held: Value, number: int, entry: Entry) -> Value:
        """The entry `number` for the whole context: what is `held`, with `entry` at the step's positions."""

    @abstractmethod
    def update(self, entries: Sequence[Entry]) -> Entry:
        """All entries of a step, in the layout of the tensor."""


class PlainCache(Cache):
    """One entry in its own layout, which a compiler can update in place and read without a copy."""

    def __init__(self, entry: Entry, context: int) -> None:
        self.type = TensorType(with_size(entry.new.shape, entry.axis, context), entry.new.dtype)

    def history(self, step: Step, held: Value, number: int, entry: Entry) -> Value:
        return ops.dynamic_update_slice(held, entry.new, *step.starts(entry.axis, held.rank))

    def update(self, entries: Sequence[Entry]) -> Entry:
        (entry,) = entries
        return entry


class PackedCache(Cache):
    """Many entries as (rows, 1, channels, 1, context), the layout that Apple uses for the Neural Engine.

    An entry that has more channels than others takes several rows.
    """

    def __init__(self, entries: Sequence[Entry], context: int) -> None:
        widths = [_aligned(int(new.size // new.shape[axis])) for new, axis in entries]
        channels, self._context = math.gcd(*widths), context
        self._first_rows = [0, *itertools.accumulate(width // channels for width in widths)]
        dtype = max((new.dtype for new, _ in entries), key=lambda dtype: (dtype.is_float, dtype.bits))
        self.type = TensorType((self._first_rows[-1], 1, channels, 1, _aligned(context)), dtype)

    def _channels_first(self, entry: Entry) -> Value:
        by_token = ops.move_axis(ops.cast(entry.new, self.type.dtype), entry.axis, -1)
        return ops.reshape(by_token, (1, -1, 1, by_token.shape[-1]))

    def history(self, step: Step, held: Value, number: int, entry: Entry) -> Value:
        """The new positions are blended in, since a write at a computed position would leave the Neural Engine."""
        new = self._channels_first(entry)
        rows = ops.slice_axis(held, 0, self._first_rows[number], self._first_rows[number + 1])
        old = ops.slice(ops.reshape(rows, (1, -1, 1, held.shape[-1])), (0, 0, 0, 0), (*new.shape[:-1], self._context))
        starts = ops.constant(np.arange(self._context) - np.arange(step.count)[:, None], I32)
        places = ops.cast(ops.equal(starts, step.start), new.dtype)  # For each token, a row that is 1 where it stands.
        if step.count == 1:
            whole = old * (1 - places) + new * places
        else:
            placed = ops.reshape(ops.reshape(new, (-1, step.count)) @ places, old.shape)
            whole = old * (1 - ops.reduce_sum(places, 0)) + placed
        whole = ops.reshape(whole, (*without_axes(entry.new.shape, [entry.axis]), self._context))
        return ops.cast(ops.move_axis(whole, -1, entry.axis), entry.new.dtype)

    def update(self, entries: Sequence[Entry]) -> Entry:
        flat = map(self._channels_first, entries)
        padded = [ops.pad(x, 0, (0, 0, 0, 0), (0, -int(x.shape[1]) % _ALIGNMENT, 0, 0)) for x in flat]
        packed = ops.reshape(ops.concat(*padded, axis=1), (*self.type.shape[:-1], -1))
        return Entry(packed, packed.rank - 1)


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
