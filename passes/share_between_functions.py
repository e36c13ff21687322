from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops
from irt.ir import Array, Weight
from irt.shapes import fixed
from irt.toolkit import fold_to_constant, is_fixed, unshared_constants

_ELEMENTS_AT_ONCE = 1 << 19
_MAX_RIVALS = 8
_MAX_FACTOR = 256
"""A result that is smaller on the way by more than this could lose bits to fp16's subnormal range."""


def _output_axis(user: Op, x: Value) -> int | None:
    """The axis of the result that is scaled as the rows of the weight `x` are, if `user` is a layer of it."""
    if user.name not in ("linear", "conv") or x.users[user] != (1,) or not all(map(is_fixed, user.operands[2:])):
        return None
    if user.name == "linear":
        return user.result.rank - 1
    return user.attrs["layout"].output[1] if user.attrs["layout"].kernel[0] == 0 else None


def _is_table(user: Op, x: Value) -> bool:
    return user.name == "gather" and x.users[user] == (0,)


def _is_scalable(x: Value) -> bool:
    return x.dtype.is_float and all(_is_table(user, x) or _output_axis(user, x) is not None for user in x.users)


def _signs(weight: Weight) -> Hashable:
    """What the positive multiples of a weight have in common."""
    return weight.type.dtype, weight.shape[0], weight.size, np.signbit(weight.slicer(0)(0, 2)).tobytes()


def _total(weight: Weight) -> float:
    return sum(float(np.abs(block).sum(dtype=np.float64)) for block in weight.blocks())


def _row_factors(weight: Weight, kept: Weight) -> Array | None:
    """What each row of `kept` is multiplied by to give that of `weight`, if they agree so but for rounding."""
    dtype, rows = weight.type.dtype, weight.shape[0]
    step, slicers, found = max(_ELEMENTS_AT_ONCE * rows // weight.size, 1), (weight.slicer(0), kept.slicer(0)), []
    for start in range(0, rows, step):
        stop = min(start + step, rows)
        new, old = (slicer(start, stop).reshape(stop - start, -1).astype(np.float64) for slicer in slicers)
        with np.errstate(all="ignore"):
            factors = ((new * old).sum(1) / (old * old).sum(1))[:, None]
            powers = 2 ** np.round(np.log2(factors))
            factors = np.where(np.abs(factors / powers - 1) <= dtype.epsilon, powers, factors)
            scaled = np.where(old == 0, 0, factors * old)
            rounding = 2 * dtype.epsilon * (np.abs(new) + np.nan_to_num(factors, nan=1) * dtype.smallest_normal)
            if not (np.abs(new - scaled) <= rounding).all():
                return None
        found.append(factors[:, 0])
    factors = np.concatenate(found)
    if np.isnan(factors).all():
        return None
    factors = np.nan_to_num(factors, nan=np.nanmax(factors))  # A row of zeros takes any.
    return factors if factors.min() >= 1 and factors.max() <= _MAX_FACTOR else None


def _scaled_afterwards(user: Op, x: Value, kept: Weight, factors: Array) -> Value:
    weight = ops.constant(ops.reshaped_weight(kept, fixed(x.shape)))
    if (axis := _output_axis(user, x)) is None:
        return ops.rebuild(user, weight, user.operands[1]) * float(factors[0])
    scale = ops.constant(factors, x.dtype)
    biases = [fold_to_constant(ops.cast(ops.widen(bias) / ops.widen(scale), x.dtype)) for bias in user.operands[2:]]
    result = ops.rebuild(user, user.operands[0], weight, *biases)
    return result * fold_to_constant(ops.along(scale, axis, result.rank))


def _share_multiples(context: Context) -> None:
    holders: dict[Hashable, list[Value]] = defaultdict(list)
    for op in unshared_constants(context.module):
        holders[op.attrs["value"].unshaped.key].append(op.result)
    alike: dict[Hashable, list[tuple[Weight, list[Value]]]] = defaultdict(list)
    for values in holders.values():
        if (weight := values[0].weight) and weight.type.dtype.is_float and weight.shape[0] > 1:
            alike[_signs(weight)].append((weight, values))
    for group in (group for group in alike.values() if len(group) > 1):
        # The least is kept, so that nothing on the way is larger than it was.
        group.sort(key=lambda member: _total(member[0]))
        kept: list[Weight] = []
        for weight, values in group:
            if not any(_made_of(other, values, context) for other in kept[:_MAX_RIVALS]):
                kept.append(weight)


def _made_of(kept: Weight, values: list[Value], context: Context) -> bool:
    """Make the users of `values`, which hold one weight, read `kept` instead. Tells whether they can."""
    weight = values[0].weight
    if not (weight and all(_is_scalable(x) and x.shape[0] == kept.shape[0] for x in values)):
        return False
    if (factors := _row_factors(weight, kept)) is None:
        return False
    uses = [(user, x) for x in values for user in x.users]
    if np.ptp(factors) and any(_is_table(*use) for use in uses):
        return False
    for user, x in uses:
        context.replace(user, _scaled_afterwards(user, x, kept, factors), "share-multiple")
    return True


@define_pass(Promise.REASSOCIATING)
def share_between_functions(context: Context) -> None:
    """Store a weight once that several functions have each transformed: alike, or but for a transpose or a scale.

    A function whose copy was scaled multiplies the layer's result instead. Weights are compared a block at a time.
    """
    if len(context.module.entry_points) > 1:
        context.run("share-weights", computed=True)
        _share_multiples(context)
