from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.dialects import Dialect, view
from irt.ir import F32
from irt.toolkit import touches_complex

_TRANSFORMS = (ops.fft, ops.rfft, ops.irfft)
_FUSED_DEPTH = 8


class _RealOps(Dialect):
    """Tells `view` to expand only the ops on complex numbers."""

    def accepts(self, op: Op) -> bool:
        return not touches_complex(op)


@rule(on=_TRANSFORMS)
def transform_that_iree_lacks(op: Op) -> list[Value] | None:
    (x,), (*others, axis) = op.operands, op.attrs["axes"]
    length = op.attrs.get("length", x.shape[axis])
    is_compiled = x.tensor.is_static and x.dtype.as_real is F32 and not others and length.bit_count() == 1
    return None if is_compiled else ops.decompose(op)


def _is_made_of_parts(x: Value, depth: int = _FUSED_DEPTH) -> bool:
    """Whether IREE may compute `x` in the loop that reads the parts of complex numbers."""
    if not (x.op and depth and (x.op.traits.elementwise or x.op.traits.movement)):
        return False
    return touches_complex(x.op) or any(_is_made_of_parts(operand, depth - 1) for operand in x.op.operands)


@rule(on=ops.conv)
def padded_parts(op: Op) -> Value | None:
    """IREE fails to compile a loop that reads complex numbers and writes into the padded inputs of convolutions."""
    x, *weights = op.operands
    is_padded = any(map(any, op.attrs["padding"]))
    return ops.rebuild(op, *ops.barrier(x), *weights) if is_padded and _is_made_of_parts(x) else None


@define_pass(Promise.REASSOCIATING, form="any")
def iree_complex(context: Context) -> None:
    """Leave IREE only the Fourier transforms that it compiles, and compute all else that is complex with reals.

    It compiles those in 32-bit floats along one axis whose length is a power of 2; they stay if their shape is fixed.
    It crashes on a scatter of complex numbers. This runs before a module is compiled for IREE, and leaves one that has
    no complex numbers as it is.
    """
    if any(map(touches_complex, context.module.ops())):
        view(context.module, _RealOps(), expand=True)
        context.apply(transform_that_iree_lacks)
        context.run("lower-complex", keep=tuple([transform.name for transform in _TRANSFORMS]))
        context.apply(padded_parts)
