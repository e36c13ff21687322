"""Converting large arrays between fp32 and fp16, several times as fast as NumPy, which does so element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from irt.ir.types import Array

_BLOCK = 1 << 16
_LARGEST = 65504
_REBIAS = np.float32(2.0**112)
"""Between the exponents of the two types."""
_EXPONENT, _SIGN = np.uint32(0x7F800000), np.uint32(0x80000000)
_LEAST_NORMAL = np.float32(2.0**-14).view(np.uint32)


def convert(array: Array, dtype: np.dtype[Any]) -> Array:
    """`array.astype(dtype, copy=False)`."""
    if array.size >= _BLOCK and array.dtype == np.float16 and dtype == np.float32:
        return _in_blocks(_from_half, array, dtype)
    return array.astype(dtype, copy=False)


def round_to_half(array: Array) -> Array:
    """The floats in `array` as fp16 would hold them, but in fp32."""
    if array.size >= _BLOCK and array.dtype == np.float32:
        return _in_blocks(_rounded, array, array.dtype)
    return convert(array.astype(np.float16, copy=False), np.dtype(np.float32))


def _in_blocks(step: Callable[[Array, Array], None], array: Array, dtype: np.dtype[Any]) -> Array:
    """Each block goes through all of `step` while it is in the cache. The result keeps the array's memory layout."""
    flags, modes = ["external_loop", "buffered"], [["readonly", "contig"], ["writeonly", "allocate", "contig"]]
    with np.nditer([array, None], flags, modes, [array.dtype, dtype], buffersize=_BLOCK) as blocks:  # type: ignore[arg-type]
        for source, result in blocks:
            step(source, result)
        whole: Array = blocks.operands[1]
    return whole


def _fits(block: Array) -> bool:
    return bool(block.min() >= -_LARGEST and block.max() <= _LARGEST)


def _from_half(halves: Array, result: Array) -> None:
    bits = result.view(np.int32)
    np.left_shift(halves.view(np.int16), 13, out=bits, dtype=np.int32)
    bits &= ~np.int32(0x70000000)  # The copies of the sign.
    result *= _REBIAS
    if not _fits(result):
        result[...] = halves


def _rounded(floats: Array, result: Array) -> None:
    if not _fits(floats):
        result[...] = floats.astype(np.float16)
        return
    # Adding a number whose last bit is worth as much as that of the fp16 result makes the hardware round.
    offset = np.maximum(floats.view(np.uint32) & _EXPONENT, _LEAST_NORMAL)
    offset += np.uint32(13 << 23 | 1 << 22)
    np.add(floats, offset.view(np.float32), out=result)
    result -= offset.view(np.float32)
    result.view(np.uint32)[...] |= floats.view(np.uint32) & _SIGN
