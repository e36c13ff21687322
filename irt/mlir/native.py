"""MLIR's and IREE's own passes, run on an irt module."""

from __future__ import annotations

import re

from irt.errors import Error, UsageError
from irt.ir import DerivedWeight, Module, UnknownWeight, Weight
from irt.mlir.bindings import Handle, diagnosis, iree, new_context
from irt.mlir.elements import is_large
from irt.mlir.exporter import GenericText
from irt.mlir.importer import import_module
from irt.mlir.locations import MlirLocation
from irt.mlir.syntax import list_items


def is_native_pass(name: str) -> bool:
    """Whether MLIR or IREE has a pass or pipeline of this name."""
    if not re.fullmatch(r"[\w-]+", name):
        return False
    try:
        _pass_manager(f"any({name})", new_context(iree()))
    except UsageError:
        return False
    return True


def run_native(module: Module, pipeline: str) -> Module:
    """What `pipeline`, such as `builtin.module(cse)` or just `cse`, makes of a module in dialect form."""
    resources = _Resources()
    context = new_context(iree())
    context.load_all_available_dialects()  # Not every pass declares the dialects that it needs.
    text = GenericText(module, resources.stand_in, debug_info=True)
    if b'"sdy.manual_computation"' in text.text:
        raise Error("native passes cannot carry a shard_map, as IREE does not know Shardy's ops", module.location)
    parsed = text.parse(iree(), context)
    anchored = re.fullmatch(r"\s*builtin\.module\((.*)\)\s*", pipeline, re.DOTALL)
    for step in list_items(f"({anchored[1] if anchored else pipeline})", 0):
        try:
            _run(f"builtin.module({step})", parsed)
        except Error as error:
            if not re.search("restricted to|unable to schedule|on an unsupported operation", error.cause):
                raise
            _run(f"builtin.module(any({step}))", parsed)  # As in mlir-opt, a function pass runs on each function.
    result = import_module(parsed, restore=resources.restore)
    result.format, result.notes, result.location = module.format, list(module.notes), module.location
    result.entry = module.entry
    return result


def _pass_manager(pipeline: str, context: Handle) -> Handle:
    from iree.compiler.passmanager import PassManager

    try:
        return PassManager.parse(pipeline, context)
    except ValueError as error:
        raise UsageError(str(error).partition("\n")[0].rpartition("error: ")[2]) from None


def _run(pipeline: str, parsed: Handle) -> None:
    try:
        _pass_manager(pipeline, parsed.context).run(parsed.operation)
    except iree().MLIRError as error:
        cause, location = diagnosis(error)
        raise Error(f"{pipeline} failed: {cause}", location and MlirLocation(location, "<module>").place) from None


class _Resources:
    """Large and unknown weights pass through as named resources with no data, which nothing folds or merges."""

    def __init__(self) -> None:
        self._weights: dict[str, Weight] = {}

    def stand_in(self, weight: Weight) -> str | None:
        if weight.known and not is_large(weight):
            return None
        name = f"irt_weight_{len(self._weights)}"
        self._weights[name] = weight
        return f"dense_resource<{name}>"

    def restore(self, read: Weight) -> Weight:
        weight = self._weights.get(read.name) if isinstance(read, UnknownWeight) else None
        if weight is None or weight.type == read.type:
            return weight or read
        if isinstance(weight, UnknownWeight):
            return UnknownWeight(read.type, f"{weight.name} as {read.type}", weight.why)
        # A pass gave the same bytes another type.
        shape, dtype = read.type
        return DerivedWeight(
            read.type, lambda values: values.ravel().view(dtype.numpy).reshape(shape), [weight], "view"
        )
