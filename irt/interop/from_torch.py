"""PyTorch's modules and exported programs, which cross as a `.pt2`."""

from __future__ import annotations

import dataclasses
import inspect
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind, SymIntArgument, TensorArgument
from torch.utils import _pytree as pytree

from irt.errors import InputError, UsageError, unknown_name
from irt.formats import load
from irt.inputs.shapes import RangeDim, read_shapes
from irt.interop import Adopted
from irt.ir import Array, FileLocation


def exported(program: Any) -> Adopted:
    # The file stays mapped once its folder is gone.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, warnings.catch_warnings(action="ignore"):
        try:
            torch.export.save(program, path := Path(folder) / "model.pt2")
        except Exception as error:
            raise InputError(f"PyTorch cannot save this program: {_first_line(error)}") from error
        module = load(path)
    module.location = FileLocation("model")
    given = [spec.arg for spec in program.graph_signature.input_specs if spec.kind is InputKind.USER_INPUT]
    leaves, tree = pytree.tree_flatten(program.example_inputs or ())
    if len(leaves) != len(given):
        return Adopted(module)
    places = {arg.name: place for place, arg in enumerate(given) if isinstance(arg, TensorArgument | SymIntArgument)}

    def reference(*arrays: Array) -> list[Array]:
        filled = list(leaves)
        for place, array in zip(places.values(), arrays, strict=True):
            filled[place] = _like(array, leaves[place])
        args, kwargs = pytree.tree_unflatten(filled, tree)
        with torch.no_grad():
            results = pytree.tree_leaves(program.module()(*args, **kwargs))
        return [_as_array(x) for x in results if isinstance(x, torch.Tensor | int | float)]

    examples = {name: _as_array(leaves[place]) for name, place in places.items() if not _is_empty(leaves[place])}
    has_states = len(module.main.inputs) > len(places)  # Running such a program would change the user's buffers.
    return Adopted(module, examples=examples, reference=None if has_states else reference)


def _is_empty(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and (x.is_meta or type(x) is not torch.Tensor)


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


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def takes(model: Any) -> Callable[[str], bool | None]:
    """Tells whether `model` has a parameter of a name, or gives None where it takes any."""
    parameters = inspect.signature(model.forward).parameters
    is_open = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return lambda name: name in parameters or (None if is_open else False)


def export(
    model: Any, args: Sequence[Any], kwargs: Mapping[str, Any], dynamic_shapes: Any, input_shapes: Mapping[str, Any]
) -> Any:
    """`torch.export.export`. Without `dynamic_shapes`, the axes are free that `input_shapes` lets vary."""
    if isinstance(model, torch.jit.ScriptModule):
        raise UsageError("irt does not read TorchScript; give the nn.Module that it was made from")
    if model.training:
        raise UsageError("the model is in training mode, in which dropout and batch norms differ; call .eval() first")
    args, kwargs = pytree.tree_map_only(np.ndarray, torch.tensor, (tuple(args), dict(kwargs)))
    try:
        named = inspect.signature(model.forward).bind(*args, **kwargs).arguments | dict(kwargs)
    except TypeError as error:
        raise UsageError(f"the examples do not fit the model's forward: {error}") from None
    if dynamic_shapes is None and input_shapes:
        dynamic_shapes = _free_axes({k: x for k, x in named.items() if isinstance(x, torch.Tensor)}, input_shapes)
    hook = model.register_forward_hook(lambda _model, _inputs, result: _plain(result))
    try:
        with torch.no_grad():
            return torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
    except Exception as error:
        raise InputError(f"torch.export cannot trace the model: {_first_line(error)}") from error
    finally:
        hook.remove()


def _free_axes(tensors: Mapping[str, Any], input_shapes: Mapping[str, Any]) -> Any:
    free = torch.export.ShapesCollection()
    for name, given in input_shapes.items():
        if name not in tensors:
            raise unknown_name("input", name, tensors)
        columns = zip(tensors[name].shape, zip(*read_shapes(name, given)))
        varying = {
            axis: size
            for axis, (size, sizes) in enumerate(columns)
            if isinstance(sizes[0], RangeDim) or {*sizes} != {size}
        }
        if fixed := [axis for axis, size in varying.items() if size < 2]:
            raise UsageError(
                f"PyTorch fixes a size of 1, so the example for '{name}' needs at least 2 on axis {fixed[0]}"
            )
        free[tensors[name]] = dict.fromkeys(varying, torch.export.Dim.DYNAMIC)
    return free


def _plain(result: Any) -> Any:
    """A model's result in dicts and lists, without the objects that an export cannot return, such as a cache."""
    if isinstance(result, Mapping):
        return {key: _plain(item) for key, item in result.items()}
    if dataclasses.is_dataclass(result):
        return {field.name: _plain(getattr(result, field.name)) for field in dataclasses.fields(result)}
    if isinstance(result, tuple | list):
        return _plain(result._asdict()) if hasattr(result, "_asdict") else list(map(_plain, result))
    is_known = isinstance(result, torch.Tensor | torch.SymInt | torch.SymFloat | int | float)
    return result if is_known or type(result) in pytree.SUPPORTED_NODES else None
