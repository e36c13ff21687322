"""Compiling for IREE, and running what it compiled."""

from __future__ import annotations

import atexit
import gc
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from irt.dialects import expanded
from irt.errors import Error, InputError, UnsupportedError
from irt.formats import dumps
from irt.inputs import require_known_weights
from irt.ir import NAME, STATE, Array, Block, DType, Function, Location, Module, Op, Type, Value
from irt.ir.mapped import map_file
from irt.manager import PassManager, written
from irt.mlir.syntax import dictionary_entries, list_items, read_type, unquote
from irt.targets.apart import Apart
from irt.targets.executable import Executable
from irt.targets.iree_flags import LESS_FUSION, NO_INLINE_CONSTANTS, STACK_LIMIT, can_be_tried, flag_sets
from irt.targets.iree_repairs import unfused_as_written
from irt.targets.iree_trial import Trial, Verdict
from irt.targets.running import Backend
from irt.targets.widening import in_precision

_DIAGNOSTIC = re.compile(r"^(?:(?P<place>\S*:\d+:\d+): error|.*\berror|iree-compile): (?P<cause>.*)", re.MULTILINE)
_CALL_TARGET = re.compile(r'call_target_name = "(.*?)"')
_STACK_NEEDED = re.compile(rb"exceeded stack allocation limit .*? Got (\d+) bytes")
_WORKER_STACK_BYTES = 1 << 26
_ELEMENT_TYPES = {"i1": "BOOL_8", "bf16": "BFLOAT_16", "index": "INT_64"}
_ELEMENT_KINDS = {"int": "INT", "uint": "UINT", "float": "FLOAT", "complex": "COMPLEX"}

# IREE's bindings report each of their objects that outlives Python, as those do that a program has frozen.
atexit.register(gc.unfreeze)


def compile(module: Module, target: str = "llvm-cpu", flags: Sequence[str] = ()) -> bytes:
    """The bytes of a `.vmfb`. linalg goes in as it is, and anything else as StableHLO.

    `target` is `llvm-cpu` (this machine), `vmvx`, or one of IREE's devices. `flags` replace the defaults of their name.
    The fastest form is chosen that compiles and passes its trial, and `module` gets a note if that is a slow one.
    """
    notes = module.notes
    if module.dialect != "linalg":
        # IREE fails on the composites of these ops where a zero point is unsigned.
        spelt_out = "lower-quantized,iree-weights,decompose{kinds=quantize,dequantize},iree-complex"
        module = PassManager(written(module, "stablehlo").copy()).apply(spelt_out)
    fused = _repaired(module, "iree-fences")
    require_known_weights(fused, parameters=False)
    code, trial = dumps(fused, "mlirbc"), Trial(fused, load, can_be_tried(fused, target, flags))
    *tuned, plain = flag_sets(fused, target, flags)
    for chosen in tuned:
        if not (done := _compiled(code, chosen, flags)).returncode and trial.verdict(done.stdout) is Verdict.RIGHT:
            return done.stdout
    if not (done := _compiled(code, plain, flags)).returncode and trial.verdict(done.stdout) is not Verdict.WRONG:
        return done.stdout
    may_unfuse = not (done.returncode and _decides_fusion(flags))
    if may_unfuse and (unfused := _unfused(module, plain)):
        verdict = trial.verdict(unfused)
        if verdict is Verdict.RIGHT or (done.returncode and verdict is Verdict.UNKNOWN):
            fault = "cannot compile the model" if done.returncode else "gets the model wrong"
            notes.append(f"IREE {fault} when it fuses its ops, so they are kept apart, which is slower")
            return unfused
    if done.returncode:
        raise _failure(done, fused.location)
    notes.append("IREE's results differ from NumPy's on made-up inputs; test them with --check and --inputs")
    return done.stdout


def _repaired(module: Module, fences: str) -> Module:
    """Its ops keep their spelling unless the pass `fences` changes something. IREE fuses across calls too."""
    manager = PassManager(module.copy())
    manager.apply(f"inline,{fences}")
    chosen = manager.module if manager.report.passes[-1].rewrites else module.copy()
    return _with_stated_names(written(PassManager(chosen).apply("iree-repairs")))


