"""The values that depend on positions and on no input, such as masks and rotary angles."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from irt import ops
from irt.decoding.length import Sequence
from irt.decoding.parts import Node, Span, split
from irt.errors import Decline, UsageError, require
from irt.ir import BOOL, Array, ArrayWeight, Function, TensorType, Value, Weight
from irt.ops.evaluation import sizes_of_run
from irt.shapes import fixed


class Tables:
    def __init__(self, sequence: Sequence) -> None:
        self._sequence = sequence
        self._whole: dict[Value, Array] = {}
        self._weights: dict[Value, Weight] = {}

    def whole(self, x: Value) -> Array:
        """`x` for the whole context."""
        return self._evaluate(x, self._sequence.context, self._whole)

    def at(self, x: Value, length: int) -> Array:
        """`x` for a sequence of `length` tokens."""
        return self._evaluate(
            x, length, {y: array for y, array in self._whole.items() if y not in self._sequence.varying}
        )

    def weight(self, x: Value) -> Weight:
        """`x` for the whole context, as one weight for all who ask."""
        if x not in self._weights:
            self._weights[x] = ArrayWeight(self.whole(x), x.dtype)
        return self._weights[x]

    def by_position(self, node: Node, array: Array | None = None) -> Array:
        """The node's table, or `array`, with an axis in front for the positions of each span."""
        array = self.whole(node.value) if array is None else array
        for span in reversed(node.part):
            per_token = self._sequence.per_token(node.value.shape[span.axis])
            array = array.reshape(fixed(split(array.shape, span, per_token)))
        axes = [span.axis + 2 * number + 1 for number, span in enumerate(node.part)]
        return np.moveaxis(array, axes, range(len(axes)))

    def is_same_at_every_length(self, node: Node, free: Span | None = None) -> bool:
        """Whether the table for each shorter sequence is what that for the whole context holds for its positions.

        The rows along `free` may differ by a constant.
        """
        whole = self.by_position(node)
        # Libraries may round the last elements of an array in another way.
        tolerance = 2 * node.value.dtype.epsilon if whole.dtype.kind == "f" else 0
        for length in range(self._sequence.shortest, self._sequence.context):
            own, expected = self.by_position(node, self.at(node.value, length)), self._shortened(node, whole, length)
            if np.array_equal(own, expected):
                continue
            if free is None:
                is_same = np.allclose(own, expected, tolerance, 0, equal_nan=True)
            else:
                is_same = _is_shifted(own, expected, node.part.index(free), tolerance)
            if not is_same:
                return False
        return True

    def _shortened(self, node: Node, whole: Array, length: int) -> Array:
        """`whole` without the positions from `length` on. What follows the keys, as a sink does, moves up."""
        for axis, span in enumerate(node.part):
            padding = self._sequence.padding(node.value.shape[span.axis])
            if span.window is None and padding > 0:
                whole = np.delete(whole, np.s_[length : self._sequence.context], axis)
            else:
                whole = np.split(whole, [length + padding], axis)[0]
        return whole

    def _evaluate(self, x: Value, length: int, known: dict[Value, Array]) -> Array:
        tokens = Value(TensorType((self._sequence.length,), BOOL))
        with sizes_of_run([tokens], [np.empty(length, bool)]):
            pending = [x]
            while pending:
                value = pending.pop()
                op = value.op
                assert op is not None
                if missing := [operand for operand in op.operands if operand not in known]:
                    pending += [value, *missing]
                elif value not in known:
                    require(op.traits.vocabulary, f"it needs the values of {op.name}, which irt cannot work out")
                    try:
                        known.update(zip(op.results, ops.evaluate(op, [known[operand] for operand in op.operands])))
                    except (IndexError, ValueError) as error:
                        raise Decline(f"its {op.name} does not work for {length} tokens: {error}") from None
        return known[x]


def require_rows_for_context(function: Function) -> None:
    """An exporter does not bound the length by a table that positions index, such as that of learned positions."""
    sequence = Sequence(function)
    tables = Tables(sequence)
    for op in function.body:
        if op.name != "gather" or op.attrs["bounds"] == "clamp":
            continue
        rows, indices = op.operands[0].shape[op.attrs["axis"]], op.operands[1]
        if isinstance(rows, int) and indices in sequence.varying and indices not in sequence.data:
            with suppress(Decline):
                if (needed := int(tables.whole(indices).max(initial=0)) + 1) > rows:
                    cause = f"a context of {sequence.context} needs {needed} rows of a table that has {rows}"
                    raise UsageError(cause, op.location)


def _is_shifted(a: Array, b: Array, axis: int, tolerance: float) -> bool:
    """Whether each row of `a` along `axis` is that of `b` plus a constant. Each element is rounded at its own size."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    counts = ~(np.isinf(a) & (a == b))
    with np.errstate(invalid="ignore"):
        shift, slack = a - b, tolerance * (np.abs(a) + np.abs(b))
        at_least = np.max(shift - slack, axis, where=counts, initial=-np.inf)
        at_most = np.min(shift + slack, axis, where=counts, initial=np.inf)
    return bool((at_least <= at_most).all())
