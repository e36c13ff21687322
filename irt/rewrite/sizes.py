"""Learning which symbolic sizes of a function are equal, and what bounds them.

Viewing gives each unknown size a name of its own, and leaves an `assume_shape` wherever two must agree. What those and
other ops imply is solved here and put into every type, after which the ops are folded again.
"""

from __future__ import annotations

import functools
import math
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from irt import ops
from irt.errors import InvalidOp
from irt.ir import FUNCTION_OPS, Block, Function, Op, TensorType, Value, erase_dead, sizes_in, substitute
from irt.ops.arithmetic_bounds import differences, is_ordering
from irt.shapes import Assignment, Dim, Variable, all_fixed, dims, ordered_variables, symbolic
from irt.shapes.dims import Atom, variables_of
from irt.shapes.equations import Solver


def folded_again(op: Op) -> list[Value] | None:
    """What building `op` again on its present operands gives, if that is something else."""
    if not (op.traits.vocabulary and op.traits.pure) or op.name == "constant":
        return None
    try:
        values = ops.rebuild_all(op)
    except InvalidOp as error:
        raise InvalidOp(f"{op.name}: {error.cause}", op.location) from None
    new = values[0].op
    same = new and new.block is None and (new.name, new.operands, new.attrs) == (op.name, op.operands, op.attrs)
    return None if same and (values[0].type, values[0].is_weight) == (op.result.type, op.traits.weight) else values


def has_symbolic_sizes(block: Block) -> bool:
    if not all(all_fixed(sizes_in(x.type)) for x in block.arguments):
        return True
    for op in block.walk(opaque=False):
        for value in op.operands:
            if not all_fixed(sizes_in(value.type)):
                return True
        if op.name == "bind_size":
            return True
    return False


def _with_sizes_of(value: Value, like: Value) -> Value:
    """`value` with the shape of `like`, which it is known to have."""
    differs = isinstance(like.type, TensorType) and like.type != value.type
    return ops.assume_shape(value, like.shape) if differs else value


def replace_with_sizes(op: Op, values: Sequence[Value]) -> None:
    """Put `values`, such as `insert_copy` gives, in the place of `op`, though their sizes may have other names."""
    values = list(map(_with_sizes_of, values, op.results))
    substitute(op, values, [value.op for value in values])


def insert_copy(block: Block, arguments: Sequence[Value], before: Op) -> list[Value]:
    """Put a copy of the ops of a viewed block, working on `arguments`, before an op. Gives its results.

    The sizes that the block itself names get new names, and `unify_sizes` then finds what they are.
    """
    assert before.block is not None
    copy = block.clone({})
    if has_symbolic_sizes(block):
        outer = set() if block.owner and block.owner.name in FUNCTION_OPS else _variables_before(block.owner)
        renamed = functools.cache(lambda old: symbolic(low=old.low, high=old.high, default=old.default))
        Op("holder", regions=[copy]).map_sizes(
            lambda size: dims.substitute(size, {old: renamed(old) for old in variables_of([size]) - outer})
        )
    mapping = dict(zip(copy.arguments, map(_with_sizes_of, arguments, copy.arguments)))
    before.block.place([value.op for value in mapping.values()], before=before)
    for op in copy:
        if not op.is_terminator:
            before.block.insert(op.clone(mapping), before=before)
    return [mapping.get(value, value) for value in copy.results]


def _variables_before(op: Op | None) -> set[Variable]:
    """Those that have their values when `op` starts."""
    found: set[Variable] = set()
    while op is not None and (block := op.block) is not None and op.name not in FUNCTION_OPS:
        found |= variables_of(size for argument in block.arguments for size in sizes_in(argument.type))
        earlier = op.previous
        while earlier is not None:
            if not earlier.traits.pure:
                found |= variables_of(earlier.sizes())
            earlier = earlier.previous
        op = block.owner
    return found


def unify_sizes(function: Function) -> bool:
    """Bring the sizes of a viewed function down to as few variables as its ops allow. Tells whether any went."""
    solved: set[Atom] = set()
    while has_symbolic_sizes(function.body):
        facts = _Facts(function.body)
        for op in facts.needless:
            op.erase()
            erase_dead(op.operands)
        if facts.solver.solution.keys() <= solved:  # A function of sizes comes back when its op is folded again.
            break
        solved.update(facts.solver.solution)
        change_sizes(function, facts.solver.resolve)
    return any(isinstance(atom, Variable) for atom in solved)


def change_sizes(function: Function, change: Callable[[Dim], Dim]) -> None:
    """Apply `change` to every size in a viewed function, and fold its ops again."""
    function.op.map_sizes(change)
    for op in list(function.body.walk(opaque=False)):
        if op.block and not op.is_dead and (values := folded_again(op)):
            substitute(op, values, [value.op for value in values])
        elif op.block and op.traits.asserts and op.operands[0].scalar:
            op.erase()
            erase_dead(op.operands)


