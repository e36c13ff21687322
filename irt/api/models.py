"""Calls that take a model of any kind."""

from __future__ import annotations

import dataclasses
import difflib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from irt import formats
from irt.api.optimizing import Options, collector_paused, given_options, optimize
from irt.errors import UsageError
from irt.interop import adopt, is_torch
from irt.ir import Array, Module
from irt.rewrite.passes import Promise
from irt.settings import Check, Settings

if TYPE_CHECKING:
    from irt.checking import Comparison
    from irt.inputs import Arrays
    from irt.inspection.model import Inspection


def to_coreml(
    model: Any,
    /,
    *examples: Any,
    path: str | os.PathLike[str] | None = None,
    pipeline: str = "coreml",
    dynamic_shapes: Any = None,
    **options: Any,
) -> Module:
    """Convert a PyTorch module, an exported program or a JAX function to Core ML, and save it at `path` if given.

    The inputs have the shapes of `examples` and the names of the model's parameters. Examples that are arrays also
    serve to measure the error of fp16. `input_shapes` lets sizes vary, and so for PyTorch does `dynamic_shapes`, as in
    `torch.export`. Any other keyword is one of the `Options`, or else an example for a PyTorch module.
    """
    if is_torch(model, "Module"):
        from irt.interop import torch_export

        keywords = {name: options.pop(name) for name in list(options) if _is_example(name, options[name], model)}
        model = torch_export.export(model, examples, keywords, dynamic_shapes, given_options(cast(Options, options)))
    elif callable(model) and any(is_torch(example, "Tensor") for example in examples):
        raise UsageError("PyTorch exports only an nn.Module; give one whose forward calls this function")
    elif dynamic_shapes is not None:
        raise UsageError("dynamic_shapes is for a PyTorch module; input_shapes lets the sizes of any model vary")
    elif callable(model) and not is_torch(model, "ExportedProgram"):
        from irt.api.jax_export import export, held_examples

        options.setdefault("examples", held_examples(examples))
        model = export(model, examples, given_options(cast(Options, options)))
    elif examples and not isinstance(model, Mapping):  # That is a state dict, which gets an error of its own.
        raise UsageError("a model that is exported already takes no examples")
    if path is not None and options.get("check") is True:
        options["check"] = Check(format="mlpackage")
    with collector_paused():
        adopted = dataclasses.replace(adopt(model), dialects=())  # So that a model of coremltools gives a module too.
    module: Module = optimize(adopted, f"{pipeline},convert{{to=mil}},bound-shapes", **options)
    if path is not None:
        module.save(path, "mlpackage")
    return module


def _is_example(name: str, item: Any, model: Any) -> bool:
    from irt.interop import torch_export

    is_taken = torch_export.takes(model)(name)
    if is_torch(item, "Tensor") or (is_taken and name not in Options.__annotations__):
        return True
    return is_taken is None and not difflib.get_close_matches(name, Options.__annotations__, 1, cutoff=0.8)


def load(model: Any, *, rehearse: bool = False) -> Module:
    """A new module, from a path or from anything else that `optimize` takes. `rehearse` is as in `formats.load`."""
    is_path = isinstance(model, os.PathLike) or (isinstance(model, str) and "\n" not in model)
    return formats.load(model, rehearse=rehearse) if is_path else adopt(model).module


def _module(model: Any) -> Module:
    return model if isinstance(model, Module) else load(model)


def run(model: Any, inputs: Arrays, backend: str = "xla", *, wide: bool | None = None) -> dict[str, Array]:
    """The outputs of anything that `optimize` takes, in order and by name.

    `inputs` are found by name, or as `arg0`, `arg1`, ...
    """
    from irt import targets

    return targets.run(_module(model), inputs, backend, wide=wide)


def inspect(model: Any, *args: Any, **options: Any) -> Inspection:
    """`irt.inspection.inspect`, for anything that `optimize` takes."""
    from irt import inspection

    return inspection.inspect(_module(model), *args, **options)


def check(
    before: Any, after: Any, promise: Promise, settings: Settings | None = None, how: Check | None = None
) -> Comparison:
    """`irt.checking.check`, for any two things that `optimize` takes."""
    from irt import checking

    return checking.check(_module(before), _module(after), promise, settings, how)


def cut_into_chunks(model: Any, max_bytes: int) -> list[Module]:
    """Core ML models that do the work of `model` when run in order, each with at most `max_bytes` of weights."""
    from irt.ane import chunks

    return chunks.cut_into_chunks(_module(model), max_bytes)
