"""Builders that put a whole tree of ops into one `linalg.generic`.

Elementwise ops and gathers go into its body, where nothing else reads them. Transposes, broadcasts and reshapes of
unit axes go into its indexing maps. A reduction may stand at its root.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import body as scalar_ops
from irt.dialects.linalg import emit
from irt.dialects.linalg.affine import counters
from irt.dialects.linalg.body import Body
from irt.ir import I32, INDEX, Op, TensorType, Value
from irt.shapes import Shape, inverse_permutation

BUILDERS = Table()

Access: TypeAlias = tuple[str, ...]
"""The index along each axis of a tensor: a loop's counter, such as `d1`, or a number."""
Element: TypeAlias = tuple[Value, Access]

_GATHERS = tuple(gather.name for gather in ops.GATHERS)
_COMBINERS = {reduction.name: combine for combine, reduction in ops.REDUCTIONS.items()}


def _broadcast(x: Value, shape: Shape, access: Access) -> Element:
    first = len(shape) - x.rank
    return x, tuple(
        [at if own != 1 or whole == 1 else "0" for own, whole, at in zip(x.shape, shape[first:], access[first:])]
    )


def _reshaped(source: Value, x: Value, access: Access) -> Access:
    """Where `source` has what `x`, which differs in unit axes, has at `access`."""
    long = (at for size, at in zip(x.shape, access) if size != 1)
    return tuple(["0" if size == 1 else next(long) for size in source.shape])


def _moved(x: Value, access: Access) -> Element | None:
    """The same element in the operand, if an indexing map can do what gave `x`."""
    if (op := x.op) is None:
        return None
    if op.name == "transpose":
        return op.operands[0], tuple([access[axis] for axis in inverse_permutation(op.attrs["perm"])])
    if op.name == "broadcast_to":
        return _broadcast(op.operands[0], x.shape, access)
    if (source := emit.unit_reshaped(x)) and not _drops_reduced_axes(x, source):
        return source, _reshaped(source, x, access)
    return None


def _drops_reduced_axes(x: Value, source: Value) -> bool:
    return bool(source.producer(*_COMBINERS, "argmax", "argmin") and source.only_user and x.rank < source.rank)


def _without_reduced_axes(x: Value, access: Access) -> Element:
    """A reduction that only this generic reads can drop its axes, as IREE's own patterns expect."""
    if (reduction := x.producer(*_COMBINERS)) and x.only_user:
        axes = reduction.attrs["axes"]
        return ops.squeeze(x, axes), tuple([at for axis, at in enumerate(access) if axis not in axes])
    return x, access


def _reads(op: Op, access: Access) -> list[Element] | None:
    """The elements that one element of `op` is computed from; None if a body cannot compute it."""
    if not op.traits.vocabulary or len(op.results) != 1:
        return None
    if op.name in scalar_ops.NAMES:
        return [_broadcast(operand, op.result.shape, access) for operand in op.operands]
    if op.name in _GATHERS:
        indices, batch = op.operands[1], op.attrs.get("batch_dims", 0)
        if op.name == "gather_nd":
            return [(indices, (*access[: indices.rank - 1], str(i))) for i in range(indices.shape[-1])]
        first = op.attrs["axis"] if op.name == "gather" else 0
        return [(indices, access[:batch] + access[first : first + indices.rank - batch])]
    if op.name == "flip":
        return []
    moved = _moved(op.result, access)
    return moved and [moved]


