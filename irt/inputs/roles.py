"""What a value is used as, which tells what made-up contents would be sensible for it."""

from __future__ import annotations

import functools
from collections import deque
from dataclasses import dataclass

import numpy as np

from irt import ops
from irt.ir import Op, TensorType, Value, Weight, is_float
from irt.ops.broadcasting import unbroadcast
from irt.shapes import Assignment, Dim, estimate

_REACH = 200
"""How many values are followed. A role shows within a few ops of a value, or not at all."""
_HIDING = -1e4
_LEAST_UNIT = 32
"""A lesser divisor is as likely to be a temperature or the like."""


@dataclass
class Role:
    table_size: int | None = None
    """It indexes tables, the shortest of which has this many rows."""
    table: Weight | None = None
    """That table, if it is a known weight of floats whose rows it picks."""
    fan_in: int | None = None
    """It is the right-hand side of a product that sums this many terms."""
    is_positive: bool = False
    """It is a variance, or something else whose root or logarithm is taken."""
    is_factor: bool = False
    """It scales another value."""
    is_length: bool = False
    """It is an integer that becomes a size, divides, or says how many positions count, so that 0 makes no sense."""
    is_mask: bool = False
    """It is an integer that becomes a truth value or a float, or it is taken from 1."""
    hides: bool = False
    """It is taken from 1 and then scaled so far below 0 that it can be nothing but a mask."""
    unit: float = 1
    """It is used only after it is scaled down by this much, as pixels are by 255."""
    is_signal: bool = False
    """It is an integer that is data, as a pixel is: as a float, it is scaled down or meets a product's weight."""


def role_of(source: Value, sizes: Assignment | None = None) -> Role:
    """The role of an input or a constant of an expanded module, whose variables have the values in `sizes`."""
    role, seen, sizes = Role(), {source}, sizes or Assignment()
    pending = deque([(source, True)])
    while pending and len(seen) < _REACH:
        value, unchanged = pending.popleft()
        for op, positions in value.users.items():
            if op.traits.vocabulary and isinstance(value.type, TensorType):
                _note(role, op, positions[-1], unchanged, sizes)
                for result in _carried_to(op, positions[0]):
                    if result not in seen:
                        seen.add(result)
                        pending.append((result, unchanged and (op.traits.movement or op.name == "cast")))
    if source.op is not None or not isinstance(source.type, TensorType):
        return role
    role.unit, scaled = _through_affine_steps(source)
    is_weighted = any(op.traits.contraction and op.operands[1].is_weight for op in scaled.users)
    role.is_signal = source.dtype.is_integer and is_float(scaled) and (role.unit > 1 or is_weighted)
    return role


def _through_affine_steps(x: Value) -> tuple[float, Value]:
    """By how much constants scale `x` down before anything else is done with it, and the value that results."""
    gain = 1.0
    while (op := x.only_user) and op.traits.vocabulary and op.traits.pure and len(op.results) == 1:
        if (step := _gain(op, x)) is None:
            break
        gain, x = gain * step, op.result
    return (1 / gain if 0 < gain <= 1 / _LEAST_UNIT else 1), x


def _gain(op: Op, x: Value) -> float | None:
    """The most by which `op` scales `x`, if it does no more than move, cast, shift or scale it."""
    if op.traits.movement or op.name == "cast":
        return 1 if op.operands[0] is x else None
    if op.name not in ("add", "subtract", "multiply", "divide") or not is_float(x):
        return None
    other = unbroadcast(op.operands[1] if op.operands[0] is x else op.operands[0]).weight
    if not (other and other.is_small) or (op.name == "divide" and op.operands[1] is x):
        return None
    sizes = np.abs(other.array().astype(np.float64))
    with np.errstate(all="ignore"):
        return float({"multiply": sizes, "divide": 1 / sizes}.get(op.name, np.ones(1)).max(initial=0))


