"""`palettize` beside coremltools' k-means, with the same groups: size, CPU time, memory and error.

    python benchmarks/compression.py MODEL --test FOLDER [--samples FOLDER] [--bits 4] [--coremltools VENV/bin/python]

MODEL is anything that irt reads. It goes through `ane-friendly` with the shapes of the test inputs, and each tool then
compresses that package in a process of its own, on one thread. coremltools leaves embeddings and a tied head in fp16,
and its Python needs scikit-learn. A test file may hold the source framework's first output as `expected`; otherwise
MODEL is run for it.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from processes import Command, measure

import irt
from irt.analysis.loss import Loss, gives_logits, loss_of
from irt.compression.runs import Call, Model
from irt.inputs import Sample, match_inputs

GROUP = 16
TOOLS = {
    "calibrated": "irt, calibrated",
    "uncalibrated": "irt, without samples",
    "k-means": "coremltools' k-means",
    "scaled-k-means": "coremltools' k-means with channel scales",
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--test", required=True, help="a folder of inputs to measure the error on")
    parser.add_argument("--samples", help="a folder of other inputs to calibrate on")
    parser.add_argument("--bits", default="4")
    parser.add_argument("--size", help="irt chooses the bits of each layer to fit this, as in 90MB")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--coremltools", default=sys.executable, metavar="PYTHON", help="the Python that has it")
    parser.add_argument("--keep", metavar="FOLDER", help="keep the packages here, and reuse the dense one")
    return parser.parse_args()


def command(tool: str, dense: Path, small: Path, args: argparse.Namespace) -> Command:
    if tool.endswith("k-means"):
        return [args.coremltools, Path(__file__).with_name("peers.py"), tool, dense, small, args.bits, str(GROUP)]
    goal = f"size={args.size}" if args.size else f"bits={args.bits}"
    pipeline = f"palettize{{{goal} group={GROUP}}}"
    samples = ["--inputs", args.samples] if tool == "calibrated" else []
    return [Path(sys.executable).with_name("irt-opt"), dense, "-p", pipeline, "-o", small, *samples]


def first_outputs(model: Model, tests: Sequence[Sample]) -> Iterator[np.ndarray]:
    function = model.expanded.main
    calls = [Call(function.name, [*match_inputs(function, test).values()], test.name) for test in tests]
    return (outputs[0] for outputs in model.outputs(calls))


def loss(package: Path, tests: Sequence[Sample], answers: Sequence[np.ndarray]) -> Loss:
    model = Model(irt.load(package))
    is_logits = gives_logits(model.expanded.main.outputs[0])
    return sum((loss_of(*pair, is_logits) for pair in zip(first_outputs(model, tests), answers)), Loss())


def compare(args: argparse.Namespace, folder: Path) -> None:
    tests = irt.read_samples(args.test)
    if all("expected" in test for test in tests):
        answers = [test["expected"].array() for test in tests]
    else:
        answers = list(first_outputs(Model(irt.load(args.model)), tests))
    dense = folder / f"{Path(args.model).stem}.mlpackage"
    if not dense.exists():
        original = irt.load(args.model)
        shapes = {name: array.shape for name, array in match_inputs(original.main, tests[0]).items()}
        irt.optimize(original, "ane-friendly", input_shapes=shapes).save(dense)
    print("| Tool | Package | CPU time | Memory | Error |\n|---|---|---|---|---|")
    for tool in args.tools:
        if tool == "calibrated" and not args.samples:
            continue
        small = dense.with_stem(f"{dense.stem}-{tool}-{args.size or args.bits}")
        cost = measure(command(tool, dense, small, args))
        size = sum(file.stat().st_size for file in small.rglob("*") if file.is_file())
        cells = [TOOLS[tool], f"{size / 1e6:.1f} MB", f"{cost.cpu_seconds:.1f} s", f"{cost.megabytes:.0f} MB"]
        print("|", " | ".join([*cells, str(loss(small, tests, answers))]), "|", flush=True)


if __name__ == "__main__":
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
    options = arguments()
    with tempfile.TemporaryDirectory() as temporary:
        compare(options, Path(options.keep or temporary))
