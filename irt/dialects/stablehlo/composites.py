"""Fused ops as `stablehlo.composite`, with one private decomposition function for each distinct signature."""

from __future__ import annotations

from collections.abc import Hashable

from irt import ops
from irt.dialects.stablehlo.spelling import hlo_op
from irt.ir import Function, Module, Op, Symbol, attribute_key

PREFIX = "irt."


def is_composite(op: Op) -> bool:
    """Whether the vocabulary op is kept by name. Its sizes must be known: JAX cannot refine a composite."""
    return ops.DEFINITIONS[op.name].composite and all(operand.tensor.is_static for operand in op.operands)


class Composites:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._taken = {op.attrs.get("sym_name") for op in module.body}
        self._symbols: dict[Hashable, Symbol] = {}
        self.added: list[Function] = []
        """The decomposition functions, in the viewed form."""

    def wrap(self, op: Op) -> Op:
        # A portable artifact takes lists, not dense arrays, among a composite's attributes.
        attrs = {name: list(item) if isinstance(item, tuple) else item for name, item in op.attrs.items()}
        key = op.name, attribute_key(attrs), *[operand.type for operand in op.operands]
        if key not in self._symbols:
            self._symbols[key] = self._define(op)
        types, symbol = [result.type for result in op.results], self._symbols[key]
        named = {"name": PREFIX + op.name, "composite_attributes": attrs or None, "decomposition": symbol}
        return hlo_op("composite", op.operands, types, **named)

    def _define(self, op: Op) -> Symbol:
        name, number = PREFIX + op.name, len(self.added)
        while name in self._taken:
            name, number = f"{PREFIX}{op.name}_{number}", number + 1
        self._taken.add(name)
        body = ops.decomposed(op).ending_in("func.return")
        self.added.append(self._module.add(Function.create(name, body, public=False)))
        return Symbol(name)
