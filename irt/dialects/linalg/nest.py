"""A structured op, named or generic, read as a nest of loops whose scalar body can be lifted to tensors."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from irt import ops
from irt.dialects.linalg import arithmetic
from irt.dialects.linalg.affine import Map, loops_of, plain_map, read_map, spell_map
from irt.dialects.linalg.arithmetic import CmpI
from irt.dialects.linalg.axes import Loops, aligned, broadcastable, looked_up
from irt.dialects.linalg.scalars import as_tensor, without_index_type
from irt.errors import Decline, require
from irt.ir import I64, Op, TensorType, Value
from irt.shapes import Dim, all_fixed, at_most, inverse_permutation

MEMOIZED_MAPS = "linalg.memoized_indexing_maps"
_WITH_PLAIN_MAPS = ("linalg.map", "linalg.reduce", "linalg.broadcast", "linalg.fill", "linalg.copy")
_IN_BODIES = {*arithmetic.NAMES, "linalg.index", "linalg.yield", "tensor.extract", "cf.assert"}


def _window_maps(op: Op, image: str, kernel: str | None) -> list[Map]:
    """The maps of a named convolution or pooling that has just been built, from the axes that its name spells."""
    space = [letter for letter in image if letter in "dhw"]
    strides, gaps = (re.findall(r"\d+", str(op.attrs[name]).partition(":")[0]) for name in ("strides", "dilations"))
    taps = [letter.upper() if letter in space else letter for letter in kernel or space]
    result = image.replace("c", "f") if "f" in taps else image
    loops = {letter: f"d{i}" for i, letter in enumerate(dict.fromkeys([*result, *taps]))}
    read = loops | {
        x: f"{loops[x]} * {step} + {loops[x.upper()]} * {gap}" for x, step, gap in zip(space, strides, gaps)
    }
    accesses = [[read[x] for x in image], [loops[x] for x in taps], [loops[x] for x in result]]
    return [read_map(spell_map(len(loops), access)) for access in accesses]


def _maps(op: Op) -> list[Map]:
    if listed := op.attrs.get("indexing_maps") or op.attrs.get(MEMOIZED_MAPS):
        return [read_map(attribute) for attribute in listed]
    if named := re.search(r"(?:conv_\dd|pooling)_(n[cdhw]+)_(?:([fcdhw]+)|sum|max|min)$", op.name):
        return _window_maps(op, named[1], named[2])
    ranks = [value.rank if isinstance(value.type, TensorType) else 0 for value in op.operands]
    if op.name == "linalg.transpose":
        return [plain_map(inverse_permutation(op.attrs["permutation"])), plain_map(range(ranks[1]))]
    require(op.name in _WITH_PLAIN_MAPS or len({*ranks}) == 1, "it lists no maps")
    every = range(max(ranks))
    fewer = [loop for loop in every if loop not in op.attrs.get("dimensions", every)]
    return [plain_map(every if rank == len(every) else fewer) for rank in ranks]


class Nest:
    def __init__(self, op: Op) -> None:
        require(op.results, "it works on buffers")
        self.op, self.body = op, op.regions[0]
        for step in self.body:
            require(step.name in _IN_BODIES, f"its body holds {step.name}")
        self.maps = dict(zip(self.body.arguments, _maps(op)))
        self.operands = dict(zip(self.body.arguments, op.operands))
        self.outputs = self.body.arguments[len(op.operands) - len(op.results) :]
        self.sizes: dict[int, Dim] = {}
        for argument, operand in self.operands.items():
            for axis, index in enumerate(self.maps[argument]):
                if (loop := index.loop) is not None and (loop not in self.sizes or all_fixed([operand.shape[axis]])):
                    self.sizes[loop] = operand.shape[axis]
        require(all(loop in self.sizes for map in self.maps.values() for loop in loops_of(map)), "a loop has no size")
        self._checked = self._checked_lookups()
        self._lifted: dict[tuple[int | None, ...], dict[Value, Value]] = {}

    def spread(self, x: Value, order: Loops) -> Value:
        """`x`, which broadcasts along `order`, at the full size of each loop."""
        return ops.broadcast_to(x, [1 if loop is None else self.sizes[loop] for loop in order])

    def written_loops(self, output: Value) -> Loops:
        """The loop along each axis of a result, which the nest must write all of."""
        loops = [index.loop for index in self.maps[output]]
        for index, size in zip(self.maps[output], self.operands[output].shape):
            once = size == 1 and not index.steps if index.loop is None else loops.count(index.loop) == 1
            require(once, "it writes only part of its result")
        return loops

    def steps(self, scalar: Value) -> list[Op]:
        """The ops of the body that `scalar` depends on, in order."""
        needed, steps = {scalar}, []
        for step in reversed(list(self.body)):
            if step.results and step.result in needed:
                needed.update(step.operands)
                steps.append(step)
        return steps[::-1]

    def arguments(self, scalar: Value) -> list[Value]:
        """The arguments of the body that `scalar` depends on, those of most loops first."""
        read = {scalar, *(operand for step in self.steps(scalar) for operand in step.operands)}
        return sorted((value for value in self.maps if value in read), key=lambda value: -len(self.maps[value]))

    def counted(self, scalar: Value) -> list[int]:
        """The loops whose counters `scalar` depends on."""
        return [step.attrs["dim"] for step in self.steps(scalar) if step.name == "linalg.index"]

    def loops(self, scalar: Value) -> list[int]:
        """The loops along which `scalar` varies, in the order that suits its largest operand."""
        read = [loop for argument in self.arguments(scalar) for loop in loops_of(self.maps[argument])]
        return list(dict.fromkeys(read + sorted(self.counted(scalar))))

    def lift(self, scalar: Value, order: Loops) -> Value:
        """What `scalar` is in all iterations, as a tensor that broadcasts along the loops `order`."""
        known = self._lifted.setdefault(tuple(order), {})
        return self.evaluate(scalar, lambda argument: broadcastable(*self.read(argument), order), order, known)

    def evaluate(self, scalar: Value, read: Callable[[Value], Value], order: Loops, known: dict[Value, Value]) -> Value:
        def value(of: Value) -> Value:
            if of not in known:
                known[of] = read(of) if of in self.maps else as_tensor(of)
            return known[of]

        for step in self.steps(scalar):
            if step.result in known:
                continue
            if step.name == "linalg.index":
                loop = step.attrs["dim"]
                known[step.result] = broadcastable(ops.arange(self.sizes[loop], I64), [loop], order)
            elif step.name == "tensor.extract":
                known[step.result] = self._look_up(step, [value(index) for index in step.operands[1:]], order)
            else:
                known[step.result] = arithmetic.lift(step, [value(operand) for operand in step.operands])
        return value(scalar)

    def read(self, argument: Value) -> tuple[Value, Loops]:
        """The elements of an operand that the nest reads, and the loop along each of their axes."""
        x, map = as_tensor(self.operands[argument]), self.maps[argument]
        loops = loops_of(map)
        require(len(loops) == len({*loops}), "it reads a diagonal")
        for axis, index in enumerate(map):
            require(len(index.steps) <= 1, "it reads windows, but is neither a convolution nor a pooling")
            if index.loop is None:
                count, step = next(((self.sizes[loop], step) for loop, step in index.steps.items()), (1, 1))
                require(at_most(1, count), "it reads with a stride along an axis that may be empty")
                ends = index.offset, index.offset + (count - 1) * step
                first, last = ends if step > 0 else reversed(ends)
                x = ops.flip(ops.slice_axis(x, axis, first, last + 1, abs(step)), [axis] if step < 0 else [])
        walked = [next(iter(index.steps), None) for index in map]
        return ops.assume_shape(x, [1 if loop is None else self.sizes[loop] for loop in walked]), walked

    def _look_up(self, extract: Op, indices: Sequence[Value], order: Loops) -> Value:
        table = without_index_type(extract.operands[0])
        walked: list[int | None] = []
        for size, index in zip(table.shape, extract.operands[1:]):
            loop = counter.attrs["dim"] if (counter := index.producer("linalg.index")) else None
            whole = loop is not None and loop in order and loop not in walked and self.sizes[loop] == size
            walked.append(loop if whole else None)
        x, loops = looked_up(table, walked, indices, order, "check" if extract in self._checked else "assume")
        return broadcastable(x, loops, order)

    def _checked_lookups(self) -> set[Op]:
        """The lookups whose indices the body asserts to be in range. No other assertion can be viewed."""
        return {self._guarded(step.operands[0]) for step in self.body if step.name == "cf.assert"}

    def _guarded(self, condition: Value) -> Op:
        if compare := condition.producer("arith.cmpi"):
            index, test = _uncast(compare.operands[0]), (compare.attrs["predicate"], _number(compare.operands[1]))
            for extract in (step for step in self.body if step.name == "tensor.extract"):
                for size, used in zip(extract.operands[0].shape, extract.operands[1:]):
                    if _uncast(used) is index and test in ((CmpI.SLT, size), (CmpI.SGE, 0)):
                        return extract
        raise Decline("its body holds an assertion")

    def result(self, output: Value, x: Value, loops: Loops) -> Value:
        """`x`, whose axes follow `loops`, laid out as the result that `output` stands for."""
        order = self.written_loops(output)
        return self.spread(aligned(x, loops, order), order)


def _uncast(index: Value) -> Value:
    cast = index.producer("arith.index_cast")
    return cast.operands[0] if cast else index


def _number(scalar: Value) -> object:
    return as_tensor(scalar).scalar if scalar.producer("arith.constant") else None
