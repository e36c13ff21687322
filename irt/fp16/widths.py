"""Computing an op in another float type than its own."""

from __future__ import annotations

from typing import Any

import numpy as np

from irt import ops
from irt.fp16.numbers import LARGEST, LEAST
from irt.ir import F16, Array, DerivedWeight, DType, Op, TensorType, Value, Weight, is_float
from irt.toolkit import fold_moves


def width(op: Op) -> DType | None:
    """The float type that `op` computes in, if it could compute in another."""
    if not (op.traits.any_float or (op.traits.vocabulary and op.traits.pure)) or op.name in ("constant", "bitcast"):
        return None
    held = [*op.attrs.values(), *(x.weight for x in op.operands if op.traits.weight)]
    if any(isinstance(each, Weight) and each.type.dtype.is_float and not each.known for each in held):
        return None
    if op.name == "cast":
        source, result = op.operands[0], op.result
        return result.dtype if is_float(result) and F16 not in (source.dtype, result.dtype) else None
    return next((x.dtype for x in (*op.operands, *op.results) if is_float(x)), None)


def computed_in(op: Op, dtype: DType) -> list[Value]:
    """The results of `op`, with their own types, by way of the same op on floats of `dtype`."""
    operands = [_converted(x, dtype) for x in op.operands]
    attrs = {name: _converted_attribute(attribute, dtype) for name, attribute in op.attrs.items()}
    attrs |= raised_epsilon(op) if dtype is F16 else {}
    if op.traits.weight:
        operands = list(map(fold_moves, operands))  # Its parts must stay weights.
    if op.traits.vocabulary:
        results = ops.rebuild_all(op, *operands, **attrs)
    else:
        types = [TensorType(x.shape, dtype) if is_float(x) else x.type for x in op.results]
        results = Op(op.name, operands, types, attrs, traits=op.traits).results
    return [ops.cast(new, old.dtype) if is_float(old) else new for new, old in zip(results, op.results)]


def raised_epsilon(op: Op) -> dict[str, Any]:
    """The epsilon that a norm has in fp16, if not its own."""
    return {"epsilon": LEAST} if op.traits.normalises and op.attrs["epsilon"] < LEAST / 2 else {}


def _saturated(values: Array) -> Array:
    return np.where(np.isfinite(values), np.clip(values, -LARGEST, LARGEST), values).astype(values.dtype)


def _converted(x: Value, dtype: DType) -> Value:
    """A wide op bypasses the cast that rounded its operand. Only a far bound is narrowed though fp16 lacks it."""
    if not is_float(x):
        return x
    if dtype is not F16 and x.dtype is F16 and (rounding := x.producer("cast")):
        x = rounding.operands[0]
    if dtype is F16 and x.weight and abs(x.scalar or 0) > LARGEST:
        x = ops.constant(DerivedWeight(x.tensor, _saturated, [x.weight], "saturated", elementwise=True))
    return ops.cast(x, dtype)


def _converted_attribute(attribute: object, dtype: DType) -> object:
    if isinstance(attribute, DType) and attribute.is_float:
        return dtype
    if isinstance(attribute, float) and dtype is F16 and np.isfinite(attribute):
        return min(max(attribute, -LARGEST), LARGEST)
    if isinstance(attribute, Weight) and attribute.type.dtype.is_float and attribute.known:
        return ops.known_weight(_converted(ops.constant(attribute), dtype))
    return attribute
