from collections import defaultdict

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops
from irt.ir import Array, DerivedWeight, DistinctWeights, Weight
from irt.toolkit import unshared_constants

_BLOCK = 256
_MAX_RIVALS = 8
"""How many different weights with one fingerprint each further one is compared with."""


def _fingerprint(weight: Weight) -> object:
    """A few elements that a transpose leaves in place, so that most weights are told apart without being read."""
    values = weight.array()
    steps = np.linspace(0, min(values.shape) - 1, 4).astype(int)
    return weight.type.dtype, tuple(sorted(values.shape)), values[(steps,) * values.ndim].tobytes()


def _same_bits(a: Array, b: Array) -> bool:
    if a.shape != b.shape:
        return False
    a, b = (values.view(f"u{values.itemsize}") for values in (a, b))
    # Block by block: it stops at the first difference, and a transposed operand stays in the cache.
    return all(np.array_equal(a[row : row + _BLOCK], b[row : row + _BLOCK]) for row in range(0, len(a), _BLOCK))


def _absorbs_transpose(x: Value) -> bool:
    return all(user.name in ("matmul", "einsum", "transpose") for user in x.users)


def _is_stored(weight: Weight) -> bool:
    """Small weights and recipes that are equal have equal keys, which is enough for `cse`."""
    has_bytes = weight.known and not isinstance(weight, DerivedWeight) and weight.splat is None
    return has_bytes and not weight.is_small


def _as_view_of(kept: Weight, weight: Weight, x: Value) -> Value | None:
    """`x`, which holds `weight`, made of `kept`."""
    if _same_bits(kept.array(), weight.array()):
        return ops.constant(kept)
    if x.rank == 2 and _absorbs_transpose(x) and _same_bits(kept.array(), weight.array().T):
        return ops.transpose(ops.constant(kept), (1, 0))
    return None


def _share_elements(constants: list[Op], context: Context) -> None:
    """Of weights with the same elements in the same order, each becomes a reshape of the first."""
    distinct = DistinctWeights()
    for op in constants:
        weight = op.attrs["value"]
        if (first := distinct.add(weight).unshaped).key != weight.unshaped.key:
            context.replace(op, ops.constant(ops.reshaped_weight(first, weight.shape)))


@define_pass(Promise.EXACT)
def share_weights(context: Context, *, computed: bool = False) -> None:
    """Store equal weights once, also where one is the transpose of the other, as with a tied embedding.

    With `computed`, the weights that passes have made and that only some functions hold are compared instead.
    """
    if computed:
        _share_elements(unshared_constants(context.module), context)
        constants = unshared_constants(context.module)
    else:
        constants = [op for op in context.module.ops() if op.name == "constant" and _is_stored(op.attrs["value"])]
    constants = [op for op in constants if 8 <= op.result.dtype.bits <= 64]  # So that their bits can be compared.
    alike: dict[object, list[Weight]] = defaultdict(list)
    # Those that cannot be read transposed for free come first, and so decide which way round a weight is stored.
    for op in sorted(constants, key=lambda op: _absorbs_transpose(op.result)):
        weight = op.attrs["value"]
        kept = alike[_fingerprint(weight)]
        if any(weight.key == other.key for other in kept):
            continue
        if shared := next(filter(None, (_as_view_of(other, weight, op.result) for other in kept)), None):
            context.replace(op, shared)
        elif len(kept) < _MAX_RIVALS:
            kept.append(weight)
    context.run("cse")
