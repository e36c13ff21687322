"""Keeping a backend that updates tensors in place from overwriting one that is still needed."""

from __future__ import annotations

from irt import ops
from irt.ir import Value


def in_own_memory(x: Value) -> Value:
    """A copy of `x` that no compiler can leave out. A barrier alone hands on the memory of its operand."""
    (backwards,) = ops.barrier(ops.flip(ops.reshape(x, (x.size,)), 0))
    return ops.reshape(ops.flip(backwards, 0), x.shape)
