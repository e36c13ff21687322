"""Reading control flow, and the composites and custom calls that stand for other ops."""

from __future__ import annotations

from typing import Any, NoReturn

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.stablehlo.spelling import (
    CALL_EXPANSIONS,
    CALL_VIEWS,
    COMMUNICATION,
    COMPOSITE_PREFIX,
    EXPANSIONS,
    VIEWS,
)
from irt.dialects.stablehlo.view_dynamic import is_from_jax
from irt.dialects.viewing import view_block
from irt.errors import Decline, require
from irt.ir import DTYPES, DType, Op, Replacement, Value


@VIEWS("stablehlo.while")
def _while(op: Op) -> list[Value]:
    require(op.results, "it carries no values")
    if any(value.type != result.type for value, result in zip(op.operands, op.results)) and is_from_jax(op):
        for region in op.regions:
            for argument, value in zip(region.arguments, op.operands):
                argument.type = value.type
    return ops.while_loop(*op.operands, condition=op.regions[0], body=op.regions[1])


@VIEWS("stablehlo.case", "stablehlo.if")
def _case(op: Op) -> list[Value]:
    require(op.results, "it gives no values")
    for branch in op.regions:
        view_block(branch)  # Now, since the sizes that it finds are those of the results.
    return ops.case(op.operands[0], branches=op.regions)


@VIEWS("stablehlo.optimization_barrier")
def _barrier(op: Op) -> list[Value]:
    return ops.barrier(*op.operands)


def _as_chlo(op: Op, name: str, attrs: dict[str, Any]) -> Replacement:
    """The view of the op that `op` wraps so as to pass through a portable artifact."""
    name = "chlo.top_k" if name == "mhlo.topk" else name.replace("mhlo.", "chlo.")
    require(name.startswith("chlo.") and name in VIEWS, f"irt does not know '{name}'")
    require(len(op.operands) == 1 and attrs.get("largest", True), f"it is no plain {name}")
    require(name != "chlo.top_k" or isinstance(attrs.get("k"), int), "it does not say how many to take")
    return VIEWS[name](Op(name, op.operands, [result.type for result in op.results], attrs))


@VIEWS("stablehlo.composite")
def _composite(op: Op) -> Replacement:
    name, attrs = op.attrs["name"], op.attrs.get("composite_attributes", {})
    if not name.startswith(COMPOSITE_PREFIX):
        return _as_chlo(op, name, attrs)
    definition = ops.DEFINITIONS.get(name.removeprefix(COMPOSITE_PREFIX))
    if definition is None or not definition.composite:
        raise Decline(f"irt does not know '{name}'")
    try:
        types = {key: DTYPES[attrs[key]] for key, kind in definition.attribute_types.items() if kind is DType}
        return ops.as_values(definition(*op.operands, **attrs | types))
    except (TypeError, KeyError):
        raise Decline(f"its operands or attributes are not those of '{name}'") from None


@EXPANSIONS("stablehlo.composite")
def _decomposition(op: Op) -> Op:
    return Op("func.call", op.operands, [result.type for result in op.results], {"callee": op.attrs["decomposition"]})


@VIEWS("stablehlo.custom_call")
def _custom_call(op: Op, table: Table = CALL_VIEWS) -> Replacement:
    target = op.attrs["call_target_name"]
    if target.startswith("mhlo."):
        return _as_chlo(op, target, op.attrs.get("mhlo.attributes", {}))
    require(target in table, f"it calls '{target}', whose code is not in the module")
    return table[target](op)


@EXPANSIONS("stablehlo.custom_call")
def _expanded_custom_call(op: Op) -> Replacement:
    return _custom_call(op, CALL_EXPANSIONS if op.attrs["call_target_name"] in CALL_EXPANSIONS else CALL_VIEWS)


PLACEMENTS = ("sdy.sharding_constraint", "sdy.reshard", "sdy.propagation_barrier", "sdy.sharding_group")


@CALL_EXPANSIONS("Sharding", "LayoutConstraint", "annotate_device_placement", "xla.sdy.FuncResultSharding")
@EXPANSIONS(*PLACEMENTS)
def unplaced(op: Op) -> list[Value]:
    return op.operands[: len(op.results)]


@EXPANSIONS("stablehlo.get_tuple_element")
def _get_tuple_element(op: Op) -> Value:
    if (whole := op.operands[0].producer("stablehlo.tuple")) is None:
        raise Decline("its tuple comes from an argument, a loop or a custom call")
    return whole.operands[int(op.attrs["index"])]


_REASONS = {
    "irt has no linear solvers": "cholesky triangular_solve",
    "its random numbers are the compiler's own": "rng rng_bit_generator",
    "it needs several devices or a host": " ".join(COMMUNICATION),
}
_REASON_OF = {f"stablehlo.{name}": reason for reason, names in _REASONS.items() for name in names.split()}
_REASON_OF["sdy.manual_computation"] = "a shard_map is written for each of several devices"


@EXPANSIONS(*_REASON_OF)
def _inexpressible(op: Op) -> NoReturn:
    raise Decline(_REASON_OF[op.name])
