"""The sizes in a tensor of `index`, which the exporters of TensorFlow and PyTorch compute with the shape dialect."""

from __future__ import annotations

import math
import operator

from irt import ops
from irt.dialects.stablehlo.spelling import VIEWS
from irt.errors import Decline, require
from irt.ir import INDEX, Op, Value
from irt.ops import Size
from irt.shapes import broadcast_shapes

_RETYPING = ("tensor.cast", "shape.to_extent_tensor", "shape.from_extent_tensor", "cast")
_ARITHMETIC = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}
_OUTSIDE = "its sizes are computed outside StableHLO"


def sizes_in_vector(vector: Value) -> list[Size]:
    """The ops that compute a tensor of `index` are left as they are, and go once nothing reads them."""
    op = vector.op
    if vector.is_weight or not ((op and op.name.startswith("shape.")) or vector.dtype is INDEX):
        return ops.elements(vector)
    if op is None:
        raise Decline(_OUTSIDE)
    if op.name in _RETYPING:
        return sizes_in_vector(op.operands[0])
    if op.name == "shape.shape_of":
        return list(op.operands[0].shape)
    if op.name == "shape.const_shape":
        return list(op.attrs["shape"].array().tolist())
    if op.name == "shape.broadcast":
        return list(broadcast_shapes(*(tuple(map(ops.to_dim, sizes_in_vector(x))) for x in op.operands)))
    if op.name in ("shape.concat", "concat", "reshape"):
        return [size for x in op.operands for size in sizes_in_vector(x)]
    require(op.name in ("tensor.from_elements", "shape.from_extents"), _OUTSIDE)
    return list(map(_size, op.operands))


def _size(scalar: Value) -> Size:
    if (op := scalar.op) is None:
        raise Decline(_OUTSIDE)
    if op.name in ("arith.constant", "shape.const_size"):
        return int(op.attrs["value"])
    if op.name in ("shape.size_to_index", "shape.index_to_size"):
        return _size(op.operands[0])
    if op.name in _ARITHMETIC:
        result: Size = _ARITHMETIC[op.name](*map(_size, op.operands))
        return result
    if op.name == "shape.num_elements":
        return math.prod(map(ops.to_dim, sizes_in_vector(op.operands[0])))
    is_of_tensor = op.name in ("shape.dim", "tensor.dim")
    require((is_of_tensor or op.name in ("shape.get_extent", "tensor.extract")) and len(op.operands) == 2, _OUTSIDE)
    (axis,) = ops.known_numbers([_size(op.operands[1])], "axes")
    return op.operands[0].shape[axis] if is_of_tensor else sizes_in_vector(op.operands[0])[axis]


@VIEWS("shape.assuming")
def _assuming(op: Op) -> list[Value]:
    """What it assumes is that shapes broadcast or agree, which the ops inside it need in any case."""
    body, copies = op.regions[0], dict[Value, Value]()
    steps = [step for step in body if step is not body.last]
    require(all(any(x.users for x in step.results) for step in steps), "it has an effect besides its results")
    for step in steps:
        step.clone(copies)
    return [copies.get(x, x) for x in body.results]
