"""MIL's recurrent layers. Their input is (sequence, batch, features)."""

from __future__ import annotations

from collections.abc import Callable

from irt import ops
from irt.dialects.mil.positions import (
    row_of,
    with_row,
)
from irt.dialects.mil.view_binding import choose, expands
from irt.errors import require
from irt.ir import Value
from irt.ops import Size

_UNROLLED = 4
"""Up to this many steps are written out: a loop would cost more than it saves."""

_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    **dict.fromkeys(("tanh", "scaled_tanh"), ops.tanh),
    **dict.fromkeys(("hard_sigmoid", "sigmoid_hard"), lambda x: ops.hard_sigmoid(x, 0.2, 0.5)),
    "sigmoid": ops.sigmoid,
    "relu": ops.relu,
    "linear": lambda x: x,
}
_BACKWARDS = {"forward": False, "reverse": True}


def scan(count: Size, step: Callable[..., list[Value]], state: list[Value], collect: bool = True) -> list[Value]:
    """The rows and the last state that `count` calls of `step(position, *state)` give.

    The first part of each new state is a row. Without `collect`, only the last row is kept.
    """
    if isinstance(count, int) and 0 < count <= _UNROLLED:
        rows = []
        for position in range(count):
            state = step(ops.to_value(position), *state)
            rows.append(ops.expand_dims(state[0], 0))
        return [ops.concat(*rows, axis=0) if collect else rows[-1], *state]

    def body(position: Value, *carried: Value) -> list[Value]:
        new = step(position, *carried[: len(state)])
        return [position + 1, *new, *(with_row(rows, position, new[0]) for rows in carried[len(state) :])]

    blank = [ops.dynamic_broadcast(ops.constant(0, state[0].dtype), count, *state[0].shape)] if collect else []
    _, *last = ops.while_loop(
        ops.to_value(0), *state, *blank, condition=lambda position, *_: [ops.less(position, count)], body=body
    )
    return [last.pop() if collect else ops.expand_dims(last[0], 0), *last]


def _unfolded(
    cell: Callable[..., list[Value]], inputs: Value, state: list[Value], backwards: bool, output_sequence: bool
) -> list[Value]:
    """The outputs come in the order in which they are computed, also when the inputs are read `backwards`."""
    inputs = ops.flip(inputs, 0) if backwards else inputs
    return scan(inputs.shape[0], lambda at, *state: cell(row_of(inputs, at), *state), state, output_sequence)


def _parts(x: Value, count: int, axis: int = -1) -> list[Value]:
    require(x.shape[axis] % count == 0, f"{x.shape} does not split into {count} parts")
    size = x.shape[axis] // count
    return [ops.slice_axis(x, axis, part * size, (part + 1) * size) for part in range(count)]


@expands("rnn", mixed=True)
def rnn(
    x: Value,
    initial_h: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    direction: str = "forward",
    output_sequence: bool = False,
    activation: str = "tanh",
) -> list[Value]:
    def cell(given: Value, h: Value) -> list[Value]:
        return [choose(_ACTIVATIONS, activation)(given + ops.linear(h, weight_hh))]

    return _unfolded(cell, ops.linear(x, weight_ih, bias), [initial_h], choose(_BACKWARDS, direction), output_sequence)


@expands("gru", mixed=True)
def gru(
    x: Value,
    initial_h: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    input_bias: Value | None = None,
    direction: str = "forward",
    output_sequence: bool = False,
    recurrent_activation: str = "sigmoid",
    activation: str = "tanh",
    reset_after: bool = False,
) -> list[Value]:
    """The gates are reset, output and update. The reset acts on the state, or with `reset_after` on its product."""
    gate, squash = choose(_ACTIVATIONS, recurrent_activation), choose(_ACTIVATIONS, activation)
    weights, biases = _parts(weight_hh, 3, 0), _parts(bias, 3) if bias else [None] * 3

    def cell(given: Value, h: Value) -> list[Value]:
        def recurrent(part: int, h: Value) -> Value:
            return ops.linear(h, weights[part], biases[part])

        r, o, z = _parts(given, 3)
        reset, update = gate(r + recurrent(0, h)), gate(z + recurrent(2, h))
        new = squash(o + (reset * recurrent(1, h) if reset_after else recurrent(1, reset * h)))
        return [(1 - update) * new + update * h]

    inputs = ops.linear(x, weight_ih, input_bias)
    return _unfolded(cell, inputs, [initial_h], choose(_BACKWARDS, direction), output_sequence)


@expands("lstm", mixed=True)
def lstm(
    x: Value,
    initial_h: Value,
    initial_c: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    peephole: Value | None = None,
    weight_ih_back: Value | None = None,
    weight_hh_back: Value | None = None,
    bias_back: Value | None = None,
    peephole_back: Value | None = None,
    direction: str = "forward",
    output_sequence: bool = False,
    recurrent_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    activation: str = "tanh",
    clip: float | None = None,
) -> list[Value]:
    """The gates are input, forget, output and cell."""
    gate = choose(_ACTIVATIONS, recurrent_activation)

    def layer(
        state: list[Value], ih: Value, hh: Value, bias: Value | None, peephole: Value | None, backwards: bool
    ) -> list[Value]:
        peepholes = _parts(peephole, 3) if peephole else None

        def cell(given: Value, h: Value, c: Value) -> list[Value]:
            *gates, new = _parts(given + ops.linear(h, hh), 4)

            def opened(part: int, c: Value) -> Value:
                return gate(gates[part] + c * peepholes[part] if peepholes else gates[part])

            c = opened(1, c) * c + opened(0, c) * choose(_ACTIVATIONS, cell_activation)(new)
            c = c if clip is None else ops.clip(c, -clip, clip)
            return [opened(2, c) * choose(_ACTIVATIONS, activation)(c), c]

        return _unfolded(cell, ops.linear(x, ih, bias), state, backwards, output_sequence)

    if direction != "bidirectional":
        return layer([initial_h, initial_c], weight_ih, weight_hh, bias, peephole, choose(_BACKWARDS, direction))
    require(weight_ih_back and weight_hh_back, "it lacks the weights of its backward direction")
    assert weight_ih_back is not None and weight_hh_back is not None
    (h, h_back), (c, c_back) = _parts(initial_h, 2), _parts(initial_c, 2)
    forward = layer([h, c], weight_ih, weight_hh, bias, peephole, False)
    rows, *state = layer([h_back, c_back], weight_ih_back, weight_hh_back, bias_back, peephole_back, True)
    return [ops.concat(*pair, axis=-1) for pair in zip(forward, [ops.flip(rows, 0), *state])]
