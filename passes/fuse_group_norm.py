import numpy as np

from irt import (
    Axes,
    Context,
    Op,
    Promise,
    Rewrite,
    Scalar,
    Value,
    behind,
    define_pass,
    is_float_cast,
    ops,
    require,
    rule,
)
from irt.ir import Array

from ._affine import absorbing
from ._moves import moved, moved_back, replayed, shortest, source_of
from ._norms import as_affine, normalised, standardised, with_terms
from ._parameters import is_parameter
from ._precision import needless_widening
from .fuse_layer_norm import layer_norm
from .fuse_reductions import mean
from .inline import inline_helpers


def _numbered(shape: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    """A number for each set of elements that are reduced together."""
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    return np.arange(ops.product(kept), dtype=np.int32).reshape(kept)


def _moved(labels: Array, move: Op) -> Array:
    kernel = ops.DEFINITIONS[move.name].kernel
    return labels if move.name == "cast" or not kernel else np.asarray(kernel(labels, **move.attrs))


def _statistics_read(x: Value, known: dict[Value, Array | None]) -> Array | None:
    """Which set's statistics each element of `x` is made of; None for a value that reads none."""
    if x not in known and (op := x.op):
        if op.name == "reduce_mean":
            return _numbered(op.operands[0].shape, op.attrs["axes"])
        found = [labels for each in op.operands if (labels := _statistics_read(each, known)) is not None]
        require(all(np.all(labels == found[0]) for labels in found), "it mixes the statistics of different groups")
        spread = np.broadcast_to(found[0], op.operands[0].shape if op.traits.movement else x.shape) if found else None
        known[x] = _moved(spread, op) if spread is not None and op.traits.movement else spread
    return known.get(x)


def _spread(pattern: Value) -> Value:
    return behind(pattern, lambda op: op.name in ("reshape", "transpose", "broadcast_to") or is_float_cast(op))


@rule(on=(ops.reshape, ops.transpose))
def scale_last(op: Op) -> Value | None:
    """Sinking layouts takes the scale in among the statistics. It belongs after them."""
    if (product := op.operands[0].producer("multiply")) and product.result.only_user:
        for inverse, scale in (product.operands, product.operands[::-1]):
            source = source_of(inverse, "broadcast_to")[0]
            if source.producer("rsqrt") and source.size < op.result.size and is_parameter(scale):
                return ops.rebuild(op, ops.broadcast_to(inverse, product.result.shape)) * moved(scale, op)
    return None


@rule
def repeated_statistics(x: Value, grouped: Value, axes: Axes, epsilon: Scalar, scale: Value, bias: Value) -> Rewrite:
    """Flax takes the statistics of a reshaped copy, and repeats them for each channel."""

    def fused(x: Value, grouped: Value, axes: tuple[int, ...], epsilon: float | None, scale: Value | None,
              bias: Value | None, root: Value) -> Value:  # fmt: skip
        (base, to_x), (other, to_grouped) = source_of(x), source_of(grouped)
        require(base is other and x.shape == root.shape, "the statistics are those of another value")
        labels = np.broadcast_to(_numbered(grouped.shape, axes), grouped.shape)
        result = normalised(ops.layer_norm, grouped, axes, epsilon, root)
        result = replayed([move for move in to_x if move.name != "cast"], moved_back(to_grouped, result))
        for move in source_of(result, casts=False)[1][::-1]:
            labels = _moved(labels, move)
        leaves: dict[Value, Array | None] = dict.fromkeys(filter(None, (x, base, scale, bias)))
        require(
            np.all(_statistics_read(root, leaves) == labels), "it is standardised by the statistics of other groups"
        )
        return with_terms(shortest(result), scale, bias)

    return Rewrite(standardised(x, grouped, axes, epsilon, scale, bias, _spread), to=fused, shared=True)


def _by_groups(z: Value, channels: int) -> Value | None:
    """`z`, a layout of a layer norm, as a group norm whose channels lie along the axis `channels`, if it is one."""
    normal, moves = source_of(z)
    assert normal.op is not None
    labels = _numbered(normal.shape, normal.op.attrs["axes"])
    groups, rest = divmod(labels.size, z.shape[0])
    if rest or groups < 2 or z.shape[channels] % groups or z.size == z.shape[0] * z.shape[channels]:
        return None
    labels = np.broadcast_to(labels, normal.shape)
    for move in reversed(moves):
        labels = _moved(labels, move)
    labels = np.moveaxis(labels, channels, 1).reshape(z.shape[0], groups, -1)
    if not np.all(labels == labels[..., :1]):
        return None
    x = replayed([move for move in moves if move.name != "cast"], normal.op.operands[0])
    result = ops.group_norm(shortest(ops.move_axis(x, channels, 1)), groups=groups, epsilon=normal.op.attrs["epsilon"])
    return ops.cast(ops.move_axis(result, 1, channels), z.dtype)


def _is_bare_norm(z: Value) -> bool:
    normal, moves = source_of(z)
    norm = normal.producer("layer_norm")
    return bool(norm and len(norm.operands) == 1 and all(op.operands[0].only_user for op in moves) and z.rank > 2)


@rule(on=(ops.multiply, ops.add))
def scaled_by_channel(op: Op) -> Value | None:
    """The scale or bias shows which axis holds the channels. With one channel in each group, it is an instance norm."""
    for z, term in (op.operands, op.operands[::-1]):
        if _is_bare_norm(z) and is_parameter(term) and z.shape == op.result.shape:
            varying = [axis for axis, size in enumerate(ops.padded_to(term.shape, z.rank)) if size != 1]
            if len(varying) == 1 and varying[0] and (result := _by_groups(z, varying[0])):
                return ops.rebuild(op, result, term)
    return None


@rule(on=ops.reshape)
def between_reshapes(op: Op) -> Value | None:
    z = op.result
    if not _is_bare_norm(z) or not (norm := source_of(z)[0].op):
        return None
    if not (split := norm.operands[0].producer("reshape")) or split.operands[0].shape != z.shape:
        return None
    results = (_by_groups(z, axis) for axis in (1, z.rank - 1) if z.shape[axis] * z.shape[0] > _sets(norm))
    return next(filter(None, results), None)


def _sets(norm: Op) -> int:
    return _numbered(norm.result.shape, norm.attrs["axes"]).size


@define_pass(Promise.REASSOCIATING)
def fuse_group_norm(context: Context) -> None:
    """Fuse group norm and instance norm, with the channels along any axis.

    `group_norm` takes its channels first, so another layout gets transposes, which cancel in a network made so.
    """
    inline_helpers(context, "reduce_sum", "where")
    context.apply(mean, layer_norm, scale_last, repeated_statistics)
    context.apply(scaled_by_channel, between_reshapes, absorbing("group_norm", as_affine), needless_widening)
