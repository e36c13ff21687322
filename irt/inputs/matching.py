"""Matching arrays to a model's inputs."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np

from irt.errors import InputError, UnsupportedError, UsageError
from irt.formats.arrays import read_arrays
from irt.ir import (
    STATE,
    Array,
    ArrayWeight,
    DerivedWeight,
    DType,
    Function,
    StateType,
    TensorType,
    Value,
    Weight,
    fits,
    plain_name,
)
from irt.shapes import fixed

Arrays: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]
"""Arrays by name, or the path of an `.npz` or `.safetensors` file of them."""


def named_weights(arrays: Arrays) -> dict[str, Weight]:
    if isinstance(arrays, str | os.PathLike):
        return read_arrays(arrays)
    if not isinstance(arrays, Mapping):
        raise UsageError(f"arrays are given by name, in a dict or a file, and not as a {type(arrays).__name__}")
    named = {}
    for name, array in arrays.items():
        try:
            named[name] = array if isinstance(array, Weight) else ArrayWeight(_untracked(array))
        except (KeyError, ValueError):
            raise InputError(f"'{name}' is not an array of numbers") from None
    return named


def _untracked(array: Any) -> Any:
    """NumPy takes no tensor of PyTorch that has a gradient, is on another device or is in bf16."""
    if not hasattr(array, "requires_grad"):
        return array
    return (array.float() if str(array.dtype) == "torch.bfloat16" else array).numpy(force=True)


def held_tensor(value: Value, name: str) -> TensorType:
    """The type of the array that stands for an input, which may be a state."""
    type = value.type.tensor if isinstance(value.type, StateType) else value.type
    if not isinstance(type, TensorType):
        raise UnsupportedError(f"the input '{name}' is a {type}, for which no array can stand")
    return type


def find_inputs(function: Function, arrays: Mapping[str, Any]) -> dict[int, str]:
    """For the position of each input that `arrays` has, its key there: the input's name, or else its position.

    The name may be spelt as in a package. A position is `argN`, or `arr_N` as `numpy.savez` calls an unnamed array.
    """
    names, found = function.input_names, {}
    taken = set(names)
    for position, name in enumerate(names):
        keys = name, *(key for key in (plain_name(name), f"arg{position}", f"arr_{position}") if key not in taken)
        if key := next((key for key in keys if key in arrays), None):
            found[position] = key
    return found


def match_inputs(function: Function, arrays: Arrays) -> dict[str, Array]:
    """An array of the right type for each input, in order. Others are ignored, and a state starts as zeros."""
    given = named_weights(arrays)
    found, matched = find_inputs(function, given), {}
    for position, (name, value) in enumerate(zip(function.input_names, function.inputs)):
        type = held_tensor(value, name)
        if position in found:
            matched[name] = fit_weight(given[found[position]], type, name, rounding=True).array()
        elif (isinstance(value.type, StateType) or STATE in function.input_attrs[position]) and type.is_static:
            matched[name] = np.zeros(fixed(type.shape), type.dtype.numpy)
        else:
            missing = f"no array is given for the input '{name}', a {type}; the arrays are: {name_list(given)}"
            raise InputError(missing + _renaming_hint(function, given, found))
    return matched


def _renaming_hint(function: Function, given: Mapping[str, Weight], found: Mapping[int, str]) -> str:
    """Arrays of one shape, such as ids and a mask, could be taken for each other, so the user must confirm a guess."""
    spare, names = [key for key in given if key not in found.values()], function.input_names
    for position, value in enumerate(function.inputs):
        if position not in found and isinstance(value.type, TensorType):
            if (key := next((key for key in spare if fits(given[key].type.shape, value.shape)), None)) is None:
                return ""
            spare.remove(key)
            names[position] = key
    return f". If they are the inputs in this order, add --input-names {shlex.quote(','.join(names))}"


def fit_weight(weight: Weight, type: TensorType, name: str, rounding: bool = False) -> Weight:
    """`weight` with the element type of the input `name`. No value may change, unless floats allow `rounding`."""
    if weight.type.shape == () and type.shape == (1,):  # Core ML has no scalar inputs.
        weight = ArrayWeight(weight.array().reshape(1), weight.type.dtype)
    if not fits(weight.type.shape, type.shape):
        raise InputError(f"the input '{name}' is a {type}, but its array is a {weight.type}")
    old, new = weight.type.dtype, type.dtype
    if old is new:
        return weight
    if not new.holds(old) and not _survives(weight.array(), new, rounding and old.is_float and new.is_float):
        raise InputError(f"the input '{name}' is a {type}, which cannot hold the values of its array, a {weight.type}")
    type = TensorType(weight.type.shape, new)
    return DerivedWeight(type, lambda x: x.astype(new.numpy), [weight], ("as", new), elementwise=True)


def _survives(values: Array, dtype: DType, rounding: bool) -> bool:
    if values.dtype.kind in "cU":
        return values.dtype.kind == dtype.numpy.kind
    with np.errstate(all="ignore"):
        cast = values.astype(dtype.numpy)
    if rounding:
        return np.array_equal(np.isfinite(cast), np.isfinite(values))
    return np.array_equal(cast, values, equal_nan=True)


def name_list(names: Collection[str]) -> str:
    return ", ".join(list(names)[:8]) + ", ..." * (len(names) > 8) or "none"
