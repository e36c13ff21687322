import math
from typing import NamedTuple

import numpy as np

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import I32
from irt.shapes import (
    Dim,
    Shape,
    at_most,
    fixed,
    inverse_permutation,
    padded_to,
    permuted,
    window_count,
    with_size,
    without_ones,
)
from irt.toolkit import (
    align_with_result,
    align_with_source,
    fold_to_constant,
    is_fixed,
    is_move,
    merge_moves,
    source_of,
)

_UNEVEN = "its frames are not known to be evenly spaced"
_BEYOND = "a frame may reach beyond the signal"
_MAX_DEPTH = 16


class _Progression(NamedTuple):
    """Integers that rise from `start` by a step along each axis."""

    start: Dim
    steps: tuple[int, ...]

    def last(self, shape: Shape) -> Dim:
        return self.start + sum(step * (size - 1) for step, size in zip(self.steps, shape))


def _progression(x: Value, rank: int = 0, depth: int = _MAX_DEPTH) -> _Progression:
    """The integers in `x`, with steps for at least `rank` axes, as in a broadcast. Other integers decline."""
    require(depth and x.op and x.dtype.is_integer and x.dtype.bits >= 32, _UNEVEN)
    start, steps = _of_constant(x) if ops.is_known(x) else _of_formula(x, depth - 1)
    return _Progression(start, (0,) * (rank - len(steps)) + steps)


def _of_constant(x: Value) -> _Progression:
    numbers = ops.known_weight(x).array().astype(np.int64)
    steps = [np.unique(np.diff(numbers, axis=axis)).tolist() or [0] for axis in range(x.rank)]
    require(numbers.size and all(len(each) == 1 and each[0] >= 0 for each in steps), _UNEVEN)
    return _Progression(int(numbers.flat[0]), tuple([step for (step,) in steps]))


def _of_formula(x: Value, depth: int) -> _Progression:
    assert x.op is not None
    name, operands = x.op.name, x.op.operands

    def of(operand: Value) -> _Progression:
        return _progression(operand, x.rank, depth)

    if (size := ops.as_dim(x)) is not None:
        return _Progression(size, (0,) * x.rank)
    if name == "arange":
        return _Progression(0, (1,))
    if name in ("broadcast_to", "cast"):
        return of(operands[0])
    if name == "reshape" and without_ones(x.shape) == without_ones(operands[0].shape):
        start, old = _progression(operands[0], depth=depth)
        long = (step for step, size in zip(old, operands[0].shape) if size != 1)
        return _Progression(start, tuple([0 if size == 1 else next(long) for size in x.shape]))
    if name == "add":
        a, b = map(of, operands)
        return _Progression(a.start + b.start, tuple(map(sum, zip(a.steps, b.steps))))
    if name == "multiply" and (factor := operands[1].scalar or 0) > 0:
        start, steps = of(operands[0])
        return _Progression(start * factor, tuple([step * factor for step in steps]))
    # Exporters wrap and clamp indices, which does nothing to those of frames.
    if name in ("maximum", "minimum"):
        kept, limit = map(of, operands)
        lesser, greater = (limit, kept) if name == "maximum" else (kept, limit)
        require(at_most(lesser.last(x.shape), greater.start), _BEYOND)
        return kept
    if name == "where" and (test := operands[0].producer("less")) and test.operands[1].scalar == 0:
        require(at_most(0, of(test.operands[0]).start), _BEYOND)
        return of(operands[2])
    raise Decline(_UNEVEN)


def _pieces(x: Value, axis: int) -> list[Value]:
    """What is joined in `x` along `axis`. JAX joins many pieces a few at a time."""
    joined = x.producer("concat")
    if not joined or joined.attrs["axis"] != axis:
        return [x]
    return [piece for operand in joined.operands for piece in _pieces(operand, axis)]


