"""MIL's reductions, scans and sorts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irt import ops
from irt.dialects.mil.op_names import REDUCTIONS
from irt.dialects.mil.positions import counting, is_length
from irt.dialects.mil.schema import MIL_DTYPES
from irt.dialects.mil.view_binding import Site, choose, expands, views
from irt.ir import F32, Value
from irt.ops import Size
from irt.shapes import normal_axis, with_size

_COMPOSED: dict[str, Callable[[Value, Sequence[int]], Value]] = {
    "reduce_l1_norm": lambda x, axes: ops.reduce_sum(ops.abs(x), axes),
    "reduce_sum_square": lambda x, axes: ops.reduce_sum(x * x, axes),
    "reduce_l2_norm": lambda x, axes: ops.sqrt(ops.reduce_sum(x * x, axes)),
    "reduce_log_sum": lambda x, axes: ops.log(ops.reduce_sum(x, axes)),
}
_NEED_FLOATS = ("reduce_l2_norm", "reduce_log_sum", "reduce_log_sum_exp")


@views(*REDUCTIONS)
@expands(*_COMPOSED)
def reduce(site: Site, x: Value, axes: list[int] | None = None, keep_dims: bool = False) -> Value:
    axes = list(range(x.rank)) if axes is None else axes
    wide = ops.cast(x, F32) if x.dtype.is_integer and site.name in _NEED_FLOATS else x
    site.keep_whole(wide is not x)
    if site.name in _COMPOSED:
        reduced = _COMPOSED[site.name](ops.widen(wide), axes)
    else:
        reduced = ops.DEFINITIONS[REDUCTIONS[site.name]](wide, axes)
    return ops.cast(reduced if keep_dims else ops.squeeze(reduced, axes), x.dtype)


@views("reduce_argmax", "reduce_argmin")
def position(site: Site, x: Value, axis: int = -1, keep_dims: bool = False, output_dtype: str = "int32") -> Value:
    found = (ops.argmax if site.name == "reduce_argmax" else ops.argmin)(x, axis)
    return ops.cast(found if keep_dims else ops.squeeze(found, axis), choose(MIL_DTYPES, output_dtype))


@views("cumsum")
def cumsum(site: Site, x: Value, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Value:
    site.keep_whole(exclusive)
    if exclusive:
        shift = with_size([0] * x.rank, normal_axis(axis, x.rank), -1 if reverse else 1)
        x = ops.pad(x, 0, shift, [-amount for amount in shift])
    return ops.cumsum(x, axis, reverse)


@views("argsort")
def argsort(x: Value, axis: int = -1, ascending: bool = False) -> Value:
    return ops.argsort(x, axis, descending=not ascending)


@views("topk")
def topk(
    site: Site,
    x: Value,
    k: Size = 1,
    axis: int = -1,
    ascending: bool = False,
    sort: bool = True,
    return_indices: bool = True,
    output_indices_dtype: str = "int32",
) -> list[Value]:
    """Without `sort` any order will do, so the sorted one does."""
    axis = normal_axis(axis, x.rank)
    if isinstance(k := x.shape[axis] if k == -1 else k, int):
        values, indices = ops.top_k(x, k, axis, largest=not ascending)
    else:
        site.keep_whole(True)
        count = k if is_length(k) else ops.where(ops.less(ops.to_value(k), 0), ops.size_of(x, axis), k)
        indices = ops.gather(ops.argsort(x, axis, descending=not ascending), counting(count), axis)
        values = ops.gather_along_axis(x, indices, axis)
    return [values, ops.cast(indices, choose(MIL_DTYPES, output_indices_dtype))] if return_indices else [values]
