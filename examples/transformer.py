"""A small transformer in plain JAX, with seeded weights. Running this file prints the model in transformer.mlir."""

import jax
import jax.numpy as jnp
import numpy as np

VOCABULARY, WIDTH, HEADS, LAYERS, LENGTH = 96, 16, 2, 2, 12
_rng = np.random.default_rng(0)


def _weight(*shape):
    return _rng.standard_normal(shape, np.float32) * np.float32(shape[0] ** -0.5 if len(shape) > 1 else 0.1)


def _dense(inputs, outputs):
    weight, bias = _weight(inputs, outputs), _weight(outputs)
    return lambda x: x @ weight + bias


def _layer_norm():
    scale, bias = 1 + _weight(WIDTH), _weight(WIDTH)

    def apply(x):
        centred = x - x.mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-5) * scale + bias

    return apply


def _block():
    norm1, to_qkv, from_heads = _layer_norm(), _dense(WIDTH, 3 * WIDTH), _dense(WIDTH, WIDTH)
    norm2, up, down = _layer_norm(), _dense(WIDTH, 2 * WIDTH), _dense(2 * WIDTH, WIDTH)

    def apply(x, bias):
        q, k, v = (part.reshape(*x.shape[:2], HEADS, -1) for part in jnp.split(to_qkv(norm1(x)), 3, -1))
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5 + bias
        x = x + from_heads(jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(x.shape))
        return x + down(jax.nn.gelu(up(norm2(x))))

    return apply


_embedding, _positions = _weight(VOCABULARY, WIDTH) * 8, _weight(LENGTH, WIDTH)
_blocks, _final_norm = [_block() for _ in range(LAYERS)], _layer_norm()


def transformer(token_ids):
    """The logits of the next token at each position."""
    x = jnp.asarray(_embedding)[token_ids] + _positions
    causal = jnp.where(jnp.tril(jnp.ones((LENGTH, LENGTH), bool)), 0.0, -1e9)
    for block in _blocks:
        x = block(x, causal)
    return _final_norm(x) @ _embedding.T


TOKEN_IDS = _rng.integers(0, VOCABULARY, (1, LENGTH), np.int32)

if __name__ == "__main__":
    print(jax.export.export(jax.jit(transformer))(TOKEN_IDS).mlir_module(), end="")
