"""Matching a pattern against the graph, by backtracking."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from irt import ops
from irt.errors import Decline, InvalidOp
from irt.ir import Op, Value, attribute_key
from irt.ops.elementwise import ON_NUMBERS
from irt.ops.placeholders import Call, Placeholder
from irt.rewrite.pattern import ANY, Behind, Bind, Capture, Const, Either, Near, Scalar, parts

Bindings: TypeAlias = dict[Any, Any]
"""What each `Capture` stands for, and, as keys of their own, the ops that the match covers."""

_COMPARED_DEPTH = 8
_MAX_PASSED = 8
_SPELT_OUT: dict[str, Callable[[Value], Value]] = {
    "negative": lambda x: x * -1,
    "relu": lambda x: ops.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + ops.exp(-x)),
}
"""What a pattern's op also matches, since MIL or JAX has no other way to write it."""


class Matcher:
    """Finds the ways in which a pattern matches. If there is none, it knows where the best attempt failed."""

    def __init__(self) -> None:
        self.progress = 0
        """How many ops the best failed attempt had matched."""
        self.describe_miss: Callable[[], str] = str

    def match(self, pattern: Any, value: Value, bound: Bindings) -> Iterator[Bindings]:
        if isinstance(pattern, Call):
            yield from self._match_op(pattern, value, bound)
        elif isinstance(pattern, Either):
            for option in pattern.options:
                yield from self.match(option, value, bound)
        elif isinstance(pattern, Behind):
            passed = _passed(pattern, value)
            for count in range(len(passed), 0, -1):
                source = passed[count - 1].operands[0]
                yield from self.match(pattern.pattern, source, bound | dict.fromkeys(passed[:count]))
            yield from self.match(pattern.pattern, value, bound)
        elif isinstance(pattern, Bind):
            for inner in self.match(pattern.pattern, value, bound):
                yield from self.match(pattern.capture, value, inner)
        elif isinstance(pattern, Capture):
            yield from self._capture_value(pattern, value, bound)
        elif pattern is ANY or _is_number(value, pattern):
            yield bound
        else:
            self._miss(bound, lambda: f"expected {getattr(pattern, 'number', pattern)}, found {_describe(value)}")

    def _match_op(self, pattern: Call, value: Value, bound: Bindings) -> Iterator[Bindings]:
        op, name = value.op, pattern.definition.name
        if op is None or op.name != name or len(op.operands) != len(pattern.operands):
            self._miss(bound, lambda: f"expected {name}, found {_describe(value)}")
            if name in _SPELT_OUT:
                yield from self._match_op(_spelt_out(pattern), value, bound)
            return
        bound = {**bound, op: None}
        for key, wanted in pattern.attrs.items():
            if not self._match_attribute(op, key, wanted, op.attrs[key], bound):
                return
        yield from self._match_all(pattern.operands, op.operands, bound)
        if op.traits.commutative and op.operands[0] is not op.operands[1]:
            yield from self._match_all(pattern.operands, op.operands[::-1], bound)

    def _match_all(self, patterns: Sequence[Any], values: Sequence[Value], bound: Bindings) -> Iterator[Bindings]:
        if not patterns:
            yield bound
            return
        for first in self.match(patterns[0], values[0], bound):
            yield from self._match_all(patterns[1:], values[1:], first)

    def _match_attribute(self, op: Op, key: str, wanted: Any, found: Any, bound: Bindings) -> bool:
        if wanted is ANY:
            return True
        if isinstance(wanted, list | tuple) and list(parts(wanted)):
            if len(wanted) != len(found):
                return self._miss(bound, lambda: f"{op.name} has {len(found)} {key}, not {len(wanted)}")
            return all(self._match_attribute(op, key, *pair, bound) for pair in zip(wanted, found))
        if isinstance(wanted, Capture):
            if wanted.kind is ops.Axis and isinstance(found, tuple):
                if len(found) != 1:
                    return self._miss(bound, lambda: f"{op.name} runs over the axes {found}, not over one")
                (found,) = found
            wanted = bound.setdefault(wanted, found)
            same = wanted == found
        elif isinstance(wanted, Near | float) and isinstance(found, float):
            is_exact = found == getattr(wanted, "number", wanted)
            same = is_exact or _is_number(ops.constant(found, op.result.dtype), wanted)
        else:
            same = wanted == found or (found is op.attrs[key] and _builds_the_same(op, key, wanted))
        return same or self._miss(bound, lambda: f"{op.name} has {key} {found}, not {wanted}")

    def _capture_value(self, capture: Capture, value: Value, bound: Bindings) -> Iterator[Bindings]:
        if capture.kind is Const or capture.kind is Scalar:
            value = ops.before_loops(value)
        found = value.scalar if capture.kind is Scalar else value
        if found is None or (capture.kind is Const and not value.is_weight):
            wanted = "one number" if value.is_weight else "a constant"
            self._miss(bound, lambda: f"expected {wanted} for {capture.label}, found {_describe(value)}")
        elif capture not in bound:
            yield {**bound, capture: found}
        elif bound[capture] == found or (capture.kind is not Scalar and _same(bound[capture], value, _COMPARED_DEPTH)):
            yield bound
        else:
            self._miss(bound, lambda: f"{capture.label} stands for two different values")

    def _miss(self, bound: Bindings, describe: Callable[[], str]) -> bool:
        # Each capture counts too, so that a mismatch of values outranks the wrong branch of an `either`.
        if len(bound) > self.progress:
            self.progress, self.describe_miss = len(bound), describe
        return False


