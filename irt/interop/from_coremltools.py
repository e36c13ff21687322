"""coremltools' models and programs, which cross as Core ML's protobuf message and a folder of weights."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import coremltools as ct
from coremltools.converters.mil.backend.mil.load import MILProtoExporter
from coremltools.converters.mil.frontend.milproto.load import load as load_program

from irt.dialects.mil.names import Names
from irt.errors import InputError
from irt.formats import coreml
from irt.interop import Adopted
from irt.ir import Module


def _written(module: Module, weights: str) -> Any:
    return ct.proto.Model_pb2.Model.FromString(coreml.write_model(module, Path(weights)).SerializeToString())


def _read(spec: Any, weights: str | None) -> Module:
    module = coreml.read_model(spec, Path(weights) if weights else None)
    module.format = "mlpackage"
    return module


def model(thing: Any) -> Adopted:
    def restore(module: Module) -> Any:
        with tempfile.TemporaryDirectory() as weights:
            return ct.models.MLModel(
                _written(module, weights),
                weights_dir=weights,
                compute_units=thing.compute_unit,
                # Loading compiles the model, which is slow, so it happens only if it did for the original.
                skip_model_load=thing.__proxy__ is None,
                function_name=thing.function_name,
            )

    return Adopted(_read(thing.get_spec(), thing.weights_dir), ("mil",), restore)


def program(thing: Any) -> Adopted:
    def restore(module: Module) -> Any:
        with tempfile.TemporaryDirectory() as weights:
            spec = _written(module, weights)
            return load_program(spec, spec.specificationVersion, weights)

    version = int(max(ct.target.iOS15, *(function.opset_version or 0 for function in thing.functions.values())))
    spec = ct.proto.Model_pb2.Model(specificationVersion=version)
    # The weight file stays mapped once its folder is gone.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as weights:
        try:
            spec.mlProgram.CopyFrom(MILProtoExporter(thing, weights, version).export())
        except (ValueError, TypeError, NotImplementedError) as error:
            raise InputError(f"coremltools cannot export this program: {error}") from error
        for function in spec.mlProgram.functions.values():
            block, legal = function.block_specializations[function.opset], functools.cache(Names().claim)
            for name in (*(each.name for each in function.inputs), *block.outputs):
                legal(name)  # The interface has the first choice.
            _rename(function.inputs, block, legal)
        return Adopted(_read(spec, weights), ("mil",), restore)


def _rename(inputs: Any, block: Any, legal: Callable[[str], str]) -> None:
    """A program still has PyTorch's names, such as `0.weight`: coremltools makes them legal only as it saves."""
    named = [*inputs]
    for op in block.operations:
        named += op.outputs
        named += [item for argument in op.inputs.values() for item in argument.arguments if item.name]
        for inner in op.blocks:
            _rename(inner.inputs, inner, legal)
    for item in named:
        item.name = legal(item.name)
    block.outputs[:] = map(legal, list(block.outputs))
