"""PyTorch's ATen ops, as `torch.export` records them. They are only read, and their views are imported on first use."""

from __future__ import annotations

from functools import cached_property

from irt.dialects.aten import form
from irt.dialects.dialect import Dialect, Table
from irt.ir import Function, Module, Op, Traits, Weight, erase_dead
from irt.shapes import Ints, Shape


class Aten(Dialect):
    name = "aten"
    namespaces = ("aten",)
    written_as = "stablehlo"

    @cached_property
    def views(self) -> Table:
        from irt.dialects.aten.views import VIEWS

        return VIEWS

    def input_sizes(self, function: Function) -> list[Shape]:
        from irt.dialects.aten.sizes import input_sizes

        return input_sizes(function, super().input_sizes(function))

    def require_shape(self, function: Function, position: int, shape: Ints) -> None:
        from irt.dialects.aten.guards import require_shape

        require_shape(function, position, shape)

    def constant(self, weight: Weight) -> Op:
        return Op(form.CONSTANT, (), [weight.type], {"value": weight})

    def traits(self, op: Op) -> Traits:
        """An op of another library may write to its arguments, and the file does not tell."""
        return Traits(pure=bool(op.results) and op.name.count(".") == 1 and op.name != form.READ_STATE)

    def may_stretch(self, op: Op) -> bool:
        return False  # An export takes no symbolic size to be 1.

    def tidy(self, module: Module) -> None:
        erase_dead([x for op in module.ops() for x in op.results if not x.users])

    def leave(self, module: Module) -> None:
        from irt.dialects.viewing import name_input_sizes

        for function in module.functions:
            name_input_sizes(function)
            described = function.input_attrs
            function.op.attrs["arg_attrs"] = [{k: v for k, v in each.items() if k != form.SIZES} for each in described]
            function.op.attrs.pop(form.SYMBOLS, None)
            function.op.attrs.pop(form.GUARDS, None)


DIALECT = Aten()
