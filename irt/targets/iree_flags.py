"""Choosing the flags of `iree-compile`."""

from __future__ import annotations

from collections.abc import Sequence

from irt.dialects import view
from irt.ir import Module, Op, Value
from irt.ops import flops
from irt.shapes import estimate

# Data tiling speeds a product up, in proportion to its flops or else to the weights that it reads. In return, each
# element that is not a weight is repacked in every run.
_LEAST_WORK, _WORK_PER_WEIGHT, _WORK_PER_REPACKED = 10**7, 64, 100
# Not `--iree-opt-data-tiling`, which gives wrong results where it fuses a layout into an op that reads its indices.
_DATA_TILING = ("--iree-global-opt-data-tiling", "--iree-llvmcpu-matmul-tile-bytes=2097152")

STACK_LIMIT = "--iree-llvmcpu-stack-allocation-limit"
_STACK_BYTES = 1 << 16
"""It has to be a power of 2, and to leave room in the 128 KiB that IREE's runtime gives a worker. More would crash."""
LESS_FUSION = "--iree-dispatch-creation-enable-aggressive-fusion=false"
"""A fused kernel keeps the values between its ops on the stack."""
NO_INLINE_CONSTANTS = "--iree-flow-inline-constants-max-byte-length=0"
"""IREE cannot compile a kernel that holds a constant of integers narrower than a byte."""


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
        plain += [f"{STACK_LIMIT}={_STACK_BYTES}"]
    tuning = _tuning(module) if can_be_tried(module, target, given) else []  # It is trusted only once it has been run.
    sets = [plain + tuning, plain] if tuning else [plain]
    return [[*(flag for flag in each if flag.partition("=")[0] not in names), *given] for each in sets]


def can_be_tried(module: Module, target: str, given: Sequence[str]) -> bool:
    """That takes code for this machine. Only the entry point is tried, and a loop might not end on made-up inputs."""
    if target != "llvm-cpu" or any(flag.startswith("--iree-llvmcpu-target-") for flag in given):
        return False
    return sum(function.is_public for function in module.functions) <= 1 and not any(map(_is_loop, module.body.walk()))


def _tuning(module: Module) -> list[str]:
    view(module := module.copy())
    convs = [op for op in module.ops() if op.name == "conv" and op.attrs["groups"] == 1]
    if any(op.attrs["layout"].input[1] != op.result.rank - 1 for op in convs):
        return ["--iree-global-opt-use-im2col-for-convs", *_DATA_TILING]
    products = [op for op in module.ops() if op.name in ("matmul", "einsum", "linear") or _is_pointwise_conv(op)]
    weights = sum(estimate(x.size) for op in products for x in op.operands if _is_stored(x))
    repacked = sum(estimate(x.size) for op in products for x in (*op.operands, op.result) if not _is_stored(x))
    work = max(sum(map(flops, products)), _WORK_PER_WEIGHT * weights)
    return [*_DATA_TILING] if work > max(_LEAST_WORK, _WORK_PER_REPACKED * repacked) else []


def _is_loop(op: Op) -> bool:
    return op.name.rpartition(".")[2] in ("while_loop", "while", "for")


def _is_pointwise_conv(op: Op) -> bool:
    return op.name == "conv" and {op.operands[1].shape[axis] for axis in op.attrs["layout"].kernel[2:]} == {1}


def _is_stored(x: Value) -> bool:
    """Whether IREE can tile `x` once, ahead of all runs."""
    while op := x.producer("cast", "reshape", "transpose"):
        x = op.operands[0]
    return x.is_weight
