"""Functionalisation: writes in place become new values, for every tensor that shares the memory.

Each view remembers the op that made it. A write to a view is carried up to the tensor that owns the memory, by one
`write_through` a step. That makes all other views stale, and each is made again from its parent when it is next read.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable

from irt.dialects.aten import form
from irt.dialects.aten.binding import Aliasing, aliasing_of
from irt.dialects.aten.sizes import parse_size
from irt.errors import Decline, UnsupportedError
from irt.formats.pt2.archive import Json
from irt.ir import Block, Location, Op, Value
from irt.shapes import Dim, Shape, reshape_groups, symbolic


class Tensor:
    """A tensor of the program, whose `value` changes as it is written to."""

    def __init__(self, value: Value, meta: Json) -> None:
        self._value, self.meta = value, meta
        self.is_written = False
        self._parent: Tensor | None = None
        self._views: list[Tensor] = []
        """The tensors that may share its memory, and are not stale."""
        self._is_stale = False

    def made_from(self, first: Tensor | list[Tensor], op: Op) -> None:
        """Note that `op` gave this tensor, and that `first` was its first tensor or list of them."""
        if aliasing_of(op) is not Aliasing.NEVER:
            self._op, self._position = op, op.results.index(self._value)
            self._parent, self._operand = (
                (first, 0) if isinstance(first, Tensor) else (first[self._position], self._position)
            )
            self._parent._views.append(self)

    def read(self, block: Block) -> Value:
        if self._is_stale and self._parent:
            again = self._op.clone({})
            again.operands[self._operand] = self._parent.read(block)
            self._refresh(block.insert(again).results[self._position])
        return self._value

    def write(self, value: Value, block: Block, location: Location) -> None:
        self.is_written = True
        if not (self._parent and self._shares_memory):
            self._outdate_views()
            self._value = value
            return
        op, operands = self._op, [*self._op.operands, value]
        operands[self._operand] = whole = self._parent.read(block)
        attrs = {"view": op.name, "position": self._position, "results": len(op.results), "parent": self._operand}
        attrs |= op.attrs | {"update": {"tensor": len(op.operands)}}
        through = Op(form.WRITE_THROUGH, operands, [whole.type], attrs, location=location)
        self._parent.write(block.insert(through).result, block, location)
        self._refresh(value)

    def _refresh(self, value: Value) -> None:
        assert self._parent is not None
        self._value, self._is_stale = value, False
        self._parent._views.append(self)

    def _outdate_views(self) -> None:
        pending = [self]
        while pending:
            tensor = pending.pop()
            views, tensor._views = [view for view in tensor._views if view._shares_memory], []
            for view in views:
                view._is_stale = True
            pending += views

    @functools.cached_property
    def _shares_memory(self) -> bool:
        """Whether an op that copies only if it must gave a view. It is asked only once either side is written to."""
        assert self._parent is not None
        aliasing, old, new = aliasing_of(self._op), self._parent.meta, self.meta
        if aliasing is Aliasing.ALWAYS:
            return True
        if self._op.attrs.get("copy") or (old["dtype"], old["device"]) != (new["dtype"], new["device"]):
            return False
        symbol = functools.cache(lambda name: symbolic(name, low=2))
        try:
            (shape, strides), (new_shape, new_strides) = _layout(old, symbol), _layout(new, symbol)
        except Decline as declined:
            cause = f"irt cannot tell whether a write in place reaches through {self._op.name}: {declined.cause}"
            raise UnsupportedError(cause, self._op.location) from None
        if aliasing is Aliasing.IF_UNCHANGED:
            return shape == new_shape and all(size == 1 or a == b for size, a, b in zip(shape, strides, new_strides))
        runs = ([axis for axis in run if shape[axis] != 1] for run, _ in reshape_groups(shape, new_shape))
        return all(strides[a] == strides[b] * shape[b] for run in runs for a, b in itertools.pairwise(run))


def _layout(meta: Json, symbol: Callable[[str], Dim]) -> list[Shape]:
    """The sizes and the strides."""

    def size(item: Json) -> Dim:
        return item["as_int"] if "as_int" in item else parse_size(item["as_expr"]["expr_str"], symbol)

    return [tuple(map(size, meta[field])) for field in ("sizes", "strides")]
