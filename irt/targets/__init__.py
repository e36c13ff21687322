"""Running a model on NumPy, XLA or IREE."""

from __future__ import annotations

from collections.abc import Sequence

from irt.errors import UsageError, unknown_name
from irt.inputs import Arrays, match_inputs, require_known_weights, with_shapes_of, with_tensor_interface
from irt.ir import Array, Module
from irt.ir.calls import erase_unused_functions
from irt.targets.executable import Executable

__all__ = ["BACKENDS", "Executable", "load", "run"]

BACKENDS = ("xla", "iree", "numpy")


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
    if backend not in BACKENDS:
        raise unknown_name("backend", backend, BACKENDS)
    if iree_flags and backend != "iree":
        raise UsageError(f"flags for IREE mean nothing to the backend {backend}")
    module = with_tensor_interface(_entry_alone(module))
    if inputs is not None and (backend, module.dialect) != ("iree", "linalg"):
        module = with_shapes_of(module, match_inputs(module.main, inputs))
    if backend == "numpy":
        from irt.targets.numpy import Interpreter, expanded

        return Interpreter(expanded(module).main, wide=bool(wide))
    if module.dialect == "mil" if wide is None else wide:
        from irt.targets.widening import widened

        module = widened(module)
    if backend == "xla":
        from irt.targets import xla

        return xla.load(module)
    from irt.targets import iree

    require_known_weights(module)
    return iree.load(iree.compile(module, flags=iree_flags), location=module.location)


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
