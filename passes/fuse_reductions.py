import math

from irt import (
    Axes,
    Context,
    Op,
    Promise,
    Rewrite,
    Value,
    behind,
    bind,
    define_pass,
    either,
    is_float_cast,
    maybe_cast,
    ops,
    require,
    rule,
)
from irt.shapes import padded_to, with_size
from irt.toolkit import computed_as, mean


def _reshaped(pattern: Value) -> Value:
    return behind(pattern, lambda op: op.name == "reshape" or is_float_cast(op))


def _logsumexp(x: Value, axes: tuple[int, ...], root: Value) -> Value:
    result = computed_as(root.dtype, lambda x: ops.logsumexp(x, axes), x)
    require(result.size == root.size, "the maximum is added along other axes")
    return ops.reshape(result, root.shape)


@rule
def logsumexp(x: Value, axes: Axes) -> Rewrite:
    total = _reshaped(ops.reduce_sum(maybe_cast(ops.exp(maybe_cast(x))), axes))
    return Rewrite(ops.log(either(_reshaped(ops.abs(total)), total)), to=_logsumexp)


@rule
def shifted_logsumexp(x: Value, axes: Axes, subtracted: Value) -> Rewrite:
    peak = _reshaped(ops.reduce_max(maybe_cast(x), axes))
    # JAX and PyTorch each keep an infinite maximum out of the shift.
    guarded = ops.where(ops.is_finite(peak), peak, 0), ops.where(ops.equal(ops.abs(peak), math.inf), 0, peak)
    shift = _reshaped(either(*guarded, peak))

    def fused(x: Value, axes: tuple[int, ...], subtracted: Value, root: Value) -> Value:
        kept = padded_to(subtracted.shape, x.rank) == ops.reduce_max(x, axes).shape
        require(kept, "the maximum is subtracted along other axes")
        return _logsumexp(x, axes, root)

    shifted = maybe_cast(maybe_cast(x) - bind(subtracted, shift))
    return Rewrite(_reshaped(ops.logsumexp(shifted, axes)) + shift, to=fused, shared=True)


@rule(on=ops.slice)
def top_k(op: Op) -> Value | None:
    """The start of a sorted axis, or of the positions that sort it."""
    lookup = op.operands[0].producer("gather_along_axis")
    if not (sort := (lookup.operands[1] if lookup else op.operands[0]).producer("argsort")):
        return None
    (x,), axis = sort.operands, sort.attrs["axis"]
    k = op.result.shape[axis]
    require(not lookup or (lookup.operands[0] is x and lookup.attrs["axis"] == axis), "it is sorted by other keys")
    require(op.attrs["stops"] == op.result.shape == with_size(x.shape, axis, k) and k, "it is not the first few")
    return ops.top_k(x, int(k), axis, largest=sort.attrs["descending"])[0 if lookup else 1]


@define_pass(Promise.REASSOCIATING)
def fuse_reductions(context: Context) -> None:
    """Fuse means, logsumexp with or without its shift, and top-k that is spelt as a slice of a sort."""
    context.apply(mean, logsumexp, shifted_logsumexp, top_k)
    if any(op.name == "logsumexp" for op in context.module.ops()):
        context.run("fuse-softmax")
