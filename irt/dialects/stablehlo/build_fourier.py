"""Writing Fourier transforms, which StableHLO takes over the last axes."""

from __future__ import annotations

from irt import ops
from irt.dialects.stablehlo.spelling import BUILDERS, enum, hlo
from irt.errors import require
from irt.ir import Op, TensorType, Value
from irt.shapes import all_fixed, inverse_permutation, permuted, without_axes

_MAX_AXES = 3


@BUILDERS(ops.fft, ops.rfft, ops.irfft)
def _fft(op: Op) -> Value:
    (x,), axes = op.operands, op.attrs["axes"]
    if extra := axes[:-_MAX_AXES]:
        if op.name == "irfft":
            return ops.rebuild(op, ops.fft(x, extra, inverse=True), axes=axes[-_MAX_AXES:])
        return ops.fft(ops.rebuild(op, axes=axes[-_MAX_AXES:]), extra, op.attrs.get("inverse", False))
    lengths = permuted((op.result if op.name == "irfft" else x).shape, axes)
    require(all_fixed(lengths), "StableHLO's fft needs a fixed length, which --input-shape gives")
    kind = enum("fft_type", "IFFT" if op.attrs.get("inverse") else op.name.upper())
    perm = (*without_axes(range(x.rank), axes), *axes)
    type = TensorType(permuted(op.result.shape, perm), op.result.dtype)
    transformed = hlo("fft", [ops.transpose(x, perm)], type, fft_type=kind, fft_length=lengths)
    return ops.transpose(transformed, inverse_permutation(perm))
