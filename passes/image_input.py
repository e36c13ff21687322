from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from irt import Context, Promise, UsageError, Value, define_pass, ops
from irt.dialects import DIALECTS
from irt.dialects.mil import form
from irt.inputs import Sample, find_inputs, named_weights
from irt.ir import TensorType, fits
from irt.toolkit import BRIGHTEST, ColorLayout, Feature, Image, find_features, fix_sizes, image_in, inputs_of


def _as_pixels(sample: Mapping[str, Any], x: Feature, image: Image) -> Mapping[str, Any]:
    """`sample`, with the pixels that give the model its array for `x`."""
    key = find_inputs(x.function, sample).get(x.position)
    if key is None or not fits((weight := named_weights(sample)[key]).shape, x.value.shape):
        return sample
    array = weight.array().transpose([image.order.index(axis) for axis in "NCHW" if axis in image.order])
    pixels = (array.reshape(image.per_axis(weight.shape, 1)).astype(np.float32) - image.bias) / image.scale
    pixels = np.clip(pixels, 0, BRIGHTEST) if image.has_bytes else pixels
    return Sample({**sample, key: pixels}, getattr(sample, "name", "the sample"))


def _restate_settings(x: Feature, image: Image, context: Context) -> None:
    """The samples and promises that the user gave for the tensor are from now on those of the image."""
    settings, function = context.settings, x.function
    assumed = {name: ends for name, ends in settings.assume_range.items() if function.input_index(name) != x.position}
    if image.has_bytes:
        assumed[f"arg{x.position}"] = 0, BRIGHTEST
    context.settings = replace(
        settings,
        inputs=[_as_pixels(sample, x, image) for sample in settings.samples] or None,
        examples=settings.examples and _as_pixels(settings.examples, x, image),
        assume_range=assumed,
    )


def _take_image(x: Feature, image: Image, context: Context) -> None:
    function, dtype = x.function, x.value.dtype
    if "N" in image.order:
        fix_sizes(function, [x.value.shape[0]], [1])

    def restore(pixels: Value) -> Value:
        return ops.cast(image.to_tensor(image.scaled(pixels)), dtype)

    type = TensorType(tuple(image.per_axis(x.value.shape, 1)), image.dtype)
    context.touch(function.retype_input(x.position, type, restore))
    attrs, ranges = x.attrs, DIALECTS[context.module.dialect].shape_ranges
    moved: dict[str, Any] = {form.IMAGE: image.color_layout}
    for key, absent in ((form.DEFAULT_SHAPE, 1), (ranges, [1, 1])):
        if key in attrs:
            moved[key] = image.per_axis(attrs[key], absent)
    if form.SHAPES in attrs:
        moved[form.SHAPES] = [image.per_axis(shape, 1) for shape in attrs[form.SHAPES]]
    x.update(moved)


@define_pass(Promise.EXACT, defines_interface=True)
def image_input(
    context: Context,
    *,
    name: str | None = None,
    scale: tuple[float, ...] = (1,),
    bias: tuple[float, ...] = (0,),
    color_layout: ColorLayout | None = None,
    channel_first: bool | None = None,
) -> None:
    """Make an input an image: 1 x channels x height x width, from 0 to 255. The model gets `pixels * scale + bias`.

    `scale` and `bias` are one number or one for each channel, and `color-layout` is the order that the model expects.
    Whether its channels come first or last is told from its shape, where that leaves no doubt.
    """
    for x in find_features(context.module, name, inputs_of):
        image = image_in(x.value, x.name, color_layout, channel_first, scale, bias)
        if form.IMAGE in x.attrs and image.order == "NCHW":
            raise UsageError(f"'{x.name}' is an image already, and would be scaled twice")
        if not x.value.dtype.is_float and ((image.scale != 1).any() or image.bias.any()):
            raise UsageError(f"'{x.name}' holds {x.value.dtype}, so it can take pixels only without a scale or a bias")
        if context.record(x.function.op, "image-input"):
            if x.function == context.module.main:
                _restate_settings(x, image, context)
            _take_image(x, image, context)
