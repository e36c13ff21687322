from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TypeAlias

from irt import ops
from irt.dialects.coreai import rotary
from irt.dialects.coreai.composites import COMPOSITES, Composite
from irt.dialects.coreai.emit import emit
from irt.dialects.coreai.text import COMPOSITE
from irt.ir import Block, Function, Module, Op, Symbol, Value, attribute_key, symbolic_sizes
from irt.ir.types import map_sizes
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.rewrite.rules import rule
from irt.shapes import Dim, bounds_of, symbolic

_Compute: TypeAlias = Callable[..., Value]


class _Callees(dict[Hashable, Symbol]):
    """One private function for each distinct composite and signature."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def invoke(self, composite: Composite, operands: Sequence[Value], compute: _Compute) -> Value:
        """Every composite gives a result of the type of its first operand."""
        key = composite.name, attribute_key(composite.attrs), *[x.type for x in operands]
        if key not in self:
            self[key] = self._define(composite, operands, compute)
        return emit("invoke", operands[0].tensor, *(operands[at] for at in composite.inputs.values()), callee=self[key])

    def _define(self, composite: Composite, operands: Sequence[Value], compute: _Compute) -> Symbol:
        # The function sees only its own operands, so a size that is a formula outside it is a variable inside.
        sizes = dict.fromkeys(symbolic_sizes([x.shape for x in operands]))
        variables: dict[Dim, Dim] = {size: symbolic(low=int(max(bounds_of(size)[0], 0))) for size in sizes}
        positions = list(composite.inputs.values())
        types = [map_sizes(operands[at].type, lambda size: variables.get(size, size)) for at in positions]

        def body(*inputs: Value) -> list[Value]:
            return [compute(*(inputs[positions.index(at)] for at in range(len(inputs))))]

        name = f"{composite.name}_{len(self)}"
        while self._module.symbol(name):
            name += "_"
        function = self._module.add(Function.create(name, Block.trace(types, body, "func.return"), public=False))
        function.name_inputs(list(composite.inputs))
        function.op.attrs[COMPOSITE] = {"name": composite.name, "attrs": composite.attrs}
        return Symbol(name)


@define_pass(Promise.REASSOCIATING, dialect="coreai")
def coreai_composites(context: Context) -> None:
    """Write attention, norms and rotary embeddings as the composites that Core AI knows by name."""
    callees = _Callees(context.module)

    @rule(on=tuple(COMPOSITES))
    def as_composite(op: Op) -> Value:
        def compute(*operands: Value) -> Value:
            return ops.decompose(Op(op.name, operands, attrs=op.attrs))[0]

        form = COMPOSITES[op.name](op)
        return callees.invoke(form, op.operands, compute) if isinstance(form, Composite) else form

    context.apply(as_composite, *rotary.rules(partial(callees.invoke, rotary.ROPE)))
