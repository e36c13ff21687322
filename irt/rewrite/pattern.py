"""What a rule's pattern is made of, besides the vocabulary itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from irt.ir import Op, Operand, Value
from irt.ops.placeholders import Call, Placeholder

Const: TypeAlias = Annotated[Value, "const"]
"""A capture that matches only a weight: a constant, known or not, or a compressed one."""
Scalar: TypeAlias = Annotated[float, "scalar"]
"""A capture that matches only a constant with one value throughout, and gives that number."""


@dataclass(frozen=True, eq=False)
class Rewrite:
    """What a pattern rule returns.

    `to` is an expression over the captures, or a function that gives the replacement and may `require` things first.
    Such a function names the captures that it wants as its parameters, and may also take `root` (the matched value) and
    `context`. A capture on a branch of `either` that was not taken is None.

    A match is declined if a computed value inside it has other users, unless `shared` says that it pays even so.
    """

    pattern: Value
    to: Value | Callable[..., Value | None]
    shared: bool = False


class Capture(Placeholder):
    """A parameter of the rule. Where it stands twice, both places must hold the same."""

    __slots__ = ("kind", "label")

    def __init__(self, label: str, kind: Any) -> None:
        self.label, self.kind = label, kind


class Either(Placeholder):
    __slots__ = ("options",)

    def __init__(self, options: tuple[Operand, ...]) -> None:
        self.options = options


class Bind(Placeholder):
    __slots__ = ("capture", "pattern")

    def __init__(self, capture: Value, pattern: Value) -> None:
        self.capture, self.pattern = capture, pattern


class Behind(Placeholder):
    __slots__ = ("passes", "pattern")

    def __init__(self, pattern: Value, passes: Callable[[Op], bool]) -> None:
        self.pattern, self.passes = pattern, passes


class Near(Placeholder):
    __slots__ = ("number", "tolerance")

    def __init__(self, number: float, tolerance: float) -> None:
        self.number, self.tolerance = number, tolerance


ANY: Any = Placeholder()
"""Matches any operand or attribute, and captures nothing."""


def parts(pattern: object, seen: set[Placeholder] | None = None) -> Iterator[Placeholder]:
    """Each placeholder in a traced expression, once."""
    seen = set() if seen is None else seen
    inner: Any = ()
    if isinstance(pattern, list | tuple):
        inner = pattern
    elif isinstance(pattern, Placeholder) and pattern not in seen:
        seen.add(pattern)
        yield pattern
        match pattern:
            case Call():
                inner = *pattern.operands, *pattern.attrs.values()
            case Either():
                inner = pattern.options
            case Bind():
                inner = pattern.capture, pattern.pattern
            case Behind():
                inner = (pattern.pattern,)
    for part in inner:
        yield from parts(part, seen)


def either(*options: Operand) -> Value:
    """Matches the first of `options` that lets the whole pattern match."""
    return Either(options)


def bind(capture: Value, pattern: Value) -> Value:
    """Matches `pattern`, and gives the value that matched it to `capture`."""
    return Bind(capture, pattern)


def near(number: float, tolerance: float = 1e-5) -> Value:
    """Matches a constant within a relative `tolerance` of `number`. A plain number matches only its own rounding."""
    return Near(number, tolerance)


def behind(pattern: Value, passes: Callable[[Op], bool]) -> Value:
    """Matches `pattern` behind any number of ops that `passes` lets their first operand through, the most first."""
    return Behind(pattern, passes)


def is_float_cast(op: Op) -> bool:
    """Whether `op` changes only the precision. A cast to or from fewer than 16 bits is a quantisation."""
    return op.name == "cast" and all(x.dtype.is_float and x.dtype.bits >= 16 for x in (op.operands[0], op.result))


def maybe_cast(pattern: Value) -> Value:
    """Matches `pattern`, or casts of it from one float type to another."""
    return behind(pattern, is_float_cast)


def quotient(a: Operand, b: Value) -> Value:
    """Matches `a / b`, also as a product with the reciprocal."""
    return either(a / b, a * maybe_cast(either(1 / b, b**-1)))
