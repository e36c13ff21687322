"""linalg on tensors, with the dialects that come with it: tensor, arith, math and IREE's util, flow and hal."""

from __future__ import annotations

import functools

from irt.dialects.dialect import Dialect, Table
from irt.dialects.linalg import arithmetic
from irt.errors import require
from irt.ir import TensorType


class Linalg(Dialect):
    name = "linalg"

    @functools.cached_property
    def views(self) -> Table:
        def on_tensors(op):
            require(isinstance(op.result.type, TensorType), "it computes a scalar")
            return arithmetic.lift(op, op.operands)

        return Table(dict.fromkeys(arithmetic.NAMES, on_tensors))

    @property
    def expansions(self) -> Table:
        return Table()

    @property
    def builders(self) -> Table:
        return Table()


DIALECT = Linalg()
