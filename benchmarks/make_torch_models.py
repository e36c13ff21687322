"""Export five pretrained models with torch.export, unedited. This needs torch and transformers, and not irt.

    python benchmarks/make_torch_models.py FOLDER [NAME ...] --calibration-text FILE --test-text FILE

For each NAME it writes:

    NAME.pt2            the exported program; a language model's length is free, and it has no cache
    NAME.npz            an input by name, and PyTorch's output as "expected"
    NAME.samples/*.npz  32 rows of the calibration text, if the model takes text
    NAME.test/*.npz     16 rows of the test text
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import transformers


class Model(NamedTuple):
    repository: str
    loader: str
    length: int | None
    """Of a row of tokens. A model without one takes an image."""


MODELS = {
    "minilm": Model("sentence-transformers/all-MiniLM-L6-v2", "AutoModel", 128),
    "flan_t5_encoder": Model("google/flan-t5-small", "T5EncoderModel", 64),
    "gpt2": Model("openai-community/gpt2", "AutoModelForCausalLM", 256),
    "smollm2": Model("HuggingFaceTB/SmolLM2-135M-Instruct", "AutoModelForCausalLM", 256),
    "resnet50": Model("microsoft/resnet-50", "AutoModelForImageClassification", None),
}


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, **fixed: object) -> None:
        super().__init__()
        self.model, self.fixed = model, fixed

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x, **self.fixed)[0]


def write_rows(model: Model, text: Path, count: int, folder: Path) -> torch.Tensor:
    ids = transformers.AutoTokenizer.from_pretrained(model.repository)(text.read_text(encoding="utf-8")).input_ids
    rows = torch.tensor(ids[: count * model.length]).view(count, 1, model.length)
    folder.mkdir(exist_ok=True)
    for index, tokens in enumerate(rows):
        np.savez(folder / f"{index:02}.npz", x=tokens.numpy())
    return rows


def make(name: str, args: argparse.Namespace) -> None:
    model, path = MODELS[name], args.folder / name
    if model.length:
        write_rows(model, args.calibration_text, 32, path.with_suffix(".samples"))
        x = write_rows(model, args.test_text, 16, path.with_suffix(".test"))[0]
    else:
        x = torch.randn(1, 3, 224, 224, generator=torch.manual_seed(0))
    is_causal = "Causal" in model.loader
    pretrained = getattr(transformers, model.loader).from_pretrained(model.repository, dtype=torch.float32)
    module = FirstOutput(pretrained, **({"use_cache": False} if is_causal else {})).eval().requires_grad_(False)
    free_length = ({1: torch.export.Dim.AUTO},) if is_causal else None
    torch.export.save(torch.export.export(module, (x,), dynamic_shapes=free_length), path.with_suffix(".pt2"))
    np.savez(path.with_suffix(".npz"), x=x.numpy(), expected=module(x).numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"{', '.join(MODELS)}; all by default")
    parser.add_argument("--calibration-text", type=Path, required=True, help="plain text of at least 8,192 tokens")
    parser.add_argument("--test-text", type=Path, required=True, help="other text, of at least 4,096 tokens")
    arguments = parser.parse_intermixed_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for chosen in arguments.names or MODELS:
        make(chosen, arguments)
