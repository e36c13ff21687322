"""Element types and the types of values, the same for every dialect."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias

import numpy as np
import numpy.typing as npt

from irt.errors import Decline, InputError
from irt.shapes import Dim, Shape, SymDim, all_fixed

Array: TypeAlias = npt.NDArray[Any]

DYNAMIC = -1
"""The `?` of a file: a size that has no name yet. Only the dialect form has it; passes see a `SymDim` instead."""

MAX_ELEMENTS = 1 << 48
MAX_AXES = 32

DTYPES: dict[str, DType] = {}
"""Every element type, by its MLIR spelling."""


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """An element type. Each exists once, so compare them with `is`."""

    name: str
    kind: Literal["bool", "int", "uint", "float", "complex", "string"]
    bits: int
    numpy_name: str

    def __post_init__(self) -> None:
        DTYPES[self.name] = self

    def __repr__(self) -> str:
        return self.name

    @staticmethod
    def of(dtype: npt.DTypeLike) -> DType:
        """The element type of NumPy arrays of `dtype`."""
        dtype = np.dtype(dtype)
        return STRING if dtype.kind == "U" else _BY_NUMPY_NAME[dtype.name]

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """What holds these elements in memory. A sub-byte integer takes a whole byte there."""
        if not hasattr(np, self.numpy_name):
            import ml_dtypes  # noqa: F401 (teaches NumPy the name)

        return np.dtype(self.numpy_name)

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def is_complex(self) -> bool:
        return self.kind == "complex"

    @property
    def as_real(self) -> DType:
        """The type of the parts of a complex number. Any other type is its own."""
        return DTYPES[f"f{self.bits // 2}"] if self.is_complex else self

    @property
    def as_complex(self) -> DType:
        """The narrowest complex type that holds these floats. A complex type is its own."""
        return DTYPES[f"complex<f{max(self.as_real.bits, 32)}>"]

    @cached_property
    def limits(self) -> tuple[Any, Any]:
        """The least and the greatest finite value."""
        if self.kind == "int":
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        if self.kind == "float":
            return float(self._finfo.min), float(self._finfo.max)
        return 0, (1 << self.bits) - 1

    @cached_property
    def epsilon(self) -> float:
        """The gap between 1 and the next float."""
        return float(self._finfo.eps)

    @cached_property
    def smallest_normal(self) -> float:
        return float(self._finfo.smallest_normal)

    @property
    def _finfo(self) -> Any:
        if self.numpy.kind in "fc" and self.bits >= 16:
            return np.finfo(self.numpy)
        import ml_dtypes

        return ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call]

    def holds(self, other: DType) -> bool:
        """Whether every value of `other` is also a value of this type."""
        if self is other:
            return True
        if {self.kind, other.kind} & {"complex", "string"} or (other.is_float and not self.is_float):
            return False
        (low, high), (other_low, other_high) = self.limits, other.limits
        if other.is_float:
            return bool(self.bits > other.bits and high >= other_high and self.epsilon <= other.epsilon)
        if self.is_float:
            high = min(high, 2 / self.epsilon)
            low = max(low, -high)
        return bool(low <= other_low and other_high <= high)


BOOL = DType("i1", "bool", 1, "bool")
I8, I16, I32, I64 = (DType(f"i{bits}", "int", bits, f"int{bits}") for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (DType(f"ui{bits}", "uint", bits, f"uint{bits}") for bits in (8, 16, 32, 64))
F16, F32, F64 = (DType(f"f{bits}", "float", bits, f"float{bits}") for bits in (16, 32, 64))
BF16 = DType("bf16", "float", 16, "bfloat16")
STRING = DType("!mil.string", "string", 0, "str_")
INDEX = DType("index", "int", 64, "int64")
for _bits in (32, 64):
    DType(f"complex<f{_bits}>", "complex", 2 * _bits, f"complex{2 * _bits}")
for _bits in (2, 4):
    DType(f"i{_bits}", "int", _bits, "int8")
for _bits in (1, 2, 3, 4, 6):
    DType(f"ui{_bits}", "uint", _bits, "uint8")
for _layout in ("E3M4", "E4M3", "E4M3FN", "E4M3FNUZ", "E4M3B11FNUZ", "E5M2", "E5M2FNUZ", "E8M0FNU"):
    DType(f"f8{_layout}", "float", 8, f"float8_{_layout.lower()}")

# Reversed, so that the first type to be held in a NumPy type is the one that stands for it.
_BY_NUMPY_NAME = {dtype.numpy_name: dtype for dtype in reversed(DTYPES.values())}


class TensorType(NamedTuple):
    shape: Shape
    dtype: DType

    @property
    def is_static(self) -> bool:
        return all_fixed(self.shape) and DYNAMIC not in self.shape

    @property
    def size(self) -> Dim:
        """The number of elements. In the dialect form, it may be `DYNAMIC`."""
        return DYNAMIC if DYNAMIC in self.shape else math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The packed size of the elements; 0 for a dynamic shape."""
        return (int(self.size) * self.dtype.bits + 7) // 8 if self.is_static else 0

    def __str__(self) -> str:
        """As MLIR spells it, which has no names for sizes."""
        sizes = ("?x" if isinstance(size, SymDim) or size == DYNAMIC else f"{size}x" for size in self.shape)
        return f"tensor<{''.join(sizes)}{self.dtype}>"


