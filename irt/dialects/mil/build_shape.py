"""Constants, and the ops that move elements about, written in MIL."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from irt import ops
from irt.dialects.mil import schema
from irt.dialects.mil.build_elementwise import position
from irt.dialects.mil.build_reduction import REDUCTIONS, reduction
from irt.dialects.mil.build_writer import Writer, WrongType, builds, number, private
from irt.dialects.respelling import without_interior
from irt.errors import require
from irt.ir import F32, I32, SMALL, Function, Op, TensorType, Traits, Value, sizes_in
from irt.shapes import Dim, SymDim, at_most, extra_ones, with_size, without_axes
from irt.shapes.dims import Applied
from irt.toolkit.weights import fold_moves

_CONSTANT = Traits(pure=True, weight=True)


def _must_be_stored(value: Value, mil: Writer) -> bool:
    """Whether a user takes `value` as a weight."""
    for user, positions in value.users.items():
        params = schema.params(user.name.removeprefix("mil."), mil.opset) or {}
        names = [user.attrs["params"][at] for at in positions] if params else []
        if any(name in ("weight", "bias") or name not in params or params[name].const for name in names):
            return True
    return False


@builds(ops.constant)
def constant(op: Op, mil: Writer) -> Value:
    weight, dtype = op.attrs["value"], op.result.dtype
    require(dtype in schema.DTYPE_NAMES, f"Core ML has no {dtype}")
    is_uniform = op.result.size > SMALL and weight.splat is not None and op.result.rank <= schema.MAX_RANK
    if is_uniform and schema.accepts("fill", "value", dtype, mil.opset) and not _must_be_stored(op.result, mil):
        return mil("fill", op, shape=op.result.shape, value=number(weight.splat, dtype))
    return Op("mil.const", (), [op.result.type], {"val": weight}, traits=_CONSTANT).result


@builds(ops.arange)
def arange(op: Op, mil: Writer) -> Value:
    (size,), dtype = op.result.tensor
    if isinstance(size, int) and size <= SMALL:
        return ops.constant(ops.folded(op))
    return ops.cast(mil("range_1d", TensorType((size,), I32), start=0, end=size, step=1), dtype)


@builds(ops.reshape)
def reshape(op: Op, mil: Writer) -> Value:
    """The op before it may be able to drop axes itself."""
    (x,), result = op.operands, op.result
    if x.weight and len(x.users) <= 1 and result.tensor.is_static:
        return fold_moves(result)
    old, new = x.shape, result.shape
    dropped = extra_ones(old, new)
    if dropped and (inner := private(x, *REDUCTIONS, "argmax", "argmin", "slice")) and _is_native(inner):
        if inner.name == "slice":
            return slice(inner, mil, result, dropped)
        if without_axes(old, ops.signature(inner).mixed_axes) == new:
            return (reduction if inner.name in REDUCTIONS else position)(inner, mil, result)
    if dropped or not new:
        return mil("squeeze", op, x=x, axes=dropped)
    if added := extra_ones(new, old):
        return mil("expand_dims", op, x=x, axes=added)
    # MIL works out one size itself, which spares the ops that would compute it.
    hardest = max(range(len(new)), key=lambda axis: _steps_to_compute(new[axis]))
    return mil("reshape", op, x=x, shape=with_size(new, hardest, -1) if isinstance(new[hardest], SymDim) else new)


def _steps_to_compute(size: Dim) -> int:
    if not isinstance(size, SymDim):
        return 0
    nested = (
        1 + _steps_to_compute(atom.a) + _steps_to_compute(atom.b) for atom in size.atoms if isinstance(atom, Applied)
    )
    return sum(nested) + sum(len(monomial) + (count != 1) for monomial, count in size.terms.items())


def _is_native(op: Op) -> bool:
    """Whether `op` is written as one MIL op. Narrow integers are left only in the opsets that can slice them."""
    (x,) = op.operands
    fits = x.dtype.is_float or op.name == "slice" or (x.dtype is I32 and op.name not in ("reduce_mean", "logsumexp"))
    return fits and x.rank <= schema.MAX_RANK and 0 not in x.shape


def _shape_of(x: Value, mil: Writer) -> Value:
    return mil("shape", TensorType((x.rank,), I32), x=x)


@builds(ops.measure)
def measure(op: Op, mil: Writer) -> Value:
    axis = op.attrs["axis"]
    return ops.reshape(ops.slice_axis(_shape_of(op.operands[0], mil), 0, axis, axis + 1), ())


@builds(ops.transpose)
def transpose(op: Op, mil: Writer) -> Value:
    return mil("transpose", op, x=op.operands[0], perm=op.attrs["perm"])


@builds(ops.flip)
def flip(op: Op, mil: Writer) -> Value:
    return mil("reverse", op, x=op.operands[0], axes=op.attrs["axes"])


@builds(ops.tile)
def tile(op: Op, mil: Writer) -> Value:
    return mil("tile", op, x=op.operands[0], reps=op.attrs["repeats"])


@builds(ops.broadcast_to, ops.stretch)
def broadcast(op: Op, mil: Writer) -> Value:
    (x,), shape = op.operands, op.result.shape
    if x.scalar is not None and x.size == 1:
        return mil("fill", op, shape=ops.vector(shape), value=ops.reshape(x, ()))
    x = ops.to_rank(x, op.result.rank)
    return mil("tile", op, x=x, reps=ops.vector([new // old for old, new in zip(x.shape, shape)]))


@builds(ops.slice)
def slice(op: Op, mil: Writer, result: Value | None = None, dropped: Sequence[int] = ()) -> Value:
    """`result` is what takes the op's place, without the axes `dropped`."""
    (x,), (starts, stops, steps) = op.operands, (op.attrs[name] for name in ("starts", "stops", "steps"))

    def stated(position: Dim, size: Dim) -> Dim:
        """A position at a fixed distance from a symbolic end is counted from there, and needs no ops."""
        return back if isinstance(size, SymDim) and isinstance(back := position - size, int) else position

    return mil(
        "slice_by_index",
        result or op,
        x=x,
        begin=list(map(stated, starts, x.shape)),
        end=list(map(stated, stops, x.shape)),
        stride=steps if max(steps) > 1 else None,
        end_mask=[stop == size for stop, size in zip(stops, x.shape)],
        squeeze_mask=[axis in dropped for axis in range(x.rank)] if dropped else None,
    )


