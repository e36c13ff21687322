"""MIL's non-maximum suppression."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.mil.positions import positions
from irt.dialects.mil.view_binding import expands
from irt.ir import F32, I32, Value
from irt.ops.recurrent import scan


def _taken(x: Value, indices: Value) -> Value:
    """The boxes of `x`, which is (batch, boxes, features), at (batch, count) `indices`."""
    return ops.gather(x, indices, 1, batch_dims=1)


def _overlap(a: Value, b: Value) -> Value:
    """Intersection over union, of boxes given as their centre and size."""
    (centre_a, size_a), (centre_b, size_b) = ((ops.slice_axis(x, 2, 0, 2), ops.slice_axis(x, 2, 2, 4)) for x in (a, b))
    high = ops.minimum(centre_a + size_a / 2, centre_b + size_b / 2)
    low = ops.maximum(centre_a - size_a / 2, centre_b - size_b / 2)
    shared = ops.reduce_prod(ops.maximum(high - low, 0), 2)
    return shared / (ops.reduce_prod(size_a, 2) + ops.reduce_prod(size_b, 2) - shared)


@expands("non_maximum_suppression")
def non_maximum_suppression(
    boxes: Value,
    scores: Value,
    iou_threshold: float,
    max_boxes: int,
    score_threshold: float | None = None,
    per_class_suppression: bool = False,
) -> list[Value]:
    """From iOS 17 there is no `score_threshold`, the boxes run along the last axis, and the count is not returned."""
    layout = (0, 2, 1) if score_threshold is None else (0, 1, 2)
    boxes, scores = ops.transpose(boxes, layout), ops.transpose(scores, layout)
    places, best, classes = ops.cast(boxes, F32), ops.reduce_max(scores, 2), ops.argmax(scores, 2)

    def pick(_position: Value, _chosen: Value, left: Value) -> list[Value]:
        """`left` holds the score of each box that can still be chosen."""
        index = ops.argmax(left, 1)
        chosen = ops.squeeze(index, 2)
        close = ops.greater(_overlap(places, _taken(places, chosen)), iou_threshold)
        if per_class_suppression:
            close &= ops.equal(classes, _taken(classes, chosen))
        gone = close | ops.equal(positions(left, 1), index)
        return [ops.where(ops.greater(_taken(left, chosen), -math.inf), index, -1), ops.where(gone, -math.inf, left)]

    left = best if score_threshold is None else ops.where(ops.less(best, score_threshold), -math.inf, best)
    picks = scan(max_boxes, pick, [ops.dynamic_broadcast(ops.constant(0, I32), boxes.shape[0], 1, 1), left])[0]
    indices = ops.transpose(ops.squeeze(picks, (2, 3)), (1, 0))
    found = ops.greater_equal(indices, 0)
    kept = [ops.where(ops.expand_dims(found, 2), _taken(x, ops.maximum(indices, 0)), 0) for x in (boxes, scores)]
    count = [] if score_threshold is None else [ops.squeeze(ops.reduce_sum(ops.cast(found, I32), 1), 1)]
    return [*(ops.transpose(x, layout) for x in kept), indices, *count]