def checked_type(shape: Sequence[Dim], dtype: DType) -> TensorType:
    """A tensor type from a file or a flag, which may claim any size. NumPy cannot hold even a splat of a vast one."""
    if len(shape) > MAX_AXES or math.prod(size for size in shape if isinstance(size, int) and size > 0) > MAX_ELEMENTS:
        raise InputError(f"a tensor may have at most {MAX_AXES} axes and 2^48 elements")
    return TensorType(tuple(shape), dtype)


class _NoTensor:
    """A rule that asks such a type for a tensor's properties declines."""

    __slots__ = ()

    @property
    def shape(self) -> NoReturn:
        raise Decline(f"{self} is not a plain tensor type")

    dtype = shape


@dataclass(frozen=True, slots=True)
class StateType(_NoTensor):
    """A mutable tensor that lives from one call of the model to the next."""

    tensor: TensorType

    def __str__(self) -> str:
        return f"!mil.state<{self.tensor}>"


@dataclass(frozen=True, slots=True)
class OpaqueType(_NoTensor):
    """Any other type (a scalar, token, list, tuple or quantized tensor), kept as MLIR spells it."""

    text: str

    def __str__(self) -> str:
        return self.text


Type: TypeAlias = TensorType | StateType | OpaqueType


def fits(shape: Sequence[Dim], declared: Shape) -> bool:
    """Whether an array of `shape` can stand for a value of the `declared` shape, going by its fixed sizes."""
    pairs = zip(shape, declared)
    return len(shape) == len(declared) and all(
        isinstance(size, SymDim) or size in (own, DYNAMIC) for own, size in pairs
    )


def sizes_in(type: Type) -> Shape:
    """The shape of a tensor or a state. Any other type has no sizes."""
    if isinstance(type, TensorType):
        return type.shape
    return type.tensor.shape if isinstance(type, StateType) else ()


def map_sizes(type: Type, change: Callable[[Dim], Dim]) -> Type:
    """`type` with `change` applied to each size."""
    if isinstance(type, OpaqueType):
        return type
    tensor = type.tensor if isinstance(type, StateType) else type
    changed = TensorType(tuple(map(change, tensor.shape)), tensor.dtype)
    return StateType(changed) if isinstance(type, StateType) else changed


def without_names(type: Type) -> Type:
    """`type` as the dialect form holds it."""
    return type if all_fixed(sizes_in(type)) else map_sizes(type, lambda size: size if all_fixed([size]) else DYNAMIC)


def spell_type(type: Type) -> str:
    """As MLIR does, but with symbolic sizes in brackets."""
    if isinstance(type, StateType):
        return spell_type(type.tensor).replace("tensor", "state", 1)
    if not isinstance(type, TensorType):
        return str(type)
    sizes = (f"[{size}]x" if isinstance(size, SymDim) else f"{size}x" for size in type.shape)
    return f"tensor<{''.join(sizes)}{type.dtype}>"
