"""Small modules to check against each other."""

import irt
from irt import ops
from irt.ir import F16, F32, Block, Function, Module, TensorType

ON_NUMPY = irt.Check(backends=False)


def module(*bodies, dtype=F32, shape=(4, 16), types=None):
    """A function for each of `bodies`, with one input or with inputs of `types`."""
    result = Module("stablehlo")
    result.viewed = True
    for index, body in enumerate(bodies):
        inputs = types or [TensorType(shape, dtype)]
        block = Block.trace(inputs, lambda *xs, body=body: ops.as_values(body(*xs)), "func.return")
        result.add(Function.create(f"f{index}", block))
    return result


def compared(before, after, promise, settings=None, how=ON_NUMPY, **type):
    return irt.check(module(before, **type), module(after, **type), promise, settings, how)


def failure(*arguments, **keywords):
    return compared(*arguments, **keywords).failure


def in_fp16(body):
    return lambda x: ops.cast(body(ops.cast(x, F16)), F32)
