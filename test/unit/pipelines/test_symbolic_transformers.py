"""A transformer with a symbolic batch and length is rewritten as one with fixed sizes is, and is right at any size."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, nn

import irt

WIDTH, HEADS, DEPTH, VOCABULARY, LONGEST = 64, 4, 16, 100, 32
COUNTED = ("scaled_dot_product_attention", "conv", "linear", "matmul", "softmax", "layer_norm", "transpose")


def weight(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32) / shape[0] ** 0.5


def heads(x, seed, count=HEADS):
    return (x @ weight(seed, WIDTH, count * DEPTH)).reshape(*x.shape[:2], count, DEPTH)


def causal(x):
    return jnp.tril(jnp.ones((x.shape[1], x.shape[1]), bool))


def attend(q, k, v, masked):
    scores = masked(jnp.einsum("bqhd,bkhd->bhqk", q, k) / DEPTH**0.5)
    return jnp.einsum("bhqk,bkhd->bqhd", nn.softmax(scores), v)


def fused_projection(x, mask):
    q, k, v = jnp.split(heads(x, 1, 3 * HEADS), 3, 2)
    return attend(q, k, v, lambda scores: scores + jnp.where(causal(x), 0.0, -1e9))


def selecting(x, mask):
    return attend(*(heads(x, i) for i in (1, 2, 3)), lambda s: jnp.where(causal(x), s, jnp.finfo(s.dtype).min))


def padding(x, mask):
    return attend(*(heads(x, i) for i in (1, 2, 3)), lambda scores: scores + (1.0 - mask[:, None, None]) * -1e4)


def from_jax(x, mask):
    return nn.dot_product_attention(*(heads(x, i) for i in (1, 2, 3)), is_causal=True)


def merged_batch(x, mask):
    q, k, v = (heads(x, i).swapaxes(1, 2).reshape(-1, x.shape[1], DEPTH) for i in (1, 2, 3))
    return (nn.softmax(q @ k.mT / 4) @ v).reshape(-1, HEADS, x.shape[1], DEPTH).swapaxes(1, 2)


def rotated(x):
    angles = jnp.tile(jnp.arange(x.shape[1])[:, None, None] * 0.5 ** jnp.arange(DEPTH // 2), 2)
    first, second = jnp.split(x, 2, -1)
    return x * jnp.cos(angles) + jnp.concatenate([-second, first], -1) * jnp.sin(angles)


def grouped_rotary(x, mask):
    k, v = (jnp.repeat(each, 2, axis=2) for each in (rotated(heads(x, 2, 2)), heads(x, 3, 2)))
    positions = jnp.arange(x.shape[1])
    return attend(rotated(heads(x, 1)), k, v, lambda s: jnp.where(positions[:, None] >= positions, s, -1e30))


def norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * (1 + weight(4, WIDTH)) + weight(5, WIDTH)


def transformer(attention):
    def model(ids, mask):
        x = jnp.asarray(weight(6, VOCABULARY, WIDTH) * 8)[ids] + jnp.asarray(weight(7, LONGEST, WIDTH))[: ids.shape[1]]
        x += attention(norm(x), mask).reshape(x.shape) @ weight(8, WIDTH, WIDTH)
        x += nn.gelu(norm(x) @ weight(9, WIDTH, 2 * WIDTH)) @ weight(10, 2 * WIDTH, WIDTH)
        return norm(x)

    return jax.jit(model, keep_unused=True)


def converted(model, shape, pipeline):
    exported = export.export(model)(*[jax.ShapeDtypeStruct(shape, jnp.int32)] * 2)
    result = irt.optimize(irt.loads(exported.mlir_module()), pipeline, report=(report := irt.Report()))
    return result, {name: report.after.ops[f"mil.{name}"] for name in COUNTED}


@pytest.mark.parametrize("pipeline", ["coreml", "ane-friendly"])
@pytest.mark.parametrize("attention", [fused_projection, selecting, padding, from_jax, merged_batch, grouped_rotary])
def test_symbolic_sizes_lose_no_rewrite(attention, pipeline):
    model = transformer(attention)
    result, counts = converted(model, export.symbolic_shape("b, t", constraints=[f"t <= {LONGEST}"]), pipeline)
    assert counts == converted(model, (3, 10), pipeline)[1]
    assert counts["layer_norm"] == 3 and counts["scaled_dot_product_attention"] == (pipeline == "coreml")
    for batch, length in ((2, 7), (5, 13)):
        ids = np.random.default_rng(length).integers(0, VOCABULARY, (batch, length), np.int32)
        mask = (np.arange(length) <= ids[:, :1] % length).astype(np.int32)
        (found,) = irt.run(result, {"ids": ids, "mask": mask}, "numpy").values()
        np.testing.assert_allclose(found, model(ids, mask), atol=2e-2)
