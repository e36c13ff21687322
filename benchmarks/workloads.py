"""Models for timing XLA and IREE, written in JAX as their papers describe them, with seeded weights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


@dataclass
class Layers:
    """Layers that make their own weights, so that an export embeds them."""

    layout: str = "NHWC"
    stored_as: type = np.float32
    """The weights are f32, but hold only what this type does, as those of a checkpoint do."""
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(1))

    def normal(self, *shape: int, deviation: float = 1.0) -> np.ndarray:
        values = self.random.standard_normal(shape, np.float32) * np.float32(deviation)
        return values.astype(self.stored_as).astype(np.float32)

    def image(self, batch: int, side: int) -> np.ndarray:
        return self.normal(*({"N": batch, "C": 3}.get(axis, side) for axis in self.layout))

    def channels(self, x: jax.Array) -> int:
        return x.shape[self.layout.index("C")]

    def per_channel(self, x: jax.Array, axis: int) -> np.ndarray:
        return self.normal(*(size if i == axis % x.ndim else 1 for i, size in enumerate(x.shape)), deviation=0.1)

    def linear(self, x: jax.Array, outputs: int, bias: bool = True) -> jax.Array:
        y = x @ self.normal(x.shape[-1], outputs, deviation=x.shape[-1] ** -0.5)
        return y + self.per_channel(y, -1) if bias else y

    def conv(self, x: jax.Array, outputs: int, size: int, stride: int = 1, groups: int = 1) -> jax.Array:
        order, inputs = "HWIO" if self.layout == "NHWC" else "OIHW", self.channels(x) // groups
        shape = [{"I": inputs, "O": outputs}.get(axis, size) for axis in order]
        kernel, layouts = self.normal(*shape, deviation=inputs**-0.5 / size), (self.layout, order, self.layout)
        return lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", None, None, layouts, groups)

    def batch_norm(self, x: jax.Array) -> jax.Array:
        mean, variance, scale, bias = (self.per_channel(x, self.layout.index("C")) for _ in range(4))
        return (x - mean) / jnp.sqrt(variance + 1) * (scale + 1) + bias

    def norm(self, x: jax.Array, axis: int = -1, centre: bool = True) -> jax.Array:
        x = x - x.mean(axis, keepdims=True) if centre else x
        y = x * lax.rsqrt((x * x).mean(axis, keepdims=True) + 1e-5) * (self.per_channel(x, axis) + 1)
        return y + self.per_channel(x, axis) if centre else y

    def classify(self, x: jax.Array) -> jax.Array:
        return self.linear(x.mean([self.layout.index(axis) for axis in "HW"]), 1000)

    def feed_forward(self, x: jax.Array, approximate: bool = False) -> jax.Array:
        return self.linear(jax.nn.gelu(self.linear(x, 4 * x.shape[-1]), approximate), x.shape[-1])

    def attend(self, query: jax.Array, key: jax.Array, value: jax.Array, shown: jax.Array) -> jax.Array:
        scores = jnp.einsum("nqhc,nkhc->nhqk", query, key) / np.float32(query.shape[-1] ** 0.5)
        mixed = jnp.einsum("nhqk,nkhc->nqhc", jax.nn.softmax(jnp.where(shown, scores, -1e9)), value)
        return mixed.reshape(*mixed.shape[:2], -1)

    def self_attention(self, x: jax.Array, heads: int, shown: jax.Array) -> jax.Array:
        parts = (self.linear(x, x.shape[-1]).reshape(*x.shape[:2], heads, -1) for _ in range(3))
        return self.linear(self.attend(*parts, shown), x.shape[-1])


Workload = tuple[Callable[..., object], list[np.ndarray]]
"""A function, and inputs for it."""


def inverted_residuals(layout: str = "NHWC", batch: int = 1, side: int = 224, kernel: int = 3) -> Workload:
    """Blocks of MobileNetV2's kind."""
    make = Layers(layout)

    def unit(x: jax.Array, *shape: int) -> jax.Array:
        return jnp.clip(make.batch_norm(make.conv(x, *shape)), 0, 6)

    def model(x: jax.Array) -> jax.Array:
        x = unit(x, 16, 3, 2)
        for width in (24, 24, 40, 40, 80, 80, 80, 160, 160):
            wide, same = 6 * make.channels(x), width == make.channels(x)
            y = make.batch_norm(make.conv(unit(unit(x, wide, 1), wide, kernel, 1 if same else 2, wide), width, 1))
            x = x + y if same else y
        return make.classify(unit(x, 960, 1))

    return model, [make.image(batch, side)]


def convnext(layout: str = "NHWC", batch: int = 1, side: int = 224, kernel: int = 7) -> Workload:
    make = Layers(layout)
    axis = layout.index("C")

    def model(x: jax.Array) -> jax.Array:
        for width, patch in ((64, 4), (128, 2), (256, 2), (512, 2)):
            x = make.norm(make.conv(x, width, patch, patch), axis)
            for _ in range(2):
                mixed = jnp.moveaxis(make.conv(x, width, kernel, groups=width), axis, -1)
                x += jnp.moveaxis(make.feed_forward(make.norm(mixed)), -1, axis) * make.per_channel(x, axis)
        return make.classify(x)

    return model, [make.image(batch, side)]


