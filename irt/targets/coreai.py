"""Running on Apple's Core AI runtime, in a child process."""

from __future__ import annotations

import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

from irt.dialects.coreai.text import state_positions
from irt.errors import UsageError, unknown_name
from irt.formats import save
from irt.inputs import Arrays, match_inputs
from irt.inputs.matching import named_weights
from irt.ir import Array, Function, Module
from irt.manager import written
from irt.targets import coreai_wheel
from irt.targets.aimodel import stored_at
from irt.targets.coreai_wheel import Wheel
from irt.targets.executable import Executable
from irt.targets.running import Backend
from irt.targets.widening import in_precision


class Model:
    """A model that stays loaded, as in an app. Its functions share the states of one name, which start as zeros.

    Off a Mac, the runtime sums an fp16 matrix product in fp16, and very slowly. It is given such a product in fp32
    between casts, unless the model is to be run `as_it_is`.
    """

    def __init__(self, module: Module, *, as_it_is: bool = False) -> None:
        self.module = written(module, "coreai")
        self._states: set[str] = set()
        with tempfile.TemporaryDirectory() as folder:
            if not (path := stored_at(self.module)):
                save(self.module, path := Path(folder, "model.aimodel"))
            self._child = coreai_wheel.acquire()
            self.close = weakref.finalize(self, coreai_wheel.release, self._child)
            self._child.call(Wheel.load, path, sums_in_fp32=not as_it_is and sys.platform != "darwin")

    def __call__(self, function: str, inputs: Arrays) -> dict[str, Array]:
        """The outputs of `function`, without its states. A state that is among `inputs` is set first."""
        chosen, given = self.module.function(function), named_weights(inputs)
        kept = self._states.intersection(_state_names(chosen)).difference(given)
        return self.run(chosen, {name: x for name, x in match_inputs(chosen, given).items() if name not in kept})

    def run(self, function: Function, arrays: dict[str, Array]) -> dict[str, Array]:
        """As a call, with arrays that are known to fit."""
        if not self.close.alive:
            raise UsageError("the model is closed")
        states = _state_names(function)
        if new := {name: arrays[name] for name in states if name in arrays}:
            self._child.call(Wheel.set_states, new)
            self._states |= new.keys()
        inputs = {name: array for name, array in arrays.items() if name not in states}
        outputs = self._child.call(Wheel.run, function.name, inputs)
        return {name: outputs[name] for name in function.output_names[: len(function.outputs) - len(states)]}

    def state(self, name: str) -> Array:
        """A copy of what a state holds now."""
        if not self.close.alive or name not in self._states:
            raise unknown_name("state in use", name, self._states)
        return self._child.call(Wheel.state, name)

    def reset(self) -> None:
        """Make every state zeros again."""
        self._states.clear()


def _state_names(function: Function) -> list[str]:
    return [function.input_names[position] for position in state_positions(function)]


class _Loaded(Executable):
    """As on every backend, the states go in as inputs, and their next values come out after the outputs."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.module.main)
        self._model = model

    def stage(self, arrays: list[Array]) -> Callable[[], Sequence[Array]]:
        model, function = self._model, self.function
        named = dict(zip(function.input_names, arrays))
        return lambda: [*model.run(function, named).values(), *map(model.state, _state_names(function))]


class CoreAI(Backend):
    name = "coreai"

    def needs_fixed_shapes(self, module: Module) -> bool:
        return False

    def load(self, module: Module, wide: bool | None, flags: Sequence[str]) -> Executable:
        return _Loaded(Model(in_precision(module, bool(wide))))


BACKEND = CoreAI()
