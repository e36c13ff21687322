"""Ops of a rank above Core ML's, computed on merged axes, or else one axis at a time.

Each becomes ops of a low rank between reshapes. The reshapes then merge with those of its neighbours.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from irt import ops
from irt.dialects.mil.build_writer import DIRECT, Writer, settled
from irt.dialects.mil.schema import MAX_RANK
from irt.errors import Decline, require
from irt.ir import I32, Op, Shape, TensorType, Type, Value, substitute

_TOO_HIGH = f"Core ML has no tensors of a rank above {MAX_RANK}"


def is_too_high(type: Type) -> bool:
    return isinstance(type, TensorType) and len(type.shape) > MAX_RANK


def within_rank(op: Op, mil: Writer) -> list[Value]:
    """The results of `op`, which reads or gives a tensor of too high a rank."""
    if op.name != "reshape":
        return _lowered(op, mil)
    require(not is_too_high(op.result.type), _TOO_HIGH)
    # Ops are built last to first, so the producer has not had its turn. It may have other users, so it is replaced.
    while (producer := op.operands[0].op) and producer.name not in ("reshape", "constant"):
        require(producer.traits.vocabulary, _TOO_HIGH)
        values = _lowered(producer, mil)
        substitute(producer, values, [value.op for value in values])
    require(producer, _TOO_HIGH)
    result = ops.reshape(op.operands[0], op.result.shape)
    return [settled(result) if op.operands[0].weight else result]


def _lowered(op: Op, mil: Writer) -> list[Value]:
    if lower := _merged_elementwise if op.traits.elementwise else _LOWERINGS.get(op.name):
        results = ops.as_values(lower(op))
    elif op.name in ("dynamic_update_slice", "barrier"):
        results = ops.as_values(DIRECT[op.name](op, mil))  # type: ignore[arg-type]
    else:
        try:
            results = ops.decompose(op)
        except Decline:
            raise Decline(_TOO_HIGH) from None
    # Without the folds of a reshape, which could bring the op back.
    return [
        new if new.type == old.type else ops.reshape.create([new], old.tensor, shape=old.shape)
        for new, old in zip(results, op.results)
    ]


def _groups(shape: Shape, kind: Callable[[int], Hashable]) -> list[list[int]]:
    """The runs of axes of one `kind`, without the axes of size 1."""
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    return [list(run) for _, run in itertools.groupby(axes, kind)]


def _sizes(shape: Shape, groups: Sequence[Sequence[int]]) -> list[int]:
    return [ops.product(ops.permuted(shape, group)) for group in groups]


def _around(x: Value, shape: Sequence[int], axis: int) -> Value:
    """`x`, which holds the elements of `shape`, with one axis before `axis` and one after it."""
    return ops.reshape(x, (ops.product(shape[:axis]), shape[axis], ops.product(shape[axis + 1 :])))


def _by_axis(x: Value, shape: Shape, step: Callable[[Value, int], Value]) -> Value:
    """`x`, which holds the elements of `shape`, after `step` has changed each axis in turn as the middle of three."""
    for axis in range(len(shape)):
        before = _around(x, shape, axis)
        if (after := step(before, axis)) is not before:
            x, shape = after, ops.with_size(shape, axis, after.shape[1])
    return x


def _stretched(x: Value, shape: Shape) -> Value:
    """The elements of `x` broadcast to `shape`, in a tensor of a low rank."""
    own = ops.padded_to(x.shape, len(shape))
    groups = _groups(shape, lambda axis: own[axis] == 1)
    sizes, wanted = tuple(_sizes(own, groups)), _sizes(shape, groups)
    if len(groups) <= MAX_RANK:
        return ops.broadcast_to(ops.reshape(x, sizes), wanted)
    return _by_axis(x, sizes, lambda y, axis: ops.broadcast_to(y, ops.with_size(y.shape, 1, wanted[axis])))


def _aligned(operands: Sequence[Value], shape: Shape, tail: int) -> list[Value]:
    """`operands`, which broadcast to `shape` before their last `tail` axes, on as few axes as that allows."""
    owns = [ops.padded_to(x.shape[: x.rank - tail], len(shape)) for x in operands]
    groups = _groups(shape, lambda axis: tuple([own[axis] == 1 for own in owns]))
    if len(groups) + tail <= MAX_RANK:
        return [ops.reshape(x, (*_sizes(own, groups), *x.shape[x.rank - tail :])) for x, own in zip(operands, owns)]
    tails = [x.shape[x.rank - tail :] for x in operands]
    return [ops.reshape(_stretched(x, shape + rest), (-1, *rest)) for x, rest in zip(operands, tails)]


def _merged_elementwise(op: Op) -> Value:
    return ops.rebuild(op, *_aligned(op.operands, op.result.shape, 0))


def _matmul(op: Op) -> Value:
    return ops.rebuild(op, *_aligned(op.operands, op.result.shape[:-2], 2))


def _linear(op: Op) -> Value:
    x, *rest = op.operands
    return ops.rebuild(op, ops.reshape(x, (ops.product(x.shape[:-1]), x.shape[-1])), *rest)


def _transpose(op: Op) -> Value:
    (x,), perm = op.operands, op.attrs["perm"]
    order = [axis for axis in perm if x.shape[axis] != 1]
    groups = _groups(x.shape, lambda axis: order.index(axis) - sorted(order).index(axis))
    wanted = sorted(range(len(groups)), key=lambda group: order.index(groups[group][0]))
    sizes, held = _sizes(x.shape, groups), list(range(len(groups)))
    # Groups are brought to the front until the rest can be put in order at once.
    done = 0
    while len(groups) - done + bool(done) > MAX_RANK:
        at = held.index(wanted[done])
        parts = held[:done], held[done:at], held[at : at + 1], held[at + 1 :]
        x = ops.transpose(ops.reshape(x, _sizes(tuple(sizes), parts)), (0, 2, 1, 3))
        held.insert(done, held.pop(at))
        done += 1
    front = [held[:done]] if done else []
    x = ops.reshape(x, _sizes(tuple(sizes), front + [[group] for group in held[done:]]))
    return ops.transpose(x, [0] * len(front) + [held.index(group) - done + len(front) for group in wanted[done:]])


def _along_one_axis(op: Op) -> Any:
    axis = op.attrs["axis"]
    return ops.DEFINITIONS[op.name](*(_around(x, x.shape, axis) for x in op.operands), **op.attrs | {"axis": 1})


def _along_axes(op: Op) -> Value:
    (x, *affine), axes = op.operands, op.attrs["axes"]
    groups = _groups(x.shape, axes.__contains__)
    sizes, merged = tuple(_sizes(x.shape, groups)), [i for i, group in enumerate(groups) if group[0] in axes]
    if not merged:
        sizes, merged = (ops.product(sizes), 1), [1]
    if len(sizes) <= MAX_RANK:
        affine = [ops.reshape(term, ops.permuted(sizes, merged)) for term in affine]
        return ops.rebuild(op, ops.reshape(x, sizes), *affine, axes=merged)
    if "epsilon" in op.attrs:
        return ops.decompose(op)[0]
    return _by_axis(x, sizes, lambda y, axis: ops.rebuild(op, y, axes=1) if axis in merged else y)


_IDLE: dict[str, dict[str, Any]] = {
    "slice": {"starts": 0, "stops": -1, "steps": 1},
    "pad": {"low": 0, "high": 0, "interior": 0},
    "reduce_window": {"window": 1, "strides": 1, "padding": (0, 0), "dilation": 1},
}
"""For the ops that treat each axis by itself, the attributes that leave an axis alone."""


def _separable(op: Op) -> Value:
    x, *rest = op.operands

    def step(y: Value, axis: int) -> Value:
        middle = {name: (idle, op.attrs[name][axis], idle) for name, idle in _IDLE[op.name].items()}
        return ops.rebuild(op, y, *rest, **middle)

    return _by_axis(x, x.shape, step)


def _dynamic_slice(op: Op) -> Value:
    (x, *starts), zero = op.operands, ops.constant(0, I32)

    def step(y: Value, axis: int) -> Value:
        return ops.dynamic_slice(y, zero, starts[axis], zero, sizes=ops.with_size(y.shape, 1, op.result.shape[axis]))

    return _by_axis(x, x.shape, step)


def _gather(op: Op) -> Value:
    (x, indices), axis, batch_dims = op.operands, op.attrs["axis"], op.attrs["batch_dims"]
    batch = [ops.product(x.shape[:batch_dims])] if batch_dims else []
    x = ops.reshape(x, (*batch, ops.product(x.shape[batch_dims:axis]), x.shape[axis], ops.product(x.shape[axis + 1 :])))
    indices = ops.reshape(indices, (*batch, ops.product(indices.shape[batch_dims:])))
    return ops.rebuild(op, x, indices, axis=len(batch) + 1, batch_dims=len(batch))


def _indexed_nd(op: Op) -> Value:
    (x, indices, *updates), axes = op.operands, ops.indexed_axes(op)
    batch = [ops.product(x.shape[: axes.start])] if axes.start else []
    count, rest = ops.product(indices.shape[axes.start : -1]), ops.product(x.shape[axes.stop :])
    require(len(batch) + len(axes) < MAX_RANK, _TOO_HIGH)
    x = ops.reshape(x, (*batch, *x.shape[axes.start : axes.stop], rest))
    indices = ops.reshape(indices, (*batch, count, len(axes)))
    if updates:
        return ops.rebuild(op, x, indices, ops.reshape(updates[0], (count, rest)))
    return ops.rebuild(op, x, indices, batch_dims=len(batch))


_ONE_AXIS = ("concat", "cumsum", "argmax", "argmin", "argsort", "top_k", "softmax", "log_softmax", "gather_along_axis")
_AXES = ("reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "reduce_mean", "logsumexp", "flip")
_LOWERINGS: dict[str, Callable[[Op], Any]] = {
    **dict.fromkeys((*_ONE_AXIS, "size_of"), _along_one_axis),
    **dict.fromkeys((*_AXES, "layer_norm", "rms_norm"), _along_axes),
    **dict.fromkeys(_IDLE, _separable),
    **dict.fromkeys(("gather_nd", "scatter_nd"), _indexed_nd),
    "broadcast_to": lambda op: _stretched(op.operands[0], op.result.shape),
    "transpose": _transpose,
    "matmul": _matmul,
    "linear": _linear,
    "gather": _gather,
    "dynamic_slice": _dynamic_slice,
}
