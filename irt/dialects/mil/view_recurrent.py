"""MIL's recurrent layers. In the `reverse` direction their outputs come in the order in which they are computed."""

from __future__ import annotations

import math
from collections.abc import Mapping

from irt import ops
from irt.dialects.mil.build_recurrent import GRU_GATES, LSTM_GATES
from irt.dialects.mil.view_binding import Site, choose, expands, views
from irt.errors import Decline
from irt.ir import Value
from irt.ops.recurrent import gates_of

_ACTIVATIONS: Mapping[str, ops.Activation] = {
    "tanh": "tanh",
    "scaled_tanh": "tanh",
    "hard_sigmoid": "hard_sigmoid",
    "sigmoid_hard": "hard_sigmoid",
    "sigmoid": "sigmoid",
    "relu": "relu",
    "linear": "linear",
}
_FIRST_WITH_FP16 = 17


def _activation(site: Site, name: str) -> ops.Activation:
    activation = choose(_ACTIVATIONS, name)
    site.keep_whole("_" in name)  # Such a one has parameters that MIL does not state, or a second name.
    return activation


def _in_order(site: Site, x: Value, direction: str) -> Value:
    """`x` in the order in which the layer reads it."""
    is_reversed = choose({"forward": False, "reverse": True}, direction)
    # Passes would move the flip away, or narrow a layer that the opset has only in fp32.
    site.keep_whole(is_reversed or site.opset < _FIRST_WITH_FP16)
    return ops.flip(x, 0) if is_reversed else x


def _optional(first: Value | None, second: Value | None, rows: Value) -> list[Value]:
    """Two optional operands. Before the second, zeros for each of the `rows` stand for an absent first."""
    if second is None:
        return [first] if first else []
    return [first or ops.full(rows.shape[:1], 0, rows.dtype), second]


@views("rnn", mixed=True)
def rnn(
    site: Site,
    x: Value,
    initial_h: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    direction: str = "forward",
    output_sequence: bool = False,
    activation: str = "tanh",
) -> list[Value]:
    operands = _in_order(site, x, direction), initial_h, weight_ih, weight_hh, bias
    results = ops.rnn(*operands, activation=_activation(site, activation), sequence=output_sequence)
    return [site.if_written_back(results[0]), results[1]]


@views("gru", mixed=True)
def gru(
    site: Site,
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
    """Without `reset_after`, it does not matter to which product a bias is added."""
    biases = _optional(input_bias, bias, weight_ih) if reset_after or input_bias else [bias]
    results = ops.gru(
        *(_in_order(site, x, direction), initial_h, weight_ih, weight_hh, *biases),
        gates=GRU_GATES,
        reset_after=reset_after,
        gate_activation=_activation(site, recurrent_activation),
        activation=_activation(site, activation),
        sequence=output_sequence,
    )
    return [site.if_written_back(results[0]), results[1]]


@expands("lstm", mixed=True)
def lstm(
    site: Site,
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
    clip: float = math.inf,
) -> list[Value]:
    def layer(*operands: Value, reverse: bool = False) -> list[Value]:
        return ops.lstm(
            *operands,
            gates=LSTM_GATES,
            gate_activation=_activation(site, recurrent_activation),
            cell_activation=_activation(site, cell_activation),
            activation=_activation(site, activation),
            clip=clip,
            reverse=reverse,
            sequence=output_sequence,
        )

    weights = weight_ih, weight_hh, *_optional(bias, peephole, weight_ih)
    if direction != "bidirectional":
        return layer(_in_order(site, x, direction), initial_h, initial_c, *weights)
    if weight_ih_back is None or weight_hh_back is None:
        raise Decline("it lacks the weights of its backward direction")
    weights_back = weight_ih_back, weight_hh_back, *_optional(bias_back, peephole_back, weight_ih_back)
    h, c = gates_of(initial_h, "fb"), gates_of(initial_c, "fb")
    forward, backward = layer(x, h["f"], c["f"], *weights), layer(x, h["b"], c["b"], *weights_back, reverse=True)
    return [ops.concat(*pair, axis=-1) for pair in zip(forward, backward)]
