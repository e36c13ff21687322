"""Time PyTorch's exports through the pipelines `xla` and `iree`, beside PyTorch eager and ONNX Runtime.

    taskset -c 0 python benchmarks/torch_run_time.py FOLDER [NAME ...] [--runners eager onnxruntime xla iree]

FOLDER is what `make_torch_models.py` wrote. This needs torch, onnxruntime and onnxscript beside irt.
"""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from bench import row, table
from timing import relative_error, time_in_turns

import irt
from irt import targets

TOLERANCE = 1e-4
THREADS = len(os.sched_getaffinity(0))
Inputs = dict[str, np.ndarray]
Call = Callable[[], Sequence[object]]


def eager(path: Path, inputs: Inputs) -> Call:
    import torch

    torch.set_num_threads(THREADS)
    model, tensors = torch.export.load(path).module(), [*map(torch.from_numpy, inputs.values())]
    return torch.inference_mode()(lambda: [model(*tensors)])


def onnxruntime(path: Path, inputs: Inputs) -> Call:
    """The ONNX file stays beside the export for the next run."""
    import onnxruntime
    import torch

    if not (converted := path.with_suffix(".onnx")).exists():
        torch.onnx.export(torch.export.load(path), f=converted, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(converted, options)
    feed = {each.name: array for each, array in zip(session.get_inputs(), inputs.values())}
    return lambda: session.run(None, feed)


def through(backend: str) -> Callable[[Path, Inputs], Call]:
    def load(path: Path, inputs: Inputs) -> Call:
        module = irt.optimize(path, backend, input_shapes={name: array.shape for name, array in inputs.items()})
        executable = targets.load(module, backend)
        call = executable.stage(list(inputs.values()))
        return lambda: executable.fetch(call())

    return load


RUNNERS = {"eager": eager, "onnxruntime": onnxruntime, "xla": through("xla"), "iree": through("iree")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the models to time; all by default")
    parser.add_argument("--runners", nargs="+", choices=RUNNERS, default=list(RUNNERS))
    parser.add_argument("--cpu-time", action="store_true", help="for one core of a busy machine")
    args = parser.parse_args()
    table("Milliseconds for one run", "Model", *args.runners, "Greatest error")
    errors = []
    for name in args.names or sorted(path.stem for path in args.folder.glob("*.pt2")):
        inputs = dict(np.load(args.folder / f"{name}.npz"))
        expected = inputs.pop("expected")
        calls = {runner: RUNNERS[runner](args.folder / f"{name}.pt2", inputs) for runner in args.runners}
        errors.append(max(relative_error(call()[:1], [expected]) for call in calls.values()))
        row(name, *(f"{each:.1f}" for each in time_in_turns(calls, args.cpu_time).values()), f"{errors[-1]:.0e}")
    return int(not all(error <= TOLERANCE for error in errors))


if __name__ == "__main__":
    sys.exit(main())
