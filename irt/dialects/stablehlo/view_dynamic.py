"""Reading the ops whose sizes are values, as `jax.export` writes for symbolic dimensions."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.stablehlo.spelling import CALL_EXPANSIONS, CALL_VIEWS, EXPANSIONS, VIEWS, is_shape_assertion
from irt.dialects.stablehlo.view_shape import aligned
from irt.errors import Decline, InputError, require
from irt.ir import DYNAMIC, I32, INDEX, Function, Op, Value


def is_from_jax(op: Op) -> bool:
    """Whether a dynamic size is a symbol of JAX's, which never stretches or changes within a loop."""
    return "jax.uses_shape_polymorphism" in Function.around(op).module.attrs


def _is_whole(size: Value, x: Value, axis: int) -> bool:
    """Whether `size` is the length of `axis`, going also by the sizes that shape assertions hold equal to it."""
    asserted = [op for op in size.users if op.name == "equal" and any(map(is_shape_assertion, op.result.users))]
    aliases = {size, *(operand for op in asserted for operand in op.operands)}
    return any(ops.is_size_of(alias, x, axis) for alias in aliases)


def scalars(vector: Value) -> list[Value]:
    """The elements of a tensor of sizes or positions, as int32 scalars."""
    require(vector.dtype is not INDEX or vector.is_weight, "its sizes are computed outside StableHLO")
    return [ops.cast(_element(vector, index), I32) for index in range(vector.size)]


def _element(x: Value, index: int, depth: int = 8) -> Value:
    """One element, from the scalars that `x` was put together from where they can be found."""
    if (op := x.op) and x.size > 1 and depth:
        if op.name == "reshape" and op.operands[0].tensor.is_static:
            return _element(op.operands[0], index, depth - 1)
        if op.traits.elementwise and all(operand.size in (1, x.size) for operand in op.operands):
            return ops.rebuild(op, *(_element(operand, index % operand.size, depth - 1) for operand in op.operands))
        if op.name == "concat" and op.attrs["axis"] == 0:
            for piece in op.operands:
                if index < piece.size:
                    return _element(piece, index, depth - 1)
                index -= piece.size
    return ops.reshape(ops.slice_axis(ops.reshape(x, [-1]), 0, index, index + 1), ())


def known(vector: Value, what: str) -> list[int]:
    return ops.known_numbers(scalars(vector), what)


def _result_sizes(op: Op, vector: Value) -> list[Value]:
    declared = op.result.shape
    if DYNAMIC not in declared:
        return [ops.constant(size, I32) for size in declared]
    return [given if size == DYNAMIC else ops.constant(size, I32) for size, given in zip(declared, scalars(vector))]


@VIEWS("stablehlo.get_dimension_size")
def _get_dimension_size(op: Op) -> Value:
    return ops.size_of(op.operands[0], op.attrs["dimension"])


@VIEWS("stablehlo.dynamic_broadcast_in_dim")
def _dynamic_broadcast_in_dim(op: Op) -> Value:
    x, axes = op.operands[0], op.attrs["broadcast_dimensions"]
    sizes, fixed = _result_sizes(op, op.operands[1]), op.attrs.get("known_nonexpanding_dimensions", ())
    for axis, size in enumerate(x.shape):
        settled = size != DYNAMIC or axis in fixed or is_from_jax(op) or _is_whole(sizes[axes[axis]], x, axis)
        require(settled, "a dynamic axis may or may not be stretched")
    return ops.dynamic_broadcast(aligned(x, axes, len(sizes)), *sizes)


@VIEWS("stablehlo.dynamic_reshape")
def _dynamic_reshape(op: Op) -> Value:
    return ops.dynamic_reshape(op.operands[0], *_result_sizes(op, op.operands[1]))


@VIEWS("stablehlo.dynamic_iota")
def _dynamic_iota(op: Op) -> Value:
    sizes, axis = _result_sizes(op, op.operands[0]), op.attrs["iota_dimension"]
    return ops.dynamic_broadcast(ops.along(ops.dynamic_arange(sizes[axis], op.result.dtype), axis, len(sizes)), *sizes)


def run_along(x: Value, axis: int, start: Value, count: Value, step: int = 1) -> Value:
    """`count` elements of `axis`, which all lie within it."""
    if step == 1 and _is_whole(count, x, axis):
        return x
    if start.scalar is not None and count.scalar is not None:
        stop = start.scalar + max((count.scalar - 1) * step + 1, 0)
        return ops.slice_axis(x, axis, start.scalar, stop, step)
    return ops.gather(x, ops.dynamic_arange(count, I32) * step + start, axis)


def _spans(starts: Value, limits: Value) -> list[Value]:
    """`limits - starts`, which JAX computes the other way round."""
    if (total := limits.producer("add")) and starts in total.operands:
        return scalars(ops.broadcast_to(total.operands[total.operands[0] is starts], starts.shape))
    return [limit - start for start, limit in zip(scalars(starts), scalars(limits))]


