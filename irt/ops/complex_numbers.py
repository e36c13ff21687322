"""Between complex numbers and their parts. Arithmetic on them is done by the ops that do it on reals."""

from __future__ import annotations

import numpy as np

from irt.ir import Array, Operand, Value
from irt.ops.broadcasting import create_elementwise, of_one_type, unbroadcast
from irt.ops.definition import ELEMENTWISE, ErrorFlow, expect, full, fused, primitive
from irt.ops.elementwise import cast, widen
from irt.ops.shape import broadcast_like, concat, expand_dims, slice_axis, squeeze


def _complex(re: Array, im: Array) -> Array:
    """Not `re + 1j * im`, in which an infinite `im` would make the real part NaN."""
    z = np.empty(np.broadcast_shapes(re.shape, im.shape), np.result_type(re, np.complex64))
    z.real, z.imag = re, im
    return z


@primitive(_complex, ELEMENTWISE, error_flow=ErrorFlow.COPIED, flops=lambda op: 0)
def complex(re: Operand, im: Operand) -> Value:
    """The numbers with these parts. No complex type has parts of fewer than 32 bits, so narrower floats are widened."""
    re, im = map(widen, of_one_type(re, im))
    expect(re.dtype.is_float, f"the parts of a complex number must be floats, not {re.dtype}")
    if (first := re.producer("real")) and (second := im.producer("imag")) and first.operands == second.operands:
        return first.operands[0]
    return create_elementwise(complex, [re, im], re.dtype.as_complex)


def _known_part(z: Value, position: int) -> Value | None:
    """The real part at `position` 0 or the imaginary one at 1, where `z` is made of reals."""
    if not z.dtype.is_complex:
        return full(z.shape, 0, z.dtype) if position else z
    source = unbroadcast(z)
    if joined := source.producer("complex"):
        return broadcast_like(joined.operands[position], z)
    if (converted := source.producer("cast")) and not converted.operands[0].dtype.is_complex:
        return _known_part(broadcast_like(cast(converted.operands[0], z.dtype.as_real), z), position)
    return None


@primitive(lambda z: z.real, ELEMENTWISE, error_flow=ErrorFlow.COPIED, flops=lambda op: 0)
def real(z: Value) -> Value:
    """The real part. That of a real number is the number."""
    return _known_part(z, 0) or create_elementwise(real, [z], z.dtype.as_real)


@primitive(lambda z: z.imag, ELEMENTWISE, error_flow=ErrorFlow.COPIED, flops=lambda op: 0)
def imag(z: Value) -> Value:
    """The imaginary part. That of a real number is 0."""
    return _known_part(z, 1) or create_elementwise(imag, [z], z.dtype.as_real)


@fused(ELEMENTWISE)
def conj(z: Value) -> Value:
    """The complex conjugate. That of a real number is the number."""
    return complex(real(z), -imag(z)) if z.dtype.is_complex else z


def to_pairs(z: Value) -> Value:
    """The real and the imaginary part of `z`, along a new last axis."""
    return concat(expand_dims(real(z), -1), expand_dims(imag(z), -1), axis=-1)


def from_pairs(x: Value) -> Value:
    """The complex numbers whose real and imaginary parts lie along the last axis of `x`."""
    expect(x.shape[-1:] == (2,), f"pairs of parts need a last axis of 2, which {x.type} lacks")
    re, im = (squeeze(slice_axis(x, -1, position, position + 1), -1) for position in (0, 1))
    return complex(re, im)
