"""What stands for a value while a rule's pattern is traced."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from irt.ir import DEFINITIONS, Value

if TYPE_CHECKING:
    from irt.ops.definition import Definition


class Placeholder(Value):
    """A value in a rule's pattern. An op applied to one is not built but recorded as a `Call`."""

    __slots__ = ()

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"a pattern cannot look at a value's {name}, nor use a helper that does, such as squeeze; "
            "spell the op itself, and look at what matched in a function passed as `to`"
        )

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "a pattern is traced once, so Python cannot test, compare, index or convert what it captures; "
            "use ops such as ops.less and ops.slice, or do that in a function passed as `to`"
        )

    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = __float__ = __index__ = __floordiv__ = _refuse
    __hash__ = Value.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, Value | None) else self._refuse()

    def __repr__(self) -> str:
        return "<pattern>"


class Call(Placeholder):
    __slots__ = ("attrs", "definition", "operands")

    def __init__(self, definition: Definition[..., Any], operands: list[Any], attrs: dict[str, Any]) -> None:
        # Graphs spell a square as a product.
        if definition.name == "power" and not isinstance(operands[1], Value) and operands[1] == 2:
            definition, operands = DEFINITIONS["multiply"], [operands[0]] * 2
        self.definition, self.operands, self.attrs = definition, operands, attrs
