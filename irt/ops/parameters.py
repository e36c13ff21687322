"""The types of an op's parameters. They tell generic code what an operand or attribute has to do with the axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from irt.ir import Value
from irt.shapes import Dim

Axis: TypeAlias = Annotated[int, "axis"]
"""One axis of the first operand; a negative one counts from the end. In a pattern it also matches a list of one."""
Axes: TypeAlias = Annotated[int | Sequence[int], "axes"]
"""Any number of axes of the first operand. Ops hold them as a sorted tuple."""
ResultShape: TypeAlias = Annotated[Sequence[Dim], "shape"]
"""The shape of the result."""
Positions: TypeAlias = Annotated[Value, "positions"]
"""An operand that says where to read or write."""
Start: TypeAlias = Annotated[Value, "start"]
"""One of the last operands, of which there is one for each axis, that say where a window starts."""

WHOLE: Any = object()
"""Stands for the size of the axis."""


@dataclass(frozen=True)
class PerAxis:
    """Marks an attribute with an entry for each axis of the first operand, as in `Annotated[Ints, PerAxis(1)]`."""

    idle: Any
    """The entry for an axis that the op leaves alone."""

    def idle_for(self, size: Dim) -> Any:
        return size if self.idle is WHOLE else self.idle


def per_axis(annotation: Any) -> PerAxis | None:
    return next((mark for mark in getattr(annotation, "__metadata__", ()) if isinstance(mark, PerAxis)), None)
