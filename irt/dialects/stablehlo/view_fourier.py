"""Reading Fourier transforms."""

from __future__ import annotations

from irt import ops
from irt.dialects.stablehlo.spelling import VIEWS, read_enum
from irt.ir import Op, Value


@VIEWS("stablehlo.fft")
def _fft(op: Op) -> Value:
    (x,), lengths, kind = op.operands, op.attrs["fft_length"], read_enum(op.attrs["fft_type"])
    axes = range(x.rank - len(lengths), x.rank)
    if kind == "IRFFT":
        return ops.irfft(x, lengths[-1], axes)
    x = ops.assume_shape(x, (*x.shape[: axes.start], *lengths))
    return ops.rfft(x, axes) if kind == "RFFT" else ops.fft(x, axes, inverse=kind == "IFFT")
