"""The conditions on sizes under which an export holds. Each is Python's arithmetic on symbols, and is interpreted."""

from __future__ import annotations

import ast
import bisect
import functools
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from irt.dialects.aten import form
from irt.errors import UsageError
from irt.ir import Function

SYMBOL = re.compile(r"\bs\d+\b")
_LONGEST_GAP = 1024
"""A guard that fails for so many sizes in a row is taken not to hold again."""
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "Div": operator.truediv, "Mod": operator.mod,
    "FloorDiv": operator.floordiv, "Pow": math.pow, "USub": operator.neg, "Not": operator.not_, "And": min, "Or": max,
    "Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt,
    "GtE": operator.ge, "min": min, "max": max, "abs": abs, "round": round, "int": int, "float": float,
    "ceil": math.ceil, "floor": math.floor, "trunc": math.trunc, "sqrt": math.sqrt,
}  # fmt: skip


@dataclass(frozen=True)
class Guard:
    text: str

    @functools.cached_property
    def _tree(self) -> ast.expr:
        return ast.parse(self.text, mode="eval").body

    @property
    def is_binding(self) -> bool:
        """Whether the values may depend on it. PyTorch excludes single sizes merely since strides would differ."""
        return "!=" not in self.text or bool(re.search(r" % \d+\)+ != \d+$", self.text))

    @property
    def may_have_gaps(self) -> bool:
        """Whether it may fail between two sizes at which it holds, which no range can state."""
        if not (symbols := SYMBOL.findall(self.text)) or not re.search("[=!]=", self.text):
            return False
        return len(symbols) > 1 or bool(re.search(r"%|abs|\bor\b|\bnot\b", self.text))

    def fails(self, sizes: Mapping[str, int]) -> bool:
        """False also where that cannot be told."""
        try:
            return not _value(self._tree, sizes)
        except (KeyError, SyntaxError, TypeError, ValueError, ArithmeticError):
            return False

    def narrowed(self, symbol: str, usual: int, low: int, high: int) -> tuple[int, int]:
        """The range from `low` to `high`, without the sizes at its ends at which the guard fails."""
        if not low <= usual <= high or set(SYMBOL.findall(self.text)) != {symbol}:
            return low, high
        below, above = range(usual, low - 1, -1), range(usual, high + 1)
        return self._last_of(below, symbol), self._last_of(above, symbol)

    def _last_of(self, sizes: range, symbol: str) -> int:
        """The size after which it fails for good, or else the last of `sizes`."""

        def fails_at(size: int) -> bool:
            return self.fails({symbol: size})

        if not fails_at(sizes[-1]):
            return sizes[-1]
        end = max(bisect.bisect(sizes, False, key=fails_at), 1)
        return sizes[end - 1] if all(map(fails_at, sizes[end : end + _LONGEST_GAP])) else sizes[-1]

    def excluded_size(self, symbol: str) -> int | None:
        """The one size that it forbids, as an `if` on that size makes it do."""
        match = re.fullmatch(rf"{symbol} != (\d+)", self.text)
        return int(match[1]) if match else None


def _value(node: ast.expr, sizes: Mapping[str, int]) -> Any:
    def applied(function: ast.AST | str, *operands: ast.expr) -> Any:
        name = re.sub("^_?sym_", "", function) if isinstance(function, str) else type(function).__name__
        return _OPERATORS[name](*(_value(each, sizes) for each in operands))

    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.Name(symbol):
            return sizes[symbol]
        case ast.UnaryOp(function, operand):
            return applied(function, operand)
        case ast.BinOp(left, combine, right):
            return applied(combine, left, right)
        case ast.Compare(left, [compare], [right]):
            return applied(compare, left, right)
        case ast.BoolOp(connective, operands):
            return applied(connective, *operands)
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), operands):
            return applied(name, *operands)
    raise KeyError(node)


def symbols_of(input_attrs: Mapping[str, Any]) -> dict[int, str]:
    """For each axis of an input whose size is one symbol, that symbol."""
    matches = (re.match(r"Symbol\('(\w+)'", formula) for formula in input_attrs.get(form.SIZES, ()))
    return {axis: match[1] for axis, match in enumerate(matches) if match}


def spelt(text: str, function: Function) -> str:
    """`text` with a size of an input in the place of each symbol."""
    names = {
        symbol: f"{name}.shape[{axis}]"
        for name, attrs in reversed(list(zip(function.input_names, function.input_attrs)))
        for axis, symbol in symbols_of(attrs).items()
    }
    return SYMBOL.sub(lambda match: names.get(match[0], match[0]), text)


def guards_of(function: Function) -> list[Guard]:
    return list(map(Guard, function.op.attrs.get(form.GUARDS, ())))


def require_shape(function: Function, position: int, shape: Sequence[int]) -> None:
    symbols = symbols_of(function.input_attrs[position])
    sizes = {symbols[axis]: size for axis, size in enumerate(shape) if axis in symbols and size > 1}
    for guard in guards_of(function):
        if guard.is_binding and guard.fails(sizes):
            name, given = function.input_names[position], "x".join(map(str, shape))
            raise UsageError(
                f"the export holds only where {spelt(guard.text, function)}, so '{name}' cannot have the shape "
                f"{given}; export the model with an example of that shape"
            )
