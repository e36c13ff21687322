"""Recurrent layers: one layer and one direction each, over an input that is (time, batch, features)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from irt.ir import Op, TensorType, Value
from irt.ops import elementwise
from irt.ops.contraction import linear
from irt.ops.control import while_loop
from irt.ops.definition import decomposition_block, expect, full, fused
from irt.ops.facts import flops
from irt.ops.indexing import dynamic_slice, dynamic_update_slice
from irt.ops.neural import hard_sigmoid, relu
from irt.ops.shape import assume_shape, concat, expand_dims, slice_axis, squeeze
from irt.ops.signatures import AxisKind, AxisSignature, Labels
from irt.ops.sizes import to_value
from irt.shapes import Dim, common_shape, with_size

Activation: TypeAlias = Literal["sigmoid", "tanh", "relu", "hard_sigmoid", "linear"]
"""A function inside a recurrent layer. `hard_sigmoid` has a slope of 0.2."""

_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "sigmoid": elementwise.sigmoid,
    "tanh": elementwise.tanh,
    "relu": relu,
    "hard_sigmoid": lambda x: hard_sigmoid(x, 0.2, 0.5),
    "linear": lambda x: x,
}
_UNROLLED = 4
"""Up to this many steps are written out: a loop would cost more than it saves."""

_Step: TypeAlias = Callable[..., list[Value]]


def row_of(x: Value, position: Value) -> Value:
    """What `x` holds at the scalar `position` of its first axis."""
    return squeeze(dynamic_slice(x, position, *[to_value(0)] * (x.rank - 1), sizes=(1, *x.shape[1:])), 0)


def with_row(x: Value, position: Value, row: Value) -> Value:
    """`x` with `row` at the scalar `position` of its first axis."""
    return dynamic_update_slice(x, expand_dims(row, 0), position, *[to_value(0)] * row.rank)


def scan(count: Dim, step: _Step, state: list[Value], collect: bool = True, reverse: bool = False) -> list[Value]:
    """The rows and the last state that `step(position, *state)` gives, for each position below `count` in turn.

    The first part of each new state is the row at that position. Without `collect`, only the last is kept.
    """
    order = slice(None, None, -1 if reverse else 1)
    if isinstance(count, int) and 0 < count <= _UNROLLED:
        rows = []
        for position in range(count)[order]:
            state = step(to_value(position), *state)
            rows.append(expand_dims(state[0], 0))
        return [concat(*rows[order], axis=0) if collect else rows[-1], *state]

    def body(done: Value, *carried: Value) -> list[Value]:
        position = to_value(count - 1) - done if reverse else done
        new = step(position, *carried[: len(state)])
        return [done + 1, *new, *(with_row(rows, position, new[0]) for rows in carried[len(state) :])]

    blank = [full((count, *state[0].shape), 0, state[0].dtype)] if collect else []
    _, *last = while_loop(
        to_value(0), *state, *blank, condition=lambda done, *_: [elementwise.less(done, count)], body=body
    )
    return [last.pop() if collect else expand_dims(last[0], 0), *last]


def _layer(cell: _Step, inputs: Value, states: list[tuple[Value, Dim]], sequence: bool, reverse: bool) -> list[Value]:
    """`inputs` has the input's product for all steps. Each first state comes with the width that the weights need."""
    expect(inputs.rank == 3, "the input must be (time, batch, features)")
    (batch,) = common_shape(inputs.shape[1:2], *(x.shape[:1] for x, _ in states))
    inputs = assume_shape(inputs, with_size(inputs.shape, 1, batch))

    def step(position: Value, *old: Value) -> list[Value]:
        new = cell(row_of(inputs, position), *old)
        expect([x.type for x in new] == [x.type for x in old], "the weights do not fit the state")
        return new

    return scan(inputs.shape[0], step, [assume_shape(x, (batch, width)) for x, width in states], sequence, reverse)


def gates_of(x: Value, names: str, axis: int = -1) -> dict[str, Value]:
    """The equal parts of `x` along `axis`, each under one letter of `names`."""
    size = x.shape[axis] // len(names)
    expect(size * len(names) == x.shape[axis], f"{x.shape} does not split into {len(names)} gates")
    return {name: slice_axis(x, axis, part * size, (part + 1) * size) for part, name in enumerate(names)}


def _layer_axes(op: Op) -> AxisSignature:
    """The items of a batch stay apart, and all else is mixed."""
    states = len(op.results) - 1

    def labels(side: str, values: Sequence[Value]) -> tuple[Labels, ...]:
        batch_axes = dict(enumerate([1, *[0] * states]))
        return tuple(
            tuple("batch" if axis == batch_axes.get(i) else (side, i, axis) for axis in range(x.rank))
            for i, x in enumerate(values)
        )

    operands, results = labels("operand", op.operands), labels("result", op.results)
    mixed = [factor for own in operands + results for factor in own if factor != "batch"]
    return AxisSignature(operands, results, dict.fromkeys(mixed, AxisKind.WINDOWED))