def _unexpanded(piece: Value, axis: int) -> Value | None:
    """`piece` without `axis`, if that takes no op."""
    if piece.shape[axis] != 1:
        return None
    if piece.weight:
        return ops.squeeze(piece, axis)
    inner = piece.producer("reshape")
    return inner.operands[0] if inner and without_axes(piece.shape, [axis]) == inner.operands[0].shape else None


@builds(ops.concat)
def concat(op: Op, mil: Writer) -> Value:
    axis = op.attrs["axis"]
    if not schema.accepts("split", "x", op.result.dtype, mil.opset):  # The schema is silent on tuples.
        raise WrongType(f"Core ML cannot join {op.result.dtype}")
    if op.result.dtype is F32 and (amounts := _reflected(op)):  # In fp16, it would leave an older Neural Engine.
        return mil("pad", op, x=op.operands[1], pad=[*amounts, 0, 0][: 2 * (op.result.rank - axis)], mode="reflect")
    bare = [_unexpanded(piece, axis) for piece in op.operands]
    if op.result.rank > 1:
        if all(bare) and not all(piece.weight for piece in op.operands):
            return mil("stack", op, values=bare, axis=axis)
        return mil("concat", op, values=op.operands, axis=axis, interleave=False)
    # MIL joins scalars as it does vectors of one element, but not with those.
    pieces = list(filter(None, bare)) if all(bare) else op.operands
    if op.result.dtype is I32 and not all(piece.weight for piece in pieces) and (holder := _with_shape(op.result)):
        return _shape_of(holder, mil)
    return mil("concat", op, values=pieces, axis=0, interleave=False)


def _reflected(op: Op) -> tuple[int, int] | None:
    """The lengths of the outer two of three pieces, if they mirror the ends of the middle one on a spatial axis."""
    axis, rank = op.attrs["axis"], op.result.rank
    if len(op.operands) != 3 or rank < 3 or axis < rank - 2:
        return None
    before, x, after = op.operands
    low, size, high = (piece.shape[axis] for piece in op.operands)
    if not (isinstance(low, int) and isinstance(high, int)):
        return None
    for edge, start in ((before, 1), (after, size - 1 - high)):
        flip = edge.producer("flip")
        cut = flip.operands[0].producer("slice") if flip and flip.attrs["axes"] == (axis,) else None
        wanted = [with_size((0,) * rank, axis, start), (1,) * rank]
        if not cut or cut.operands[0] is not x or [cut.attrs["starts"], cut.attrs["steps"]] != wanted:
            return None
    return low, high


def _with_shape(vector: Value) -> Value | None:
    """An input whose shape `vector` holds."""
    assert vector.op is not None
    if vector.op.block is None or not vector.tensor.is_static or vector.size > schema.MAX_RANK:
        return None
    shape = tuple(ops.elements(vector))
    return next((x for x in Function.around(vector.op).inputs if sizes_in(x.type) == shape), None)


def _edge(x: Value, value: Value, axis: int, size: Dim) -> list[Value]:
    return [ops.broadcast_to(value, with_size(x.shape, axis, size))] if size else []


@builds(ops.pad)
def pad(op: Op, mil: Writer) -> Value:
    x, value = op.operands
    low, high, interior = (op.attrs[name] for name in ("low", "high", "interior"))
    if any(interior):
        return without_interior(op)
    require(all(at_most(0, amount) for amount in low + high), "Core ML's pad does not crop")
    if x.dtype.is_float and value.weight:
        amounts = list(itertools.chain(*zip(low, high)))
        return mil("pad", op, x=x, pad=amounts, mode="constant", constant_val=value)
    for axis, (before, after) in enumerate(zip(low, high)):
        x = ops.concat(*_edge(x, value, axis, before), x, *_edge(x, value, axis, after), axis=axis)
    return x
