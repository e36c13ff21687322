"""Taking rows out of a compressed weight without expanding it."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.mil import form
from irt.errors import Decline, require
from irt.ir import Function, Op, TensorType, Value, Weight

_BY_BLOCKS = ("mil.constexpr_blockwise_shift_scale", "mil.constexpr_lut_to_dense", "mil.constexpr_cast")
_PER_CHANNEL = "mil.constexpr_affine_dequantize"


def _parts_by_rows(op: Op) -> dict[str, Value]:
    """The arguments that have an entry for each row, or for each block of rows."""
    given = {
        name: ops.constant(item) if isinstance(item, Weight) else item[0] for name, item in form.arguments(op).items()
    }
    if op.name == _PER_CHANNEL:
        along_rows = given["axis"].scalar % op.result.rank == 0
        names = ("quantized_data", *(("scale", "zero_point") if along_rows else ()))
    elif op.name in _BY_BLOCKS and "shape" not in given:
        require("vector_axis" not in given or given["lut"].shape[-1] == 1, "its palette holds vectors")
        names = tuple(given)
    else:
        raise Decline(f"{op.name} of iOS {form.opset(Function.around(op))} packs its rows together")
    return {name: given[name] for name in names if name in given and given[name].shape[:1] > (1,)}


def block_rows(op: Op) -> int:
    """The rows that share a scale or a palette, and so cannot be parted."""
    nested = [block_rows(x.op) for x in _parts_by_rows(op).values() if x.op and not x.weight]
    return math.lcm(*nested, *(op.result.shape[0] // x.shape[0] for x in _parts_by_rows(op).values()))


def rows(op: Op, start: int, stop: int) -> Value:
    """Rows `start` to `stop` of the compressed weight that `op` gives. They must not cut a block."""
    arguments: dict[str, form.Argument] = dict(form.arguments(op))
    for name, x in _parts_by_rows(op).items():
        first, last = (end * x.shape[0] // op.result.shape[0] for end in (start, stop))
        if x.op and not x.weight:
            arguments[name] = rows(x.op, first, last)
        else:
            require(ops.is_known(x), "the values of its compressed weight are missing")
            arguments[name] = ops.known_weight(ops.slice_axis(x, 0, first, last))
    type = TensorType((stop - start, *op.result.shape[1:]), op.result.dtype)
    part = form.create(op.name.removeprefix("mil."), arguments, [type])
    part.traits = op.traits
    return part.result
