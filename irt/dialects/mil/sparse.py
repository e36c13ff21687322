"""A sparse weight stays whole while its module is viewed, so a change of opset has to spell its mask anew."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil import form, schema
from irt.dialects.mil.packing import packed, unpacked
from irt.ir import DTYPES, U32, ArrayWeight, Function, TensorType, Weight, substitute

_SPARSE = "constexpr_sparse_to_dense"


def respell_masks(function: Function) -> None:
    """Until iOS 18, a mask is packed into bytes, and the op is told its shape. From then on, it is a tensor of bits."""
    is_packed = "shape" in (schema.params(_SPARSE, form.opset(function)) or {})
    for op in [op for op in function.body.walk() if op.name == f"mil.{_SPARSE}"]:
        arguments, mask = dict[str, form.Argument](form.arguments(op)), form.operand(op, "mask")
        bits = ops.constant(mask) if isinstance(mask, Weight) else mask
        if is_packed == ("shape" in arguments) or not (bits and bits.weight and op.result.tensor.is_static):
            continue
        if is_packed:
            arguments |= {"mask": packed(bits), "shape": ArrayWeight(op.result.shape, U32)}
        else:
            del arguments["shape"]
            arguments["mask"] = unpacked(bits, TensorType(op.result.shape, DTYPES["ui1"]))
        new = form.create(_SPARSE, arguments, [op.result.type])
        new.traits = op.traits
        substitute(op, new.results, [new])