@VIEWS("stablehlo.real_dynamic_slice")
def _slice_of_dynamic_shape(op: Op) -> Value:
    x, starts, limits, strides = op.operands
    steps, sizes = known(strides, "strides"), [span.scalar for span in _spans(starts, limits)]
    if set(steps) == {1} and None not in sizes and x.tensor.is_static:
        return ops.dynamic_slice(x, *scalars(starts), sizes=sizes)
    stops = [DYNAMIC if _is_whole(stop, x, axis) else stop.scalar for axis, stop in enumerate(scalars(limits))]
    require(None not in stops, "its limits are known only at run time")
    return ops.slice(x, known(starts, "starts"), stops, steps)


@EXPANSIONS("stablehlo.real_dynamic_slice")
def _real_dynamic_slice(op: Op) -> Value:
    x, starts, limits, strides = op.operands
    bounds = zip(scalars(starts), _spans(starts, limits), known(strides, "strides"), op.result.shape)
    for axis, (start, span, step, declared) in enumerate(bounds):
        count = (span + (step - 1)) / step if declared == DYNAMIC else ops.constant(declared, I32)
        x = run_along(x, axis, start, count, step)
    return x


def padded(x: Value, value: Value, lows: Sequence[Value], highs: Sequence[Value]) -> Value:
    """`ops.pad`, by amounts that may be known only at run time."""
    late = [axis for axis in range(x.rank) if None in (lows[axis].scalar, highs[axis].scalar)]
    sizes = {axis: ops.size_of(x, axis) + lows[axis] + highs[axis] for axis in late}
    # Positions that lie outside are clamped onto a border of the padding value.
    x = ops.pad(x, value, *([1 if i in late else n.scalar for i, n in enumerate(side)] for side in (lows, highs)))
    for axis, size in sizes.items():
        x = ops.gather(x, ops.dynamic_arange(size, I32) + (1 - lows[axis]), axis, bounds="clamp")
    return x


@VIEWS("stablehlo.dynamic_pad")
def _pad_of_dynamic_shape(op: Op) -> Value:
    x, value, *amounts = op.operands
    return ops.pad(x, value, *(known(vector, "amounts") for vector in amounts))


@EXPANSIONS("stablehlo.dynamic_pad")
def _dynamic_pad(op: Op) -> Value:
    x, value, lows, highs, interior = op.operands
    spread = ops.pad(x, value, (0,) * x.rank, (0,) * x.rank, known(interior, "interior amounts"))
    return padded(spread, value, scalars(lows), scalars(highs))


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


def _is_one_less(amount: Value, size: Value) -> bool:
    if size.scalar is not None:
        return bool(amount.scalar == size.scalar - 1)
    return (step := amount.producer("add")) is not None and step.operands[0] is size and step.operands[1].scalar == -1


def _running_sum(x: Value, window: list[Value], amounts: list[Value]) -> Value | None:
    wide = [axis for axis, size in enumerate(window) if size.scalar != 1]
    sides = [side for side, amount in enumerate(amounts) if amount.scalar != 0]
    if len(wide) == len(sides) == 1 and sides[0] // 2 == (axis := wide[0]):
        whole = _is_whole(window[axis], x, axis) and _is_one_less(amounts[sides[0]], window[axis])
        return ops.cumsum(x, axis, reverse=sides[0] % 2 == 1) if whole else None
    return None


@CALL_EXPANSIONS("stablehlo.dynamic_reduce_window")
def _dynamic_reduce_window(op: Op) -> Value:
    combine = _called_combiner(op)
    x, start, window, *steps, padding = op.operands
    (strides, spacing, dilation), amounts = (known(vector, "steps") for vector in steps), scalars(padding)
    require(set(spacing) == {1}, "it spreads its operand out")
    if combine == "add" and {*strides, *dilation} == {1} and (total := _running_sum(x, scalars(window), amounts)):
        return total
    numbers = [amount.scalar for amount in amounts]
    if None in numbers:
        x, numbers = padded(x, start, amounts[::2], amounts[1::2]), [0] * len(numbers)
    sides = list(zip(numbers[::2], numbers[1::2]))
    return ops.reduce_window(x, combine, known(window, "window sizes"), strides, sides, dilation)


@CALL_VIEWS("stablehlo.dynamic_reduce_window")
def _reduce_window_of_known_sizes(op: Op) -> Value:
    for vector in op.operands[2 * len(op.results) :]:
        known(vector, "window sizes or padding amounts")
    return _dynamic_reduce_window(op)


@CALL_VIEWS("stablehlo.dynamic_top_k")
def _dynamic_top_k(op: Op) -> tuple[Value, Value]:
    return ops.top_k(op.operands[0], known(op.operands[1], "sizes")[0])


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
