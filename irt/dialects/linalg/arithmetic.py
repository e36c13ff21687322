"""What the ops of arith and math mean. The same table reads them on tensors and on the scalars of a body."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irt import ops
from irt.dialects.exact import fma, log2
from irt.errors import Decline, require
from irt.ir import BOOL, DTYPES, I8, I64, DType, Op, OpaqueType, TensorType, Type, Value, Weight

Meaning = Callable[..., Value]

_SAME_NAME = (
    "exp expm1 log log1p sqrt rsqrt cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2 erf erfc "
    "floor ceil"
)
FLOAT_OPS = {
    **{name: f"math.{name}" for name in _SAME_NAME.split()},
    "add": "arith.addf",
    "subtract": "arith.subf",
    "multiply": "arith.mulf",
    "divide": "arith.divf",
    "fmod": "arith.remf",
    "maximum": "arith.maximumf",
    "minimum": "arith.minimumf",
    "negative": "arith.negf",
    "power": "math.powf",
    "abs": "math.absf",
    "round_even": "math.roundeven",
    "round_away": "math.round",
    "is_finite": "math.isfinite",
}
SIGNLESS_OPS = {
    "add": "arith.addi",
    "subtract": "arith.subi",
    "multiply": "arith.muli",
    "bitwise_and": "arith.andi",
    "bitwise_or": "arith.ori",
    "bitwise_xor": "arith.xori",
    "shift_left": "arith.shli",
    "shift_right_logical": "arith.shrui",
    "shift_right_arithmetic": "arith.shrsi",
}
SIGNED_OPS = {
    "divide": "arith.divsi",
    "fmod": "arith.remsi",
    "floor_divide": "arith.floordivsi",
    "maximum": "arith.maxsi",
    "minimum": "arith.minsi",
    "power": "math.ipowi",
    "abs": "math.absi",
}
UNSIGNED_OPS = {"divide": "arith.divui", "fmod": "arith.remui", "maximum": "arith.maxui", "minimum": "arith.minui"}
COMPLEX_OPS = {"complex": "complex.create", "real": "complex.re", "imag": "complex.im"}
"""All that `lower-complex` leaves, at the interface."""

COMBINERS: dict[str, ops.Combiner] = {
    **dict.fromkeys(("arith.addf", "arith.addi"), "add"),
    **dict.fromkeys(("arith.mulf", "arith.muli"), "multiply"),
    **dict.fromkeys(("arith.maximumf", "arith.maxnumf", "arith.maxsi", "arith.maxui", "arith.ori"), "maximum"),
    **dict.fromkeys(("arith.minimumf", "arith.minnumf", "arith.minsi", "arith.minui", "arith.andi"), "minimum"),
}


class CmpI:
    """The predicates of `arith.cmpi`. S stands for signed, and U for unsigned."""

    EQ, NE, SLT, SLE, SGT, SGE, ULT, ULE, UGT, UGE = range(10)


class CmpF:
    """The predicates of `arith.cmpf`. Of a NaN, those that start with O do not hold, and those with U do."""

    FALSE, OEQ, OGT, OGE, OLT, OLE, ONE, ORD, UEQ, UGT, UGE, ULT, ULE, UNE, UNO, TRUE = range(16)


COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
FLOAT_PREDICATES = dict(zip(COMPARISONS, (CmpF.OEQ, CmpF.UNE, CmpF.OLT, CmpF.OLE, CmpF.OGT, CmpF.OGE)))
SIGNED_PREDICATES = dict(zip(COMPARISONS, (CmpI.EQ, CmpI.NE, CmpI.SLT, CmpI.SLE, CmpI.SGT, CmpI.SGE)))
UNSIGNED_PREDICATES = dict(zip(COMPARISONS, (CmpI.EQ, CmpI.NE, CmpI.ULT, CmpI.ULE, CmpI.UGT, CmpI.UGE)))


def declared_element_type(type: Type) -> DType:
    """The type of a scalar, or of a tensor's elements."""
    if isinstance(type, TensorType):
        return type.dtype
    require(str(type) in DTYPES, f"{type} is not a plain number type")
    return DTYPES[str(type)]


def element_type(type: Type) -> DType:
    """As declared, except that a scalar index, which no other dialect has, is a 64-bit integer."""
    return I64 if type == OpaqueType("index") else declared_element_type(type)


