"""Reductions, scans, sorts and pools, written in MIL."""

from __future__ import annotations

import itertools
import math
from typing import Any

from irt import ops
from irt.dialects.mil import op_names
from irt.dialects.mil.build_writer import Writer, builds
from irt.dialects.mil.schema import DTYPE_NAMES
from irt.dialects.respelling import window_by_slices
from irt.errors import require
from irt.ir import I32, DType, Op, TensorType, Value
from irt.shapes import inverse_permutation, padded_to, permuted

REDUCTIONS = {name: mil for mil, name in op_names.REDUCTIONS.items()}
_MAX_POOLED_AXES = 3


@builds(*REDUCTIONS)
def reduction(op: Op, mil: Writer, result: Value | None = None) -> Value:
    """`result` is what takes the op's place, and may lack the axes."""
    (x,), result = op.operands, result or op.result
    require(x.dtype.is_float or op.name != "reduce_mean", "Core ML leaves open how a mean of integers is rounded")
    if not op.attrs["axes"]:
        return x
    return mil(REDUCTIONS[op.name], result, x=x, axes=op.attrs["axes"], keep_dims=result.rank == x.rank)


@builds(ops.cumsum)
def cumsum(op: Op, mil: Writer) -> Value:
    return mil("cumsum", op, x=op.operands[0], axis=op.attrs["axis"], exclusive=False, reverse=op.attrs["reverse"])


@builds(ops.argsort)
def argsort(op: Op, mil: Writer) -> Value:
    return mil("argsort", op, x=op.operands[0], axis=op.attrs["axis"], ascending=not op.attrs["descending"])


@builds(ops.top_k)
def top_k(op: Op, mil: Writer, positions: DType = I32) -> Op:
    return mil.op(
        "topk",
        [op.result.type, TensorType(op.result.shape, positions)],
        x=op.operands[0],
        k=op.attrs["k"],
        axis=op.attrs["axis"],
        ascending=not op.attrs["largest"],
        output_indices_dtype=None if positions is I32 else DTYPE_NAMES[positions],
    )


def _windowed_axes(op: Op) -> list[int]:
    return list(ops.signature(op).mixed_axes)


def _is_poolable(op: Op) -> bool:
    """Core ML wants each window to hold at least one element of the operand."""
    amounts = zip(op.attrs["window"], op.attrs["padding"])
    return (
        op.result.dtype.is_float
        and all(min(padding) >= 0 and max(padding) < size for size, padding in amounts)
        and max(op.attrs.get("dilation", [1])) == 1
        and len(_windowed_axes(op)) <= _MAX_POOLED_AXES
    )


def _pool(name: str, op: Op, x: Value, mil: Writer, **arguments: Any) -> Value:
    """The windows of `op` over `x`. MIL pools the axes that follow the first two."""
    windowed = _windowed_axes(op)
    if x.rank >= 3 and min(windowed, default=2) >= 2:
        perm, windowed = list(range(x.rank)), list(range(2, x.rank))
    else:
        perm = sorted(range(x.rank), key=windowed.__contains__)
    added = range(2 - (x.rank - len(windowed)))
    x = ops.expand_dims(ops.transpose(x, perm), added)
    pooled = perm[2 - len(added) :]
    padding = list(itertools.chain(*(op.attrs["padding"][axis] for axis in pooled)))
    result = mil(
        name,
        TensorType(padded_to(permuted(op.result.shape, perm), x.rank), x.dtype),
        x=x,
        kernel_sizes=permuted(op.attrs["window"], pooled),
        strides=permuted(op.attrs["strides"], pooled),
        pad_type="custom" if any(padding) else "valid",
        pad=padding,
        ceil_mode=False,
        **arguments,
    )
    return ops.transpose(ops.squeeze(result, added), inverse_permutation(perm))


@builds(ops.average_pool)
def average_pool(op: Op, mil: Writer) -> Value:
    require(_is_poolable(op) and _windowed_axes(op), "Core ML has no such pool")
    return _pool("avg_pool", op, op.operands[0], mil, exclude_padding_from_average=not op.attrs["count_padding"])


@builds(ops.reduce_window)
def reduce_window(op: Op, mil: Writer) -> Value:
    (x,), attrs = op.operands, op.attrs
    combine = attrs["combine"]
    if combine != "multiply" and _is_poolable(op):
        if combine == "add":
            return _pool("avg_pool", op, x, mil, exclude_padding_from_average=False) * math.prod(attrs["window"])
        return _pool("max_pool", op, x, mil) if combine == "maximum" else -_pool("max_pool", op, -x, mil)
    return window_by_slices(op)
