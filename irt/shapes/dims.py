"""The size of an axis: an integer, or a polynomial over variables that have bounds.

`==` means *provably equal*, and so `!=` means only that equality is not shown. `<` and the like answer from the bounds,
and decline where those leave the question open. So does any use of a symbolic size as a Python integer.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn, TypeAlias, cast

from irt.errors import Decline

_TYPICAL_SIZE = 64
_PROOF_DEPTH = 4
"""How many floors, maxima and minima are opened in turn to find a bound."""
_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class Variable:
    """A size that is known only at run time. Each is equal to no other."""

    name: str
    low: int = 0
    high: float = math.inf
    default: int | None = None
    """The size that the model says it usually has."""
    order: tuple[Any, ...] = field(default_factory=lambda: (0, next(_serials)), init=False)

    def nearest(self, wish: int) -> int:
        """The size within its bounds that is nearest to `wish`."""
        return int(min(max(wish, self.low), self.high))

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Applied:
    """A function of sizes that is no polynomial: `floordiv`, `mod`, `max`, `min` or `broadcast`."""

    function: str
    a: Dim
    b: Dim
    low: float = field(compare=False)
    high: float = field(compare=False)

    @cached_property
    def order(self) -> tuple[Any, ...]:
        return 1, self.function, _order(self.a), _order(self.b)

    def __repr__(self) -> str:
        return f"{self.function}({self.a}, {self.b})"


Atom: TypeAlias = Variable | Applied
Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = Mapping[Monomial, int]
"""The coefficient of each product of atoms. The empty product is the constant term."""


class SymDim:
    """A size that is no constant. Arithmetic gives an `int` wherever the variables cancel."""

    __array_ufunc__ = None  # Makes `np.int64(2) * size` come here, not to NumPy.

    def __init__(self, terms: Terms) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: _monomial_order(term[0]), reverse=True))
        self._hash = hash(tuple(self.terms.items()))

    @cached_property
    def variables(self) -> frozenset[Variable]:
        nested = (variables_of((atom.a, atom.b)) if isinstance(atom, Applied) else [atom] for atom in self.atoms)
        return frozenset(itertools.chain(*nested))

    @cached_property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(itertools.chain(*self.terms)))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        return _least(self, _PROOF_DEPTH), -_least(-self, _PROOF_DEPTH)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, SymDim) and self._hash == other._hash and self.terms == other.terms)

    def __add__(self, other: Dim) -> Dim:
        if not _is_dim(other):
            return _not_a_size(self, other)
        total = Counter(self.terms)
        total.update(terms_of(other))
        return from_terms(total)

    def __mul__(self, other: Dim) -> Dim:
        if not _is_dim(other):
            return _not_a_size(self, other)
        if not isinstance(other, SymDim):  # Counting the elements of a shape does little else.
            return from_terms({monomial: factor * int(other) for monomial, factor in self.terms.items()})
        total = Counter[Monomial]()
        for (left, a), (right, b) in itertools.product(self.terms.items(), other.terms.items()):
            total[tuple(sorted(left + right, key=lambda atom: atom.order))] += a * b
        return from_terms(total)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other if _is_dim(other) else _not_a_size(self, other)

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return mod(self, other)

    def __rmod__(self, other: Dim) -> Dim:
        return mod(other, self)

    def __le__(self, other: Dim | float) -> bool:
        low, high = self.bounds if isinstance(other, float) else bounds_of(self - other)
        limit = other if isinstance(other, float) else 0
        if low <= limit < high:
            raise Decline(f"the bounds of the sizes do not show whether {self} is at most {other}")
        return high <= limit

    def __lt__(self, other: Dim | float) -> bool:
        return self <= (math.nextafter(other, -math.inf) if isinstance(other, float) else other - 1)

    def __gt__(self, other: Dim | float) -> bool:
        return not self <= other

    def __ge__(self, other: Dim | float) -> bool:
        return not self < other

    def __index__(self, *_: object) -> NoReturn:
        raise Decline(f"it needs a fixed size, and {self} is known only at run time")

    __int__ = __float__ = __pow__ = __rtruediv__ = __index__

    def __truediv__(self, other: Any) -> Any:
        return _not_a_size(self, other)

    def __repr__(self) -> str:
        def spelt(monomial: Monomial, coefficient: int) -> str:
            number = [] if monomial and abs(coefficient) == 1 else [abs(coefficient)]
            return ("- " if coefficient < 0 else "+ ") + "*".join(map(str, [*number, *monomial]))

        return " ".join(itertools.starmap(spelt, self.terms.items())).removeprefix("+ ")


Dim: TypeAlias = int | SymDim
"""The size of an axis: an integer, or a `SymDim`."""


def _is_dim(item: object) -> bool:
    return isinstance(item, int | SymDim | Integral)


def _not_a_size(size: SymDim, other: object) -> Dim:
    """With a float, the result would be a number. Anything else, such as a value, may have a meaning of its own."""
    return int(size) if isinstance(other, int | float | SymDim) else cast(Dim, NotImplemented)


def _monomial_order(monomial: Monomial) -> tuple[Any, ...]:
    """Graded, so that multiplying two monomials by a third keeps their order, as long division needs."""
    return len(monomial), [atom.order for atom in reversed(monomial)]


def _order(size: Dim) -> tuple[Any, ...]:
    return tuple([(_monomial_order(monomial), coefficient) for monomial, coefficient in terms_of(size).items()])


def terms_of(size: Dim) -> Terms:
    return size.terms if isinstance(size, SymDim) else {(): int(size)}


def from_terms(terms: Terms) -> Dim:
    kept = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return SymDim(kept) if any(kept) else kept.get((), 0)


def from_atom(atom: Atom) -> SymDim:
    return SymDim({(atom,): 1})


def symbolic(name: str = "", low: int = 0, high: float = math.inf, default: int | None = None) -> SymDim:
    """A new size, of which only its bounds are known."""
    return from_atom(Variable(name or f"s{next(_serials)}", low, high, default))


def variables_of(sizes: Iterable[object]) -> set[Variable]:
    """The variables that `sizes` are made of."""
    return {variable for size in sizes if isinstance(size, SymDim) for variable in size.variables}


def ordered_variables(sizes: Iterable[object]) -> list[Variable]:
    """The variables that `sizes` are made of, in the order in which they were made."""
    return sorted(variables_of(sizes), key=lambda variable: variable.order)


def bounds_of(size: Dim) -> tuple[float, float]:
    """The least and the greatest that `size` can be, as far as can be shown. Either may be infinite."""
    return size.bounds if isinstance(size, SymDim) else (size, size)


def at_most(a: Dim, b: Dim) -> bool:
    """Whether `a <= b` can be shown. Unlike `<=`, it never declines."""
    return bounds_of(b - a)[0] >= 0


def may_equal(a: Dim, b: Dim) -> bool:
    """Whether the bounds leave it possible that two sizes are equal."""
    low, high = bounds_of(a - b)
    return low <= 0 <= high


def estimate(size: Dim) -> int:
    """What `size` typically is. It may decide whether a rewrite pays, but never whether it is legal."""
    if not isinstance(size, SymDim):
        return size

    def typical(variable: Variable) -> int:
        # A default of 1 is what exporters write when they are told none.
        return variable.nearest(variable.default if variable.default and variable.default != 1 else _TYPICAL_SIZE)

    return int(substitute(size, {variable: typical(variable) for variable in size.variables}))


def substitute(size: Dim, values: Mapping[Any, Dim]) -> Dim:
    """`size` with `values` in the place of the atoms that they are given for."""
    if not isinstance(size, SymDim):
        return size

    def value(atom: Atom) -> Dim:
        if atom in values:
            return values[atom]
        if isinstance(atom, Variable):
            return from_atom(atom)
        return FUNCTIONS[atom.function](substitute(atom.a, values), substitute(atom.b, values))

    known = {atom: value(atom) for atom in size.atoms}
    return sum(math.prod(map(known.__getitem__, monomial), start=count) for monomial, count in size.terms.items())


def _least(size: Dim, depth: int) -> float:
    """A lower bound. Where interval arithmetic loses what terms have in common, a function is opened."""
    terms = terms_of(size)
    best = sum(min(_times((count, count), _interval(monomial))) for monomial, count in terms.items())
    lone = (atom for (atom, *others) in filter(None, terms) if isinstance(atom, Applied) and not others)
    if not depth or len(terms) - (() in terms) < 2 or (atom := next(lone, None)) is None:
        return best
    count = terms[atom,]
    rest = size - count * from_atom(atom)
    if atom.function in ("max", "min", "broadcast"):
        cases = [_least(rest + count * each, depth - 1) for each in (atom.a, atom.b)]
        passes_both = atom.function == ("max" if count > 0 else "min")
        return max(best, max(cases) if passes_both else min(cases))
    if atom.function == "floordiv" and isinstance(atom.b, int):
        scaled = _least(rest * atom.b + count * (atom.a - (atom.b - 1 if count > 0 else 0)), depth - 1)
        return max(best, -(-scaled // atom.b)) if math.isfinite(scaled) else best
    return best


def _times(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    corners = [x * y if x and y else 0 for x in a for y in b]  # A size is never infinite, so 0 times any is 0.
    return min(corners), max(corners)


def _interval(monomial: Monomial) -> tuple[float, float]:
    result: tuple[float, float] = 1, 1
    for atom in monomial:
        result = _times(result, (atom.low, atom.high))
    return result


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """`a / b`, if `b` divides `a` whatever the variables are."""
    if not isinstance(a, SymDim) and not isinstance(b, SymDim):
        return a // b if b and not a % b else None
    divisor, divisor_count = next(iter(terms_of(b).items()))
    quotient: Dim = 0
    while a != 0:
        leading, count = next(iter(terms_of(a).items()))
        if not divisor_count or count % divisor_count or Counter(divisor) - Counter(leading):
            return None
        step = from_terms({tuple((Counter(leading) - Counter(divisor)).elements()): count // divisor_count})
        quotient, a = quotient + step, a - step * b
    return quotient


def _split(a: Dim, divisor: int) -> tuple[Dim, Dim]:
    """`a` as `whole * divisor + rest`, where `rest` has no term that `divisor` divides."""
    terms = terms_of(a).items()
    whole = from_terms({monomial: count // divisor for monomial, count in terms if not (monomial and count % divisor)})
    return whole, a - whole * divisor


def floordiv(a: Dim, b: Dim) -> Dim:
    if b == 0:
        return 0
    if not isinstance(a, SymDim) and not isinstance(b, SymDim):
        return a // b
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    if isinstance(b, SymDim):
        low, high = bounds_of(a)
        return from_atom(Applied("floordiv", a, b, *((0, high) if low >= 0 and at_most(0, b) else _ANY)))
    if b < 0:
        return floordiv(-a, -b)
    whole, rest = _split(a, b)
    common = math.gcd(b, *(count for monomial, count in terms_of(rest).items() if monomial))
    rest, b = _split(rest, common)[0], b // common
    low, high = (end // b if math.isfinite(end) else end for end in bounds_of(rest))
    if low == high:
        return whole + int(low)
    for atom, offset in _lone_atoms(rest):
        if atom.function == "floordiv" and isinstance(atom.b, int):
            return whole + floordiv(atom.a + offset * atom.b, atom.b * b)
    return whole + from_atom(Applied("floordiv", rest, b, low, high))


_ANY = (-math.inf, math.inf)


def _lone_atoms(size: Dim) -> Iterator[tuple[Applied, int]]:
    """The function and the constant, if `size` is their sum."""
    for atom in size.atoms if isinstance(size, SymDim) else ():
        if isinstance(atom, Applied) and isinstance(offset := size - from_atom(atom), int):
            yield atom, offset


def mod(a: Dim, b: Dim) -> Dim:
    if isinstance(b, SymDim) or b <= 0:
        return a - floordiv(a, b) * b
    rest = _split(a, b)[1]
    if isinstance(quotient := floordiv(rest, b), int):
        return rest - quotient * b
    return from_atom(Applied("mod", rest, b, 0, b - 1))


def _commutative(function: str, a: Dim, b: Dim, low: float, high: float) -> SymDim:
    first, second = sorted((a, b), key=_order, reverse=True)
    return from_atom(Applied(function, first, second, low, high))


def maximum(a: Dim, b: Dim) -> Dim:
    if at_most(b, a) or at_most(a, b):
        return a if at_most(b, a) else b
    return _commutative("max", a, b, *map(max, bounds_of(a), bounds_of(b)))


def minimum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b) or at_most(b, a):
        return a if at_most(a, b) else b
    return _commutative("min", a, b, *map(min, bounds_of(a), bounds_of(b)))


def broadcast(a: Dim, b: Dim) -> Dim:
    """The size along which two sizes broadcast: they are equal at run time, or one of them is 1."""
    if a == 1 or _covers(b, a):
        return b
    if b == 1 or _covers(a, b):
        return a
    if never_one := [size for size in (a, b) if not may_equal(size, 1)]:
        return min(never_one, key=lambda size: isinstance(size, SymDim))
    (a_low, a_high), (b_low, b_high) = bounds_of(a), bounds_of(b)
    return _commutative("broadcast", a, b, min(a_low, b_low), max(a_high, b_high))


def _covers(whole: Dim, part: Dim) -> bool:
    """Whether `whole` is `part`, or `part` broadcast with other sizes."""
    broadcasts = (atom for atom, offset in _lone_atoms(whole) if atom.function == "broadcast" and not offset)
    return whole == part or any(_covers(atom.a, part) or _covers(atom.b, part) for atom in broadcasts)


FUNCTIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "floordiv": floordiv,
    "mod": mod,
    "max": maximum,
    "min": minimum,
    "broadcast": broadcast,
}
