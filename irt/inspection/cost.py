"""The work of each op, from its shapes alone. It says nothing of time."""

from __future__ import annotations

from typing import NamedTuple

from irt.dialects.listing import CONTROL_FLOW, bare_name, is_constant
from irt.dialects.mil.form import is_compressed
from irt.ir import Op, TensorType, Value, Weight
from irt.ops import flops

_RESHAPES = ("reshape", "reshape_like", "squeeze", "expand_dims", "flatten2d", "expand_shape", "collapse_shape")
_FREE = (*_RESHAPES, *CONTROL_FLOW, "identity", "shape", "dim", "empty")
_SELECTING = ("gather", "slice", "dynamic_slice", "extract")
_SHUFFLES = ("transpose", "tile", "concat", "concatenate", "stack")


class Cost(NamedTuple):
    """A tensor whose shape is not fixed counts as empty in the bytes, and as of a typical size in the arithmetic."""

    flops: int = 0
    """Float operations: 2 for a multiply-add, and 1 for each element of any other arithmetic."""
    bytes_moved: int = 0
    """Bytes read and written, were no two ops fused."""
    bytes_shuffled: int = 0
    """The part of `bytes_moved` that is due to transposes, tiles and concats."""


def cost(op: Op, meaning: list[Op]) -> Cost:
    """The cost of an op of any dialect, given its entry in `meanings`."""
    kind = meaning[0].name if op.name == "linalg.generic" and len(meaning) == 1 else bare_name(op)
    moved = _bytes_moved(op, kind)
    return Cost(sum(map(flops, meaning)), moved, moved if kind in _SHUFFLES else 0)


def weights_read(op: Op) -> dict[Value, int]:
    """The constants that an op of any dialect reads, with the bytes that each is stored in."""
    return {x: _stored_bytes(x) for x in op.operands if is_constant(x.op)}


def _bytes_moved(op: Op, kind: str) -> int:
    written = sum(map(_stored_bytes, op.results))
    if kind in _FREE:
        return 0
    if kind.startswith(_SELECTING) and kind != "slice_update":
        return 2 * written
    # The destination of a linalg op is only where its result goes.
    read = op.operands[: -len(op.results)] if op.name.startswith("linalg.") else op.operands
    return written + sum(map(_stored_bytes, dict.fromkeys(read)))


def _stored_bytes(x: Value) -> int:
    if not isinstance(x.type, TensorType):
        return 0
    if x.op and is_compressed(x.op):
        literals = sum(item.type.nbytes for item in x.op.attrs.values() if isinstance(item, Weight))
        return literals + sum(map(_stored_bytes, x.op.operands))
    is_setting = is_constant(x.op) and len(x.shape) <= 1 and x.size <= 10 and not (x.dtype.is_float and x.shape)
    return 0 if is_setting else x.type.nbytes
