"""Where Core ML is reported to compute otherwise than MIL defines. A package has to be right either way."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from irt import ops
from irt.dialects.dialect import Departure
from irt.dialects.mil.schema import EXACT_INTEGERS
from irt.ir import I32, Array, Op
from irt.ops import kernels


def _is_mod(op: Op) -> bool:
    return op.name == "mod"


def _truncating(op: Op, arrays: Sequence[Array]) -> list[Array]:
    return [np.asarray(kernels.fmod(*np.broadcast_arrays(*arrays)))]


def _computes_with_integers(op: Op) -> bool:
    return not (op.traits.movement or op.traits.weight) and any(x.dtype is I32 for x in op.operands)


def _through_fp32(op: Op, arrays: Sequence[Array]) -> list[Array]:
    """Operands and results keep 24 bits, and a result that would wrap stops at the end of its type."""

    def rounded(array: Array) -> Array:
        if not array.size or -EXACT_INTEGERS <= array.min() <= array.max() <= EXACT_INTEGERS:
            return array.astype(np.int32, copy=False)
        return np.asarray(kernels.cast(array.astype(np.float32), I32))

    arrays = [rounded(array) if x.dtype is I32 else array for array, x in zip(arrays, op.operands)]
    results = ops.evaluate(op, arrays, lambda dtype: np.dtype(np.int64) if dtype is I32 else dtype.numpy)
    return [rounded(array) if x.dtype is I32 else array for array, x in zip(results, op.results)]


DEPARTURES = (
    Departure("with a truncating mod", _is_mod, _truncating),
    Departure("with integers through fp32", _computes_with_integers, _through_fp32),
)
