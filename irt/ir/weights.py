"""The values of constants, read or computed only when they are needed."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from irt.errors import UnknownWeightError
from irt.ir.types import Array, DType, TensorType
from irt.shapes import Ints, fixed

SMALL = 1024
"""Up to this many elements, reading or computing a constant costs less than keeping track of not doing so."""
_BLOCK = 1 << 19
"""About this many elements stay in the processor's cache on their way through a recipe."""

Slicer: TypeAlias = Callable[[int, int], Array]
"""Gives the values from a start to a stop on one axis."""


def magnitude(values: Array) -> float:
    """The greatest finite magnitude."""
    if not values.size:
        return 0.0
    peak = max(float(values.max()), -float(values.min()))
    return peak if np.isfinite(peak) else magnitude(values[np.isfinite(values)])


class Weight(ABC):
    """An immutable tensor of constants."""

    known = True

    def __init__(self, type: TensorType) -> None:
        self.type = type

    @cached_property
    def shape(self) -> Ints:
        return fixed(self.type.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def unshaped(self) -> Weight:
        """The weight that this one is a mere reshape of, or itself. A file stores the same bytes for both."""
        return self

    @abstractmethod
    def array(self) -> Array:
        """The values. Callers must not write to them, and should not hold on to a large result."""

    def slicer(self, axis: int) -> Slicer:
        """For reading the values a part at a time. A weight that can give a part without the whole does so."""
        values, before = self.array(), (slice(None),) * axis
        return lambda start, stop: values[(*before, slice(start, stop))]

    def blocks(self) -> Iterator[Array]:
        """The values in row-major order, in pieces that end on whole bytes and mostly take little memory."""
        shape, size = self.shape, self.size
        if size <= _BLOCK:
            return iter([self.array()])
        axis = next(axis for axis, length in enumerate(shape) if length > 1)
        length, slicer = shape[axis], self.slicer(axis)
        row = size // length
        # Whole cache lines of a transposed source, and whole bytes of packed elements.
        unit = 16 if row <= _BLOCK or self.type.dtype.bits < 8 else 1
        step = unit * math.ceil(_BLOCK / row / unit)
        return (slicer(start, min(start + step, length)) for start in range(0, length, step))

    @cached_property
    def magnitude(self) -> float:
        """The greatest finite magnitude of a weight of floats."""
        return max(map(magnitude, self.blocks() if self.splat is None else [self.splat]))

    @cached_property
    def is_small(self) -> bool:
        """Whether the values are known and cheap to look at."""
        return self.known and self.size <= SMALL

    @cached_property
    def splat(self) -> Array | None:
        """The value of all elements, as an array of rank 0, where a cheap look shows that they are the same."""
        if not self.is_small or 0 in self.type.shape:
            return None
        values = self.array().reshape(-1)
        return values[:1].reshape(()) if values.tobytes() == values[:1].tobytes() * values.size else None

    @cached_property
    def key(self) -> Hashable:
        """Weights with equal keys hold the same bits. Large ones with different keys may do so too."""
        if self.splat is not None:
            return self.type, self.splat.tobytes()
        return (self.type, self.array().tobytes()) if self.is_small else self._identity()

    def _identity(self) -> Hashable:
        return object()

    def __repr__(self) -> str:
        if self.splat is not None:
            return f"dense<{self.splat}>"
        return f"dense<{', '.join(map(str, self.array().flat))}>" if self.known and self.size <= 8 else "dense<...>"


class ArrayWeight(Weight):
    """Values in memory or in a mapped file. An array with no strides is a splat, which costs nothing at any size."""

    def __init__(self, values: Any, dtype: DType | None = None) -> None:
        self._values = np.asarray(values, dtype.numpy if dtype else None)
        super().__init__(TensorType(self._values.shape, dtype or DType.of(self._values.dtype)))
        if self._values.size and not any(self._values.strides):
            self.splat = np.asarray(self._values.flat[0])

    def array(self) -> Array:
        return self._values


class DerivedWeight(Weight):
    """The result of `compute` on other weights. `step` names the computation, so that equal steps share a key.

    An `elementwise` computation is also given parts of its sources, which broadcast as in NumPy.
    """

    def __init__(
        self,
        type: TensorType,
        compute: Callable[..., Array],
        sources: Sequence[Weight],
        step: Hashable,
        elementwise: bool = False,
    ) -> None:
        super().__init__(type)
        self.compute, self.sources, self.step, self.elementwise = compute, tuple(sources), step, elementwise
        self.steps: int = 1 + sum(source.steps for source in sources if isinstance(source, DerivedWeight))
        """How many computations `array` takes."""

    def array(self) -> Array:
        return self.compute(*(source.array() for source in self.sources))

    def slicer(self, axis: int) -> Slicer:
        def of(source: Weight) -> Slicer:
            own = axis + len(source.type.shape) - len(self.type.shape)
            if own >= 0 and source.type.shape[own] == self.type.shape[axis]:
                return source.slicer(own)
            whole = source.array()
            return lambda start, stop: whole

        if not self.elementwise:
            return super().slicer(axis)
        slicers = [of(source) for source in self.sources]
        return lambda start, stop: self.compute(*(slicer(start, stop) for slicer in slicers))

    def _identity(self) -> Hashable:
        return self.type, self.step, *(source.key for source in self.sources)


class UnknownWeight(Weight):
    """A missing or elided weight: never folded, and equal to no other. `name` tells it from the others."""

    known = False

    def __init__(self, type: TensorType, name: str, why: str) -> None:
        super().__init__(type)
        self.name, self.why = name, why

    def array(self) -> Array:
        raise UnknownWeightError(f"{self.why}; --random-weights fills unknown weights with seeded values")

    def derived(self, type: TensorType, step: str) -> UnknownWeight:
        """What a computation makes of this weight. `step` names it, so that equal steps share a key."""
        result = UnknownWeight(type, f"{self.name}.{step}", self.why)
        result.key = type, step, self.key
        return result


class ParameterWeight(UnknownWeight):
    """A weight that IREE loads by name from an archive at run time. `text` is the attribute that says so."""

    def __init__(self, type: TensorType, name: str, text: str) -> None:
        super().__init__(type, name, f"the parameter '{name}' is in an archive, not in the file")
        self.text = text
        self.plain = UnknownWeight(type, name, self.why)
        """What stands for it outside IREE's dialects."""
