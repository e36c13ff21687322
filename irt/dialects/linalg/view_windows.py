"""Convolutions and poolings, in any layout, found by their indexing maps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from irt import ops
from irt.dialects.linalg.affine import Index
from irt.dialects.linalg.axes import Loops
from irt.dialects.linalg.nest import Nest
from irt.dialects.linalg.scalars import as_tensor
from irt.errors import require
from irt.ir import Op, Value
from irt.shapes import Ints, all_fixed, dims, fixed, inverse_permutation


class _Window(NamedTuple):
    """An axis that is read at `position * stride + tap * dilation`, where both are loops."""

    position: int
    tap: int
    stride: int
    dilation: int


def has_windows(nest: Nest, scalar: Value) -> bool:
    return any(len(index.steps) > 1 for argument in nest.arguments(scalar) for index in nest.maps[argument])


def _window(index: Index, written: Loops) -> _Window:
    loops = sorted(index.steps, key=lambda loop: loop not in written)
    regular = [loop in written for loop in loops] == [True, False] and min(index.steps.values()) > 0
    require(regular and not index.offset, "it reads an axis in a way that is no sliding window")
    return _Window(*loops, *(index.steps[loop] for loop in loops))


def _image(nest: Nest, output: Value, scalar: Value) -> tuple[Value, list[int], dict[int, _Window]]:
    """The tensor that the windows slide over, the loop along each axis, and the windows by axis."""
    image, *others = nest.arguments(scalar)
    require(not nest.counted(scalar) and not any(nest.maps[other] for other in others), "it mixes several images")
    map, written = nest.maps[image], nest.written_loops(output)
    windows = {axis: _window(index, written) for axis, index in enumerate(map) if index.loop is None}
    loops = [windows[axis].position if index.loop is None else index.loop for axis, index in enumerate(map)]
    taps = [window.tap for window in windows.values()]
    require(len({*loops, *taps}) == len(loops) + len(taps), "it reads a diagonal")
    require(all_fixed(nest.sizes[tap] for tap in taps), "its window has a dynamic size")
    return nest.evaluate(scalar, lambda argument: as_tensor(nest.operands[argument]), (), {}), loops, windows


def _unpadded(x: Value, axes: Sequence[int], neutral: float) -> tuple[Value, list[tuple[int, int]]]:
    """`x` before a pad of `axes` with `neutral`, and the padding of every axis."""
    if (pad := x.producer("pad")) and pad.operands[1].scalar == neutral and not any(pad.attrs["interior"]):
        padding = list(zip(pad.attrs["low"], pad.attrs["high"]))
        fits = (min(amounts) >= 0 if axis in axes else not any(amounts) for axis, amounts in enumerate(padding))
        if all(map(all_fixed, padding)) and all(fits):
            return pad.operands[0], padding
    return x, [(0, 0)] * x.rank


def _cropped(nest: Nest, x: Value, loops: Sequence[int]) -> Value:
    """The result's size, not the image's, tells how many windows there are."""
    return ops.slice(x, [0] * x.rank, [dims.maximum(nest.sizes[loop], 0) for loop in loops])


def pooling(
    nest: Nest, output: Value, term: Value, combine: ops.Combiner, reading: Callable[[Value], Value]
) -> tuple[Value, Loops]:
    x, loops, windows = _image(nest, output, term)
    x, taps = reading(x), [window.tap for window in windows.values()]
    written = nest.written_loops(output)
    require({*nest.sizes} - {*written} == {*taps}, "it reduces along more than its windows")
    x, padding = _unpadded(x, list(windows), ops.neutral(combine, x.dtype))
    steps = {axis: (nest.sizes[each.tap], each.stride, each.dilation) for axis, each in windows.items()}
    window, strides, dilation = zip(*(steps.get(axis, (1, 1, 1)) for axis in range(x.rank)))
    return _cropped(nest, ops.reduce_window(x, combine, window, strides, padding, dilation), loops), loops


def convolution(nest: Nest, output: Value, product: Op) -> tuple[Value, Loops]:
    image, weights = sorted(product.operands, key=lambda factor: not has_windows(nest, factor))
    x, x_loops, windows = _image(nest, output, image)
    kernel_loops = nest.loops(weights)
    kernel = nest.spread(nest.lift(weights, kernel_loops), kernel_loops)
    written = [loop for loop in nest.written_loops(output) if loop is not None]
    positions, taps, strides, dilation = zip(*windows.values())
    plain = [loop for loop in x_loops if loop not in positions]
    batch = [loop for loop in plain if loop not in kernel_loops]
    groups = [loop for loop in plain if loop in kernel_loops and loop in written]
    channels = [loop for loop in plain if loop in kernel_loops and loop not in written]
    features = [loop for loop in kernel_loops if loop not in (*plain, *taps)]
    results = {*batch, *groups, *features, *positions}
    regular = {*written} == results and {*nest.sizes} - results == {*channels, *taps} and {*taps} <= {*kernel_loops}
    require(regular and not {*positions} & {*kernel_loops}, "its loops are not those of a convolution")
    require(kernel.tensor.is_static, "its kernel has a dynamic size")

    x, padding = _unpadded(x, list(windows), 0)
    x, x_layout = _merged(x, x_loops, [batch, groups + channels, *([loop] for loop in positions)])
    kernel, kernel_layout = _merged(kernel, kernel_loops, [groups + features, channels, *([loop] for loop in taps)])
    parts, layout = _arranged(written, [batch, groups + features, *([loop] for loop in positions)])
    result = ops.conv(
        x,
        kernel,
        strides=strides,
        padding=[padding[axis] for axis in windows],
        dilation=dilation,
        groups=math.prod(fixed(nest.sizes[loop] for loop in groups)),
        layout=ops.Layout(x_layout, kernel_layout, layout),
    )
    loops = [loop for part in parts for loop in part]
    counts = {part[0]: size for part, size in zip(parts, result.shape) if len(part) == 1}
    return _cropped(nest, ops.reshape(result, [counts.get(loop, nest.sizes[loop]) for loop in loops]), loops), loops


def _arranged(loops: Sequence[int], roles: list[list[int]]) -> tuple[list[list[int]], Ints]:
    """The loops of each role of a convolution's tensor, in the order that moves least, and that order's layout."""
    places = [loops.index(role[0]) if role else -1.0 for role in roles]
    if not roles[1]:
        places[1] = places[0] + (0.5 if places[0] < places[2] else -0.5)
    order = sorted(range(len(roles)), key=places.__getitem__)
    return [roles[role] for role in order], inverse_permutation(order)


def _merged(x: Value, loops: Sequence[int], roles: list[list[int]]) -> tuple[Value, Ints]:
    """`x` with one axis for each role."""
    parts, layout = _arranged(loops, roles)
    shape = tuple([math.prod([x.shape[loops.index(loop)] for loop in part]) for part in parts])
    x = ops.transpose(x, [loops.index(loop) for part in parts for loop in part])
    return ops.reshape(x, shape), layout
