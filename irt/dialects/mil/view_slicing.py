"""MIL's slices, whose bounds are Python's and may be known only at run time."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

from irt import ops
from irt.dialects.mil.view_binding import Site, expands, views
from irt.dialects.mil.view_sizes import (
    Size,
    as_value,
    clamped,
    counting,
    from_end,
    is_static,
    positions,
    quotient,
    reshaped,
    sizes,
    with_declared,
)
from irt.errors import require
from irt.ir import DYNAMIC, Value


class Span(NamedTuple):
    """The elements that a slice takes along one axis. Without a `length`, all up to the end."""

    start: Size
    length: Size | None
    step: int = 1


def _span(length: Size, begin: Size | None, end: Size | None, step: int) -> Span:
    require(step != 0, "a stride is 0")
    origin = begin or 0
    if end is None and step > 0 and isinstance(length, Value) and isinstance(origin, int) and origin >= 0:
        return Span(origin, None, step)
    first, last = (0, length) if step > 0 else (-1, length - 1)
    start, stop = (first, last) if step > 0 else (last, first)
    start = start if begin is None else clamped(from_end(begin, length), first, last)
    stop = stop if end is None else clamped(from_end(end, length), first, last)
    return Span(start, clamped(quotient(stop - start + (step - 1 if step > 0 else step + 1), step), 0, length), step)


def _with_counts(spans: list[Span], shape: tuple[int, ...], dropped: list[int]) -> list[Span]:
    """`spans`, with the counts that the `shape` of the slice tells."""
    require(len(shape) + len(dropped) == len(spans), "its rank does not fit its masks")
    known = iter(shape)
    counts = [1 if axis in dropped else next(known) for axis in range(len(spans))]
    return [
        span._replace(length=count) if count != DYNAMIC and isinstance(span.length, Value) else span
        for span, count in zip(spans, counts)
    ]


def _sliced(site: Site, x: Value, spans: list[Span]) -> Value:
    for axis, (start, count, step) in enumerate(spans):
        if isinstance(start, int) and not isinstance(count, Value):
            stop = DYNAMIC if count is None else start + (count - 1) * step + 1 if count else max(start, 0)
            if step > 0 or not count:
                x = ops.slice_axis(x, axis, max(start, 0), stop, abs(step))
                continue
            site.keep_whole(step != -1 or count != x.shape[axis])
            x = ops.flip(ops.slice_axis(x, axis, stop - 1, start + 1, -step), axis)
            continue
        site.keep_whole(True)
        assert count is not None
        if isinstance(count, int) and step == 1 and x.tensor.is_static:
            starts = [as_value(start if other == axis else 0) for other in range(x.rank)]
            x = ops.dynamic_slice(x, *starts, sizes=ops.with_size(x.shape, axis, count))
        else:
            x = ops.gather(x, counting(count) * step + start, axis)
    return x


def _updated(site: Site, x: Value, spans: list[Span], update: Value) -> Value:
    require(update.rank == x.rank, "its update does not have the rank of the slice")
    if update.tensor.is_static and all(span.step == 1 for span in spans):
        site.keep_whole(not is_static(*(span.start for span in spans)))
        return ops.dynamic_update_slice(x, update, *(as_value(span.start) for span in spans))
    # Each element of `x` looks up the element of the update that lands on it, if any does.
    site.keep_whole(True)
    covered = ops.constant(True)
    for axis, (span, count) in enumerate(zip(spans, sizes(update))):
        offset = positions(x, axis) - span.start
        source = as_value(clamped(quotient(offset, span.step), 0, count - 1))
        covered &= ops.equal(source * span.step, offset)
        update = ops.gather(update, reshaped(source, [sizes(x)[axis]]), axis)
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
        for length, first, last, step, from_start, to_end, single in zip(sizes(x), *columns)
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
    for length, first, count in zip(sizes(x), begin, size):
        start = from_end(first, length)
        if isinstance(count, Value):
            count = ops.where(ops.less(count, 0), length - start, count)
        spans.append(_span(length, first, None, 1) if count == -1 else Span(start, count))
    return _sliced(site, x, _with_counts(spans, site.shape, []))


@views("crop")
def crop(site: Site, x: Value, crop_height: list[int], crop_width: list[int]) -> Value:
    amounts = [*[[0, 0]] * (x.rank - 2), crop_height, crop_width]
    return _sliced(site, x, [_span(size, low, -high or None, 1) for size, (low, high) in zip(sizes(x), amounts)])


@views("split")
def split(
    site: Site, x: Value, axis: int, num_splits: int | None = None, split_sizes: list[Size] | None = None
) -> list[Value]:
    axis, pieces = ops.normal_axis(axis, x.rank), site.op.results
    counts = split_sizes or [quotient(sizes(x)[axis], num_splits or len(pieces))] * len(pieces)
    counts = with_declared(counts, tuple([piece.shape[axis] for piece in pieces]))
    starts = itertools.accumulate(counts, initial=0)
    return [_sliced(site, x, [*[Span(0, None)] * axis, Span(start, count)]) for start, count in zip(starts, counts)]


@expands("sliding_windows")
def sliding_windows(x: Value, axis: int, size: int, stride: int = 1) -> Value:
    starts = counting(quotient(sizes(x)[ops.normal_axis(axis, x.rank)] - size, stride) + 1) * stride
    return ops.gather(x, ops.expand_dims(starts, 1) + counting(size), axis)