def _layer_flops(op: Op) -> Dim:
    """Those of the same layer on one step, for each step."""
    x = op.operands[0]
    one_step = op.clone({x: Value(TensorType((1, *x.shape[1:]), x.dtype))})
    return x.shape[0] * sum(map(flops, decomposition_block(one_step)))


_recurrent = fused(composite=True, axes=_layer_axes, flops=_layer_flops)


@_recurrent
def rnn(
    x: Value,
    h: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    *,
    activation: Activation = "tanh",
    reverse: bool = False,
    sequence: bool = True,
) -> list[Value]:
    """The state at each time, and the last: `activation(linear(x, weight_ih, bias) + linear(h, weight_hh))`.

    `x` is (time, batch, features), and the first state `h` is (batch, features). With `reverse`, time runs from the
    end, and each state still stands where its input does. Without `sequence`, the first result has only the last step.
    """

    def cell(given: Value, h: Value) -> list[Value]:
        return [_ACTIVATIONS[activation](given + linear(h, weight_hh))]

    return _layer(cell, linear(x, weight_ih, bias), [(h, weight_hh.shape[-1])], sequence, reverse)


@_recurrent
def gru(
    x: Value,
    h: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias_ih: Value | None = None,
    bias_hh: Value | None = None,
    *,
    gates: Literal["rzn", "rnz", "zrn"] = "rzn",
    reset_after: bool = True,
    gate_activation: Activation = "sigmoid",
    activation: Activation = "tanh",
    reverse: bool = False,
    sequence: bool = True,
) -> list[Value]:
    """As `rnn`, with the rows of the weights in the order of `gates`: reset, update (`z`) and new.

    The reset gate scales the state's product and its bias, as in PyTorch, or without `reset_after` the state itself.
    """
    gate, squash = _ACTIVATIONS[gate_activation], _ACTIVATIONS[activation]
    weights, biases = gates_of(weight_hh, gates, 0), gates_of(bias_hh, gates) if bias_hh else {}

    def cell(given: Value, h: Value) -> list[Value]:
        def product(name: str, h: Value) -> Value:
            return linear(h, weights[name], biases.get(name))

        inputs = gates_of(given, gates)
        held = gates_of(linear(h, weight_hh, bias_hh), gates) if reset_after else {n: product(n, h) for n in "rz"}
        reset, update = (gate(inputs[name] + held[name]) for name in "rz")
        new = squash(inputs["n"] + (reset * held["n"] if reset_after else product("n", reset * h)))
        return [(1 - update) * new + update * h]

    return _layer(cell, linear(x, weight_ih, bias_ih), [(h, weight_hh.shape[-1])], sequence, reverse)


@_recurrent
def lstm(
    x: Value,
    h: Value,
    c: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    peephole: Value | None = None,
    projection: Value | None = None,
    *,
    gates: Literal["ifgo", "ifog", "iofg"] = "ifgo",
    gate_activation: Activation = "sigmoid",
    cell_activation: Activation = "tanh",
    activation: Activation = "tanh",
    clip: float = math.inf,
    reverse: bool = False,
    sequence: bool = True,
) -> list[Value]:
    """As `rnn`, with the cell state `c` as one more operand and result, which stays within `clip` of 0.

    The rows of the weights are in the order of `gates`: input, forget, cell (`g`) and output. `peephole` lets the
    input, forget and output gates see `c`, in that order. `projection` is the weight of a linear layer on each new `h`.
    """
    peepholes = gates_of(peephole, "ifo") if peephole and peephole.scalar != 0 else {}

    def cell(given: Value, h: Value, c: Value) -> list[Value]:
        sums = gates_of(given + linear(h, weight_hh), gates)

        def gate(name: str, c: Value) -> Value:
            return _ACTIVATIONS[gate_activation](sums[name] + c * peepholes[name] if peepholes else sums[name])

        c = gate("f", c) * c + gate("i", c) * _ACTIVATIONS[cell_activation](sums["g"])
        c = c if clip == math.inf else elementwise.clip(c, -clip, clip)
        h = gate("o", c) * _ACTIVATIONS[activation](c)
        return [linear(h, projection) if projection else h, c]

    states = [(h, weight_hh.shape[-1]), (c, weight_hh.shape[0] // len(gates))]
    return _layer(cell, linear(x, weight_ih, bias), states, sequence, reverse)
