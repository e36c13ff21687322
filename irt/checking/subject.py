"""One side of a comparison: a function that can be run in several precisions."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from irt import ops
from irt.dialects import expanded, view
from irt.inputs import held_tensor
from irt.ir import Array, Function, Module, Op, Shape, TensorType
from irt.manager import written
from irt.shapes import all_fixed, estimate, fixed
from irt.targets import Executable
from irt.targets.numpy import Evaluate, Interpreter, evaluate_wide

_SMALL_ELEMENTS = 1 << 21
"""A function whose values hold no more than this in all is cheap enough to run many times."""


class Subject:
    def __init__(self, module: Module, function: Function, on_xla: bool = False) -> None:
        """`function` is the expanded form of one of the functions of `module`."""
        self.module, self.function = module, function
        self.on_xla = on_xla
        self.output_names = function.output_names if on_xla else Interpreter(function).output_names
        values = [*function.inputs, *(value for op in function.body.walk() for value in op.results)]
        tensors = [value.type for value in values if isinstance(value.type, TensorType)]
        self.is_small = sum(estimate(tensor.size) for tensor in tensors) <= _SMALL_ELEMENTS
        self.retries = 24 if self.is_small else 6
        self.floats = {tensor.dtype.as_real for tensor in tensors if tensor.dtype.as_real.is_float}

    @functools.cached_property
    def _compiled(self) -> Executable:
        from irt.targets import xla

        return xla.load(self.module, self.function.name)

    @functools.cached_property
    def rebuilt(self) -> Subject:
        """The function as it is once it has been viewed and built, with no pass in between."""
        view(module := self.module.copy())
        module = written(module)
        function = next(each for each in expanded(module).functions if each.name == self.function.name)
        return Subject(module, function, self.on_xla)

    def run(self, inputs: Sequence[Array], evaluate: Evaluate = ops.evaluate) -> list[Array]:
        """XLA has only the precision that is written, whatever `evaluate` is."""
        executable = self._compiled if self.on_xla else Interpreter(self.function, evaluate=evaluate)
        return executable.fetch(executable.stage(self._fitted(inputs))())

    def first_overflow(self, inputs: Sequence[Array]) -> Op | None:
        """The first op that makes an infinity of finite operands, where wide precision would not."""
        found: list[Op] = []

        def observe(op: Op, operands: Sequence[Array], results: Sequence[Array]) -> None:
            if not found and operands and not op.traits.movement and op.result.dtype.is_float:
                infinite = ~np.isfinite(results[0])
                if infinite.any() and (infinite & np.isfinite(evaluate_wide(op, operands)[0])).any():
                    found.append(op)

        if not self.on_xla:
            Interpreter(self.function, observe=observe).stage(self._fitted(inputs))()
        return found[0] if found else None

    def _fitted(self, inputs: Sequence[Array]) -> list[Array]:
        """Conversion may narrow the type of an input, change its rank, or make pairs of its complex numbers."""
        types = map(held_tensor, self.function.inputs, self.function.input_names)
        with np.errstate(all="ignore"):
            return [
                with_axes(array if dtype.is_complex else as_pairs(array), shape).astype(dtype.numpy, copy=False)
                for array, (shape, dtype) in zip(inputs, types)
            ]


def as_pairs(array: Array) -> Array:
    """`array` as Core ML takes it: the parts of complex numbers lie along a new last axis."""
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array


def as_original(result: Array, original: Array) -> Array:
    """The `result` of a converted model, in the form that the `original` has, if only Core ML's interface differs."""
    if not np.iscomplexobj(original) or np.iscomplexobj(result):
        return with_axes(result, original.shape)
    pairs = with_axes(result, (*original.shape, 2))
    return np.ascontiguousarray(pairs, np.float64).view(np.complex128)[..., 0] if pairs.shape[-1:] == (2,) else result


def with_axes(array: Array, shape: Shape) -> Array:
    """`array` in `shape`, if the two differ only because Core ML has no scalars and no rank above 5."""
    ranks = {array.ndim, len(shape)}
    beyond_core_ml = len(ranks) > 1 and (0 in ranks or max(ranks) > 5)
    return (
        array.reshape(fixed(shape)) if beyond_core_ml and all_fixed(shape) and array.size == math.prod(shape) else array
    )
