"""Core ML's MIL. Each table is imported when it is first used, so that reading and writing MIL do not pay for it."""

from __future__ import annotations

from functools import cached_property

from irt.dialects.dialect import Dialect, Table
from irt.dialects.mil import form
from irt.ir import Function, Module, Op, Traits


class Mil(Dialect):
    name = "mil"
    namespaces = ("mil",)
    harmless_attributes = (form.OP_NAME,)

    @cached_property
    def views(self) -> Table:
        from irt.dialects.mil.views import VIEWS

        return VIEWS

    @cached_property
    def expansions(self) -> Table:
        from irt.dialects.mil.expansions import EXPANSIONS

        return EXPANSIONS

    @cached_property
    def builders(self) -> Table:
        from irt.dialects.mil.builders import BUILDERS

        return BUILDERS

    def traits(self, op: Op) -> Traits:
        from irt.dialects.mil.views import traits

        return traits(op)

    def is_scaffolding(self, op: Op) -> bool:
        return op.name in ("mil.const", "mil.shape", "mil.fill", "mil.range_1d")

    def marks(self, module: Module) -> bool:
        return any(form.OPSET in function.op.attrs for function in module.functions)

    def verify(self, module: Module) -> None:
        from irt.dialects.mil.verifier import verify

        verify(module)

    def leave(self, module: Module) -> None:
        from irt.dialects.mil.expansions import leave

        leave(module)

    def why_unsupported(self, op: Op, function: Function) -> str | None:
        from irt.dialects.mil.builders import why_unsupported

        return why_unsupported(op, function)

    def enter(self, module: Module) -> None:
        from irt.dialects.mil.legal_interface import enter

        enter(module)

    def prepare(self, module: Module) -> dict[Op, str]:
        from irt.dialects.mil.legalize import prepare

        return prepare(module)

    def finish(self, module: Module) -> None:
        for function in module.functions:
            function.op.hints = None


DIALECT = Mil()
