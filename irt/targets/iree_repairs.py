"""Respelling the ops that IREE gets wrong, so that they give the answer that their dialect defines."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irt import ops
from irt.dialects.linalg import emit
from irt.dialects.stablehlo import drop_shardings
from irt.dialects.stablehlo.spelling import hlo, read_layout, read_padding, read_struct, spell_padding, struct
from irt.dialects.stablehlo.view_control import PLACEMENTS, unplaced
from irt.errors import Decline, require
from irt.ir import DYNAMIC, I32, I64, INDEX, Module, Op, Replacement, TensorType, Value, substitute
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.shapes import Dim, Ints, with_size

_BARRIER = "util.optimization_barrier"
_SCATTER_LEFT = "it needs fixed sizes for a margin, so on IREE every index of this scatter must be in bounds"


def _with_operands(op: Op, operands: Sequence[Value]) -> Op:
    copy = op.clone({})
    copy.operands = list(operands)
    return copy


def _fenced(x: Value) -> Value:
    """`x`, which IREE cannot fold or fuse with what reads it."""
    return ops.barrier(x)[0]


def _signed(indices: Value) -> Value:
    """IREE reads an unsigned index as signed."""
    if indices.dtype.kind == "uint" and not I32.holds(indices.dtype):
        indices = ops.minimum(indices, I32.limits[1])
    return ops.cast(indices, I64 if indices.dtype is I64 else I32)


def _as_index_vector(items: Sequence[Value], indices: Value, vector_axis: int) -> Value:
    items = [ops.cast(item, indices.dtype) for item in items]
    if len(items) == 1:
        return items[0]
    return ops.along(ops.concat(*(ops.reshape(item, [1]) for item in items), axis=0), vector_axis, indices.rank)


def _clamped(indices: Value, x: Value, axes: Ints, window: Sequence[Dim], vector_axis: int) -> Value:
    last = _as_index_vector([ops.measure(x, axis) - window[axis] for axis in axes], indices, vector_axis)
    return ops.minimum(ops.maximum(indices, _like(ops.constant(0, indices.dtype), indices)), _like(last, indices))


def _like(x: Value, other: Value) -> Value:
    """`x`, ready to meet `other` in an elementwise op. A size that is `?` here has to be measured for that."""
    if other.tensor.is_static:
        return x
    shape = ops.concat(*(ops.reshape(ops.measure(other, axis), [1]) for axis in range(other.rank)), axis=0)
    axes = tuple(range(other.rank - x.rank, other.rank))
    return hlo("dynamic_broadcast_in_dim", [x, shape], other.type, broadcast_dimensions=axes)


def _gather(op: Op) -> Replacement | None:
    """IREE does not clamp."""
    (x, indices), numbers = op.operands, read_struct(op.attrs["dimension_numbers"])
    (vector_axis,), axes = numbers.get("index_vector_dim", (0,)), numbers.get("start_index_map", ())
    if not axes:
        return None
    return _with_operands(op, [x, _clamped(_signed(indices), x, axes, op.attrs["slice_sizes"], vector_axis)])


def _scatter(op: Op) -> Replacement | None:
    """IREE writes outside the tensor where it should drop the update. Such updates go to a margin that is cut off."""
    numbers, count = read_struct(op.attrs["scatter_dimension_numbers"]), len(op.results)
    (vector_axis,), axes = numbers.get("index_vector_dim", (0,)), numbers.get("scatter_dims_to_operand_dims", ())
    targets, given, updates = op.operands[:count], op.operands[count], op.operands[count + 1 :]
    x, indices = targets[0], _signed(given)
    if not axes:
        return None
    require(x.tensor.is_static, _SCATTER_LEFT)
    single = numbers.get("inserted_window_dims", ()) + numbers.get("input_batching_dims", ())
    sizes = (updates[0].shape[axis] for axis in numbers.get("update_window_dims", ()))
    window = [1 if axis in single else next(sizes) for axis in range(x.rank)]
    require(DYNAMIC not in window, _SCATTER_LEFT)
    clamped = _clamped(indices, x, axes, window, vector_axis)
    valid = ops.equal(clamped, indices)
    valid = ops.reduce_min(valid, vector_axis) if vector_axis < indices.rank else valid
    if valid.size == count == 1 and op.regions[0].results == op.regions[0].arguments[1:]:
        # One window, as in a key-value cache, is better written back as it was: a margin would cost two copies.
        written = ops.where(ops.reshape(valid, ()), updates[0], _current_windows(op, clamped, window))
        return _with_operands(op, [x, clamped, _fenced(written)])  # A kernel cannot both read and write the window.
    margin = with_size([0] * x.rank, axes[0], window[axes[0]])
    outside = [ops.constant(x.shape[axis] * (axis == axes[0]), I32) for axis in axes]
    padded = [ops.pad(target, ops.constant(0, target.dtype), low=[0] * x.rank, high=margin) for target in targets]
    indices = ops.where(valid, indices, _as_index_vector(outside, indices, vector_axis))
    new = _with_operands(op, [*padded, ops.cast(indices, I32), *updates])
    new.attrs.pop("indices_are_sorted", None)
    for result, target in zip(new.results, padded):
        result.type = target.type
    return [_as_declared(ops.slice(grown, [0] * x.rank, x.shape), old) for grown, old in zip(new.results, op.results)]


def _as_declared(x: Value, result: Value) -> Value:
    """The type of a `result` may still have a `?` where the shapes of the inputs have been given."""
    return x if x.type == result.type else hlo("convert", [x], result.type)


def _current_windows(scatter: Op, indices: Value, window: Sequence[Dim]) -> Value:
    numbers = read_struct(scatter.attrs["scatter_dimension_numbers"])
    fields = {ours: numbers.get(theirs, ()) for theirs, ours in _GATHER_FIELDS.items()}
    spelt = struct("gather", **fields, index_vector_dim=numbers.get("index_vector_dim", (0,))[0])
    x, _, updates = scatter.operands
    return hlo("gather", [x, indices], updates.type, dimension_numbers=spelt, slice_sizes=tuple(window))


def _spreads(op: Op) -> bool:
    attribute, idle = _SPACING.get(op.name, ("", None))
    return any(gap != idle for gap in op.attrs.get(attribute) or ())


def _with_fenced_inputs(op: Op) -> Op:
    count = len(op.results)
    return _with_operands(op, [*map(_fenced, op.operands[:count]), *op.operands[count:]])


def _windowing(op: Op) -> Replacement | None:
    """IREE merges the spreading out of elements with any padding before it, and puts them in the wrong places."""
    return _with_fenced_inputs(op) if _spreads(op) else None


def _padding(op: Op) -> Replacement | None:
    """It does the same with any padding after it, and cannot compile two paddings in a row."""
    if _spreads(op):
        return _fenced(_with_fenced_inputs(op).result)
    return _with_fenced_inputs(op) if op.operands[0].producer("stablehlo.pad", "tensor.pad") else None


def _sort(op: Op) -> Replacement | None:
    """IREE sorts a result that nothing reads on the stack, which a long one overflows."""
    return ops.barrier(*op.clone({}).results) if len(op.results) > 1 else None


def _sized_barrier(x: Value) -> Value:
    """A barrier in linalg. IREE loses the flexible sizes of its result unless it is told them again."""
    fenced = Op(_BARRIER, [x], [x.type]).result
    flexible = [axis for axis, size in enumerate(x.shape) if size == DYNAMIC]
    sizes = [emit.make("tensor.dim", [x, emit.index(axis)], emit.scalar_type(INDEX)) for axis in flexible]
    return Op("flow.tensor.tie_shape", [fenced, *sizes], [x.type]).result if sizes else fenced


def _barrier(op: Op) -> Replacement | None:
    tensors = [x for x in op.operands if isinstance(x.type, TensorType)]
    is_flexible = tensors == op.operands and not all(x.tensor.is_static for x in tensors)
    return list(map(_sized_barrier, tensors)) if is_flexible else None


def unfused_as_written(module: Module) -> Module:
    """A copy of a linalg module with a barrier after each op of that dialect. None of irt's views has a part in it."""
    module = module.copy()
    for op in [op for op in module.body.walk() if op.name.startswith("linalg.") and op.name != "linalg.fill"]:
        if op.results and all(isinstance(x.type, TensorType) for x in op.results):
            fenced = list(map(_sized_barrier, op.clone({}).results))
            substitute(op, fenced, [x.op for x in fenced])
    return module


