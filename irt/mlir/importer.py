"""An MLIR module as an irt module in dialect form. Nothing here knows any op but the functions."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any

from irt.errors import Error, InputError, UnsupportedError
from irt.ir import FUNCTION_OPS, Block, Module, Op, Symbol, Type, Value
from irt.mlir.attributes import AttributeReader, Restore
from irt.mlir.bindings import Handle, bindings_of, operations, without_python_dialects
from irt.mlir.limits import MAX_NESTING
from irt.mlir.locations import MlirLocation
from irt.mlir.syntax import read_type

MIL_NAMES = "mil.names"
"""In MLIR only: the names of an op's results, then of its blocks' arguments."""


class BranchError(UnsupportedError):
    """A region has several blocks."""


def import_module(mlir_module: Handle, file: str = "<module>", restore: Restore = lambda weight: weight) -> Module:
    """A graph of its own for a module of any MLIR bindings. Constants are viewed in place, not copied."""
    with without_python_dialects(bindings_of(mlir_module.operation)):
        return _Importer(mlir_module.operation, file, restore).module()


def named_values(op: Op) -> list[Value]:
    """The values that `MIL_NAMES` lists."""
    return [*op.results, *(argument for region in op.regions for argument in region.arguments)]


def _take_wrapped_names(module: Module) -> None:
    """With symbolic shapes, JAX names only the arguments of the function that its entry point wraps."""
    for wrapped in module.functions:
        if wrapped.name == "_wrapped_jax_export_main":
            for call in module.main.body:
                if call.attrs.get("callee") == Symbol(wrapped.name):
                    for operand, argument in zip(call.operands, wrapped.inputs):
                        operand.name = operand.name or (None if operand.op else argument.name)


class _Types(dict[Handle, Type]):
    def __missing__(self, handle: Handle) -> Type:
        return self.setdefault(handle, read_type(str(handle)))


class _Importer:
    def __init__(self, root: Handle, file: str, restore: Restore) -> None:
        self.ir, self.context, self.file = bindings_of(root), root.context, file
        self.pending = iter(operations(root, self.ir))
        self.attributes = AttributeReader(self.ir, self.context, restore)
        self.types = _Types()
        self.values: dict[Handle, Value] = {}
        self.hides_properties: dict[str, bool] = {}
        """For each op name seen."""

    def module(self) -> Module:
        root = next(self.pending)
        module = Module("", self.attrs(root, root.name), MlirLocation(root.location, self.file))
        self.fill(module.body, root.regions[0].blocks[0], 0)
        if module.attrs.get("jax.uses_shape_polymorphism"):
            _take_wrapped_names(module)
        return module

    def fill(self, block: Block, source: Handle, depth: int) -> None:
        values, types, file = self.values, self.types, self.file
        for operation in itertools.islice(self.pending, len(source.operations)):
            name, location = operation.name, MlirLocation(operation.location, file)
            try:
                operands, nested = [values[operand] for operand in operation.operands], operation.regions
                regions = [self.region(region, depth + 1) for region in nested] if len(nested) else ()
                op = Op(name, operands, (), self.attrs(operation, name), regions, location)
                for result in operation.results:
                    values[result] = value = Value(types[result.type], op)
                    op.results.append(value)
            except KeyError:
                raise UnsupportedError(f"'{name}' uses a value before it is defined", location) from None
            except Error as error:
                error.location = error.location or location
                raise
            if name in FUNCTION_OPS and op.regions[0].first:
                self.finish_function(op)
            if MIL_NAMES in op.attrs:
                self.take_names(op)
            block.insert(op)

    def region(self, region: Handle, depth: int) -> Block:
        if depth > MAX_NESTING:
            raise InputError(f"regions are nested more than {MAX_NESTING} deep")
        if len(region.blocks) > 1:
            raise BranchError("a region has several blocks; irt holds only structured control flow")
        if not len(region.blocks):
            return Block()
        source = region.blocks[0]
        handles = list(source.arguments)
        block = Block([self.types[handle.type] for handle in handles])
        for handle, argument in zip(handles, block.arguments):
            self.values[handle] = argument
            block.argument_locations[argument] = MlirLocation(handle.location, self.file)
        self.fill(block, source, depth)
        return block

    def attrs(self, operation: Handle, name: str) -> dict[str, Any]:
        if (hidden := self.hides_properties.get(name)) is None:
            hidden = not name.startswith("mil.") and not self.context.is_registered_operation(name)
            self.hides_properties[name] = hidden
        if not hidden:
            try:
                return {key: self.attributes.read(attribute) for key, attribute in operation.attributes.items()}
            except TypeError:
                pass
        return self.attributes.read_printed(operation)

    def finish_function(self, op: Op) -> None:
        del op.attrs["function_type"]
        locations = op.regions[0].argument_locations.items()
        names = {argument: location.name for argument, location in locations if isinstance(location, MlirLocation)}
        uses = Counter(names.values())  # A location that several arguments share names none of them.
        for argument, name in names.items():
            argument.name = name if uses[name] == 1 else None

    def take_names(self, op: Op) -> None:
        names = op.attrs.pop(MIL_NAMES)
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise InputError(f"{MIL_NAMES} must be a list of strings", op.location)
        for value, name in zip(named_values(op), names):
            value.name = name or None