def fix_sizes(function: Function, sizes: Sequence[Dim], actual: Sequence[int]) -> None:
    """Give the variables of a viewed function the values with which `sizes` are `actual`."""
    values = Assignment()
    values.learn(sizes, actual)
    if values:
        change_sizes(function, values.resolve)
        unify_sizes(function)


class _Carried(NamedTuple):
    """One size of a value that a loop carries."""

    first: Dim
    following: Dim
    in_body: Dim
    in_condition: Dim
    last: Dim


def _lone_variable(size: Dim) -> Variable | None:
    return next((variable for variable in variables_of([size]) if dims.from_atom(variable) == size), None)


class _Facts:
    def __init__(self, body: Block) -> None:
        self._ages: dict[Variable, int] = {}
        self._arguments: set[Variable] = set()
        self._bound = ChainMap[Value, Dim]()
        """The size that each value has been bound to, in this block or one around it."""
        self.solver = Solver(self._ages, self._arguments)
        self.needless: list[Op] = []
        """The `bind_size` ops that name nothing new."""
        self._read(body, oldest=0)

    def _meet(self, sizes: Sequence[Dim]) -> bool:
        """Give the variables of `sizes` their ages, and tell whether one was new."""
        known = len(self._ages)
        for size in sizes:
            for variable in ordered_variables([size]):
                self._ages.setdefault(variable, len(self._ages))
        return len(self._ages) > known

    def _read(self, block: Block, oldest: int) -> None:
        sizes = [size for argument in block.arguments for size in sizes_in(argument.type)]
        self._arguments.update(variables_of(sizes).difference(self._ages))
        self._meet(sizes)
        for op in block:
            first_inner = len(self._ages)
            for region in op.regions if op.has_open_regions else ():
                self._bound = self._bound.new_child()
                self._read(region, oldest=len(self._ages))
                self._bound = self._bound.parents
            if not op.traits.vocabulary:  # Its result types are as fixed as those of an interface.
                self._arguments.update(variables_of(op.sizes()).difference(self._ages))
            is_new = self._meet(op.sizes())
            if op.name == "bind_size" and not is_new:
                self.needless.append(op)
            for a, b in self._equalities(op, first_inner):
                self.solver.equate(a, b, oldest)
            if op.traits.asserts:
                self._assume(op.operands[0], oldest)

    def _equalities(self, op: Op, first_inner: int) -> list[tuple[Dim, Dim]]:
        if op.name == "assume_shape":
            return list(zip(op.operands[0].shape, op.result.shape))
        if op.name == "reshape":
            return [(op.operands[0].size, op.result.size)]
        if op.name == "bind_size":
            (value,), size = op.operands, op.attrs["size"]
            known = ops.as_dim(value)
            return [(size, self._bound.setdefault(value, size) if known is None else known)]
        if op.name == "while_loop":
            return self._loop_invariants(op)
        return self._common_sizes(op, first_inner) if op.name == "case" else []

    def _loop_invariants(self, op: Op) -> list[tuple[Dim, Dim]]:
        """The sizes that never change: the most of which each is kept by the body as long as all the others are."""
        condition, body = op.regions
        values = zip(op.operands, body.results, body.arguments, condition.arguments, op.results)
        kept = [_Carried(*sizes) for each in values for sizes in zip(*(sizes_in(x.type) for x in each))]
        while True:
            assumed = {atom: each.first for each in kept if (atom := _lone_variable(each.in_body))}
            confirmed = [
                each for each in kept if dims.substitute(each.following, assumed) in (each.first, each.in_body)
            ]
            if confirmed == kept:
                break
            kept = confirmed
        self._arguments -= variables_of(
            size for each in kept for size in (each.in_body, each.in_condition) if size != each.first
        )
        return [(size, each.first) for each in kept for size in (each.in_body, each.in_condition, each.last)]

    def _common_sizes(self, op: Op, first_inner: int) -> list[tuple[Dim, Dim]]:
        """A size that all branches give, and that none of them makes itself."""
        found = []
        for values in zip(op.results, *(branch.results for branch in op.regions)):
            for size, first, *others in zip(*(sizes_in(x.type) for x in values)):
                is_outer = all(self._ages[variable] < first_inner for variable in variables_of([first]))
                if is_outer and all(other == first for other in others):
                    found.append((size, first))
        return found

    def _assume(self, condition: Value, oldest: int) -> None:
        test = condition.op
        if test is None or not test.traits.comparison:
            return
        a, b = map(ops.as_dim, test.operands)
        if a is None or b is None:
            return
        if test.name == "equal":
            self.solver.equate(a, b, oldest)
        elif is_ordering(test):
            low, high = differences(test, outcome=True)
            self.solver.at_least_zero(a - b - low if math.isfinite(low) else high - (a - b), oldest)