def _convolution(op: Op) -> Replacement | None:
    """IREE fails on an axis that has one window and, because of the stride, some elements left over."""
    (x, kernel), attrs, layout = op.operands, op.attrs, read_layout(op.attrs["dimension_numbers"])
    padding, stops = read_padding(op, x.rank - 2), list(x.shape)
    if max(attrs.get("lhs_dilation") or (1,)) > 1:
        return _windowing(op)
    for index, (axis, (low, high)) in enumerate(zip(layout.input[2:], padding)):
        extent = (kernel.shape[layout.kernel[index + 2]] - 1) * (attrs.get("rhs_dilation") or [1] * x.rank)[index] + 1
        if op.result.shape[layout.output[index + 2]] == 1 and low + x.shape[axis] + high > extent > low:
            stops[axis] = min(x.shape[axis], extent - low)
            padding[index] = low, extent - low - stops[axis]
    if (tuple(stops), padding) == (x.shape, read_padding(op, x.rank - 2)):
        return None
    require(x.tensor.is_static, "it needs fixed sizes to cut off the elements that its one window leaves over")
    new = _with_operands(op, [ops.slice(x, [0] * x.rank, stops), kernel])
    new.attrs.pop("padding", None)
    new.attrs |= {"padding": spelt} if (spelt := spell_padding(padding)) else {}
    return new


