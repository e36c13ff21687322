from collections.abc import Iterator

import numpy as np

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import SMALL
from irt.shapes import without_ones

_MAX_STEPS = 12


def _plain(x: Value) -> Value:
    """`x`, which holds counts or positions, before casts that keep those and reshapes that only add or drop a 1."""
    while op := x.producer("cast", "reshape"):
        if without_ones(op.operands[0].shape) != without_ones(x.shape) or (op.name == "cast" and x.dtype.bits < 32):
            break
        x = op.operands[0]
    return x


def _takes_rows(op: Op) -> bool:
    """Whether `op` gathers whole rows by a vector of positions."""
    return op.name in ("gather", "gather_along_axis") and op.operands[1].rank == 1 and not op.attrs.get("batch_dims")


def _ascends(sort: Op) -> bool:
    """Whether `sort` puts all elements of its operand in ascending order."""
    return _spans_all(sort) and not sort.attrs["descending"]


def _spans_all(op: Op) -> bool:
    """Whether all elements of the operand lie along the axis of `op`."""
    axis: int = op.attrs["axis"]
    return op.operands[0].shape[axis] == op.operands[0].size


def _counted(x: Value, axis: int) -> Op | None:
    """The op that gives a matrix of booleans, if `x` counts along `axis` those that hold."""
    total = _plain(x).producer("reduce_sum")
    is_matrix = total and total.operands[0].rank == 2 and total.attrs["axes"] == (axis,)
    return _plain(total.operands[0]).op if total and is_matrix else None


def _is_counter(x: Value) -> bool:
    x = _plain(x)
    if x.weight and x.weight.is_small:
        return np.array_equal(x.weight.array().ravel(), range(x.size))
    return bool(x.producer("arange"))


def _sorted_source(x: Value, steps: int = _MAX_STEPS) -> Value | None:
    """The integers in ascending order of which `x` is an elementwise formula."""
    if (op := x.op) is None or not steps:
        return None
    if _takes_rows(op) and (order := _plain(op.operands[1]).producer("argsort")):
        is_sorted = order.operands[0] is op.operands[0] and _ascends(order)
        return x if is_sorted and x.rank == 1 and x.dtype.is_integer else None
    sources = {_sorted_source(each, steps - 1) for each in op.operands if each.scalar is None}
    return sources.pop() if op.traits.elementwise and len(sources) == 1 else None


def _on_each(x: Value, source: Value, values: Value) -> Value:
    """The formula `x` of `source`, for `values`."""
    if x is source or x.scalar is not None:
        return values if x is source else ops.constant(x.scalar, x.dtype)
    assert x.op is not None
    return ops.rebuild(x.op, *(_on_each(each, source, values) for each in x.op.operands))


@rule(on=ops.reduce_sum)
def run_of_each_row(op: Op, context: Context) -> Value | None:
    """Sorted rows form runs, and a row finds its run by counting the runs that end before it. Its key says that too."""
    if not ((negation := _counted(op.result, 1)) and negation.name == "bitwise_not"):
        return None
    if not ((test := negation.operands[0].producer("greater")) and test.operands[1].shape[1:] == (1,)):
        return None
    ends, rows = test.operands
    running = _plain(ends).producer("cumsum")
    histogram = running and _spans_all(running) and not running.attrs["reverse"] and _counted(running.operands[0], 0)
    if not (histogram and histogram.name == "equal" and _is_counter(rows) and _is_counter(histogram.operands[1])):
        return None
    runs, count = _plain(histogram.operands[0]), ends.size
    is_aligned = histogram.result.shape == test.result.shape == (rows.size, count) and ends.shape[-1:] == (count,)
    is_table = histogram.operands[0].shape == rows.shape and histogram.operands[1].size == count
    if not (is_aligned and is_table and (keys := _sorted_source(runs))):
        return None
    low, high = context.ranges[keys]
    require(high - low < SMALL, "its keys are not shown to be few")
    by_key = ops.known_weight(_on_each(runs, keys, ops.constant(np.arange(low, high + 1), keys.dtype))).array()
    require(np.isin(by_key, range(count)).all() and (np.diff(by_key) >= 0).all(), "the runs are not in the keys' order")
    return ops.reshape(ops.cast(runs, op.result.dtype), op.result.shape)


