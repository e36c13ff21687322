"""What the scalar regions of reductions, scatters and sorts compute.

A region that only compares and selects depends on nothing but the order of its arguments. So running it on one
example of each order proves what it is, however its exporter spelt it.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from irt import ops
from irt.dialects.stablehlo.spelling import EXPANSIONS, VIEWS
from irt.dialects.stablehlo.view_elementwise import ELEMENTWISE_OPS
from irt.errors import Decline, require
from irt.ir import BOOL, Array, Block, DType, Op, TensorType, Value

_COMBINERS: dict[str, ops.Combiner] = {f"stablehlo.{name}": name for name in ops.REDUCTIONS}
_BOOLEAN_COMBINERS: dict[str, ops.Combiner] = {
    **dict.fromkeys(("stablehlo.or", "stablehlo.add", "stablehlo.maximum"), "maximum"),
    **dict.fromkeys(("stablehlo.and", "stablehlo.multiply", "stablehlo.minimum"), "minimum"),
}
_SCALAR_COPIES = ("stablehlo.reshape", "stablehlo.broadcast_in_dim")
_ORDERING = {"compare", "select", "maximum", "minimum", "constant", "return"}
_LOGIC = {"and", "or", "xor", "not"}
_MAX_SORT_KEYS = 3


def combiner(body: Block) -> ops.Combiner | None:
    """The name of `body`, if it is just one of the vocabulary's combiners."""
    op = body.results[0].op
    if len(body.arguments) != 2 or op is not body.first or op is None or op.next is not body.last:
        return None
    names = _BOOLEAN_COMBINERS if op.result.dtype is BOOL else _COMBINERS
    return names.get(op.name) if set(op.operands) == set(body.arguments) else None


def apply(body: Block, *arguments: Value) -> list[Value]:
    """`body` on each element of `arguments`, which broadcast together."""
    values = {old: ops.cast(new, old.dtype) for old, new in zip(body.arguments, arguments)}
    for op in body:
        if op is body.last:
            break
        if op.name in _SCALAR_COPIES and op.result.rank == 0:
            values[op.result] = values.get(op.operands[0], op.operands[0])
            continue
        require(op.name in ELEMENTWISE_OPS and op.result.rank == 0, f"its body holds {op.name}, not only scalar ops")
        values[op.result] = _translated(op.clone(values))
    return [values.get(result, result) for result in body.results]


def _translated(op: Op) -> Value:
    try:
        result = VIEWS[op.name](op)
    except Decline:
        if op.name not in EXPANSIONS:
            raise
        result = EXPANSIONS[op.name](op)
    assert isinstance(result, Value)
    return result


def _examples(dtype: DType) -> Array:
    """Enough values to put two of them in every order, with each other and with zero, infinity and NaN."""
    if dtype.is_float:
        return np.array([-np.inf, -2, -1, -0.0, 0, 1, 2, np.inf, np.nan, -np.nan], dtype.numpy)
    return np.array([n for n in range(-2, 3) if dtype.limits[0] <= n <= dtype.limits[1]], dtype.numpy)


def _only_orders(body: Block) -> bool:
    for op in body:
        kind = op.name.removeprefix("stablehlo.")
        if kind not in _ORDERING and not (kind in _LOGIC and op.result.dtype is BOOL):
            return False
        for operand in op.operands:
            if operand.op and operand.op.name.endswith("constant") and operand.dtype is not BOOL:
                value = operand.op.attrs["value"].splat
                if value is None or (value != 0 and np.isfinite(value)):
                    return False
    return True


def _tabulate(body: Block, varied: Sequence[Value]) -> tuple[list[Array], list[Array]]:
    """Examples of every order of the `varied` arguments, and the results of `body` on them."""
    require(_only_orders(body), "its body does more than compare and select")
    grid = [axis.ravel() for axis in np.meshgrid(*(_examples(argument.dtype) for argument in varied))]
    types = [TensorType(grid[0].shape, argument.dtype) for argument in body.arguments]
    lifted = Block.trace(types, lambda *arguments: apply(body, *arguments))
    arrays = {new: grid[varied.index(old)] for old, new in zip(body.arguments, lifted.arguments) if old in varied}

    def array(value: Value) -> Array:
        require(value in arrays or value.weight, "its body reads a value that is known only at run time")
        return value.weight.array() if value.weight else arrays[value]

    for op in lifted:
        if op is not lifted.last:
            arrays.update(zip(op.results, ops.evaluate(op, [array(operand) for operand in op.operands])))
    return grid, [np.broadcast_to(array(result), grid[0].shape) for result in lifted.results]


def _rank(x: Array) -> Array:
    """Numbers that are ordered as `ops.argsort` orders the examples `x`."""
    return np.nan_to_num(x.astype(np.float64), nan=4, posinf=3, neginf=-3)


def picks_greatest(body: Block) -> bool:
    """Whether `body`, on two (value, position) pairs, is that of an argmax (True) or an argmin (False)."""
    (a, i, b, j), (value, position) = _tabulate(body, body.arguments)
    a, b, value = (array.astype(np.float64) for array in (a, b, value))
    # Exporters differ on a NaN that comes first, which leaves their result to the order of the reduction.
    settled = ~np.isnan(a)
    for greatest, better in ((True, a > b), (False, a < b)):
        first = better | ((a == b) & (i < j))
        right_value = np.array_equal(value[settled], np.where(first, a, b)[settled], equal_nan=True)
        if right_value and np.array_equal(position[settled], np.where(first, i, j)[settled]):
            return greatest
    raise Decline("its body is not that of an argmax or argmin")


def sort_keys(comparator: Block) -> list[tuple[int, bool]]:
    """The operands that `comparator` orders by, the most significant first, each with whether it descends."""
    pairs = list(zip(comparator.arguments[::2], comparator.arguments[1::2]))
    keys = [index for index, pair in enumerate(pairs) if any(argument.users for argument in pair)]
    require(0 < len(keys) <= _MAX_SORT_KEYS, f"it does not sort by 1 to {_MAX_SORT_KEYS} keys")
    grid, (before,) = _tabulate(comparator, [argument for key in keys for argument in pairs[key]])
    ranks = [_rank(array) for array in grid]
    # A plain float comparison is no order at all among NaNs, so any place for them is right.
    ordered = ~np.any([np.isnan(array.astype(np.float64)) for array in grid], axis=0)
    settled = ordered if not before[~ordered].any() else np.ones_like(ordered)
    for descending in itertools.product((False, True), repeat=len(keys)):
        expected = np.zeros_like(ordered)
        for a, b, down in reversed(list(zip(ranks[::2], ranks[1::2], descending))):
            expected = np.where(a == b, expected, a > b if down else a < b)
        if np.array_equal(before[settled], expected[settled]):
            return list(zip(keys, descending))
    raise Decline("its comparator is not a plain ascending or descending order")
