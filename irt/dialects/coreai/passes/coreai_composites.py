from __future__ import annotations

from collections.abc import Hashable

from irt import ops
from irt.dialects.coreai.composites import COMPOSITES, Composite
from irt.dialects.coreai.emit import emit
from irt.dialects.coreai.text import COMPOSITE
from irt.ir import Block, Function, Module, Op, Symbol, Value, attribute_key, symbolic_sizes
from irt.ir.types import map_sizes
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.rewrite.rules import rule
from irt.shapes import Dim, bounds_of, symbolic


class _Callees(dict[Hashable, Symbol]):
    """One private function for each distinct composite and signature."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def invoke(self, op: Op, composite: Composite) -> Value:
        key = op.name, attribute_key(op.attrs), *[x.type for x in op.operands]
        if key not in self:
            self[key] = self._define(op, composite)
        return emit("invoke", op, *(op.operands[at] for at in composite.inputs.values()), callee=self[key])

    def _define(self, op: Op, composite: Composite) -> Symbol:
        # The function sees only its own operands, so a size that is a formula outside it is a variable inside.
        sizes = dict.fromkeys(symbolic_sizes([x.shape for x in op.operands]))
        variables: dict[Dim, Dim] = {size: symbolic(low=int(max(bounds_of(size)[0], 0))) for size in sizes}
        positions = list(composite.inputs.values())
        types = [map_sizes(op.operands[at].type, lambda size: variables.get(size, size)) for at in positions]

        def body(*inputs: Value) -> list[Value]:
            operands = [inputs[positions.index(at)] for at in range(len(inputs))]
            return ops.decompose(Op(op.name, operands, attrs=op.attrs))

        name = f"{composite.name}_{len(self)}"
        while self._module.symbol(name):
            name += "_"
        function = self._module.add(Function.create(name, Block.trace(types, body, "func.return"), public=False))
        function.name_inputs(list(composite.inputs))
        function.op.attrs[COMPOSITE] = {"name": composite.name, "attrs": composite.attrs}
        return Symbol(name)


@define_pass(Promise.REASSOCIATING, dialect="coreai")
def coreai_composites(context: Context) -> None:
    """Write attention and norms as the composites that Core AI knows by name, with their decompositions inside."""
    callees = _Callees(context.module)

    @rule(on=tuple(COMPOSITES))
    def as_composite(op: Op) -> Value:
        form = COMPOSITES[op.name](op)
        return callees.invoke(op, form) if isinstance(form, Composite) else form

    context.apply(as_composite)
