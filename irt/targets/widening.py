"""Making a model compute in 32 bits where it is written in narrower floats."""

from __future__ import annotations

from irt.dialects import convert, expand
from irt.ir import Module
from irt.manager import PassManager


def in_precision(module: Module, wide: bool | None) -> Module:
    """`module`, or with `wide` a copy in which only inputs and outputs are narrow. That is the default for Core ML."""
    if not (module.dialect == "mil" if wide is None else wide):
        return module
    expand(module := module.copy())  # A compressed weight keeps the values that it has in its own type.
    if module.dialect == "mil":
        convert(module, "stablehlo")
    return PassManager(module).apply("states-to-outputs,widen-floats")
