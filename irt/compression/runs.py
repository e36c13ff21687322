"""Running a module on many samples side by side, so that only one layer's weights and inputs are held at a time."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from irt import ops
from irt.errors import InputError
from irt.fp16.runs import FEW_TRIPS, Runner, origin
from irt.ir import Array, Function, Module, Op, TensorType
from irt.ir.halves import convert
from irt.ops.evaluation import at_least_f32
from irt.shapes import Assignment, estimate, fixed
from irt.targets.numpy import Interpreter, run_seconds

_USUAL_TRIPS = 32


class Call(NamedTuple):
    """A function's name, and its inputs."""

    function: str
    inputs: Sequence[Array]
    name: str
    """What messages call the inputs."""
    is_held_out: bool = False
    """Whether it is kept from calibration, to measure the result on."""
    is_judged: bool = True
    """Whether its outputs are those that a user looks at."""


def judged(calls: Sequence[Call]) -> list[Call]:
    """Those on which the result is measured."""
    return [call for call in calls if call.is_held_out and call.is_judged]


@contextmanager
def running_on(name: str) -> Iterator[None]:
    """Blames the inputs of that name for an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"the model cannot run on it: {error}", name) from None


Observer: TypeAlias = Callable[[Call, Op, Sequence[Array]], None]
"""Is shown each product of the module with its operands."""
StandIns: TypeAlias = Mapping[Op, Callable[[], Array]]
"""What some of the module's constants are to hold instead."""


def sizes_for(function: Function, arrays: Mapping[str, Array]) -> Assignment:
    """The symbolic sizes of `function`, as far as the `arrays` for its inputs tell them."""
    sizes = Assignment()
    for name, x in zip(function.input_names, function.inputs):
        if name in arrays and isinstance(x.type, TensorType):
            sizes.learn(x.shape, arrays[name].shape)
    return sizes


def seconds_at(function: Function, sizes: Assignment) -> float:
    """A guess at the time of one run, which is taken to grow as the inputs do."""
    flexible = [x.size for x in function.inputs if isinstance(x.type, TensorType) and not x.type.is_static]
    growth = max((estimate(sizes.resolve(size)) / (estimate(size) or 1) for size in flexible), default=1)
    once, each_trip = run_seconds(function)
    return (once + _USUAL_TRIPS * each_trip) * (growth or 1)


class Model:
    """A module as it is now, ready to run with floats held in at least 32 bits."""

    def __init__(self, module: Module) -> None:
        self.expanded = Runner(module).copy
        self.places_of_op: dict[Op | None, dict[str, int]] = {}
        """For an op of the module, where the last step that runs it stands in the body of each function."""
        self.place_of_step: dict[Op, int] = {}
        """For an op in the body of a function of `expanded`, where it stands."""
        for function in self.expanded.functions:
            for place, outer in enumerate(function.body):
                self.place_of_step[outer] = place
                for step in outer.walk():
                    self.places_of_op.setdefault(origin(step), {})[function.name] = place

    def function(self, name: str) -> Function:
        return self.expanded.function(name)

    def output_names(self, name: str) -> list[str]:
        return Interpreter(self.function(name)).output_names

    def outputs(self, calls: Sequence[Call], stand_ins: StandIns | None = None) -> Iterator[list[Array]]:
        with Lockstep(self, calls, stand_ins=stand_ins) as runs:
            yield from runs.finish(calls)


class Lockstep:
    """Runs that can be taken up to any op. Each stretch reads its weights once, for all of them."""

    def __init__(
        self, model: Model, calls: Sequence[Call], observe: Observer | None = None, stand_ins: StandIns | None = None
    ) -> None:
        self._model, self._observe, self._stand_ins = model, observe, stand_ins or {}
        self._weights: dict[Op, Array] = {}
        self._interpreters = {
            name: Interpreter(model.function(name), evaluate=self._evaluate, max_trips=FEW_TRIPS)
            for name in {call.function for call in calls}
        }
        self._runs = {id(call): _Run(call, self._interpreters[call.function], model.place_of_step) for call in calls}
        self._current: Call | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._end(list(self._runs))
        self._weights.clear()  # The interpreters refer back to this object, so only the garbage collector frees it.

    def _end(self, keys: Iterable[int]) -> None:
        with ExitStack() as stack:
            for key in keys:
                stack.callback(self._runs.pop(key).close)

    def pass_over(self, passed: Iterable[Op]) -> None:
        """Take each run to just after the last of the ops `passed` in its function."""
        stops: dict[str, int] = {}
        for op in passed:
            for name, place in self._model.places_of_op.get(op, {}).items():
                stops[name] = max(stops.get(name, 0), place)
        self._advance(stops)

    def finish(self, calls: Sequence[Call]) -> Iterator[list[Array]]:
        """The outputs of `calls`. The other runs end where they are."""
        self._end(self._runs.keys() - set(map(id, calls)))
        for name in dict.fromkeys(call.function for call in calls):
            body = self._model.function(name).body
            # Up to the last product but one: what follows may be too large to hold for all runs.
            for step in [step for step in body if step.traits.contraction][:-1]:
                self._advance({name: self._model.place_of_step[step]})
        self._weights.clear()
        for call in calls:
            self._current = call
            yield self._runs[id(call)].to_the_end()
            self._end([id(call)])

    def _advance(self, stops: Mapping[str, int]) -> None:
        self._weights.clear()
        for run in self._runs.values():
            self._current = run.call
            run.advance(stops.get(run.call.function, -1))

    def _evaluate(self, step: Op, arrays: Sequence[Array]) -> list[Array]:
        if step.name == "constant":
            if step not in self._weights:
                self._weights[step] = self._weight(step)
            return [self._weights[step]]
        if self._observe and self._current and step.traits.contraction and (op := origin(step)):
            self._observe(self._current, op, arrays)
        return ops.evaluate(step, arrays, at_least_f32)

    def _weight(self, step: Op) -> Array:
        op, x = origin(step), step.result
        stand_in = self._stand_ins.get(op) if op else None
        array = stand_in().reshape(fixed(x.shape)) if stand_in else ops.evaluate(step, [])[0]
        is_read_whole = any(not user.traits.movement for user in x.users)
        return convert(array, at_least_f32(x.dtype)) if is_read_whole else array


class _Run:
    def __init__(self, call: Call, interpreter: Interpreter, places: Mapping[Op, int]) -> None:
        self.call, self._places, self._place = call, places, -1.0
        self._steps = interpreter.stepwise(call.inputs)
        self._context = contextvars.copy_context()  # Each run has its own symbolic sizes.
        self._outputs: list[Array] = []

    def advance(self, stop: float) -> None:
        try:
            with np.errstate(all="ignore"), running_on(self.call.name):
                while self._place < stop:
                    self._place = self._places[self._context.run(next, self._steps)]
        except StopIteration as end:
            self._place, self._outputs = np.inf, end.value

    def to_the_end(self) -> list[Array]:
        self.advance(np.inf)
        return self._outputs

    def close(self) -> None:
        self._context.run(self._steps.close)
