"""Models of any size as their frameworks export them, for timing how irt scales. The decoder needs torch."""

from pathlib import Path

import numpy as np

WIDTH, HEADS, WORDS = 32, 2, 100


def decoder(layers: int, path: Path) -> None:
    """A causal language model whose length is free, as a `.pt2` file. Its input is `ids`."""
    import torch
    from torch import nn

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.to_heads = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
            self.from_heads = nn.Linear(WIDTH, WIDTH)
            self.feed_forward = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.GELU())

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            query, key, value = self.to_heads(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
            x = x + self.from_heads(mixed.transpose(1, 2).flatten(2))
            return x + self.feed_forward(x)

    class Decoder(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            blocks = (Block() for _ in range(layers))
            self.layers = nn.Sequential(
                nn.Embedding(WORDS, WIDTH), *blocks, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS)
            )

        def forward(self, ids: torch.Tensor) -> torch.Tensor:
            return self.layers(ids)

    torch.manual_seed(0)
    example, length = torch.zeros(1, 16, dtype=torch.int64), torch.export.Dim("length", min=2, max=128)
    torch.export.save(torch.export.export(Decoder().eval(), (example,), dynamic_shapes=({1: length},)), path)


def scan(steps: int, path: Path) -> None:
    """A recurrent network as a `lax.scan`, in a portable artifact."""
    import jax

    weight = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32) / WIDTH

    def step(state: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = jax.numpy.tanh(state @ weight + x)
        return state, state

    model = jax.jit(lambda xs: jax.lax.scan(step, np.zeros(WIDTH, np.float32), xs)[1])
    path.write_bytes(jax.export.export(model)(np.zeros((steps, WIDTH), np.float32)).mlir_module_serialized)