class _Reordered:
    """The values whose rows stand in the order that `sort` gives, and the ops that put the rows back."""

    def __init__(self, sort: Op) -> None:
        self._order = sort.result
        self._axes = {sort.result: 0}
        """The axis along which the rows of each lie."""
        self._inverses: set[Value] = set()
        self.moves: dict[Op, int] = {}
        """The ops that only bring rows into that order or out of it, and the position of the operand that they move."""
        for op in self._later_ops(sort):
            if any(x in self._axes or x in self._inverses for x in op.inputs()):
                self._follow(op)

    @staticmethod
    def _later_ops(op: Op) -> Iterator[Op]:
        while (following := op.next) is not None:
            yield (op := following)

    def _follow(self, op: Op) -> None:
        is_pure = op.traits.vocabulary and op.traits.pure and len(op.results) == 1
        require(is_pure, f"{op.name} is given rows in the sorted order")
        positions = _plain(op.operands[1]) if _takes_rows(op) or op.name == "scatter_nd" else None
        if positions and self._follow_move(op, positions):
            return
        if op.name in ("argsort", "cast", "reshape") and _plain(op.operands[0]) in self._inverses:
            require(op.name != "argsort" and _plain(op.result) in self._inverses, "the order is put to another use")
            self._inverses.add(op.result)
        elif op.name == "argsort" and _plain(op.operands[0]) is self._order and _ascends(op):
            self._inverses.add(op.result)
        else:
            self._follow_rows(op)

    def _follow_move(self, op: Op, positions: Value) -> bool:
        table, count = op.operands[0], self._order.size
        if _takes_rows(op) and table.shape[axis := op.attrs["axis"]] == count:
            if positions in self._inverses and self._axes.get(table) == axis:
                self.moves[op] = 0
            elif positions is self._order and table not in self._axes and table not in self._inverses:
                self.moves[op], self._axes[op.result] = 0, axis
        elif op.name == "scatter_nd" and positions is self._order and op.operands[1].shape == (count, 1):
            if table.shape[0] != count or op.attrs["combine"]:
                return False
            if self._axes.get(op.operands[2]) == 0:
                self.moves[op] = 2
            elif op.result.rank == 1 and _is_counter(op.operands[2]):
                self._inverses.add(op.result)
                return True
        return op in self.moves

    def _follow_rows(self, op: Op) -> None:
        """The op has to work each row by itself, and all that it reads by row has to be in the same order."""
        signature, mixes = ops.signature(op), f"{op.name} depends on the order of the rows"
        operands = list(zip(op.operands, signature.operands))
        factors = {labels[self._axes[x]] for x, labels in operands if x in self._axes}
        require(len(factors) == 1 and self._inverses.isdisjoint(op.operands), mixes)
        (factor,) = factors
        require(factor not in signature.kinds and factor in signature.results[0], mixes)
        for x, labels in operands:
            require(x in self._axes or factor not in labels or x.shape[labels.index(factor)] == 1, mixes)
        self._axes[op.result] = signature.results[0].index(factor)


@define_pass(Promise.EXACT)
def drop_sorts(context: Context) -> None:
    """Leave rows unsorted that are sorted, each worked by itself, and put back, as a mixture of experts does.

    Any order would give the same result, so the sort, its gathers and its scatter all go.
    """
    if not any(op.name == "argsort" for op in context.module.ops()):
        return
    context.run("fold-ranges")
    context.run("cse")
    context.apply(run_of_each_row)
    for sort in [op for op in context.module.ops() if op.name == "argsort" and op.result.rank == 1]:
        try:
            moves = _Reordered(sort).moves if sort.block else {}
        except Decline as declined:
            context.remark(sort, declined.cause)
            continue
        # The ops change together, so bisection takes them as one rewrite.
        if moves and context.record(sort, "drop-sorts"):
            for op, moved in moves.items():
                context.retype(op, [op.operands[moved]])
            if sort.block:
                context.retype(sort, [ops.arange(sort.result.size, sort.result.dtype)])
