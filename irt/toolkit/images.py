"""How a model's tensor stands for an image, which an app passes as one batch of channels, rows and columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from irt import ops
from irt.errors import UsageError
from irt.ir import F16, F32, Array, DType, TensorType, Value, spell_type
from irt.shapes import may_equal

T = TypeVar("T")
ColorLayout: TypeAlias = Literal["RGB", "BGR", "GRAYSCALE", "GRAYSCALE_FLOAT16"]
BRIGHTEST = 255
_AXES = "NCHW"
_ORDERS = (("NCHW", "NHWC", "CHW", "HWC"), ("NHW", "HW"))
"""An order without channels is taken only if none with them fits."""


class Image(NamedTuple):
    order: str
    """The axes of the model's tensor, as some of the letters of `NCHW`."""
    color_layout: str
    scale: Array
    bias: Array

    @property
    def dtype(self) -> DType:
        return F16 if self.color_layout == "GRAYSCALE_FLOAT16" else F32

    @property
    def has_bytes(self) -> bool:
        return self.dtype is not F16

    def per_axis(self, items: Sequence[T], absent: T) -> list[T]:
        """What `items` says of each axis of the tensor, for each axis of the image."""
        return [items[self.order.index(axis)] if axis in self.order else absent for axis in _AXES]

    def from_tensor(self, x: Value) -> Value:
        moved = ops.transpose(x, [self.order.index(axis) for axis in _AXES if axis in self.order])
        return ops.reshape(moved, self.per_axis(x.shape, 1))

    def to_tensor(self, pixels: Value) -> Value:
        kept = [axis for axis in _AXES if axis in self.order]
        x = ops.reshape(pixels, [size for axis, size in zip(_AXES, pixels.shape) if axis in kept])
        return ops.transpose(x, [kept.index(axis) for axis in self.order])

    def scaled(self, x: Value) -> Value:
        """`x * scale + bias`, for `x` with the axes of an image."""
        if (self.scale != 1).any():
            x = ops.cast(x, F32) * ops.constant(self.scale, F32)
        return ops.cast(x, F32) + ops.constant(self.bias, F32) if self.bias.any() else x


def image_in(
    x: Value,
    name: str,
    color_layout: ColorLayout | None,
    channel_first: bool | None,
    scale: Sequence[float],
    bias: Sequence[float],
) -> Image:
    """How the input or output `x` holds an image. What is not given is told from its shape."""
    if not isinstance(x.type, TensorType) or x.dtype.kind in ("complex", "string"):
        raise UsageError(f"'{name}' is a {x.type}, which cannot be an image")
    counts = [3, 1] if color_layout is None else [3 if color_layout in ("RGB", "BGR") else 1]

    def fits(order: str) -> bool:
        sizes = dict(zip(order, x.shape))
        has_place = channel_first is None or "C" not in order or channel_first != order.endswith("C")
        return len(order) == x.rank and may_equal(sizes.get("N", 1), 1) and sizes.get("C", 1) in counts and has_place

    orders = next(filter(None, ([order for order in group if fits(order)] for group in _ORDERS)), [])
    if not orders:
        wanted = f"one image with {' or '.join(map(str, counts))} channels"
        place = {None: "first or last", True: "first", False: "last"}[channel_first]
        raise UsageError(f"'{name}' is a {spell_type(x.type)}, which is not {wanted}, {place}")
    if len(orders) > 1:
        raise UsageError(f"'{name}' is a {spell_type(x.type)}, so give channel-first=true or false for it")
    channels = int(dict(zip(orders[0], x.shape)).get("C", 1))
    terms = [_for_each_channel(*term, channels) for term in (("scale", scale), ("bias", bias))]
    if not terms[0].all():
        raise UsageError("the scale of an image cannot be 0")
    return Image(orders[0], color_layout or ("RGB" if channels == 3 else "GRAYSCALE"), *terms)


def _for_each_channel(what: str, numbers: Sequence[float], channels: int) -> Array:
    if len(numbers) not in (1, channels) or not np.isfinite(numbers).all():
        raise UsageError(f"the {what} of this image is one finite number, or {channels}: one for each channel")
    return np.array(numbers[0] if len(set(numbers)) == 1 else np.reshape(numbers, (1, -1, 1, 1)), np.float32)