def _unfused(module: Module, flags: Sequence[str]) -> bytes | None:
    try:
        code = dumps(_repaired(expanded(module), "iree-fences{everywhere=true}"), "mlirbc")
    except Error:
        return None
    done = _run_compiler(code, flags)
    return None if done.returncode else done.stdout


def _decides_fusion(flags: Sequence[str]) -> bool:
    return any(LESS_FUSION.partition("=")[0] in flag for flag in flags)


def _compiled(code: bytes, flags: Sequence[str], given: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    """With less fusion if the stack is too small, unless the flags that the user has `given` decide that."""
    done = _run_compiler(code, flags)
    if _STACK_NEEDED.search(done.stderr) and not _decides_fusion(given):
        return _run_compiler(code, [*flags, LESS_FUSION])
    return done


def _run_compiler(code: bytes, flags: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    from iree.compiler.tools.binaries import find_tool

    command = [find_tool("iree-compile"), "-", "--mlir-print-op-on-diagnostic=false", *flags]
    return subprocess.run(command, input=code, capture_output=True, check=False)


def _failure(done: subprocess.CompletedProcess[bytes], location: Location) -> Error:
    found = _DIAGNOSTIC.search(done.stderr.decode(errors="replace"))
    cause = found["cause"][:500] if found else f"iree-compile crashed with status {done.returncode}"
    if target := _CALL_TARGET.search(cause):
        cause = f"it calls '{target[1]}', whose code is not in the module"
    if needed := _STACK_NEEDED.findall(done.stderr):
        limit = 1 << max(map(int, needed)).bit_length()
        cause += (
            f". --iree-flag={STACK_LIMIT}={limit} allows that, but IREE's own tools then need "
            f"--task_worker_stack_size={2 * limit} to run the result"
        )
    return Error(f"IREE cannot compile the model: {cause}", (found and found["place"]) or location)


def _with_stated_names(module: Module) -> Module:
    """A `.vmfb` keeps the attributes of an input, but not a name that it has only from its location."""
    if all(NAME in attrs or not value.name for value, attrs in zip(module.main.inputs, module.main.input_attrs)):
        return module
    module = module.copy()
    module.main.name_inputs(module.main.input_names)
    return module


def load(compiled: bytes | str | os.PathLike[str], location: Location | str | None = None) -> Executable:
    """The entry point of a `.vmfb` for this machine's CPU, from its bytes or its path."""
    if isinstance(compiled, bytes):
        return _Loaded(compiled, location)
    return _Loaded(map_file(Path(compiled))[:], str(compiled))


class _Loaded(Executable):
    def __init__(self, compiled: bytes, location: Location | str | None) -> None:
        from iree import runtime

        self._runtime, self._location = runtime, location
        with self._reported("load"):
            # A file may have been compiled to use more stack than IREE gives its workers by default.
            runtime.flags.parse_flags(f"--task_worker_stack_size={_WORKER_STACK_BYTES}")
            config = runtime.Config("local-task")
            module = runtime.VmModule.copy_buffer(config.vm_instance, compiled)
            self._context = runtime.VmContext(config.vm_instance, modules=[*config.default_vm_modules, module])
        self._device = config.device
        exported = map(module.lookup_function, sorted(module.function_names, key=lambda name: name != "main"))
        self._entry: Any = next((each for each in exported if "iree.abi.declaration" in each.reflection), None)
        if self._entry is None:
            raise InputError("it has no function that takes and gives tensors", location)
        super().__init__(_declared(self._entry.reflection["iree.abi.declaration"]))

    def stage(self, arrays: list[Array]) -> Callable[[], Sequence[Any]]:
        runtime = self._runtime
        arguments = runtime.VmVariantList(len(arrays))
        for array, value in zip(arrays, self.function.inputs):
            if isinstance(array, runtime.HalBufferView):
                arguments.push_ref(array)
                continue
            view = self._device.allocator.allocate_buffer_copy(
                runtime.MemoryType.DEVICE_LOCAL,
                runtime.BufferUsage.DEFAULT | runtime.BufferUsage.MAPPING,
                self._device,
                _raw(np.asarray(array, order="C")),
                self._element_type(value.dtype),
            )
            arguments.push_ref(view)

        def call() -> Sequence[Any]:
            results = runtime.VmVariantList(len(self.function.outputs))
            with self._reported("run"):
                self._context.invoke(self._entry, arguments, results)
                return [results.get_as_object(index, runtime.HalBufferView) for index in range(len(results))]

        return call

    def fetch(self, results: Sequence[Any]) -> list[Array]:
        return [
            np.array(view.map().asarray(view.shape, _raw(np.empty(0, dtype)).dtype)).view(dtype)
            if view.byte_length
            else np.empty(view.shape, dtype)
            for view, dtype in zip(results, (value.dtype.numpy for value in self.function.outputs))
        ]

    def _element_type(self, dtype: DType) -> Any:
        name = _ELEMENT_TYPES.get(dtype.name) or f"{_ELEMENT_KINDS.get(dtype.kind)}_{dtype.bits}"
        if dtype.bits == 8 and dtype.is_float:
            name = dtype.numpy_name.upper().replace("FLOAT8", "FLOAT_8").replace("FN", "_FN")
        if (dtype.bits < 8 and dtype.kind != "bool") or not hasattr(self._runtime.HalElementType, name):
            raise UnsupportedError(f"IREE takes no input of {dtype}", self._location)
        return getattr(self._runtime.HalElementType, name)

    @contextmanager
    def _reported(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError, IndexError) as error:
            cause = re.sub(r"^.*?; [A-Z_]+; ", "", str(error).partition("\n")[0])
            raise Error(f"IREE cannot {verb} the model: {cause[:500]}", self._location) from None


def _raw(array: Array) -> Array:
    """The buffer protocol refuses bf16 and its like."""
    return array if array.dtype.type.__module__ == "numpy" else array.view(f"u{array.itemsize}")


def _declared(declaration: str) -> Function:
    """The interface in `sync func @main(%input0: tensor<2xi16> {irt.name = "x"}) -> (%output0: tensor<2xf32>)`."""
    inputs = list(map(_parameter, list_items(declaration, declaration.index("("))))
    outputs = list(map(_parameter, list_items(declaration, declaration.rindex(") -> (") + len(") -> "))))
    body = Block(type for type, _ in inputs)
    body.insert(Op("func.return", [Value(type) for type, _ in outputs]))
    function = Function.create("main", body)
    function.op.attrs |= {"arg_attrs": [attrs for _, attrs in inputs], "res_attrs": [attrs for _, attrs in outputs]}
    return function


def _parameter(text: str) -> tuple[Type, dict[str, str]]:
    typed, brace, rest = text.partition(": ")[2].partition(" {")
    attrs = dict(dictionary_entries("{" + rest, 0)) if brace else {}
    kept = {key: unquote(attrs[key]) if key == NAME else attrs[key] for key in (NAME, STATE) if key in attrs}
    return read_type(attrs.get("iree.abi.encoding", typed)), kept


class Iree(Backend):
    name, takes_flags = "iree", True

    def needs_fixed_shapes(self, module: Module) -> bool:
        return module.dialect != "linalg"

    def load(self, module: Module, wide: bool | None, flags: Sequence[str]) -> Executable:
        module = in_precision(module, wide)
        require_known_weights(module)
        return load(compile(module, flags=flags), location=module.location)

    def load_to_check(self, module: Module, unchanged: bool) -> Executable:
        require_known_weights(module)
        if not unchanged:
            return Apart(module.main, "IREE", load, compile(module))
        *_, plain = flag_sets(module, "llvm-cpu", [NO_INLINE_CONSTANTS])
        if (done := _run_compiler(dumps(module, "mlirbc"), plain)).returncode:
            raise _failure(done, module.location)
        if Trial(module, load, can_be_tried(module, "llvm-cpu", ())).verdict(done.stdout) is Verdict.WRONG:
            # Either irt misreads the module, which is for the check to find, or IREE has fused it wrongly.
            unfused = _run_compiler(dumps(unfused_as_written(module), "mlirbc"), plain)
            done = done if unfused.returncode else unfused
        return Apart(module.main, "IREE", load, done.stdout)

    def load_file(self, path: Path) -> Executable:
        return load(path)


BACKEND = Iree()
