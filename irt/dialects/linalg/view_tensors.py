"""Views of the tensor dialect, and of the ops on tensors that have no body."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import arithmetic
from irt.dialects.linalg.scalars import as_tensor, declared_sizes, mixed, traced
from irt.errors import require
from irt.ir import BOOL, DYNAMIC, Op, Operand, TensorType, Value

VIEWS = Table()
EXPANSIONS = Table()


@VIEWS(*arithmetic.NAMES)
def _elementwise(op: Op) -> Value:
    require(isinstance(op.result.type, TensorType), "it computes a scalar that is not read as a tensor")
    return arithmetic.lift(op, [x if isinstance(x.type, TensorType) else as_tensor(x) for x in op.operands])


@VIEWS("linalg.softmax")
def _softmax(op: Op) -> Value:
    require(op.results, "it works on buffers")
    return ops.softmax(op.operands[0], op.attrs["dimension"])


@EXPANSIONS("tensor.empty")
def _empty(op: Op) -> Value:
    return ops.dynamic_broadcast(ops.constant(0, op.result.dtype), *declared_sizes(op))


@EXPANSIONS("iree_tensor_ext.compute_barrier.start", "iree_tensor_ext.compute_barrier.end")
def _fusion_barrier(op: Op) -> Value:
    return op.operands[0]


@VIEWS("tensor.splat", "flow.tensor.splat")
def _splat(op: Op) -> Value:
    return ops.dynamic_broadcast(ops.cast(as_tensor(op.operands[0]), op.result.dtype), *declared_sizes(op))


@VIEWS("tensor.from_elements")
def _from_elements(op: Op) -> Value:
    require(op.operands, "it has no elements")
    elements = [ops.reshape(ops.cast(traced(scalar), op.result.dtype), [1]) for scalar in op.operands]
    return ops.reshape(ops.concat(*elements, axis=0), op.result.shape)


@VIEWS("tensor.cast")
def _cast(op: Op) -> Value:
    require(op.operands[0].shape.count(DYNAMIC) >= op.result.shape.count(DYNAMIC), "it hides a size that is known")
    return op.operands[0]


@EXPANSIONS("tensor.cast", "flow.tensor.clone")
def _identity(op: Op) -> Value:
    return op.operands[0]


@VIEWS("tensor.expand_shape", "tensor.collapse_shape", "tensor.reshape", "flow.tensor.reshape")
def _reshape(op: Op) -> Value:
    require(op.result.shape.count(DYNAMIC) <= 1, "several of its sizes are dynamic")
    return ops.reshape(op.operands[0], op.result.shape)


@EXPANSIONS("tensor.expand_shape", "flow.tensor.reshape")
def _dynamic_expand(op: Op) -> Value:
    return ops.dynamic_reshape(op.operands[0], *declared_sizes(op))


@EXPANSIONS("tensor.collapse_shape")
def _dynamic_collapse(op: Op) -> Value:
    x = op.operands[0]
    sizes = ops.sizes_of(x)
    return ops.dynamic_reshape(x, *(math.prod([sizes[axis] for axis in group]) for group in op.attrs["reassociation"]))


@VIEWS("tensor.concat")
def _concat(op: Op) -> Value:
    return ops.concat(*op.operands, axis=op.attrs["dim"])


@VIEWS("tensor.pad")
def _pad(op: Op) -> Value:
    require("nofold" not in op.attrs, "it is marked nofold")
    x, amounts = op.operands[0], iter(op.operands[1:])
    low, high = (ops.known_numbers(mixed(op.attrs[name], amounts)) for name in ("static_low", "static_high"))
    (value,) = op.regions[0].results
    inside = value in op.regions[0].arguments or (value.op and value.op.block is op.regions[0])
    return ops.pad(x, ops.cast(traced(value) if inside else as_tensor(value), x.dtype), low, high)


def _region(op: Op, tensors: int) -> tuple[list[Value], list[Value], list[int]]:
    """The offsets, sizes and strides of a slice, whose operands follow `tensors` others."""
    operands = iter(op.operands[tensors:])
    offsets, sizes, strides = (mixed(op.attrs[f"static_{name}"], operands) for name in ("offsets", "sizes", "strides"))
    require(all(stride > 0 for stride in ops.known_numbers(strides)), "it steps backwards")
    return offsets, sizes, ops.known_numbers(strides)


@VIEWS("tensor.extract_slice")
def _extract_slice(op: Op) -> Value:
    x, (offsets, sizes, strides) = op.operands[0], _region(op, 1)
    spans = [
        DYNAMIC
        if size.scalar is None and ops.is_size_of(size, x, axis)
        else max((ops.known_numbers([size])[0] - 1) * stride + 1, 0)
        for axis, (size, stride) in enumerate(zip(sizes, strides))
    ]
    if any(offset.scalar is None for offset in offsets):
        require(DYNAMIC not in spans, "both its offsets and its sizes are dynamic")
        x, starts = ops.dynamic_slice(x, *offsets, sizes=spans), [0] * x.rank
    else:
        starts = ops.known_numbers(offsets)
    x = ops.slice(x, starts, [DYNAMIC if n == DYNAMIC else start + n for start, n in zip(starts, spans)], strides)
    return x if x.rank == op.result.rank else ops.reshape(x, op.result.shape)


def _spread(update: Value, filler: Operand, x: Value, offsets: list[Value], strides: list[int]) -> Value:
    """`update` at its place in a tensor like `x` that is `filler` elsewhere."""
    require(x.tensor.is_static, "it writes with a stride into a dynamic shape")
    places = zip(x.shape, ops.known_numbers(offsets), update.shape, strides)
    high = [whole - start - (size - 1) * step - 1 for whole, start, size, step in places]
    return ops.pad(update, filler, ops.known_numbers(offsets), high, [step - 1 for step in strides])


@VIEWS("tensor.insert_slice")
def _insert_slice(op: Op) -> Value:
    (update, x), (offsets, sizes, strides) = op.operands[:2], _region(op, 2)
    update = ops.reshape(update, ops.known_numbers(sizes))
    if x.scalar is not None and all(offset.scalar is not None for offset in offsets):
        return _spread(update, x.scalar, x, offsets, strides)
    require(all(step == 1 or size == 1 for step, size in zip(strides, update.shape)), "it writes with a stride")
    return ops.dynamic_update_slice(x, update, *offsets)


@EXPANSIONS("tensor.insert_slice")
def _strided_insert(op: Op) -> Value:
    (update, x), (offsets, sizes, strides) = op.operands[:2], _region(op, 2)
    written = _spread(ops.full(ops.known_numbers(sizes), True, BOOL), False, x, offsets, strides)
    return ops.where(written, _spread(ops.reshape(update, ops.known_numbers(sizes)), 0, x, offsets, strides), x)


@VIEWS("tensor.insert")
def _insert(op: Op) -> Value:
    element, x, *position = op.operands
    update = ops.reshape(ops.cast(as_tensor(element), x.dtype), [1] * x.rank)
    return ops.dynamic_update_slice(x, update, *map(as_tensor, position))


@VIEWS("util.optimization_barrier")
def _barrier(op: Op) -> list[Value]:
    require(all(isinstance(value.type, TensorType) for value in op.operands), "it holds a scalar")
    return ops.barrier(*op.operands)
