"""PyTorch's exported programs, which cross as a `.pt2`."""

from __future__ import annotations

import copy
import dataclasses
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind, SymIntArgument, TensorArgument
from torch.utils import _pytree as pytree

from irt.errors import InputError
from irt.formats.pt2.archive import Archive
from irt.formats.pt2.program import read_program
from irt.interop import Adopted
from irt.ir import Array
from irt.ir.mapped import map_file


def exported(program: Any) -> Adopted:
    # The file stays mapped once its folder is gone.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, warnings.catch_warnings(action="ignore"):
        try:
            torch.export.save(_savable(program), path := Path(folder) / "model.pt2")
        except Exception as error:
            raise InputError(f"PyTorch cannot save this program: {first_line(error)}") from error
        module = read_program(Archive(map_file(path), "model"))
    module.format = "pt2"
    leaves, places = pytree.tree_leaves(program.example_inputs or ()), input_places(program)
    if not leaves:
        return Adopted(module)

    def reference(*arrays: Array) -> list[Array]:
        return outputs_of(program.module(), program, [_like(x, leaves[at]) for x, at in zip(arrays, places.values())])

    examples = {name: _as_array(leaves[place]) for name, place in places.items() if _has_values(leaves[place])}
    has_states = len(module.main.inputs) > len(places)  # Running such a program would change the user's buffers.
    return Adopted(module, examples=examples, reference=None if has_states else reference)


def input_places(program: Any) -> dict[str, int]:
    """For each input that the export has not fixed, its place among the leaves of the examples."""
    given = [spec.arg for spec in program.graph_signature.input_specs if spec.kind is InputKind.USER_INPUT]
    return {arg.name: place for place, arg in enumerate(given) if isinstance(arg, TensorArgument | SymIntArgument)}


def outputs_of(model: Callable[..., Any], program: Any, inputs: Sequence[Any]) -> list[Array]:
    """Call `model` as `program` was called when it was exported, but on these inputs."""
    leaves, tree = pytree.tree_flatten(program.example_inputs)
    for place, x in zip(input_places(program).values(), inputs, strict=True):
        leaves[place] = x
    args, kwargs = pytree.tree_unflatten(leaves, tree)
    with torch.no_grad(), _TiesInOrder():
        results = pytree.tree_leaves(plain(model(*args, **kwargs)))
    return [_as_array(x) for x in results if isinstance(x, torch.Tensor | int | float)]


class _TiesInOrder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """PyTorch leaves the order of equal elements open. irt keeps it, so the reference has to."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        stable = _STABLE.get(getattr(function, "__name__", "").partition(".")[0])
        return (stable if stable and "out" not in (kwargs or {}) else function)(*args, **kwargs or {})


def _sort(input: Any, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Any:
    return input.sort(dim=dim, descending=descending, stable=True)


def _top_k(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return torch.return_types.topk([x.narrow(dim, 0, k) if x.ndim else x for x in _sort(input, dim, largest)])


_STABLE: dict[str, Callable[..., Any]] = {"sort": _sort, "argsort": lambda *a, **k: _sort(*a, **k)[1], "topk": _top_k}


def plain(result: Any) -> Any:
    """A model's result in dicts and lists, without the objects that an export cannot return, such as a cache."""
    if isinstance(result, Mapping):
        return {key if isinstance(key, int) else str(key): plain(item) for key, item in result.items()}
    if dataclasses.is_dataclass(result):
        return {field.name: plain(getattr(result, field.name)) for field in dataclasses.fields(result)}
    if isinstance(result, tuple | list):
        fields = getattr(result, "__match_args__", None)
        return plain(dict(zip(fields, result))) if fields else list(map(plain, result))
    is_known = isinstance(result, torch.Tensor | torch.SymInt | torch.SymFloat | int | float)
    return result if is_known or type(result) in pytree.SUPPORTED_NODES else None


def _savable(program: Any) -> Any:
    """A copy without the user's own classes, which PyTorch saves only if they were registered under a name."""
    entry, *others = program.module_call_graph
    leaves_in, results = [0] * entry.signature.in_spec.num_leaves, [0] * entry.signature.out_spec.num_leaves
    with suppress(Exception):
        named = plain(pytree.tree_unflatten(results, entry.signature.out_spec))
        results = named if pytree.tree_leaves(named) == results else results
    specs = {"in_spec": pytree.tree_structure((tuple(leaves_in), {})), "out_spec": pytree.tree_structure(results)}
    program = copy.copy(program)
    program._module_call_graph = [dataclasses.replace(entry, signature=dataclasses.replace(entry.signature, **specs))]
    program._module_call_graph += others
    program._example_inputs = None
    return program


def _has_values(x: Any) -> bool:
    return not isinstance(x, torch.Tensor) or (type(x) is torch.Tensor and not x.is_meta)


def _as_array(x: Any) -> Array:
    """A copy. Floats that NumPy lacks are widened."""
    if not isinstance(x, torch.Tensor):
        return np.asarray(x)
    is_foreign = x.is_floating_point() and x.dtype not in (torch.float16, torch.float32, torch.float64)
    return np.array((x.float() if is_foreign else x).numpy(force=True))


def _like(array: Array, example: Any) -> Any:
    if not isinstance(example, torch.Tensor):
        return array.item()
    return torch.tensor(array.astype(np.float32) if array.dtype.kind == "V" else array).to(example)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
