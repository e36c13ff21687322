"""One side of a comparison: a function that can be run in several precisions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from irt import ops
from irt.dialects import build, view
from irt.inputs import held_tensor
from irt.ir import Array, DType, Function, Module, Op, StateType, TensorType
from irt.targets.numpy import Evaluate, Interpreter, evaluate_wide, expanded

_SMALL_ELEMENTS = 1 << 21
"""A function whose values hold no more than this in all is cheap enough to run many times."""


class Subject:
    def __init__(self, module: Module, function: Function, on_xla: bool = False) -> None:
        """`function` is the expanded form of one of the functions of `module`."""
        self.module, self.function = module, function
        self.interpreter = None if on_xla else Interpreter(function)
        values = [*function.inputs, *(value for op in function.body.walk() for value in op.results)]
        tensors = [value.type for value in values if isinstance(value.type, TensorType)]
        self.is_small = sum(abs(tensor.size) for tensor in tensors) <= _SMALL_ELEMENTS
        self.retries = 24 if self.is_small else 6
        self.floats = {_real(tensor.dtype) for tensor in tensors if tensor.dtype.kind in ("float", "complex")}
        self._compiled: dict[bool, Any] = {}

    @property
    def output_names(self) -> list[str]:
        named = zip(self.function.input_names, self.function.inputs)
        return self.function.output_names + [name for name, value in named if isinstance(value.type, StateType)]

    @functools.cached_property
    def rebuilt(self) -> Subject:
        """The function as it is once it has been viewed and built, with no pass in between."""
        module = self.module.copy()
        view(module)
        build(module)
        function = next(each for each in expanded(module).functions if each.name == self.function.name)
        return Subject(module, function, self.interpreter is None)

    def run(self, inputs: Sequence[Array], evaluate: Evaluate = ops.evaluate) -> list[Array]:
        if self.interpreter:
            return list(self.interpreter(self._named(inputs), evaluate=evaluate).values())
        if (wide := evaluate is evaluate_wide) not in self._compiled:
            from irt.targets import xla

            self._compiled[wide] = xla.load(self.module, function=self.function.name, widen=wide)
        return list(self._compiled[wide](self._named(inputs)).values())

    def first_overflow(self, inputs: Sequence[Array]) -> Op | None:
        """The first op that makes an infinity of finite operands, where wide precision would not."""
        found: list[Op] = []

        def observe(op: Op, operands: Sequence[Array], results: Sequence[Array]) -> None:
            if not found and operands and not op.traits.movement and op.result.dtype.is_float:
                infinite = ~np.isfinite(results[0])
                if infinite.any() and (infinite & np.isfinite(evaluate_wide(op, operands)[0])).any():
                    found.append(op)

        if self.interpreter:
            self.interpreter(self._named(inputs), observe=observe)
        return found[0] if found else None

    def _named(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """Conversion may rename an input, narrow its type, or give a scalar an axis."""
        named = {}
        for name, value, array in zip(self.function.input_names, self.function.inputs, inputs):
            shape, dtype = held_tensor(value, name)
            with np.errstate(all="ignore"):
                named[name] = (array.reshape(shape) if shape in ((), (1,)) else array).astype(dtype.numpy, copy=False)
        return named


def _real(dtype: DType) -> DType:
    return DType.of(f"float{dtype.bits // 2}") if dtype.kind == "complex" else dtype
