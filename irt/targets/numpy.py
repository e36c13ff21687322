"""The reference: a module's expanded form, interpreted op by op."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias

import numpy as np

from irt import ops
from irt.dialects import expanded, unsupported, why_not_expanded
from irt.errors import Error, InputError
from irt.ir import Array, Block, DType, Function, Module, Op, StateType, TensorType, Value
from irt.ops.evaluation import follow_control_flow, learn_sizes, sizes_of_run
from irt.shapes import Assignment, estimate
from irt.targets.executable import Executable
from irt.targets.loop_shortcuts import LoopShortcuts
from irt.targets.running import Backend

Evaluate: TypeAlias = Callable[[Op, Sequence[Array]], list[Array]]
"""Gives the results of a pure op from its operands."""
Observer: TypeAlias = Callable[[Op, Sequence[Array], Sequence[Array]], None]
"""Is shown a pure op with its operands and results."""
Steps: TypeAlias = Generator[Op, None, list[Array]]
"""Gives each op once it has run, and returns the results."""


def widest(dtype: DType) -> np.dtype[Any]:
    """The precision in which every float has 64 bits."""
    return {"float": np.dtype(np.float64), "complex": np.dtype(np.complex128)}.get(dtype.kind, dtype.numpy)


def evaluate_wide(op: Op, arrays: Sequence[Array]) -> list[Array]:
    # A constant is exact as it is, and its user may need only a few rows of it.
    exact = op.name == "constant" or op.traits.movement
    if exact and not any(array.dtype in (np.float64, np.complex128) for array in arrays):
        return ops.evaluate(op, arrays)
    if op.traits.movement:
        arrays = [array.astype(widest(value.dtype), copy=False) for array, value in zip(arrays, op.operands)]
    return ops.evaluate(op, arrays, widest)


class Interpreter(Executable):
    """Runs an expanded function with IEEE arithmetic, rounding each result to its type as the graph is written.

    With `wide`, no float is rounded to less than 64 bits. `observe` is shown each op as it runs, and `evaluate` takes
    the place of the arithmetic. A fused op that `decomposes` picks is run step by step. Each loop ends after
    `max_trips` turns, and it is an error if all together take over `most_turns`. With `shortcuts`, which is the default
    where nothing watches, a loop skips the work that `LoopShortcuts` can save. The function is read, not copied.
    """

    def __init__(
        self,
        function: Function,
        *,
        wide: bool = False,
        observe: Observer | None = None,
        evaluate: Evaluate | None = None,
        decomposes: Callable[[Op], bool] | None = None,
        max_trips: float = math.inf,
        most_turns: float = math.inf,
        shortcuts: bool | None = None,
    ) -> None:
        super().__init__(function)
        step: Evaluate = evaluate or (evaluate_wide if wide else ops.evaluate)
        self._step = functools.partial(_observed, step, observe) if observe else step
        self._decomposes, self._max_trips, self._most_turns = decomposes, max_trips, most_turns
        self._takes_shortcuts = not (observe or evaluate) if shortcuts is None else shortcuts
        self.turns = 0
        """How often the latest run entered a region."""
        self._last_uses: dict[Block, dict[Op, list[Value]]] = {}
        refused = {op: why_not_expanded(op) for op in function.body.walk(opaque=False) if not _can_run(op)}
        if refused:
            raise unsupported("cannot run on NumPy", refused)

    @property
    def output_names(self) -> list[str]:
        """A state that expansion could not turn into an input and an output gives one more output here."""
        named = zip(self.function.input_names, self.function.inputs)
        states = [f"{name}_next" for name, value in named if isinstance(value.type, StateType)]
        return self.function.output_names + states

    def stage(self, arrays: list[Array]) -> Callable[[], Sequence[Array]]:
        return lambda: _finished(self.stepwise(arrays))

    def stepwise(self, arrays: Sequence[Array]) -> Steps:
        """A run that pauses after each op of the body. Runs side by side need a `contextvars.Context` each."""
        self.turns = 0
        inputs = zip(self.function.inputs, arrays)
        cells = {value: _cell(array) for value, array in inputs if isinstance(value.type, StateType)}
        held = [cells.get(value, array) for value, array in zip(self.function.inputs, arrays)]
        outputs = yield from self._steps({}, self.function.body, held, self._step)
        return outputs + [cell[0] for cell in cells.values()]

    def _run(
        self, known: dict[Value, Array], block: Block, arguments: Sequence[Array], step: Evaluate | None = None
    ) -> list[Array]:
        return _finished(self._steps(known, block, arguments, step or self._step))

    def _steps(self, known: dict[Value, Array], block: Block, arguments: Sequence[Array], step: Evaluate) -> Steps:
        last_uses = self._last_uses.get(block) or self._last_uses.setdefault(block, _last_uses(block))
        known.update(zip(block.arguments, arguments))

        def read(value: Value) -> Array:
            # A constant is read where it is used, so that only one weight is in memory at a time.
            return known[value] if value in known else _attributed(step, value.op, [])[0]  # type: ignore[arg-type]

        with sizes_of_run(block.arguments, arguments) as sizes:
            for op, dead in last_uses.items():
                arrays = [read(operand) for operand in op.operands]
                if self._decomposes and self._decomposes(op) and ops.DEFINITIONS[op.name].kernel is None:
                    arrays = self._run({}, ops.decomposition_block(op), arrays)
                elif op.traits.pure:
                    arrays = _attributed(step, op, arrays)
                else:
                    arrays = self._take_effect(op, arrays, known, sizes)
                    learn_sizes(sizes, op.results, arrays)
                known.update(zip(op.results, arrays))
                for value in dead:
                    del known[value]
                yield op
        return [read(value) for value in block.results]

    def _enter(self, known: dict[Value, Array], step: Evaluate, region: Block, arrays: Sequence[Array]) -> list[Array]:
        self.turns += 1
        if self.turns > self._most_turns:
            raise InputError("a loop does not end")
        return self._run(known, region, arrays, step)

    def _take_effect(self, op: Op, arrays: list[Array], known: dict[Value, Array], sizes: Assignment) -> list[Array]:
        if op.regions:
            step = LoopShortcuts(op, self._step) if self._takes_shortcuts and op.name == "while_loop" else self._step
            return follow_control_flow(op, arrays, functools.partial(self._enter, known, step), self._max_trips)
        if op.name == "read_state":
            return [arrays[0][0]]
        if op.name == "write_state":
            arrays[0][0] = arrays[1]
        elif op.name == "bind_size":
            sizes.learn([op.attrs["size"]], [int(arrays[0])])
        return arrays


def can_interpret(function: Function) -> bool:
    return all(map(_can_run, function.body.walk(opaque=False)))


def run_seconds(function: Function) -> tuple[float, float]:
    """Guesses at the time of a run outside its loops, and of one trip of each. The clock would make results vary."""
    outside, inside = 1e-4, 0.0
    for op in function.body.walk():
        elements = sum(estimate(x.size) for x in op.results if isinstance(x.type, TensorType))
        seconds = 3e-5 + 1e-9 * elements + 2e-11 * ops.flops(op)
        if op.block is function.body:
            outside += seconds
        else:
            inside += seconds
    return outside, inside


def _finished(steps: Steps) -> list[Array]:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        outputs: list[Array] = end.value
    return outputs


def _can_run(op: Op) -> bool:
    return op.traits.vocabulary or op.is_dead or op.is_terminator


def _cell(array: Array) -> Array:
    """A box for the contents of a state, which can be handed round like any array."""
    cell = np.empty(1, object)
    cell[0] = array
    return cell


def _last_uses(block: Block) -> dict[Op, list[Value]]:
    """The ops that have to run, in order, each with the values of the block that are not needed after it."""
    needed, plan = set(block.results), {}
    for op in reversed(list(block)[:-1]):
        if op.name != "constant" and (not op.traits.pure or not needed.isdisjoint(op.results)):
            last_read = [value for value in dict.fromkeys(op.inputs()) if value not in needed]
            plan[op] = [value for value in last_read if value.op and value.op.block is block and not value.weight]
            needed.update(last_read)
    return dict(reversed(plan.items()))


def _observed(step: Evaluate, observe: Observer, op: Op, arrays: Sequence[Array]) -> list[Array]:
    results = step(op, arrays)
    observe(op, arrays, results)
    return results


def _attributed(step: Evaluate, op: Op, arrays: Sequence[Array]) -> list[Array]:
    try:
        return step(op, arrays)
    except Error as error:
        error.location = error.location or op.location
        raise
    except (ValueError, IndexError) as error:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"{op.name} cannot run on the shapes {shapes}: {error}", op.location) from None


class NumPy(Backend):
    name = "numpy"

    def load(self, module: Module, wide: bool | None, flags: Sequence[str]) -> Executable:
        return Interpreter(expanded(module).main, wide=bool(wide))


BACKEND = NumPy()