class Fusion:
    """A generic in the making."""

    def __init__(self, root: Op) -> None:
        self.root, self.body = root, Body()
        self.inputs: list[Element] = []
        self._scalars: dict[Element, Value] = {}

    def compute(self, x: Value, access: Access) -> Value:
        """One element of `x`, which is the root's result or operand."""
        for op, at, reads in reversed(self._plan(x, access)):
            self._scalars[op.result, at] = self._emit(op, at, [self.read(*element) for element in reads])
        return self.read(x, access)

    def _plan(self, x: Value, access: Access) -> list[tuple[Op, Access, list[Element]]]:
        """The ops to compute in the body, users first: each is read by the body alone, and at one access."""
        plan, planned = [], set()
        readers: defaultdict[Value, set[Op]] = defaultdict(set)
        accesses: defaultdict[Value, set[Access]] = defaultdict(set)
        pending = [(self.root, [(x, access)])]
        while pending:
            user, elements = pending.pop()
            for value, at in elements:
                readers[value].add(user)
                accesses[value].add(at)
            for value, at in elements:
                if (op := value.op) is None or op.block is not self.root.block or op in planned:
                    continue
                private = op is self.root or (len(readers[value]) == len(value.users) and len(accesses[value]) == 1)
                if private and (reads := _reads(op, at)) is not None:
                    plan.append((op, at, reads))
                    planned.add(op)
                    pending.append((op, reads))
        return plan

    def read(self, x: Value, access: Access) -> Value:
        while (x, access) not in self._scalars:
            if x.scalar is not None:
                return self.body.value(x.scalar, x.dtype)
            if x.producer("arange"):
                return self.body.cast(self.counter(access[0]), INDEX, x.dtype)
            if moved := _moved(x, access):
                x, access = moved
            else:
                self._scalars[x, access] = self.take(*_without_reduced_axes(x, access))
        return self._scalars[x, access]

    def take(self, x: Value, access: Access) -> Value:
        self.inputs.append((x, access))
        return self.body.argument(x.dtype)

    def counter(self, at: str) -> Value:
        return self.body.value(int(at), INDEX) if at.isdigit() else self.body.op("linalg.index", INDEX, dim=int(at[1:]))

    def _emit(self, op: Op, access: Access, operands: list[Value]) -> Value:
        if op.name in scalar_ops.NAMES:
            return scalar_ops.compute(self.body, op, operands)
        if op.name not in (*_GATHERS, "flip"):
            return operands[0]
        table = op.operands[0]
        if op.name == "flip":
            position = [self.counter(at) for at in access]
            for axis in op.attrs["axes"]:
                position[axis] = self.body.apply("subtract", INDEX, self._last(table, axis), position[axis])
        else:
            axes = ops.indexed_axes(op)
            position = [
                *map(self.counter, access[: axes[0]]),
                *(self._bounded(op, index, axis) for index, axis in zip(operands, axes)),
                *map(self.counter, access[len(access) - (table.rank - 1 - axes[-1]) :]),
            ]
        return self.body.op("tensor.extract", table.dtype, emit.without_sign(table), *position)

    def _last(self, table: Value, axis: int) -> Value:
        return self.body.value(emit.as_index(table.shape[axis] - 1), INDEX)

    def _bounded(self, gather: Op, index: Value, axis: int) -> Value:
        body, (table, indices), bounds = self.body, gather.operands, gather.attrs["bounds"]
        index, size = body.cast(index, indices.dtype, INDEX), emit.as_index(table.shape[axis])
        if bounds == "wrap":
            return body.select(body.apply("less", INDEX, index, 0), INDEX, body.apply("add", INDEX, index, size), index)
        if bounds == "clamp":
            index = body.apply("maximum", INDEX, index, 0) if indices.dtype.kind == "int" else index
            return body.op("arith.minui", INDEX, index, self._last(table, axis))
        if bounds == "check":
            for test, limit in (("less", size), ("greater_equal", 0)):
                message = {"msg": "an index lies outside its table"}
                body.block.insert(Op("cf.assert", [body.apply(test, INDEX, index, limit)], (), message))
        return index

    def finish(self, outputs: list[Value], access: Access, loops: int, results: list[Value]) -> list[Value]:
        inputs, accesses = [x for x, _ in self.inputs], [at for _, at in self.inputs]
        return emit.generic(inputs, outputs, accesses + [access] * len(outputs), loops, self.body.close(*results))


def _on_scalars(op: Op) -> Value:
    """The arithmetic of sizes stays out of generics, which a compiler would run on the device and wait for."""
    size = scalar_ops.compute(scalar_ops.Floating(), op, list(map(emit.element, op.operands)))
    return emit.make("tensor.from_elements", [size], op.result.type)


