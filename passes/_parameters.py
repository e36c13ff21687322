"""A model's parameters: constants, known or not, globals, function arguments, and short formulas of them."""

from collections.abc import Callable

from irt import Value, ops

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
    """Whether `baked` makes a known constant of `x`."""
    return x.tensor.is_static and _is_formula_of(ops.is_known, x)


def baked(x: Value) -> Value:
    """`x` as one lazy constant, if it is a formula of known ones."""
    known = not x.is_weight and x.tensor.is_static and _is_formula_of(ops.is_known, x, 2 * _MAX_DEPTH)
    return ops.constant(ops.known_weight(x)) if known else x


def is_own_weight(x: Value) -> bool:
    """Whether `x` is a known constant, perhaps rearranged, that nothing else reads: changing it stores nothing more."""
    while len(x.users) <= 1 and (op := x.producer("reshape", "transpose")):
        x = op.operands[0]
    return x.weight is not None and x.weight.known and (len(x.users) <= 1 or x.weight.is_small)