def _carried_to(op: Op, position: int) -> list[Value]:
    """The values that still hold much the same numbers as the operand at `position`."""
    value = op.operands[position]
    if op.name == "while_loop":
        return [region.arguments[position] for region in op.regions]
    if ops.DEFINITIONS[op.name].positions(op):
        return op.results if position == 0 else []
    if op.traits.movement or op.name in ("cast", "barrier"):
        return op.results
    if not value.dtype.is_float:
        return op.results if op.traits.elementwise and op.result.dtype.is_integer else []
    with_constants = all(other is value or other.is_weight for other in op.operands) and len(set(op.operands)) > 1
    return op.results if op.name in ("add", "maximum", "minimum", "clip") and with_constants else []


def _note_table(role: Role, op: Op, rows: list[int]) -> None:
    role.table_size = min(role.table_size or rows[0], *rows)
    table = op.operands[0].weight if op.name == "gather" and not op.attrs["axis"] else None
    if table and table.known and table.type.dtype.is_float and table.size and table.shape[0] == role.table_size > 1:
        role.table = table


def _note(role: Role, op: Op, position: int, unchanged: bool, sizes: Assignment) -> None:
    """Add what it says of a value that `op` reads it at `position`, either `unchanged` or after some arithmetic."""
    value, names = op.operands[position], op.definition.operand_names
    name = names[min(position, len(names) - 1)]
    if rows := [size for size in map(sizes.resolve, _indexed_sizes(op, position)) if isinstance(size, int)]:
        _note_table(role, op, rows)
    if position == 1 and op.traits.contraction and (terms := estimate(ops.terms_summed(op))) > 0:
        role.fan_in = role.fan_in or terms
    role.is_positive |= name == "variance" or (op.traits.elementwise and len(names) == 1 and _needs_positive(op.name))
    role.is_factor |= unchanged and (op.name in ("multiply", "divide") or name == "scale")
    if unchanged and (op.name, position) == ("subtract", 1) and op.operands[0].scalar == 1:
        factors = (x.scalar for user in op.result.users if user.name == "multiply" for x in user.operands)
        role.is_mask = True
        role.hides |= any(factor is not None and factor <= _HIDING for factor in factors)
    if value.dtype.is_integer:
        role.is_length |= unchanged and _reads_a_length(op, position, counts_positions=bool(rows))
        role.is_mask |= _reads_a_mask(op, value)


def _reads_a_length(op: Op, position: int, counts_positions: bool) -> bool:
    is_above = (op.name, position) in (("less", 1), ("greater", 0), ("greater_equal", 1), ("less_equal", 0))
    is_divisor = op.name in ("divide", "floor_divide", "mod", "fmod") and position == 1
    return op.name == "bind_size" or is_divisor or (is_above and counts_positions)


def _reads_a_mask(op: Op, integers: Value) -> bool:
    if op.traits.comparison and not integers.producer("mod", "fmod"):  # The sign of a remainder is tested to floor it.
        return any(x.scalar in (0, 1) for x in op.operands)
    return op.name == "cast" and not op.result.dtype.is_integer


@functools.cache
def _needs_positive(name: str) -> bool:
    """Whether the unary op has a value at 0.5 and at 2, but none at -0.5."""
    definition = ops.DEFINITIONS[name]
    if definition.kernel is None or definition.attribute_types or definition.traits.keeps_low_bits:
        return False
    with np.errstate(all="ignore"):
        return np.array_equal(np.isnan(definition.kernel(np.array([-0.5, 0.5, 2]))), [True, False, False])


def _indexed_sizes(op: Op, position: int) -> list[Dim]:
    x, definition = op.operands[0], ops.DEFINITIONS[op.name]
    if starts := definition.starts(op):
        axis, window = position - len(op.operands), op.attrs.get("sizes") or op.operands[1].shape
        return [x.shape[axis] - window[axis] + 1] if axis >= -len(starts) else []
    if position == 1 and definition.positions(op):
        return [x.shape[axis] for axis in ops.indexed_axes(op)]
    if op.traits.comparison:  # A one-hot row or a causal mask compares with every position.
        other = op.operands[1 - position]
        while other.op and other.op.name in ("reshape", "broadcast_to", "cast"):
            other = other.op.operands[0]
        if other.producer("arange"):
            return [other.size]
    return []
