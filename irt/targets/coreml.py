"""Running on Core ML itself, which only a Mac has. Its failures are crashes, so it runs in a child process."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from irt.dialects.mil import form
from irt.dialects.mil.form import IMAGE
from irt.errors import UnsupportedError, UsageError
from irt.formats import coreml
from irt.inputs import Arrays, held_tensor, match_inputs, require_known_weights
from irt.ir import Array, Module, StateType, TensorType, Value
from irt.manager import written
from irt.shapes import fixed
from irt.targets.coreml_framework import UNITS, Call, LoadedModel, PlannedOp
from irt.targets.executable import Executable, timed_runs
from irt.targets.isolation import Isolated
from irt.targets.running import Backend


def is_available() -> bool:
    return sys.platform == "darwin"


class Loaded(Executable):
    """The entry point of a model. A program in MIL goes in as it is, even if it breaks one of Core ML's limits.

    As on every backend, the states go in as inputs, and their next values come out after the outputs.
    """

    def __init__(self, module: Module, unit: str = "all") -> None:
        if not is_available():
            raise UnsupportedError("the backend coreml needs macOS; numpy, xla and iree run a Core ML model anywhere")
        super().__init__(module.main)
        require_known_weights(module := written(module, "mil"))
        self._folder = tempfile.TemporaryDirectory(prefix="irt-coreml-")
        (path := Path(self._folder.name, "model.mlpackage")).mkdir()
        coreml.write_package(module, path, obey_limits=False)
        # Writing may rename and retype the interface, so it is read back.
        packaged = coreml.read_bundle(path)
        self._packaged = function = packaged.entry_points[module.entry_points.index(module.main)]
        named = zip(function.input_names + function.output_names, function.input_attrs + function.output_attrs)
        images = {name: attrs[IMAGE] for name, attrs in named if IMAGE in attrs}
        chosen = function.name if len(packaged.entry_points) > 1 else None
        self._child = Isolated("Core ML", LoadedModel, str(path), chosen, unit, images)

    def _states(self) -> list[tuple[str, Value, str]]:
        """The name and value of each state of the model, with its name in the package."""
        inputs = zip(self.function.input_names, self.function.inputs, self._packaged.input_names)
        return [(name, x, packaged) for name, x, packaged in inputs if isinstance(x.type, StateType)]

    @property
    def output_names(self) -> list[str]:
        return self.function.output_names + [f"{name}_next" for name, _, _ in self._states()]

    def _call(self, arrays: Sequence[Array]) -> Call:
        inputs, states, function = dict[str, Array](), dict[str, Array](), self._packaged
        for name, x, array in zip(function.input_names, function.inputs, arrays):
            (states if isinstance(x.type, StateType) else inputs)[name] = _fitted(array, held_tensor(x, name))
        return Call(inputs, states)

    def stage(self, arrays: list[Array]) -> Callable[[], Sequence[Array]]:
        call, packaged = self._call(arrays), self._packaged

        def predict() -> list[Array]:
            outputs, states = self._child.call(LoadedModel.predict, call)
            results = [_as_array(outputs[name], x) for name, x in zip(packaged.output_names, packaged.outputs)]
            results = [_as_declared(array, x) for array, x in zip(results, self.function.outputs)]
            return results + [_fitted(states[stored], held_tensor(x, name)) for name, x, stored in self._states()]

        return predict

    def benchmark(self, inputs: Arrays, seconds: float = 2, fewest: int = 5, most: int = 1000) -> list[float]:
        """The child does the timing, so that sending it the arrays is not counted."""
        call = self._call(list(match_inputs(self.function, inputs).values()))
        return timed_runs(lambda: self._child.call(LoadedModel.seconds, call), seconds, fewest, most)

    def plan(self) -> list[PlannedOp]:
        """Core ML's compute plan, without the constants."""
        return [op for op in self._child.call(LoadedModel.plan) if not op.type.startswith("const")]


def _fitted(array: Array, type: TensorType) -> Array:
    """`array` as a `type`. A package has no scalars, no rank above 5 and few element types."""
    if np.iscomplexobj(array) or type.dtype.is_complex:
        raise UnsupportedError("Core ML takes complex numbers as pairs: run the package that irt-opt writes")
    array = array.reshape(fixed(type.shape)) if type.is_static else array
    return array.astype(type.dtype.numpy, copy=False)


def _is_classified(output: Value) -> bool:
    return output.op is not None and output.op.name == "mil.classify"


def _as_declared(array: Array, output: Value) -> Array:
    return array if _is_classified(output) else _fitted(array, output.tensor)


def _as_array(result: Any, output: Value) -> Array:
    """As on the other backends, a classifier gives the position of the best class, and the probabilities in order."""
    if output.op is None or not _is_classified(output):
        return np.asarray(result)
    classes, probabilities = (form.operand(output.op, name) for name in ("classes", "probabilities"))
    assert isinstance(classes, Value) and classes.op is not None and isinstance(probabilities, Value)
    labels = list(classes.op.attrs["val"])
    if isinstance(result, dict):
        return _fitted(np.array([result[label] for label in labels]), probabilities.tensor)
    return np.array(labels.index(result), np.int32)


class CoreML(Backend):
    name = "coreml"
    units = tuple(UNITS)
    compiles_all_functions = True

    def __init__(self, unit: str = "all") -> None:
        self._unit = unit

    def on(self, unit: str) -> Backend:
        return CoreML(unit)

    def needs_fixed_shapes(self, module: Module) -> bool:
        return False

    def load(self, module: Module, wide: bool | None, flags: Sequence[str]) -> Executable:
        if wide:
            raise UsageError("Core ML computes in the precision that is written, or in a lower one")
        return Loaded(module, self._unit)


BACKEND = CoreML()
