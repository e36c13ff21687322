"""How a part of an op's result follows from parts of its operands.

The op's axis signature says so wherever it works each position by itself, or combines all of them. Only an op that
shifts positions has a rule of its own.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from irt import ops
from irt.decoding.length import Sequence
from irt.decoding.parts import OWN, Node, Span, Step, Window
from irt.decoding.tables import Tables
from irt.errors import require
from irt.ir import Op, TensorType, Value
from irt.ops.reduction import neutral
from irt.ops.signatures import Factor
from irt.shapes import SymDim, all_fixed, exact_quotient, permuted, with_size

_MIXES = "it mixes positions, and is neither attention nor a window over earlier ones"
DEPENDS_ON_LENGTH = "what it gives for a token depends on the length of the whole sequence"

Build: TypeAlias = Callable[[Step, list[Value]], Value]


class Recipe(NamedTuple):
    reads: list[Node]
    build: Build
    """Is given what `reads` lists."""
    combines: bool = False
    """Whether it combines all positions of the context, which has to be shown causal."""


class Recipes:
    def __init__(self, sequence: Sequence, tables: Tables) -> None:
        self._sequence, self._tables = sequence, tables
        self._shifts = {
            "slice": self._slice,
            "pad": self._pad,
            "concat": self._concat,
            "conv": self._conv,
            "reduce_window": self._reduce_window,
            "tile": self._tile,
            "gather": self._gather,
            "scatter_nd": self._scatter,
        }

    def of(self, node: Node) -> Recipe:
        """Declines if the op that gives the node's value cannot be worked in steps."""
        op = node.value.op
        assert op is not None
        if node.value not in self._sequence.varying and op.traits.pure:
            return _copy(node, op)
        require(op.traits.vocabulary and op.traits.pure, "irt cannot tell what it does with each position")
        if op.name == "reshape":
            return self._reshape(node, op)
        require(not _is_placed_by_length(op), DEPENDS_ON_LENGTH)
        if op.name == "where" and op.operands[0] not in self._sequence.data:
            return self._choice(node, op)
        signature = ops.signature(op)
        tensors = zip((*op.operands, *op.results), signature.operands + signature.results)
        factors = {labels[axis] for x, labels in tensors for axis in self._sequence.axes(x)}
        if not (mixed := factors & signature.kinds.keys()):
            return self._by_signature(node, op)
        spans = _spans_by_factor(node, op)
        is_whole = all(factor not in spans or spans[factor].window is None for factor in mixed)
        if op.name in self._shifts and not (is_whole and node.is_square):
            return self._shifts[op.name](node, op)
        require(is_whole and len(mixed) == 1 and OWN in (span.window for span in node.part), _MIXES)
        if op.traits.movement:
            require(_keeps_positions(op, self._sequence.length), _MIXES)
        return self._by_signature(node, op)._replace(combines=not op.traits.movement)

    def _operand_nodes(self, op: Op, spans: dict[Factor, Span]) -> list[Node]:
        """An axis that the result lacks is read whole."""
        nodes = []
        for x, labels in zip(op.operands, ops.signature(op).operands):
            part = [spans.get(labels[axis], Span(axis, None))._replace(axis=axis) for axis in self._sequence.axes(x)]
            nodes.append(Node(x, tuple(part)))
        return nodes

    def _by_signature(self, node: Node, op: Op) -> Recipe:
        spans, results = _spans_by_factor(node, op), ops.signature(op).results
        siblings = [
            Node(x, tuple([spans[labels[axis]]._replace(axis=axis) for axis in self._sequence.axes(x)]))
            for x, labels in zip(op.results, results)
        ]

        def build(step: Step, operands: list[Value]) -> Value:
            shapes = list(map(step.shape, siblings))
            return ops.on_parts(self._at_context(op, operands), operands, shapes)[op.results.index(node.value)]

        return Recipe(self._operand_nodes(op, spans), build)

    def _choice(self, node: Node, op: Op) -> Recipe:
        """A guard that never applies, as for rows that a mask hides whole, need not be causal."""
        recipe, condition = self._by_signature(node, op), self._tables.whole(op.operands[0])
        if condition.any() != condition.all():
            return recipe
        reads = [recipe.reads[0], recipe.reads[1 if condition.all() else 2]]
        return Recipe(reads, lambda step, operands: ops.broadcast_to(operands[1], step.shape(node)))

    def _at_context(self, op: Op, operands: list[Value]) -> Op:
        """A floating twin of `op`, for a sequence that fills the context. It reads those `operands` that are whole."""

        def fixed_size(size: int | SymDim) -> int:
            return self._sequence.at(size, self._sequence.context)

        def stand_in(x: Value) -> Value:
            return Value(TensorType(tuple(map(fixed_size, x.shape)), x.dtype))

        twin = op.clone({x: stand_in(x) if self._sequence.axes(x) else new for x, new in zip(op.operands, operands)})
        twin.map_sizes(fixed_size)
        return twin

    def _reshape(self, node: Node, op: Op) -> Recipe:
        """Positions stay as far apart in memory as they were."""
        (x,), part = op.operands, []
        for span in node.part:
            distance = span.stride * math.prod(op.result.shape[span.axis + 1 :])
            for axis in self._sequence.axes(x):
                stride = exact_quotient(distance, math.prod(x.shape[axis + 1 :]))
                if isinstance(stride, int) and self._sequence.per_token(x.shape[axis]) % stride == 0:
                    part.append(Span(axis, span.window, stride))
        require([span.axis for span in part] == self._sequence.axes(x) and len(part) == len(node.part), _MIXES)
        return Recipe([Node(x, tuple(part))], lambda step, operands: ops.reshape(operands[0], step.shape(node)))

    def _window(self, node: Node) -> tuple[int, Window]:
        """The axis along which an op shifts positions, and those that are needed of its result."""
        require(len(node.part) == 1, _MIXES)
        (span,) = node.part
        require(span.window and self._sequence.per_token(node.value.shape[span.axis]) == 1, _MIXES)
        assert span.window is not None
        return span.axis, span.window

    def _shifted(self, x: Value, axis: int, first: int, last: int) -> Node:
        """A window of `x`, which may not end later than `x` does for the tokens so far."""
        require(self._sequence.axes(x) == [axis] and self._sequence.per_token(x.shape[axis]) == 1, _MIXES)
        require(last <= self._sequence.padding(x.shape[axis]), "it lets a token see later ones")
        return Node(x, (Span(axis, Window(first, last)),))

    def _slice(self, node: Node, op: Op) -> Recipe:
        (x,), starts, stops, steps = op.operands, op.attrs["starts"], op.attrs["stops"], op.attrs["steps"]
        if not node.part and x in self._sequence.data:
            return self._last_token(node, op)
        axis, (first, last) = self._window(node)
        require(isinstance(starts[axis], int) and steps[axis] == 1, _MIXES)

        def build(step: Step, operands: list[Value]) -> Value:
            return ops.slice(operands[0], with_size(starts, axis, 0), with_size(stops, axis, -1), steps)

        return Recipe([self._shifted(x, axis, first + starts[axis], last + starts[axis])], build)

    def _last_token(self, node: Node, op: Op) -> Recipe:
        """For a model that returns the logits of its last token alone."""
        (x,), (axis, *others) = op.operands, self._sequence.axes(op.operands[0])
        is_last = x.shape[axis] == self._sequence.length and op.attrs["starts"][axis] == self._sequence.length - 1
        require(is_last and not others and not self._reaches_positions(op.result), _MIXES)

        def build(step: Step, operands: list[Value]) -> Value:
            starts, stops = with_size(op.attrs["starts"], axis, step.count - 1), with_size(op.attrs["stops"], axis, -1)
            return ops.slice(operands[0], starts, stops, op.attrs["steps"])

        return Recipe([Node(x, (Span(axis),))], build)

    def _reaches_positions(self, x: Value) -> bool:
        later, seen = [x], {x}
        for value in later:
            new = [result for user in value.users for result in user.results if result not in seen]
            seen.update(new)
            later += new
        return any(map(self._sequence.axes, later))

    def _pad(self, node: Node, op: Op) -> Recipe:
        (x, fill), (axis, window) = op.operands, self._window(node)
        low, high, interior = (op.attrs[name] for name in ("low", "high", "interior"))
        require(all_fixed(low + high) and not interior[axis], _MIXES)
        source = self._shifted(x, axis, window.first - low[axis], window.last - low[axis])

        def build(step: Step, operands: list[Value]) -> Value:
            padded = ops.pad(operands[0], operands[1], with_size(low, axis, 0), with_size(high, axis, 0), interior)
            return _filled_before(step, source, padded, operands[1])

        return Recipe([source, Node(fill, ())], build)

    def _concat(self, node: Node, op: Op) -> Recipe:
        """Pieces of a fixed size that stand before the sequence are padding. Those after it are never reached."""
        axis, window = self._window(node)
        growing = [number for number, x in enumerate(op.operands) if self._sequence.axes(x)]
        require(len(growing) == 1 and axis == op.attrs["axis"], _MIXES)
        padding = op.operands[: growing[0]]
        offset = sum(int(x.shape[axis]) for x in padding)
        source = self._shifted(op.operands[growing[0]], axis, window.first - offset, window.last - offset)

        def build(step: Step, operands: list[Value]) -> Value:
            if not padding:
                return operands[0]
            rows = ops.minimum(ops.maximum(step.positions(window), 0), offset - 1)
            return _filled_before(
                step, source, operands[0], ops.gather(ops.concat(*operands[1:], axis=axis), rows, axis)
            )

        return Recipe([source, *(Node(x, ()) for x in padding)], build)

    def _conv(self, node: Node, op: Op) -> Recipe:
        (x, kernel, *bias), layout, (axis, window) = op.operands, op.attrs["layout"], self._window(node)
        along = layout.output.index(axis) - 2
        require(along >= 0 and all_fixed(kernel.shape), _MIXES)
        require(op.attrs["strides"][along] == op.attrs["input_dilation"][along] == 1, _MIXES)
        reach = int(permuted(kernel.shape, layout.kernel)[2 + along] - 1) * op.attrs["dilation"][along]
        low = op.attrs["padding"][along][0]
        source = self._shifted(x, layout.input[2 + along], window.first - low, window.last - low + reach)

        def build(step: Step, operands: list[Value]) -> Value:
            padded = _filled_before(step, source, operands[0], 0) if low > 0 else operands[0]
            return ops.rebuild(op, padded, *operands[1:], padding=with_size(op.attrs["padding"], along, (0, 0)))

        return Recipe([source, *(Node(each, ()) for each in (kernel, *bias))], build)

    def _reduce_window(self, node: Node, op: Op) -> Recipe:
        (x,), padding, (axis, window) = op.operands, op.attrs["padding"], self._window(node)
        require(op.attrs["strides"][axis] == 1, _MIXES)
        reach, low = (op.attrs["window"][axis] - 1) * op.attrs["dilation"][axis], padding[axis][0]
        source = self._shifted(x, axis, window.first - low, window.last - low + reach)

        def build(step: Step, operands: list[Value]) -> Value:
            padded = _filled_before(step, source, operands[0], neutral(op.attrs["combine"], x.dtype))
            return ops.rebuild(op, padded, padding=with_size(padding, axis, (0, 0)))

        return Recipe([source], build)

    def _tile(self, node: Node, op: Op) -> Recipe:
        """The sequence may be laid end to end, as when each expert gets all tokens."""
        (x,) = op.operands
        require(len(node.part) == 1 and self._sequence.axes(x) == [node.part[0].axis], _MIXES)
        (span,) = node.part
        require(self._sequence.per_token(x.shape[span.axis]) % span.stride == 0, _MIXES)
        return Recipe([Node(x, node.part)], lambda step, operands: ops.rebuild(op, *operands))

    def _gather(self, node: Node, op: Op) -> Recipe:
        """Each token may pick its own row, as when it is repeated for each of its experts."""
        (x, indices), axis = op.operands, op.attrs["axis"]
        picks = self._operand_nodes(op, _spans_by_factor(node, op))[1]
        require(len(node.part) == 1 and self._sequence.axes(x) == [axis], _MIXES)
        require(x.shape[axis] == self._sequence.length and self._names_own_rows(picks), _MIXES)
        window = picks.part[0].window
        require(window in (OWN, None), _MIXES)

        def build(step: Step, operands: list[Value]) -> Value:
            count = step.count if window else self._sequence.context
            return ops.rebuild(op, operands[0], ops.constant(self._tables.at(indices, count), indices.dtype))

        return Recipe([Node(x, (Span(axis, window),)), picks], build)

    def _scatter(self, node: Node, op: Op) -> Recipe:
        """Each token may write into its own row, as when it gives weights to the experts that it has chosen."""
        (x, indices, updates), (axis, window) = op.operands, self._window(node)
        joined = indices.producer("concat")
        columns = joined.operands if joined and joined.attrs["axis"] == indices.rank - 1 else []
        require(window == OWN and axis < len(columns) == indices.shape[-1], _MIXES)
        for each in op.operands:
            require([each.shape[own] for own in self._sequence.axes(each)] == [self._sequence.length], _MIXES)
        reads = [Node(each, tuple(map(Span, self._sequence.axes(each)))) for each in (x, updates, *columns)]
        require(self._names_own_rows(reads[2 + axis]), _MIXES)

        def build(step: Step, operands: list[Value]) -> Value:
            rows = ops.constant(self._tables.at(columns[axis], step.count), indices.dtype)
            return ops.rebuild(op, operands[0], ops.concat(*with_size(operands[2:], axis, rows), axis=-1), operands[1])

        return Recipe(reads, build)

    def _names_own_rows(self, picks: Node) -> bool:
        """Whether all indices that a token has are its own position."""
        if picks.value in self._sequence.data or len(picks.part) != 1:
            return False
        table = self._tables.by_position(picks)
        return bool((np.arange(len(table)) == table.T).all())


