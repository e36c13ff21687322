"""Which weights are worth compressing, and why the others are left alone."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from irt.compression.layers import SMALLEST, Layer, find_layers, large_weights
from irt.compression.palettes import DISTORTION
from irt.compression.recipe import Recipe
from irt.dialects.viewing import expand_where
from irt.ir import Op, Value, Weight
from irt.rewrite.driver import Context
from irt.rewrite.rules import rule
from irt.toolkit import fold_moves, is_move

_SMALL_SHARE = 0.005
"""The smallest layers that together hold this share of the weights are left alone."""
_LEAST_SAVING = 0.25


def expose_weights(context: Context) -> None:
    """Bring each weight to the product that reads it, as one constant."""
    for name in ("inline", "forward-loop-invariants", "share-weights"):
        context.run(name)
    if any(map(_is_native_transposed_conv, context.module.ops())):
        expand_where(context.module, _is_native_transposed_conv)
    context.run("fold-constants")
    context.apply(move_of_a_weight)


def _is_native_transposed_conv(op: Op) -> bool:
    """Other passes leave it in its dialect's form, where it has no axis signature."""
    return op.name == "mil.conv_transpose"


@rule(on=lambda op: is_move(op) or op.name == "flip")
def move_of_a_weight(op: Op) -> Value | None:
    """A shared weight that is transposed stays one weight."""
    (x,) = op.operands
    if not (x.weight and x.weight.size >= SMALLEST and (x.only_user or op.name != "transpose")):
        return None
    return fold_moves(op.result)


def left_alone(weight: Weight, reason: str) -> str:
    return f"a weight of {weight.size:,} elements is left alone: {reason}"


def worth_compressing(context: Context, recipe: Recipe) -> Iterator[Layer]:
    layers = find_layers(context.module)
    in_layers = {x for layer in layers for x in layer.constants}
    for x, weight in large_weights(context.module):
        if x not in in_layers and (reader := next((op for op in x.users if not op.traits.weight), None)):
            context.remark(reader, left_alone(weight, f"it is read by {reader.name}, and by no layer"))
    sizes = sorted(layer.weight.size for layer in layers)
    small = _SMALL_SHARE * sum(sizes)
    least = next((size for size, total in zip(sizes, itertools.accumulate(sizes)) if total > small), 0)
    for layer in layers:
        if reason := _why_not(layer, recipe, least):
            context.remark(layer.op, left_alone(layer.weight, reason))
        else:
            yield layer


def _why_not(layer: Layer, recipe: Recipe, least: int) -> str | None:
    bits, op = recipe.bits_of(layer), layer.op
    if not layer.weight.known:
        return "its values are missing"
    if bits not in DISTORTION:
        return f"embedding-bits is {bits}"
    if op.name == "conv" and op.attrs["groups"] > 1 and max(op.attrs["input_dilation"], default=1) > 1:
        return "a transposed convolution with groups stores no output channel in one piece"
    if layer.weight.size < least:
        return "it is small beside the others"
    if recipe.bytes_of(layer, bits) > (1 - _LEAST_SAVING) * layer.weight.type.nbytes:
        return "with its tables and scales it would be hardly smaller"
    return None
