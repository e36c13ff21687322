"""Writing elementwise ops, whose broadcasts StableHLO spells out."""

from __future__ import annotations

from irt import ops
from irt.dialects.stablehlo.build_shape import broadcast
from irt.dialects.stablehlo.spelling import BUILDERS, DIRECTIONS, ELEMENTWISE_NAMES, enum, hlo
from irt.ir import BOOL, Op, TensorType, Value


def _stretched(op: Op, x: Value) -> Value:
    """`x` in the shape of the result of `op`."""
    return x if x.shape == op.result.shape else broadcast(x, op.result.shape)


def _operands(op: Op) -> list[Value]:
    return [_stretched(op, operand) for operand in op.operands]


@BUILDERS(*ELEMENTWISE_NAMES)
def _plain(op: Op) -> Value:
    return hlo(ELEMENTWISE_NAMES[op.name], _operands(op), op.result.type)


def compare(name: str, x: Value, y: Value) -> Value:
    direction = enum("comparison_direction", DIRECTIONS[name])
    return hlo("compare", [x, y], TensorType(x.shape, BOOL), comparison_direction=direction)


@BUILDERS(*DIRECTIONS)
def _compare(op: Op) -> Value:
    return compare(op.name, *_operands(op))


@BUILDERS(ops.where)
def _where(op: Op) -> Value:
    condition, x, y = op.operands
    condition = _stretched(op, condition) if condition.rank else condition
    return hlo("select", [condition, _stretched(op, x), _stretched(op, y)], op.result.type)


@BUILDERS(ops.minimum)
def _minimum(op: Op) -> Value:
    floored, high = op.operands
    if not (inner := floored.producer("maximum")) or len(floored.users) > 1 or floored.shape != op.result.shape:
        return _plain(op)
    x, low = inner.operands
    low, high = (_stretched(op, bound) if bound.rank else bound for bound in (low, high))
    return hlo("clamp", [low, _stretched(op, x), high], op.result.type)


@BUILDERS(ops.cast)
def _cast(op: Op) -> Value:
    return hlo("convert", op.operands, op.result.type)


@BUILDERS(ops.bitcast)
def _bitcast(op: Op) -> Value:
    return hlo("bitcast_convert", op.operands, op.result.type)
