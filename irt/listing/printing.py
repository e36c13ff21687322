"""A listing of the graph as passes see it. `irt.listing.parsing` reads it back."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from irt.ir import (
    BOOL,
    DEFINITIONS,
    DTYPES,
    F32,
    I32,
    Block,
    DType,
    Function,
    Module,
    Op,
    Value,
    sizes_in,
    spell_type,
)
from irt.shapes import Dim, SymDim, Variable, dims, ordered_variables, variables_of

_USUAL_BOUNDS = (1, math.inf, None)
"""The least, greatest and usual value of a size of which the listing says nothing."""
_NO_SIZE_NAME = re.compile(r"(?:[sv]\d+|\d.*)")
"""The name of a size that has none of its own, or one that would not be read as a size."""


def listing(module: Module, complete: bool = False) -> str:
    """Each op as the call that a pattern would spell it with. Only a `complete` one has the values of large weights."""
    return "\n".join(line for function in module.functions for line in function_lines(function, complete))


def function_lines(function: Function, complete: bool = False) -> list[str]:
    """The header of `function`, and then its body."""
    function, sizes = _with_distinct_sizes(function)
    of_inputs = variables_of(size for x in function.inputs for size in sizes_in(x.type))
    stated = [size for size in sizes if size not in of_inputs or (size.low, size.high, size.default) != _USUAL_BOUNDS]
    header, *body = _Lister(complete).lines(function.name, function.body)
    bounds = f" where {', '.join(map(_spell_bounds, stated))}" if stated else ""
    return [f"{'private ' * (not function.is_public)}{header[:-1]}{bounds}:", *body]


def _with_distinct_sizes(function: Function) -> tuple[Function, list[Variable]]:
    """`function`, or a copy in which each size variable has a name of its own, and those variables."""
    sizes: list[Dim] = []
    for op in function.op.walk():
        sizes += op.sizes()
        sizes += [size for region in op.regions for x in region.arguments for size in sizes_in(x.type)]
    renamed: dict[str, tuple[Variable, Variable]] = {}
    spare = (f"s{number}" for number in itertools.count())
    for old in dict.fromkeys(each for size in sizes for each in ordered_variables([size])):
        name = next(spare) if old.name in renamed or _NO_SIZE_NAME.fullmatch(old.name) else old.name
        renamed[name] = old, Variable(name, old.low, old.high, old.default)
    if renamed:
        new_sizes = {old: dims.from_atom(new) for old, new in renamed.values()}
        function = Function(function.op.clone({}))
        function.op.map_sizes(lambda size: dims.substitute(size, new_sizes))
    return function, [new for _, new in renamed.values()]


def _spell_bounds(size: Variable) -> str:
    high = f" <= {size.high}" if math.isfinite(size.high) else ""
    return f"{size.low} <= {size}{high}{f' ~ {size.default}' if size.default else ''}"


class _Lister:
    def __init__(self, complete: bool) -> None:
        self.complete = complete
        self.names: dict[Value, str] = {}
        self.numbers = itertools.count()

    def lines(self, title: str, block: Block, indent: str = "") -> Iterator[str]:
        yield f"{indent}{title}({self.define(block.arguments)}):"
        for op in block:
            if op.name == "constant" and _is_number(op.result):
                continue
            operands = list(self.operands(op))
            if op is block.last:
                call = f"return {', '.join(operands)}"
            elif op.name == "func.call":
                call = f"{op.attrs['callee']}({', '.join(operands)})"
            else:
                call = f"{op.name}({', '.join([*operands, *self.attributes(op)])})"
            yield f"{indent}  {self.define(op.results)}{' = ' * bool(op.results)}{call}"
            for region in op.regions:
                yield from self.lines("region", region, indent + "    ")

    def define(self, values: list[Value]) -> str:
        self.names |= {value: f"v{next(self.numbers)}" for value in values}
        return ", ".join(f"{self.names[x]}: {spell_type(x.type).removeprefix('tensor')}" for x in values)

    def operands(self, op: Op) -> Iterator[str]:
        spelt = [x.scalar if _is_number(x) else x for x in op.operands]
        for position, x in enumerate(op.operands):
            if x.weight is None or not _is_number(x):
                yield self.names[x]
            elif implied_type(op.name, spelt, position) is x.dtype:
                yield str(x.weight.splat)
            else:
                yield f"constant({x.weight.splat!s}, {x.dtype})"

    def attributes(self, op: Op) -> Iterator[str]:
        if op.name == "constant":
            weight = op.attrs["value"]
            is_spelt_out = self.complete and weight.known and weight.splat is None
            yield f"dense<{', '.join(map(str, weight.array().flat))}>" if is_spelt_out else repr(weight)
            return
        parameters = DEFINITIONS[op.name].signature.parameters if op.name in DEFINITIONS else {}
        for name, attribute in op.attrs.items():
            if name not in parameters or attribute != parameters[name].default:
                yield f"{name}={attribute!r}"


def _is_number(x: Value) -> bool:
    return x.scalar is not None and x.rank == 0


def implied_type(op_name: str, operands: Sequence[Any], position: int) -> DType:
    """The element type of the bare numbers at `position`: that of the data beside them, or else the usual one."""
    kind = "i" if isinstance(operands[position], SymDim) else np.asarray(operands[position]).dtype.kind
    if kind == "b":
        return BOOL
    definition = DEFINITIONS.get(op_name)
    if definition and definition.traits.pure and not definition.is_position(position):
        fitting = ("float", "complex", "int", "uint") if kind in "iu" else ("float", "complex")
        for other, x in enumerate(operands):
            if isinstance(x, Value) and x.dtype.kind in fitting and not definition.is_position(other):
                return x.dtype
    return I32 if kind in "iu" else DTYPES["complex<f32>"] if kind == "c" else F32