def signless(dtype: DType) -> DType:
    return DTYPES.get(f"i{dtype.bits}", dtype) if dtype.kind == "uint" else dtype


def signed(x: Value) -> Value:
    """`x` read as signed, which makes a true bit -1."""
    return -ops.cast(x, I8) if x.dtype is BOOL else x


def unsigned(x: Value) -> Value:
    return ops.cast(x, DTYPES[f"ui{x.dtype.bits}"]) if x.dtype.kind == "int" else x


def truncated(x: Value, dtype: DType) -> Value:
    """The low bits of an integer. A plain cast to a boolean would look at all of them."""
    return ops.cast(x & 1 if dtype is BOOL and x.dtype is not BOOL else x, dtype)


def is_sub_byte(dtype: DType) -> bool:
    """The vocabulary only stores, moves and casts such integers."""
    return dtype.is_integer and dtype.bits < 8


def _in_bytes(x: Value, reading: Meaning = signed) -> Value:
    return ops.cast(reading(x), I8) if is_sub_byte(x.dtype) else x


def is_nan(x: Value) -> Value:
    return ops.not_equal(x, x)


def _signless(name: str) -> Meaning:
    on_bits = ops.DEFINITIONS[
        {"add": "bitwise_xor", "subtract": "bitwise_xor", "multiply": "bitwise_and"}.get(name, name)
    ]

    def meaning(x: Value, y: Value) -> Value:
        if x.dtype is BOOL and name == "bitwise_xor" and y.scalar:
            return ops.bitwise_not(x)
        result: Value = (on_bits if x.dtype is BOOL else ops.DEFINITIONS[name])(x, y)
        return result

    return meaning


def _read_as(reading: Meaning, meaning: Meaning) -> Meaning:
    return lambda *operands: truncated(meaning(*map(reading, operands)), operands[0].dtype)


def _ignoring_nan(extreme: Meaning) -> Meaning:
    def meaning(x: Value, y: Value) -> Value:
        result = extreme(x, y)
        for one, other in ((x, y), (y, x)):
            if one.scalar is None or one.scalar != one.scalar:
                result = ops.where(is_nan(one), other, result)
        return result

    return meaning


def _copysign(x: Value, y: Value) -> Value:
    return ops.where(ops.less(ops.bitcast(y, DTYPES[f"i{y.dtype.bits}"]), 0), -ops.abs(x), ops.abs(x))


def _whole_power(x: Value, y: Value) -> Value:
    return x ** ops.cast(y, x.dtype)


def _reinterpreted(x: Value, dtype: DType) -> Value:
    return ops.cast(x, dtype) if signless(x.dtype) is signless(dtype) else ops.bitcast(x, dtype)


_MEANINGS: dict[str, Meaning] = {
    **{spelling: ops.DEFINITIONS[name] for name, spelling in (FLOAT_OPS | COMPLEX_OPS).items()},
    **{spelling: _signless(name) for name, spelling in SIGNLESS_OPS.items()},
    **{spelling: _read_as(signed, ops.DEFINITIONS[name]) for name, spelling in SIGNED_OPS.items()},
    **{spelling: _read_as(unsigned, ops.DEFINITIONS[name]) for name, spelling in UNSIGNED_OPS.items()},
    "arith.ceildivsi": lambda x, y: ops.floor_divide(x, y) + ops.cast(ops.not_equal(ops.fmod(x, y), 0), x.dtype),
    "arith.maxnumf": _ignoring_nan(ops.maximum),
    "arith.minnumf": _ignoring_nan(ops.minimum),
    "arith.select": ops.where,
    "math.clampf": lambda x, low, high: ops.minimum(ops.maximum(x, low), high),
    "math.copysign": _copysign,
    "math.exp2": lambda x: ops.power(2, x),
    "math.fma": lambda x, y, addend: fma(x, y, addend) if addend.scalar is None else x * y + addend,
    "math.fpowi": _whole_power,
    "math.isinf": lambda x: ops.equal(ops.abs(x), np.inf),
    "math.isnan": is_nan,
    "math.log10": lambda x: ops.log(x) / math.log(10),
    "math.log2": log2,
    "math.trunc": lambda x: ops.where(ops.less(x, 0), ops.ceil(x), ops.floor(x)),
}

