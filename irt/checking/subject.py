"""One side of a comparison: a function that can be run in several precisions, and on its own backend."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from irt import ops
from irt.checking.interface import as_pairs, with_axes
from irt.checking.native import Native
from irt.dialects import expanded, view
from irt.dialects.mil.form import SHAPES
from irt.errors import InputError
from irt.inputs import held_tensor
from irt.ir import NAME, Array, Function, Module, Op, TensorType
from irt.manager import written
from irt.shapes import Assignment, Ints
from irt.targets.numpy import Evaluate, Interpreter, can_interpret, evaluate_wide, run_seconds
from irt.toolkit import outputs_of


class Subject:
    """A subclass may make several functions stand for one, by overriding `run`."""

    def __init__(self, module: Module, function: Function, native: Native | None = None) -> None:
        """`function` is the expanded form of one of the functions of `module`. `native` runs it on another backend."""
        self.module, self.function, self.native = module, function, native
        self.turns = 0
        """How often the latest run entered a loop's body or a branch."""
        self.is_interpreted = native is None or can_interpret(function)
        self.output_names = Interpreter(function).output_names if self.is_interpreted else function.output_names
        for output in outputs_of(function):
            if NAME not in output.attrs:  # JAX may still know it by a key.
                self.output_names[output.position] = output.name
        self._types = list(map(held_tensor, function.inputs, function.input_names))
        self.shapes = [type.shape for type in self._types]
        self.takes_floats = any(type.dtype.as_real.is_float for type in self._types)
        values = [*function.inputs, *(value for op in function.body.walk() for value in op.results)]
        dtypes = {value.dtype.as_real for value in values if isinstance(value.type, TensorType)}
        self.floats = {dtype for dtype in dtypes if dtype.is_float}

    @functools.cached_property
    def rebuilt(self) -> Subject:
        """The function as it is once it has been viewed and built, with no pass in between."""
        view(module := self.module.copy())
        module = written(module)
        return Subject(module, expanded(module).function(self.function.name))

    def seconds(self, turns: int) -> float:
        """A guess at the time of a run with so many `turns`."""
        once, each_trip = run_seconds(self.function)
        return once + each_trip * turns / (sum(len(op.regions) for op in self.function.body.walk()) or 1)

    def admits(self, shapes: Sequence[Ints]) -> bool:
        """Whether inputs of these shapes are within what the function declares."""
        sizes = Assignment()
        with suppress(InputError):
            for declared, shape, attrs in zip(self.shapes, shapes, self.function.input_attrs):
                if len(declared) == len(shape):
                    sizes.learn(declared, shape)
                    if tuple(map(sizes.resolve, declared)) not in map(tuple, attrs.get(SHAPES) or [shape]):
                        return False
            return True
        return False

    def run(
        self,
        inputs: Sequence[Array],
        evaluate: Evaluate = ops.evaluate,
        *,
        decomposes: Callable[[Op], bool] | None = None,
        most_turns: float = math.inf,
        strict: bool = False,
    ) -> list[Array]:
        """On NumPy or else, in the precision that is written, on its backend.

        It is an `InputError` to need over `most_turns` and, with `strict`, to read a table where that is undefined.
        """
        if not self.is_interpreted:
            return self.run_natively(inputs)
        interpreter = Interpreter(
            self.function,
            evaluate=functools.partial(_within_tables, evaluate) if strict else evaluate,
            decomposes=decomposes,
            most_turns=most_turns,
            shortcuts=True,
        )
        outputs = interpreter.fetch(interpreter.stage(self._fitted(inputs))())
        self.turns = interpreter.turns
        return outputs

    def run_natively(self, inputs: Sequence[Array]) -> list[Array]:
        assert self.native
        return self.native.run(self._fitted(inputs))

    def first_overflow(self, inputs: Sequence[Array]) -> Op | None:
        """The first op that makes an infinity of finite operands, where wide precision would not."""
        found: list[Op] = []

        def observe(op: Op, operands: Sequence[Array], results: Sequence[Array]) -> None:
            if not found and operands and not op.traits.movement and op.result.dtype.is_float:
                infinite = ~np.isfinite(results[0])
                if infinite.any() and (infinite & np.isfinite(evaluate_wide(op, operands)[0])).any():
                    found.append(op)

        if self.is_interpreted:
            Interpreter(self.function, observe=observe).stage(self._fitted(inputs))()
        return found[0] if found else None

    def _fitted(self, inputs: Sequence[Array]) -> list[Array]:
        """Conversion may narrow the type of an input, change its rank, or make pairs of its numbers."""
        with np.errstate(all="ignore"):
            return [
                with_axes(array if dtype.is_complex else as_pairs(array, dtype), shape).astype(dtype.numpy, copy=False)
                for array, (shape, dtype) in zip(inputs, self._types)
            ]


def _within_tables(evaluate: Evaluate, op: Op, arrays: Sequence[Array]) -> list[Array]:
    if (bounds := op.attrs.get("bounds")) in ("assume", "wrap") and ops.DEFINITIONS[op.name].positions(op):
        table, indices = arrays[:2]
        sizes = np.array([table.shape[axis] for axis in ops.indexed_axes(op) if axis < table.ndim])
        if ((indices >= sizes) | (indices < (-sizes if bounds == "wrap" else 0))).any():
            raise InputError(f"an index lies outside a table of size {'x'.join(map(str, sizes))}")
    return evaluate(op, arrays)
