"""Reading reductions, windows and sorts whose bodies have a name in the vocabulary."""

from __future__ import annotations

from irt import ops
from irt.dialects.stablehlo import bodies
from irt.dialects.stablehlo.spelling import VIEWS, read_padding
from irt.dialects.stablehlo.view_elementwise import require_combinable, require_real
from irt.dialects.stablehlo.view_shape import iota_axis, uniform
from irt.errors import Decline, require
from irt.ir import Op, Value
from irt.shapes import Ints, normal_axis


def _plain_combiner(op: Op) -> ops.Combiner:
    """The combiner of a reduction that starts from its neutral element."""
    if (combine := bodies.combiner(op.regions[0])) is None:
        raise Decline("its body is not a sum, product, maximum or minimum")
    require_combinable(combine, op.result.dtype)
    require(op.operands[1].scalar == ops.neutral(combine, op.result.dtype), "it does not start from a neutral value")
    return combine


def _counts_along(x: Value, axis: int) -> bool:
    if x.shape[axis] != 1:
        return iota_axis(x) == axis
    return (only := uniform(x)) is not None and only.scalar == 0


def extreme_and_position(op: Op) -> list[Value]:
    """The results of the two-operand reduction that an argmax or argmin is exported as."""
    require(len(op.results) == 2 and len(op.attrs["dimensions"]) == 1, "it is no argmax or argmin")
    (x, positions, start, first), (axis,) = op.operands, op.attrs["dimensions"]
    require_real(x.dtype)
    require(_counts_along(positions, axis), "its second operand does not count along the axis")
    greatest = bodies.picks_greatest(op.regions[0])
    combine: ops.Combiner = "maximum" if greatest else "minimum"
    require(
        start.scalar == ops.neutral(combine, x.dtype) and first.scalar == 0, "it does not start from neutral values"
    )
    position = ops.squeeze((ops.argmax if greatest else ops.argmin)(x, axis), axis)
    return [ops.squeeze(ops.REDUCTIONS[combine](x, axis), axis), ops.cast(position, positions.dtype)]


@VIEWS("stablehlo.reduce")
def _reduce(op: Op) -> Value | list[Value]:
    if len(op.results) > 1:
        require(not op.results[0].users, "it gives several results in one sweep")
        return extreme_and_position(op)
    axes = op.attrs["dimensions"]
    return ops.squeeze(ops.REDUCTIONS[_plain_combiner(op)](ops.cast(op.operands[0], op.result.dtype), axes), axes)


def window_attribute(op: Op, name: str) -> Ints:
    return op.attrs.get(name) or (1,) * op.operands[0].rank


def read_window(op: Op) -> list[Ints]:
    """The size, the stride and the dilation of the windows along each axis."""
    return [window_attribute(op, f"window_{name}") for name in ("dimensions", "strides", "dilations")]


@VIEWS("stablehlo.reduce_window")
def _reduce_window(op: Op) -> Value:
    require(set(window_attribute(op, "base_dilations")) <= {1}, "it spreads its operand out")
    return windows_combined(op, ops.cast(op.operands[0], op.result.dtype))


def windows_combined(op: Op, x: Value) -> Value:
    """The plain `reduce_window` op on `x`, which is already spread out."""
    combine, padding = _plain_combiner(op), read_padding(op, x.rank)
    window, strides, dilation = read_window(op)
    wide = [axis for axis, size in enumerate(window) if size != 1 or any(padding[axis])]
    if combine == "add" and len(wide) == 1 and {*strides, *dilation} == {1}:
        axis, size = wide[0], x.shape[wide[0]]
        if window[axis] == size and padding[axis] in ((size - 1, 0), (0, size - 1)):
            return ops.cumsum(x, axis, reverse=padding[axis][0] == 0)
    return ops.reduce_window(x, combine, window, strides, padding, dilation)


def sort_axis(op: Op) -> int:
    return normal_axis(op.attrs.get("dimension", -1), op.operands[0].rank)


def reordered(op: Op, order: Value) -> list[Value]:
    """The operands of a sort, in `order`."""
    axis = sort_axis(op)
    return [
        ops.cast(order, x.dtype) if _counts_along(x, axis) else ops.gather_along_axis(x, order, axis)
        for x in op.operands
    ]


@VIEWS("stablehlo.sort")
def _argsort(op: Op) -> list[Value]:
    axis = sort_axis(op)
    only_positions = len(op.operands) == 2 and not op.results[0].users and _counts_along(op.operands[1], axis)
    require(only_positions, "it moves values, which would take a gather as well as a sort")
    (key, descending), *ties = bodies.sort_keys(op.regions[0])
    require(key == 0 and ties in ([], [(1, False)]), "it is no stable sort by its first operand")
    return reordered(op, ops.argsort(op.operands[0], axis, descending))


@VIEWS("chlo.top_k")
def _top_k(op: Op) -> tuple[Value, Value]:
    return ops.top_k(op.operands[0], op.attrs["k"])
