"""JAX's exported and lowered functions."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from irt.dialects import DIALECTS
from irt.errors import Error, UnsupportedError
from irt.formats import dumps, loads
from irt.interop import Adopted, from_mlir
from irt.ir import ArrayWeight, Function, Module, Type, Value
from irt.manager import written
from irt.mlir.bytecode import artifact_version, write_bytecode

_Inputs = dict[int, tuple[Type, dict[str, Any]]]
"""The type and the attributes of some inputs, by position."""


def _device(platforms: Iterable[str]) -> str:
    return next((platform for platform in platforms if platform != "cpu"), "cpu")


def _serialized(module: Module, version: str | None) -> bytes:
    """JAX chose a `version` that older releases can read. A newer one is taken only if the module now needs it."""
    if version:
        with suppress(Error):
            return b"".join(write_bytecode(written(module), version))
    return dumps(module, "mlirbc")


def exported(thing: Any) -> Adopted:
    def restore(module: Module) -> Any:
        return dataclasses.replace(thing, mlir_module_serialized=_serialized(module, artifact_version(original)))

    original = bytes(thing.mlir_module_serialized)
    module = loads(original, f"<exported {thing.fun_name}>")
    return Adopted(module, ("stablehlo",), restore, _device(thing.platforms), fixed_interface=True)


def lowered(thing: Any) -> Adopted:
    inner = from_mlir.module(thing.compiler_ir("stablehlo"))
    hoisted = _take_constants_back(inner.module.main, thing._lowering.const_args)

    def restore(module: Module) -> Any:
        if hoisted:
            _add_unused_inputs((module := module.copy()).main, hoisted)
        # JAX has no public way to give a `Lowered` another module.
        result = copy.copy(thing)
        result._lowering = lowering = copy.copy(thing._lowering)
        if missing := {"_hlo", "_executable"} - vars(lowering).keys():  # Or the original would run, unnoticed.
            raise UnsupportedError(f"irt cannot give this release of JAX its module back: {min(missing)} is gone")
        lowering._hlo, lowering._executable = inner.restore(module), None
        return result

    return Adopted(inner.module, ("stablehlo",), restore, _device(thing._lowering._platforms), fixed_interface=True)


def _take_constants_back(function: Function, arrays: Sequence[Any]) -> _Inputs:
    """JAX passes what a function closes over as inputs, where no pass could fold it. Returns the inputs that go."""
    import jax

    attrs, gone = function.input_attrs, _Inputs()
    positions = [position for position, each in enumerate(attrs) if each.get("jax.const")]
    for position, array in zip(positions, arrays, strict=True):
        if isinstance(array, jax.Array) and not array.is_fully_replicated:
            continue  # As a constant, it would be whole on every device.
        if jax.numpy.issubdtype(array.dtype, jax.dtypes.prng_key):
            array = jax.random.key_data(array)
        value = function.inputs[position]
        constant = DIALECTS["stablehlo"].constant(ArrayWeight(np.array(array), value.dtype))
        constant.location = function.body.argument_locations.pop(value)
        value.replace_uses(function.body.insert(constant, before=function.body.first).result)
        gone[position] = value.type, attrs[position]
    if gone:
        function.op.attrs["arg_attrs"] = [each for position, each in enumerate(attrs) if position not in gone]
        function.body.arguments = [x for position, x in enumerate(function.inputs) if position not in gone]
    return gone


def _add_unused_inputs(function: Function, inputs: _Inputs) -> None:
    attrs = list(function.input_attrs)
    for position, (type, own) in inputs.items():
        function.inputs.insert(position, Value(type))
        attrs.insert(position, own)
    function.op.attrs["arg_attrs"] = attrs
