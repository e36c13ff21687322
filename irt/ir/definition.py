"""What the graph itself knows of an op's definition. `irt.ops` has the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

from irt.errors import unknown_name


@dataclass(frozen=True, slots=True)
class Traits:
    """What may be assumed of an op without knowing which it is."""

    pure: bool = False
    """It has no effect besides its results, so it may be erased, merged or moved."""
    vocabulary: bool = False
    """It belongs to `irt.ops`, not to a dialect."""
    elementwise: bool = False
    """Each element of the result depends on that element of the operands, which broadcast as in NumPy."""
    commutative: bool = False
    reduction: bool = False
    """It reduces `axes` of its operand to size 1."""
    movement: bool = False
    """It copies elements and computes nothing."""
    rearranges: bool = False
    """It gives its operand other axes and keeps each element once, as a reshape or a transpose does."""
    selects: bool = False
    """Each element of its first result is an element of an operand, as with `maximum` and every movement."""
    linear: bool = False
    """It only copies, adds and negates the elements of its operands, apart from positions and conditions."""
    comparison: bool = False
    bitwise: bool = False
    """Each bit of the result depends on that bit of the operands."""
    locates: bool = False
    """It gives positions or a length, whose size has nothing to do with that of the elements."""
    contraction: bool = False
    """It sums products, as a matmul does, and so is where the time goes."""
    rising: bool = False
    """Beside scalars, it keeps the order of its first operand's elements along any axis that it mixes."""
    keeps_low_bits: bool = False
    """On integers, the low bits of its result depend only on those of its operands."""
    wide_inside: bool = False
    """It computes in at least 32 bits and rounds only its result, whatever the type of its operands."""
    normalises: bool = False
    """Scaling its first operand changes nothing, if its attribute `epsilon` is scaled by the square."""
    asserts: bool = False
    """The run fails unless its first operand is true."""
    weight: bool = False
    """Its result is fixed when the model is loaded: a constant or a compressed weight."""
    any_float: bool = False
    """A dialect op that stays valid when all its float operands and results change width together."""
    isolated: bool = False
    """A dialect op whose regions read no outer value, and are open to passes as a function's body is."""

    def __repr__(self) -> str:
        return f"Traits({', '.join(f'{each.name}=True' for each in fields(self) if getattr(self, each.name))})"


class OpDefinition(Protocol):
    name: str
    traits: Traits

    @property
    def operand_names(self) -> Sequence[str]: ...

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


DEFINITIONS: dict[str, Any] = {}
"""Each op of the vocabulary, by name."""


def check_op_name(name: str) -> str:
    """`name`, unless it is misspelt. The name of a dialect's op has a dot, and is taken as it is."""
    if name not in DEFINITIONS and "." not in name:
        raise unknown_name("op", name, DEFINITIONS)
    return name
