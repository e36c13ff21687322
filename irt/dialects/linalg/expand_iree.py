"""The layouts and kernels that IREE and torch-mlir choose. They stay as they are until the module leaves linalg."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import arithmetic
from irt.dialects.linalg.affine import read_map
from irt.dialects.linalg.arithmetic import CmpF, CmpI
from irt.dialects.linalg.axes import aligned, broadcastable
from irt.dialects.linalg.scalars import OPERAND, as_tensor
from irt.errors import Decline, require
from irt.ir import BOOL, Op, Shape, Value
from irt.shapes import inverse_permutation, permuted, with_size

EXPANSIONS = Table()


def _tiling(op: Op, plain: Value, packed: Value) -> tuple[Shape, Shape, list[int]]:
    """The padded shape, that shape with each tiled axis split in two, and the permutation that packs it."""
    tiles = dict(zip(op.attrs["inner_dims_pos"], op.attrs["static_inner_tiles"]))
    require(plain.tensor.is_static and packed.tensor.is_static and OPERAND not in tiles.values(), "it is dynamic")
    outer = op.attrs.get("outer_dims_perm") or range(plain.rank)
    counts = permuted(packed.shape, inverse_permutation(outer))
    split = [(axis, inner) for axis in range(plain.rank) for inner in range(1 + (axis in tiles))]
    order = [(axis, 0) for axis in outer] + [(axis, 1) for axis in tiles]
    return (
        tuple([count * tiles.get(axis, 1) for axis, count in enumerate(counts)]),
        tuple([tiles[axis] if inner else counts[axis] for axis, inner in split]),
        [split.index(part) for part in order],
    )


@EXPANSIONS("linalg.pack")
def _pack(op: Op) -> Value:
    x, packed, *padding = op.operands
    padded, split, perm = _tiling(op, x, packed)
    if padded != x.shape:
        value = as_tensor(padding[0]) if padding else 0
        x = ops.pad(x, value, [0] * x.rank, [whole - size for whole, size in zip(padded, x.shape)])
    return ops.transpose(ops.reshape(x, split), perm)


@EXPANSIONS("linalg.unpack")
def _unpack(op: Op) -> Value:
    packed, plain = op.operands[:2]
    padded, _, perm = _tiling(op, plain, packed)
    return ops.slice(
        ops.reshape(ops.transpose(packed, inverse_permutation(perm)), padded), [0] * plain.rank, plain.shape
    )


def _interleaved(x: Value) -> Value:
    return ops.move_axis(x, x.rank - 2, x.rank - 3)


def _untiled(x: Value) -> Value:
    *batch, rows, columns, height, width = x.shape
    return ops.reshape(_interleaved(x), (*batch, rows * height, columns * width))


@EXPANSIONS("linalg.mmt4d", "linalg.batch_mmt4d")
def _mmt4d(op: Op) -> Value:
    """A plain matmul between an unpacking and a packing, which cancel with those around the op."""
    require(all(operand.tensor.is_static for operand in op.operands), "it is dynamic")
    a, b, start = op.operands
    product = ops.matmul(ops.cast(_untiled(a), start.dtype), ops.cast(_untiled(b), start.dtype), transpose_b=True)
    *batch, rows, columns, height, width = start.shape
    product = _interleaved(ops.reshape(product, (*batch, rows, height, columns, width)))
    return product if start.scalar == 0 else product + start


@EXPANSIONS("iree_linalg_ext.attention")
def _attention(op: Op) -> Value:
    require(op.regions[0].results == op.regions[0].arguments[:1], "its body changes the scores")
    maps = [[index.loop for index in read_map(attribute)] for attribute in op.attrs["indexing_maps"]]
    (query, key, value, scale, *mask, _), (of_query, of_key, of_value, _, *of_mask, of_result) = op.operands, maps
    rows = [loop for loop in of_query if loop in of_result and loop not in of_key]
    depth = [loop for loop in of_query if loop not in of_result]
    keys = [loop for loop in of_value if loop not in of_result]
    columns = [loop for loop in of_result if loop not in of_query]
    require(rows and len(depth) == len(keys) == len(columns) == 1, "it splits an axis of attention in several")
    batch, row = [loop for loop in of_query if loop not in (rows[-1], *depth)], rows[-1:]
    factor = as_tensor(scale).scalar
    require(factor is not None, "its scale is not a constant")
    result = ops.attention(
        aligned(query, of_query, batch + row + depth),
        aligned(key, of_key, batch + keys + depth),
        aligned(value, of_value, batch + keys + columns),
        *(broadcastable(x, loops, batch + row + keys) for x, loops in zip(mask, of_mask)),
        scale=factor,
    )
    return aligned(result, batch + row + columns, of_result)


@EXPANSIONS("tm_tensor.attention")
def _torch_attention(op: Op) -> Value:
    query, key, value, *mask, _ = op.operands
    require(isinstance(depth := query.shape[-1], int), "its heads have a dynamic size")
    return ops.attention(query, key, value, *mask, scale=1 / math.sqrt(depth))


def _combiner(op: Op) -> ops.Combiner | None:
    """What the body of a scan or scatter does with its two arguments; None if it keeps the first."""
    body = op.regions[0]
    if body.results == body.arguments[:1]:
        return None
    step = body.results[0].producer(*arithmetic.COMBINERS)
    if not step or {*step.operands} != {*body.arguments} or step.name.endswith(("numf", "ui")):
        raise Decline("its body is no plain sum, product, maximum or minimum")
    on_bits = step.name in ("arith.andi", "arith.ori")
    require(on_bits == (op.result.dtype is BOOL), f"it combines {op.result.dtype} with {step.name}")
    return arithmetic.COMBINERS[step.name]


@EXPANSIONS("iree_linalg_ext.scan", "tm_tensor.scan")
def _scan(op: Op) -> list[Value]:
    x, axis, combine = op.operands[0], op.attrs["dimension"], _combiner(op)
    if combine is None or not op.attrs["inclusive"]:
        raise Decline("it is no inclusive scan of a sum, product, maximum or minimum")
    total = ops.squeeze(ops.REDUCTIONS[combine](x, axis), axis)
    if combine == "add":
        return [ops.cumsum(x, axis), total]
    require(isinstance(length := x.shape[axis], int), "it is no sum, and its axis is dynamic")
    window, padding = with_size([1] * x.rank, axis, length), with_size([(0, 0)] * x.rank, axis, (length - 1, 0))
    return [ops.reduce_window(x, combine, window, padding=padding), total]


@EXPANSIONS("iree_linalg_ext.scatter", "tm_tensor.scatter")
def _scatter(op: Op) -> Value:
    require(len(op.operands) == 3, "it has a mask")
    (updates, indices, x), axes = op.operands, op.attrs["dimension_map"]
    require(axes == tuple(range(len(axes))), "it does not index the leading axes in order")
    if indices.rank + x.rank - len(axes) == updates.rank:
        indices = ops.expand_dims(indices, -1)
    return ops.scatter_nd(x, indices, updates, _combiner(op))


_DESCENDS = {
    "arith.cmpf": {
        **dict.fromkeys((CmpF.OLT, CmpF.OLE, CmpF.ULT, CmpF.ULE), False),
        **dict.fromkeys((CmpF.OGT, CmpF.OGE, CmpF.UGT, CmpF.UGE), True),
    },
    "arith.cmpi": {
        **dict.fromkeys((CmpI.SLT, CmpI.SLE, CmpI.ULT, CmpI.ULE), False),
        **dict.fromkeys((CmpI.SGT, CmpI.SGE, CmpI.UGT, CmpI.UGE), True),
    },
}
"""Whether each predicate that is an order puts the greater operand first."""


@EXPANSIONS("iree_linalg_ext.sort", "tm_tensor.sort")
def _sort(op: Op) -> list[Value]:
    keys, (result,) = op.regions[0].arguments[:2], op.regions[0].results
    both = result.producer("arith.andi")
    compare = (both.operands[0] if both else result).producer(*_DESCENDS)
    if not compare or {*compare.operands} != {*keys}:
        raise Decline("it does not order by its first operand alone")
    predicate, descends = compare.attrs["predicate"], _DESCENDS[compare.name]
    if both:
        guard = both.operands[1].producer("arith.cmpf")
        is_number = guard and guard.operands == compare.operands[:1] * 2 and guard.attrs["predicate"] == CmpF.OEQ
        require(is_number and predicate == CmpF.ULT, "it does not order by its first operand alone")
    require(predicate in descends, "its comparison is no order")
    inputs, axis = op.operands[: len(op.results)], op.attrs["dimension"]
    is_unsigned = compare.name == "arith.cmpi" and predicate in arithmetic.UNSIGNED_PREDICATES.values()
    key = arithmetic.unsigned(inputs[0]) if is_unsigned else inputs[0]
    order = ops.argsort(key, axis, descending=descends[predicate] == (compare.operands == keys))
    return [ops.gather_along_axis(x, order, axis) for x in inputs]
