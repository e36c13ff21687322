"""The calls into Apple's Core ML framework, by way of coremltools. Only a child process makes them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from irt.errors import Error
from irt.ir import Array

UNITS = {"cpu": "CPU_ONLY", "gpu": "CPU_AND_GPU", "ane": "CPU_AND_NE", "all": "ALL"}
"""What a model may be told to run on, with coremltools' names. Core ML can always fall back on the CPU."""
Device: TypeAlias = Literal["cpu", "gpu", "ane"]
_DEVICES: dict[str, Device] = {
    "MLCPUComputeDevice": "cpu",
    "MLGPUComputeDevice": "gpu",
    "MLNeuralEngineComputeDevice": "ane",
}


class PlannedOp(NamedTuple):
    name: str
    type: str
    device: Device | None
    supported: tuple[Device, ...]
    weight: float
    """Its estimated share of the model's cost, from 0 to 1."""


class Call(NamedTuple):
    """What one prediction is given, by name."""

    inputs: Mapping[str, Array]
    states: Mapping[str, Array]


class LoadedModel:
    """One function of a package. `images` gives the colour space of each input and output that is an image."""

    def __init__(self, package: str, function: str | None, unit: str, images: Mapping[str, str]) -> None:
        import coremltools as ct

        self._units, self._images = ct.ComputeUnit[UNITS[unit]], images
        # `MLModel` would turn a failure to load into a warning.
        self._compiled = ct.models.utils.compile_model(package, f"{package}.mlmodelc")
        self._model = ct.models.CompiledMLModel(self._compiled, self._units, function)
        self._function = function or "main"

    def predict(self, call: Call) -> tuple[dict[str, Any], dict[str, Array]]:
        """The outputs, and what the states then hold."""
        inputs, state = self._prepared(call)
        outputs = self._model.predict(inputs, state)
        for name in self._images.keys() & outputs.keys():
            outputs[name] = _pixels(outputs[name], self._images[name])
        return dict(outputs), {name: np.array(state.read_state(name)) for name in call.states}

    def seconds(self, call: Call) -> float:
        """How long one prediction takes."""
        inputs, state = self._prepared(call)
        start = time.perf_counter()
        self._model.predict(inputs, state)
        return time.perf_counter() - start

    def _prepared(self, call: Call) -> tuple[dict[str, Any], Any]:
        state = self._model.make_state() if call.states else None
        for name, array in call.states.items():
            state.write_state(name, array.astype(np.float32))  # type: ignore[union-attr]
        images = {name: _image(call.inputs[name], self._images[name]) for name in self._images.keys() & call.inputs}
        return {**call.inputs, **images}, state

    def plan(self) -> list[PlannedOp]:
        """Where Core ML puts each op, in execution order."""
        from coremltools.models.compute_plan import MLComputePlan

        plan = MLComputePlan.load_from_path(self._compiled, self._units)
        return list(_planned(plan, plan.model_structure.program.functions[self._function].block.operations))


def _planned(plan: Any, operations: Sequence[Any]) -> Iterator[PlannedOp]:
    for op in operations:
        usage = plan.get_compute_device_usage_for_mlprogram_operation(op)
        cost = plan.get_estimated_cost_for_mlprogram_operation(op)
        yield PlannedOp(
            name=op.outputs[0].name if op.outputs else "",
            type=op.operator_name.rpartition(".")[2],  # As in `ios18.conv`.
            device=usage and _DEVICES[type(usage.preferred_compute_device).__name__],
            supported=tuple(_DEVICES[type(each).__name__] for each in usage.supported_compute_devices) if usage else (),
            weight=cost.weight if cost else 0,
        )
        for block in op.blocks:
            yield from _planned(plan, block.operations)


def _image(pixels: Array, colours: str) -> Any:
    """The image that a program sees as `pixels`. Pillow's order is RGB, which Core ML turns into the model's."""
    try:
        from PIL import Image
    except ImportError:
        raise Error("coremltools passes images through Pillow: pip install pillow") from None
    if colours == "GRAYSCALE_FLOAT16":
        return Image.fromarray(pixels[0, 0].astype(np.float32))
    rows = np.rint(np.moveaxis(pixels[0], 0, -1)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(rows[..., 0] if colours == "GRAYSCALE" else rows[..., ::-1] if colours == "BGR" else rows)


def _pixels(image: Any, colours: str) -> Array:
    channels = np.moveaxis(np.atleast_3d(image), -1, 0)[:3]  # Without alpha.
    return (channels[::-1] if colours == "BGR" else channels)[None]
