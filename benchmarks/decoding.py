"""One step of decoding on XLA: a Flax model with the cache that irt derives, beside Flax's own cache.

It needs Flax, which is no dependency of irt.
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

import irt
from irt.decoding import Decoder

VOCABULARY = 8192


class Transformer(nn.Module):
    layers: int
    width: int
    context: int
    decode: bool = False

    @nn.compact
    def __call__(self, ids: jax.Array, position: jax.Array | int = 0) -> jax.Array:
        tokens, places = nn.Embed(VOCABULARY, self.width), nn.Embed(self.context, self.width)
        x = tokens(ids) + places(position + jnp.arange(ids.shape[1]))
        mask = None if self.decode else nn.make_causal_mask(ids)
        for _ in range(self.layers):
            x += nn.MultiHeadDotProductAttention(self.width // 64, decode=self.decode)(nn.LayerNorm()(x), mask=mask)
            x += nn.Dense(self.width)(nn.gelu(nn.Dense(4 * self.width)(nn.LayerNorm()(x))))
        return tokens.attend(nn.LayerNorm()(x))


Step = Callable[[int], np.ndarray]


def by_hand(model: Transformer, parameters: Any) -> Step:
    model = model.clone(decode=True)
    cache, positions = (
        model.init(jax.random.key(0), jnp.zeros((1, model.context), jnp.int32))["cache"],
        itertools.count(),
    )

    @jax.jit(donate_argnums=0)
    def decode(cache: Any, ids: np.ndarray, position: int) -> Any:
        return model.apply({"params": parameters, "cache": cache}, ids, position, mutable="cache")

    def step(token: int) -> np.ndarray:
        nonlocal cache
        logits, changed = decode(cache, np.array([[token]], np.int32), next(positions))
        cache = changed["cache"]
        return np.asarray(logits)

    return step


def derived(model: Transformer, parameters: Any) -> Step:
    ids = jax.ShapeDtypeStruct(jax.export.symbolic_shape("1, n"), jnp.int32)
    exported = jax.export.export(jax.jit(lambda ids: model.apply({"params": parameters}, ids)))(ids)
    decoder = Decoder(irt.optimize(exported, f"add-cache{{context={model.context}}},xla"), backend="xla")
    return lambda token: decoder.read([token])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"layers": 6, "width": 512, "context": 1024, "steps": 200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    model = Transformer(args.layers, args.width, args.context)
    parameters = model.init(jax.random.key(0), jnp.zeros((1, 1), jnp.int32))["params"]
    steps = {"Flax's cache": by_hand(model, parameters), "irt's cache": derived(model, parameters)}
    seconds, error = {name: list[float]() for name in steps}, 0.0
    for position in range(args.steps):
        logits = []
        for name, step in steps.items():  # In turn, so that both see the same load.
            start = time.perf_counter()
            logits.append(step(position * 37 % VOCABULARY))
            seconds[name].append(time.perf_counter() - start)
        error = max(error, float(np.abs(logits[0] - logits[1]).max()))
    for name, times in seconds.items():
        print(f"{name}: {statistics.median(times) * 1e3:.2f} ms for each token")
    print(f"The logits differ by at most {error:.1e}.")


if __name__ == "__main__":
    main()
