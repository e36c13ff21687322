"""Eight well-known models for timing XLA and IREE, written in JAX the plain way, with seeded weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

VOCABULARY = 50257


class Layers:
    """Layers that make their own weights, so that an export embeds them."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def noise(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape, np.float32)

    def weight(self, *shape: int) -> np.ndarray:
        return self.noise(*shape) * np.float32(np.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.1)

    def project(self, x: Array, outputs: int) -> Array:
        return x @ self.weight(x.shape[-1], outputs)

    def dense(self, x: Array, outputs: int) -> Array:
        return self.project(x, outputs) + self.weight(outputs)

    def conv(self, x: Array, outputs: int, size: int, stride: int = 1, groups: int = 1) -> Array:
        kernel, layout = self.weight(size, size, x.shape[-1] // groups, outputs), ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(
            x, kernel, (stride, stride), "SAME", dimension_numbers=layout, feature_group_count=groups
        )

    def conv_bn(self, x: Array, outputs: int, size: int, stride: int = 1, groups: int = 1) -> Array:
        mean, variance, scale, bias = (self.weight(outputs) for _ in range(4))
        centred = self.conv(x, outputs, size, stride, groups) - mean
        return centred * lax.rsqrt(1 + variance + 1e-5) * (1 + scale) + bias

    def layer_norm(self, x: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        normal = centred * lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-5)
        return normal * (1 + self.weight(x.shape[-1])) + self.weight(x.shape[-1])

    def rms_norm(self, x: Array) -> Array:
        return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * (1 + self.weight(x.shape[-1]))

    def self_attention(self, x: Array, heads: int, bias: Array) -> Array:
        parts = jnp.split(self.dense(x, 3 * x.shape[-1]), 3, -1)
        query, key, value = (part.reshape(*x.shape[:2], heads, -1) for part in parts)
        return self.dense(attend(query, key, value, bias), x.shape[-1])

    def feed_forward(self, x: Array, approximate: bool = False) -> Array:
        return self.dense(jax.nn.gelu(self.dense(x, 4 * x.shape[-1]), approximate), x.shape[-1])


def attend(query: Array, key: Array, value: Array, bias: Array) -> Array:
    scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) * query.shape[-1] ** -0.5 + bias
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), value).reshape(*query.shape[:2], -1)


def mobilenet_v2(x: Array) -> Array:
    make = Layers()
    x = jax.nn.relu6(make.conv_bn(x, 32, 3, 2))
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, width, blocks, stride in stages:
        for block in range(blocks):
            wide = x.shape[-1] * expansion
            y = jax.nn.relu6(make.conv_bn(x, wide, 1)) if expansion > 1 else x
            y = jax.nn.relu6(make.conv_bn(y, wide, 3, 1 if block else stride, groups=wide))
            y = make.conv_bn(y, width, 1)
            x = x + y if block else y
    return make.dense(jax.nn.relu6(make.conv_bn(x, 1280, 1)).mean((1, 2)), 1000)


def convnext_t(x: Array) -> Array:
    make = Layers()
    for stage, (width, blocks) in enumerate([(96, 3), (192, 3), (384, 9), (768, 3)]):
        x = make.conv(make.layer_norm(x), width, 2, 2) if stage else make.layer_norm(make.conv(x, width, 4, 4))
        for _ in range(blocks):
            mixed = make.conv(x, width, 7, groups=width) + make.weight(width)
            x = x + make.feed_forward(make.layer_norm(mixed)) * make.weight(width)
    return make.dense(make.layer_norm(x.mean((1, 2))), 1000)


def resnet18(x: Array) -> Array:
    make = Layers()
    x = jax.nn.relu(make.conv_bn(x, 64, 7, 2))
    x = lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = 1 if width == x.shape[-1] else 2
        y = make.conv_bn(jax.nn.relu(make.conv_bn(x, width, 3, stride)), width, 3)
        x = jax.nn.relu(y + (x if stride == 1 else make.conv_bn(x, width, 1, 2)))
    return make.dense(x.mean((1, 2)), 1000)


