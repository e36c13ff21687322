import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import F32, Array
from irt.shapes import estimate, fixed
from irt.toolkit import fold_to_constant, is_channels_last, is_own_weight, taps

_POINTS = (0, 1, -1, 0.5, -2)
"""Of the usual choices, these round least."""
_TILE, _SPAN = 4, 6
_FEWEST_CHANNELS = 64
_FEWEST_TILES = 16
"""With fewer, reading a kernel that is four times as large costs more than the multiplications save."""


def _evaluation(terms: int) -> Array:
    """The matrix that evaluates a polynomial of so many terms at each point, and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _transformed(matrix: Array, x: Value) -> Value:
    """`matrix` applied along both axes of a square, whose positions come first in `x`."""
    return ops.constant(np.kron(matrix, matrix), F32) @ ops.reshape(x, (matrix.shape[1] ** 2, -1))


@rule(on=ops.conv)
def conv(op: Op, context: Context) -> Value | None:
    (x, kernel, *bias), attrs = op.operands, op.attrs
    plain = attrs["groups"] == 1 and attrs["strides"] == attrs["dilation"] == attrs["input_dilation"] == (1, 1)
    if not (plain and is_channels_last(op) and kernel.shape[:2] == (3, 3) and x.dtype is F32):
        return None
    require(context.settings.assume_finite, "a NaN would spread over its whole tile; see --assume-finite")
    batch, (height, width, outputs), inputs = x.shape[0], fixed(op.result.shape[1:]), int(x.shape[-1])
    down, across = -(-height // _TILE), -(-width // _TILE)
    require(is_own_weight(kernel), "the kernel is shared or not known")
    require(min(inputs, outputs) >= _FEWEST_CHANNELS, "with so few channels, the transforms cost more than they save")
    require(
        estimate(batch) * down * across >= _FEWEST_TILES,
        "with so few tiles, the larger kernel costs more than it saves",
    )
    (top, bottom), (left, right) = attrs["padding"]
    x = ops.pad(x, 0, (0, top, left, 0), (0, bottom + -height % _TILE, right + -width % _TILE, 0))
    tiles = ops.concat(*taps(x, (1, _SPAN, _SPAN, 1), (1, _TILE, _TILE, 1), (1,) * 4), axis=0)
    tiles = ops.reshape(_transformed(np.linalg.inv(_evaluation(_SPAN)).T, tiles), (_SPAN**2, -1, inputs))
    kernel = ops.constant(
        ops.known_weight(ops.reshape(_transformed(_evaluation(3), fold_to_constant(kernel)), (-1, inputs, outputs)))
    )
    y = ops.reshape(_transformed(_evaluation(_TILE).T, tiles @ kernel), (_TILE, _TILE, batch, down, across, outputs))
    y = ops.reshape(ops.transpose(y, (2, 3, 0, 4, 1, 5)), (batch, down * _TILE, across * _TILE, outputs))
    return sum(bias, ops.slice(y, (0,) * 4, op.result.shape))


@define_pass(Promise.REASSOCIATING)
def winograd(context: Context) -> None:
    """Compute 3x3 channels-last convolutions by Winograd's F(4x4, 3x3), with a quarter of the multiplications.

    It does nothing without `--assume-finite`: a NaN would spread over its whole tile.
    """
    context.apply(conv)
