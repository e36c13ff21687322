"""StableHLO, with the chlo ops that its exporters use."""

from __future__ import annotations

import importlib
from functools import cached_property
from typing import Any

from irt import ops
from irt.dialects.dialect import Dialect, Table
from irt.dialects.stablehlo.spelling import (
    BUILDERS,
    COMMUNICATION,
    COMPOSITE_PREFIX,
    EXPANSIONS,
    PURE,
    VIEWS,
    has_quantized_types,
    is_shape_assertion,
)
from irt.ir import Function, Module, Op, Traits, Weight, erase_dead
from irt.rewrite.calls import erase_unused_functions

_JOBS = ("elementwise", "shape", "contraction", "reduction", "indexing", "fourier", "control")
_VIEWING = [f"view_{job}" for job in (*_JOBS, "dynamic")]

_EFFECTS = {*COMMUNICATION, "rng", "after_all", "create_token", "optimization_barrier", "composite", "return"}
_SCAFFOLDING = {
    f"stablehlo.{name}"
    for name in (
        *("constant", "iota", "broadcast_in_dim", "reshape"),
        *("get_dimension_size", "concatenate", "dynamic_broadcast_in_dim"),
    )
}


def _filled(table: Table, *modules: str) -> Table:
    for module in modules:
        importlib.import_module(f"{__name__}.{module}")
    return table


def _portable(attrs: dict[str, Any]) -> dict[str, Any]:
    """`attrs` without what only XLA reads, such as shardings."""
    return {name: item for name, item in attrs.items() if not name.startswith(("sdy.", "mhlo."))}


def drop_shardings(module: Module) -> None:
    """Take out what only XLA reads of the module and its functions, and the meshes that it names."""
    for op in module.body:
        if op.name == "sdy.mesh":
            op.erase()
    module.attrs = _portable(module.attrs)
    for function in module.functions:
        for name in {"arg_attrs", "res_attrs"} & function.op.attrs.keys():
            function.op.attrs[name] = [_portable(attrs) for attrs in function.op.attrs[name]]


def _shape_assertions(module: Module) -> list[Op]:
    return list(filter(is_shape_assertion, module.ops())) if module.attrs.get("jax.uses_shape_polymorphism") else []


class StableHLO(Dialect):
    name = "stablehlo"
    namespaces = ("stablehlo", "chlo", "mhlo", "sdy", "shape")
    backend = "xla"
    keeps_compressed_weights = True
    legalizers = ("states-to-outputs", "stablehlo-composites", "stablehlo-reductions")
    harmless_attributes = ("mhlo.attributes", "mhlo.version")  # Those of an op that JAX wraps in a custom call.

    @cached_property
    def views(self) -> Table:
        return _filled(VIEWS, *_VIEWING)

    @cached_property
    def expansions(self) -> Table:
        return _filled(EXPANSIONS, *_VIEWING, "expand_reduction", "expand_bits", "expand_chlo")

    @cached_property
    def builders(self) -> Table:
        return _filled(BUILDERS, *(f"build_{job}" for job in _JOBS))

    def traits(self, op: Op) -> Traits:
        if is_shape_assertion(op):
            return Traits(asserts=True)
        return PURE if self._is_pure(op) else Traits(isolated=op.name == "sdy.manual_computation")

    def _is_pure(self, op: Op) -> bool:
        dialect, _, name = op.name.partition(".")
        if dialect not in ("stablehlo", "chlo", "shape") or name in _EFFECTS or self.is_annotated(op):
            return False
        if op.attrs.get("has_side_effect") or op.attrs.get("called_computations"):
            return False
        return all(inner is region.last or self._is_pure(inner) for region in op.regions for inner in region)

    def constant(self, weight: Weight) -> Op:
        return Op("stablehlo.constant", (), [weight.type], {"value": weight})

    def may_stretch(self, op: Op) -> bool:
        return op.name == "stablehlo.dynamic_broadcast_in_dim" or op.name.startswith("chlo.broadcast_")

    def is_scaffolding(self, op: Op) -> bool:
        return op.name in _SCAFFOLDING and op.traits.pure

    def why_unsupported(self, op: Op, function: Function) -> str | None:
        if ops.DEFINITIONS[op.name].composite or op.name == "clip":
            return None
        return super().why_unsupported(op, function)

    def tidy(self, module: Module) -> None:
        if any(function.name.startswith((COMPOSITE_PREFIX, "chlo.")) for function in module.functions):
            erase_unused_functions(module)
        for op in _shape_assertions(module):
            if not op.attrs.get("has_side_effect"):
                op.erase()
                erase_dead(op.operands)

    def leave(self, module: Module) -> None:
        if has_quantized_types(module):
            from irt.dialects.stablehlo.quantized import lower_quantized_types

            lower_quantized_types(module)
        drop_shardings(module)
        # JAX leaves a reducer public, though it is the body of an op and no entry point.
        bodies = {symbol.name for op in module.body.walk() for symbol in op.attrs.get("called_computations", ())}
        for function in module.functions:
            if function.name in bodies and function != module.main:
                function.op.attrs["sym_visibility"] = "private"
        for op in _shape_assertions(module):
            op.attrs["has_side_effect"] = False  # They go after the next view, which learns of the sizes from them.


DIALECT = StableHLO()
