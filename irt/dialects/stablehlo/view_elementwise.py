"""Reading constants and elementwise ops."""

from __future__ import annotations

from irt import ops
from irt.dialects.exact import fma, log2
from irt.dialects.stablehlo.spelling import DIRECTIONS, ELEMENTWISE_NAMES, EXPANSIONS, VIEWS, read_enum
from irt.dialects.stablehlo.view_shape import aligned, uniform
from irt.errors import require
from irt.ir import BOOL, DTYPES, DType, Op, Value, Weight

_DEFINITIONS = {spelt: ops.DEFINITIONS[name] for name, spelt in ELEMENTWISE_NAMES.items()}
_DEFINITIONS |= {"chlo.tan": ops.tan, "chlo.conj": ops.conj}
_DEFINITIONS |= {
    spelt.replace("stablehlo.", "chlo.broadcast_"): definition
    for spelt, definition in _DEFINITIONS.items()
    if len(definition.signature.parameters) == 2
}
_COMPARISONS = {direction: ops.DEFINITIONS[name] for name, direction in DIRECTIONS.items()}
_ON_BOOLEANS: dict[ops.Definition[..., Value], ops.Definition[..., Value]]
_ON_BOOLEANS = {ops.add: ops.bitwise_or, ops.maximum: ops.bitwise_or}
_ON_BOOLEANS |= {ops.multiply: ops.bitwise_and, ops.minimum: ops.bitwise_and}


def require_arithmetic(*dtypes: DType) -> None:
    """Decline the element types that the vocabulary only stores and moves."""
    for dtype in dtypes:
        require(dtype.bits >= 8 or dtype is BOOL, f"irt does not compute in {dtype}")


def require_real(*dtypes: DType) -> None:
    """For an op that goes by the order or the bits of its operands."""
    require_arithmetic(*dtypes)
    require(not any(dtype.is_complex for dtype in dtypes), "irt does not order complex numbers, or read their bits")


def require_combinable(combine: ops.Combiner | None, dtype: DType) -> None:
    """For a reduction or a scatter."""
    (require_real if combine in ("maximum", "minimum") else require_arithmetic)(dtype)


def _operands(op: Op) -> list[Value]:
    """The operands, ready to broadcast as in NumPy: a chlo op may say where the axes of the lower rank go."""
    if not op.name.startswith("chlo.broadcast_"):
        return op.operands
    axes, rank = op.attrs.get("broadcast_dimensions"), op.result.rank
    return [aligned(x, axes, rank) if axes and x.rank < rank else x for x in op.operands]


def _elementwise(name: str, operands: list[Value]) -> Value:
    """What the dialect op `name` gives on `operands`."""
    definition, dtype = _DEFINITIONS[name], operands[0].dtype
    (require_real if definition.traits.selects else require_arithmetic)(dtype)
    result: Value = (_ON_BOOLEANS.get(definition, definition) if dtype is BOOL else definition)(*operands)
    return result


@VIEWS("stablehlo.constant", "chlo.constant")
def _constant(op: Op) -> Value:
    require(isinstance(op.attrs["value"], Weight), "irt cannot read constants of this type")
    return ops.constant(op.attrs["value"])


@VIEWS(*_DEFINITIONS)
def _plain(op: Op) -> Value:
    require("result_accuracy" not in op.attrs or "DEFAULT" in str(op.attrs), "it asks for a particular accuracy")
    return _at_any_accuracy(op)


@EXPANSIONS(*_DEFINITIONS)
def _at_any_accuracy(op: Op) -> Value:
    return _elementwise(op.name, _operands(op))


@VIEWS("chlo.square")
def _square(op: Op) -> Value:
    return _elementwise("stablehlo.multiply", op.operands * 2)


@VIEWS("stablehlo.exp2")
def _exp2(op: Op) -> Value:
    return ops.power(2, op.operands[0])


@EXPANSIONS("stablehlo.log2")
def _log2(op: Op) -> Value:
    return log2(op.operands[0])


@VIEWS("stablehlo.fma")
def _polynomial_step(op: Op) -> Value:
    """With any other addend, the program may count on the single rounding, as `fma(a, b, -a * b)` does."""
    require(uniform(op.operands[2]) is not None, "it rounds only once")
    x, y, addend = op.operands
    return x * y + addend


@EXPANSIONS("stablehlo.fma")
def _fma(op: Op) -> Value:
    return fma(*op.operands)


@VIEWS("stablehlo.compare", "chlo.broadcast_compare")
def _compare(op: Op) -> Value:
    x, y = _operands(op)
    (require_arithmetic if read_enum(op.attrs["comparison_direction"]) in ("EQ", "NE") else require_real)(x.dtype)
    total = "compare_type" in op.attrs and read_enum(op.attrs["compare_type"]) == "TOTALORDER"
    require(not total, "a total order tells apart zeros and NaNs by their bits")
    return _compared(op, x, y)


@EXPANSIONS("stablehlo.compare")
def _compare_in_total_order(op: Op) -> Value:
    require_real(op.operands[0].dtype)
    return _compared(op, *map(_ordered_bits, op.operands))


def _compared(op: Op, x: Value, y: Value) -> Value:
    result: Value = _COMPARISONS[read_enum(op.attrs["comparison_direction"])](x, y)
    return result


def _ordered_bits(x: Value) -> Value:
    """Integers that are ordered as IEEE 754's total order has the floats `x`."""
    bits = ops.bitcast(x, DTYPES[f"i{x.dtype.bits}"])
    return ops.where(ops.less(bits, 0), ops.bitwise_xor(bits, bits.dtype.limits[1]), bits)


@VIEWS("stablehlo.select", "chlo.broadcast_select")
def _select(op: Op) -> Value:
    return ops.where(*_operands(op))


@VIEWS("stablehlo.clamp")
def _clamp(op: Op) -> Value:
    low, x, high = op.operands
    require_real(x.dtype)
    if low.scalar is not None and high.scalar is not None and low.scalar <= high.scalar and x.dtype is not BOOL:
        return ops.clip(x, low.scalar, high.scalar)
    return ops.minimum(ops.maximum(x, low), high)


@VIEWS("stablehlo.convert")
def _convert(op: Op) -> Value:
    return ops.cast(op.operands[0], op.result.dtype)


@VIEWS("stablehlo.bitcast_convert")
def _bitcast(op: Op) -> Value:
    require_real(op.operands[0].dtype, op.result.dtype)
    return ops.bitcast(op.operands[0], op.result.dtype)


ELEMENTWISE_OPS = frozenset(
    [*_DEFINITIONS, "chlo.square"]
    + [f"stablehlo.{name}" for name in ("constant", "compare", "select", "clamp", "convert", "bitcast_convert")]
    + [f"stablehlo.{name}" for name in ("exp2", "log2", "fma")]
)
