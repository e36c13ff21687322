"""Normalisations, dropout and recurrent layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from irt import ops
from irt.dialects.aten.binding import TRAINING_MODE, Aliasing, Promoted, aten
from irt.dialects.aten.view_shape import transpose
from irt.dialects.aten.view_slicing import select, stack
from irt.errors import require
from irt.ir import BOOL, Op, Value
from irt.shapes import Dim, Shape


def _aliasing_of_dropout(op: Op) -> Aliasing:
    return Aliasing.NEVER if op.attrs["train"] and op.attrs["p"] else Aliasing.ALWAYS


@aten("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout", aliasing=_aliasing_of_dropout)
def dropout(input: Value, p: float, train: bool) -> Value:
    require(not train or p == 0, TRAINING_MODE)
    return input


@aten("native_dropout")
def dropout_and_mask(input: Value, p: float, train: bool | None) -> list[Value]:
    return [dropout(input, p, train is not False), ops.full(input.shape, True, BOOL)]


def _affine(x: Value, shape: Shape, weight: Value | None, bias: Value | None) -> list[Value]:
    """A norm's scale and bias as the vocabulary takes them: of the input's type, and no bias without a scale."""
    terms = [weight or ops.full(shape, 1, x.dtype), bias] if bias else [weight] if weight else []
    return [ops.cast(term, x.dtype) for term in terms]


def _statistics(x: Value, axes: Sequence[int], eps: float) -> list[Value]:
    """The mean and the inverse of the standard deviation."""
    mean = ops.reduce_mean(x := ops.widen(x), axes)
    return [mean, ops.rsqrt(ops.reduce_mean((x - mean) * (x - mean), axes) + eps)]


@aten("layer_norm", "native_layer_norm")
def layer_norm(
    input: Promoted,
    normalized_shape: list[Dim],
    count: int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> list[Value]:
    axes = range(input.rank - len(normalized_shape), input.rank)
    normal = ops.layer_norm(input, *_affine(input, input.shape[axes[0] :], weight, bias), axes=axes, epsilon=eps)
    return [normal, *(_statistics(input, axes, eps) if count > 1 else [])]


@aten("rms_norm")
def rms_norm(input: Promoted, normalized_shape: list[Dim], weight: Promoted | None = None, eps: Any = None) -> Value:
    axes = range(input.rank - len(normalized_shape), input.rank)
    return ops.rms_norm(input, weight, axes=axes, epsilon=ops.widen(input).dtype.epsilon if eps is None else eps)


@aten("group_norm")
def group_norm(
    input: Promoted,
    num_groups: int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Value:
    return ops.group_norm(input, *_affine(input, input.shape[1:2], weight, bias), groups=num_groups, epsilon=eps)


@aten("native_group_norm")
def group_norm_and_statistics(
    input: Value, weight: Value | None, bias: Value | None, N: Dim, C: Dim, HxW: Dim, group: int, eps: float
) -> list[Value]:
    statistics = _statistics(ops.reshape(input, (N, group, C // group * HxW)), [2], eps)
    return [group_norm(input, group, weight, bias, eps), *(ops.squeeze(x, 2) for x in statistics)]


@aten("instance_norm")
def instance_norm(
    input: Promoted,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value | None,
    running_var: Value | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Value:
    if running_mean:
        return batch_norm(input, weight, bias, eps, running_mean, running_var, use_input_stats)[0]
    return group_norm(input, int(input.shape[1]), weight, bias, eps)


@aten("batch_norm", "native_batch_norm", "_native_batch_norm_legit", "_native_batch_norm_legit_no_training")
def batch_norm(
    input: Promoted,
    weight: Value | None,
    bias: Value | None,
    eps: float,
    running_mean: Value | None = None,
    running_var: Value | None = None,
    training: bool = False,
    momentum: float = 0,
    cudnn_enabled: bool = True,
) -> list[Value]:
    channels = input.shape[1:2]
    scale, shift = _affine(input, channels, weight, bias or ops.full(channels, 0, input.dtype))
    if running_mean and running_var:
        require(not training, TRAINING_MODE)
        mean, variance = (ops.cast(x, input.dtype) for x in (running_mean, running_var))
        return [ops.batch_norm(input, mean, variance, scale, shift, epsilon=eps), *[ops.full([0], 0, input.dtype)] * 2]
    others = [axis for axis in range(input.rank) if axis != 1]
    normal = ops.layer_norm(input, axes=others, epsilon=eps) * ops.along(scale, 1, input.rank)
    return [
        normal + ops.along(shift, 1, input.rank),
        *(ops.squeeze(x, others) for x in _statistics(input, others, eps)),
    ]


Layer = Callable[..., Sequence[Value]]
"""Takes the input, the states, PyTorch's weights of one layer and direction, and `reverse`."""


def _lstm(x: Value, states: list[Value], weights: list[Value], reverse: bool) -> Sequence[Value]:
    projection = weights.pop() if len(weights) % 2 else None
    (h, c), (weight_ih, weight_hh, *biases) = states, weights
    bias = biases[0] + biases[1] if biases else ops.full(weight_ih.shape[:1], 0, x.dtype)
    peephole = projection and ops.full([3 * c.shape[-1]], 0, x.dtype)
    return ops.lstm(x, h, c, weight_ih, weight_hh, bias, peephole, projection, reverse=reverse)


def _gru(x: Value, states: list[Value], weights: list[Value], reverse: bool) -> Sequence[Value]:
    return ops.gru(x, *states, *weights, reverse=reverse)


def _rnn(activation: ops.Activation) -> Layer:
    def layer(x: Value, states: list[Value], weights: list[Value], reverse: bool) -> Sequence[Value]:
        weight_ih, weight_hh, *biases = weights
        bias = biases[0] + biases[1] if biases else None
        return ops.rnn(x, states[0], weight_ih, weight_hh, bias, activation=activation, reverse=reverse)

    return layer


def _recurrent(name: str, layer: Layer) -> None:
    @aten(name)
    def stacked(
        input: Promoted,
        hx: list[Promoted],
        params: list[Promoted],
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> list[Value]:
        require(not train or dropout == 0 or num_layers == 1, TRAINING_MODE)
        x, directions = transpose(input, 0, 1) if batch_first else input, 1 + bidirectional
        each, last_states = len(params) // (num_layers * directions), []
        for first in range(0, num_layers * directions, directions):
            outputs = []
            for index in range(first, first + directions):
                states, weights = [select(h, 0, index) for h in hx], params[index * each : (index + 1) * each]
                output, *last = layer(x, states, weights, index > first)
                outputs.append(output)
                last_states.append(last)
            x = ops.concat(*outputs, axis=-1)
        return [transpose(x, 0, 1) if batch_first else x, *(stack(list(states)) for states in zip(*last_states))]

    @aten(f"{name}_cell")
    def cell(
        input: Promoted,
        hx: list[Promoted],
        w_ih: Promoted,
        w_hh: Promoted,
        b_ih: Promoted | None = None,
        b_hh: Promoted | None = None,
    ) -> Sequence[Value]:
        biases = [bias or ops.full(w_ih.shape[:1], 0, input.dtype) for bias in (b_ih, b_hh)]
        return layer(ops.expand_dims(input, 0), hx, [w_ih, w_hh, *biases], False)[1:]


for _name, _layer in {"lstm": _lstm, "gru": _gru, "rnn_tanh": _rnn("tanh"), "rnn_relu": _rnn("relu")}.items():
    _recurrent(_name, _layer)