def _as_gather(concat: Op) -> Value | None:
    """The result of `concat` by way of one gather, if it joins evenly spaced slices of one signal."""
    pieces = _pieces(concat.result, concat.attrs["axis"])
    sources = [reshape.operands[0] if (reshape := piece.producer("reshape")) else piece for piece in pieces]
    slices = [op for x in sources if (op := x.producer("slice"))]
    alike = {(op.operands[0], op.result.shape, op.attrs["steps"], piece.shape) for op, piece in zip(slices, pieces)}
    if len(slices) < len(pieces) or len(alike) > 1:
        return None
    (signal,), shape, (starts, stops, steps) = slices[0].operands, sources[0].shape, slices[0].attrs.values()
    varying = [axis for axis in range(signal.rank) if len({op.attrs["starts"][axis] for op in slices}) > 1]
    if len(varying) != 1:
        return None
    (axis,) = varying
    firsts = ops.constant(fixed(op.attrs["starts"][axis] for op in slices), I32)
    indices = ops.expand_dims(firsts, 1) + ops.arange(shape[axis], I32) * steps[axis]
    signal = ops.slice(
        signal, with_size(starts, axis, 0), with_size(stops, axis, -1), (*steps[:axis], 1, *steps[axis + 1 :])
    )
    stacked = ops.reshape(ops.move_axis(ops.gather(signal, indices, axis), axis, 0), (len(pieces), *pieces[0].shape))
    return ops.reshape(ops.move_axis(stacked, 0, concat.attrs["axis"]), concat.result.shape)


def _way_from_frames(x: Value) -> list[Op] | None:
    """The ops that lead to `x` from a gather with indices on two axes: the last first, and the gather at the end."""
    way: list[Op] = []
    while (op := x.op) and len(way) < _MAX_DEPTH:
        if op.name == "gather":
            signal, indices = op.operands
            is_framing = len(without_ones(indices.shape)) == 2 and not op.attrs["batch_dims"] and not signal.is_weight
            return [*way, op] if is_framing else None
        if op.name == "concat" and (gathered := _as_gather(op)):
            x = gathered
        elif op.name in ("reshape", "transpose", "pad", "multiply"):
            way.append(op)
            x = _frames_and_window(op)[0] if op.name == "multiply" else op.operands[0]
        else:
            break
    return None


def _frames_and_window(multiply: Op) -> list[Value]:
    return sorted(multiply.operands, key=lambda x: x.shape != multiply.result.shape)


# From here on, a kernel has the axes of the tensor that it multiplies, with size 1 where nothing is summed, and then
# one for the outputs. Their product has the same axes, with size 1 where something is.


def _kernel_before(op: Op, kernel: Value) -> Value:
    """What does to the frames that `op` reads what `kernel` does to its result."""
    if op.name == "multiply":
        frames, window = _frames_and_window(op)
        sizes = zip(padded_to(window.shape, op.result.rank), kernel.shape)
        require(is_fixed(window), "its window is not a known constant")
        is_shared = frames.shape == op.result.shape and all(own in (1, taps) for own, taps in sizes)
        require(is_shared, "each frame has a window of its own")
        return fold_to_constant(kernel * ops.expand_dims(window, -1))
    if op.name == "pad":
        (frames, fill), low, high = op.operands, op.attrs["low"], op.attrs["high"]
        adds_zeros = fill.scalar == 0 and not any(op.attrs["interior"]) and all(at_most(0, n) for n in low + high)
        along_taps = all(taps != 1 for before, after, taps in zip(low, high, kernel.shape) if before or after)
        require(adds_zeros and along_taps, "the pad does more than lengthen each frame with zeros")
        return ops.slice(kernel, (*low, 0), [taps - after for taps, after in zip(kernel.shape, (*high, 0))])
    return align_with_source([op], kernel)


def _covered(signal: Value, axis: int, first: Dim, last: Dim, is_whole: bool) -> Value:
    """The part of `signal` that the frames cover. With `is_whole`, too little for another frame follows the `last`."""
    require(at_most(0, first) and (is_whole or at_most(last + 1, signal.shape[axis])), _BEYOND)
    return ops.slice_axis(signal, axis, first, -1 if is_whole else last + 1)