@BUILDERS(*scalar_ops.NAMES, *_GATHERS, "arange", "flip", "transpose", "broadcast_to")
def parallel(op: Op) -> Value:
    if op.name in scalar_ops.NAMES and not op.result.rank and ops.as_dim(op.result) is not None:
        return _on_scalars(op)
    fusion, result, access = Fusion(op), op.result, counters(op.result.rank)
    element = fusion.compute(result, access)
    output = emit.empty(result.tensor)
    if len(fusion.inputs) == 1 and element in fusion.body.block.arguments:
        (x, reads), copy = fusion.inputs[0], emit.copying(result.dtype)
        if reads == access:
            return emit.retyped(x, result.type)
        if sorted(reads) == sorted(access):
            perm = tuple(map(reads.index, access))
            return emit.make("linalg.transpose", [x, output], result.type, copy, permutation=perm)
        if list(reads) == [at for at in access if at in reads]:
            added = tuple([axis for axis, at in enumerate(access) if at not in reads])
            return emit.make("linalg.broadcast", [x, output], result.type, copy, dimensions=added)
    fusion.body.argument(result.dtype)
    return fusion.finish([output], access, result.rank, [element])[0]


def _reducing(op: Op, result: Value, axes: tuple[int, ...]) -> tuple[Fusion, Value, Access]:
    """The start of a generic for `result`, which is that of the reduction `op` but for unit axes."""
    fusion, x = Fusion(op), op.operands[0]
    access = counters(x.rank)
    element = fusion.compute(x, access)
    kept = tuple(["0" if axis in axes else at for axis, at in enumerate(access)])
    if result.shape == tuple([size for axis, size in enumerate(x.shape) if axis not in axes]):
        kept = tuple([at for at in kept if at != "0"])
    elif result is not op.result:
        kept = _reshaped(result, op.result, kept)
    if not {*access} <= {*kept, *(at for _, reads in fusion.inputs for at in reads)}:
        element = fusion.take(x, access)  # Only an operand can give a loop its size.
    return fusion, element, kept


@BUILDERS(*_COMBINERS)
def _reduction(op: Op, result: Value | None = None) -> Value:
    result, combine, dtype = result or op.result, _COMBINERS[op.name], op.result.dtype
    fusion, element, kept = _reducing(op, result, op.attrs["axes"])
    total = fusion.body.apply(combine, dtype, element, fusion.body.argument(dtype))
    start = emit.fill(emit.scalar(ops.neutral(combine, dtype), dtype), result.tensor)
    return fusion.finish([start], kept, op.result.rank, [total])[0]


@BUILDERS(ops.argmax, ops.argmin)
def _position(op: Op, result: Value | None = None) -> Value:
    result, dtype, axis = result or op.result, op.operands[0].dtype, op.attrs["axis"]
    combine: ops.Combiner = "maximum" if op.name == "argmax" else "minimum"
    fusion, element, kept = _reducing(op, result, (axis,))
    body = fusion.body
    best, position = body.argument(dtype), body.argument(I32)
    beats = body.compare_or_nan("greater" if combine == "maximum" else "less", dtype, element, best, number=best)
    here = body.cast(fusion.counter(f"d{axis}"), INDEX, I32)
    results = [body.apply(combine, dtype, element, best), body.select(beats, I32, here, position)]
    starts = [
        emit.fill(emit.scalar(number, type), TensorType(result.shape, type))
        for number, type in ((ops.neutral(combine, dtype), dtype), (0, I32))
    ]
    return fusion.finish(starts, kept, op.result.rank, results)[1]


def absorbing(reshape: Op) -> Value | None:
    """The generic that gives the operand of a reshape of unit axes, made to give its result instead."""
    source = emit.unit_reshaped(reshape.result)
    if not (source and (op := source.op) and source.only_user and op.block is reshape.block):
        return None
    if op.name in _COMBINERS:
        return _reduction(op, reshape.result)
    if op.name in ("argmax", "argmin"):
        return _position(op, reshape.result)
    return parallel(reshape) if _reads(op, counters(source.rank)) is not None else None
