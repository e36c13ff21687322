"""Weights of small integers as one stream of bytes, as iOS 16 holds them."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil.bits import pack, unpack
from irt.errors import require
from irt.ir import U8, DerivedWeight, TensorType, UnknownWeight, Value, Weight
from irt.toolkit.compressed import expand_weight

_UNPACKED = ".unpacked"
"""Marks a weight that was unpacked, so that packing it gives the stream back."""


def _weight(x: Value) -> Weight:
    weight = expand_weight(x).weight
    assert weight is not None
    return weight


def unpacked(x: Value, type: TensorType) -> Value:
    """The constant of `type` that the bytes `x` hold."""
    stream = _weight(x)
    require(x.dtype is U8 and x.size >= type.nbytes, f"its bytes are too few for a {type}")
    if isinstance(stream, UnknownWeight):
        return ops.constant(UnknownWeight(type, stream.name + _UNPACKED, stream.why))
    return ops.constant(
        DerivedWeight(type, lambda data: unpack(data.ravel()[: type.nbytes], type), [stream], _UNPACKED)
    )


def packed(x: Value) -> Weight:
    """The bytes that hold the weight `x`."""
    weight, type = _weight(x), TensorType((x.tensor.nbytes,), U8)
    if isinstance(weight, UnknownWeight):
        return UnknownWeight(type, weight.name.removesuffix(_UNPACKED), weight.why)
    if isinstance(weight, DerivedWeight) and weight.step == _UNPACKED:
        return weight.sources[0]
    return DerivedWeight(type, lambda values: pack(values.ravel(), x.dtype), [weight], "packed")
