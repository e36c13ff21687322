"""How close a result has to be, for each promise and each kind of run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from irt.analysis.closeness import GROSS_ERROR, LOSSY_TOLERANCE, tolerance
from irt.ir import F16, F32, DType
from irt.rewrite.passes import Promise

ROUNDING_SLACK = 3
"""A result may be this many times as far from the reference as rounding puts the original."""
_ON_LONG_INPUTS = 2 * LOSSY_TOLERANCE
"""The error that a lossy pass may cause on ordinary values at long sizes, where rounding adds up."""
_BETWEEN_BACKENDS = 1e-3
"""Other backends sum in other orders, and have their own approximations of functions such as `tanh`."""


@dataclass(frozen=True)
class Standard:
    """What one run of the result is held to."""

    tolerance: float
    """The relative error that is allowed: of the whole output or, with `by_element`, of each element."""
    rounding: DType
    """The narrowest floats. A number that they hold exactly is not in doubt, so it is in no near tie."""
    by_element: bool = False
    same_bits: bool = False
    is_of_graph: bool = True
    """The result is irt's reading of a graph, so it can also be run without rounding."""
    is_contrived: bool = False
    """The model was not made for such inputs, so it answers only where the reference is finite."""

    @staticmethod
    def of(promise: Promise, before: Collection[DType], after: Collection[DType]) -> Standard:
        """For passes that made a model with the floats `after` of one with the floats `before`."""
        if promise >= Promise.LOSSY:
            return Standard(LOSSY_TOLERANCE, max([F16, *before], key=lambda dtype: dtype.epsilon))
        narrowest = max([*before, *after], key=lambda dtype: dtype.epsilon, default=F32)
        return Standard(tolerance(narrowest), narrowest, by_element=True, same_bits=promise is Promise.EXACT)

    @property
    def tie_width(self) -> float:
        """Numbers that are this close, relatively, are in a near tie. Contrived inputs do not make it wider."""
        return min(self.tolerance, max(LOSSY_TOLERANCE, 4 * self.rounding.epsilon))

    def on_contrived_inputs(self, has_typical_values: bool) -> Standard:
        lossy = max(self.tolerance, _ON_LONG_INPUTS) if has_typical_values else GROSS_ERROR
        return replace(self, is_contrived=True, tolerance=self.tolerance if self.by_element else lossy)

    def between_backends(self) -> Standard:
        """For two runs that differ in more than the graph."""
        least = LOSSY_TOLERANCE if self.rounding.bits < 32 else _BETWEEN_BACKENDS
        return replace(self, tolerance=max(self.tolerance, least), by_element=False, same_bits=False, is_of_graph=False)
