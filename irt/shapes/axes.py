"""Shapes, axes and permutations."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias, TypeVar

from irt.errors import InvalidOp
from irt.shapes import dims
from irt.shapes.dims import Dim, SymDim

Shape: TypeAlias = tuple[Dim, ...]
"""The size of each axis."""
Ints: TypeAlias = tuple[int, ...]
"""A permutation, a set of axes, or sizes that are fixed."""
T = TypeVar("T")


def all_fixed(sizes: Iterable[object]) -> bool:
    """Whether no size is symbolic."""
    return SymDim not in map(type, sizes)


def fixed(sizes: Iterable[Dim]) -> Ints:
    """`sizes` as integers. Declines if one is symbolic."""
    return tuple(map(int, sizes))


def normal_axis(axis: int, rank: int) -> int:
    """`axis`, counted from the front."""
    if not -rank <= axis < rank:
        raise InvalidOp(f"a tensor of rank {rank} has no axis {axis}")
    return int(axis) % rank


def normal_axes(axes: int | Iterable[int], rank: int) -> Ints:
    """`axes`, counted from the front and in order."""
    return tuple(sorted({normal_axis(axis, rank) for axis in (axes if isinstance(axes, Iterable) else (axes,))}))


def inverse_permutation(perm: Sequence[int]) -> Ints:
    """The permutation that undoes `perm`."""
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def permuted(items: Sequence[T], perm: Iterable[int]) -> tuple[T, ...]:
    """The item at each position that `perm` lists."""
    return tuple([items[axis] for axis in perm])


def is_swap(perm: Sequence[int]) -> bool:
    """Whether `perm` exchanges the last two axes and no others."""
    return tuple(perm) == (*range(len(perm) - 2), len(perm) - 1, len(perm) - 2)


def moves_elements(shape: Shape, perm: Sequence[int]) -> bool:
    """Whether a transpose may be more than a reshape."""
    order = [axis for axis in perm if shape[axis] != 1]
    return order != sorted(order)


def with_size(shape: Sequence[T], axis: int, size: T) -> tuple[T, ...]:
    """`shape` with `size` at `axis`."""
    return (*shape[:axis], size, *shape[axis + 1 :])


def long_axes(shape: Sequence[Dim]) -> list[int]:
    """The axes whose size is not 1."""
    return [axis for axis, size in enumerate(shape) if size != 1]


def without_ones(shape: Sequence[Dim]) -> Shape:
    """`shape` without its axes of size 1."""
    return tuple([size for size in shape if size != 1])


def without_axes(items: Sequence[T], axes: Collection[int]) -> tuple[T, ...]:
    """`items` without those at `axes`."""
    return tuple([item for axis, item in enumerate(items) if axis not in axes])


def extra_ones(longer: Sequence[Dim], shorter: Sequence[Dim]) -> list[int] | None:
    """The axes of size 1 that `longer` has beyond `shorter`, if that is all that tells them apart."""
    axes, rest = [], list(shorter)
    for axis, size in enumerate(longer):
        if rest and rest[0] == size:
            rest.pop(0)
        elif size == 1:
            axes.append(axis)
        else:
            return None
    return None if rest else axes


def padded_to(shape: Shape, rank: int) -> Shape:
    """`shape` as broadcasting sees it beside a tensor of `rank`."""
    return (1,) * (rank - len(shape)) + shape


def may_match(a: Sequence[Dim], b: Sequence[Dim]) -> bool:
    """Whether two shapes may be equal at run time."""
    return a == b or (len(a) == len(b) and all(map(dims.may_equal, a, b)))


def common_shape(first: Shape, *others: Shape) -> Shape:
    """One spelling of shapes that are equal at run time, with each size that any of them fixes."""
    if all(other == first for other in others):
        return first
    if not all(may_match(first, other) for other in others):
        raise InvalidOp(f"the shapes {' and '.join(map(str, (first, *others)))} must be equal")
    return tuple([min(sizes, key=lambda size: isinstance(size, SymDim)) for sizes in zip(first, *others)])


def broadcast_shapes(*shapes: Shape) -> Shape:
    """As in NumPy. Of two different symbolic sizes, either may turn out to be 1."""
    result = shapes[0]
    for shape in shapes[1:]:
        if shape and shape != result:
            rank = max(len(shape), len(result))
            pairs = zip(padded_to(result, rank), padded_to(shape, rank))
            result = tuple([a if b == 1 or a == b else b if a == 1 else _broadcast(a, b, shapes) for a, b in pairs])
    return result


def _broadcast(a: Dim, b: Dim, shapes: Sequence[Shape]) -> Dim:
    if not (dims.may_equal(a, b) or dims.may_equal(a, 1) or dims.may_equal(b, 1)):
        raise InvalidOp(f"shapes {' and '.join(map(str, shapes))} do not broadcast")
    return dims.broadcast(a, b)


def reshape_groups(a: Shape, b: Shape) -> list[tuple[range, range]]:
    """The shortest runs of axes of two shapes that hold the same elements. An axis of size 1 is its own run."""
    groups, i, j = [], 0, 0
    while i < len(a) or j < len(b):
        a_is_one, b_is_one = a[i : i + 1] == (1,), b[j : j + 1] == (1,)
        i_end, j_end = (i + a_is_one, j + b_is_one) if a_is_one or b_is_one else _run_ends(a, i, b, j)
        groups.append((range(i, i_end), range(j, j_end)))
        i, j = i_end, j_end
    return groups


def _run_ends(a: Shape, i: int, b: Shape, j: int) -> tuple[int, int]:
    """Where the runs that start at `i` and `j` first hold as much. If that cannot be shown, they take all the rest."""
    left: Dim = 1
    right: Dim = 1
    while left != right or left == 1:
        grows_left = dims.exact_quotient(right, left) is not None
        if (grows_left and i == len(a)) or (not grows_left and j == len(b)):
            return len(a), len(b)
        if grows_left:
            left, i = left * a[i], i + 1
        else:
            right, j = right * b[j], j + 1
    return (i, j) if left != 0 else (len(a), len(b))


def window_count(size: Dim, window: Dim, stride: int, padding: tuple[int, int] = (0, 0), dilation: int = 1) -> Dim:
    """How many windows fit along one axis."""
    return dims.maximum((size + sum(padding) - (window - 1) * dilation - 1) // stride + 1, 0)


def even_cuts(size: int, limit: int, start: int = 0) -> list[range]:
    """`size` positions from `start`, in as few runs of at most `limit` as will do, each about as long as the next."""
    count = math.ceil(size / limit)
    return [range(start + size * index // count, start + size * (index + 1) // count) for index in range(count)]
