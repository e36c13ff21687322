"""JAX's exported and lowered functions."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any

from irt.formats import dumps, loads
from irt.interop import Adopted, from_mlir
from irt.ir import Module


def _device(platforms: Iterable[str]) -> str:
    return next((platform for platform in platforms if platform != "cpu"), "cpu")


def exported(thing: Any) -> Adopted:
    def restore(module: Module) -> Any:
        return dataclasses.replace(thing, mlir_module_serialized=dumps(module, "mlirbc"))

    module = loads(bytes(thing.mlir_module_serialized), f"<exported {thing.fun_name}>")
    return Adopted(module, ("stablehlo",), restore, _device(thing.platforms), fixed_interface=True)


def lowered(thing: Any) -> Adopted:
    inner = from_mlir.module(thing.compiler_ir("stablehlo"))

    def restore(module: Module) -> Any:
        # JAX has no public way to give a `Lowered` another module.
        result = copy.copy(thing)
        result._lowering = lowering = copy.copy(thing._lowering)
        lowering._hlo, lowering._executable = inner.restore(module), None
        return result

    return Adopted(inner.module, ("stablehlo",), restore, _device(thing._lowering._platforms), fixed_interface=True)
