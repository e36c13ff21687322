"""The parts of a value that one step needs: those of its own tokens, of a few before them, or of the whole context."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from irt import ops
from irt.decoding.length import Sequence
from irt.ir import I32, Value
from irt.shapes import Ints, Shape, with_size


class Window(NamedTuple):
    """The positions from `first` after that of a step's first token to `last` after that of its last."""

    first: int = 0
    last: int = 0


OWN = Window()


class Span(NamedTuple):
    """The positions that are needed along one axis."""

    axis: int
    window: Window | None = OWN
    """None stands for all positions of the context, as attention needs of its keys."""
    stride: int = 1
    """How many elements lie from one position to the next, on an axis that a reshape has merged with others."""


Part: TypeAlias = tuple[Span, ...]
"""A span for each axis of a value that grows with the length."""


class Node(NamedTuple):
    value: Value
    part: Part

    @property
    def is_square(self) -> bool:
        """Whether it sets the step's tokens against the whole context, as the scores of attention do."""
        return len(self.part) == 2 and {span.window for span in self.part} == {OWN, None}

    @property
    def has_whole_context(self) -> bool:
        return any(span.window is None for span in self.part)


def split(shape: Shape, span: Span, per_token: int) -> Shape:
    """`shape` with three axes in the place of that of `span`, of which the second counts positions."""
    size = shape[span.axis] // per_token
    return (*shape[: span.axis], per_token // span.stride, size, span.stride, *shape[span.axis + 1 :])


@dataclass
class Step:
    """A run on `count` tokens, the first of which stands at `start`."""

    sequence: Sequence
    count: int
    start: Value

    def shape(self, node: Node) -> Ints:
        """The shape of the node's part."""
        shape = [self.sequence.at(size, self.sequence.context) for size in node.value.shape]
        for axis, window, _ in node.part:
            if window:
                shape[axis] = self.width(window) * self.sequence.per_token(node.value.shape[axis])
        return tuple(shape)

    def width(self, window: Window) -> int:
        return self.count + window.last - window.first

    def positions(self, window: Window) -> Value:
        """Some may be negative: they stand for padding."""
        return ops.constant(list(range(window.first, self.count + window.last)), I32) + self.start

    def take(self, whole: Value, node: Node) -> Value:
        """The node's part of `whole`, which has its value for the whole context."""
        for span in node.part:
            if span.window:
                whole = self._take_span(whole, span, span.window, self.sequence.per_token(node.value.shape[span.axis]))
        return whole

    def _take_span(self, x: Value, span: Span, window: Window, per_token: int) -> Value:
        rows, axis = (
            (x, span.axis) if per_token == 1 else (ops.reshape(x, split(x.shape, span, per_token)), span.axis + 1)
        )
        if window == OWN:
            rows = ops.dynamic_slice(rows, *self.starts(axis, rows.rank), sizes=with_size(rows.shape, axis, self.count))
        else:
            rows = ops.gather(rows, ops.minimum(ops.maximum(self.positions(window), 0), rows.shape[axis] - 1), axis)
        return ops.reshape(rows, with_size(x.shape, span.axis, self.width(window) * per_token))

    def starts(self, axis: int, rank: int) -> list[Value]:
        """Where the step's tokens start on each axis of a tensor that has the context along `axis`."""
        return [self.start if each == axis else self._zero for each in range(rank)]

    @functools.cached_property
    def _zero(self) -> Value:
        return ops.constant(0, I32)
