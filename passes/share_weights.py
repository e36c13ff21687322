from collections import defaultdict

import numpy as np

from irt import Context, Promise, Value, define_pass, ops
from irt.ir import Array, DerivedWeight, Weight

from .cse import cse

_BLOCK = 256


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


@define_pass(Promise.EXACT)
def share_weights(context: Context) -> None:
    """Store equal weights once, also where one is the transpose of the other, as with a tied embedding."""
    for function in context.module.functions:
        alike: dict[object, list[Value]] = defaultdict(list)
        for op in function.body:
            weight = op.result.weight if op.name == "constant" else None
            stored = weight and weight.known and not isinstance(weight, DerivedWeight) and weight.splat is None
            if weight and stored and not weight.is_small and 8 <= weight.type.dtype.bits <= 64:
                alike[_fingerprint(weight)].append(op.result)
        for group in alike.values():
            kept: list[Weight] = []
            for x in sorted(group, key=_absorbs_transpose):
                assert x.op and x.weight
                if shared := next(filter(None, (_as_view_of(weight, x) for weight in kept[:8])), None):
                    context.replace(x.op, shared)
                else:
                    kept.append(x.weight)
    cse(context)


def _as_view_of(weight: Weight, x: Value) -> Value | None:
    assert x.weight
    values, other = x.weight.array(), weight.array()
    if _same_bits(other, values):
        return ops.constant(weight)
    if x.rank == 2 and _absorbs_transpose(x) and _same_bits(other, values.T):
        return ops.transpose(ops.constant(weight), (1, 0))
    return None
