"""How a value scales: one of *degree* `d` grows by `s ** d` when certain other values all grow by `s`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from irt import ops
from irt.ir import Op, TensorType, Value
from irt.ops import ErrorFlow

_POWERS = {"sqrt": 0.5, "rsqrt": -0.5}


def degrees(graph: Iterable[Op], given: Mapping[Value, float]) -> dict[Value, float]:
    """The degree of each result in `graph`, where values that are not `given` stay as they are. NaN stands for none."""
    known = dict(given)
    for op in graph:
        if any(x in known for x in op.inputs()):
            known.update(dict.fromkeys(op.results, degree(op, known)))
    return known


def degree(op: Op, known: Mapping[Value, float]) -> float:
    """The degree of the results of `op`, given those of its operands, which are 0 by default. NaN stands for none."""
    if not (op.traits.vocabulary and op.traits.pure and all(isinstance(x.type, TensorType) for x in op.operands)):
        return math.nan
    own = [known.get(x, 0) for x in op.operands]
    if not any(own):
        return 0
    if ops.DEFINITIONS[op.name].kernel is None:
        block = ops.decomposition_block(op)
        inner = degrees(list(block)[:-1], dict(zip(block.arguments, own)))
        return _common(inner.get(x, 0) for x in block.results)
    if op.traits.contraction or op.name == "multiply":
        return _common([own[0] + own[1], *own[2:]])
    if op.name == "divide":
        return own[0] - own[1]
    if op.name in _POWERS:
        return own[0] * _POWERS[op.name]
    if any(each for each, x in zip(own, op.operands) if not x.dtype.is_float):
        return math.nan
    # Zero and the infinities are of any degree.
    scaled = (
        each for each, x in zip(own, op.operands) if x.dtype.is_float and x.scalar not in (0, math.inf, -math.inf)
    )
    if op.traits.comparison:
        return 0 * _common(scaled)
    return _common(scaled) if ops.error_flow(op) in (ErrorFlow.COPIED, ErrorFlow.SUMMED) else math.nan


def _common(found: Iterable[float]) -> float:
    first, *others = [*found] or [0]
    return first if all(other == first for other in others) else math.nan
