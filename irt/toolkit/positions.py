"""What follows from an element's position alone: the arithmetic of counters and sizes, as in masks."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, cast

from irt import ops
from irt.errors import Decline
from irt.ir import BOOL, Op, TensorType, Value
from irt.ops.broadcasting import unbroadcast
from irt.shapes import Dim, Ints, Shape, bounds_of, estimate, permuted, symbolic, with_size, without_ones
from irt.toolkit.weights import is_fixed

_DEPTH = 24
_LARGEST = 1 << 20
"""The greatest start of a ramp. An axis of unknown size is taken to be no longer than this either."""


class Ramp(NamedTuple):
    """Integers that are `first` plus, for each axis, its slope times the position on it."""

    first: Dim
    slopes: Ints

    def extremes(self, shape: Shape) -> tuple[Dim, Dim]:
        """The least and the greatest element."""
        rises = [(slope, slope * (size - 1)) for slope, size in zip(self.slopes, shape)]
        low, high = (sum(rise for slope, rise in rises if slope * sign > 0) for sign in (-1, 1))
        return self.first + low, self.first + high


def ramp_of(x: Value) -> Ramp | None:
    """The integers `x` as a ramp, if they are one at every size. An axis of size 1 has no slope."""
    return _ramp(x, _DEPTH) if isinstance(x.type, TensorType) and x.dtype.is_integer else None


def _ramp(x: Value, depth: int) -> Ramp | None:
    """Floats may count too, in steps of 1: no axis is so long that f32 would miss a position on it."""
    if not (depth > 0 and (op := x.op) and x.dtype.kind in ("int", "float") and x.dtype.bits >= 32):
        return None
    if op.name == "size_value" or (x.scalar is not None and x.scalar % 1 == 0):
        found: Ramp | None = Ramp(op.attrs["size"] if x.scalar is None else int(x.scalar), (0,) * x.rank)
    elif op.name in _STEPS:
        ramps = [ramp for operand in op.operands if (ramp := _ramp(operand, depth - 1 - len(op.operands) // 2))]
        found = _STEPS[op.name](op, *ramps) if len(ramps) == len(op.operands) else None
    else:
        return None
    if not found:
        return None
    slopes = (0,) * (x.rank - len(found.slopes)) + found.slopes
    found = Ramp(found.first, tuple([0 if size == 1 else slope for slope, size in zip(slopes, x.shape)]))
    return found if _is_exact(found, x) else None


def _is_exact(ramp: Ramp, x: Value) -> bool:
    """Whether the type of `x` holds `ramp` without wrapping or rounding it."""
    if abs(estimate(ramp.first)) > _LARGEST:
        return False
    if x.dtype.is_float:
        return max(map(abs, ramp.slopes), default=0) <= 1
    lengths = (size if isinstance(size, int) else min(size.bounds[1], _LARGEST) for size in x.shape)
    reach = sum(abs(slope) * length for slope, length in zip(ramp.slopes, lengths))
    return bool(reach + _LARGEST <= x.dtype.limits[1])


def weighted_sum(a: Ramp, b: Ramp, factor: int) -> Ramp:
    """`a + factor * b`, which broadcast."""
    rank = max(len(a.slopes), len(b.slopes))
    left, right = ((0,) * (rank - len(each.slopes)) + each.slopes for each in (a, b))
    return Ramp(a.first + factor * b.first, tuple([x + factor * y for x, y in zip(left, right)]))


def _product(op: Op, a: Ramp, b: Ramp) -> Ramp | None:
    return weighted_sum(Ramp(0, ()), a, b.first) if isinstance(b.first, int) and not any(b.slopes) else None


def _reshaped(op: Op, x: Ramp) -> Ramp | None:
    (source,), shape = op.operands, op.result.shape
    if any(x.slopes) and without_ones(source.shape) != without_ones(shape):
        return None
    slopes = (slope for slope, size in zip(x.slopes, source.shape) if size != 1)
    return Ramp(x.first, tuple([0 if size == 1 else next(slopes, 0) for size in shape]))


def _sliced(op: Op, x: Ramp) -> Ramp:
    first = x.first + sum(slope * start for slope, start in zip(x.slopes, op.attrs["starts"]))
    return Ramp(first, tuple([slope * step for slope, step in zip(x.slopes, op.attrs["steps"])]))


def _joined(op: Op, *pieces: Ramp) -> Ramp | None:
    """Each piece must carry on where the one before it stops."""
    axis, start = op.attrs["axis"], cast(Dim, 0)
    slope = next((piece.slopes[axis] for piece in pieces if piece.slopes[axis]), 0)
    for x, piece in zip(op.operands, pieces):
        slopes = with_size(pieces[0].slopes, axis, 0 if x.shape[axis] == 1 else slope)
        if piece != (pieces[0].first + slope * start, slopes):
            return None
        start += x.shape[axis]
    return Ramp(pieces[0].first, with_size(pieces[0].slopes, axis, slope))


def _summed(op: Op, x: Ramp) -> Ramp | None:
    is_plain = isinstance(x.first, int) and not any(x.slopes) and not op.attrs["reverse"]
    return Ramp(x.first, with_size(x.slopes, op.attrs["axis"], int(x.first))) if is_plain else None


def _looked_up(op: Op, table: Ramp, indices: Ramp) -> Ramp | None:
    axis, (x, places) = op.attrs["axis"], op.operands
    low, high = indices.extremes(places.shape)
    if op.attrs["batch_dims"] or bounds_of(low)[0] < 0 or bounds_of(x.shape[axis] - high)[0] < 1:
        return None
    slope = table.slopes[axis]
    slopes = (*table.slopes[:axis], *(slope * each for each in indices.slopes), *table.slopes[axis + 1 :])
    return Ramp(table.first + slope * indices.first, slopes)


_STEPS: dict[str, Callable[..., Ramp | None]] = {
    "arange": lambda op: Ramp(0, (1,)),
    **dict.fromkeys(("cast", "broadcast_to", "assume_shape"), lambda op, x: x),
    "add": lambda op, a, b: weighted_sum(a, b, 1),
    "subtract": lambda op, a, b: weighted_sum(a, b, -1),
    "multiply": _product,
    "reshape": _reshaped,
    "transpose": lambda op, x: Ramp(x.first, permuted(x.slopes, op.attrs["perm"])),
    "slice": _sliced,
    "concat": _joined,
    "cumsum": _summed,
    "gather": _looked_up,
}


def _on_diagonal(x: Value, length: Dim, position: Dim, depth: int = 12) -> Dim | None:
    """The element of `x` at `position` on each axis, if all have the size `length` and it is a formula of counters."""
    if x.scalar is not None and not x.dtype.is_float:
        return int(x.scalar)
    if not (depth and (op := x.op) and op.traits.vocabulary and {*x.shape} <= {1, length}):
        return None
    if not (x.dtype is BOOL or (x.dtype.kind == "int" and x.dtype.bits >= 32)):
        return None
    if op.name == "arange":
        return position
    operands = [_on_diagonal(each, length, position, depth - 1) for each in op.operands]
    if op.traits.rearranges or op.name == "broadcast_to":
        return operands[0]
    if (on_sizes := ops.DEFINITIONS[op.name].on_sizes) and None not in operands:
        with suppress(Decline):
            return cast(Dim | None, on_sizes(*operands, **op.attrs))
    return None


def shows_each_row_a_key(mask: Value, keys: int) -> bool:
    """Whether the boolean `mask` is shown to hold somewhere along the axis `keys`, wherever one is on the others."""
    if is_fixed(mask):
        return bool(ops.known_weight(ops.reduce_max(mask, keys)).array().all())
    length = mask.shape[keys]
    mask = ops.to_rank(unbroadcast(mask), mask.rank)
    position = symbolic(high=bounds_of(length)[1] - 1)
    is_square = mask.shape[keys] == length and without_ones(mask.shape) == (length, length)
    return is_square and _on_diagonal(mask, length, position) == 1
