"""A model's parameters: constants, known or not, globals, function arguments, and short formulas of them."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable

from irt import ops
from irt.ir import Module, Op, UnknownWeight, Value

_MAX_DEPTH = 6


def _is_formula_of(is_leaf: Callable[[Value], bool], x: Value, depth: int = _MAX_DEPTH) -> bool:
    if is_leaf(x):
        return True
    if not (depth and x.op and (x.op.traits.elementwise or x.op.traits.movement)):
        return False
    return all(_is_formula_of(is_leaf, operand, depth - 1) for operand in x.op.operands)


def is_parameter(x: Value) -> bool:
    """Whether `x` may be the same in every run. Nothing tells an argument that is a weight from one that is data."""
    return x.tensor.is_static and _is_formula_of(
        lambda leaf: leaf.op is None or leaf.is_weight or not leaf.op.inputs(), x
    )


def is_fixed(x: Value) -> bool:
    """Whether `fold_to_constant` makes a known constant of `x`."""
    return x.tensor.is_static and _is_formula_of(ops.is_known, x)


def fold_to_constant(x: Value) -> Value:
    """`x` as one lazy constant, if it is a formula of known ones."""
    known = not x.is_weight and x.tensor.is_static and _is_formula_of(ops.is_known, x, 2 * _MAX_DEPTH)
    return ops.constant(ops.known_weight(x)) if known else x


def is_own_weight(x: Value) -> bool:
    """Whether `x` is a known constant, perhaps rearranged, that nothing else reads: changing it stores nothing more."""
    while len(x.users) <= 1 and x.op and x.op.traits.rearranges:
        x = x.op.operands[0]
    return x.weight is not None and x.weight.known and (len(x.users) <= 1 or x.weight.is_small)


def unshared_constants(module: Module) -> list[Op]:
    """The large, known constants whose weights some entry point of `module` does not hold."""
    functions = module.entry_points
    constants: dict[Op, Hashable] = {}
    holders: dict[Hashable, set[str]] = defaultdict(set)
    for function in functions:
        for op in function.body.walk(opaque=False):
            weight = op.attrs["value"] if op.name == "constant" else None
            if weight and weight.known and not weight.is_small and weight.splat is None:
                constants[op] = weight.unshaped.key
                holders[constants[op]].add(function.name)
    return [op for op, key in constants.items() if len(holders[key]) < len(functions)]


def fold_moves(value: Value) -> Value:
    """`value` as one constant, if it is a constant, known or not, that was only rearranged or cast."""
    steps = []
    source = value
    while (op := source.op) and len(op.operands) == 1 and (op.traits.movement or op.name == "cast"):
        steps.append(op)
        source = op.operands[0]
    weight = source.weight
    if not (steps and weight and value.tensor.is_static) or any(step.sizes() for step in steps):
        return value
    if isinstance(weight, UnknownWeight):
        recipe = hashlib.sha256(repr([(step.name, step.attrs) for step in steps]).encode()).hexdigest()[:16]
        return ops.constant(weight.derived(value.tensor, recipe))
    for step in reversed(steps):
        source = ops.constant(ops.folded(step.clone({step.operands[0]: source})))
    return source
