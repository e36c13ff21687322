"""Choosing the flags of `iree-compile`."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.analysis.cost import flops
from irt.dialects import view
from irt.ir import Module

_LARGE = 1 << 19
"""A matrix of so many elements outgrows a core's cache, so the order in which it is stored matters."""
# Not `--iree-opt-data-tiling`, which gives wrong results where it fuses a layout into an op that reads its indices.
_DATA_TILING = ("--iree-global-opt-data-tiling", "--iree-llvmcpu-matmul-tile-bytes=2097152")


def flag_sets(module: Module, target: str, given: Sequence[str]) -> list[list[str]]:
    """The flags to compile `module` with, fastest first. Those `given` replace any of the same name."""
    names = {flag.partition("=")[0] for flag in given}
    plain = ["--iree-opt-level=O3", "--iree-input-demote-f64-to-f32=false"]
    if target in ("llvm-cpu", "vmvx"):
        plain += ["--iree-hal-target-device=local", f"--iree-hal-local-target-device-backends={target}"]
    else:
        plain += [f"--iree-hal-target-device={target}"]
    if target == "llvm-cpu":
        elsewhere = names & {"--iree-llvmcpu-target-triple", "--iree-llvmcpu-target-cpu-features"}
        plain += [f"--iree-llvmcpu-target-cpu={'generic' if elsewhere else 'host'}"]
        plain += ["--iree-llvmcpu-stack-allocation-limit=1048576"]
    tuning = _tuning(module) if target == "llvm-cpu" else []
    sets = [plain + tuning, plain] if tuning else [plain]
    return [[*(flag for flag in each if flag.partition("=")[0] not in names), *given] for each in sets]


def _tuning(module: Module) -> list[str]:
    view(module := module.copy())
    products = [op for op in module.ops() if op.name in ("matmul", "einsum", "linear")]
    convs = [op for op in module.ops() if op.name == "conv" and op.attrs["groups"] == 1]
    if any(op.attrs["layout"].input != ops.Layout.channels_last(op.result.rank).input for op in convs):
        return ["--iree-global-opt-use-im2col-for-convs", *_DATA_TILING]
    large = [op for op in products if max(x.size for x in op.operands) >= _LARGE]
    return [*_DATA_TILING] if 10 * sum(map(flops, large)) > sum(map(flops, products + convs)) else []