def _packed_indices(op: Op) -> Op | None:
    """IREE fails where it computes ahead of time on the indices of a palette that are narrower than a byte."""
    (x,) = op.operands
    is_packed = isinstance(x.type, TensorType) and x.dtype.kind == "uint" and x.dtype.bits < 8
    return _with_operands(op, [_fenced(x)]) if is_packed else None


_GATHER_FIELDS = {
    "update_window_dims": "offset_dims",
    "inserted_window_dims": "collapsed_slice_dims",
    "input_batching_dims": "operand_batching_dims",
    "scatter_indices_batching_dims": "start_indices_batching_dims",
    "scatter_dims_to_operand_dims": "start_index_map",
}
_SPACING = {
    "stablehlo.convolution": ("lhs_dilation", 1),
    "stablehlo.reduce_window": ("base_dilations", 1),
    "stablehlo.pad": ("interior_padding", 0),
    "tensor.insert_slice": ("static_strides", 1),
}
"""The attribute by which an op spreads its operand out, and the entry that leaves an axis as it is."""
_REPAIRS: dict[str, Callable[[Op], Replacement | None]] = {
    **dict.fromkeys(("stablehlo.pad", "tensor.pad", "tensor.insert_slice"), _padding),
    "stablehlo.reduce_window": _windowing,
    **dict.fromkeys(("stablehlo.sort", "chlo.top_k", "iree_linalg_ext.sort"), _sort),
    _BARRIER: _barrier,
    "stablehlo.convert": _packed_indices,
    "stablehlo.gather": _gather,
    "stablehlo.scatter": _scatter,
    "stablehlo.convolution": _convolution,
    **dict.fromkeys(PLACEMENTS, unplaced),
}


@define_pass(Promise.EXACT, form="dialect")
def iree_repairs(context: Context) -> None:
    """Respell the ops that IREE gets wrong or cannot compile, so that they give the answer that their dialect defines.

    It runs before a module is compiled for IREE. It also drops shardings, which IREE cannot read.
    """
    module = context.module
    drop_shardings(module)
    for op in module.body.walk():
        for name in [name for name in op.attrs if name.startswith("sdy.")]:
            del op.attrs[name]
    for op in [op for op in module.body.walk() if op.name in _REPAIRS]:
        try:
            replacement = _REPAIRS[op.name](op)
        except Decline as declined:
            context.remark(op, declined.cause)
            continue
        if replacement is not None and context.replace(op, replacement):
            module.viewed = True  # It holds vocabulary ops now, and so has to be built.