def resnet(layout: str = "NHWC", batch: int = 1, side: int = 224, bottleneck: bool = False) -> Workload:
    make = Layers(layout)

    def unit(x: jax.Array, *shape: int) -> jax.Array:
        return make.batch_norm(make.conv(x, *shape))

    def model(x: jax.Array) -> jax.Array:
        window, strides = ([size if axis in "HW" else 1 for axis in layout] for size in (3, 2))
        x = lax.reduce_window(jax.nn.relu(unit(x, 64, 7, 2)), -np.inf, lax.max, window, strides, "SAME")
        for width, stride in ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2)):
            y = jax.nn.relu(unit(jax.nn.relu(unit(x, width, 1)) if bottleneck else x, width, 3, stride))
            y = unit(y, 4 * width, 1) if bottleneck else unit(y, width, 3)
            x = jax.nn.relu(y + (x if x.shape == y.shape else unit(x, make.channels(y), 1, stride)))
        return make.classify(x)

    return model, [make.image(batch, side)]


def encoder(batch: int = 1, length: int = 128, width: int = 384, heads: int = 12) -> Workload:
    """Blocks of BERT's kind."""
    make = Layers()

    def model(x: jax.Array, lengths: jax.Array) -> jax.Array:
        for _ in range(3):
            x = make.norm(x + make.self_attention(x, heads, jnp.arange(length) < lengths[:, None, None, None]))
            x = make.norm(x + make.feed_forward(x))
        return x

    return model, [make.normal(batch, length, width), np.full(batch, length - 3, np.int32)]


def next_token(batch: int = 1, length: int = 128, width: int = 512, one_hot: bool = False) -> Workload:
    """Blocks of GPT-2's kind, with a tied embedding. It gives the logits at a position that is an input."""
    make, words = Layers(), 16000

    def model(ids: jax.Array, last: jax.Array) -> jax.Array:
        table = jnp.asarray(make.normal(words, width, deviation=0.05))
        x = (jax.nn.one_hot(ids, words) @ table if one_hot else table[ids]) + make.normal(length, width, deviation=0.05)
        for _ in range(4):
            x += make.self_attention(make.norm(x), width // 64, jnp.tri(length, dtype=bool))
            x += make.feed_forward(make.norm(x), approximate=True)
        return (make.norm(x) @ table.T)[:, last]

    return model, [make.random.integers(0, words, (batch, length), np.int32), np.int32(length - 1)]


def decode(
    batch: int = 1, length: int = 2048, heads: int = 16, groups: int = 4, stored_as: type = np.float32
) -> Workload:
    """One step of two blocks of Llama's kind, with a key-value cache."""
    make, size = Layers(stored_as=stored_as), 64
    project = partial(make.linear, bias=False)

    def model(x: jax.Array, position: jax.Array, *caches: jax.Array) -> list[jax.Array]:
        angles, written = position * np.geomspace(1, 1e-4, size // 2, dtype=np.float32), []

        def rotated(t: jax.Array) -> jax.Array:
            (a, b), cos, sin = jnp.split(t, 2, -1), jnp.cos(angles), jnp.sin(angles)
            return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)

        for pair in (caches[:2], caches[2:]):
            y = make.norm(x, centre=False)
            query, key, value = (project(y, n * size).reshape(batch, 1, n, size) for n in (heads, groups, groups))
            written += [
                lax.dynamic_update_slice_in_dim(*each, position, 1) for each in zip(pair, (rotated(key), value))
            ]
            key, value = (cache.repeat(heads // groups, 2) for cache in written[-2:])
            x += project(make.attend(rotated(query), key, value, jnp.arange(length) <= position), heads * size)
            y = make.norm(x, centre=False)
            x += project(jax.nn.silu(project(y, 3072)) * project(y, 3072), heads * size)
        return [x, *written]

    caches = [make.normal(batch, length, groups, size) for _ in range(4)]
    return model, [make.normal(batch, 1, heads * size), np.int32(length - 9), *caches]


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "mobile_nchw": partial(inverted_residuals, "NCHW"),
    "mobile_5x5_batch8": partial(inverted_residuals, batch=8, side=128, kernel=5),
    "convnext_nchw_9x9": partial(convnext, "NCHW", kernel=9),
    "resnet_nchw": partial(resnet, "NCHW", bottleneck=True),
    "resnet_batch8": partial(resnet, batch=8, side=96),
    "encoder_batch8": partial(encoder, batch=8, length=64, width=256, heads=4),
    "encoder_long": partial(encoder, length=500, width=256, heads=8),
    "prefill_one_hot": partial(next_token, one_hot=True),
    "prefill_batch8": partial(next_token, batch=8, length=24),
    "decode_bf16": partial(decode, stored_as=jnp.bfloat16),
    "decode_batch8": partial(decode, batch=8, length=512, groups=2),
    "decode_no_groups": partial(decode, length=1024, heads=12, groups=12),
}
