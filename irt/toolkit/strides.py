"""Following elements through reshapes, transposes and broadcasts, as the strides of a NumPy view do."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from irt.errors import Decline
from irt.ir import Op
from irt.shapes import Dim, Shape, exact_quotient, padded_to, permuted


class Run(NamedTuple):
    """`size` numbers that are `stride` apart. With a stride of 0, one number is repeated."""

    stride: Dim
    size: Dim


Numbering: TypeAlias = tuple[Run, ...]
"""A number for each element of a tensor, in row-major order, as nested runs with the outermost first."""


def number_elements(shape: Shape, together: Collection[int] = ()) -> Numbering:
    """Count the elements of `shape`. Those that differ only along the axes `together` share a number."""
    runs = []
    stride: Dim = 1
    for axis, size in reversed(list(enumerate(shape))):
        runs.append(Run(0 if axis in together else stride, size))
        stride *= 1 if axis in together else size
    return _joined(reversed(runs))


def _joined(runs: Iterable[Run]) -> Numbering:
    """The one spelling of a numbering, which has the fewest runs."""
    joined: list[Run] = []
    for run in runs:
        if joined and joined[-1].stride == run.stride * run.size:
            joined[-1] = Run(run.stride, run.size * joined[-1].size)
        elif run.size != 1:
            joined.append(run)
    return tuple(joined)


def runs_by_axis(numbering: Numbering, shape: Shape) -> list[list[Run]]:
    """The runs that make up each axis of `shape`. Declines if an axis ends within a run and does not divide it."""
    pending, axes = list(reversed(numbering)), []
    for wanted in shape:
        runs = []
        while wanted != 1:
            stride, size = pending.pop() if pending else Run(0, 0)
            if size and (rest := exact_quotient(wanted, size)):
                runs.append(Run(stride, size))
                wanted = rest
            elif rest := exact_quotient(size, wanted):
                runs.append(Run(stride * rest, wanted))
                pending.append(Run(stride, rest))
                wanted = 1
            else:
                raise Decline(f"a reshape to {shape} mixes axes in a way that no strides describe")
        axes.append(runs)
    return axes


def broadcast_numbering(numbering: Numbering, old: Shape, new: Shape) -> Numbering:
    """The numbering of a tensor of the shape `old`, once it is broadcast to `new`."""
    old = padded_to(old, len(new))
    axes = (runs if own == size else [Run(0, size)] for runs, own, size in zip(runs_by_axis(numbering, old), old, new))
    return _joined(run for runs in axes for run in runs)


def numbering_after(moves: Sequence[Op], numbering: Numbering) -> Numbering:
    """What becomes of a numbering in `moves`, as `source_of` gives them. Broadcasts may be among them."""
    for move in reversed(moves):
        old = move.operands[0].shape
        if move.name == "transpose":
            axes = permuted(runs_by_axis(numbering, old), move.attrs["perm"])
            numbering = _joined(run for runs in axes for run in runs)
        elif move.name == "broadcast_to":
            numbering = broadcast_numbering(numbering, old, move.result.shape)
    return numbering
