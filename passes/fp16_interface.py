import functools

from irt import Context, Promise, define_pass, ops
from irt.ir import F16, TensorType, is_float


@define_pass(Promise.LOSSY)
def fp16_interface(context: Context) -> None:
    """Make the float inputs and outputs of the public functions fp16, so that no cast is left at the edges.

    This changes the interface: callers must pass and expect fp16.
    """
    for function in (each for each in context.module.functions if each.is_public):
        if not context.record(function.op, "fp16-interface"):
            continue
        for position, old in enumerate(function.inputs):
            if is_float(old) and old.dtype is not F16:
                restore = functools.partial(ops.cast, dtype=old.dtype)
                context.touch(function.retype_input(position, TensorType(old.shape, F16), restore))
        function.body.set_results([ops.cast(x, F16) if is_float(x) else x for x in function.outputs])
    context.apply()