_CASTS: dict[str, Callable[[Value, DType], Value]] = {
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.fptosi"), ops.cast),
    **dict.fromkeys(("arith.extsi", "arith.sitofp", "arith.index_cast"), lambda x, to: truncated(signed(x), to)),
    **dict.fromkeys(("arith.extui", "arith.uitofp", "arith.index_castui"), lambda x, to: truncated(unsigned(x), to)),
    "arith.trunci": truncated,
    "arith.fptoui": lambda x, to: ops.cast(ops.cast(x, DTYPES[f"ui{to.bits}"]), to),
    "arith.bitcast": ops.bitcast,
    "tensor.bitcast": _reinterpreted,
    "builtin.unrealized_conversion_cast": _reinterpreted,
}


_INTEGER_COMPARISONS: dict[int, Meaning] = {
    predicate: ops.DEFINITIONS[name] for name, predicate in (*SIGNED_PREDICATES.items(), *UNSIGNED_PREDICATES.items())
}


def _compare_integers(predicate: int, x: Value, y: Value) -> Value:
    if predicate not in (CmpI.EQ, CmpI.NE):
        x, y = map(signed if predicate in SIGNED_PREDICATES.values() else unsigned, (x, y))
    return _INTEGER_COMPARISONS[predicate](_in_bytes(x), _in_bytes(y))


_FLOAT_COMPARISONS: dict[int, Meaning] = {
    **{predicate: ops.DEFINITIONS[name] for name, predicate in FLOAT_PREDICATES.items()},
    CmpF.ONE: lambda x, y: ops.less(x, y) | ops.greater(x, y),
    CmpF.UNO: lambda x, y: is_nan(x) | is_nan(y),
}
_OPPOSITES = {
    CmpF.ORD: CmpF.UNO, CmpF.UEQ: CmpF.ONE, CmpF.UGT: CmpF.OLE,
    CmpF.UGE: CmpF.OLT, CmpF.ULT: CmpF.OGE, CmpF.ULE: CmpF.OGT,
}  # fmt: skip


def _compare_floats(predicate: int, x: Value, y: Value) -> Value:
    if predicate in _OPPOSITES:
        return ops.bitwise_not(_compare_floats(_OPPOSITES[predicate], x, y))
    require(predicate in _FLOAT_COMPARISONS, "its result is a constant")
    return _FLOAT_COMPARISONS[predicate](x, y)


_COMPARERS = {"arith.cmpi": _compare_integers, "arith.cmpf": _compare_floats}

NAMES = frozenset((*_MEANINGS, *_CASTS, *_COMPARERS, "arith.constant"))


def _constant(attribute: Any, dtype: DType) -> Value:
    if isinstance(attribute, Weight):
        return ops.constant(attribute)
    require(isinstance(attribute, int | float), "its elements are not listed plainly")
    if dtype.is_float:
        return ops.constant(float(attribute), dtype)
    # A signless literal may be spelt as unsigned, as in `255 : i8`.
    return ops.constant(np.uint64(attribute % (1 << 64)).astype(dtype.numpy), dtype)


def require_viewable(op: Op) -> None:
    """An op whose meaning takes several steps to round as it does waits until the module leaves linalg."""
    is_exact_product = op.name == "math.fma" and not op.operands[2].producer("arith.constant", "constant")
    require(op.name != "math.log2" and not is_exact_product, f"the vocabulary has no {op.name}")


def lift(op: Op, operands: Sequence[Value]) -> Value:
    """What an op of arith or math computes of `operands`, elementwise."""
    dtype = element_type(op.result.type)
    if op.name in _MEANINGS and is_sub_byte(dtype) and op.name != "arith.select":
        reading = unsigned if op.name.endswith("ui") else signed
        return ops.cast(_MEANINGS[op.name](*(_in_bytes(x, reading) for x in operands)), dtype)
    if op.name in _MEANINGS:
        return _MEANINGS[op.name](*operands)
    if op.name in _CASTS:
        require("roundingmode" not in op.attrs, "it has a rounding mode of its own")
        return _CASTS[op.name](operands[0], dtype)
    if op.name in _COMPARERS:
        return _COMPARERS[op.name](op.attrs["predicate"], *operands)
    if op.name == "arith.constant":
        return _constant(op.attrs["value"], dtype)
    raise Decline(f"{op.name} has no elementwise meaning")
