"""All that irt asks of Apple's package `coreai-core`, private parts included. Only a child process imports it."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import numpy as np

from irt.errors import Error, UsageError
from irt.ir import Array
from irt.targets.isolation import Isolated

VERSION = "1.0.0b3"
_DIALECT_VERSION, _BYTECODE_VERSION, _ALIGNMENT = 20260409, 6, 16
"""What that version of the package writes for iOS 27."""

_idle: list[Isolated[Wheel]] = []


def acquire() -> Isolated[Wheel]:
    """A child that no one else uses. Starting one takes a while, so `release` keeps one for the next."""
    if _idle:
        return _idle.pop()
    spec = importlib.util.find_spec("coreai")
    if not (spec and spec.origin):
        raise UsageError(f"Core AI needs Apple's package: pip install 'irt-opt[coreai]', or coreai-core=={VERSION}")
    return Isolated("Core AI", Wheel)


def release(child: Isolated[Wheel]) -> None:
    if child.close.alive:
        child.call(Wheel.unload)
        child.close() if _idle else _idle.append(child)


class Wheel:
    """Writes programs, and holds one model with its states."""

    def __init__(self) -> None:
        from coreai._version import __version__

        if __version__ != VERSION:
            raise UsageError(f"irt needs coreai-core=={VERSION}, and {__version__} is installed")
        self._loaded: AsyncExitStack | None = None
        self._functions: dict[str, Any] = {}
        self._states: dict[str, Any] = {}

    def serialise(self, text: bytes, short: Mapping[str, bytes], contents: Sequence[bytes | None], path: Path) -> None:
        """Write `text` as bytecode. Each constant that names a resource has an entry in `contents`, in order.

        Where that is None, the resource is among the `short` ones.
        """
        from coreai._compiler import ir
        from coreai._compiler._mlir_libs._coreaiIR._bindings.compiler import serialize_module_to_bytecode
        from coreai._compiler.context import Context

        pending, alignment = iter(contents), _ALIGNMENT.to_bytes(4, "little")
        resources = ", ".join(f'{name}: "0x{(alignment + data).hex()}"' for name, data in short.items())
        text += b"\n{-# dialect_resources: {builtin: {%b}} #-}" % resources.encode()

        @functools.cache
        def resource(blob: bytes, type: Any) -> Any:
            return ir.DenseResourceElementsAttr.get_from_buffer(blob, "blob", type, alignment=_ALIGNMENT)

        def fill(op: Any) -> Any:
            is_named = op.name == "coreai.constant" and ir.DenseResourceElementsAttr.isinstance(op.attributes["value"])
            if is_named and (content := next(pending)):
                op.attributes["value"] = resource(content, op.result.type)
            return ir.WalkResult.ADVANCE

        with Context():
            try:
                module = ir.Module.parse(text)
            except ir.MLIRError as error:
                raise Error(f"Core AI rejects the program: {error.error_diagnostics[0].message}") from None
            if any(contents):
                module.operation.walk(fill)
            serialize_module_to_bytecode(
                module=module, package_path=path, dialect_version=_DIALECT_VERSION, bytecode_version=_BYTECODE_VERSION
            )

    def describe(self, path: Path) -> dict[str, list[list[tuple[str, str]]]]:
        """The inputs, outputs and states of each function, each with a type such as `NDArray (Int32, 1 x ?)`."""
        from coreai.authoring import AIModelAsset

        summary = AIModelAsset.load(path).summary(include_statistics=False)
        if not (summary and summary.function_names):
            raise Error("its program is damaged")
        kinds = summary.function_inputs, summary.function_outputs, summary.function_states
        return {name: [kind(name) for kind in kinds] for name in summary.function_names}

    def load(self, path: Path, sums_in_fp32: bool) -> None:
        """With `sums_in_fp32`, a copy is loaded in which each fp16 matrix product is an fp32 one between casts."""
        import asyncio
        import tempfile

        from coreai.authoring import AIModelAsset, AIProgram

        self._runner, self._loaded = asyncio.Runner(), AsyncExitStack()
        if sums_in_fp32 and _widen_products(
            (program := AIProgram._load_bytecode(path / "main.mlirb"))._module._mlir_module
        ):
            program.save_asset(path := Path(self._loaded.enter_context(tempfile.TemporaryDirectory()), path.name))
        program = None
        self._model = self._runner.run(self._loaded.enter_async_context(AIModelAsset.load(path).executable()))

    def unload(self) -> None:
        if self._loaded:
            self._runner.run(self._loaded.aclose())
            self._runner.close()
        self._loaded, self._model, self._functions, self._states = None, None, {}, {}

    def set_states(self, arrays: Mapping[str, Array]) -> None:
        from coreai.runtime import NDArray

        self._states |= {name: NDArray(np.array(array, order="C")) for name, array in arrays.items()}

    def state(self, name: str) -> Array:
        return np.array(self._states[name].numpy())

    def run(self, name: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
        from coreai.runtime import NDArray

        if name not in self._functions:
            self._functions[name] = self._model.load_function(name)
        function = self._functions[name]
        given = {name: NDArray(np.array(array, order="C")) for name, array in inputs.items()}
        states = {name: self._states[name] for name in function.desc.state_names}
        return {name: np.array(x.numpy()) for name, x in self._runner.run(function(given, states)).items()}


def _widen_products(module: Any) -> bool:
    """Tells whether there were any."""
    from coreai._compiler import ir

    products = []

    def find(op: Any) -> Any:
        if op.name == "coreai.decomposable.broadcasting_batch_matmul" and str(op.result.type).endswith("f16>"):
            products.append(op)
        return ir.WalkResult.ADVANCE

    def widened(name: str, like: Any, *operands: Any) -> Any:
        type = ir.RankedTensorType.get(ir.RankedTensorType(like.type).shape, ir.F32Type.get())
        return ir.Operation.create(name, [type], list(operands)).result

    module.operation.walk(find)
    for op in products:
        with module.context, op.location, ir.InsertionPoint(op):
            wide = widened(op.name, op.result, *(widened("coreai.cast", x, x) for x in op.operands))
            op.result.replace_all_uses_with(ir.Operation.create("coreai.cast", [op.result.type], [wide]).result)
        op.erase()
    return bool(products)
