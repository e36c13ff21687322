"""Views of the tensor dialect, and of the ops on tensors that have no body."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import arithmetic
from irt.dialects.linalg.scalars import OPERAND, as_tensor, declared_sizes, mixed, traced
from irt.errors import require
from irt.ir import BOOL, DYNAMIC, Op, Operand, TensorType, Value
from irt.shapes import Dim, all_fixed, at_most, dims, extra_ones, permuted

VIEWS = Table()
EXPANSIONS = Table()


@VIEWS(*arithmetic.NAMES)
def _plain_elementwise(op: Op) -> Value:
    arithmetic.require_viewable(op)
    return _elementwise(op)


@EXPANSIONS("math.fma", "math.log2")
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
    require(
        all(not all_fixed([old]) for old, new in zip(op.operands[0].shape, op.result.shape) if new == DYNAMIC),
        "it hides a size that is known",
    )
    return op.operands[0]


@EXPANSIONS("tensor.cast", "flow.tensor.clone")
def _identity(op: Op) -> Value:
    return op.operands[0]


@VIEWS("tensor.expand_shape", "flow.tensor.reshape")
def _expand(op: Op) -> Value:
    x, declared = op.operands[0], op.result.shape
    return ops.reshape(x, declared) if declared.count(DYNAMIC) <= 1 else ops.dynamic_reshape(x, *declared_sizes(op))


@VIEWS("tensor.collapse_shape")
def _collapse(op: Op) -> Value:
    (x,), groups = op.operands, op.attrs["reassociation"]
    return ops.reshape(x, [math.prod(permuted(x.shape, group)) for group in groups])


@VIEWS("tensor.reshape")
def _reshape(op: Op) -> Value:
    (x, sizes), declared = op.operands, op.result.shape
    return ops.reshape(x, declared) if DYNAMIC not in declared else ops.dynamic_reshape(x, *ops.elements(sizes))


@VIEWS("tensor.concat")
def _concat(op: Op) -> Value:
    return ops.concat(*op.operands, axis=op.attrs["dim"])


def _sizes(static: Sequence[int], operands: Iterator[Value]) -> list[Dim]:
    return list(map(ops.to_dim, mixed(static, operands)))


@VIEWS("tensor.pad")
def _pad(op: Op) -> Value:
    require("nofold" not in op.attrs, "it is marked nofold")
    x, amounts = op.operands[0], iter(op.operands[1:])
    low, high = (_sizes(op.attrs[name], amounts) for name in ("static_low", "static_high"))
    (value,) = op.regions[0].results
    inside = value in op.regions[0].arguments or (value.op and value.op.block is op.regions[0])
    return ops.pad(x, ops.cast(traced(value) if inside else as_tensor(value), x.dtype), low, high)


def _region(op: Op, tensors: int) -> tuple[list[Value], list[Dim], list[int]]:
    """The offsets, sizes and strides of a slice, whose operands follow `tensors` others."""
    operands = iter(op.operands[tensors:])
    offsets, sizes = mixed(op.attrs["static_offsets"], operands), _sizes(op.attrs["static_sizes"], operands)
    strides = ops.known_numbers(mixed(op.attrs["static_strides"], operands), "strides")
    require(all(stride > 0 for stride in strides), "it steps backwards")
    return offsets, sizes, strides


@VIEWS("tensor.extract_slice")
def _extract_slice(op: Op) -> Value:
    x, (offsets, sizes, strides) = op.operands[0], _region(op, 1)
    spans = [size if stride == 1 else dims.maximum((size - 1) * stride + 1, 0) for size, stride in zip(sizes, strides)]
    starts = [start for start in map(ops.as_dim, offsets) if start is not None]
    if len(starts) < x.rank:
        x, starts = ops.dynamic_slice(x, *offsets, sizes=spans), [0] * x.rank
    x = ops.slice(x, starts, [start + span for start, span in zip(starts, spans)], strides)
    declared = [DYNAMIC if size == OPERAND else size for size in op.attrs["static_sizes"]]
    return ops.squeeze(ops.assume_shape(x, sizes), extra_ones(declared, op.result.shape) or [])


def _spread(update: Value, filler: Operand, x: Value, offsets: list[Value], strides: list[int]) -> Value:
    """`update` at its place in a tensor like `x` that is `filler` elsewhere."""
    require(all(at_most(1, size) for size, step in zip(update.shape, strides) if step > 1), "it may write nothing")
    starts = list(map(ops.to_dim, offsets))
    places = zip(x.shape, starts, update.shape, strides)
    high = [whole - start - (size - 1) * step - 1 for whole, start, size, step in places]
    return ops.assume_shape(ops.pad(update, filler, starts, high, [step - 1 for step in strides]), x.shape)


@VIEWS("tensor.insert_slice")
def _insert_slice(op: Op) -> Value:
    (update, x), (offsets, sizes, strides) = op.operands[:2], _region(op, 2)
    update = ops.reshape(update, sizes)
    if x.scalar is not None and all(offset.scalar is not None for offset in offsets):
        return _spread(update, x.scalar, x, offsets, strides)
    require(all(step == 1 or size == 1 for step, size in zip(strides, update.shape)), "it writes with a stride")
    return ops.dynamic_update_slice(x, update, *offsets)


@EXPANSIONS("tensor.insert_slice")
def _strided_insert(op: Op) -> Value:
    (update, x), (offsets, sizes, strides) = op.operands[:2], _region(op, 2)
    written = _spread(ops.full(sizes, True, BOOL), False, x, offsets, strides)
    return ops.where(written, _spread(ops.reshape(update, sizes), 0, x, offsets, strides), x)


@VIEWS("tensor.insert")
def _insert(op: Op) -> Value:
    element, x, *position = op.operands
    update = ops.reshape(ops.cast(as_tensor(element), x.dtype), [1] * x.rank)
    return ops.dynamic_update_slice(x, update, *map(as_tensor, position))


@VIEWS("util.optimization_barrier")
def _barrier(op: Op) -> list[Value]:
    require(all(isinstance(value.type, TensorType) for value in op.operands), "it holds a scalar")
    return ops.barrier(*op.operands)
