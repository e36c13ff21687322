"""Running a module with some of its ops rounded as fp16 would round them."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from irt import ops
from irt.dialects import expand
from irt.dialects.listing import Origin
from irt.fp16.widths import raised_epsilon
from irt.ir import Array, Module, Op, Value, is_float
from irt.ir.halves import convert, round_to_half
from irt.ops.evaluation import at_least_f32
from irt.targets.numpy import Interpreter

FEW_TRIPS = 256

Hook: TypeAlias = Callable[[Op, Sequence[Array], list[Array]], list[Array]]
"""Is given a step with its operands and its results before they are rounded, and returns the results to go on with."""


@dataclass(eq=False)
class Trial:
    """One set of inputs, and the right outputs for it."""

    function: str
    name: str
    """What messages call the inputs."""
    inputs: list[Array]
    is_ordinary: bool
    """Whether the model should expect such inputs. Contrived ones, such as zeros, answer only for gross errors."""
    max_trips: int = FEW_TRIPS
    """Loops are cut short alike in every run of a trial, so that their results can still be compared."""
    outputs: list[Array] = field(default_factory=list)


def origin(step: Op) -> Op | None:
    """The op of the module that a step of its `Runner` stands for."""
    return step.location.op if isinstance(step.location, Origin) else None


class Runner:
    """Runs an expanded copy of a module as it is now, with floats held in at least 32 bits."""

    def __init__(self, module: Module) -> None:
        self.copy = module.copy()
        for original, twin in zip(module.ops(), self.copy.ops()):
            twin.location = Origin(original)
        expand(self.copy)

    def run(
        self,
        trial: Trial,
        hook: Hook,
        narrow: Container[Op | None] = (),
        before_rounding: Callable[[Op, Array], None] | None = None,
    ) -> list[Array]:
        """The ops in `narrow` round their operands and results. `before_rounding` may still take an op out of it."""
        rounded: set[Value] = set()

        def check_and_round(step: Op, values: Sequence[Value], arrays: Sequence[Array]) -> list[Array]:
            arrays = list(arrays)
            for position, x in enumerate(values):
                if is_float(x) and x not in rounded and origin(step) in narrow:
                    array = convert(arrays[position], at_least_f32(x.dtype))
                    if before_rounding and not x.is_weight:
                        before_rounding(step, array)
                    is_half = arrays[position].dtype == np.float16
                    arrays[position] = array if is_half or origin(step) not in narrow else round_to_half(array)
            return arrays

        def evaluate(step: Op, arrays: Sequence[Array]) -> list[Array]:
            if step.name == "constant":
                return ops.evaluate(step, arrays)
            is_copy = step.traits.movement  # It commutes with rounding, and may read only a little of its operand.
            arrays = arrays if is_copy else check_and_round(step, step.operands, arrays)
            as_run = step
            if step.traits.normalises and origin(step) in narrow and (epsilon := raised_epsilon(step)):
                as_run = ops.rebuild(step, **epsilon).op or step
            results = hook(step, arrays, ops.evaluate(as_run, arrays, at_least_f32))
            rounded.difference_update(step.results)
            if not (is_copy and all(x in rounded for x in step.operands if is_float(x))):
                results = check_and_round(step, step.results, results)
            if origin(step) in narrow:
                rounded.update(step.results)
            return results

        with np.errstate(all="ignore"):
            interpreter = Interpreter(self.copy.function(trial.function), evaluate=evaluate, max_trips=trial.max_trips)
            return list(interpreter.stage(list(trial.inputs))())


def sketch(array: Array, size: int) -> Array:
    """About `size` elements from all over `array`, the same ones for each array of its shape."""
    if array.size <= size:
        return np.array(array).reshape(-1)
    positions = np.arange(size) * 2654435761 % array.size  # A prime, so that no axis is in step with it.
    return array[np.unravel_index(positions, array.shape)]