def _convolved(gather: Op, kernel: Value) -> Value:
    """The product of gathered frames with `kernel`. The signal's other axes are channels if summed, and else batch."""
    (signal, indices), axis, shape = gather.operands, gather.attrs["axis"], gather.result.shape
    is_summed, picked = [size != 1 for size in kernel.shape], range(axis, axis + indices.rank)
    frame, tap = sorted((each for each in picked if shape[each] != 1), key=lambda each: is_summed[each])
    require(is_summed[tap] and not is_summed[frame], "it does not sum over each frame by itself")
    units = [each for each in picked if shape[each] == 1]
    others = [each for each in range(len(shape)) if each not in picked]
    batch, channels = ([each for each in others if is_summed[each] == wanted] for wanted in (False, True))
    items, depth = (math.prod(permuted(shape, axes)) for axes in (batch, channels))

    positions = _progression(indices)
    hop, gap = positions.steps[frame - axis], positions.steps[tap - axis]
    require(hop and gap, _UNEVEN)
    windows = window_count(signal.shape[axis] - positions.start, shape[tap], hop, dilation=gap)
    signal = _covered(signal, axis, positions.start, positions.last(indices.shape), windows == shape[frame])
    signal = ops.transpose(ops.move_axis(signal, axis, -1), [*map(others.index, batch + channels), len(others)])
    signal = ops.reshape(signal, (items, depth, signal.shape[-1]))

    outputs = len(shape)
    weights = ops.transpose(kernel, [outputs, *channels, tap, *batch, *units, frame])
    weights = fold_to_constant(ops.reshape(weights, (kernel.shape[outputs], depth, shape[tap])))
    result = ops.conv(signal, weights, strides=[hop], dilation=[gap])

    sizes = [*(1 if summed else size for size, summed in zip(shape, is_summed)), kernel.shape[outputs]]
    order = [*batch, *units, *channels, tap, outputs, frame]
    return ops.transpose(ops.reshape(result, permuted(sizes, order)), inverse_permutation(order))


def _is_constant(x: Value) -> bool:
    return source_of(x)[0].weight is not None


def _as_conv(product: Op) -> Value | None:
    """The result of a `matmul` or an `einsum`, if that multiplies frames by a constant."""
    if not product.result.dtype.is_float or not any(map(_is_constant, product.operands)):
        return None
    x, weight, terms = ops.as_einsum(product)
    if not _is_constant(weight):
        x, weight, terms = weight, x, ops.Equation(terms.b, terms.a, terms.result)
    if terms.batch or not (way := _way_from_frames(x)):
        return None
    *steps, gather = way
    kernel = ops.align_axes(weight, terms.b, terms.a + terms.columns)
    columns = kernel.shape[x.rank :]
    kernel = ops.reshape(kernel, (*kernel.shape[: x.rank], math.prod(columns)))
    for step in steps:
        kernel = _kernel_before(step, kernel)
    result = align_with_result(list(filter(is_move, steps)), _convolved(gather, kernel))
    rows = {letter: size for letter, size in zip(terms.a, x.shape) if letter in terms.rows}
    result = ops.reshape(result, (*rows.values(), *columns))
    return merge_moves(ops.align_axes(result, "".join(rows) + terms.columns, terms.result))


@rule(on=(ops.matmul, ops.einsum))
def product_with_frames(op: Op) -> Value | None:
    return _as_conv(op)


@rule(on=ops.linear)
def linear_of_frames(op: Op) -> Value | None:
    x, weight, *bias = op.operands
    product = ops.matmul(x, weight, transpose_b=True).producer("matmul")
    result = _as_conv(product) if product else None
    return result + bias[0] if result and bias else result


@define_pass(Promise.REASSOCIATING)
def frames_to_conv(context: Context) -> None:
    """Write the product of a constant with evenly spaced frames of a signal as one strided convolution.

    The frames may be gathered, or sliced and joined, and then windowed and padded with zeros. So after `lower-complex`,
    a short-time Fourier transform is a convolution, and its frames are never stored.
    """
    context.apply(product_with_frames, linear_of_frames)
