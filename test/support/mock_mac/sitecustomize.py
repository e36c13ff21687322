"""A stand-in for coremltools' binding to Core ML, for the child processes of a test that puts this on PYTHONPATH.

coremltools' own Python runs as on a Mac. Beneath it, NumPy predicts. IRT_MOCK_FAULTS makes units fail, as in
`CPU_AND_GPU=crash,CPU_AND_NE=wrong`.
"""

import os
import shutil
import sys
import tempfile
from types import ModuleType, SimpleNamespace

import coremltools as ct
import numpy as np
from coremltools.models import _compiled_model, compute_device, compute_plan

import irt
from irt.ir import StateType

FAULTS = dict(each.split("=") for each in os.environ.get("IRT_MOCK_FAULTS", "").split(",") if each)
COLOURS = ct.proto.FeatureTypes_pb2.ImageFeatureType


class State(dict):
    read_state = dict.__getitem__

    def write_state(self, name, value):
        assert value.dtype == np.float32
        self[name] = value


class Proxy:
    def __init__(self, path, units, function, hints, asset):
        self.fault = FAULTS.get(units)
        if self.fault == "refuse":
            raise RuntimeError("Failed to build the model execution plan")
        self.module = irt.load(path)
        self.module.entry = function or None
        self.description = ct.utils.load_spec(f"{path}/Data/com.apple.CoreML/model.mlmodel").description
        if self.description.functions:
            (self.description,) = (each for each in self.description.functions if each.name == function)

    @staticmethod
    def compileModel(path):
        return shutil.copytree(path, tempfile.mkdtemp(dir=os.path.dirname(path)), dirs_exist_ok=True)

    def newState(self):
        return State()

    def predict(self, data, state):
        if self.fault == "crash":
            os.abort()
        assert data.keys() == {each.name for each in self.description.input}
        inputs = {each.name: self._given(data[each.name], each.type) for each in self.description.input}
        results = irt.run(self.module, inputs | dict(state or {}), "numpy")
        for name, x in zip(self.module.main.input_names, self.module.main.inputs):
            if isinstance(x.type, StateType):
                state[name] = results[f"{name}_next"].astype(np.float32)
        return {each.name: self._returned(results[each.name], each.type) for each in self.description.output}

    def _given(self, value, type):
        if not type.HasField("imageType"):
            assert value.dtype in (np.float32, np.int32) and value.ndim
            return value
        pixels = np.atleast_3d(value).transpose(2, 0, 1)[None]
        return pixels[:, ::-1] if type.imageType.colorSpace == COLOURS.BGR else pixels

    def _returned(self, array, type):
        if type.HasField("multiArrayType"):
            return np.atleast_1d(array + (self.fault == "wrong")).astype("f4" if array.dtype.kind == "f" else "i4")
        if type.HasField("imageType"):
            from PIL import Image

            pixels = array[0, ::-1] if type.imageType.colorSpace == COLOURS.BGR else array[0]
            return Image.fromarray(pixels.transpose(1, 2, 0).astype(np.uint8)).convert("RGBA")
        (labels,) = (op.attrs["val"] for op in self.module.main.body if op.name == "mil.composite")
        return dict(sorted(zip(labels, array.flat))) if type.HasField("dictionaryType") else labels[array]

    @staticmethod
    def get_compute_plan(path, units):
        return Plan(irt.load(path))


class Plan:
    """It puts casts on the CPU, constants nowhere, and the rest on the Neural Engine."""

    def __init__(self, module):
        functions = {each.name: SimpleNamespace(block=self._block(each.body)) for each in module.functions}
        self.model_structure = SimpleNamespace(program=SimpleNamespace(functions=functions))

    def _block(self, block):
        operations = [
            compute_plan.MLModelStructureProgramOperation(
                {}, op.name.replace("mil", "ios18"), op.results, list(map(self._block, op.regions)), None
            )
            for op in list(block)[:-1]
        ]
        return compute_plan.MLModelStructureProgramBlock([], operations, [])

    def get_compute_device_usage_for_mlprogram_operation(self, op):
        cpu, ane = map(object.__new__, (compute_device.MLCPUComputeDevice, compute_device.MLNeuralEngineComputeDevice))
        devices = {"ios18.const": [], "ios18.cast": [cpu]}.get(op.operator_name, [cpu, ane])
        return compute_plan.MLComputePlanDeviceUsage(devices[-1], devices) if devices else None

    def get_estimated_cost_for_mlprogram_operation(self, op):
        return None if op.operator_name == "ios18.const" else compute_plan.MLComputePlanCost(0.125)


sys.modules["coremltools.libcoremlpython"] = binding = ModuleType("libcoremlpython")
binding._MLModelProxy = _compiled_model._MLModelProxy = compute_plan._MLModelProxy = Proxy
ct.models.utils._macos_version = _compiled_model._macos_version = lambda: (26, 0)
