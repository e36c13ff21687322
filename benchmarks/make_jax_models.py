"""Export five pretrained models with JAX and with coremltools. This does not need irt.

    pip install torch==2.13.0 transformers==4.57.6 flax jax==0.10.2 "numpy<2.4" coremltools==9.0
    python benchmarks/make_jax_models.py FOLDER [NAME ...]

For each NAME it writes:

    NAME.npz        the inputs by name, and PyTorch's output as "expected"
    NAME.mlpackage  coremltools' own conversion from PyTorch, in fp16 for iOS 18
    NAME.mlirbc     jax.export of the Flax model with its weights embedded, where Flax has the model
"""

import sys
from pathlib import Path
from typing import Literal, NamedTuple

import coremltools as ct
import jax
import numpy as np
import torch
import transformers
from transformers.modeling_flax_pytorch_utils import convert_pytorch_state_dict_to_flax

LENGTH = 128
TEXT = (
    "A compiler is a row of passes. Each one reads a program, rewrites part of it and hands it on. "
    "Neural networks are programs too, and the same ideas apply to them. "
)
Inputs = dict[str, np.ndarray]


class Model(NamedTuple):
    repository: str
    loader: str
    takes: Literal["prefix", "sentence", "image", "audio"]
    has_flax: bool = True


MODELS = {
    "minilm": Model("sentence-transformers/all-MiniLM-L6-v2", "BertModel", "sentence"),
    "gpt2": Model("openai-community/gpt2", "GPT2LMHeadModel", "prefix"),
    "resnet50": Model("microsoft/resnet-50", "ResNetForImageClassification", "image"),
    "whisper_tiny_encoder": Model("openai/whisper-tiny", "WhisperModel", "audio"),
    "smollm2": Model("HuggingFaceTB/SmolLM2-135M-Instruct", "LlamaForCausalLM", "prefix", has_flax=False),
}


def sample_inputs(model: Model) -> Inputs:
    noise = np.random.default_rng(0).standard_normal
    if model.takes == "image":
        return {"pixel_values": noise((1, 3, 224, 224), np.float32)}
    if model.takes == "audio":
        return {"input_features": noise((1, 80, 3000), np.float32) / 2}
    ids = np.int32([transformers.AutoTokenizer.from_pretrained(model.repository)(TEXT * 5).input_ids[:LENGTH]])
    if model.takes == "prefix":
        return {"input_ids": ids}
    return {"input_ids": ids, "attention_mask": np.int32([np.arange(LENGTH) < 100])}


class Traceable(torch.nn.Module):
    def __init__(self, model: Model, pretrained: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = pretrained.encoder if model.takes == "audio" else pretrained, names
        # The causal mask that transformers builds itself cannot be traced.
        causal = {"attention_mask": torch.full((1, 1, LENGTH, LENGTH), -1e4).triu(1), "use_cache": False}
        self.fixed = causal if model.takes == "prefix" else {}

    def forward(self, *args: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, args)), **self.fixed)[0]


def write_package(module: Traceable, inputs: Inputs, path: Path) -> None:
    ct.convert(
        torch.jit.trace(module, tuple(map(torch.from_numpy, inputs.values())), check_trace=False),
        inputs=[ct.TensorType(name, x.shape, dtype=x.dtype.type) for name, x in inputs.items()],
        outputs=[ct.TensorType("output", dtype=np.float32)],
        minimum_deployment_target=ct.target.iOS18,
        skip_model_load=True,
    ).save(str(path))


def write_jax_export(model: Model, pretrained: torch.nn.Module, inputs: Inputs, path: Path) -> None:
    twin = getattr(transformers, f"Flax{model.loader}")(pretrained.config)
    params = jax.tree.map(np.asarray, convert_pytorch_state_dict_to_flax(pretrained.state_dict(), twin))
    call = twin.encode if model.takes == "audio" else twin
    forward = jax.jit(lambda *args: call(**dict(zip(inputs, args)), params=params)[0])
    path.write_bytes(jax.export.export(forward)(*inputs.values()).mlir_module_serialized)


@torch.no_grad()
def make(model: Model, path: Path) -> None:
    pretrained = getattr(transformers, model.loader).from_pretrained(model.repository, dtype=torch.float32).eval()
    inputs = sample_inputs(model)
    module = Traceable(model, pretrained, list(inputs)).eval()
    np.savez(path.with_suffix(".npz"), expected=module(*map(torch.from_numpy, inputs.values())).numpy(), **inputs)
    write_package(module, inputs, path.with_suffix(".mlpackage"))
    if model.has_flax:
        write_jax_export(model, pretrained, inputs, path.with_suffix(".mlirbc"))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        make(MODELS[name], folder / name)
