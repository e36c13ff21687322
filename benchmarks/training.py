"""What irt does for training steps: the time of `cleanup` beside iree-opt's, then XLA's times before and after `xla`.

python benchmarks/training.py STEP.mlir... [--runs N] [--no-step]
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from processes import measure
from side_by_side import NATIVE_CLEANUP

import irt
from irt import targets
from irt.mlir.respelling import respell
from irt.rewrite.report import Census
from irt.samples import sample_inputs

STEPS = 50


def compare_cleaners(path: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        respelt, output = Path(folder, "respelt.mlir"), Path(folder, "output.mlir")
        respelt.write_bytes(respell(path.read_bytes())[0])
        native = ("iree-opt", f"--pass-pipeline={NATIVE_CLEANUP}", respelt)
        for command in (native, ("irt-opt", "--pipeline=cleanup", path)):
            seconds = min(measure([*command, "-o", output]).cpu_seconds for _ in range(runs))
            print(f"  {command[0]:28} {Census.of(irt.load(output)).ops.total():7,} ops {seconds:6.2f} s of CPU")


def best_seconds(jobs: Mapping[str, Callable[[], object]], runs: int) -> dict[str, float]:
    """The least CPU time of each job. They take turns, so that a busy machine slows all alike."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(runs):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            best[name] = min(best[name], time.process_time() - start)
    return best


def compare_on_xla(path: Path, runs: int, step: bool) -> None:
    original = irt.load(path)
    unbatched = [str(each) for each in irt.parse_pipeline("xla", irt.Settings()) if each.name != "batch-reductions"]
    pipelines = {"unmodified": [], "xla without batch-reductions": unbatched, "xla": ["xla"]}
    modules = {name: irt.optimize(original, pipeline) for name, pipeline in pipelines.items()}
    compiled: dict[str, targets.Executable] = {}

    def compile(name: str) -> None:
        compiled[name] = targets.load(modules[name])

    compiles, steps = best_seconds({name: partial(compile, name) for name in modules}, runs), {}
    if step:
        inputs = list(sample_inputs(original).values())
        steps = best_seconds({name: each.stage(inputs) for name, each in compiled.items()}, STEPS)
    for name, module in modules.items():
        row = f"  {name:28} {Census.of(module).ops.total():7,} ops {compiles[name]:6.2f} s of CPU to compile"
        print(f"{row} {1000 * steps[name]:7.2f} ms a step" if step else row, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="StableHLO, as text")
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts")
    parser.add_argument("--no-step", action="store_true", help="for a model that is too large to run")
    args = parser.parse_args()
    for file in args.files:
        print(file.name)
        compare_cleaners(file, args.runs)
        compare_on_xla(file, args.runs, not args.no_step)
