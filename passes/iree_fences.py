from typing import TypeAlias

from irt import Context, Op, Promise, Value, define_pass, ops
from irt.ir import TensorType
from irt.shapes import long_axes
from irt.toolkit import in_own_memory

Reads: TypeAlias = dict[Op, list[int]]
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

    def moved(axes: list[int]) -> list[int]:
        factors = [signature.operands[position][axis] for axis in axes]
        is_kept = places.keys() >= set(factors)
        return [places[factor] for factor in factors] if is_kept else long_axes(op.result.shape)

    return {source: moved(axes) for source, axes in reads.items()}


def _fence(op: Op, position: int, context: Context, copy: bool = False) -> None:
    assert op.block is not None
    if context.record(op, "iree-fences"):
        x = op.operands[position]
        (fenced,) = ops.barrier(in_own_memory(x) if copy else x)
        op.block.place([fenced.op], before=op)
        op.set_operands([*op.operands[:position], fenced, *op.operands[position + 1 :]])


def _joined(op: Op, reads: dict[Value, Reads], context: Context) -> Reads:
    """What the result of `op` reads. An operand that reads a source along other axes than an earlier one is fenced."""
    joined: Reads = {}
    for position, x in enumerate(op.operands):
        own = _moved(reads[x], op, position) if reads.get(x) else {}
        if all(joined.get(source, axes) == axes for source, axes in own.items()):
            joined |= own
        else:
            _fence(op, position, context)
    return dict(list(joined.items())[-_MOST_FOLLOWED:])


def _fence_crossed_reads(context: Context) -> None:
    reads: dict[Value, Reads] = {}
    for op in list(context.module.ops()):
        if _passes_on(op) or _is_outer_product(op):
            reads[op.result] = _joined(op, reads, context)
        elif op.operands and not op.traits.weight:
            reads |= {x: {op: long_axes(x.shape)} for x in op.results if isinstance(x.type, TensorType)}


def _fence_all(context: Context) -> None:
    """Chains of elementwise ops stay fused, and a weight stays in sight of what reads it."""
    for op in [op for op in context.module.ops() if op.traits.vocabulary and not op.traits.weight]:
        for position, x in enumerate(op.operands):
            is_computed = x.op and x.op.operands and isinstance(x.type, TensorType) and not x.is_weight
            if x.op and is_computed and not (op.traits.elementwise and x.op.traits.elementwise):
                # IREE may update a tensor in place while something else still reads it.
                is_updated = position == 0 and op.name in ("scatter_nd", "dynamic_update_slice")
                _fence(op, position, context, copy=is_updated and not x.only_user)


@define_pass(Promise.EXACT)
def iree_fences(context: Context, *, everywhere: bool = False) -> None:
    """Keep IREE from fusing an op with one that reads its result along two different axes, as `m - transpose(m)` does.

    IREE computes such a kernel in tiles, each of which sees only its own part of the result, and so gets pairwise
    distances and matrices of cosines wrong. One of the two reads goes through a barrier. With `everywhere`, IREE can
    fuse nothing but elementwise ops, which is slower and avoids its other faults of fusion.
    """
    (_fence_all if everywhere else _fence_crossed_reads)(context)
