"""The expressions of a listing. They are Python's once their types are quoted, and are interpreted, never run."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irt import ops
from irt.errors import InputError, unknown_name
from irt.ir import (
    DEFINITIONS,
    DTYPES,
    ArrayWeight,
    DType,
    StateType,
    TensorType,
    Type,
    UnknownWeight,
    Value,
    checked_type,
)
from irt.listing.printing import implied_type
from irt.ops.definition import expect
from irt.ops.elementwise import ON_NUMBERS
from irt.shapes import Dim, SymDim, dims, fixed, symbolic

_SIZE = r"\d+|\[[^\]]+\]"
_ELEMENT = r"complex<\w+>|[^\W\dx]\w*"
TYPE = rf"(?:state)?<(?:(?:{_SIZE})x)*(?:{_ELEMENT})>"
_AS_PYTHON = (
    (r"dense<([^>]*)>", r"dense(\1)"),
    (rf"(?<!\w)({TYPE})", r"_type('\1')"),
    (r"(?<=[ (=])(complex<\w+>)", r"_dtype('\1')"),
    (r"(?<![\w)\]])@([^\s(]+)\(", r"_call('\1', "),
)
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Mod: "mod", ast.Pow: "power",
    ast.USub: "negative", ast.MatMult: "matmul", ast.Invert: "bitwise_not", ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor", ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater",
    ast.GtE: "greater_equal", ast.Eq: "equal", ast.NotEq: "not_equal",
}  # fmt: skip
_ON_NUMBERS = dims.FUNCTIONS | ON_NUMBERS | {"power": math.pow}  # An exact power could take any time.
_NUMBERS = {"inf": math.inf, "nan": math.nan, "infj": complex(0, math.inf), "nanj": complex(0, math.nan)}
_HELPERS = ("Layout", "along", "expand_dims", "full", "iota", "move_axis", "size_of", "slice_axis", "squeeze")

Regions = Callable[[str, Sequence[Value]], dict[str, Any]]
"""Gives the regions of the op of this name, on these operands, as its keyword arguments."""


class Scope:
    """The names of one function, and what expressions mean in it."""

    def __init__(self, call: Callable[..., Sequence[Value]], weight_numbers: itertools.count[int]) -> None:
        self.sizes: dict[str, Dim] = {}
        self.values = ChainMap[str, Value]()
        self.used: set[Value] = set()
        self.declared: Type | None = None
        """The type that the current line states, which `dense` takes."""
        self._weight_numbers = weight_numbers
        self._functions: dict[str, Callable[..., Any]] = {name: getattr(ops, name) for name in _HELPERS}
        self._functions |= {"constant": literal, "dense": self._dense, "random": self._random, "unknown": self._unknown}
        self._functions |= {"channels_last": ops.Layout.channels_last}
        self._functions |= {"_type": self.type, "_dtype": DTYPES.__getitem__, "_call": call}

    def type(self, text: str) -> Type:
        """A name that it has not met is a new size."""
        *sizes, element = re.findall(rf"(?:{_SIZE})(?=x)|(?:{_ELEMENT})(?=>$)", text)
        if element not in DTYPES:
            raise unknown_name("element type", element, DTYPES)
        for name in re.findall(r"\b[^\W\d]\w*\b(?!\()", " ".join(sizes)):
            expect(name not in self.values, f"'{name}' is a value, and so cannot be a size")
            self.sizes.setdefault(name, symbolic(name, low=1))
        shape = tuple([int(size) if size.isdigit() else self.evaluate(size[1:-1].strip()) for size in sizes])
        expect(all(isinstance(n, SymDim) or (type(n) is int and n >= 0) for n in shape), f"{text} is not a type")
        tensor = checked_type(shape, DTYPES[element])
        return StateType(tensor) if text.startswith("state") else tensor

    def evaluate(self, text: str, regions: Regions | None = None) -> Any:
        if foreign := re.search(r"(?<![\w.@])([a-z]\w*\.[\w.]+)\(", text):
            raise InputError(f"{foreign[1]} is no op of the vocabulary, and a listing holds no others")
        for pattern, python in _AS_PYTHON:
            text = re.sub(pattern, python, text)
        try:
            tree = ast.parse(text, mode="eval")
        except (RecursionError, MemoryError):  # Python's parser raises either when its stack is full.
            raise InputError("this expression is nested too deeply") from None
        return self._evaluate(tree.body, regions)

    def _evaluate(self, node: ast.expr, regions: Regions | None = None) -> Any:
        match node:
            case ast.Call(ast.Name(name), args, keywords):
                attrs = {str(keyword.arg): self._evaluate(keyword.value) for keyword in keywords}
                return self._apply(name, [*map(self._evaluate, args)], attrs, regions)
            case ast.UnaryOp(symbol, x) if type(symbol) in _OPERATORS:
                return self._apply(_OPERATORS[type(symbol)], [self._evaluate(x)], {})
            case ast.BinOp(x, infix, y) | ast.Compare(x, [infix], [y]) if type(infix) in _OPERATORS:
                return self._apply(_OPERATORS[type(infix)], [self._evaluate(x), self._evaluate(y)], {})
            case ast.Constant(value):
                return value
            case ast.Tuple(items):
                return tuple(map(self._evaluate, items))
            case ast.List(items):
                return list(map(self._evaluate, items))
            case ast.Name(name) if name in self.values:
                self.used.add(self.values[name])
                return self.values[name]
            case ast.Name(name):
                if name not in (known := ChainMap[str, Any](self.sizes, _NUMBERS, DTYPES)):
                    raise unknown_name("name", name, [*self.values, *self.sizes])
                return known[name]
        raise InputError(f"a listing cannot hold `{ast.unparse(node)}`")

    def _apply(self, name: str, args: list[Any], attrs: dict[str, Any], regions: Regions | None = None) -> Any:
        if name in _ON_NUMBERS and args and all(isinstance(x, int | float | complex | SymDim) for x in args):
            return _ON_NUMBERS[name](*args, **attrs)
        if name in self._functions:
            return self._functions[name](*args, **attrs)
        if name not in DEFINITIONS:
            raise unknown_name("op", name, [*DEFINITIONS, *(each for each in self._functions if each[0] != "_")])
        if regions:
            args = as_operands(args)
            attrs |= regions(name, args)
        operands, attrs = DEFINITIONS[name].split(args, attrs)
        return DEFINITIONS[name](*as_operands(operands, name), **attrs)

    def _dense(self, *elements: Any) -> Value:
        if not isinstance(type := self.declared, TensorType):
            raise InputError("dense<...> needs a stated type, as in `w: <2xf32> = constant(dense<1, 2>)`")
        if elements == (...,):
            return self._unknown(type)
        expect(len(elements) in (1, type.size), f"a {type} has {type.size} elements, not {len(elements)}")
        values, shape = _array(elements, type.dtype), fixed(type.shape)
        values = np.broadcast_to(values[0], shape) if len(values) == 1 else values.reshape(shape)
        return ops.constant(values, type.dtype)

    def _random(self, type: TensorType, low: Any = -1, high: Any = 1, seed: int | None = None) -> Value:
        generator = np.random.default_rng(next(self._weight_numbers) if seed is None else seed)
        if type.dtype.is_integer or type.dtype.kind == "bool":
            low = max(low, type.dtype.limits[0])
            return literal(generator.integers(low, high, fixed(type.shape), endpoint=True), type.dtype)
        return literal(generator.uniform(low, high, fixed(type.shape)), type.dtype)

    def _unknown(self, type: TensorType, name: str | None = None) -> Value:
        name = name or f"weight{next(self._weight_numbers)}"
        expect(type.is_static, "a weight needs fixed sizes")
        return ops.constant(UnknownWeight(type, name, f"the listing does not give the values of '{name}'"))


def as_operands(items: Sequence[Any], op_name: str = "") -> list[Value]:
    """`items` with a constant for each number, size or list of numbers."""
    return [
        item if isinstance(item, Value) else literal(item, implied_type(op_name, items, position))
        for position, item in enumerate(items)
    ]


def literal(value: Any, dtype: DType | None = None) -> Value:
    if isinstance(value, Value):  # It is `constant(dense<...>)`.
        expect(value.weight and dtype is None, "a constant takes numbers, not a value")
        return value
    dtype = dtype or implied_type("", [value], 0)
    return ops.constant(value if isinstance(value, SymDim) else ArrayWeight(_array(value, dtype), dtype), dtype)


def _array(numbers: Any, dtype: DType) -> Any:
    expect(np.asarray(numbers).dtype.kind in "biufc", f"expected a value or a number, not {numbers!r}")
    with np.errstate(all="ignore"):
        array = np.asarray(numbers, dtype.numpy)
    is_exact = dtype.kind in ("float", "complex") or np.array_equal(array, numbers)
    expect(is_exact, f"the type {dtype} cannot hold {numbers if array.size < 9 else 'these numbers'}")
    return array