@functools.cache
def _spelt_out(pattern: Call) -> Any:
    return _SPELT_OUT[pattern.definition.name](*pattern.operands)


def _builds_the_same(op: Op, key: str, attribute: Any) -> bool:
    """Whether `attribute` is another way to write what `op` holds, as a negative axis or a default of None is."""
    try:
        again = ops.as_values(ops.DEFINITIONS[op.name](*op.operands, **(op.attrs | {key: attribute})))[0].op
    except (InvalidOp, Decline):
        return False
    return again is not None and (again.name, again.operands, again.attrs) == (op.name, op.operands, op.attrs)


def _passed(pattern: Behind, value: Value) -> list[Op]:
    passed: list[Op] = []
    while value.op and pattern.passes(value.op) and len(passed) < _MAX_PASSED:
        passed.append(value.op)
        value = value.op.operands[0]
    return passed


def could_match(pattern: Any, value: Value) -> bool:
    """Whether the ops are the right ones, whatever the captures: a test that costs a fraction of matching."""
    kind, op = type(pattern), value.op
    if kind is Call:
        if op is None or op.name != pattern.definition.name or len(op.operands) != len(pattern.operands):
            return pattern.definition.name in _SPELT_OUT and could_match(_spelt_out(pattern), value)
        return all(map(could_match, pattern.operands, op.operands)) or (
            op.traits.commutative and all(map(could_match, pattern.operands, op.operands[::-1]))
        )
    if kind is Either:
        return any(map(could_match, pattern.options, itertools.repeat(value)))
    if kind is Behind and op and pattern.passes(op):
        sources = [value, *(step.operands[0] for step in _passed(pattern, value))]
        return any(could_match(pattern.pattern, source) for source in sources)
    if kind is Behind or kind is Bind:
        return could_match(pattern.pattern, value)
    return kind is Capture or pattern is ANY or value.weight is not None


def _same(a: Value, b: Value, depth: int) -> bool:
    """Whether two values are one computation written twice, as exporters often leave it."""
    if a is b:
        return True
    x, y = a.op, b.op
    return bool(
        x
        and y
        and depth
        and (x.name, len(x.operands), a.type) == (y.name, len(y.operands), b.type)
        and x.traits.pure
        and not x.regions
        and x.results.index(a) == y.results.index(b)
        and attribute_key(x.attrs) == attribute_key(y.attrs)
        and all(_same(p, q, depth - 1) for p, q in zip(x.operands, y.operands))
    )


def reweighted(old: Op, placed: Sequence[Op]) -> list[Op]:
    """Those of the ops that were `placed` for `old` that are `old` again, with other elements in its weights."""

    def is_like(new: Op, op: Op, depth: int) -> bool:
        if new.name != op.name or [x.type for x in new.results] != [x.type for x in op.results] or new.regions:
            return False
        if new.traits.weight and op.traits.weight:
            return True
        is_same_step = len(new.operands) == len(op.operands) and new.attrs == op.attrs
        return is_same_step and all(stands_for(*pair, depth) for pair in zip(new.operands, op.operands))

    def stands_for(new: Value, x: Value, depth: int) -> bool:
        if new is x or (new.is_weight and new.shape == x.shape and ops.before_loops(x).is_weight):
            return True
        return bool(depth and new.op and x.op and new.op in placed and is_like(new.op, x.op, depth - 1))

    return [new for new in placed if new.name == old.name and is_like(new, old, _COMPARED_DEPTH)]


def _is_number(value: Value, pattern: Near | float) -> bool:
    if (found := value.scalar) is None:
        return False
    number = pattern.number if isinstance(pattern, Near) else pattern
    if not value.dtype.is_float:
        return bool(found == number)
    rounded = ops.constant(number, value.dtype).scalar
    if found == rounded and (rounded or not number):
        return True
    return isinstance(pattern, Near) and math.isclose(found, number, rel_tol=pattern.tolerance)


def _describe(value: Value) -> str:
    if value.scalar is not None:
        return str(value.scalar)
    if value.producer("func.call"):
        return "a call, which must be inlined first"
    return value.op.name if value.op else "an input"


def root_names(pattern: Any) -> set[str]:
    """The ops that a match can end in."""
    if isinstance(pattern, Either):
        return set().union(*map(root_names, pattern.options))
    if isinstance(pattern, Bind):
        return root_names(pattern.pattern)
    if isinstance(pattern, Call):
        name = pattern.definition.name
        return {name, *(root_names(_spelt_out(pattern)) if name in _SPELT_OUT else ())}
    raise TypeError("a pattern must end in an op, and not in a capture or a cast that may be absent")


def instantiate(expression: Any, bound: Bindings) -> Any:
    """Build a traced expression on what its captures stand for."""
    if isinstance(expression, Call):
        if expression not in bound:
            operands = [instantiate(operand, bound) for operand in expression.operands]
            attrs = {key: instantiate(attribute, bound) for key, attribute in expression.attrs.items()}
            build: Callable[..., Any] = expression.definition
            if all(isinstance(operand, int | float) for operand in operands):
                build = ON_NUMBERS.get(expression.definition.name, build)
            try:
                bound[expression] = build(*operands, **attrs)
            except ArithmeticError as error:
                raise Decline(f"its {expression.definition.name} fails on the numbers that matched: {error}") from None
        return bound[expression]
    if isinstance(expression, Capture):
        return bound.get(expression)
    if isinstance(expression, Placeholder):
        raise TypeError("`either`, `near` and the like belong in the pattern, not in `to`")
    if type(expression) in (list, tuple):
        return tuple(instantiate(item, bound) for item in expression)
    return expression
