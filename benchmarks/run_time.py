"""Time models on XLA or IREE, unmodified and after irt's pipeline for that backend, and check what each computes.

taskset -c 0 python benchmarks/run_time.py xla|iree [NAME ...] [options]
"""

import argparse
import hashlib
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import irt
from irt import formats, targets
from irt.targets import Executable, iree
from irt.targets.iree_flags import flag_sets

TOLERANCE = 1e-4
ROUNDS, SECONDS = 4, 0.15
CPU = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
CPU += ["--iree-input-type=stablehlo", "--iree-llvmcpu-stack-allocation-limit=1048576"]
O3 = [*CPU, "--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
RIVALS = {
    "O3": O3,
    "global tiling": [*O3, "--iree-global-opt-data-tiling"],
    "dispatch tiling": [*O3, "--iree-opt-data-tiling"],
}
FOR_NCHW = {
    f"{name}, im2col": [*flags, "--iree-global-opt-use-im2col-for-convs"]
    for name, flags in RIVALS.items()
    if name != "O3"
}

Case = tuple[str, bytes, dict[str, np.ndarray]]


def cases(names: list[str], folder: Path | None) -> Iterator[Case]:
    if folder:
        for name in names or sorted(path.stem for path in folder.glob("*.mlirbc")):
            yield name, (folder / f"{name}.mlirbc").read_bytes(), dict(np.load(folder / f"{name}.npz"))
        return
    import jax
    from workloads import WORKLOADS

    jax.config.update("jax_traceback_in_locations_limit", 0)  # So that the bytes, which key the cache, hold no line.
    for name in names or WORKLOADS:
        model, arrays = WORKLOADS[name]()
        code = jax.export.export(jax.jit(model))(*arrays).mlir_module_serialized
        yield name, bytes(code), {f"arg{index}": array for index, array in enumerate(arrays)}


def cached(cache: Path, code: bytes, flags: list[str], compile: Callable[[], bytes]) -> Executable:
    path = cache / f"{hashlib.sha1(code).hexdigest()}-{hashlib.sha1(str(flags).encode()).hexdigest()}.vmfb"
    if not path.exists():
        path.write_bytes(compile())
    return iree.load(path)


def on_iree(code: bytes, module: irt.Module, cache: Path) -> dict[str, Executable]:
    """irt's module with irt's flags, and the unmodified one with each set of flags that compiles it."""
    from iree.compiler import CompilerToolError, compile_str

    chosen = flag_sets(module, "llvm-cpu", ())[0]
    found = {"irt": cached(cache, formats.dumps(module, "mlirbc"), chosen, partial(iree.compile, module))}
    nchw = "--iree-global-opt-use-im2col-for-convs" in flag_sets(irt.loads(code), "llvm-cpu", ())[0]
    for name, flags in ({"default": CPU} | RIVALS | (FOR_NCHW if nchw else {})).items():
        try:
            found[name] = cached(cache, code, flags, partial(compile_str, code, extra_args=flags))
        except CompilerToolError:
            print(f"{name}: IREE cannot compile it", file=sys.stderr)
    return found


def error(executable: Executable, inputs: dict[str, np.ndarray], expected: list[np.ndarray]) -> float:
    """The greatest relative L2 error of any output."""
    pairs = zip(executable(inputs).values(), expected, strict=True)
    return float(np.max([np.linalg.norm(actual - right) / np.linalg.norm(right) for actual, right in pairs]))


def milliseconds(executable: Executable, inputs: dict[str, np.ndarray], cpu_time: bool) -> float:
    """The shortest of several runs, or their mean CPU time, which other processes disturb less."""
    call, times = executable.stage(list(inputs.values())), []
    call()
    start = time.process_time()
    while time.process_time() - start < SECONDS:
        times.append(timeit.timeit(call, number=1))
    return 1e3 * ((time.process_time() - start) / len(times) if cpu_time else min(times))


def measure(case: Case, arguments: argparse.Namespace) -> tuple[float, float, list[str]]:
    """The gain over the fastest rival that is right, irt's error, and the cells of a row."""
    name, code, inputs = case
    original = targets.load(irt.loads(code), "xla")
    module = irt.optimize(irt.loads(code), arguments.backend, assume_finite=arguments.assume_finite)
    if arguments.backend == "xla":
        executables = {"irt": targets.load(module, "xla"), "default": original}
    else:
        executables = on_iree(code, module, arguments.cache)
    expected = list(original(inputs).values())
    errors = {label: error(each, inputs, expected) for label, each in executables.items()}
    times = dict.fromkeys(executables, np.inf)
    for label, each in [*executables.items()] * ROUNDS:  # In turns, so that a busy moment falls on all alike.
        times[label] = min(times[label], milliseconds(each, inputs, arguments.cpu_time))
    best = min((label for label in times if label != "irt" and errors[label] <= TOLERANCE), key=times.__getitem__)
    gain, default = times[best] / times["irt"], times.get("default", np.nan)
    cells = [f"`{name}`", f"{default:.1f}", f"{times['irt']:.1f}", f"{default / times['irt']:.2f}"]
    if arguments.backend == "iree":
        cells += [f"{times[best]:.1f} ({best})", f"{gain:.2f}"]
    return gain, errors["irt"], [*cells, f"{errors['irt']:.0e}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("backend", choices=("xla", "iree"))
    parser.add_argument("names", nargs="*", help="the models to time; all by default")
    parser.add_argument("--folder", type=Path, help="time its NAME.mlirbc on NAME.npz, and not the built-in models")
    parser.add_argument("--cache", type=Path, help="a folder that keeps what IREE compiled for the next run")
    parser.add_argument("--cpu-time", action="store_true", help="for one core of a busy machine")
    parser.add_argument("--assume-finite", action="store_true")
    arguments = parser.parse_intermixed_args()
    heads = [
        "Model",
        "Default, ms",
        "irt, ms",
        "Gain",
        *["Best flags, ms", "Gain"] * (arguments.backend == "iree"),
        "Error",
    ]
    print("|", " | ".join(heads), "|\n|" + "---|" * len(heads))
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        arguments.cache = arguments.cache or Path(scratch)
        arguments.cache.mkdir(parents=True, exist_ok=True)
        for case in cases(arguments.names, arguments.folder):
            rows.append(measure(case, arguments))
            print("|", " | ".join(rows[-1][2]), "|", flush=True)
    print(f"\nGeometric mean of the last gain: {statistics.geometric_mean(row[0] for row in rows):.2f}")
    return int(not all(row[1] <= TOLERANCE for row in rows))


if __name__ == "__main__":
    sys.exit(main())
