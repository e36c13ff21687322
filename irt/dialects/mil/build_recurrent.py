"""Recurrent layers, written in MIL."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Final

from irt import ops
from irt.dialects.mil import schema
from irt.dialects.mil.build_writer import Writer, builds, number
from irt.errors import require
from irt.ir import F32, DType, Op, TensorType, Value
from irt.ops.recurrent import gates_of
from irt.toolkit.weights import fold_to_constant

GRU_GATES: Final = "rnz"
LSTM_GATES: Final = "ifog"


def _float_type(op: Op, mil: Writer) -> DType:
    """Until iOS 17 the layers take only fp32."""
    return op.result.dtype if schema.accepts(op.name, "x", op.result.dtype, mil.opset) else F32


def _in_gate_order(weight: Value, op: Op, gates: str) -> Value:
    if op.attrs["gates"] == gates:
        return weight
    parts = gates_of(weight, op.attrs["gates"], 0)
    return ops.concat(*(parts[name] for name in gates), axis=0)


def _written(op: Op, mil: Writer, types: Sequence[TensorType], **arguments: Any) -> list[Value]:
    """The results of the MIL layer of the same name as `op`."""
    dtype = _float_type(op, mil)
    tensors = {name: ops.cast(x, dtype) for name, x in arguments.items() if isinstance(x, Value)}
    arguments |= {name: fold_to_constant(x) for name, x in tensors.items()}
    types = [TensorType(type.shape, dtype) for type in types]
    layer = mil.op(op.name, types, **arguments, output_sequence=op.attrs["sequence"])
    return [ops.cast(result, op.result.dtype) for result in layer.results]


def _one_direction(op: Op, mil: Writer, **arguments: Any) -> list[Value]:
    """MIL's `reverse` is a flip of the input, and does not flip the outputs back."""
    x, is_reversed = op.operands[0], op.attrs["reverse"]
    if (flip := x.producer("flip")) and flip.attrs["axes"] == (0,):
        x, is_reversed = flip.operands[0], not is_reversed
    arguments |= {"x": x, "initial_h": op.operands[1], "direction": "reverse" if is_reversed else "forward"}
    rows, *state = _written(op, mil, [result.tensor for result in op.results], **arguments)
    return [ops.flip(rows, 0) if op.attrs["reverse"] else rows, *state]


@builds(ops.rnn)
def rnn(op: Op, mil: Writer) -> list[Value]:
    weights = dict(zip(("weight_ih", "weight_hh", "bias"), op.operands[2:]))
    activation = op.attrs["activation"].replace("hard_sigmoid", "sigmoid_hard")
    return _one_direction(op, mil, **weights, activation=activation)


@builds(ops.gru)
def gru(op: Op, mil: Writer) -> list[Value]:
    """MIL has `reset_after` from iOS 18, but Apple's own test of it against PyTorch is marked as failing."""
    require(not op.attrs["reset_after"], "Core ML's gru is known to be right only where it resets the state itself")
    weight_ih, weight_hh, *biases = (_in_gate_order(weight, op, GRU_GATES) for weight in op.operands[2:])
    activations = {"recurrent_activation": op.attrs["gate_activation"], "activation": op.attrs["activation"]}
    bias = functools.reduce(ops.add, biases) if biases else None
    return _one_direction(op, mil, weight_ih=weight_ih, weight_hh=weight_hh, bias=bias, **activations)


def _lstm_weights(op: Op, suffix: str = "") -> dict[str, Value]:
    require(not op.operand("projection"), "Core ML's lstm has no projection")
    weights = [_in_gate_order(weight, op, LSTM_GATES) for weight in op.operands[3:6]] + op.operands[6:]
    return {name + suffix: weight for name, weight in zip(("weight_ih", "weight_hh", "bias", "peephole"), weights)}


def _lstm_options(op: Op, mil: Writer) -> dict[str, Any]:
    return {
        "recurrent_activation": op.attrs["gate_activation"],
        "cell_activation": op.attrs["cell_activation"],
        "activation": op.attrs["activation"],
        "clip": None if op.attrs["clip"] == math.inf else number(op.attrs["clip"], _float_type(op, mil)),
    }


@builds(ops.lstm)
def lstm(op: Op, mil: Writer) -> list[Value]:
    return _one_direction(op, mil, initial_c=op.operands[2], **_lstm_weights(op), **_lstm_options(op, mil))


def bidirectional_lstm(forward: Op, backward: Op, h: Value, c: Value, mil: Writer) -> list[Value]:
    """The results of both layers side by side, from their states side by side."""
    types = [ops.concat(*pair, axis=-1).tensor for pair in zip(forward.results, backward.results)]
    weights = _lstm_weights(forward) | _lstm_weights(backward, "_back")
    given = {"x": forward.operands[0], "initial_h": h, "initial_c": c, "direction": "bidirectional"}
    return _written(forward, mil, types, **given, **weights, **_lstm_options(forward, mil))
