"""Computing an op on NumPy arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from irt.ir import DEFINITIONS, F32, Array, Block, DType, Op, TensorType, Value
from irt.ir.attributes import map_symbolic_sizes
from irt.ir.halves import convert
from irt.ops.signatures import Factor
from irt.shapes import Assignment, estimate

Precision: TypeAlias = Callable[[DType], "np.dtype[Any]"]
"""What the values of each element type are held in during evaluation."""


_CACHED = 1 << 17
"""About this many floats, in each of a few arrays, stay in the processor's cache."""
_sizes: ContextVar[Assignment | None] = ContextVar("sizes", default=None)


@contextmanager
def sizes_of_run(values: Sequence[Value], arrays: Sequence[Array]) -> Iterator[Assignment]:
    """While a block runs on `arrays`, let `evaluate` know the symbolic sizes. What is learnt inside ends with it."""
    token = _sizes.set(sizes := Assignment(_sizes.get() or {}))
    try:
        learn_sizes(sizes, values, arrays)
        yield sizes
    finally:
        _sizes.reset(token)


def learn_sizes(sizes: Assignment, values: Sequence[Value], arrays: Sequence[Array]) -> None:
    for value, array in zip(values, arrays):
        if isinstance(value.type, TensorType):
            sizes.learn(value.shape, array.shape)


def as_written(dtype: DType) -> np.dtype[Any]:
    return dtype.numpy


def at_least_f32(dtype: DType) -> np.dtype[Any]:
    return (F32 if dtype.is_float and dtype.bits < 32 else dtype).numpy


def evaluate(op: Op, arrays: Sequence[Array], precision: Precision = as_written) -> list[Array]:
    """The results of a pure op. Like hardware, it computes in at least 32 bits and rounds once."""
    inside = at_least_f32 if precision is as_written else precision
    definition = DEFINITIONS[op.name]
    with np.errstate(all="ignore"):
        # A cast rounds once by itself, and widening a large weight first would only cost time.
        if not (op.traits.movement or op.name == "cast"):
            arrays = [convert(array, inside(value.dtype)) for array, value in zip(arrays, op.operands)]
        if definition.kernel is not None:
            results = [definition.kernel(*arrays, **_attributes_in_run(op))]
        else:
            results = _decomposed(op, arrays, as_written if op.traits.movement else inside)
        return [convert(np.asarray(array), precision(value.dtype)) for array, value in zip(results, op.results)]


def _decomposed(op: Op, arrays: Sequence[Array], precision: Precision) -> list[Array]:
    """Where the steps of a fused op would outgrow the cache, they are taken on one part of an axis at a time."""
    if not all(x.tensor.is_static for x in op.operands):  # A part has other sizes than the symbols stand for.
        operands = [Value(TensorType(array.shape, x.dtype)) for array, x in zip(arrays, op.operands)]
        op = Op(op.name, operands, attrs=_attributes_in_run(op))
    traced = DEFINITIONS[op.name].traced(op)

    def run(parts: Sequence[Array], factors: Sequence[Factor], elements: int) -> list[Array]:
        if elements <= _CACHED or not factors:
            return _run(traced.block, parts, {}, precision)
        factor, *inner = factors
        signature = traced.signature
        axes = [own.index(factor) if factor in own else None for own in signature.operands]
        axes = [None if axis is None or part.shape[axis] == 1 else axis for part, axis in zip(parts, axes)]
        length = next((part.shape[axis] for part, axis in zip(parts, axes) if axis is not None), 1)
        step, pieces = max(length * _CACHED // elements, 1), []
        for start in range(0, length, step):
            cut = [x if axis is None else x[*[np.s_[:]] * axis, start : start + step] for x, axis in zip(parts, axes)]
            pieces.append(run(cut, inner, elements * step // length))
        return [np.concatenate(each, own.index(factor)) for each, own in zip(zip(*pieces), signature.results)]

    # The op may itself be a step that runs on a part.
    share = min((array.size / (estimate(x.size) or 1) for array, x in zip(arrays, op.operands)), default=0)
    elements = int(traced.largest * share)
    return run(arrays, traced.separable if elements > _CACHED else (), elements)


def _attributes_in_run(op: Op) -> dict[str, Any]:
    sizes = _sizes.get()
    return {name: map_symbolic_sizes(item, sizes.resolve) for name, item in op.attrs.items()} if sizes else op.attrs


def _run(block: Block, arguments: Sequence[Array], outer: Mapping[Value, Array], precision: Precision) -> list[Array]:
    known = {**outer, **dict(zip(block.arguments, arguments))}

    def enter(region: Block, arrays: Sequence[Array]) -> list[Array]:
        return _run(region, arrays, known, precision)

    with sizes_of_run(block.arguments, arguments):
        for op in list(block)[:-1]:
            arrays = [known[value] for value in op.operands]
            results = follow_control_flow(op, arrays, enter) if op.regions else evaluate(op, arrays, precision)
            known.update(zip(op.results, results))
    return [known[value] for value in block.results]


def follow_control_flow(
    op: Op, arrays: list[Array], enter: Callable[[Block, Sequence[Array]], list[Array]], max_trips: float = math.inf
) -> list[Array]:
    """The results of a loop or a choice of branches, where `enter` runs a region on its arguments."""
    if op.name == "while_loop":
        condition, body = op.regions
        while (max_trips := max_trips - 1) >= 0 and enter(condition, arrays)[0]:
            arrays = enter(body, arrays)
        return arrays
    return enter(chosen_branch(op, arrays[0]), ())


def chosen_branch(op: Op, selector: Array) -> Block:
    """The region of a `case` that runs for `selector`."""
    index = int(not selector) if selector.dtype == bool else int(selector)
    return op.regions[index if 0 <= index < len(op.regions) else -1]
