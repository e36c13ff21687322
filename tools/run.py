"""irt-run: run a model on XLA, IREE or NumPy."""

from __future__ import annotations

import argparse
import itertools
import re
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

import irt
from irt import formats, targets
from irt.formats.arrays import write_arrays
from irt.ir import Array, DType, TensorType
from irt.samples import generate_inputs, sample_inputs
from irt.tables import table

from . import cli

_INTRODUCTION = """
usage: irt-run INPUT [options]

Run a model: .pt2 .mlir .mlirbc .mil .mlpackage .mlmodelc .aimodel .vmfb, or - for standard input.

  irt-run model.mlpackage --inputs in.npz -o out.npz
  irt-run model.mlirbc --backend=iree --benchmark
  irt-run lm.mlpackage --prompt 464,3139,286 --generate 20
"""
_COMMON = "--backend --inputs -o --check --benchmark --prompt --generate --precision --input-shape --function"


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run_tool("irt-run", lambda: _main(_parser().parse(argv)))


def _parser() -> cli.Parser:
    parser = cli.Parser("irt-run", _INTRODUCTION, _COMMON.split())
    parser.add_argument("input", metavar="INPUT", help="the model, or - for standard input")
    parser.add_argument("--backend", help="xla (the default), iree, numpy, coreai, or on a Mac coreml[:cpu|gpu|ane]")
    parser.add_argument("--check", action="store_true", help="compare the backend's outputs with NumPy's")
    parser.add_argument("--inputs", metavar="FILE", help="an .npz or .safetensors file; by default they are made up")
    parser.add_argument("--seed", type=int, default=0, help="what inputs are made up from, without --inputs")
    parser.add_argument("-o", "--output", metavar="FILE.npz", help="store the outputs, in place of a summary")
    parser.add_argument("--benchmark", action="store_true", help="time the model")
    parser.add_argument(
        "--prompt", type=_token_ids, metavar="1,2,3", help="token ids that ane-llm's model goes on from"
    )
    parser.add_argument("--generate", type=int, metavar="COUNT", help="how many tokens to generate; 16 by default")
    parser.add_argument("--precision", choices=("written", "wide"), help="the graph's float types, or at least fp32")
    parser.add_argument("--iree-flag", action="append", default=[], metavar="FLAG", help="a flag for iree-compile")
    parser.add_model_flags()
    return parser


def _token_ids(text: str) -> list[int]:
    if not re.fullmatch(r"\s*[0-9]+([\s,]+[0-9]+)*\s*", text):
        raise argparse.ArgumentTypeError(f"'{text}' is no list of token ids, such as 464,3139,286")
    return list(map(int, re.findall(r"[0-9]+", text)))


def _main(args: argparse.Namespace) -> int:
    if args.prompt or args.generate is not None:
        return _generate(args)
    if args.check:
        return _check(args)
    cli.spare_what_is_read([args.output] if args.output else [], args)
    with cli.progress(lambda: f"running {args.input}"):
        executable, inputs = _load_compiled(args) if args.input.endswith(".vmfb") else _load_model(args)
        outputs = executable(inputs)
        times = executable.benchmark(inputs) if args.benchmark else None
    if args.output:
        with cli.writing():
            write_arrays(args.output, outputs)
    elif outputs:
        print(_summary(outputs))
    if times:
        print(f"median {statistics.median(times) * 1e3:.3f} ms, least {min(times) * 1e3:.3f} ms, {len(times)} runs")
    return 0


def _check(args: argparse.Namespace) -> int:
    if args.output or args.benchmark or args.precision or args.iree_flag or args.input.endswith(".vmfb"):
        raise irt.UsageError("--check takes no .vmfb, and none of -o, --benchmark, --precision and --iree-flag")
    with cli.progress(lambda: f"checking {args.input}"):
        module, inputs = _model_and_inputs(args)
        cli.check_backend(module, _backend(args, module), inputs)
    return 0


def _generate(args: argparse.Namespace) -> int:
    """The first chunk of a model stands for all."""
    from irt.decoding import Decoder

    if not args.prompt or args.output or args.benchmark:
        raise irt.UsageError("generating tokens needs --prompt, and takes neither -o nor --benchmark")
    path = Path(args.input)
    whole = path.with_stem(path.stem.removesuffix("_chunk1"))
    with cli.progress(lambda: f"loading {args.input}"):
        chunks = [cli.load(str(each)) for each in (whole != path and formats.chunk_paths(whole, 0)) or [path]]
        decoder = Decoder(*chunks, backend=_backend(args, chunks[0]))
        decoder.set_inputs(args.inputs or {})
    for token in itertools.islice(
        decoder.generate(args.prompt), 16 if args.generate is None else max(args.generate, 0)
    ):
        print(token, end=" ", flush=True)
    print()
    return 0


def _model_and_inputs(args: argparse.Namespace) -> tuple[irt.Module, Mapping[str, Array]]:
    module = cli.specialised(cli.load(args.input), args)
    if args.inputs:
        return module, irt.read_inputs(args.inputs)
    made_up = sample_inputs(module, seed=args.seed)
    return module, _with_valid_indices(made_up) if module.dialect == "coreai" else made_up


def _backend(args: argparse.Namespace, module: irt.Module) -> str:
    return args.backend or ("coreai" if module.dialect == "coreai" else "xla")


def _load_model(args: argparse.Namespace) -> tuple[targets.Executable, Mapping[str, Array]]:
    module, inputs = _model_and_inputs(args)
    wide = args.precision and args.precision == "wide"
    return targets.load(module, _backend(args, module), inputs, wide=wide, iree_flags=args.iree_flag), inputs


def _load_compiled(args: argparse.Namespace) -> tuple[targets.Executable, Mapping[str, Array]]:
    from irt.targets import iree

    if cli.model_choices(args) or args.precision or args.iree_flag or args.backend not in (None, "iree"):
        raise irt.UsageError("a .vmfb is already compiled: it runs on iree, as it is")
    executable = iree.load(args.input)
    if args.inputs:
        return executable, irt.read_inputs(args.inputs)
    return executable, _with_valid_indices(generate_inputs(executable.function, seed=args.seed))


def _with_valid_indices(made_up: Mapping[str, Array]) -> dict[str, Array]:
    """For a model that irt cannot look into, to see which integers are indices: 0 is valid in any table."""
    return {name: x * 0 if x.dtype.kind in "iu" else x for name, x in made_up.items()}


def _summary(outputs: Mapping[str, Array]) -> str:
    rows: list[Sequence[str]] = [("output", "type", "least", "mean", "greatest", "not finite")]
    for name, array in outputs.items():
        type = TensorType(array.shape, DType.of(array.dtype))
        numbers = np.empty(0) if array.dtype.kind == "U" else abs(array) if array.dtype.kind == "c" else array
        finite = numbers[np.isfinite(numbers)].astype(np.float64)
        figures = [f"{reduce(finite):.6g}" if finite.size else "-" for reduce in (np.min, np.mean, np.max)]
        rows.append((name, str(type), *figures, str(numbers.size - finite.size)))
    return table(rows)
