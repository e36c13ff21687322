from __future__ import annotations

from collections.abc import Hashable

from irt import ops
from irt.dialects.stablehlo import DIALECT
from irt.dialects.stablehlo.spelling import COMPOSITE_PREFIX, hlo_op
from irt.ir import DTYPES, DType, Function, Module, Op, Replacement, Symbol, Value, attribute_key
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.rewrite.rules import rule
from irt.toolkit import fold_moves


class _Composites:
    """Adds one private decomposition function for each distinct signature."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._taken = {op.attrs.get("sym_name") for op in module.body}
        self._symbols: dict[Hashable, Symbol] = {}

    def wrap(self, op: Op) -> Op:
        attrs = {name: _portable(item) for name, item in op.attrs.items()}
        key = op.name, attribute_key(attrs), *[operand.type for operand in op.operands]
        if key not in self._symbols:
            self._symbols[key] = self._define(op)
        types, symbol = [result.type for result in op.results], self._symbols[key]
        named = {"name": COMPOSITE_PREFIX + op.name, "composite_attributes": attrs or None, "decomposition": symbol}
        return hlo_op("composite", op.operands, types, **named)

    def _define(self, op: Op) -> Symbol:
        name, number = COMPOSITE_PREFIX + op.name, len(self._symbols)
        while name in self._taken:
            name, number = f"{COMPOSITE_PREFIX}{op.name}_{number}", number + 1
        self._taken.add(name)
        body = ops.decomposition_block(op).ending_in("func.return")
        self._module.add(Function.create(name, body, public=False))
        return Symbol(name)


def _portable(attribute: object) -> object:
    """A portable artifact takes lists, not dense arrays, among a composite's attributes. A type goes by its name."""
    if isinstance(attribute, DType):
        return attribute.name
    return list(map(_portable, attribute)) if isinstance(attribute, tuple) else attribute


def _is_fused(op: Op) -> bool:
    return op.traits.vocabulary and op.name not in DIALECT.builders and bool(ops.DEFINITIONS[op.name].decomposition)


@rule(on=ops.palette_lookup)
def odd_indices(op: Op) -> Value | None:
    """StableHLO has integers of 2, 4 and 8 bits."""
    indices, table = op.operands
    wider = {"ui1": "ui2", "ui3": "ui4", "ui6": "ui8"}.get(indices.dtype.name)
    return ops.rebuild(op, fold_moves(ops.cast(indices, DTYPES[wider])), table) if wider else None


@define_pass(Promise.REASSOCIATING, dialect="stablehlo")
def stablehlo_composites(context: Context) -> None:
    """Write each fused op as a `stablehlo.composite` if it is worth keeping by name, and else spell it out.

    One with a symbolic size is always spelt out, since JAX cannot refine the shapes of a composite.
    """
    composites = _Composites(context.module)

    @rule(on=_is_fused)
    def fused_op(op: Op) -> Replacement:
        is_static = all(x.tensor.is_static for x in (*op.operands, *op.results))
        return composites.wrap(op) if ops.DEFINITIONS[op.name].composite and is_static else ops.decompose(op)

    context.apply(odd_indices, fused_op)
