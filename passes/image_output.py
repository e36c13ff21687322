from irt import Context, Promise, UsageError, define_pass, ops
from irt.dialects.mil import form
from irt.ir import F32
from irt.toolkit import BRIGHTEST, ColorLayout, find_features, fix_sizes, image_in, outputs_of, set_outputs


@define_pass(Promise.EXACT, defines_interface=True)
def image_output(
    context: Context,
    *,
    name: str | None = None,
    scale: tuple[float, ...] = (1,),
    bias: tuple[float, ...] = (0,),
    color_layout: ColorLayout | None = None,
    channel_first: bool | None = None,
) -> None:
    """Make an output an image: 1 x channels x height x width, holding `output * scale + bias` clipped to 0 to 255.

    The options are those of `image-input`. A `GRAYSCALE_FLOAT16` image is not clipped.
    """
    context.run("inline")  # A call would hide that the batch of the image is that of an input.
    for y in find_features(context.module, name, outputs_of):
        image = image_in(y.value, y.name, color_layout, channel_first, scale, bias)
        if form.IMAGE in y.attrs and image.order == "NCHW":
            raise UsageError(f"'{y.name}' is an image already, and would be scaled twice")
        if not context.record(y.function.op, "image-output"):
            continue
        if "N" in image.order:
            fix_sizes(y.function, [y.value.shape[0]], [1])
        pixels = image.scaled(image.from_tensor(y.value))
        pixels = ops.clip(ops.cast(pixels, F32), 0, BRIGHTEST) if image.has_bytes else ops.cast(pixels, image.dtype)
        outputs = list(zip(y.function.outputs, y.function.output_attrs))
        outputs[y.position] = pixels, y.attrs | {form.IMAGE: image.color_layout}
        set_outputs(y.function, outputs)
