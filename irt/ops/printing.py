"""A listing of the graph as passes see it. It is for reading; nothing parses it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from irt.ir import DEFINITIONS, Block, Module, Op, SymDim, TensorType, Type, Value


def listing(module: Module) -> str:
    """Each op as the call that a pattern would spell it with."""
    lister = _Lister()
    return "\n".join(line for function in module.functions for line in lister.lines(function.name, function.body))


class _Lister:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.numbers = itertools.count()

    def lines(self, title: str, block: Block, indent: str = "") -> Iterator[str]:
        yield f"{indent}{title}({self.define(block.arguments)}):"
        for op in block:
            if op.name == "constant" and op.result.rank == 0 and op.result.scalar is not None:
                self.names[op.result] = str(op.attrs["value"].splat)
                continue
            arguments = ", ".join([*(self.names[operand] for operand in op.operands), *_attributes(op)])
            call = f"return {arguments}" if op is block.last else f"{op.name}({arguments})"
            yield f"{indent}  {self.define(op.results)}{' = ' * bool(op.results)}{call}"
            for region in op.regions:
                yield from self.lines("region", region, indent + "    ")

    def define(self, values: list[Value]) -> str:
        self.names |= {value: f"v{next(self.numbers)}" for value in values}
        return ", ".join(f"{self.names[x]}: {spell_type(x.type).removeprefix('tensor')}" for x in values)


def _attributes(op: Op) -> Iterator[str]:
    parameters = DEFINITIONS[op.name].signature.parameters if op.name in DEFINITIONS else {}
    for name, attribute in op.attrs.items():
        if name not in parameters or attribute != parameters[name].default:
            yield repr(attribute) if op.name == "constant" else f"{name}={attribute!r}"


def spell_type(type: Type) -> str:
    """As MLIR does, but with symbolic sizes in brackets."""
    if not isinstance(type, TensorType):
        return str(type)
    sizes = (f"[{size}]x" if isinstance(size, SymDim) else f"{size}x" for size in type.shape)
    return f"tensor<{''.join(sizes)}{type.dtype}>"
