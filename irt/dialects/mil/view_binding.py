"""How the meaning of a MIL op is written down: as a function whose parameters are the op's.

The annotation of a parameter says how its argument is read, and its default is MIL's.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.mil import form, limits
from irt.dialects.mil.build_writer import DIRECT, Writer
from irt.errors import Decline, require
from irt.ir import (
    BOOL,
    F32,
    SMALL,
    Array,
    Function,
    Op,
    Replacement,
    Shape,
    Value,
    Weight,
    floating_ops,
    replacement_parts,
)

Meaning = TypeVar("Meaning", bound=Callable[..., Replacement])
T = TypeVar("T")

VIEWS = Table()
EXPANSIONS = Table()


class Site(NamedTuple):
    """The op that is being translated. A meaning that needs it has a parameter `site`."""

    op: Op
    leaving: bool

    @property
    def name(self) -> str:
        return self.op.name.removeprefix("mil.")

    @property
    def opset(self) -> int:
        return form.opset(Function.around(self.op))

    @property
    def shape(self) -> Shape:
        """The declared shape of the first result."""
        return self.op.result.shape

    def keep_whole(self, condition: object) -> None:
        """Where `condition` holds, this case takes several ops, so it waits until the module leaves MIL.

        It need not wait if it folds to a small constant, as arithmetic on static shapes must.
        """
        if condition and not self.leaving:
            constant = all(value.weight and value.weight.is_small for value in self.op.operands)
            small = all(result.tensor.is_static and result.size <= SMALL for result in self.op.results)
            require(constant and small and not self.op.regions, "it stays one op while the model stays in MIL")

    def if_written_back(self, result: Value) -> Value:
        """`result`. Unless it would be written as this op and no other, the op waits until the module leaves MIL."""
        if not self.leaving and (new := result.op) and not result.weight:
            _, roots = replacement_parts(DIRECT[new.name](new, Writer(self.opset)))
            self.keep_whole([op.name for op in floating_ops(roots) if not op.traits.weight] != [self.op.name])
        return result


def views(*names: str, mixed: bool = False) -> Callable[[Meaning], Meaning]:
    """Register a meaning that builds back to the same op, or a better one.

    With `mixed`, the op may be given numbers of several types, and the meaning gets them in fp32.
    """
    return partial(_register, names, mixed, [VIEWS, EXPANSIONS])


def expands(*names: str, mixed: bool = False) -> Callable[[Meaning], Meaning]:
    """Register the meaning of an op that stays whole while the module stays in MIL."""
    return partial(_register, names, mixed, [EXPANSIONS])


def choose(options: Mapping[str, T], name: str) -> T:
    """The entry for a string argument, such as a mode. MIL ignores its case."""
    for known, option in options.items():
        if known.lower() == name.lower():
            return option
    raise Decline(f"'{name}' is none of {', '.join(options)}")


def _register(names: tuple[str, ...], mixed: bool, tables: list[Table], meaning: Meaning) -> Meaning:
    parameters = inspect.signature(meaning).parameters
    readers = {name: _READERS[item.annotation.removesuffix(" | None")] for name, item in parameters.items()}
    required = [name for name, item in parameters.items() if item.default is item.empty]

    def translate(op: Op, leaving: bool) -> Replacement:
        site = Site(op, leaving)
        given: dict[str, Any] = {"site": site} if "site" in readers else {}
        for name, argument in form.arguments(op).items():
            require(name in readers, f"its argument `{name}` is not supported")
            try:
                given[name] = readers[name]([ops.constant(argument)] if isinstance(argument, Weight) else argument)
            except Decline as declined:
                raise Decline(f"its argument `{name}` is not supported: {declined.cause}") from None
        for name in required:
            require(name in given, f"it lacks the argument `{name}`")
        return _in_one_type(meaning, site, given) if mixed else meaning(**given)

    for table in tables:
        table(*(f"mil.{name}" for name in names))(partial(translate, leaving=table is EXPANSIONS))
    return meaning


def _in_one_type(meaning: Callable[..., Replacement], site: Site, given: dict[str, Any]) -> Replacement:
    numbers = {name: item for name, item in given.items() if isinstance(item, Value) and item.dtype is not BOOL}
    if len({value.dtype for value in numbers.values()}) <= 1:
        return meaning(**given)
    narrow = [value for value in numbers.values() if value.dtype is not F32]
    is_costly = not all(value.weight and value.weight.is_small for value in narrow)
    site.keep_whole(is_costly and not limits.must_be_rebuilt(site.op))
    results, _ = replacement_parts(meaning(**given | {name: ops.cast(value, F32) for name, value in numbers.items()}))
    return [ops.cast(new, old.dtype) for new, old in zip(results, site.op.results)]


def _only(items: list[T]) -> T:
    require(len(items) == 1, "it must be one value")
    return items[0]


def _array(value: Value) -> Array:
    if value.weight is None:
        raise Decline("it is not a constant")
    return value.weight.array()


def _literals(values: list[Value]) -> list[Any]:
    return [item for value in values for item in _array(value).reshape(-1).tolist()]


_READERS: dict[str, Callable[[list[Value]], Any]] = {
    "Site": _only,
    "Value": _only,
    "list[Value]": list,
    "Size": lambda values: _only(ops.elements(_only(values))),
    "list[Size]": lambda values: ops.elements(_only(values)),
    **dict.fromkeys(("bool", "int", "float", "str"), lambda values: _only(_literals(values))),
    **dict.fromkeys(("list[bool]", "list[int]"), _literals),
}
