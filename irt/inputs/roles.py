"""What a value is used as, which tells what made-up contents would be sensible for it."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

from irt import ops
from irt.ir import DYNAMIC, Op, TensorType, Value

_REACH = 200
"""How many values are followed. A role shows within a few ops of a value, or not at all."""
_INDEXING = ("gather", "gather_along_axis", "gather_nd", "scatter_nd")
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_NEEDS_POSITIVE = ("sqrt", "rsqrt", "log")
_SCALE_OPERAND = {"layer_norm": 1, "rms_norm": 1, "group_norm": 1, "batch_norm": 3}


@dataclass
class Role:
    table_size: int | None = None
    """It indexes tables, the shortest of which has this many rows."""
    fan_in: int | None = None
    """It is the right-hand side of a product that sums this many terms."""
    is_positive: bool = False
    """It is a variance, or something else whose root or logarithm is taken."""
    is_factor: bool = False
    """It scales another value."""
    is_mask: bool = False
    """It is an integer that becomes a truth value or a float, or it is taken from 1."""


def role_of(source: Value) -> Role:
    """The role of an input or a constant of an expanded module."""
    role, seen = Role(), {source}
    pending = deque([(source, True)])
    while pending and len(seen) < _REACH:
        value, unchanged = pending.popleft()
        for op, positions in value.users.items():
            if op.traits.vocabulary and isinstance(value.type, TensorType):
                _note(role, op, positions[-1], unchanged)
                for result in _carried_to(op, positions[0]):
                    if result not in seen:
                        seen.add(result)
                        pending.append((result, unchanged and (op.traits.movement or op.name == "cast")))
    return role


def _carried_to(op: Op, position: int) -> list[Value]:
    """The values that still hold much the same numbers as the operand at `position`."""
    value = op.operands[position]
    if op.name == "while_loop":
        return [region.arguments[position] for region in op.regions]
    if op.name in _INDEXING or op.name.startswith("dynamic_"):
        return op.results if position == 0 else []
    if op.traits.movement or op.name in ("cast", "barrier"):
        return op.results
    if not value.dtype.is_float:
        return op.results if op.traits.elementwise and op.result.dtype.is_integer else []
    with_constants = all(other is value or other.is_weight for other in op.operands) and len(set(op.operands)) > 1
    return op.results if op.name in ("add", "maximum", "minimum", "clip") and with_constants else []


def _note(role: Role, op: Op, position: int, unchanged: bool) -> None:
    value = op.operands[position]
    if sizes := [size for size in _indexed_sizes(op, position) if size != DYNAMIC]:
        role.table_size = min(role.table_size or sizes[0], *sizes)
    if position == 1 and (terms := _terms(op)) > 0:
        role.fan_in = role.fan_in or terms
    role.is_positive |= op.name in _NEEDS_POSITIVE or (op.name, position) == ("batch_norm", 2)
    if unchanged:
        role.is_factor |= op.name in ("multiply", "divide") or _SCALE_OPERAND.get(op.name) == position
        role.is_mask |= (op.name, position) == ("subtract", 1) and op.operands[0].scalar == 1
    if value.dtype.is_integer:
        is_tested = op.name in _COMPARISONS and any(other.scalar in (0, 1) for other in op.operands)
        role.is_mask |= is_tested or (op.name == "cast" and not op.result.dtype.is_integer)


def _indexed_sizes(op: Op, position: int) -> list[int]:
    if op.name in _INDEXING and position == 1:
        return [op.operands[0].shape[axis] for axis in ops.indexed_axes(op)]
    if op.name in ("dynamic_slice", "dynamic_update_slice") and op.operands[position].dtype.is_integer:
        x, window = op.operands[0], op.attrs.get("sizes") or op.operands[1].shape
        if (axis := position - len(op.operands)) >= -x.rank and x.shape[axis] != DYNAMIC:
            return [x.shape[axis] - window[axis] + 1]
    if op.name in _COMPARISONS:  # A one-hot row or a causal mask compares with every position.
        other = op.operands[1 - position]
        while other.op and other.op.name in ("reshape", "broadcast_to", "cast"):
            other = other.op.operands[0]
        if other.producer("arange"):
            return [other.size]
    return []


def _terms(op: Op) -> int:
    if op.name == "linear":
        return op.operands[1].shape[1]
    if op.name == "conv":
        return ops.product(ops.permuted(op.operands[1].shape, op.attrs["layout"].kernel)[1:])
    if op.name in ("matmul", "einsum"):
        _, b, terms = ops.as_einsum(op)
        return math.prod(size for size, letter in zip(b.shape, terms.b) if letter in terms.contracted)
    return 0
