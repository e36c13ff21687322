"""The ops that move elements about, written in Core AI."""

from __future__ import annotations

import itertools
import math

from irt import ops
from irt.analysis import Ranges
from irt.dialects.coreai import LIMITS
from irt.dialects.coreai.emit import builds, emit, option, plain_cast, signed, unsigned
from irt.dialects.respelling import in_int32, is_narrow, unbatched_gather, valid_starts, without_interior
from irt.errors import require
from irt.ir import I32, SMALL, U32, Block, Op, Replacement, TensorType, Value
from irt.shapes import at_most, extra_ones, inverse_permutation
from irt.toolkit import fold_moves

_SCATTER_MODES = {"add": "add", "multiply": "mul", "maximum": "max", "minimum": "min"}


@builds(ops.arange)
def arange(op: Op, ranges: Ranges) -> Value:
    (size,), dtype = op.result.tensor
    if isinstance(size, int) and size <= SMALL:
        return ops.constant(ops.folded(op))
    return ops.cast(emit("range", TensorType((size,), I32), signed(0), ops.to_value(size), signed(1)), dtype)


@builds(ops.measure)
def measure(op: Op, ranges: Ranges) -> Value:
    (x,), axis = op.operands, op.attrs["axis"]
    shape = plain_cast(emit("get_shape", TensorType((x.rank,), U32), x), I32)
    return ops.reshape(ops.slice_axis(shape, 0, axis, axis + 1), ())


@builds(ops.reshape)
def reshape(op: Op, ranges: Ranges) -> Value:
    (x,), shape = op.operands, op.result.shape
    if x.weight and op.result.tensor.is_static:  # The file holds the elements once for all shapes.
        return fold_moves(op.result)
    if not op.result.tensor.is_static:  # These need no sizes.
        if dropped := extra_ones(x.shape, shape):
            return emit("shrink_dims", op, x, signed(dropped))
        if added := extra_ones(shape, x.shape):
            return emit("expand_dims", op, x, signed(added))
    return emit("reshape", op, x, signed(shape))


@builds(ops.transpose)
def transpose(op: Op, ranges: Ranges) -> Value:
    return emit("transpose", op, *op.operands, unsigned(op.attrs["perm"]))


@builds(ops.flip)
def flip(op: Op, ranges: Ranges) -> Value:
    return emit("reverse", op, *op.operands, signed(op.attrs["axes"]))


@builds(ops.tile)
def tile(op: Op, ranges: Ranges) -> Value:
    return emit("tile", op, *op.operands, unsigned(op.attrs["repeats"]))


@builds(ops.broadcast_to, ops.stretch)
def broadcast(op: Op, ranges: Ranges) -> Value:
    return emit("broadcast_to", op, *op.operands, unsigned(op.result.shape))


@builds(ops.concat)
def concat(op: Op, ranges: Ranges) -> Value:
    return emit("concat", op, signed(op.attrs["axis"]), *op.operands)


@builds(ops.slice)
def slice(op: Op, ranges: Ranges) -> Value:
    """A stop is clamped, so that a symbolic end need not be computed."""
    (x,), attrs = op.operands, op.attrs
    at_end = (stop == size and not isinstance(size, int) for stop, size in zip(attrs["stops"], x.shape))
    stops = [I32.limits[1] if is_end else stop for stop, is_end in zip(attrs["stops"], at_end)]
    return emit("slice", op, x, signed(attrs["starts"]), signed(stops), signed(attrs["steps"]))


@builds(ops.dynamic_slice, ops.dynamic_update_slice)
def window(op: Op, ranges: Ranges) -> Value:
    x = op.operands[0]
    update, starts = op.operands[1 : -x.rank], op.operands[-x.rank :]
    require(x.rank, "a scalar has no window")
    sizes = update[0].shape if update else op.result.shape
    begin = ops.vector(valid_starts(x, starts, sizes, ranges))
    return emit(
        "slice_update" if update else "slice", op, x, begin, begin + signed(sizes), signed([1] * x.rank), *update
    )


@builds(ops.pad)
def pad(op: Op, ranges: Ranges) -> Value:
    (x, value), amounts = op.operands, list(itertools.chain(*zip(op.attrs["low"], op.attrs["high"])))
    if any(op.attrs["interior"]):
        return without_interior(op)
    require(all(at_most(0, amount) for amount in amounts), "Core AI's pad does not crop")
    return emit("pad", op, x, unsigned(amounts), value, **option("padding_mode", "constant"))


def _indices(op: Op) -> Value:
    indices, bounds = op.operands[1], op.attrs["bounds"]
    require(bounds in LIMITS.index_bounds, f"Core AI's gathers and scatters do not {bounds}")
    return ops.cast(indices, I32) if indices.weight or I32.holds(indices.dtype) else plain_cast(indices, I32)


@builds(*ops.GATHERS)
def gather(op: Op, ranges: Ranges) -> Value:
    x, indices, axis = op.operands[0], _indices(op), op.attrs.get("axis", 0)
    if op.name == "gather_along_axis":
        return emit(op.name, op, x, indices, signed(axis))
    if op.attrs["batch_dims"]:
        return unbatched_gather(op, ranges)
    if op.name == "gather_nd":
        return emit(op.name, op, x, indices)
    rows = ops.gather_nd(ops.move_axis(x, axis, 0), ops.expand_dims(indices, -1), bounds=op.attrs["bounds"])
    picked, axes = range(axis, axis + indices.rank), range(rows.rank)
    return ops.transpose(rows, inverse_permutation([*picked, *(each for each in axes if each not in picked)]))


@builds(ops.scatter_nd)
def scatter_nd(op: Op, ranges: Ranges) -> Replacement:
    """Only the scatter along one axis can combine, so the indexed axes are merged for it."""
    (x, _, updates), indices, combine = op.operands, _indices(op), op.attrs["combine"]
    if combine is None:
        replace = Block.trace([TensorType((), x.dtype)] * 2, lambda old, new: [new], "coreai.yield")
        return emit("scatter_nd", op, x, indices, updates, regions=[replace])
    if is_narrow(x):  # An overflow would stop the runtime.
        return in_int32(op, ranges)
    depth = int(indices.shape[-1])
    count, width = math.prod(indices.shape[:-1]), math.prod(x.shape[depth:])
    strides = signed([math.prod(x.shape[axis + 1 : depth]) for axis in range(depth)])
    rows = ops.reduce_sum(ops.reshape(ops.cast(ranges.valid_indices(op), I32), (count, depth)) * strides, 1)
    table = ops.reshape(x, (math.prod(x.shape[:depth]), width))
    operands = table, ops.broadcast_to(rows, (count, width)), ops.reshape(updates, (count, width)), signed(0)
    written = emit("scatter_along_axis", table.tensor, *operands, **option("scatter_mode", _SCATTER_MODES[combine]))
    return ops.reshape(written, x.shape)
