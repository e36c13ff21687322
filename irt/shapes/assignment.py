"""The values that size variables have in one run."""

from __future__ import annotations

from collections.abc import Iterable

from irt.errors import InputError
from irt.shapes.dims import Dim, SymDim, Variable, substitute
from irt.shapes.equations import as_line


class Assignment(dict[Variable, int]):
    """A value for each size variable, as one run of a model gives them."""

    def resolve(self, size: Dim) -> Dim:
        """`size`, which is an integer once all its variables have values."""
        return substitute(size, self)

    def learn(self, sizes: Iterable[Dim], actual: Iterable[int]) -> None:
        """Give variables the values with which `sizes` are `actual`. It is an error if there are none."""
        for size, found in zip(sizes, actual):
            if not isinstance(size, SymDim):
                continue
            if line := as_line(self.resolve(size)):
                variable, factor, offset = line
                self[variable] = (found - offset) // factor
                if not variable.low <= self[variable] <= variable.high:
                    low, high = size.bounds
                    raise InputError(f"the size {size} is {found}, but must lie between {low} and {high}")
            if isinstance(expected := self.resolve(size), int) and expected != found:
                raise InputError(f"the size {size} is {found}, which does not fit: the nearest that does is {expected}")
