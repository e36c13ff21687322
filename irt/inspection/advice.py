"""Which flags of irt-opt remove an obstacle from a model. Each candidate is tried on a copy, and none is guessed."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from irt.analysis.chips import Chip
from irt.ane import placement
from irt.ane.placement import ABOUT_WIDTH, Obstacle
from irt.errors import Error
from irt.ir import F16, Function, Module, Op, TensorType, is_float
from irt.manager import PassManager
from irt.settings import Settings

Prediction = dict[Op, Obstacle | None]

_SHAPE, _RANGE = "--input-shape", "--assume-range"
_CANDIDATES = {
    "control-flow": ["--unroll-loops"],
    "size-arithmetic": [_SHAPE, "--fold-constants"],
    "no-form": ["--unroll-recurrent"],
    "arg-reduction": ["--gathered-maximum"],
    "gather-indices": ["--gathered-maximum", "--int16-gather", f"--int16-gather {_RANGE}"],
    "dynamic-shape": [_SHAPE],
    "integer": [
        *("--gathered-maximum", "--float-masks"),
        *(f"{flag} {_RANGE}" for flag in ("--fold-ranges", "--int16-gather", "--float-masks")),
    ],
    "wide-float": ["--fp16-interface", "--to-fp16"],
    "boolean": ["--float-masks"],
    "rank": ["--split-oversized"],
    "axis-size": ["--split-oversized", "--split-long-axes"],
    "convolution": ["--fit-windows"],
    "pooling": ["--fit-windows"],
    "fp32-program": ["--to-fp16"],
}
"""For each rule of placement, with those that ask least of the user first."""


def with_advice(
    predicted: Prediction, source: Function, placed: Callable[[Module], Function], chip: Chip, settings: Settings
) -> Prediction:
    """`predicted`, with a `fix` for each obstacle that flags were found to remove.

    They are tried on the module of `source`. `placed` gives the function in MIL that stands for it.
    """
    has_fp16 = any(is_float(x) and x.dtype is F16 for op in predicted for x in (*op.operands, *op.results))
    # Only beside fp16 ops may an op be wide because of what runs have shown.
    settings = replace(settings, chip=chip.name, measure=settings.measure and has_fp16)

    @functools.cache
    def after(flags: str) -> Function | None:
        try:
            result = _optimised(source, flags.split(), settings)
            return placed(result) if result else None
        except Error:
            return None

    @functools.cache
    def tally(flags: str, ignored: tuple[str, ...]) -> Counter[object]:
        function = after(flags) if flags else Function.around(next(iter(predicted)))
        return _tally(placement.predict(function, chip, ignored)) if function else tally("", ignored)

    def helps(flags: str, op: Op, obstacle: Obstacle) -> bool:
        if flags == _SHAPE:
            return any(isinstance(x.type, TensorType) and not x.type.is_static for x in source.inputs)
        if flags == "--fp16-interface" and not (has_fp16 and op.name == "mil.cast"):
            return False
        # In an fp32 model, any other flag can only clear the way for `--to-fp16`.
        ignored = () if obstacle.rule in ABOUT_WIDTH else ABOUT_WIDTH
        return all(tally(flags, ignored)[kind] < tally("", ignored)[kind] for kind in _kinds(op, obstacle))

    def advised(op: Op, obstacle: Obstacle) -> Obstacle:
        candidates = _CANDIDATES.get(obstacle.rule, ())
        return obstacle._replace(fix=next((flags for flags in candidates if helps(flags, op, obstacle)), None))

    return {op: obstacle and advised(op, obstacle) for op, obstacle in predicted.items()}


def _kinds(op: Op, obstacle: Obstacle) -> list[object]:
    """Both must get fewer: an op that only changes its reason, as from int32 to int16 indices, is no better off."""
    return [op.name, (op.name, obstacle.reason)]


def _tally(predicted: Prediction) -> Counter[object]:
    return Counter(kind for op, obstacle in predicted.items() if obstacle for kind in _kinds(op, obstacle))


def _optimised(source: Function, flags: list[str], settings: Settings) -> Module | None:
    """None if the flags change nothing. The range that is assumed is the narrowest that a user could give."""
    module = source.module.copy()
    if _RANGE in flags:
        module.entry = source.name
        inputs = zip(source.input_names, source.inputs)
        ranges = {name: (0, 1) for name, x in inputs if isinstance(x.type, TensorType) and x.dtype.is_integer}
        if not ranges:
            return None
        settings = replace(settings, assume_range=ranges)
    manager = PassManager(module, settings)
    manager.apply(",".join(flag.removeprefix("--") for flag in flags if flag != _RANGE))
    # Sizes are folded as the model is read, which counts as no rewrite.
    return manager.module if manager.report.rewrites or flags == ["--fold-constants"] else None
