"""What reading text and bytecode have in common."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from irt.errors import InputError
from irt.ir import DTYPES, ArrayWeight, Module, TensorType, Type, TypedNumber, Verbatim
from irt.mlir.attributes import Restore
from irt.mlir.bindings import Handle, bindings_of, iree
from irt.mlir.importer import BranchError, import_module
from irt.shapes import fixed


@contextmanager
def utf8_names(file: str) -> Iterator[None]:
    """MLIR allows any bytes in a name, but its bindings fail on those that are not UTF-8."""
    try:
        yield
    except RuntimeError as error:
        if "conversion error" not in str(error):
            raise
        raise InputError("a name is not UTF-8; the file is damaged, or saved in another encoding", file) from None


def import_structured(parsed: Handle, file: str, restore: Restore = lambda weight: weight) -> Module:
    """Like `import_module`, but branches between blocks become `scf` ops."""
    try:
        return import_module(parsed, file, restore)
    except BranchError as error:
        if bindings_of(parsed) is not iree():
            raise
        from iree.compiler.passmanager import PassManager

        try:
            PassManager.parse("builtin.module(iree-util-lift-cfg-to-scf)", parsed.context).run(parsed.operation)
        except iree().MLIRError:
            raise error from None
        module = import_module(parsed, file, restore)
        _zero_poison(module)
        module.notes.append(f"{error.location}: branches between blocks were read as scf ops")
        return module


def _zero_poison(module: Module) -> None:
    """A lifted branch gives poison for what only the other one has. No backend takes that, and any value will do."""
    for op in module.body.walk():
        if op.name != "ub.poison":
            continue
        if not isinstance(type := op.result.type, TensorType):
            op.name, op.attrs = "arith.constant", {"value": _zero(type)}
        elif type.is_static:
            zeros = np.broadcast_to(np.zeros((), type.dtype.numpy), fixed(type.shape))
            op.name, op.attrs = "arith.constant", {"value": ArrayWeight(zeros, type.dtype)}


def _zero(type: Type) -> int | float | Verbatim:
    return TypedNumber.of(0, DTYPES[str(type)]) if str(type) in DTYPES else Verbatim(f"0x0 : {type}")
