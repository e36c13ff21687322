"""Learning from facts about sizes: that two are equal, or that one is at least another."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import reduce

from irt.shapes.dims import (
    Applied,
    Atom,
    Dim,
    SymDim,
    Variable,
    exact_quotient,
    from_atom,
    from_terms,
    substitute,
    symbolic,
    terms_of,
    variables_of,
)


def linear_in(size: Dim, atom: Atom) -> tuple[int, Dim] | None:
    """`size` as `factor * atom + rest`, if `rest` is free of `atom`."""
    factor = terms_of(size).get((atom,))
    if factor is None:
        return None
    rest = size - factor * from_atom(atom)
    return (factor, rest) if substitute(rest, {atom: symbolic()}) == rest else None


def solve_for_variable(size: Dim, known: Mapping[Variable, object]) -> tuple[Variable, int, Dim] | None:
    """The one variable of `size` that is not `known`, with `factor` and `rest` if `size` is linear in it."""
    unknown = variables_of([size]).difference(known)
    if len(unknown) != 1:
        return None
    (variable,) = unknown
    parts = linear_in(size, variable)
    return parts and (variable, *parts)


def as_line(size: Dim) -> tuple[Variable, int, int] | None:
    """`size` as `factor * variable + offset`, if it is that simple."""
    match solve_for_variable(size, {}):
        case variable, factor, int(offset):
            return variable, factor, offset
    return None


class Solver:
    """Turns facts into a substitution that has fewer atoms, or tighter bounds.

    `ages` numbers the variables in the order in which the program gives them values. An atom is replaced only by what
    is no younger, so every size can still be computed where it is needed. The variables in `arguments` stay symbolic,
    since they are part of an interface.
    """

    def __init__(self, ages: dict[Variable, int], arguments: set[Variable]) -> None:
        self._ages, self._arguments = ages, arguments
        self.solution: dict[Atom, Dim] = {}

    def resolve(self, size: Dim) -> Dim:
        """`size`, given all that has been learnt."""
        while self.solution and (simpler := substitute(size, self.solution)) != size:
            size = simpler
        return size

    def equate(self, a: Dim, b: Dim, oldest: int = 0) -> None:
        """Learn that `a == b`. Variables older than `oldest` stay as they are: the fact holds only in a region."""
        zero = _without_common_factor(self.resolve(a - b))
        if not isinstance(zero, SymDim) or (youngest := self._age(zero)) < oldest:
            return
        if self._learn_remainder(zero, lambda variable: self._ages[variable] == youngest):
            return
        for atom in zero.atoms:
            if self._age(from_atom(atom)) == youngest and (parts := linear_in(zero, atom)):
                factor, rest = parts
                value = exact_quotient(-rest, factor)
                if value is None and isinstance(atom, Variable):
                    value = -rest // factor
                if value is not None and self._may_replace(atom, value):
                    self._replace(atom, value, oldest)
                    return

    def at_least_zero(self, size: Dim, oldest: int = 0) -> None:
        """Learn that `size >= 0`, if that bounds one variable."""
        if not (line := as_line(self.resolve(size))):
            return
        variable, factor, offset = line
        if self._ages[variable] >= oldest:
            low, high = (-(offset // factor), math.inf) if factor > 0 else (0, offset // -factor)
            self._tighten(variable, low, high)

    def _age(self, size: Dim) -> int:
        return max(self._ages[variable] for variable in variables_of([size]))

    def _may_replace(self, atom: Atom, value: Dim) -> bool:
        """An argument's size must stay one that its variables can be read from."""
        if atom not in self._arguments:
            return True
        return isinstance(value, SymDim) and all(isinstance(each, Variable) for each in value.atoms)

    def _replace(self, atom: Atom, value: Dim, oldest: int) -> None:
        self.solution[atom] = value
        if isinstance(atom, Variable):
            # What was known of the variable now holds of what stands for it.
            self.at_least_zero(value - atom.low, oldest)
            if math.isfinite(atom.high):
                self.at_least_zero(int(atom.high) - value, oldest)

    def _successor(self, variable: Variable, low: int, high: float, default: int | None) -> SymDim:
        new = Variable(variable.name, low, high, default)
        self._ages[new] = self._ages[variable]
        if variable in self._arguments:
            self._arguments.add(new)
        return from_atom(new)

    def _tighten(self, variable: Variable, low: int, high: float) -> None:
        low, high = max(low, variable.low), min(high, variable.high)
        if (low, high) != (variable.low, variable.high) and low <= high:
            self.solution[variable] = self._successor(variable, low, high, variable.default)

    def _learn_remainder(self, zero: SymDim, may_change: Callable[[Variable], bool]) -> bool:
        """If `zero` says that a variable leaves some remainder, write it as a multiple and that remainder."""
        for variable, divisor, remainder in _remainders(zero):
            if may_change(variable):
                low = -((remainder - variable.low) // divisor)
                high = (variable.high - remainder) // divisor if math.isfinite(variable.high) else math.inf
                default = variable.default and variable.default // divisor
                self.solution[variable] = self._successor(variable, low, high, default) * divisor + remainder
                return True
        return False


def _remainders(zero: SymDim) -> Iterator[tuple[Variable, int, int]]:
    """The variable, divisor and remainder, if `zero == 0` says that `n % d`, or `n - n // d * d`, is a constant."""
    for atom in zero.atoms:
        if not (isinstance(atom, Applied) and atom.function in ("mod", "floordiv") and isinstance(atom.b, int)):
            continue
        if not (line := as_line(atom.a)):
            continue
        variable, factor, offset = line
        left_over = from_atom(atom) if atom.function == "mod" else atom.a - atom.b * from_atom(atom)
        scale = zero.terms.get((atom,) if atom.function == "mod" else (variable,), 0)
        if factor == 1 and scale and isinstance(constant := zero - scale * left_over, int) and not constant % scale:
            yield variable, atom.b, (-constant // scale - offset) % atom.b


def _without_common_factor(zero: Dim) -> Dim:
    """`zero` divided by what all its terms share and is never 0."""
    terms = terms_of(zero)
    shared = reduce(Counter.__and__, map(Counter, terms))
    factor = tuple([atom for atom in shared.elements() if atom.low > 0])
    return exact_quotient(zero, from_terms({factor: math.gcd(*terms.values()) or 1})) or 0
