"""Quantised types, as the integers that store them, with `quantize` and `dequantize` where their values are needed."""

from __future__ import annotations

import re
from typing import NamedTuple

from irt import ops
from irt.dialects.stablehlo.spelling import VIEWS, hlo_op, quantized_values
from irt.errors import UnsupportedError, require
from irt.ir import DTYPES, DYNAMIC, F64, DType, Module, Op, TensorType, TypedNumber, Value, Weight, checked_type
from irt.toolkit.weights import fold_moves

_TYPE = re.compile(
    r"tensor<(?P<sizes>(?:(?:\d+|\?)x)*)!quant\.uniform<(?P<storage>\w+)(?:<(?P<low>-?\d+):(?P<high>-?\d+)>)?"
    r":(?P<expressed>\w+)(?::(?P<axis>\d+))?, \{?(?P<steps>[^{}]+)\}?>>"
)
_QUANTIZE, _DEQUANTIZE = "stablehlo.uniform_quantize", "stablehlo.uniform_dequantize"
_HANDS_ON = {
    *("func.call", "func.return"),
    *(f"stablehlo.{name}" for name in ("return", "while", "if", "case", "optimization_barrier", "composite")),
    *(f"stablehlo.{name}" for name in ("constant", "bitcast_convert", "get_dimension_size")),
    *(f"stablehlo.{name}" for name in ("reshape", "transpose", "broadcast_in_dim")),
}
"""These take the integers as they are, whatever their scales."""
_SELECTS = {
    f"stablehlo.{name}"
    for name in (
        *("slice", "dynamic_slice", "dynamic_update_slice", "concatenate", "pad", "reverse", "gather", "select"),
        *("maximum", "minimum"),
    )
}
"""These do if one scale serves all their operands and results."""


class Quantization(NamedTuple):
    storage: DType
    limits: tuple[int, int]
    expressed: DType
    axis: int | None
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]

    def parts(self, rank: int) -> list[Value]:
        """The scale, and the zero point unless that is 0, ready to broadcast."""
        parts = [ops.constant(self.scales, self.expressed), ops.constant(self.zero_points, self.storage)]
        shape = () if self.axis is None else (-1, *[1] * (rank - 1 - self.axis))
        return [fold_moves(ops.reshape(part, shape)) for part in parts[: 1 + any(self.zero_points)]]


def _read(x: Value, op: Op) -> tuple[TensorType, Quantization]:
    """The type that stores the quantised `x`, and what its integers mean."""
    found = _TYPE.fullmatch(str(x.type))
    storage = found and DTYPES.get(re.sub("^u", "ui", found["storage"]))
    if not (found and storage and storage.is_integer and found["expressed"] in DTYPES):
        raise UnsupportedError(f"irt reads only integers with one scale, or one along an axis: {x.type}", op.location)
    steps = [step.partition(":") for step in found["steps"].split(",")]
    quantization = Quantization(
        storage,
        (int(found["low"]), int(found["high"])) if found["low"] else storage.limits,
        DTYPES[found["expressed"]],
        int(found["axis"]) if found["axis"] else None,
        tuple(float(TypedNumber.parse(scale.strip(), F64)) for scale, _, _ in steps),
        tuple(int(zero_point or 0) for _, _, zero_point in steps),
    )
    shape = [DYNAMIC if size == "?" else int(size) for size in found["sizes"].split("x")[:-1]]
    return checked_type(shape, storage), quantization


def lower_quantized_types(module: Module) -> None:
    """Give each quantised value the type that stores it. The module has to be viewed afterwards.

    As the specification has it, an op that computes on such values dequantises them, and quantises its result.
    """
    meanings: dict[Value, Quantization] = {}
    everything = list(module.body.walk())
    for op in everything:
        for x in quantized_values(op):
            x.type, meanings[x] = _read(x, op)
    for op in everything:
        inner = [x for region in op.regions for x in region.arguments]
        kinds = {meanings[x] for x in (*op.operands, *inner, *op.results) if x in meanings}
        is_uniform = len(kinds) == 1 and next(iter(kinds)).axis is None
        if op.name == "stablehlo.constant" and kinds:
            op.attrs["value"] = _as_stored(op.attrs["value"], op.result.dtype)
        elif not kinds or op.name in _HANDS_ON or op.name == "func.func":
            continue
        elif op.regions and not is_uniform:
            raise UnsupportedError(f"irt cannot read a {op.name} on values of several scales", op.location)
        elif not (is_uniform and (op.regions or op.name in _SELECTS)):
            _compute_in_floats(op, meanings)


def _as_stored(weight: Weight, dtype: DType) -> Weight | None:
    """A constant may spell unsigned integers as signless ones."""
    return fold_moves(ops.cast(ops.constant(weight), dtype)).weight


def _compute_in_floats(op: Op, meanings: dict[Value, Quantization]) -> None:
    block = op.block
    assert block is not None

    def converted(name: str, x: Value, dtype: DType, meaning: Quantization, before: Op | None) -> Value:
        new = hlo_op(name, [x], [TensorType(x.shape, dtype)], quantization=meaning)
        new.location = op.location
        return block.insert(new, before).result

    op.set_operands(
        [converted(_DEQUANTIZE, x, meanings[x].expressed, meanings[x], op) if x in meanings else x for x in op.operands]
    )
    for position, stored in enumerate(op.results):
        if meaning := meanings.get(stored):
            op.results[position] = exact = Value(TensorType(stored.shape, meaning.expressed), op)
            rounded = converted(_QUANTIZE, exact, meaning.storage, meaning, op.next)
            stored.replace_uses(rounded)
            meanings[rounded] = meaning
    if op.name in (_QUANTIZE, _DEQUANTIZE):  # The ops around it do its work now.
        op.result.replace_uses(op.operands[0])
        op.erase()


def _meaning(op: Op) -> Quantization:
    require("quantization" in op.attrs, "its quantised type stays until the module is converted")
    meaning: Quantization = op.attrs["quantization"]
    return meaning


@VIEWS(_DEQUANTIZE)
def _dequantize(op: Op) -> Value:
    return ops.dequantize(op.operands[0], *_meaning(op).parts(op.operands[0].rank))


@VIEWS(_QUANTIZE)
def _quantize(op: Op) -> Value:
    meaning, (x,) = _meaning(op), op.operands
    parts = meaning.parts(x.rank)
    if any(zero_point % 2 for zero_point in meaning.zero_points):
        # StableHLO adds the zero point before it rounds, so an odd one sends a tie the other way.
        scale, zero_point = (ops.cast(part, ops.widen(x).dtype) for part in parts)
        steps = ops.round_even(ops.widen(x) / scale + zero_point)
        stored = ops.cast(ops.clip(steps, *meaning.limits), meaning.storage)
    else:
        stored = ops.quantize(x, *parts, dtype=meaning.storage)
        stored = stored if meaning.limits == meaning.storage.limits else ops.clip(stored, *meaning.limits)
    is_known = ops.is_known(x) and x.tensor.is_static
    return ops.constant(ops.known_weight(stored)) if is_known else stored
