"""The literals of constant tensors: `dense<...>` and `dense_resource<...>`."""

from __future__ import annotations

import re

import numpy as np

from irt.ir import BOOL, STRING, Array, ArrayWeight, DType, TensorType, Weight
from irt.mlir import syntax
from irt.shapes import fixed

ELIDED = "__elided__"


def is_large(weight: Weight) -> bool:
    """Whether the values are known, and too many to pass through MLIR without need."""
    return weight.known and not weight.is_small and weight.splat is None and weight.type.dtype is not STRING


def raw_bytes(values: Array, dtype: DType) -> memoryview:
    """Elements as MLIR holds them: row-major, little-endian, and a whole byte for a sub-byte integer."""
    data = np.ascontiguousarray(values, dtype.numpy).reshape(-1).view(np.uint8)
    return (data & (1 << dtype.bits) - 1 if dtype.bits < 8 and dtype is not BOOL else data).data


def spell_elements(weight: Weight) -> str:
    """A known weight as `dense<...>`, bit for bit."""
    dtype = weight.type.dtype
    values = weight.array() if weight.splat is None else weight.splat
    if not values.size:
        return "dense<>"
    if dtype is STRING:
        return f"dense<{_spell_strings(values)}>"
    if dtype is BOOL and values.size == 1:
        return "dense<true>" if values.all() else "dense<false>"
    return f'dense<"0x{raw_bytes(values, dtype).hex().upper()}">'


def _spell_strings(values: Array) -> str:
    return f"[{', '.join(map(_spell_strings, values))}]" if np.ndim(values) else syntax.quote(str(values))


def read_elements(literal: str, type: TensorType) -> Weight:
    """The weight that MLIR prints as `dense<literal>`."""
    if type.dtype is STRING:
        return _filled(np.array([syntax.unquote(item) for item in re.findall(syntax.STRING, literal)], str), type)
    if literal.startswith('"0x'):
        return read_raw(bytes.fromhex(literal[3:-1]), type)
    part = type.dtype.as_real
    return read_raw(b"".join(_number(item, part) for item in re.findall(r"[^][(), ]+", literal)), type)


def _number(text: str, dtype: DType) -> bytes:
    if text.startswith("0x"):
        return int(text, 16).to_bytes(dtype.numpy.itemsize, "little")
    number = text == "true" if text in ("true", "false") else float(text) if dtype.is_float else int(text)
    return np.array(number, dtype.numpy).tobytes()


def read_raw(data: bytes, type: TensorType) -> Weight:
    """The inverse of `raw_bytes`. One element stands for all."""
    values = np.frombuffer(data, type.dtype.numpy)
    if type.dtype.is_integer and (spare := 8 - type.dtype.bits) > 0:
        values = values << spare >> spare
    return _filled(values, type)


def _filled(values: Array, type: TensorType) -> Weight:
    shape = fixed(type.shape)
    shaped = np.broadcast_to(values.reshape(()), shape) if values.size == 1 else values.reshape(shape)
    return ArrayWeight(shaped, type.dtype)
