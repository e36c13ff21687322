"""Time JAX models with and without irt, and check what each computes.

    taskset -c 0 python benchmarks/run_time.py xla|jit|iree [NAME ...] [options]

`xla` and `iree` run that pipeline on what `jax.export` gives. `jit` compares `irt.jit` with `jax.jit`.
"""

import argparse
import hashlib
import multiprocessing
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from bench import row, table
from timing import relative_error, time_in_turns
from workloads import WORKLOADS

import irt
from irt import formats, targets
from irt.targets import iree
from irt.targets.iree_flags import flag_sets

TOLERANCE = 1e-4
CPU = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
CPU += ["--iree-input-type=stablehlo", "--iree-llvmcpu-stack-allocation-limit=1048576"]
O3 = [*CPU, "--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
IREE_FLAGS = {
    "default": [*CPU, "--iree-llvmcpu-target-cpu=generic"],
    "O3": O3,
    "global tiling": [*O3, "--iree-global-opt-data-tiling"],
    "dispatch tiling": [*O3, "--iree-opt-data-tiling"],
}

Model = Callable[..., object]


class Staged(NamedTuple):
    """A model with its inputs in place."""

    call: Callable[[], Any]
    fetch: Callable[[Any], Iterable[object]]
    """Gives the arrays of what `call` returned."""


def staged(executable: targets.Executable, inputs: list[np.ndarray]) -> Staged:
    return Staged(executable.stage(inputs), executable.fetch)


Calls = dict[str, Staged]
"""Ways to run one model on its inputs. They include "irt" and "default"."""


def exported(model: Model, inputs: list[np.ndarray]) -> bytes:
    return bytes(jax.export.export(jax.jit(model))(*inputs).mlir_module_serialized)


def on_xla(model: Model, inputs: list[np.ndarray], args: argparse.Namespace) -> Calls:
    original = irt.loads(exported(model, inputs))
    modules = {"default": original, "irt": irt.optimize(original, "xla", assume_finite=args.assume_finite)}
    return {label: staged(targets.load(module, "xla"), inputs) for label, module in modules.items()}


def jitted(model: Model, inputs: list[np.ndarray], args: argparse.Namespace) -> Calls:
    def call(function: Model) -> object:
        return jax.block_until_ready(function(*on_device))

    on_device = jax.device_put(inputs)
    functions = {"default": jax.jit(model), "irt": irt.jit(model, assume_finite=args.assume_finite)}
    return {label: Staged(partial(call, function), jax.tree.leaves) for label, function in functions.items()}


def on_iree(model: Model, inputs: list[np.ndarray], args: argparse.Namespace) -> Calls:
    """irt's module with irt's flags, and the unmodified one with each set of flags that compiles it."""
    from iree.compiler import CompilerToolError, compile_str

    def cached(code: bytes, flags: list[str], compile: Callable[[], bytes]) -> Staged:
        path = args.cache / f"{hashlib.sha1(code + str(flags).encode()).hexdigest()}.vmfb"
        if not path.exists():
            path.write_bytes(compile())
        return staged(iree.load(path), inputs)

    code = exported(model, inputs)
    module = irt.optimize(irt.loads(code), "iree", assume_finite=args.assume_finite)
    chosen = flag_sets(module, "llvm-cpu", ())[0]
    calls = {"irt": cached(formats.dumps(module, "mlirbc"), chosen, partial(iree.compile, module))}
    for label, flags in IREE_FLAGS.items():
        try:
            calls[label] = cached(code, flags, partial(compile_str, code, extra_args=flags))
        except CompilerToolError:
            print(f"IREE cannot compile it with the flags '{label}'", file=sys.stderr)
    return calls


ROUTES = {"xla": on_xla, "jit": jitted, "iree": on_iree}


def measure(name: str, args: argparse.Namespace) -> tuple[dict[str, float], float]:
    """The milliseconds of irt and of each rival that is right, and irt's error."""
    jax.config.update("jax_traceback_in_locations_limit", 0)  # So that the bytes, which key the cache, hold no line.
    model, make_inputs = WORKLOADS[name]
    inputs = make_inputs()
    expected = jax.tree.leaves(jax.jit(model)(*inputs))
    calls = ROUTES[args.route](model, inputs, args)
    errors = {label: relative_error(fetch(call()), expected) for label, (call, fetch) in calls.items()}
    timed = {label: call for label, (call, _) in calls.items() if label == "irt" or errors[label] <= TOLERANCE}
    return time_in_turns(timed, args.cpu_time), errors["irt"]


def report(args: argparse.Namespace) -> bool:
    """Print the table, and return whether every result of irt's was right."""
    has_rivals = args.route == "iree"
    rival_columns = ["Best flags, ms", "Gain"] if has_rivals else []
    table(f"Run time: {args.route}", "Model", "Unmodified, ms", "irt, ms", "Gain", *rival_columns, "Error")
    gains, gains_on_best, errors = [], [], []
    for name in args.names or WORKLOADS:
        # What an earlier model left in the allocator decides whether large outputs take page faults.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            times, error = fresh_process.submit(measure, name, args).result()
        ours, default, best = times.pop("irt"), times.get("default", np.nan), min(times, key=times.__getitem__)
        gains.append(default / ours)
        gains_on_best.append(times[best] / ours)
        errors.append(error)
        rival = [f"{times[best]:.1f} ({best})", f"{gains_on_best[-1]:.2f}"] if has_rivals else []
        row(f"`{name}`", f"{default:.1f}", f"{ours:.1f}", f"{gains[-1]:.2f}", *rival, f"{error:.0e}")
    rival = ["", f"{statistics.geometric_mean(gains_on_best):.2f}"] if has_rivals else []
    row("Geometric mean", "", "", f"{statistics.geometric_mean(gains):.2f}", *rival, "")
    return all(error <= TOLERANCE for error in errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("route", choices=ROUTES)
    parser.add_argument("names", nargs="*", help=f"{', '.join(WORKLOADS)}; all by default")
    parser.add_argument("--cache", type=Path, help="a folder that keeps what IREE compiled for the next run")
    parser.add_argument("--cpu-time", action="store_true", help="for one core of a busy machine")
    parser.add_argument("--assume-finite", action="store_true")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        args.cache = args.cache or Path(scratch)
        args.cache.mkdir(parents=True, exist_ok=True)
        return 0 if report(args) else 1


if __name__ == "__main__":
    sys.exit(main())
