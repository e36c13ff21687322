"""Reading the ops whose sizes are values, as `jax.export` writes for symbolic dimensions."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.stablehlo.extents import sizes_in_vector
from irt.dialects.stablehlo.spelling import CALL_EXPANSIONS, CALL_VIEWS, EXPANSIONS, VIEWS
from irt.dialects.stablehlo.view_shape import aligned
from irt.errors import Decline, InputError, require
from irt.ir import DYNAMIC, I32, Function, Op, Value
from irt.ops import Size
from irt.shapes import at_most, with_size


def is_from_jax(op: Op) -> bool:
    """Whether a dynamic size is a symbol of JAX's, which never stretches or changes within a loop."""
    return "jax.uses_shape_polymorphism" in Function.around(op).module.attrs


def known_sizes(vector: Value, what: str) -> list[int]:
    return ops.known_numbers(sizes_in_vector(vector), what)


def _result_sizes(op: Op, vector: Value) -> list[Size]:
    declared = op.result.shape
    given = sizes_in_vector(vector) if DYNAMIC in declared else declared
    return [computed if size == DYNAMIC else size for size, computed in zip(declared, given)]


@VIEWS("stablehlo.get_dimension_size")
def _get_dimension_size(op: Op) -> Value:
    """The size of an input is really read, or the assertions that tell its bounds would be folded by those bounds."""
    x, axis = op.operands[0], op.attrs["dimension"]
    return ops.measure(x, axis) if x.op is None else ops.size_of(x, axis)


@VIEWS("stablehlo.dynamic_broadcast_in_dim")
def _dynamic_broadcast_in_dim(op: Op) -> Value:
    x, axes = op.operands[0], op.attrs["broadcast_dimensions"]
    shape = list(map(ops.to_dim, _result_sizes(op, op.operands[1])))
    kept = range(x.rank) if is_from_jax(op) else op.attrs.get("known_nonexpanding_dimensions", ())
    wanted = [1 if size == 1 else shape[axes[axis]] for axis, size in enumerate(x.shape)]
    x = ops.assume_shape(x, [wanted[axis] if axis in kept else size for axis, size in enumerate(x.shape)])
    return ops.broadcast_to(aligned(ops.stretch(x, wanted), axes, len(shape)), shape)


@VIEWS("stablehlo.dynamic_reshape")
def _dynamic_reshape(op: Op) -> Value:
    return ops.dynamic_reshape(op.operands[0], *_result_sizes(op, op.operands[1]))


@VIEWS("stablehlo.dynamic_iota")
def _dynamic_iota(op: Op) -> Value:
    shape = list(map(ops.to_dim, _result_sizes(op, op.operands[0])))
    return ops.iota(shape, op.attrs["iota_dimension"], op.result.dtype)


def run_along(x: Value, axis: int, start: Size, count: Size, step: int = 1) -> Value:
    """`count` elements of `axis`, which all lie within it."""
    count = ops.to_dim(count)
    if not isinstance(start, Value):
        return ops.slice_axis(x, axis, start, start + (count - 1) * step + 1 if count else start, step)
    if step > 1:
        return ops.gather(x, ops.arange(count, I32) * step + start, axis)
    starts = with_size([ops.to_value(0)] * x.rank, axis, start)
    return ops.dynamic_slice(x, *starts, sizes=with_size(x.shape, axis, count))


def _spans(starts: Value, limits: Value) -> list[Size]:
    """`limits - starts`, which JAX computes the other way round."""
    if (total := limits.producer("add")) and starts in total.operands:
        other = next((x for x in total.operands if x is not starts), starts)
        return sizes_in_vector(ops.broadcast_to(other, starts.shape))
    return [limit - start for start, limit in zip(sizes_in_vector(starts), sizes_in_vector(limits))]


@VIEWS("stablehlo.real_dynamic_slice")
def _real_dynamic_slice(op: Op) -> Value:
    x, starts, limits, strides = op.operands
    firsts, spans, steps = sizes_in_vector(starts), _spans(starts, limits), known_sizes(strides, "strides")
    if set(steps) == {1}:
        sizes = [ops.to_dim(span) if size == DYNAMIC else size for span, size in zip(spans, op.result.shape)]
        if any(isinstance(first, Value) for first in firsts):
            return ops.dynamic_slice(x, *map(ops.to_value, firsts), sizes=sizes)
    for axis, (start, span, step, declared) in enumerate(zip(firsts, spans, steps, op.result.shape)):
        if isinstance(start, Value) or declared != DYNAMIC:
            count = (ops.to_dim(span) + step - 1) // step if declared == DYNAMIC else declared
            x = run_along(x, axis, start, count, step)
        else:
            x = ops.slice_axis(x, axis, start, start + ops.to_dim(span), step)
    return x


