"""Small modules for tests, traced from functions over the vocabulary."""

import numpy as np

import irt
from irt import formats, ops
from irt.ir import DTYPES, Block, DType, Function, StateType, TensorType
from irt.shapes import symbolic


def tensor(spelt):
    """A type as it is, that of an array, or the one spelt as in `2x?xf32`."""
    if isinstance(spelt, TensorType | StateType):
        return spelt
    if isinstance(spelt, np.ndarray | np.generic):
        return TensorType(spelt.shape, DType.of(spelt.dtype))
    *sizes, dtype = spelt.split("x")
    return TensorType(tuple(symbolic(low=1) if size == "?" else int(size) for size in sizes), DTYPES[dtype])


def traced(body, *types, dialect="stablehlo"):
    """The module that computes `body`, as passes see it, to be written in `dialect`."""
    module = irt.Module(dialect)
    module.viewed = module.converted = True
    block = Block.trace(map(tensor, types), lambda *inputs: ops.as_values(body(*inputs)), "func.return")
    module.add(Function.create("main", block))
    return module


def reread(module):
    """`module` after a round trip through text, which also verifies it."""
    return irt.loads(formats.dumps(module, "mil" if module.dialect == "mil" else "mlir"))


def outputs(module, *arrays):
    return list(irt.run(module, {f"arg{i}": array for i, array in enumerate(arrays)}, "numpy").values())
