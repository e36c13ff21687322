"""Elementwise ops and activations, written in MIL."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil import form, op_names, schema
from irt.dialects.mil.build_writer import Writer, WrongType, builds, epsilon, number, private
from irt.errors import Decline, require
from irt.ir import F16, F32, I32, U16, Function, Op, Shape, Value
from irt.shapes import at_most, broadcast_shapes, estimate, padded_to, without_axes
from irt.toolkit.weights import fold_moves

_UNARY = {name: mil for mil, name in op_names.UNARY.items()}
_BINARY = {name: mil for mil, name in op_names.BINARY.items()}
_PARAMETERS = {
    "leaky_relu": ("leaky_relu", {"alpha": "slope"}),
    "elu": ("elu", {"alpha": "alpha"}),
    "hard_sigmoid": ("sigmoid_hard", {"alpha": "slope", "beta": "offset"}),
    "clip": ("clip", {"alpha": "low", "beta": "high"}),
}
_LARGEST_EPSILON = 0.5


@builds(*_UNARY)
def unary(op: Op, mil: Writer) -> Value:
    return mil(_UNARY[op.name], op, x=op.operands[0])


@builds(*_BINARY)
def binary(op: Op, mil: Writer) -> Value:
    x, y = mil.broadcasting(*op.operands)
    if op.name == "multiply" and x is y:
        return mil("square", op, x=x)
    return mil(_BINARY[op.name], op, x=x, y=y)


@builds(*_PARAMETERS)
def parametric(op: Op, mil: Writer) -> Value:
    (x,), (name, parameters) = op.operands, _PARAMETERS[op.name]
    require(x.dtype.is_float, f"Core ML's {name} is for floats")
    if name == "clip" and (op.attrs["low"], op.attrs["high"]) == (0, 6):
        return mil("relu6", op, x=x)
    return mil(name, op, x=x, **{param: number(op.attrs[attr], x.dtype) for param, attr in parameters.items()})


@builds(ops.gelu)
def gelu(op: Op, mil: Writer) -> Value:
    return mil("gelu", op, x=op.operands[0], mode="TANH_APPROXIMATION" if op.attrs["approximate"] else "EXACT")


def _shift(x: Value) -> Op | None:
    """The `add` that gives `x`, if an epsilon can stand for it."""
    add = private(x, "add")
    fits = add and add.operands[0].type == x.type and 0 <= (add.operands[1].scalar or -1) <= _LARGEST_EPSILON
    return add if fits else None


def _with_epsilon(name: str, x: Value, mil: Writer) -> Value:
    """These ops add an epsilon of their own unless they are given one."""
    require(x.dtype.is_float, f"Core ML's {name} is for floats")
    source, amount = (add.operands[0], add.operands[1].scalar) if (add := _shift(x)) else (x, 0)
    return mil(name, x, x=source, epsilon=epsilon(amount, x.dtype))


@builds(ops.log, ops.rsqrt)
def log_or_rsqrt(op: Op, mil: Writer) -> Value:
    return _with_epsilon(op.name, op.operands[0], mil)


def float_divide(op: Op, mil: Writer) -> Value:
    x, y = op.operands
    if x.scalar == 1 and y.type == op.result.type and _shift(y):
        return _with_epsilon("inverse", y, mil)
    return binary(op, mil)


def _select_operands(op: Op) -> list[Value]:
    """The operands of a `where`, tiled where its author had them so, and where Core ML could not broadcast them."""
    shape, tiled = op.result.shape, (op.hints or {}).get(form.TILED, ())
    is_multifunction = op.block is not None and len(Function.around(op).module.entry_points) > 1
    flexible = [size if is_multifunction and not isinstance(size, int) else 1 for size in shape]
    needed = [shape if at in tiled else broadcast_shapes(x.shape, tuple(flexible)) for at, x in enumerate(op.operands)]
    return [
        x if padded_to(x.shape, len(full)) == full else ops.broadcast_to(x, full)
        for x, full in zip(op.operands, needed)
    ]


@builds(ops.where)
def where(op: Op, mil: Writer) -> Value:
    """coremltools takes the shape of a select from its two choices, so they must also cover the condition's."""
    condition, a, b = _select_operands(op)
    if (covered := broadcast_shapes(a.shape, b.shape)) != op.result.shape:
        if b.scalar is None and (a.scalar is not None or estimate(a.size) <= estimate(b.size)):
            a = _covering(a, condition, padded_to(covered, op.result.rank))
        else:
            b = _covering(b, condition, padded_to(covered, op.result.rank))
    return mil("select", op, cond=condition, a=a, b=b)


def _covering(choice: Value, condition: Value, covered: Shape) -> Value:
    """`choice`, broadcast along the axes where only `condition` is longer than 1."""
    own, needed = (padded_to(x.shape, len(covered)) for x in (choice, condition))
    return ops.broadcast_to(choice, [new if size == 1 else old for old, new, size in zip(own, needed, covered)])


@builds(ops.cast)
def cast(op: Op, mil: Writer) -> Value:
    (x,), dtype = op.operands, op.result.dtype
    # Widening a large weight would make the file larger.
    if x.weight and x.weight.known and (x.rank <= 1 or x.dtype.bits >= dtype.bits):
        return fold_moves(op.result)
    if not schema.accepts("cast", "x", dtype, mil.opset):
        raise Decline(f"in iOS {mil.opset}, Core ML cannot cast to {dtype}")
    squeeze = private(x, "reshape")
    if dtype is U16 and (found := private(squeeze.operands[0] if squeeze else x, "argmax", "argmin")):
        axis = found.attrs["axis"]
        if fits_uint16(found) and (not squeeze or without_axes(found.result.shape, [axis]) == x.shape):
            return position(found, mil, op.result)
    return mil("cast", op, x=x, dtype=schema.DTYPE_NAMES[dtype])


def fits_uint16(op: Op) -> bool:
    """Whether MIL can give the positions that `op` finds as uint16."""
    x = op.operands[0]
    return (
        at_most(x.shape[op.attrs["axis"]], U16.limits[1]) and x.rank <= schema.MAX_RANK and x.dtype in (F16, F32, I32)
    )


@builds(ops.argmax, ops.argmin)
def position(op: Op, mil: Writer, result: Value | None = None) -> Value:
    """`result` is what takes the op's place: it may lack the axis, and be uint16."""
    (x,), result = op.operands, result or op.result
    dtype = "uint16" if result.dtype is U16 else None
    return mil(
        f"reduce_{op.name}", result, x=x, axis=op.attrs["axis"], keep_dims=result.rank == x.rank, output_dtype=dtype
    )


@builds(ops.complex, ops.real, ops.imag)
def complex_border(op: Op, mil: Writer) -> Value:
    raise Decline("Core ML has no complex numbers, and the op next to it cannot do without them")


@builds(ops.negative)
def negative(op: Op, mil: Writer) -> Value:
    (x,) = op.operands
    if not schema.accepts("mul", "x", x.dtype, mil.opset):
        raise WrongType(f"Core ML cannot negate {x.dtype}")
    return mil("mul", op, x=x, y=number(-1, x.dtype))