def padded(x: Value, value: Value, lows: Sequence[Size], highs: Sequence[Size]) -> Value:
    """`ops.pad`, by amounts that may be known only at run time, and then may be of either sign."""
    late = [axis for axis in range(x.rank) if not (_is_plain(lows[axis]) and _is_plain(highs[axis]))]
    sizes = {axis: lows[axis] + highs[axis] + x.shape[axis] for axis in late}
    # Positions that lie outside are clamped onto a border of the padding value.
    low, high = ([1 if i in late else ops.to_dim(n) for i, n in enumerate(side)] for side in (lows, highs))
    x = ops.pad(x, value, low, high)
    for axis, size in sizes.items():
        x = ops.gather(x, ops.dynamic_arange(size, I32) + (1 - lows[axis]), axis, bounds="clamp")
    return x


def _is_plain(amount: Size) -> bool:
    return isinstance(amount, int) or (not isinstance(amount, Value) and at_most(0, amount))


@VIEWS("stablehlo.dynamic_pad")
def _pad_of_dynamic_shape(op: Op) -> Value:
    amounts = (amount for vector in op.operands[2:4] for amount in sizes_in_vector(vector))
    require(all(map(_is_plain, amounts)), "its amounts are known only at run time")
    return _dynamic_pad(op)


@EXPANSIONS("stablehlo.dynamic_pad")
def _dynamic_pad(op: Op) -> Value:
    x, value, lows, highs, interior = op.operands
    spread = ops.pad(x, value, (0,) * x.rank, (0,) * x.rank, known_sizes(interior, "interior amounts"))
    return padded(spread, value, sizes_in_vector(lows), sizes_in_vector(highs))


def _called_combiner(op: Op) -> ops.Combiner:
    name = op.attrs["called_computations"][0].name
    reducer = next(function for function in Function.around(op).module.functions if function.name == name)
    # The function may or may not have been viewed yet.
    if (step := reducer.outputs[0].op) and len(op.results) == 1 and set(step.operands) == set(reducer.inputs):
        for combine in ops.REDUCTIONS:
            neutral = op.operands[1].scalar == ops.neutral(combine, op.result.dtype)
            if step.name.removeprefix("stablehlo.") == combine and neutral:
                return combine
    raise Decline("it is no plain sum, product, maximum or minimum")


def _running_sum(x: Value, window: list[Size], amounts: list[Size]) -> Value | None:
    wide = [axis for axis, size in enumerate(window) if size != 1]
    sides = [side for side, amount in enumerate(amounts) if amount != 0]
    if len(wide) == len(sides) == 1 and sides[0] // 2 == (axis := wide[0]):
        is_whole = window[axis] == x.shape[axis] and amounts[sides[0]] == x.shape[axis] - 1
        return ops.cumsum(x, axis, reverse=sides[0] % 2 == 1) if is_whole else None
    return None


@CALL_EXPANSIONS("stablehlo.dynamic_reduce_window")
def _dynamic_reduce_window(op: Op) -> Value:
    combine = _called_combiner(op)
    x, start, window, *steps, padding = op.operands
    (strides, spacing, dilation), amounts = (known_sizes(vector, "steps") for vector in steps), sizes_in_vector(padding)
    require(set(spacing) == {1}, "it spreads its operand out")
    is_sum = combine == "add" and {*strides, *dilation} == {1}
    if is_sum and (total := _running_sum(x, sizes_in_vector(window), amounts)):
        return total
    numbers = [amount for amount in amounts if isinstance(amount, int)]
    if len(numbers) < len(amounts):
        x, numbers = padded(x, start, amounts[::2], amounts[1::2]), [0] * len(amounts)
    sides = list(zip(numbers[::2], numbers[1::2]))
    return ops.reduce_window(x, combine, known_sizes(window, "window sizes"), strides, sides, dilation)


@CALL_VIEWS("stablehlo.dynamic_reduce_window")
def _reduce_window_of_known_sizes(op: Op) -> Value:
    for vector in op.operands[2 * len(op.results) :]:
        known_sizes(vector, "window sizes or padding amounts")
    return _dynamic_reduce_window(op)


@CALL_VIEWS("stablehlo.dynamic_top_k")
def _dynamic_top_k(op: Op) -> tuple[Value, Value]:
    return ops.top_k(op.operands[0], known_sizes(op.operands[1], "sizes")[0])


@CALL_VIEWS("shape_assertion")
def _settled_assertion(op: Op) -> list[Value]:
    holds, *shown = (operand.scalar for operand in op.operands)
    require(holds is not None, "it is checked when the sizes are known")
    if not holds:
        message = op.attrs.get("error_message", "a shape assertion fails")
        for index, number in enumerate(shown):
            message = message.replace(f"{{{index}}}", "?" if number is None else str(number))
        raise InputError(message, op.location)
    return []
