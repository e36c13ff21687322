import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.shapes import Shape, padded_to, with_size
from irt.toolkit import is_fixed, source_of


def _marked(x: Value) -> Op | None:
    """The comparison of which `x` holds the results, as ones and zeros."""
    if (select := x.producer("where")) and [each.scalar for each in select.operands[1:]] == [1, 0]:
        return select.operands[0].producer("equal") if select.operands[0].shape == x.shape else None
    while cast := x.producer("cast"):
        x = cast.operands[0]
    return x.producer("equal")


def _counts_along(x: Value, axis: int, shape: Shape) -> bool:
    """Whether `x`, broadcast to `shape`, is the position along `axis`."""
    if padded_to(x.shape, len(shape)) != with_size((1,) * len(shape), axis, shape[axis]) or not is_fixed(x):
        return False
    return np.array_equal(ops.known_weight(x).array().ravel(), np.arange(int(shape[axis])))


def _hot_positions(x: Value, axis: int) -> Value | None:
    """Where the one stands along `axis`, which is dropped, if `x` is a one-hot encoding."""
    source, moves = source_of(x)
    if not (test := _marked(source)) or not test.operands[0].dtype.is_integer:
        return None
    flattened = axis == x.rank - 1 and all(m.name != "transpose" for m in moves) and source.shape[-1:] == x.shape[-1:]
    if not flattened and any(move.name != "cast" for move in moves):
        return None
    classes = source.rank - 1 if flattened else axis
    for ids, counter in (test.operands, test.operands[::-1]):
        if padded_to(ids.shape, source.rank)[classes] == 1 and _counts_along(counter, classes, source.shape):
            return ops.reshape(ids, x.shape[:axis] + x.shape[axis + 1 :])
    return None


def _is_finite(table: Value, context: Context) -> bool:
    if context.settings.assume_finite or not table.dtype.is_float or context.ranges[table].is_finite:
        return True
    return is_fixed(table) and bool(np.isfinite(ops.known_weight(table).array()).all())


@rule(on=(ops.matmul, ops.einsum))
def one_hot_product(op: Op, context: Context) -> Value | None:
    a, b, terms = ops.as_einsum(op)
    if len(depth := terms.contracted) != 1 or terms.batch or 0 in a.shape + b.shape:
        return None
    for x, letters, table, own in ((a, terms.a, b, terms.b), (b, terms.b, a, terms.a)):
        if (ids := _hot_positions(x, letters.index(depth))) is not None:
            require(_is_finite(table, context), "a NaN or infinity in any row would spread; see --assume-finite")
            axis, rows = own.index(depth), letters.replace(depth, "")
            found = ops.gather(table, ids, axis, bounds="clamp")
            last = min(int(table.shape[axis]) - 1, ids.dtype.limits[1])
            valid = ops.align_axes(ops.greater_equal(ids, 0) & ops.less_equal(ids, last), rows, terms.result)
            return ops.where(valid, ops.align_axes(found, own.replace(depth, rows), terms.result), 0)
    return None


@define_pass(Promise.REASSOCIATING)
def gather_one_hot(context: Context) -> None:
    """Look rows up, rather than multiply a table by a one-hot encoding. An id outside the table still gives zeros.

    The table must be known to be finite, or assumed so: in the product, one NaN would reach every row.
    """
    context.apply(one_hot_product)
