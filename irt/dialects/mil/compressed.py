"""Cutting and reshaping a compressed weight without expanding it."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.mil import form
from irt.errors import Decline, require
from irt.ir import ArrayWeight, Op, TensorType, Value, Weight

_PALETTE = "mil.constexpr_lut_to_dense"
_BY_BLOCKS = ("mil.constexpr_blockwise_shift_scale", _PALETTE, "mil.constexpr_cast")
_PER_CHANNEL = "mil.constexpr_affine_dequantize"


def _given(op: Op) -> dict[str, Value]:
    arguments = form.arguments(op).items()
    return {name: ops.constant(item) if isinstance(item, Weight) else item[0] for name, item in arguments}


def _part(x: Value, start: int, stop: int) -> form.Argument:
    if x.op and not x.weight:
        return rows(x.op, start, stop)
    require(ops.is_known(x), "the values of its compressed weight are missing")
    return ops.known_weight(ops.slice_axis(x, 0, start, stop))


def _parts_by_rows(op: Op) -> dict[str, Value]:
    """The arguments that have an entry for each row, or for each block of rows."""
    given = _given(op)
    if op.name == _PER_CHANNEL:
        along_rows = given["axis"].scalar % op.result.rank == 0
        names = ("quantized_data", *(("scale", "zero_point") if along_rows else ()))
    elif op.name == _PALETTE and "shape" in given:
        names = ()
    elif op.name in _BY_BLOCKS:
        require("vector_axis" not in given or given["lut"].shape[-1] == 1, "its palette holds vectors")
        names = tuple(given)
    else:
        raise Decline(f"the rows of {op.name} are packed together")
    return {name: given[name] for name in names if name in given and given[name].shape[:1] > (1,)}


def block_rows(op: Op) -> int:
    """The rows that share a scale or a palette, and so cannot be parted."""
    nested = [block_rows(x.op) for x in _parts_by_rows(op).values() if x.op and not x.weight]
    return math.lcm(*nested, *(op.result.shape[0] // x.shape[0] for x in _parts_by_rows(op).values()))


def rows(op: Op, start: int, stop: int) -> Value:
    """Rows `start` to `stop` of the compressed weight that `op` gives. They must not cut a block or a byte."""
    arguments: dict[str, form.Argument] = dict(form.arguments(op))
    for name, x in _parts_by_rows(op).items():
        arguments[name] = _part(x, *(int(end * x.shape[0] // op.result.shape[0]) for end in (start, stop)))
    type, given = TensorType((stop - start, *op.result.shape[1:]), op.result.dtype), _given(op)
    if "shape" in given:
        # Before iOS 18, a palette's indices are one stream of bits.
        row_bits = int(math.prod(type.shape[1:])) * (int(given["lut"].size).bit_length() - 1)
        arguments["indices"] = _part(given["indices"], start * row_bits // 8, math.ceil(stop * row_bits / 8))
        arguments["shape"] = ArrayWeight(type.shape, given["shape"].dtype)
    return _like(op, arguments, type)


def with_unit_axes(op: Op, axis: int, count: int) -> Value:
    """The compressed weight that `op` gives, with `count` axes of size 1 put in at `axis`, as a 1x1 kernel has."""
    arguments: dict[str, form.Argument] = dict(form.arguments(op))
    given, type = _given(op), ops.expand_dims(op.result, range(axis, axis + count)).tensor
    require(op.name in (*_BY_BLOCKS, _PER_CHANNEL), f"{op.name} cannot take a kernel's shape")
    require(all(0 <= given[name].scalar < axis for name in ("axis", "vector_axis") if name in given), "its axis moves")
    if "shape" in given:
        return _like(op, arguments | {"shape": ArrayWeight(type.shape, given["shape"].dtype)}, type)
    for name, x in given.items():
        if x.rank < op.result.rank:
            continue
        if x.op and not x.weight:
            arguments[name] = with_unit_axes(x.op, axis, count)
        else:
            require(ops.is_known(x), "the values of its compressed weight are missing")
            arguments[name] = ops.known_weight(ops.expand_dims(x, range(axis, axis + count)))
    return _like(op, arguments, type)


def _like(op: Op, arguments: dict[str, form.Argument], type: TensorType) -> Value:
    new = form.create(op.name.removeprefix("mil."), arguments, [type])
    new.traits = op.traits
    return new.result
