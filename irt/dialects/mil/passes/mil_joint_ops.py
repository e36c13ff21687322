from __future__ import annotations

from collections import defaultdict

from irt import ops
from irt.dialects.mil import form, schema
from irt.dialects.mil.bidirectional import merge_directions
from irt.dialects.mil.build_elementwise import fits_uint16
from irt.dialects.mil.build_reduction import top_k
from irt.dialects.mil.build_writer import Writer
from irt.ir import U16, Function, Op, Value
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.shapes import Dim, all_fixed, extra_ones


def _merge_index_casts(function: Function, mil: Writer, context: Context) -> None:
    """MIL's topk can give its positions as uint16."""
    for op in [op for op in function.body.walk(opaque=False) if op.name == "top_k" and fits_uint16(op)]:
        cast = op.results[1].only_user
        if cast and cast.name == "cast" and cast.result.dtype is U16 and context.record(op, "uint16-positions"):
            merged = top_k(op, mil, U16)
            merged.results[1].name = cast.result.name
            context.retype(op, merged.results)
            context.retype(cast, merged.results[1:])


def _cut_axis(op: Op) -> int | None:
    """The axis along which a slice takes a plain run of elements, if it leaves the others whole."""
    x = op.operands[0]
    cut = ops.signature(op).mixed_axes
    plain = len(cut) == 1 and max(op.attrs["steps"]) == 1 and op.result.size != 0
    return cut[0] if plain and all_fixed([x.shape[cut[0]], op.result.shape[cut[0]]]) else None


def _merge_slices(function: Function, mil: Writer, context: Context) -> None:
    """Slices that tile an axis of one value are one `split`."""
    siblings: dict[tuple[object, Value, int], list[Op]] = defaultdict(list)
    for op in function.body.walk(opaque=False):
        if op.name == "slice" and (axis := _cut_axis(op)) is not None:
            siblings[op.block, op.operands[0], axis].append(op)
    for (_, _, axis), slices in siblings.items():
        first, x = slices[0], slices[0].operands[0]
        by_start = {op.attrs["starts"][axis]: op for op in slices}
        pieces: list[Op] = []
        end: Dim = 0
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
                context.replace(op, result, "split")


def _needs_an_op(piece: Value) -> bool:
    """A slice merges with a squeeze or another slice that follows it, and a split does not."""
    if (user := piece.only_user) is None:
        return True
    return not (user.name == "slice" or (user.name == "reshape" and extra_ones(piece.shape, user.result.shape)))


@define_pass(Promise.EXACT, dialect="mil")
def mil_joint_ops(context: Context) -> None:
    """Write as one MIL op what is several in the vocabulary.

    That is so of slices that tile an axis, a top-k with its cast, and the two directions of an LSTM.
    """
    for function in context.module.functions:
        mil = Writer(form.opset(function))
        merge_directions(function, mil, context)
        _merge_slices(function, mil, context)
        _merge_index_casts(function, mil, context)
