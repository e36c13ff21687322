"""linalg on tensors, with the dialects that come with it: tensor, arith, math, scf and IREE's own."""

from __future__ import annotations

import functools

from irt.dialects.dialect import Dialect, Table, Translation
from irt.dialects.linalg import globals
from irt.ir import Function, Module, Op, Replacement, Traits, Value, Weight, erase_dead, sizes_in
from irt.rewrite.target import Limits

_WITHOUT_EFFECT = ("linalg.", "tensor.", "arith.", "math.", "iree_linalg_ext.", "tm_tensor.", "scf.")
_SCAFFOLDING = ("arith.constant", "tensor.empty", "tensor.dim", "linalg.fill")
_OF_STRUCTURED_OPS = {
    *("indexing_maps", "iterator_types", "operandSegmentSizes", "doc", "linalg.memoized_indexing_maps"),
    *("cast", "kind", "dilations", "strides", "dimension", "dimensions", "permutation"),
}
_COMPILED_BY_IREE = ("stablehlo.popcnt", "stablehlo.reduce_precision", "stablehlo.rng_bit_generator")
"""Ops that the vocabulary lacks, and that IREE lowers where it finds them among linalg's."""
_INVERSES = {
    "tensor.bitcast": "tensor.bitcast",
    "tensor.extract": "tensor.from_elements",
    "arith.index_cast": "arith.index_cast",
}


class Linalg(Dialect):
    name = "linalg"
    namespaces = (
        *("linalg", "tensor", "arith", "math", "scf", "cf", "ml_program"),
        *("util", "flow", "hal", "iree_linalg_ext", "iree_tensor_ext", "tm_tensor"),
    )
    lends_ops = True
    refines_sizes = False
    backend = "iree"
    legalizers = ("states-to-outputs", "lower-complex", "bound-indices", "decompose-unsupported")

    @functools.cached_property
    def views(self) -> Table:
        from irt.dialects.linalg.tables import views

        return views()

    @functools.cached_property
    def expansions(self) -> Table:
        from irt.dialects.linalg.tables import expansions

        return expansions()

    @functools.cached_property
    def builders(self) -> Table:
        from irt.dialects.linalg.tables import builders

        return builders()

    def builder(self, function: Function) -> Translation:
        from irt.dialects.linalg import emit

        build_op = super().builder(function)

        def build(op: Op) -> Replacement:
            """An empty result needs no loops, and linalg's verifier would find theirs out of bounds."""
            if op.traits.pure and op.operands and all(0 in sizes_in(x.type) for x in op.results):
                return [emit.empty(x.tensor) for x in op.results]
            return build_op(op)

        return build

    def traits(self, op: Op) -> Traits:
        if op.name in globals.LOADS:
            return Traits(pure=(fixed := globals.is_immutable(op)), weight=fixed)
        on_values = op.results and not any(str(value.type).startswith("memref") for value in op.operands)
        pure = op.name != "scf.while" and all(nested.name.startswith(_WITHOUT_EFFECT) for nested in op.walk())
        return Traits(pure=bool(on_values and pure))

    def is_annotated(self, op: Op) -> bool:
        """IREE's annotations, such as `lowering_config`, have no dot in their names."""
        if op.name.startswith("linalg.") and op.regions:
            return not op.attrs.keys() <= _OF_STRUCTURED_OPS
        return super().is_annotated(op)

    def is_scaffolding(self, op: Op) -> bool:
        return op.name in _SCAFFOLDING

    def accepts(self, op: Op) -> bool:
        return super().accepts(op) or op.name in _COMPILED_BY_IREE

    def leave(self, module: Module) -> None:
        from irt.dialects.linalg import boundary

        boundary.drop_assertions(module)
        boundary.drop_calling_convention(module)
        boundary.drop_placement(module)
        globals.inline_weights(module)

    def lift_globals(self, module: Module) -> None:
        globals.make_states(module)

    def tidy(self, module: Module) -> None:
        erase_dead([result for op in module.ops() if not op.traits.vocabulary for result in op.results])
        globals.erase_unused_globals(module)

    def simplify(self, op: Op) -> list[Value] | None:
        """Cancel the conversions that builders leave between each other: of signs, and of scalars and sizes."""
        earlier = op.operands[0].producer(_INVERSES[op.name]) if op.name in _INVERSES else None
        if not earlier or [x.type for x in earlier.operands] != [op.result.type]:
            return None
        return earlier.operands if op.name != "arith.index_cast" or earlier.operands[0].producer("tensor.dim") else None

    def limits(self, function: Function) -> Limits:
        return Limits(title="linalg", index_bounds=Limits.index_bounds - {"drop"})

    def may_stretch(self, op: Op) -> bool:
        return False

    def constant(self, weight: Weight) -> Op:
        return Op("arith.constant", (), [weight.type], {"value": weight})

    def with_tensor_interface(self, module: Module) -> Module:
        from irt.dialects.linalg import boundary

        module = module.copy()
        boundary.drop_calling_convention(module)
        return module


DIALECT = Linalg()
