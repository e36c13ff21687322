"""Write the small PyTorch exports in test/data/pt2, each with inputs and PyTorch's outputs. It needs torch.

python scripts/export_torch_data.py
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "test" / "data" / "pt2"


class Decoder(nn.Module):
    """A language model with grouped heads and a tied embedding, whose mask is spelt as transformers spells it."""

    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(32, 16), nn.RMSNorm(16)
        self.qkv, self.head = nn.Linear(16, 32), nn.Linear(16, 32, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, input_ids):
        positions = torch.arange(input_ids.shape[1])
        sequence = (torch.diff(positions, prepend=positions[:1] - 1) != 1).cumsum(0)
        mask = (positions <= positions[:, None]) & (sequence[positions] == sequence[positions[:, None]])
        x = self.embed(input_ids)
        query, key, value = self.qkv(self.norm(x)).unflatten(2, (8, 4)).transpose(1, 2).split([4, 2, 2], 1)
        attended = functional.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)
        return {"logits": self.head(functional.silu(x + attended.transpose(1, 2).flatten(2)))}


class ConvNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 4, 3, padding="same"), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
        self.up = nn.ConvTranspose2d(4, 4, 3, stride=2, groups=2).to(memory_format=torch.channels_last)
        self.down[1].running_var.uniform_(0.5, 2)

    def forward(self, image):
        x = self.up(functional.max_pool2d(self.down(image), 3, 2, ceil_mode=True))
        return functional.interpolate(x, (5, 6), mode="bilinear"), functional.adaptive_avg_pool2d(x, 2)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", torch.zeros(3, 4))

    def forward(self, x):
        self.history[1:] = self.history[:-1].clone()
        self.history.t()[:, 0].copy_(x)
        total = self.history.sum(0)
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (total,))


@torch.library.custom_op("example::swish", mutates_args=())
def swish(x: torch.Tensor, beta: float) -> torch.Tensor:
    return x * torch.sigmoid(beta * x)


swish.register_fake(lambda x, beta: torch.empty_like(x))


class Swish(nn.Module):
    def forward(self, x):
        return swish(x, 1.5)


def write(name, model, example, sample=None, free=()):
    shapes = (dict.fromkeys(free, torch.export.Dim.AUTO),)
    program = torch.export.export(model.eval().requires_grad_(False), (example,), dynamic_shapes=shapes)
    for graph in program.graph_module.modules():
        for node in graph.graph.nodes if isinstance(graph, torch.fx.GraphModule) else ():
            kept = {key: node.meta[key] for key in ("val", "nn_module_stack") if key in node.meta}
            lines = node.meta.get("stack_trace", "").splitlines()
            own = [line.replace(f"{ROOT}/", "") for line in lines if Path(__file__).name in line]
            node.meta = kept | {"stack_trace": "\n".join(own)}
    torch.export.save(program, FOLDER / f"{name}.pt2")
    sample = example if sample is None else sample
    results = torch.utils._pytree.tree_leaves(model(sample))
    arrays = {f"output{position}": x.numpy() for position, x in enumerate(results)}
    np.savez(FOLDER / f"{name}.npz", **arrays, **{program.graph_signature.user_inputs[0]: sample.numpy()})


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    torch.manual_seed(0)
    write("decoder", Decoder(), torch.randint(32, (1, 6)), torch.randint(32, (1, 9)), free=[1])
    write("conv_net", ConvNet(), torch.randn(1, 3, 8, 8))
    write("stateful", Stateful(), torch.randn(4))
    write("custom_op", nn.Sequential(nn.Linear(4, 4), Swish()), torch.randn(2, 4))
