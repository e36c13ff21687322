"""Writing matrix products and convolutions."""

from __future__ import annotations

from typing import Any

from irt import ops
from irt.dialects.stablehlo.spelling import BUILDERS, accumulates, hlo, spell_layout, spell_padding, struct, unless_ones
from irt.errors import require
from irt.ir import Op, TensorType, Value


def _before_widening(a: Value, b: Value) -> list[Value]:
    """The operands of a product, without the casts that its wider result type can stand for."""
    sources = [cast.operands[0] for x in (a, b) if (cast := x.producer("cast"))]
    widened = len(sources) == 2 and sources[0].dtype is sources[1].dtype and accumulates(sources[0].dtype, a.dtype)
    return sources if widened else [a, b]


def _hints(op: Op, *names: str) -> dict[str, Any]:
    return {name: op.hints.get(name) for name in names} if op.hints else {}


def _result_order(terms: ops.Equation) -> str:
    """The axes as `dot_general` gives them."""
    return terms.batch + "".join(letter for letter in terms.a + terms.b if letter in terms.rows + terms.columns)


@BUILDERS(ops.matmul, ops.einsum)
def _dot_general(op: Op) -> Value:
    a, b, terms = ops.as_einsum(op)
    hints, swapped = _hints(op, "precision_config", "algorithm"), ops.Equation(terms.b, terms.a, terms.result)
    if _result_order(terms) != terms.result == _result_order(swapped) and not hints:
        a, b, terms = b, a, swapped
    numbers = {
        f"{side}_{role}_dimensions": [term.index(letter) for letter in letters]
        for role, letters in (("batching", terms.batch), ("contracting", terms.contracted))
        for side, term in (("lhs", terms.a), ("rhs", terms.b))
    }
    order = _result_order(terms)
    type = TensorType(tuple([op.result.shape[terms.result.index(letter)] for letter in order]), op.result.dtype)
    product = hlo("dot_general", _before_widening(a, b), type, dot_dimension_numbers=struct("dot", **numbers), **hints)
    return ops.transpose(product, [order.index(letter) for letter in terms.result])


@BUILDERS(ops.conv)
def _convolution(op: Op) -> Value:
    require(len(op.operands) == 2, "a convolution has no bias")
    return hlo(
        "convolution",
        _before_widening(*op.operands),
        op.result.type,
        dimension_numbers=spell_layout(op.attrs["layout"]),
        window_strides=unless_ones(op.attrs["strides"]),
        padding=spell_padding(op.attrs["padding"]),
        lhs_dilation=unless_ones(op.attrs["input_dilation"]),
        rhs_dilation=unless_ones(op.attrs["dilation"]),
        feature_group_count=op.attrs["groups"],
        batch_group_count=1,
        **_hints(op, "precision_config"),
    )
