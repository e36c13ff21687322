"""MIL's slices, whose bounds are Python's and may be known only at run time."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

from irt import ops
from irt.dialects.mil.positions import are_numbers, clamped, counting, from_end, positions, quotient, with_declared
from irt.dialects.mil.view_binding import Site, expands, views
from irt.errors import require
from irt.ir import DYNAMIC, Value
from irt.ops import Size
from irt.shapes import Dim, Shape, normal_axis, with_size


class Span(NamedTuple):
    """The elements that a slice takes along one axis."""

    start: Size
    length: Size
    step: int = 1


def _span(length: Dim, begin: Size | None, end: Size | None, step: int) -> Span:
    require(step != 0, "a stride is 0")
    first, last = (0, length) if step > 0 else (-1, length - 1)
    start: Size = first if step > 0 else last
    stop: Size = last if step > 0 else first
    start = start if begin is None else clamped(from_end(begin, length), first, last)
    stop = stop if end is None else clamped(from_end(end, length), first, last)
    # Core ML has no empty tensors, so a slice with symbolic ends starts before its end.
    if step == 1 and not (isinstance(start, Value) or isinstance(stop, Value) or are_numbers(start, stop)):
        start = begin if isinstance(begin, int) and begin >= 0 else start
        return Span(start, stop - start)
    return Span(start, clamped(quotient(stop - start + (step - 1 if step > 0 else step + 1), step), 0, length), step)


def _with_counts(spans: list[Span], shape: Shape, dropped: list[int]) -> list[Span]:
    """`spans`, with the counts that the `shape` of the slice tells."""
    require(len(shape) + len(dropped) == len(spans), "its rank does not fit its masks")
    known = iter(shape)
    counts = [1 if axis in dropped else next(known) for axis in range(len(spans))]
    return [
        span._replace(length=count) if count != DYNAMIC and not isinstance(span.length, int) else span
        for span, count in zip(spans, counts)
    ]


def _sliced(site: Site, x: Value, spans: list[Span]) -> Value:
    for axis, (start, count, step) in enumerate(spans):
        site.keep_whole(isinstance(start, Value) or isinstance(count, Value))
        count = ops.to_dim(count)
        if count == 0:
            x = ops.slice_axis(x, axis, 0, 0)
        elif not isinstance(start, Value) and step > 0:
            x = ops.slice_axis(x, axis, start, start + (count - 1) * step + 1, step)
        elif not isinstance(start, Value):
            site.keep_whole(step != -1 or count != x.shape[axis])
            x = ops.flip(ops.slice_axis(x, axis, start + (count - 1) * step, start + 1, -step), axis)
        elif step == 1:
            starts = with_size([ops.to_value(0)] * x.rank, axis, start)
            x = ops.dynamic_slice(x, *starts, sizes=with_size(x.shape, axis, count))
        else:
            x = ops.gather(x, counting(count) * step + start, axis)
    return x


def _updated(site: Site, x: Value, spans: list[Span], update: Value) -> Value:
    require(update.rank == x.rank, "its update does not have the rank of the slice")
    if all(span.step == 1 for span in spans):
        site.keep_whole(not are_numbers(*(span.start for span in spans)))
        return ops.dynamic_update_slice(x, update, *(ops.to_value(span.start) for span in spans))
    # Each element of `x` looks up the element of the update that lands on it, if any does.
    site.keep_whole(True)
    covered = ops.constant(True)
    for axis, (span, count) in enumerate(zip(spans, update.shape)):
        offset = positions(x, axis) - span.start
        source = ops.to_value(clamped(quotient(offset, span.step), 0, count - 1))
        covered &= ops.equal(source * span.step, offset)
        update = ops.gather(update, ops.dynamic_reshape(source, x.shape[axis]), axis)
    return ops.where(covered, update, x)


@views("slice_by_index", "slice_update")
def by_index(
    site: Site,
    x: Value,
    begin: list[Size],
    end: list[Size],
    stride: list[int] | None = None,
    begin_mask: list[bool] | None = None,
    end_mask: list[bool] | None = None,
    squeeze_mask: list[bool] | None = None,
    update: Value | None = None,
) -> Value:
    masks = [mask or [False] * x.rank for mask in (begin_mask, end_mask, squeeze_mask)]
    columns: list[list[Any]] = [begin, end, stride or [1] * x.rank, *masks]
    require(all(len(column) == x.rank for column in columns), "it needs bounds for each axis")
    spans = [
        Span(from_end(0 if from_start else first, length), 1)
        if single
        else _span(length, None if from_start else first, None if to_end else last, step)
        for length, first, last, step, from_start, to_end, single in zip(x.shape, *columns)
    ]
    dropped = [axis for axis, single in enumerate(masks[2]) if single]
    if update is None:
        return ops.squeeze(_sliced(site, x, _with_counts(spans, site.shape, dropped)), dropped)
    site.keep_whole(dropped)
    return _updated(site, x, spans, ops.expand_dims(update, dropped))


@views("slice_by_size")
def slice_by_size(site: Site, x: Value, begin: list[Size], size: list[Size]) -> Value:
    """A size of -1 takes the rest."""
    require(len(begin) == len(size) == x.rank, "it needs bounds for each axis")
    spans = []
    for length, first, count in zip(x.shape, begin, size):
        start = from_end(first, length)
        if isinstance(count, Value):
            count = ops.where(ops.less(count, 0), length - start, count)
        spans.append(_span(length, first, None, 1) if count == -1 else Span(start, count))
    return _sliced(site, x, _with_counts(spans, site.shape, []))


@views("crop")
def crop(site: Site, x: Value, crop_height: list[int], crop_width: list[int]) -> Value:
    amounts = [*[[0, 0]] * (x.rank - 2), crop_height, crop_width]
    return _sliced(site, x, [_span(size, low, -high or None, 1) for size, (low, high) in zip(x.shape, amounts)])


@views("split")
def split(
    site: Site, x: Value, axis: int, num_splits: int | None = None, split_sizes: list[Size] | None = None
) -> list[Value]:
    axis, pieces = normal_axis(axis, x.rank), site.op.results
    counts = split_sizes or [quotient(x.shape[axis], num_splits or len(pieces))] * len(pieces)
    counts = with_declared(counts, tuple([piece.shape[axis] for piece in pieces]))
    starts = itertools.accumulate(counts, initial=0)
    return [
        _sliced(site, x, [*(Span(0, size) for size in x.shape[:axis]), Span(start, count)])
        for start, count in zip(starts, counts)
    ]


@expands("sliding_windows")
def sliding_windows(x: Value, axis: int, size: int, stride: int = 1) -> Value:
    starts = counting(quotient(x.shape[normal_axis(axis, x.rank)] - size, stride) + 1) * stride
    return ops.gather(x, ops.expand_dims(starts, 1) + counting(size), axis)
