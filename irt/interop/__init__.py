"""Other libraries' model objects: each becomes a module, and a module becomes one of them again."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from irt.errors import UsageError
from irt.formats import load
from irt.ir import Module


@dataclass(frozen=True)
class Adopted:
    """A module of irt's own, made from a thing that it shares nothing mutable with."""

    module: Module
    dialects: tuple[str, ...] = ()
    """The dialects that a thing of this kind can hold."""
    restore: Callable[[Module], Any] = lambda module: module
    """Makes a thing like the original that holds the given module."""
    device: str | None = None
    """What the thing is meant to run on, if it says."""
    fixed_interface: bool = False
    """The thing records the types of its inputs beside the module, so they cannot change."""
    examples: Mapping[str, Any] | None = None
    """The inputs that it was traced with."""
    reference: Callable[..., Any] | None = None
    """Runs it in its own framework, on arrays in the order of its inputs."""


def _kinds(thing: Any) -> set[tuple[str, str]]:
    """Kinds are told by the names of their classes, so that no library is imported just to ask."""
    return {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(thing).__mro__}


def is_torch(thing: Any, kind: str) -> bool:
    return ("torch", kind) in _kinds(thing)


def adopt(thing: Any) -> Adopted:
    if isinstance(thing, Adopted):
        return thing
    if isinstance(thing, Module):
        return Adopted(thing.copy())
    if isinstance(thing, str) and "\n" in thing:
        raise UsageError("a string is taken as a path; for a model's text, give irt.loads(text)")
    if isinstance(thing, str | os.PathLike):
        return Adopted(load(thing))
    if is_torch(thing, "ExportedProgram"):
        from irt.interop import from_torch

        return from_torch.exported(thing)
    if is_torch(thing, "Module"):
        raise UsageError(
            "a PyTorch module needs examples; give torch.export.export(model, examples), or see irt.to_coreml"
        )
    if isinstance(thing, Mapping) and any(is_torch(item, "Tensor") for item in thing.values()):
        raise UsageError("a state dict has weights but no graph; load it into its nn.Module, and convert that")
    kinds = _kinds(thing)
    if kinds & {("jax", "Exported"), ("jax", "Lowered")}:
        from irt.interop import from_jax

        return from_jax.exported(thing) if ("jax", "Exported") in kinds else from_jax.lowered(thing)
    if kinds & {("coremltools", "MLModel"), ("coremltools", "Program")}:
        from irt.interop import from_coremltools

        is_model = ("coremltools", "MLModel") in kinds
        return from_coremltools.model(thing) if is_model else from_coremltools.program(thing)
    if getattr(getattr(thing, "operation", None), "name", None) == "builtin.module":
        from irt.interop import from_mlir

        return from_mlir.module(thing)
    hint = "; for a JAX function, see irt.jit and irt.to_coreml" if callable(thing) else ""
    raise UsageError(
        f"cannot take a {type(thing).__qualname__}; give a path, an irt or MLIR module, a JAX Exported or Lowered, "
        f"a PyTorch ExportedProgram, or a coremltools MLModel or Program{hint}"
    )
