"""Computing a symbolic size at run time, from the shapes of the tensors at hand."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container
from typing import NamedTuple

from irt import ops
from irt.errors import require
from irt.ir import Block, Function, Op, TensorType, Value
from irt.shapes import Dim, SymDim, Variable, at_most
from irt.shapes.dims import Atom, terms_of
from irt.shapes.equations import solve_for_variable


class _Source(NamedTuple):
    """A variable is `(whole() - rest) / factor`."""

    whole: Callable[[], Value]
    factor: int
    rest: Dim


class Materialiser:
    """Knows where each variable of a function gets its value. It is made before the function's ops are built."""

    def __init__(self, function: Function, divides_down: bool, passed: Container[Op]) -> None:
        """`divides_down` says that `floor_divide` is the cheaper division. `passed` are ops left behind unbuilt."""
        self._body, self._divides_down, self._passed = function.body, divides_down, passed
        self._sources: dict[Variable, _Source] = {}
        self._holders: dict[Dim, tuple[Value, int]] = {}
        """For a size that takes several steps to compute, the first tensor that has it, and the axis."""
        self._read(function.body)

    def _read(self, block: Block) -> None:
        self._note_values(block.arguments)
        for op in block:
            for region in op.regions if op.has_open_regions else ():
                self._read(region)
            if op.name == "bind_size":
                self._note(op.attrs["size"], functools.partial(op.operands.__getitem__, 0))
            elif not op.traits.pure:
                self._note_values(op.results)
            elif block is self._body and op.traits.vocabulary and op.operands and not op.traits.movement:
                sizes = ((size, axis) for axis, size in enumerate(op.result.shape) if isinstance(size, SymDim))
                for size, axis in sizes:
                    if not all(isinstance(atom, Variable) for atom in size.atoms):
                        self._holders.setdefault(size, (op.result, axis))

    def _note_values(self, values: list[Value]) -> None:
        for x in values:
            for axis, size in enumerate(x.shape if isinstance(x.type, TensorType) else ()):
                self._note(size, functools.partial(ops.measure, x, axis))

    def _note(self, size: Dim, whole: Callable[[], Value]) -> None:
        if found := solve_for_variable(size, self._sources):
            self._sources[found[0]] = _Source(whole, found[1], found[2])

    def value(self, size: Dim) -> Value:
        """`size` as an int32 scalar, for use after every op that is still to be built."""
        if size in self._holders:
            x, axis = self._holders[size]
            if x.op and x.op.block and x.op not in self._passed:
                return ops.measure(x, axis)
        terms = [
            functools.reduce(ops.multiply, [*map(self._atom, monomial), ops.size_value(count)])
            for monomial, count in terms_of(size).items()
        ]
        return functools.reduce(ops.add, terms)

    def _atom(self, atom: Atom) -> Value:
        if isinstance(atom, Variable):
            require(atom in self._sources, f"no tensor tells the size {atom}")
            whole, factor, rest = self._sources[atom]
            multiple = whole() - self.value(rest)
            if factor == 1:
                return multiple
            return ops.floor_divide(multiple, factor) if self._divides_down else multiple / factor
        a, b = self.value(atom.a), self.value(atom.b)
        rounds_down = self._divides_down or not (at_most(0, atom.a) and at_most(1, atom.b))
        if atom.function == "floordiv":
            return ops.floor_divide(a, b) if rounds_down else a / b
        if atom.function == "mod":
            return ops.mod(a, b) if rounds_down else ops.fmod(a, b)
        if atom.function == "broadcast" and atom.low < 1:
            return ops.where(ops.equal(a, 1), b, a)
        return ops.minimum(a, b) if atom.function == "min" else ops.maximum(a, b)
