"""Small modules for tests, traced from functions over the vocabulary."""

import numpy as np

import irt
from irt import formats, ops
from irt.ir import DTYPES, Block, DType, Function, TensorType
from irt.shapes import symbolic


def tensor(spelt):
    """The type of an array, or the one spelt as in `2x?xf32`."""
    if isinstance(spelt, np.ndarray):
        return TensorType(spelt.shape, DType.of(spelt.dtype))
    *sizes, dtype = spelt.split("x")
    return TensorType(tuple(symbolic(low=1) if size == "?" else int(size) for size in sizes), DTYPES[dtype])


def traced(body, *types, dialect="stablehlo"):
    """The module that computes `body`, as it is read from that dialect's text."""
    module = irt.Module(dialect)
    module.viewed = module.converted = True
    block = Block.trace(map(tensor, types), lambda *inputs: ops.as_values(body(*inputs)), "func.return")
    module.add(Function.create("main", block))
    return reread(module)


def reread(module):
    """`module` after a round trip through text, which also verifies it."""
    return irt.loads(formats.dumps(module, "mil" if module.dialect == "mil" else "mlir"))


def outputs(module, *arrays):
    return list(irt.run(module, {f"arg{i}": array for i, array in enumerate(arrays)}, "numpy").values())
