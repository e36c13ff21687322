"""Reading dots and convolutions."""

from __future__ import annotations

import string
from collections.abc import Callable
from typing import Any

from irt import ops
from irt.dialects.stablehlo.extents import sizes_in_vector
from irt.dialects.stablehlo.spelling import (
    EXPANSIONS,
    VIEWS,
    accumulates,
    read_enum,
    read_layout,
    read_padding,
    read_struct,
)
from irt.dialects.stablehlo.view_dynamic import known_sizes, padded
from irt.dialects.stablehlo.view_elementwise import require_arithmetic
from irt.errors import require
from irt.ir import BOOL, F32, F64, I32, DType, Op, Value, floating_ops
from irt.shapes import inverse_permutation

Product = Callable[[Op, Value, Value], Value]


def _dot(op: Op, a: Value, b: Value) -> Value:
    return ops.matmul(a, b)


def _dot_general(op: Op, a: Value, b: Value) -> Value:
    numbers = read_struct(op.attrs["dot_dimension_numbers"])
    require(a.rank + b.rank <= len(string.ascii_letters), "its operands have too many axes")
    left, right = string.ascii_letters[: a.rank], list(string.ascii_letters[a.rank : a.rank + b.rank])
    for role in ("batching", "contracting"):
        for i, j in zip(numbers.get(f"lhs_{role}_dimensions", ()), numbers.get(f"rhs_{role}_dimensions", ())):
            right[j] = left[i]
    batch = [left[i] for i in numbers.get("lhs_batching_dimensions", ())]
    free = [letter for letter in (*left, *right) if (letter in left) != (letter in right)]
    return ops.einsum(a, b, str(ops.Equation(left, "".join(right), "".join(batch + free))))


def _reversed_axes(op: Op) -> list[int]:
    flags = op.attrs["window_reversal"].text.partition(":")[2].split(",") if "window_reversal" in op.attrs else []
    return [axis for axis, flag in enumerate(flags) if "true" in flag]


def _with_given_padding(op: Op, x: Value, layout: ops.Layout) -> tuple[Value, list[tuple[int, int]]]:
    """The input and the padding of a `dynamic_conv`. Amounts that are known only at run time go into the input."""
    amounts = sizes_in_vector(op.operands[2])
    numbers = [amount for amount in amounts if isinstance(amount, int)]
    if len(numbers) < len(amounts):
        require(set(op.attrs.get("lhs_dilation", ())) <= {1}, "it is transposed, with padding known only at run time")
        numbers = [0] * len(amounts)
        sides = ([[0, 0, *amounts[side::2]][i] for i in inverse_permutation(layout.input)] for side in (0, 1))
        x = padded(x, ops.constant(0, x.dtype), *sides)
    return x, list(zip(numbers[::2], numbers[1::2]))


def _convolution(op: Op, x: Value, kernel: Value) -> Value:
    attrs, layout = op.attrs, read_layout(op.attrs["dimension_numbers"])
    kernel = ops.flip(kernel, [layout.kernel[2 + axis] for axis in _reversed_axes(op)])
    padding = read_padding(op, x.rank - 2)
    if op.name == "stablehlo.dynamic_conv":
        x, padding = _with_given_padding(op, x, layout)
    if (batch_groups := attrs["batch_group_count"]) > 1:
        # Each part of the batch is one group of channels.
        batch, channels = layout.input[:2]
        require(x.tensor.is_static, "it has batch groups and a dynamic shape")
        size = x.shape[batch] // batch_groups
        x = ops.concat(
            *(ops.slice_axis(x, batch, i * size, (i + 1) * size) for i in range(batch_groups)), axis=channels
        )
    return ops.conv(
        x,
        kernel,
        strides=attrs.get("window_strides"),
        padding=padding,
        dilation=attrs.get("rhs_dilation"),
        groups=attrs["feature_group_count"] * batch_groups,
        input_dilation=attrs.get("lhs_dilation"),
        layout=layout,
    )


_PRODUCTS: dict[str, Product] = {
    "stablehlo.dot": _dot,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.convolution": _convolution,
    "stablehlo.dynamic_conv": _convolution,
}


def _hints(op: Op) -> dict[str, Any]:
    hints = {"algorithm": op.attrs["algorithm"]} if "algorithm" in op.attrs else {}
    if any(read_enum(precision) != "DEFAULT" for precision in op.attrs.get("precision_config", ())):
        hints["precision_config"] = op.attrs["precision_config"]
    return hints


def _narrows(op: Op) -> bool:
    a, b, dtype = op.operands[0].dtype, op.operands[1].dtype, op.result.dtype
    return a is b and a.is_float and dtype.is_float and not dtype.holds(a)


@VIEWS(*_PRODUCTS)
def _product(op: Op) -> Value:
    a, b, dtype = op.operands[0], op.operands[1], op.result.dtype
    require_arithmetic(a.dtype, b.dtype, dtype)
    require(a.dtype is b.dtype and dtype is not BOOL, "its operands differ in type or are booleans")
    require(a.dtype is dtype or accumulates(a.dtype, dtype) or _narrows(op), "its result is of another kind")
    require(op.attrs.get("batch_group_count", 1) == 1 and not _reversed_axes(op), "it has batch groups or is reversed")
    for padding in op.operands[2:]:
        known_sizes(padding, "padding amounts")
    result = _product_of_any_types(op)
    if hints := _hints(op):
        for new in floating_ops([result.op]):
            if new.name in ("matmul", "einsum", "conv"):
                new.hints = hints
    return result


def _computed_in(result: DType, *operands: DType) -> DType:
    """A product of floats is rounded to its result's type only at the end."""
    if not result.is_float:
        return I32 if result is BOOL else result
    floats = [dtype for dtype in (result, *operands) if dtype.is_float]
    return next(dtype for dtype in (*floats, F32, F64) if all(map(dtype.holds, floats)))


@EXPANSIONS(*_PRODUCTS)
def _product_of_any_types(op: Op) -> Value:
    a, b, dtype = op.operands[0], op.operands[1], op.result.dtype
    inside = _computed_in(dtype, a.dtype, b.dtype)
    return ops.cast(_PRODUCTS[op.name](op, ops.cast(a, inside), ops.cast(b, inside)), dtype)


@EXPANSIONS("stablehlo.einsum")
def _einsum(op: Op) -> Value:
    a, b = op.operands
    return ops.einsum(a, b, op.attrs["einsum_config"])