def _copy(node: Node, op: Op) -> Recipe:
    def build(step: Step, operands: list[Value]) -> Value:
        return op.clone(dict(zip(op.inputs(), operands))).results[op.results.index(node.value)]

    return Recipe([Node(x, ()) for x in op.inputs()], build)


def _spans_by_factor(node: Node, op: Op) -> dict[Factor, Span]:
    labels = ops.signature(op).results[op.results.index(node.value)]
    return {labels[span.axis]: span for span in node.part}


def _is_placed_by_length(op: Op) -> bool:
    """Whether `op` cuts or pads a fixed axis at a place that moves with the length, as `table[n - 1]` does."""
    if not op.operands or op.operands[0].rank != (rank := op.results[0].rank):
        return False
    fixed_axes = [axis for axis in range(rank) if all_fixed([op.operands[0].shape[axis], op.results[0].shape[axis]])]
    by_axis = [item for item in op.attrs.values() if isinstance(item, tuple) and len(item) == rank]
    return any(isinstance(item[axis], SymDim) for item in by_axis for axis in fixed_axes)


def _keeps_positions(op: Op, length: int | SymDim) -> bool:
    """Whether a move only adds or drops elements after the last position, as for the sinks of attention."""
    if op.name == "concat":
        return all(isinstance(x.shape[op.attrs["axis"]], int) for x in op.operands[1:])
    if op.name != "slice":
        return False
    spans = zip(op.attrs["starts"], op.attrs["stops"], op.attrs["steps"], op.operands[0].shape)
    return all(
        isinstance(size, int) or ((start, step) == (0, 1) and stop in (size, length))
        for start, stop, step, size in spans
    )


def _filled_before(step: Step, source: Node, x: Value, fill: Value | int) -> Value:
    """`x`, which has the positions of `source`, with `fill` at those that come before the sequence."""
    ((axis, window, _),) = source.part
    assert window is not None
    if window.first >= 0:
        return x
    return ops.where(ops.along(ops.greater_equal(step.positions(window), 0), axis, x.rank), x, fill)
