import math
from bisect import bisect_left
from typing import Any

from irt import Context, Function, Promise, define_pass
from irt.analysis.runnable import Runnable
from irt.dialects import expanded
from irt.dialects.mil import form
from irt.inputs import find_inputs, named_weights
from irt.ir import DYNAMIC, TensorType, fits
from irt.samples import size_groups
from irt.shapes import Assignment, Dim, bounds_of
from irt.toolkit import Feature, inputs_of

_GROWTH = 1024
"""A size without a bound gets one of at most this many times its least."""
_MOST_ELEMENTS = (1 << 31) - 1


def _greatest(model: Runnable, least: Assignment) -> Assignment:
    """Multiples of the least sizes, so that whatever has to divide still does."""

    def times(factor: int) -> Assignment:
        return Assignment({each: each.nearest(size * factor) for each, size in least.items()})

    def is_too_much(factor: int) -> bool:
        sizes = times(factor)
        return model.largest_tensor(sizes) > _MOST_ELEMENTS or (runs_at_multiples and not model.runs_at(sizes))

    runs_at_multiples = model.runs_at(times(2))
    return times(1 + bisect_left(range(2, _GROWTH + 1), True, key=is_too_much))


def _sampled_shapes(x: Feature, context: Context) -> list[tuple[int, ...]]:
    settings, shapes = context.settings, []
    for sample in [*settings.samples, settings.examples or {}]:
        if key := find_inputs(x.function, sample).get(x.position):
            shapes.append(named_weights(sample)[key].shape)
    return [shape for shape in shapes if fits(shape, x.value.shape)]


def _range(size: Dim, least: int, greatest: int) -> list[int]:
    high = bounds_of(size)[1]
    return [least, int(high) if math.isfinite(high) else greatest]


def _chosen(x: Feature, ranges: list[list[int]]) -> str:
    if form.IMAGE not in x.attrs:
        return f"it is as if given --input-shape {x.name}={form.spell_ranges(ranges)}"
    # The flag takes the shape of the model's own tensor, whose axes may be other than the image's.
    height, width = (form.spell_ranges([each]) for each in ranges[2:])
    return f"the image '{x.name}' has a height of {height} and a width of {width}; --input-shape gives others"


def _bound(flexible: list[Feature], meaning: Function, context: Context) -> None:
    model, shapes = Runnable(meaning), [meaning.inputs[x.position].shape for x in flexible]
    lowest = Assignment({each: max(each.low, 1) for each in model.variables})
    usual = Assignment({each: each.nearest(each.default or 0) or 1 for each in model.variables})
    if model.runs_at(usual) and all(math.isfinite(each.high) for each in model.variables):
        return
    function, least = flexible[0].function, model.least(size_groups(meaning))
    if least is None:
        context.note(function.op, "no shape was found at which the model runs; give one with --input-shape")
    least = least or lowest
    greatest, default = _greatest(model, least), usual if model.runs_at(usual) else least
    for x, shape in zip(flexible, shapes):
        if form.SHAPES in x.attrs or not context.record(function.op, "bound-shapes"):
            continue
        lows, highs = ([int(sizes.resolve(size)) for size in shape] for sizes in (least, greatest))
        highs = [max(sizes) for sizes in zip(highs, *_sampled_shapes(x, context))]
        ranges = list(map(_range, shape, lows, highs))
        stated: dict[str, Any] = {form.SHAPE_RANGES: ranges}
        if ranges != x.attrs.get(form.SHAPE_RANGES):
            context.note(function.op, f"Core ML needs bounds within which the model runs, so {_chosen(x, ranges)}")
        x.update(stated | {form.DEFAULT_SHAPE: [int(default.resolve(size)) for size in shape]})


def _as_ranges(flexible: list[Feature], context: Context) -> None:
    """Before iOS 18, an input can have enumerated shapes only if all the others are fixed."""
    for x in flexible:
        if form.SHAPES in x.attrs and context.record(x.function.op, "bound-shapes"):
            shapes, attrs = x.attrs[form.SHAPES], {key: item for key, item in x.attrs.items() if key != form.SHAPES}
            ranges = [[min(sizes), max(sizes)] for sizes in zip(*shapes)]
            x.function.set_input_attrs(x.position, {form.DEFAULT_SHAPE: shapes[0], **attrs, form.SHAPE_RANGES: ranges})
            cause = "before iOS 18, shapes can be enumerated only for a model's one flexible input"
            context.note(x.function.op, f"'{x.name}' takes the range {form.spell_ranges(ranges)}: {cause}")


def _flexible_inputs(function: Function) -> list[Feature]:
    return [x for x in inputs_of(function) if isinstance(x.value.type, TensorType) and DYNAMIC in x.value.shape]


@define_pass(Promise.EXACT, form="dialect", dialect="mil")
def bound_shapes(context: Context) -> None:
    """Give each flexible input finite bounds and a default shape at which the model runs, as a package needs.

    The lower bound is the least size at which no tensor is empty. A size without an upper bound gets 1,024 times that,
    or less if the model would not run or a tensor would pass 2^31 elements. It runs before a package is written.
    """
    flexible = {function.name: _flexible_inputs(function) for function in context.module.entry_points}
    if not any(flexible.values()):
        return
    for meaning in expanded(context.module).entry_points:
        if inputs := flexible[meaning.name]:
            _bound(inputs, meaning, context)
            if len(inputs) > 1 and form.opset(inputs[0].function) < 18:
                _as_ranges(inputs, context)
