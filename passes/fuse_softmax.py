from irt import Axis, Context, Promise, Rewrite, Value, define_pass, either, maybe_cast, ops, quotient, rule
from irt.toolkit import computed_as, needless_widening


def _peak(x: Value, axis: Axis) -> Value:
    return maybe_cast(ops.reduce_max(maybe_cast(x), axis))


def _exp(x: Value) -> Value:
    return maybe_cast(ops.exp(maybe_cast(x)))


def _total(terms: Value, axis: Axis) -> Value:
    return maybe_cast(ops.reduce_sum(maybe_cast(terms), axis))


def _log_sum_exp(x: Value, axis: Axis) -> Value:
    return maybe_cast(ops.log(_total(_exp(x), axis)))


@rule
def softmax(x: Value, axis: Axis) -> Rewrite:
    def spelt(shifted: Value) -> Value:
        return quotient(_exp(shifted), _total(_exp(shifted), axis))

    pattern = either(spelt(maybe_cast(x) - _peak(x, axis)), spelt(x))
    return Rewrite(pattern, to=lambda x, axis, root: computed_as(root.dtype, lambda x: ops.softmax(x, axis), x))


@rule
def log_softmax(x: Value, axis: Axis) -> Rewrite:
    shifted = maybe_cast(x) - _peak(x, axis)
    pattern = either(
        maybe_cast(shifted) - _log_sum_exp(shifted, axis),
        x - (_log_sum_exp(shifted, axis) + _peak(x, axis)),
        x - either(_log_sum_exp(x, axis), ops.logsumexp(x, axis)),
    )
    return Rewrite(pattern, to=lambda x, axis, root: computed_as(root.dtype, lambda x: ops.log_softmax(x, axis), x))


@define_pass(Promise.REASSOCIATING)
def fuse_softmax(context: Context) -> None:
    """Fuse softmax and log-softmax, along any axis.

    The shift by the maximum may be there or not, the division may be a product with the reciprocal, and there may be
    casts between the steps.
    """
    context.apply(softmax, log_softmax, needless_widening)
