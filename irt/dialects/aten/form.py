"""How an ATen op is held in the graph.

Each argument is an attribute under its name in the op's schema. Where a tensor or a run-time number stands, the
attribute holds the position of that operand:

    %y = "aten.view"(%x, %n) {self = {tensor = 0}, size = [{number = 1}, -1], overload = "default"}

An op of another namespace keeps that in its name, as in `aten.transformers.grouped_mm_fallback`. No op changes a tensor
in place: the reader has spelt such writes out.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from irt import ops
from irt.ir import DTYPES, Block, DType, Op, Type, Value, Verbatim

CONSTANT, READ_STATE, WRITE_STATE = "aten.constant", "aten.read_state", "aten.write_state"
WRITE_THROUGH = "aten.write_through"
"""A tensor after a write to a view of it. It has the arguments of the op that made the view, and five more: that op's
name as `view`, the `position` of the view among its `results`, which is their number, the operand that is the `parent`,
and the `update`."""
OVERLOAD = "overload"
SIZES = "aten.sizes"
"""The attribute of a flexible input that holds the formula for each of its sizes."""
SYMBOLS = "aten.symbols"
"""The attribute of a function that holds the least, the greatest and the usual value of each symbol, or -1 for none."""
GUARDS = "aten.guards"
"""The attribute of a function that holds the conditions on its symbols."""
IN_PLACE = "in_place"
"""Marks an op whose result has the element type of the tensor that it overwrote, which its operands may exceed."""
PLACEMENT = frozenset(("device", "layout", "memory_format", "pin_memory", "non_blocking", "requires_grad"))
"""The arguments that are left out, since they have no bearing on any value."""

_NONE = Verbatim("none")


class Number(NamedTuple):
    """A Python number that is known only at run time, such as a size. Its value is a tensor of rank 0."""

    value: Value


def op_name(target: str) -> str:
    """The name in the graph of what PyTorch calls `aten::add` or `library.op`."""
    return "aten." + target.replace("::", ".").removeprefix("aten.")


def is_check(name: str) -> bool:
    """Whether an op only asserts, prints or works out a type, and so is left out."""
    kinds = "_assert|_?sym_constrain_range|_print|_linalg_check_errors|promote_types|result_type"
    return bool(re.match(rf"aten\.(_functional)?({kinds})", name))


def create(name: str, given: Mapping[str, Any], types: Iterable[Type]) -> Op:
    """A floating op. An argument may hold values, `Number`s, blocks, element types and Python's literals."""
    operands: list[Value] = []
    regions: list[Block] = []

    def held(item: Any) -> Any:
        if isinstance(item, Value):
            operands.append(item)
            return {"tensor": len(operands) - 1}
        if isinstance(item, Number):
            operands.append(item.value)
            return {"number": len(operands) - 1}
        if isinstance(item, Block):
            regions.append(item)
            return {"region": len(regions) - 1}
        if isinstance(item, list):
            return list(map(held, item))
        if isinstance(item, complex):
            return {"complex": [item.real, item.imag]}
        return _NONE if item is None else Verbatim(item.name) if isinstance(item, DType) else item

    attrs = {key: held(item) for key, item in given.items()}
    return Op(name, operands, types, attrs, regions)


def arguments(op: Op, operands: Sequence[Value] | None = None) -> dict[str, Any]:
    """The arguments of `op` by name. A run-time number is a Python number or a size wherever that can be told."""
    return {name: _argument(item, operands or op.operands, op.regions) for name, item in op.attrs.items()}


def _argument(item: Any, operands: Sequence[Value], regions: Sequence[Block]) -> Any:
    match item:
        case list():
            return [_argument(each, operands, regions) for each in item]
        case {"tensor": position}:
            return operands[position]
        case {"number": position}:
            x = operands[position]
            return next(known for known in (x.scalar, ops.as_dim(x), x) if known is not None)
        case {"region": position}:
            return regions[position]
        case {"complex": parts}:
            return complex(*parts)
        case Verbatim(text):
            return DTYPES.get(text)
    return item
