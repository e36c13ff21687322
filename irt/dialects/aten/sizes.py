"""Symbolic sizes as an export spells them, in SymPy's `srepr`. They are parsed, and never evaluated."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from irt.dialects.aten import form
from irt.errors import Decline
from irt.ir import DYNAMIC, Function, sizes_in
from irt.shapes import Dim, Shape, dims, symbolic

_FUNCTIONS: dict[str, Callable[..., Dim]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Max": dims.maximum,
    "Min": dims.minimum,
    **dict.fromkeys(("FloorDiv", "CleanDiv"), dims.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), dims.mod),
}


def parse_size(text: str, symbol: Callable[[str], Dim]) -> Dim:
    """The size that `text` spells. Declines if it is no integer arithmetic of symbols."""

    def size(node: ast.expr) -> Dim:
        match node:
            case ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]):
                return symbol(name)
            case ast.Call(ast.Name("Integer"), [ast.Constant(int(number))]):
                return number
            case ast.Call(ast.Name("Integer"), [ast.UnaryOp(ast.USub(), ast.Constant(int(number)))]):
                return -number
            case ast.Call(ast.Name("Pow"), [base, ast.Call(_, [ast.Constant(int(power))])]) if power < 8:
                return math.prod([size(base)] * power)
            case ast.Call(ast.Name(name), parts) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(size, parts))
        raise Decline(f"irt cannot read the size {text}")

    try:
        return size(ast.parse(text, mode="eval").body)
    except (SyntaxError, TypeError, RecursionError):
        raise Decline(f"irt cannot read the size {text}") from None


def input_sizes(function: Function, unrelated: list[Shape]) -> list[Shape]:
    """The shapes of the inputs over the export's symbols. `unrelated` has a variable of its own for each free size."""
    ranges, symbols = function.op.attrs.get(form.SYMBOLS, {}), dict[str, Dim]()

    def related(stated: Dim, own: Dim, text: Any) -> Dim:
        def symbol(name: str) -> Dim:
            low, high, usual = ranges.get(name, (1, -1, -1))
            variable = symbolic(str(own), low, math.inf if high < 0 else high, None if usual < 0 else usual)
            return symbols.setdefault(name, variable)

        with suppress(Decline):
            return parse_size(text, symbol) if stated == DYNAMIC and text else own
        return own

    formulas = (attrs.get(form.SIZES, [""] * len(shape)) for attrs, shape in zip(function.input_attrs, unrelated))
    return [tuple(map(related, sizes_in(x.type), *rest)) for x, *rest in zip(function.inputs, unrelated, formulas)]
