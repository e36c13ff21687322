from typing import TypeAlias

from irt import Context, Op, Promise, Value, define_pass, ops
from irt.ir import TensorType
from irt.shapes import Ints

Reads: TypeAlias = dict[Op, Ints]
"""The ops that IREE could fuse into a value's kernel. For each, the axes of the value along which its result runs."""

_MOST_FOLLOWED = 16
"""IREE fuses only one of them, and a residual stream would gather them all."""


def _passes_on(op: Op) -> bool:
    return op.traits.elementwise or op.traits.rearranges or op.name == "broadcast_to"


def _is_outer_product(op: Op) -> bool:
    return op.traits.contraction and ops.terms_summed(op) == 1


def _moved(reads: Reads, op: Op, position: int) -> Reads:
    """The `reads` of an operand, along the axes of the result. Where those are regrouped, all of them may count."""
    signature = ops.signature(op)
    places = {factor: axis for axis, factor in enumerate(signature.results[0])}

    def moved(axes: Ints) -> Ints:
        factors = [signature.operands[position][axis] for axis in axes]
        return tuple(map(places.__getitem__, factors)) if places.keys() >= set(factors) else _long_axes(op.result)

    return {source: moved(axes) for source, axes in reads.items()}


def _long_axes(x: Value) -> Ints:
    return tuple(axis for axis, size in enumerate(x.shape) if size != 1)


def _joined(op: Op, reads: dict[Value, Reads], context: Context) -> Reads:
    """What the result of `op` reads. An operand that reads a source along other axes than an earlier one is fenced."""
    assert op.block is not None
    joined: Reads = {}
    for position, x in enumerate(op.operands):
        own = _moved(reads[x], op, position) if reads.get(x) else {}
        if all(joined.get(source, axes) == axes for source, axes in own.items()):
            joined |= own
        elif context.record(op, "iree-fences"):
            (fenced,) = ops.barrier(x)
            op.block.place([fenced.op], before=op)
            op.set_operands([*op.operands[:position], fenced, *op.operands[position + 1 :]])
    return dict(list(joined.items())[-_MOST_FOLLOWED:])


@define_pass(Promise.EXACT)
def iree_fences(context: Context) -> None:
    """Keep IREE from fusing an op with one that reads its result along two different axes, as `m - transpose(m)` does.

    IREE computes such a kernel in tiles, each of which sees only its own part of the result, and so gets pairwise
    distances and matrices of cosines wrong. One of the two reads goes through a barrier.
    """
    reads: dict[Value, Reads] = {}
    for op in list(context.module.ops()):
        if _passes_on(op) or _is_outer_product(op):
            reads[op.result] = _joined(op, reads, context)
        elif op.operands and not op.traits.weight:
            reads |= {x: {op: _long_axes(x)} for x in op.results if isinstance(x.type, TensorType)}
