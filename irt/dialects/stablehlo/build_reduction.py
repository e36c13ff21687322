"""Writing reductions, windows and sorts, with their scalar bodies."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irt import ops
from irt.dialects.stablehlo.build_elementwise import compare
from irt.dialects.stablehlo.spelling import BUILDERS, RETURN, hlo, hlo_op, spell_padding, unless_ones
from irt.errors import require
from irt.ir import BOOL, I32, Block, DType, Op, TensorType, Value
from irt.shapes import with_size, without_axes

_ON_BOOLEANS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}


def _body(dtypes: Sequence[DType], compute: Callable[..., Sequence[Value]]) -> Block:
    return Block.trace([TensorType((), dtype) for dtype in dtypes], compute, RETURN)


def _scalar(name: str, *operands: Value) -> Value:
    return hlo(name, operands, operands[-1].type)


def combining(combine: ops.Combiner | None, dtype: DType) -> Block:
    """The body that combines two elements, or takes the second if `combine` is None."""
    if combine is None:
        return _body([dtype, dtype], lambda old, new: [new])
    return _body([dtype, dtype], lambda a, b: [_scalar(_ON_BOOLEANS[combine] if dtype is BOOL else combine, a, b)])


def _neutral(combine: ops.Combiner, dtype: DType) -> Value:
    return ops.constant(ops.neutral(combine, dtype), dtype)


@BUILDERS(*ops.REDUCTIONS.values())
def _reduce(op: Op) -> Value:
    x, axes, combine = op.operands[0], op.attrs["axes"], ops.combiner_of(op)
    assert combine is not None
    type = TensorType(without_axes(x.shape, axes), x.dtype)
    total = hlo("reduce", [x, _neutral(combine, x.dtype)], type, combining(combine, x.dtype), dimensions=axes)
    return ops.expand_dims(total, axes)


@BUILDERS(ops.argmax, ops.argmin)
def _position(op: Op) -> Value:
    x, axis, greatest = op.operands[0], op.attrs["axis"], op.name == "argmax"

    def pick(a: Value, i: Value, b: Value, j: Value) -> list[Value]:
        wins = compare("greater" if greatest else "less", a, b)
        if x.dtype.is_float:
            wins = _scalar("or", wins, compare("not_equal", a, a))
        first = _scalar("or", wins, _scalar("and", compare("equal", a, b), compare("less", i, j)))
        return [_scalar("select", wins, a, b), _scalar("select", first, i, j)]

    starts = _neutral("maximum" if greatest else "minimum", x.dtype), ops.constant(0, I32)
    types = [TensorType(without_axes(x.shape, (axis,)), dtype) for dtype in (x.dtype, I32)]
    both = hlo_op(
        "reduce", [x, ops.iota(x.shape, axis, I32), *starts], types, _body([x.dtype, I32] * 2, pick), dimensions=(axis,)
    )
    return ops.expand_dims(both.results[1], axis)


@BUILDERS(ops.reduce_window)
def _reduce_window(op: Op) -> Value:
    x, combine = op.operands[0], op.attrs["combine"]
    return hlo(
        "reduce_window",
        [x, _neutral(combine, x.dtype)],
        op.result.type,
        combining(combine, x.dtype),
        window_dimensions=op.attrs["window"],
        window_strides=unless_ones(op.attrs["strides"]),
        window_dilations=unless_ones(op.attrs["dilation"]),
        padding=spell_padding(op.attrs["padding"]),
    )


@BUILDERS(ops.cumsum)
def _cumsum(op: Op) -> Value:
    x, axis, reverse = op.operands[0], op.attrs["axis"], op.attrs["reverse"]
    if not isinstance(size := x.shape[axis], int):
        # A window's size is an attribute, so a mask has to choose the terms.
        count = ops.arange(size, I32)
        term, total = ops.along(count, axis + 1, x.rank + 1), ops.along(count, axis, x.rank + 1)
        taken = ops.greater_equal(term, total) if reverse else ops.less_equal(term, total)
        return ops.squeeze(ops.reduce_sum(ops.where(taken, ops.expand_dims(x, axis), 0), axis + 1), axis + 1)
    padding = [(0, 0)] * x.rank
    padding[axis] = (0, size - 1) if reverse else (size - 1, 0)
    return ops.reduce_window(x, "add", with_size((1,) * x.rank, axis, size), padding=padding) if size else x


@BUILDERS(ops.argsort)
def _argsort(op: Op) -> Value:
    x, axis = op.operands[0], op.attrs["axis"]

    def before(a: Value, b: Value, i: Value, j: Value) -> list[Value]:
        a, b = (b, a) if op.attrs["descending"] else (a, b)
        less, at_most = compare("less", a, b), compare("less_equal", a, b)
        if x.dtype.is_float:
            last = compare("not_equal", b, b)
            at_most = _scalar("or", at_most, last)
            less = _scalar("or", less, _scalar("and", last, compare("equal", a, a)))
        # IREE's sort is not stable by itself, so positions settle ties.
        return [_scalar("select", compare("less", i, j), at_most, less)]

    comparator = _body([x.dtype, x.dtype, I32, I32], before)
    operands = [x, ops.iota(x.shape, axis, I32)]
    return hlo_op("sort", operands, [x.type, op.result.type], comparator, dimension=axis).results[1]


@BUILDERS(ops.top_k)
def _top_k(op: Op) -> list[Value]:
    require(op.attrs["largest"], "chlo.top_k takes only the largest")
    axis, k = op.attrs["axis"], op.attrs["k"]
    x = ops.move_axis(op.operands[0], axis, -1)
    types = [TensorType((*x.shape[:-1], k), dtype) for dtype in (x.dtype, I32)]
    return [ops.move_axis(result, -1, axis) for result in hlo_op("chlo.top_k", [x], types, k=k).results]
