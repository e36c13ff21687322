"""MIL's ops that trade blocks of space for channels or for the batch."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.mil.positions import quotient
from irt.dialects.mil.view_binding import expands
from irt.errors import require
from irt.ir import Value
from irt.ops import Size


def _rearranged(x: Value, source: str, target: str, i: int, j: int) -> Value:
    """`x` from one layout to another. Each word is an axis, and its letters are the factors that make it up."""
    require(x.rank == 4 and min(i, j) > 0, "it needs a tensor of rank 4 and a positive block size")
    factors: dict[str, Size] = {"i": i, "j": j}
    for word, size in zip(source.split(), x.shape):
        factors[word.strip("ij")] = quotient(size, math.prod([factors[letter] for letter in word if letter in "ij"]))
    before, after = source.replace(" ", ""), target.replace(" ", "")
    split = ops.dynamic_reshape(x, *[factors[letter] for letter in before])
    moved = ops.transpose(split, [before.index(letter) for letter in after])
    return ops.dynamic_reshape(moved, *[math.prod([factors[letter] for letter in word]) for word in target.split()])


@expands("depth_to_space")
def depth_to_space(x: Value, block_size: int) -> Value:
    return _rearranged(x, "n ijc h w", "n c hi wj", block_size, block_size)


@expands("space_to_depth")
def space_to_depth(x: Value, block_size: int) -> Value:
    return _rearranged(x, "n c hi wj", "n ijc h w", block_size, block_size)


@expands("pixel_shuffle")
def pixel_shuffle(x: Value, upscale_factor: int) -> Value:
    return _rearranged(x, "n cij h w", "n c hi wj", upscale_factor, upscale_factor)


@expands("pixel_unshuffle")
def pixel_unshuffle(x: Value, downscale_factor: int) -> Value:
    return _rearranged(x, "n c hi wj", "n cij h w", downscale_factor, downscale_factor)


@expands("space_to_batch")
def space_to_batch(x: Value, block_shape: list[int], paddings: list[int]) -> Value:
    require(len(block_shape) == 2, "it needs two spatial axes")
    return _rearranged(
        ops.pad(x, 0, [0, 0, *paddings[::2]], [0, 0, *paddings[1::2]]), "n c hi wj", "ijn c h w", *block_shape
    )


@expands("batch_to_space")
def batch_to_space(x: Value, block_shape: list[int], crops: list[int]) -> Value:
    require(len(block_shape) == 2, "it needs two spatial axes")
    amounts = [0, 0, 0, 0, *(-amount for amount in crops)]
    return ops.pad(_rearranged(x, "ijn c h w", "n c hi wj", *block_shape), 0, amounts[::2], amounts[1::2])
