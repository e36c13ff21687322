"""Precision analysis: the float ops that fp16 would get wrong, each with the reason."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from irt import ops
from irt.analysis.listing import Origin
from irt.analysis.ranges import Ranges
from irt.inputs import Arrays
from irt.ir import F16, Array, Module, Op, TensorType, Value, Weight

LARGEST: float = F16.limits[1]
SMALLEST_ACCURATE = 1e-5
"""Below this, fp16 rounds a number by more than 0.3%."""
CONTRACTIONS = ("matmul", "einsum", "linear", "conv", "attention")

_SCALING = ("multiply", "divide")
_ARITHMETIC = (*_SCALING, "add", "subtract", "power", "fmod", "mod", "floor_divide", *CONTRACTIONS)
_NORMALISING = ("softmax", "layer_norm", "rms_norm", "group_norm")
_BOUNDED = (*_NORMALISING, "sin", "cos", "tanh", "sigmoid", "erf", "atan", "sign", "log", "sqrt", "rsqrt")
_SAFE_INSIDE = (*_NORMALISING, "log_softmax", "logsumexp", "gelu", "silu", "softplus", "reduce_mean", "average_pool")
_EXACTING = ("sin", "cos", "tan", "floor", "ceil", "round_even", "round_away", "fmod", "mod")
_SQUARABLE = 128
_WIDENED = "the model widens it on purpose"


def is_float(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.type.dtype.is_float


def float_operands(op: Op) -> list[Value]:
    """Those that are computed, not weights."""
    return [x for x in op.operands if is_float(x) and not x.is_weight]


def magnitude(values: Array) -> float:
    """The greatest finite magnitude."""
    if not values.size:
        return 0.0
    peak = max(float(values.max()), -float(values.min()))
    return peak if np.isfinite(peak) else magnitude(values[np.isfinite(values)])


def overflows(weight: Weight | None) -> bool:
    if weight is None or not weight.known or not weight.type.dtype.is_float or weight.type.dtype is F16:
        return False
    return magnitude(weight.array() if weight.splat is None else weight.splat) > LARGEST


def scaled_down(x: Value, axes: ops.Axes) -> Value:
    """`x`, with each row along `axes` that passes `_SQUARABLE` scaled down to that."""
    return x * (_SQUARABLE / ops.maximum(ops.reduce_max(ops.abs(x), axes), _SQUARABLE))


def is_scaled_down(x: Value) -> bool:
    """Whether `x` is what `scaled_down` gives, so that fp16 holds its square."""
    if not (product := x.producer("multiply")):
        return False
    row, factor = product.operands
    for name, position in (("divide", 1), ("maximum", 0), ("reduce_max", 0), ("abs", 0)):
        if not (op := factor.producer(name)) or any(
            y.scalar != _SQUARABLE for y in op.operands if y is not op.operands[position]
        ):
            return False
        factor = op.operands[position]
    return factor is row


def wide_ops(graph: Sequence[Op], ranges: Ranges) -> dict[Op, str]:
    """The ops of `graph`, given in execution order, that can be seen to need more than fp16 without running it."""
    wide: dict[Op, str] = {}
    ending = _ending_in_outputs(graph)
    for op in graph:
        if reason := _source(op, ranges, op in ending) or _inherited(op, wide, op in ending):
            wide[op] = reason
    return wide | _exacting_chains(graph)


def _source(op: Op, ranges: Ranges, ending: bool) -> str | None:
    """Why the values that `op` itself brings in do not fit."""
    if not (op.traits.vocabulary and op.results and is_float(result := op.result)) or result.dtype is F16:
        return None
    if op.name == "cast" and op.operands[0].dtype is F16:
        return _WIDENED
    if op.name == "arange" or (op.name == "cast" and op.operands[0].dtype.is_integer):
        found = ranges[op.operands[0] if op.operands else result]
        return None if found.fits(F16) else f"fp16 cannot hold every integer in {found}"
    if (op.name in _ARITHMETIC or ending) and any(overflows(x.weight) for x in op.operands):
        return "a constant is too large for fp16"
    if op.name in _SCALING and any(0 < abs(x.scalar or 0) < SMALLEST_ACCURATE for x in op.operands):
        return "a factor is too small for fp16"
    is_square = op.name == "multiply" and op.operands[0] is op.operands[1] and not is_scaled_down(op.operands[0])
    if is_square and any(user.traits.reduction or user.name in ("add", "subtract") for user in result.users):
        return "a sum of squares overflows fp16 once an element passes 255"
    return None


def _inherited(op: Op, wide: dict[Op, str], ending: bool) -> str | None:
    """A wide value stays wide until it is bounded again, or until it spreads over a larger tensor of activations."""
    operands = float_operands(op)
    carriers = [x.op for x in operands if x.op in wide and x.op and x.op.name not in (*_BOUNDED, *CONTRACTIONS)]
    if not carriers or not op.results or not op.traits.pure:
        return None
    reason = wide[carriers[0]]
    if op.name in _SAFE_INSIDE and all(each.name == "cast" and wide[each] == _WIDENED for each in carriers):
        return None
    if op.name in CONTRACTIONS:
        narrowed_again = all(user.name == "cast" for user in op.result.users)
        return reason if len(carriers) == len(operands) and (reason != _WIDENED or narrowed_again) else None
    spreads = len(carriers) < len(operands) and op.result.size > max(each.result.size for each in carriers)
    return reason if ending or not spreads else None


def _ending_in_outputs(graph: Sequence[Op]) -> set[Op]:
    """The ops from which only light work leads to the results, so that keeping them wide costs little."""
    ending: set[Op] = set()
    for op in reversed(graph):
        heavy = op.name in (*CONTRACTIONS, *_BOUNDED) or not (op.traits.vocabulary or op.next is None)
        if not heavy and all(user in ending for x in op.results for user in x.users):
            ending.add(op)
    return ending


def _exacting_chains(graph: Sequence[Op]) -> dict[Op, str]:
    """Angles and floats that become integers, where they come straight from the inputs: absolute error counts."""
    shallow: set[Op] = set()
    for op in graph:
        light = op.traits.elementwise or op.traits.movement or op.traits.reduction or op.name == "cumsum"
        if light and all(x.op is None or (x.op in shallow and x.dtype is not F16) for x in float_operands(op)):
            shallow.add(op)
    chains: dict[Op, str] = {}
    for op in reversed(graph):
        if op in shallow and any(is_float(x) and x.dtype is not F16 for x in (*op.operands, *op.results)):
            to_integer = op.name == "cast" and op.result.dtype.is_integer
            if (
                op.name in _EXACTING
                or to_integer
                or (is_float(op.result) and any(u in chains for u in op.result.users))
            ):
                chains[op] = "it leads to an angle or an integer, which fp16 would round too coarsely"
    return chains


def overflowing_ops(module: Module, inputs: Arrays) -> dict[Op, str]:
    """The ops that read or give a value too large for fp16 when the module runs on `inputs` in wide precision."""
    from irt.dialects import expand
    from irt.targets.numpy import Interpreter

    copy, found = module.copy(), {}
    for original, twin in zip(module.ops(), copy.ops()):
        twin.location = Origin(original)
    expand(copy)

    def observe(op: Op, operands: Sequence[Array], results: Sequence[Array]) -> None:
        arrays = [
            array
            for x, array in zip((*op.operands, *op.results), (*operands, *results))
            if is_float(x) and not x.weight
        ]
        peak = max(map(magnitude, arrays), default=0)
        # The Neural Engine's products overflow at half the range.
        if isinstance(op.location, Origin) and peak > (LARGEST / 2 if op.name in CONTRACTIONS else LARGEST):
            found[op.location.op] = f"it reaches {peak:.3g} on the sample inputs"

    Interpreter(copy.main, wide=True, observe=observe)(inputs)
    return found
