"""Running a model on a backend, which is found by name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from irt.errors import UsageError, unknown_name
from irt.inputs import Arrays, match_inputs, with_shapes_of, with_tensor_interface
from irt.ir import Array, Module
from irt.plugins import Registry
from irt.rewrite.calls import erase_unused_functions
from irt.targets.executable import Executable


class Backend(ABC):
    """Something that runs models. `define_backend`, or an entry point in the group `irt.backends`, makes one known."""

    name: str
    takes_flags = False
    """Whether it has a compiler that the user may give flags to."""
    units: tuple[str, ...] = ()
    """The compute units among which a user may choose, as in `coreml:cpu`."""
    compiles_all_functions = False
    """Whether it is given the model's other public functions too, since they bear on how the entry point runs."""

    def on(self, unit: str) -> Backend:
        """This backend, held to one of its `units`."""
        return self

    def needs_fixed_shapes(self, module: Module) -> bool:
        """Whether flexible inputs must get the shapes of their arrays before `module` is loaded."""
        return True

    @abstractmethod
    def load(self, module: Module, wide: bool | None, flags: Sequence[str]) -> Executable:
        """The entry point of `module`, which must stay as it is. The function `load` says what `wide` means."""

    def load_to_check(self, module: Module, unchanged: bool) -> Executable:
        """For `--check`: in the precision that is written, and where a crash does not end irt.

        With `unchanged`, the backend must get `module` without any repairs, since those rest on irt's reading of it.
        """
        return self.load(module, False, ())

    def load_file(self, path: Path) -> Executable | None:
        """The entry point of a file that was written for this backend. None if it takes only modules."""
        return None


BACKENDS = Registry[Backend]("backend", "irt.backends")
define_backend = BACKENDS.add


def run(module: Module, inputs: Arrays, backend: str = "xla", *, wide: bool | None = None) -> dict[str, Array]:
    """The outputs of the entry point, in order and by name. `inputs` are found by name, or as `arg0`, `arg1`, ..."""
    return load(module, backend, inputs, wide=wide)(inputs)


def load(
    module: Module,
    backend: str = "xla",
    inputs: Arrays | None = None,
    *,
    wide: bool | None = None,
    iree_flags: Sequence[str] = (),
) -> Executable:
    """The entry point of `module`, which stays as it is, compiled for the shapes of `inputs` if it has flexible ones.

    With `wide`, floats have 64 bits on NumPy and at least 32 elsewhere; without, each has the type that the graph gives
    it. The default is wide for a Core ML model on XLA or IREE, and as written otherwise.
    """
    chosen = _named(backend)
    if iree_flags and not chosen.takes_flags:
        raise UsageError(f"flags for IREE mean nothing to the backend {backend}")
    return chosen.load(prepared(module, chosen, inputs), wide, iree_flags)


def prepared(module: Module, backend: Backend, inputs: Arrays | None) -> Module:
    """`module` as `backend` takes it: with one entry point, of tensors, and if need be with the shapes of `inputs`."""
    module = with_tensor_interface(module if backend.compiles_all_functions else _entry_alone(module))
    if inputs is not None and backend.needs_fixed_shapes(module):
        return with_shapes_of(module, match_inputs(module.main, inputs))
    return module


def _named(backend: str) -> Backend:
    name, _, unit = backend.partition(":")
    chosen = BACKENDS[name]
    if unit and unit not in chosen.units:
        raise unknown_name(f"compute unit of {name}", unit, chosen.units)
    return chosen.on(unit) if unit else chosen


def _entry_alone(module: Module) -> Module:
    """`module` without the other public functions, which a backend would compile too, or take for the entry point."""
    main = module.main
    if all(function == main or not function.is_public for function in module.functions):
        return module
    module = module.copy()
    for function in module.functions:
        function.op.attrs["sym_visibility"] = "public" if function.name == main.name else "private"
    erase_unused_functions(module)
    return module
