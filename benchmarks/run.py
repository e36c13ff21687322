"""Run irt's benchmarks, and print their tables as Markdown."""

import argparse
import compileall
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import graphs
import scaling
import side_by_side
from bench import HERE, Bench
from processes import Failure

REAL_MODELS = ("minilm", "gpt2", "whisper_tiny_encoder", "resnet50", "smollm2")
Section = Callable[[Bench, argparse.Namespace], None]


def _side_by_side(title: str, jobs: Callable[..., Iterator[side_by_side.Job]]) -> Section:
    def section(bench: Bench, args: argparse.Namespace) -> None:
        real = side_by_side.real_models(args.real) if args.real else ()
        models = chain(side_by_side.generated_models(bench) if args.generated else (), real)
        side_by_side.compare(bench, title, ((name, job) for name, files in models for job in jobs(bench, files)))

    return section


def _script(name: str, *words: str) -> Section:
    """Another script of this folder. A word may name one of `run.py`'s folders, without which it is left out."""

    def section(bench: Bench, args: argparse.Namespace) -> None:
        print(f"\n### {name} {' '.join(words)}\n", flush=True)
        try:
            arguments = [word.format_map({flag: path for flag, path in vars(args).items() if path}) for word in words]
        except KeyError as missing:
            print(f"Left out: it needs --{missing.args[0]}.")
            return
        if subprocess.run([sys.executable, HERE / name, *arguments]).returncode:
            raise Failure(f"{name} failed")

    return section


SECTIONS: dict[str, Section] = {
    "coreml": _side_by_side("To Core ML", side_by_side.to_coreml),
    "pytorch": _side_by_side("From PyTorch", side_by_side.from_pytorch),
    "formats": _side_by_side("Reading and writing", side_by_side.formats),
    "pipelines": _side_by_side("The other pipelines", side_by_side.pipelines),
    "tools": _side_by_side("Checking, inspecting and the Python API", side_by_side.tools),
    "scaling": lambda bench, args: scaling.graph_sizes(bench, args.dialect, args.graph),
    "routes": lambda bench, args: scaling.routes(bench),
    "weights": lambda bench, args: scaling.weight_sizes(bench),
    "op-suite": _script("op_suite.py", "{corpus}"),
    "training": _script("training.py", "{corpus}/stablehlo/pax_train_step.mlir", "--no-step"),
    "neural-engine": _script("neural_engine.py", "{real}", *REAL_MODELS),
    "xla": _script("run_time.py", "xla"),
    "jit": _script("run_time.py", "jit"),
    "iree": _script("run_time.py", "iree"),
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; all by default")
    add("--real", type=Path, metavar="FOLDER", help="what make_jax_models.py or make_torch_models.py wrote")
    add("--corpus", type=Path, metavar="FOLDER", help="the folder that the tests know as IRT_CORPUS")
    add("--stablehlo-coreml", type=Path, metavar="PYTHON", help="a Python that has stablehlo-coreml")
    add("--coreai-torch", type=Path, metavar="PYTHON", help="a Python that has coreai-torch")
    add("--runs", type=int, default=3, help="the fastest of this many counts; none starts after 10 s")
    add("--cpu-time", action="store_true", help="compare CPU time, not elapsed time, as on a busy machine")
    add("--no-generated", dest="generated", action="store_false", help="compare on the real models alone")
    add("--dialect", nargs="+", choices=scaling.DIALECTS, default=scaling.DIALECTS, help="for `scaling`")
    add("--graph", nargs="+", choices=graphs.GRAPHS, default=graphs.GRAPHS, help="for `scaling`")
    args = parser.parse_args()
    for name in set(args.sections) - SECTIONS.keys():
        parser.error(f"there is no section '{name}'")
    return args


def main() -> int:
    args = _parse()
    # As pip does on installing, and has done for the peers.
    for package in ("irt", "irt.passes", "irt.pipelines", "irt.tools"):
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    status = 0
    for name in args.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), args.runs, args.cpu_time, args.stablehlo_coreml, args.coreai_torch)
            try:
                SECTIONS[name](bench, args)
            except Failure as failure:
                print(f"{name}: {failure}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
