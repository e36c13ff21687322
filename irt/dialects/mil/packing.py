"""Small integers as one stream of bits, from the least significant bit of each byte upwards, as iOS 16 holds them."""

from __future__ import annotations

import numpy as np

from irt import ops
from irt.errors import require
from irt.ir import U8, Array, DerivedWeight, TensorType, UnknownWeight, Value, Weight
from irt.shapes import fixed
from irt.toolkit.compressed import expand_weight

_UNPACKED = ".unpacked"
"""Marks a weight that was unpacked, so that packing it gives the stream back."""


def _weight(x: Value) -> Weight:
    weight = expand_weight(x).weight
    assert weight is not None
    return weight


def unpacked(x: Value, type: TensorType) -> Value:
    """The constant of `type` that the bytes `x` hold."""
    stream, bits, count = _weight(x), type.dtype.bits, int(type.size)
    require(x.dtype is U8 and x.size >= type.nbytes, f"its bytes are too few for a {type}")
    if isinstance(stream, UnknownWeight):
        return ops.constant(UnknownWeight(type, stream.name + _UNPACKED, stream.why))

    def unpack(values: Array) -> Array:
        digits = np.unpackbits(values, count=count * bits, bitorder="little").reshape(-1, bits)
        return np.packbits(digits, axis=1, bitorder="little").reshape(fixed(type.shape))

    return ops.constant(DerivedWeight(type, unpack, [stream], _UNPACKED))


def packed(x: Value) -> Weight:
    """The bytes that hold the weight `x`."""
    weight, bits, type = _weight(x), x.dtype.bits, TensorType((x.tensor.nbytes,), U8)
    if isinstance(weight, UnknownWeight):
        return UnknownWeight(type, weight.name.removesuffix(_UNPACKED), weight.why)
    if isinstance(weight, DerivedWeight) and weight.step == _UNPACKED:
        return weight.sources[0]

    def pack(values: Array) -> Array:
        digits = np.unpackbits(values.reshape(-1, 1), axis=1, count=bits, bitorder="little")
        return np.packbits(digits, bitorder="little")

    return DerivedWeight(type, pack, [weight], "packed")
