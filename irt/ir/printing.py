"""A listing of the graph as passes see it. It is for reading; nothing parses it."""

from __future__ import annotations

from collections.abc import Iterator

from irt.ir.graph import Block, Value
from irt.ir.module import Module


def listing(module: Module) -> str:
    """Each op as the call that a pattern would spell it with."""
    names: dict[Value, str] = {}
    return "\n".join(line for each in module.functions for line in _lines(each.name, each.body, names, ""))


def _lines(title: str, block: Block, names: dict[Value, str], indent: str) -> Iterator[str]:
    def defined(values: list[Value]) -> str:
        return ", ".join(f"{names.setdefault(value, f'v{len(names)}')}: {value.type}" for value in values)

    yield f"{indent}{title}({defined(block.arguments)}):"
    for op in block:
        if op.name == "constant" and op.result.rank == 0 and op.result.scalar is not None:
            names[op.result] = str(op.attrs["value"].splat)
            continue
        arguments = [
            *(names[operand] for operand in op.operands),
            *(f"{key}={item!r}" for key, item in op.attrs.items()),
        ]
        yield f"{indent}  {defined(op.results)}{' = ' * bool(op.results)}{op.name}({', '.join(arguments)})"
        for region in op.regions:
            yield from _lines("region", region, names, indent + "    ")
