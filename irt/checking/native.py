"""Running one function on the backend that its dialect or its file is for."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from irt.errors import UnsupportedError
from irt.inputs import match_inputs
from irt.ir import Array, Module
from irt.shapes import Ints
from irt.targets import BACKENDS, Executable
from irt.targets.running import prepared

_MOST_COMPILATIONS = 2


class Native:
    """Compiles when it is first run, and again for other shapes if the backend needs that."""

    def __init__(self, name: str, module: Module, function: str, file: Path | None, unchanged: bool) -> None:
        """`file` holds `module`, and was made for this backend alone. `unchanged` forbids all repairs for it."""
        self.name, self.file = name, file
        self._module, self._function, self._unchanged = module, function, unchanged
        self._loaded: dict[tuple[Ints, ...] | None, Executable] = {}
        """By the shapes that they are compiled for, or None for any."""

    def is_cheap(self, inputs: Sequence[Array]) -> bool:
        """Whether `run` would keep the number of compilations small."""
        return len(self._loaded.keys() | {self._key(inputs)}) <= _MOST_COMPILATIONS

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = {f"arr_{position}": array for position, array in enumerate(inputs)}
        if (key := self._key(inputs)) not in self._loaded:
            self._loaded[key] = self._load(arrays)
        executable = self._loaded[key]
        if len(executable.function.inputs) != len(inputs):
            raise UnsupportedError("it keeps its states to itself")
        return executable.fetch(executable.stage(list(match_inputs(executable.function, arrays).values()))())

    def _key(self, inputs: Sequence[Array]) -> tuple[Ints, ...] | None:
        return tuple(array.shape for array in inputs) if BACKENDS[self.name].needs_fixed_shapes(self._module) else None

    def _load(self, arrays: dict[str, Array]) -> Executable:
        backend, module = BACKENDS[self.name], self._module
        if module.main.name != self._function:
            module = module.copy()
            module.entry = self._function
        elif self.file and (executable := backend.load_file(self.file)):
            return executable
        return backend.load_to_check(prepared(module, backend, arrays), self._unchanged)
