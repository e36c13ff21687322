"""What is done to a whole module before its ops are written in MIL."""

from __future__ import annotations

import math
from collections import defaultdict

from irt import ops
from irt.dialects.mil import form, schema
from irt.dialects.mil.build_elementwise import fits_uint16
from irt.dialects.mil.build_reduction import top_k
from irt.dialects.mil.build_writer import Writer
from irt.dialects.mil.builders import WRITER
from irt.dialects.mil.legal_interface import CONVERTED, fit_interface
from irt.dialects.mil.legal_types import narrow_types
from irt.errors import Decline, require
from irt.ir import DYNAMIC, I32, U16, Function, Module, Op, Value, substitute


def prepare(module: Module) -> dict[Op, str]:
    """Returns the ops that cannot be brought within Core ML's limits, with the reasons."""
    converted = module.attrs.pop(CONVERTED, False)
    refused: dict[Op, str] = {}
    for function in module.functions:
        refused |= narrow_types(function)
        mil = Writer(form.opset(function))
        function.op.hints = {WRITER: mil}
        if converted:
            refused |= fit_interface(function) | _break_ties(function)
        _merge_slices(function, mil)
        _merge_index_casts(function, mil)
    return refused


def _break_ties(function: Function) -> dict[Op, str]:
    """Spell out what the source promises of ties, and MIL does not."""
    refused = {}
    for op in [op for op in function.body.walk(opaque=False) if op.name in _TIE_BREAKERS]:
        try:
            if exact := _TIE_BREAKERS[op.name](op):
                substitute(op, [exact], [exact.op])
        except Decline as declined:
            refused[op] = declined.cause
    return refused


def _stable_argsort(op: Op) -> Value | None:
    """Equal elements may come in any order. A second sort, by run and then by position, settles it."""
    (x,), axis = op.operands, op.attrs["axis"]
    size = x.shape[axis]
    if 0 <= size <= 1 or all(user.name == "gather_along_axis" and user.operands[0] is x for user in op.result.users):
        return None
    longest = math.isqrt(I32.limits[1])
    require(0 < size <= longest, f"Core ML's sort can be made stable only for a fixed length of up to {longest:,}")
    order = ops.rebuild(op)
    values = ops.gather_along_axis(x, order, axis)
    previous = ops.concat(ops.slice_axis(values, axis, 0, 1), ops.slice_axis(values, axis, 0, size - 1), axis=axis)
    differs = ops.not_equal(values, previous)
    if x.dtype.is_float:  # All NaNs are one run.
        differs &= ops.equal(values, values) | ops.equal(previous, previous)
    run = ops.cumsum(ops.cast(differs, I32), axis)
    return ops.gather_along_axis(order, ops.argsort(run * size + order, axis), axis)


def _round_to_even(op: Op) -> Value:
    """Which way a tie goes depends on the compute unit, but half of a tie is no tie."""
    (x,), nearest = op.operands, ops.rebuild(op)
    return ops.where(ops.equal(ops.abs(nearest - x), 0.5), ops.round_even(x * 0.5) * 2, nearest)


_TIE_BREAKERS = {"argsort": _stable_argsort, "round_even": _round_to_even}


def _merge_index_casts(function: Function, mil: Writer) -> None:
    """MIL's topk can give its positions as uint16."""
    for op in [op for op in function.body.walk(opaque=False) if op.name == "top_k" and fits_uint16(op)]:
        cast = op.results[1].only_user
        if cast and cast.name == "cast" and cast.result.dtype is U16:
            merged = top_k(op, mil, U16)
            merged.results[1].name = cast.result.name
            substitute(op, merged.results, [merged])
            substitute(cast, merged.results[1:], ())


def _cut_axis(op: Op) -> int | None:
    """The axis along which a slice takes a plain run of elements, if it leaves the others whole."""
    x = op.operands[0]
    cut = [axis for axis, size in enumerate(x.shape) if op.result.shape[axis] != size or op.attrs["starts"][axis]]
    plain = len(cut) == 1 and max(op.attrs["steps"]) == 1 and x.shape[cut[0]] != DYNAMIC and op.result.size != 0
    return cut[0] if plain else None


def _merge_slices(function: Function, mil: Writer) -> None:
    """Slices that tile an axis of one value are one `split`."""
    siblings: dict[tuple[object, Value, int], list[Op]] = defaultdict(list)
    for op in function.body.walk(opaque=False):
        if op.name == "slice" and (axis := _cut_axis(op)) is not None:
            siblings[op.block, op.operands[0], axis].append(op)
    for (_, _, axis), slices in siblings.items():
        first, x = slices[0], slices[0].operands[0]
        by_start = {op.attrs["starts"][axis]: op for op in slices}
        pieces, end = [], 0
        while end in by_start:
            pieces.append(by_start[end])
            end += pieces[-1].result.shape[axis]
        saved = sum(_needs_an_op(op.result) for op in pieces) - 1
        fits = x.rank <= schema.MAX_RANK and schema.accepts("split", "x", x.dtype, mil.opset)
        if end == x.shape[axis] and saved > 0 and fits and not x.weight:
            sizes = [op.result.shape[axis] for op in pieces]
            split = mil.op("split", [op.result.type for op in pieces], x=x, split_sizes=sizes, axis=axis)
            assert first.block is not None
            first.block.insert(split, before=first).location = first.location
            for op, result in zip(pieces, split.results):
                result.name = op.result.name
                substitute(op, [result], ())


def _needs_an_op(piece: Value) -> bool:
    """A slice merges with a squeeze or another slice that follows it, and a split does not."""
    if (user := piece.only_user) is None:
        return True
    return not (user.name == "slice" or (user.name == "reshape" and ops.extra_ones(piece.shape, user.result.shape)))
