"""The values that depend on positions and on no input, such as masks and rotary angles."""

from __future__ import annotations

import numpy as np

from irt import ops
from irt.decoding.length import Sequence
from irt.decoding.parts import Node, split
from irt.errors import Decline, require
from irt.ir import BOOL, Array, ArrayWeight, TensorType, Value, Weight
from irt.ops.evaluation import sizes_of_run
from irt.shapes import fixed, with_size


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

    def is_same_at_every_length(self, node: Node, free_axis: int | None = None) -> bool:
        """Whether the value for each shorter sequence is the beginning of that for the whole context.

        The rows along `free_axis` may differ by a constant.
        """

        def comparable(array: Array) -> Array:
            if free_axis is not None:
                array = array - array[with_size([np.s_[:]] * array.ndim, free_axis, np.s_[:1])]
            return self.by_position(node, array)

        whole = self.whole(node.value)
        # Libraries may round the last elements of an array in another way, and a shifted row is rounded at its size.
        epsilon = node.value.dtype.epsilon if whole.dtype.kind == "f" else 0
        slack = 0 if free_axis is None else 2 * epsilon * float(np.abs(whole).max())
        whole = comparable(whole)
        for length in range(self._sequence.shortest, self._sequence.context):
            own = comparable(self.at(node.value, length))
            beginning = whole[tuple(map(slice, own.shape))]
            if not (np.array_equal(own, beginning) or np.allclose(own, beginning, 2 * epsilon, slack, equal_nan=True)):
                return False
        return True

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
