"""Elements as Core ML stores them. Those of less than a byte fill each byte from its lowest bit."""

from __future__ import annotations

import math

import numpy as np

from irt.ir import Array, DType, TensorType


def pack(values: Array, dtype: DType) -> Array:
    """The bytes of flat `values`."""
    data = np.ascontiguousarray(values, dtype.numpy).view(np.uint8)
    if dtype.bits >= 8:
        return data
    # Eight elements are read as one word, and neighbours close up until they fill its first `bits` bytes.
    words = np.pad(data & (1 << dtype.bits) - 1, (0, -len(data) % 8)).view("<u8")
    for count, lower_halves in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0x00000000FFFFFFFF)):
        lower = words & lower_halves
        words = lower | (words ^ lower) >> count * (8 - dtype.bits)
    return words.view(np.uint8).reshape(-1, 8)[:, : dtype.bits].ravel()[: math.ceil(len(data) * dtype.bits / 8)]


def unpack(data: Array, type: TensorType) -> Array:
    """The values that `pack` gave `data` for."""
    bits = type.dtype.bits
    if bits >= 8:
        return data.view(type.dtype.numpy).reshape(type.shape)
    # Eight elements fill `bits` bytes. Each is cut from the one or two bytes that hold it.
    groups = np.pad(data, (0, -len(data) % bits)).reshape(-1, bits)
    values = np.empty((len(groups), 8), np.uint8)
    for index in range(8):
        byte, shift = divmod(index * bits, 8)
        values[:, index] = groups[:, byte] >> shift
        if shift + bits > 8:
            values[:, index] |= groups[:, byte + 1] << 8 - shift
    values <<= 8 - bits
    extended = values.view(type.dtype.numpy)
    extended >>= 8 - bits
    return extended.reshape(-1)[: type.size].reshape(type.shape)
