"""Ops that make a tensor from numbers, and the triangles that such a tensor masks."""

from __future__ import annotations

from typing import Any

from irt import ops
from irt.dialects.aten.binding import Promoted, Scalar, as_tensor, aten
from irt.errors import require
from irt.ir import DYNAMIC, F64, I32, I64, TensorType, Value, floating_ops
from irt.ops import Size
from irt.ops.folding import precomputed
from irt.shapes import (
    Dim,
    SymDim,
    dims,
)


def _uniform(name: str, number: float | None) -> None:
    """Define the three ops that fill a new tensor with `number`, or else with their `fill_value`."""

    def of_size(
        size: list[Dim], result: TensorType, self: Any = None, fill_value: Any = number, stride: Any = ()
    ) -> Value:
        return ops.broadcast_to(as_tensor(fill_value, result.dtype), size)

    def like(self: Value, result: TensorType, fill_value: Any = number) -> Value:
        return of_size([*self.shape], result, fill_value=fill_value)

    aten(name, f"new_{name}", *(["empty_strided", "new_empty_strided"] if name == "empty" else []))(of_size)
    aten(f"{name}_like", *(["zero"] if name == "zeros" else []))(like)


for _name, _number in {"zeros": 0, "ones": 1, "empty": 0, "full": None}.items():
    _uniform(_name, _number)


@aten("scalar_tensor")
def scalar_tensor(s: Promoted) -> Value:
    return s


@aten("arange")
def arange(end: Any, result: TensorType, start: Any = 0, step: Any = 1) -> Value:
    (count,), dtype = result
    is_whole = all(isinstance(x, int | SymDim) for x in (start, end, step))
    if count == DYNAMIC and is_whole:
        count = dims.maximum(-((start - end) // step), 0)
    elif count == DYNAMIC:
        span = as_tensor(end, F64) - as_tensor(start, F64)
        count = ops.to_dim(ops.cast(ops.ceil(span / as_tensor(step, F64)), I32))
    if (start, step) == (0, 1):
        return ops.arange(count, dtype)
    exact = I64 if is_whole or dtype.is_integer else F64
    return _table(ops.cast(ops.arange(count, exact) * as_tensor(step, exact) + as_tensor(start, exact), dtype))


def _table(x: Value) -> Value:
    """Floats that are worked out in 64 bits, which few targets have, are computed at once if they can be."""
    is_known = all(y.op and not y.op.block for op in floating_ops([x.op]) for y in op.operands)
    return precomputed(x) if x.dtype.is_float and is_known else x


@aten("linspace")
def linspace(start: Scalar, end: Scalar, steps: Dim, result: TensorType) -> Value:
    require(result.dtype.is_float, "irt knows it only for floats")
    first, last = as_tensor(start, F64), as_tensor(end, F64)
    step = (last - first) / as_tensor(dims.maximum(steps - 1, 1), F64)
    return _table(ops.cast(ops.arange(steps, F64) * step + first, result.dtype))


def _above_diagonal(rows: Dim, columns: Dim) -> Value:
    return ops.arange(columns, I32) - ops.expand_dims(ops.arange(rows, I32), 1)


@aten("eye")
def eye(n: Dim, m: Dim | None = None) -> Value:
    return ops.equal(_above_diagonal(n, n if m is None else m), 0)


@aten("tril")
def lower_triangle(self: Value, diagonal: Size = 0) -> Value:
    return ops.where(ops.less_equal(_above_diagonal(*self.shape[-2:]), as_tensor(diagonal, I32)), self, 0)


@aten("triu")
def upper_triangle(self: Value, diagonal: Size = 0) -> Value:
    return ops.where(ops.greater_equal(_above_diagonal(*self.shape[-2:]), as_tensor(diagonal, I32)), self, 0)
