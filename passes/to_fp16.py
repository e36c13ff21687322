from typing import Literal

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.analysis import precision
from irt.analysis.precision import EPSILON, LARGEST, VANISHING, is_float
from irt.errors import unknown_name
from irt.ir import F16, F32, SMALL, Array, DerivedWeight, DType, TensorType, Weight
from irt.shapes import estimate
from irt.toolkit import fold_moves


def _saturated(values: Array) -> Array:
    return np.where(np.isfinite(values), np.clip(values, -LARGEST, LARGEST), values).astype(values.dtype)


def _converted(x: Value, dtype: DType) -> Value:
    if not is_float(x):
        return x
    if dtype is not F16 and x.dtype is F16 and (rounding := x.producer("cast")):
        x = rounding.operands[0]
    if dtype is F16 and x.weight and precision.overflows(x.weight):
        x = ops.constant(DerivedWeight(x.tensor, _saturated, [x.weight], "saturated", elementwise=True))
    return ops.cast(x, dtype)


def _converted_attribute(attribute: object, dtype: DType) -> object:
    if isinstance(attribute, DType) and attribute.is_float:
        return dtype
    if isinstance(attribute, float) and dtype is F16 and np.isfinite(attribute):
        return min(max(attribute, -LARGEST), LARGEST)
    if isinstance(attribute, Weight) and attribute.type.dtype.is_float and attribute.known:
        return ops.known_weight(_converted(ops.constant(attribute), dtype))
    return attribute


def _is_epsilon(number: object) -> bool:
    return isinstance(number, float) and 0 < number < VANISHING


def _computed_in(op: Op, dtype: DType) -> list[Value]:
    """The results of `op`, with their own types, by way of the same op on floats of `dtype`."""
    operands = [_converted(x, dtype) for x in op.operands]
    attrs = {name: _converted_attribute(attribute, dtype) for name, attribute in op.attrs.items()}
    if dtype is F16:
        attrs |= {name: EPSILON for name in ("epsilon", "low") if _is_epsilon(attrs.get(name))}
        if op.name in ("add", "maximum") and _is_epsilon(op.operands[1].scalar):
            operands[1] = ops.constant(EPSILON, F16)
    if op.traits.weight:
        operands = list(map(fold_moves, operands))  # Its parts must stay weights.
    if op.traits.vocabulary:
        results = ops.rebuild_all(op, *operands, **attrs)
    else:
        types = [TensorType(x.shape, dtype) if is_float(x) else x.type for x in op.results]
        results = Op(op.name, operands, types, attrs, traits=op.traits).results
    return [ops.cast(new, old.dtype) if is_float(old) else new for new, old in zip(results, op.results)]


def _width(op: Op) -> DType | None:
    """The float type that `op` computes in, if it could compute in another."""
    if not (op.traits.any_float or (op.traits.vocabulary and op.traits.pure)) or op.name in ("constant", "bitcast"):
        return None
    held = [*op.attrs.values(), *(x.weight for x in op.operands if op.traits.weight)]
    if any(isinstance(each, Weight) and each.type.dtype.is_float and not each.known for each in held):
        return None
    if op.name == "cast":
        source, result = op.operands[0], op.result
        return result.dtype if is_float(result) and F16 not in (source.dtype, result.dtype) else None
    return next((x.dtype for x in (*op.operands, *op.results) if is_float(x)), None)


def _is_alone(op: Op, narrowable: set[Op]) -> bool:
    """Whether `op` is light work with only wide floats around it."""
    if not (op.traits.elementwise or op.traits.movement) or op.name == "cast" or not precision.float_operands(op):
        return False
    neighbours = [*(x.op for x in precision.float_operands(op)), *op.result.users]
    large_weight = any(x.is_weight and estimate(x.size) > SMALL for x in op.operands)
    return not large_weight and not any(each and (each in narrowable or each.name == "cast") for each in neighbours)


@rule(on=(ops.transpose, ops.reshape, ops.slice))
def move_before_widening(op: Op) -> Value | None:
    (x,) = op.operands
    if not (is_float(x) and x.only_user and (cast := x.producer("cast")) and cast.operands[0].dtype is F16):
        return None
    return ops.cast(ops.rebuild(op, *cast.operands), x.dtype)


def _widen(context: Context, op: Op, reason: str) -> None:
    """Keep `op` in fp32 or put it there, and say so. A cast to fp16 is left for its wide users to bypass."""
    if op.name != "cast":
        context.note(op, f"{op.name} is computed in fp32: {reason}")
    if _width(op) is F16 or (op.name == "cast" and op.operands[0].dtype is F16):
        context.replace(op, _computed_in(op, F32), "widen")


@define_pass(Promise.LOSSY)
def to_fp16(
    context: Context, *, keep: tuple[str, ...] = (), rms_norm: Literal["doubled", "scaled"] = "doubled"
) -> None:
    """Compute in fp16 wherever that is safe. Inputs and outputs keep their types.

    It applies `safe-fp16` first. What stays wide: integers that fp16 cannot hold, angles, sums of squares, arithmetic
    with constants out of its range, what an fp16 model widens on purpose, and the kinds of op that `keep` lists. Given
    `--inputs`, so does every op that would overflow on them. Those are widened if they are in fp16 now, as are ops that
    round integers on their way to angles or integers, and are reported.
    """
    for name in set(keep) - ops.DEFINITIONS.keys():
        raise unknown_name("op", name, ops.DEFINITIONS)
    context.run("safe-fp16", rms_norm=rms_norm)
    context.apply(move_before_widening)
    graph, inputs = list(context.module.ops()), context.settings.inputs
    needed = {op: need.value for op, need in precision.rounding_ops(graph, context.ranges).items()}
    if inputs is not None:
        from irt.checking import overflowing_ops  # Most runs need no interpreter, and start-up time counts.

        needed |= overflowing_ops(context.module, inputs)
    wide = {op: need.value for op, need in precision.wide_ops(graph, context.ranges).items()}
    wide |= {op: "`keep` lists it" for op in graph if op.name in keep}
    widths = {op: dtype for op in graph if op not in needed and (dtype := _width(op)) and dtype is not F16}
    narrowable = widths.keys() - wide.keys()
    wide |= {op: "it would need more casts than it is worth" for op in narrowable if _is_alone(op, narrowable)}

    def narrows(op: Op) -> bool:
        return (op in narrowable and op not in wide) or (op.name == "cast" and op.result.dtype is F16)

    for op in reversed(graph):
        # Expanding a compressed weight and then casting it would be work at run time, and no constant.
        if op in narrowable and op.traits.weight and not all(map(narrows, op.result.users)):
            wide[op] = "an op that is not narrowed reads it"
    for op in graph:
        if op.block and op in needed:
            _widen(context, op, needed[op])
        elif op.block and op in widths:
            if op in wide:
                context.remark(op, f"{op.name} stays in {widths[op]}: {wide[op]}")
            else:
                context.replace(op, _computed_in(op, F16), "narrow")
    context.settle()
    context.run("cse")
    context.run("fold-constants")
