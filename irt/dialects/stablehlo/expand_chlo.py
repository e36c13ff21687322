"""The chlo ops that the vocabulary has no name for."""

from __future__ import annotations

import functools

from irt import ops
from irt.dialects.stablehlo import bodies
from irt.dialects.stablehlo.spelling import EXPANSIONS
from irt.dialects.stablehlo.view_elementwise import require_real
from irt.errors import require
from irt.ir import Block, DType, Op, Value

_SPECIAL_FUNCTIONS = "bessel_i1e digamma erf_inv lgamma next_after polygamma zeta is_inf is_neg_inf is_pos_inf"


@functools.cache
def _formula(name: str, arity: int, dtype: DType, result: DType) -> Block:
    """StableHLO's own decomposition of the op on scalars, so that irt keeps no tables of coefficients."""
    from jaxlib.mlir.dialects import stablehlo
    from jaxlib.mlir.passmanager import PassManager

    from irt.mlir.bindings import jaxlib, new_context
    from irt.mlir.importer import import_module

    given, gives = f"tensor<{dtype}>", f"tensor<{result}>"
    text = f"""func.func @main({", ".join(f"%x{i}: {given}" for i in range(arity))}) -> {gives} {{
        %y = "{name}"({", ".join(f"%x{i}" for i in range(arity))}) : ({", ".join([given] * arity)}) -> {gives}
        return %y : {gives}
    }}"""
    stablehlo.register_stablehlo_passes()
    context = new_context(jaxlib())
    module = jaxlib().Module.parse(text, context)
    PassManager.parse("builtin.module(func.func(chlo-legalize-to-stablehlo))", context).run(module.operation)
    return import_module(module).main.body


@EXPANSIONS(*(f"chlo.{name}" for name in _SPECIAL_FUNCTIONS.split()))
def _special_function(op: Op) -> Value:
    dtype = op.operands[0].dtype
    require_real(dtype)
    formula = _formula(op.name, len(op.operands), dtype, op.result.dtype)
    return ops.broadcast_like(bodies.apply(formula, *op.operands)[0], op.operands[0])


@EXPANSIONS("chlo.constant_like")
def _constant_like(op: Op) -> Value:
    require(isinstance(value := op.attrs["value"], int | float), f"irt cannot read the number {value}")
    return ops.broadcast_like(ops.constant(value, op.result.dtype), op.operands[0])
