"""The values of constants, read or computed only when they are needed."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from irt.errors import UnknownWeightError
from irt.ir.types import Array, DType, TensorType

SMALL = 1024
"""Up to this many elements, reading or computing a constant costs less than keeping track of not doing so."""


class Weight(ABC):
    """An immutable tensor of constants."""

    known = True

    def __init__(self, type: TensorType) -> None:
        self.type = type

    @abstractmethod
    def array(self) -> Array:
        """The values. Callers must not write to them, and should not hold on to a large result."""

    @cached_property
    def is_small(self) -> bool:
        """Whether the values are known and cheap to look at."""
        return self.known and math.prod(self.type.shape) <= SMALL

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
        return (
            f"dense<{', '.join(map(str, self.array().flat))}>" if self.known and self.type.size <= 8 else "dense<...>"
        )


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
    """The result of `compute` on other weights. `step` names the computation, so that equal steps share a key."""

    def __init__(
        self, type: TensorType, compute: Callable[..., Array], sources: Sequence[Weight], step: Hashable
    ) -> None:
        super().__init__(type)
        self.compute, self.sources, self.step = compute, tuple(sources), step
        self.steps: int = 1 + sum(source.steps for source in sources if isinstance(source, DerivedWeight))
        """How many computations `array` takes."""

    def array(self) -> Array:
        return self.compute(*(source.array() for source in self.sources))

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


class ParameterWeight(UnknownWeight):
    """A weight that IREE loads by name from an archive at run time. `text` is the attribute that says so."""

    def __init__(self, type: TensorType, name: str, text: str) -> None:
        super().__init__(type, name, f"the parameter '{name}' is in an archive, not in the file")
        self.text = text
        self.plain = UnknownWeight(type, name, self.why)
        """What stands for it outside IREE's dialects."""