def gpt2(ids: Array) -> Array:
    """The logits of the last token."""
    make, length = Layers(), ids.shape[1]
    table = jnp.asarray(make.noise(VOCABULARY, 768) / 20)
    x = jnp.take(table, ids, axis=0) + make.noise(length, 768) / 20
    causal = jnp.where(jnp.tril(jnp.ones((length, length), bool)), 0.0, -1e9)
    for _ in range(12):
        x = x + make.self_attention(make.layer_norm(x), 12, causal)
        x = x + make.feed_forward(make.layer_norm(x), approximate=True)
    return (make.layer_norm(x) @ table.T)[:, -1]


def minilm(x: Array, mask: Array) -> Array:
    make, bias = Layers(), jnp.where(mask > 0, 0.0, -1e9)[:, None, None, :]
    for _ in range(6):
        x = make.layer_norm(x + make.self_attention(x, 12, bias))
        x = make.layer_norm(x + make.feed_forward(x))
    return x


def llama_step(x: Array, position: Array, *caches: Array) -> tuple[Array, ...]:
    """One step of decoding, with a cache of keys and one of values for each layer."""
    make, width, (_, length, kv_heads, size) = Layers(), x.shape[-1], caches[0].shape
    angle = jnp.tile(position * np.float32(1e4 ** (-np.arange(0, size, 2) / size)), 2)
    bias = jnp.where(jnp.arange(length) <= position, 0.0, -1e9)

    def rotated(heads: Array) -> Array:
        turned = jnp.concatenate([-heads[..., size // 2 :], heads[..., : size // 2]], -1)
        return heads * jnp.cos(angle) + turned * jnp.sin(angle)

    updated: list[Array] = []
    for keys, values in zip(caches[::2], caches[1::2]):
        y, widths = make.rms_norm(x), (width, kv_heads * size, kv_heads * size)
        query, key, value = (make.project(y, each).reshape(1, 1, -1, size) for each in widths)
        updated += [keys.at[:, position].set(rotated(key)), values.at[:, position].set(value)]
        key, value = (jnp.repeat(cache, width // size // kv_heads, 2) for cache in updated[-2:])
        x = x + make.project(attend(rotated(query), key, value, bias), width)
        y = make.rms_norm(x)
        x = x + make.project(jax.nn.silu(make.project(y, 4864)) * make.project(y, 4864), width)
    return x, *updated


def _image() -> list[np.ndarray]:
    return [Layers().noise(1, 224, 224, 3)]


def _token_ids(length: int) -> list[np.ndarray]:
    return [Layers().random.integers(0, VOCABULARY, (1, length), np.int32)]


def _masked_sentence() -> list[np.ndarray]:
    return [Layers().noise(1, 128, 384), np.int32([np.arange(128) < 119])]


def _token_and_caches(length: int) -> list[np.ndarray]:
    noise = Layers().noise
    return [noise(1, 1, 896), np.int32([length - 5]), *(noise(1, length, 2, 64) for _ in range(4))]


class Workload(NamedTuple):
    model: Callable[..., object]
    make_inputs: Callable[[], list[np.ndarray]]


WORKLOADS = {
    "convnext_t": Workload(convnext_t, _image),
    "gpt2_one_token": Workload(gpt2, partial(_token_ids, 1)),
    "gpt2_prefill": Workload(gpt2, partial(_token_ids, 128)),
    "llama_step_2k": Workload(llama_step, partial(_token_and_caches, 2048)),
    "llama_step_8k": Workload(llama_step, partial(_token_and_caches, 8192)),
    "minilm": Workload(minilm, _masked_sentence),
    "mobilenet_v2": Workload(mobilenet_v2, _image),
    "resnet18": Workload(resnet18, _image),
}
