"""MIL's lists, as tensors with a row for each element.

`make_list` need not know the size of an element. Such a list stays *blank* until a value that is written tells it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from irt import ops
from irt.dialects.mil import form
from irt.dialects.mil.positions import counting
from irt.dialects.mil.schema import MIL_DTYPES
from irt.dialects.mil.view_binding import Site, expands
from irt.errors import require
from irt.ir import DYNAMIC, ArrayWeight, Function, OpaqueType, TensorType, Value, Weight, without_names
from irt.ops import Size
from irt.ops.recurrent import row_of, with_row

_LIST = re.compile(r"!mil\.list<(?:tensor<(\w+), \[([\d?, ]*)\]>|(\w+)), [\d?]+>")
_WRITES = ("mil.list_write", "mil.list_scatter")


def retype_lists(function: Function) -> None:
    """Give each list the type of its tensor, and tell each write whether its list `grows`."""
    fixed: set[Value] = set()
    for op in function.body.walk():
        carried = [values for region in op.regions for values in zip(op.operands, region.arguments, op.results)]
        for value in (*op.results, *(argument for _, argument, _ in carried)):
            if isinstance(value.type, OpaqueType) and (match := _LIST.fullmatch(value.type.text)):
                shape = [DYNAMIC if size == "?" else int(size) for size in re.findall(r"[\d?]+", match[2] or "")]
                value.type = TensorType((DYNAMIC, *shape), MIL_DTYPES[match[1] or match[3]])
        if op.name == "mil.make_list" and form.literal(op, "dynamic_length") is False:
            fixed.add(op.result)
        elif op.name in _WRITES and fixed.intersection(op.operands):
            fixed.add(op.result)
            op.attrs["grows"] = ArrayWeight(False)
        fixed.update(value for values in carried if values[0] in fixed for value in values)


def _initial_length(blank: Value) -> Value:
    assert blank.op is not None
    length = form.operand(blank.op, "init_length")
    if isinstance(length, Value) and (unviewed := length.producer("mil.const")):
        length = unviewed.attrs["val"]
    return ops.constant(length) if isinstance(length, Weight) else length or ops.to_value(1)


def is_blank(ls: Value) -> bool:
    return ls.producer("mil.make_list") is not None


def filled(ls: Value, element: Sequence[Size] | None = None) -> Value:
    """A blank list as zeros. An unknown size of its `element` is 1 until `_fitted` stretches it."""
    if not is_blank(ls):
        return ls
    element = without_names(ls.type).shape[1:] if element is None else element
    length = ops.elements(_initial_length(ls))
    return ops.dynamic_broadcast(
        ops.constant(0, ls.dtype), *length, *(1 if size == DYNAMIC else size for size in element)
    )


def _fitted(ls: Value, element: Sequence[Size], indices: Value, grows: bool) -> Value:
    """`ls` with room for elements of that shape at `indices`."""
    shape: list[Size | None] = [None if known == size else size for size, known in zip(element, ls.shape[1:])]
    if is_blank(ls):
        ls, shape = filled(ls, element), []
    length = ops.size_of(ls, 0)
    needed = ops.maximum(ops.reshape(ops.reduce_max(indices, 0), ()) + 1, length) if grows else length
    same_length = not grows or (needed.scalar is not None and needed.scalar == length.scalar)
    for axis, size in enumerate([None if same_length else needed, *shape]):
        if size is not None:
            ls = ops.gather(ls, ops.minimum(counting(size), ops.size_of(ls, axis) - 1), axis)
    return ls


@expands("make_list")
def make_list(
    site: Site, elem_shape: list[Value], init_length: Size = 1, dynamic_length: bool = True, dtype: str = "fp32"
) -> Value:
    require(DYNAMIC not in site.shape[1:], "nothing that is written to it tells the size of its elements")
    return filled(site.op.result)


@expands("list_length")
def list_length(ls: Value) -> Value:
    return ops.size_of(filled(ls), 0)


@expands("list_read")
def list_read(ls: Value, index: Value) -> Value:
    return row_of(filled(ls), ops.reshape(index, ()))


@expands("list_gather")
def list_gather(ls: Value, indices: Value) -> Value:
    return ops.gather(filled(ls), indices)


@expands("list_write")
def list_write(ls: Value, index: Value, value: Value, grows: bool = True) -> Value:
    return with_row(_fitted(ls, value.shape, ops.reshape(index, [1]), grows), ops.reshape(index, ()), value)


@expands("list_scatter")
def list_scatter(ls: Value, indices: Value, value: Value, grows: bool = True) -> Value:
    ls = _fitted(ls, value.shape[1:], indices, grows)
    is_whole = indices.weight and indices.shape == ls.shape[:1] and ops.elements(indices) == list(range(indices.size))
    if is_whole:  # How a tensor is usually made a list.
        return value
    return ops.scatter_nd(ls, ops.expand_dims(indices, 1), value)
