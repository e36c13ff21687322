"""Running on XLA's CPU backend."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from irt.dialects import DIALECTS, view
from irt.dialects.stablehlo.spelling import has_quantized_types, is_shape_assertion
from irt.errors import Error, UnsupportedError
from irt.formats import dumps
from irt.inputs import require_known_weights
from irt.ir import Array, Block, Function, Location, Module, TensorType
from irt.manager import PassManager, written
from irt.mlir.bytecode import is_portable
from irt.targets.apart import Apart
from irt.targets.executable import Executable
from irt.targets.running import Backend
from irt.targets.widening import in_precision

_FATAL = 3


def load(module: Module, function: str | None = None) -> Executable:
    """The entry point of `module`, or its function of this name, compiled. StableHLO goes in as it is."""
    return _Compiled(*_code_of(module, function), module.location)


def _code_of(module: Module, function: str | None = None) -> tuple[Function, bytes]:
    if has_quantized_types(module):
        module = PassManager(module.copy()).apply("lower-quantized")
    module = written(_without_scf(module), "stablehlo")
    require_known_weights(module)
    entry = module.function(function) if function else module.main
    for name, value in zip(entry.input_names, entry.inputs):
        if isinstance(value.type, TensorType) and not value.type.is_static:
            raise UnsupportedError(f"XLA needs static shapes, so give one for the input '{name}'", entry.op.location)
    for op in module.body.walk():
        if re.search("python.*callback", str(op.attrs.get("call_target_name", ""))):  # XLA would crash.
            raise UnsupportedError("this calls back into the Python program that exported the model", op.location)
    # Plain bytecode does not pass from one build of MLIR to another, but text does.
    return entry, dumps(_with_main(module, entry), "mlirbc" if is_portable(module) else "mlir")


def _load_code(code: bytes) -> Executable:
    """For a child process, which is given its arrays in order and so needs to know no interface."""
    return _Compiled(Function.create("main", Block(())), code, None)


def _without_scf(module: Module) -> Module:
    """Branches between the blocks of StableHLO are read as scf, which XLA does not know."""
    if module.dialect == "stablehlo" and any(op.name.startswith("scf.") for op in module.ops()):
        module = module.copy()
        view(module, DIALECTS["stablehlo"], expand=True)
    return module


def _with_main(module: Module, entry: Function) -> Module:
    """XLA runs the function that is called `main`."""
    if entry.name == "main":
        return module
    module = module.copy()
    for function in module.functions:
        if function.name == "main":
            function.op.attrs["sym_name"] = "irt.former_main"
        elif function.name == entry.name:
            function.op.attrs["sym_name"] = "main"
    return module


class _Compiled(Executable):
    def __init__(self, function: Function, code: bytes, location: Location | None) -> None:
        super().__init__(function)
        from jax.extend import backend
        from jaxlib import utils

        if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "0":
            utils.absl_set_min_log_level(_FATAL)  # XLA logs its progress, and the errors that it also raises.

        if b"lapack_" in code:
            from jaxlib.cpu import _lapack

            _lapack.initialize()
        client, self._location = backend.get_backend("cpu"), location
        self._device = client.local_devices()[0]
        with self._reported("compile"):
            self._executable = client.compile_and_load(code, [self._device], backend.get_compile_options(1, 1))

    def stage(self, arrays: list[Array]) -> Callable[[], Sequence[Any]]:
        import jax

        def put(array: Any) -> Any:
            if isinstance(array, jax.Array):
                return array
            with jax.enable_x64(True):
                return jax.device_put(array, self._device)

        staged = list(map(put, arrays))

        def call() -> Sequence[Any]:
            # A run uses up the inputs that the model donates.
            staged[:] = [put(array) if each.is_deleted() else each for each, array in zip(staged, arrays)]
            with self._reported("run"):
                return [result.block_until_ready() for result in self._executable.execute(staged)]

        return call

    @contextmanager
    def _reported(self, verb: str) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            cause = re.sub(r"^[A-Z_]+: ", "", str(error)).strip().partition("\n")[0]
            if re.search(r"dynamic_\w+' op can't be translated", cause):
                cause = f"a size depends on the values, which only the numpy backend allows ({cause})"
            raise Error(f"XLA cannot {verb} the model: {cause[:500]}", self._location) from None


class Xla(Backend):
    name = "xla"

    def load(self, module: Module, wide: bool | None, flags: Sequence[str]) -> Executable:
        return load(in_precision(module, wide))

    def load_to_check(self, module: Module, unchanged: bool) -> Executable:
        module = written(module, "stablehlo").copy()
        for assertion in list(
            filter(is_shape_assertion, module.ops())
        ):  # XLA has no kernel for what is settled by now.
            assertion.erase()
        entry, code = _code_of(module)
        return Apart(entry, "XLA", _load_code, code)


BACKEND = Xla()
