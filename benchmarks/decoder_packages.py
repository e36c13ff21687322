"""What `ane-llm` makes of language models of real size: its cost, and the size, placement and error of each package.

    python benchmarks/decoder_packages.py MODEL.pt2... [--pipeline 'ane-llm{context=512 prefill=64}'] [--generate]

If MODEL.npz holds one row of token ids, and PyTorch's logits as `expected`, all whole chunks of the row but the last
are prefilled, and 16 tokens are decoded. With --generate, torch and transformers first write each MODEL.pt2: a Qwen2
with 1.5 billion random weights in fp32, which takes 6.2 GB.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import measure

import irt
from irt.analysis.chips import DEFAULT_CHIP, chip_named
from irt.ane import placement
from irt.decoding import Decoder

LARGE = {"hidden_size": 1536, "intermediate_size": 8960, "num_hidden_layers": 28, "tie_word_embeddings": True}
HEADS = {"num_attention_heads": 12, "num_key_value_heads": 2}
DECODED = 16


def generate(path: Path) -> None:
    import torch
    import transformers

    model = transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**LARGE, **HEADS)).eval().requires_grad_(False)
    inputs = {"input_ids": torch.arange(8)[None], "use_cache": False}
    free = {"input_ids": {1: torch.export.Dim.AUTO}, "use_cache": None}
    torch.export.save(torch.export.export(model, (), inputs, dynamic_shapes=free), path)
    print(f"{path.stem} has {model.num_parameters():,} weights", flush=True)


def products_on_the_cpu(function: irt.Function) -> str:
    obstacles = placement.predict(function, chip_named(DEFAULT_CHIP))
    products = [op for op in obstacles if op.name in ("mil.linear", "mil.matmul", "mil.conv", "mil.einsum")]
    return f"{sum(obstacles[op] is not None for op in products)} of {len(products)}"


def error_of(module: irt.Module, sample: Path) -> float:
    arrays, decoder = dict(np.load(sample)), Decoder(module, backend="numpy")
    (logits,), ((tokens,),) = arrays.pop("expected"), arrays.values()
    first = (len(tokens) - DECODED) // decoder.chunk_length * decoder.chunk_length
    found = [decoder.read(tokens[: first + 1]), *map(decoder.read, tokens[first + 1 : first + DECODED, None])]
    right = logits[first : first + DECODED]
    return float(np.linalg.norm(found - right) / np.linalg.norm(right))


def report(model: Path, pipeline: str, package: Path) -> None:
    cost = measure([Path(sys.executable).with_name("irt-opt"), model, "-p", pipeline, "-o", package])
    size = sum(file.stat().st_size for file in package.rglob("*") if file.is_file())
    print(f"{model.stem}: {cost.cpu_seconds:.1f} s of CPU, {cost.unmapped_megabytes:,.0f} MB besides mapped files")
    print(f"  the package has {size / 1e6:,.1f} MB", flush=True)
    module = irt.load(package)
    for function in module.functions:
        print(f"  products of {function.name} that are predicted on the CPU: {products_on_the_cpu(function)}")
    if (sample := model.with_suffix(".npz")).exists():
        print(f"  the decoded logits have a relative L2 error of {error_of(module, sample):.1e}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--pipeline", default="ane-llm{context=512 prefill=64}")
    parser.add_argument("--generate", action="store_true")
    args = parser.parse_args()
    for model in args.models:
        if args.generate:
            generate(model)
        with tempfile.TemporaryDirectory() as scratch:
            report(model, args.pipeline, Path(scratch, "lm.mlpackage"))


if __name__ == "__main__":
    main()
