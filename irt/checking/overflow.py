"""Finding the ops that overflow fp16, by running a model."""

from __future__ import annotations

from collections.abc import Sequence

from irt.analysis.precision import LARGEST, is_float
from irt.dialects import expand
from irt.dialects.listing import Origin
from irt.inputs import Arrays
from irt.ir import Array, Module, Op
from irt.ir.weights import magnitude
from irt.targets.numpy import Interpreter


def overflowing_ops(module: Module, inputs: Arrays) -> dict[Op, str]:
    """The ops that read or give a value too large for fp16 when the module runs on `inputs` in wide precision."""
    copy, found = module.copy(), {}
    for original, twin in zip(module.ops(), copy.ops()):
        twin.location = Origin(original)
    expand(copy)

    def observe(op: Op, operands: Sequence[Array], results: Sequence[Array]) -> None:
        arrays = [
            array
            for x, array in zip((*op.operands, *op.results), (*operands, *results))
            if is_float(x) and not x.weight
        ]
        peak = max(map(magnitude, arrays), default=0)
        # The Neural Engine's products overflow at half the range.
        if isinstance(op.location, Origin) and peak > (LARGEST / 2 if op.traits.contraction else LARGEST):
            found[op.location.op] = f"it reaches {peak:.3g} on the sample inputs"

    Interpreter(copy.main, wide=True, observe=observe)(inputs)
    return found
