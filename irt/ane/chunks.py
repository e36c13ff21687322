"""Cutting a model into consecutive chunks, each with no more than so many bytes of weights."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from irt.dialects.listing import is_constant
from irt.errors import UsageError
from irt.formats.coreml.features import PREDICTED_LABEL, PREDICTED_PROBABILITIES
from irt.ir import NAME, Block, Function, Module, Op, StateType, TensorType, Value, Weight, attribute_leaves
from irt.manager import written


def cut_into_chunks(module: Module, max_bytes: int) -> list[Module]:
    """Core ML models that do the work of `module` when run in order.

    Each takes its inputs, by name, from the original inputs and the outputs of those before it. They are as few as
    can be. Within that, each cut is made where the least data crosses it, and never between two uses of a state.
    """
    module = written(module, "mil")
    if len(module.functions) > 1:
        raise UsageError("a model with several functions cannot be cut into chunks")
    function = module.main
    work = [op for op in function.body if not is_constant(op) and op is not function.body.last]
    cuts = [0, *_cuts(work, max_bytes), len(work)]
    if len(cuts) == 2:
        return [module]
    names = _names(function, work)
    return [_chunk(function, work[start:stop], names, stop == len(work)) for start, stop in itertools.pairwise(cuts)]


def _constants(op: Op) -> Iterator[Op]:
    """Those that `op` needs, each after its own operands."""
    for x in op.inputs():
        if x.op and is_constant(x.op):
            yield from _constants(x.op)
            yield x.op


def _weights(op: Op) -> dict[object, int]:
    held = (item for each in (*_constants(op), *op.walk()) for item in attribute_leaves(each.attrs))
    return {item.key: item.type.nbytes for item in held if isinstance(item, Weight) and not item.is_small}


def _crossing_bytes(work: Sequence[Op]) -> list[float]:
    """For a cut before each op: how much would have to be handed on. What cannot be counts as infinite."""
    first_use: dict[Value, int] = {}
    last_use: dict[Value, int] = {}
    for position, op in enumerate(work):
        for x in (*op.inputs(), *op.results):
            first_use.setdefault(x, position)
            last_use[x] = position
    crossing, blocking = [0] * (len(work) + 1), [0] * (len(work) + 1)
    for x, first in first_use.items():
        if isinstance(x.type, StateType) or (x.op and not is_constant(x.op)):
            passable = isinstance(x.type, TensorType) and x.type.is_static and x.rank > 0
            changes, amount = (crossing, x.tensor.nbytes) if passable else (blocking, 1)
            changes[first + 1] += amount
            changes[last_use[x] + 1] -= amount
    totals = zip(itertools.accumulate(crossing), itertools.accumulate(blocking))
    return [float("inf") if blocked else amount for amount, blocked in totals]


def _possible_ends(work: Sequence[Op], positions: range, crossing: Sequence[float], max_bytes: int) -> list[int]:
    """Where a chunk that takes the ops at `positions` in turn, in either direction, may end. The farthest is last."""
    held: dict[object, int] = {}
    ends, total = [], 0
    for position in positions:
        added = {key: size for key, size in _weights(work[position]).items() if key not in held}
        held |= added
        if (total := total + sum(added.values())) > max_bytes:
            break
        if crossing[end := position + (positions.step > 0)] < float("inf"):
            ends.append(end)
    if not ends:
        raise UsageError(f"no chunk that holds this op can have less than {total:,} bytes", work[position].location)
    return ends


def _cuts(work: Sequence[Op], max_bytes: int) -> Iterator[int]:
    """Filling chunks from the end shows how few will do, and how early each cut may then be."""
    crossing, earliest, start = _crossing_bytes(work), [len(work)], 0
    while earliest[-1]:
        earliest.append(_possible_ends(work, range(earliest[-1] - 1, -1, -1), crossing, max_bytes)[-1])
    for least in reversed(earliest[1:-1]):
        ends = _possible_ends(work, range(start, len(work)), crossing, max_bytes)
        yield (start := min((end for end in reversed(ends) if end >= least), key=crossing.__getitem__))


def _names(function: Function, work: Sequence[Op]) -> dict[Value, str]:
    names = dict(zip(function.outputs, function.output_names)) | dict(zip(function.inputs, function.input_names))
    taken = {*function.input_names, *function.output_names}
    fresh = (name for number in itertools.count() if (name := f"between_{number}") not in taken)
    return {x: next(fresh) for op in work for x in op.results} | names


def _chunk(function: Function, members: Sequence[Op], names: dict[Value, str], is_last: bool) -> Module:
    inside = set(members)
    # A model's output comes from the chunk that computes it. One that is an input or a constant comes from the last.
    own = [
        (x, attrs | {NAME: name})
        for x, attrs, name in zip(function.outputs, function.output_attrs, function.output_names)
        if x.op in inside or (is_last and (x.op is None or is_constant(x.op)))
    ]
    end = Op("func.return", [x for x, _ in own])
    readers = {nested for op in members for nested in op.walk()} | {function.body.last}
    handed_on = [x for op in members for x in op.results if not readers.issuperset(x.users) and x not in end.operands]
    end.operands += handed_on
    ops = dict.fromkeys(each for op in (*members, end) for each in (*_constants(op), op))
    inputs = list(dict.fromkeys(x for op in ops for x in op.inputs() if x.op not in ops))
    body = Block(x.type for x in inputs)
    mapping = dict(zip(inputs, body.arguments))
    for op in ops:
        body.insert(op.clone(mapping))
    described = dict(zip(function.inputs, function.input_attrs))
    attrs = function.op.attrs | {
        "arg_attrs": [described.get(x, {}) | {NAME: names[x]} for x in inputs],
        "res_attrs": [attrs for _, attrs in own] + [{NAME: names[x]} for x in handed_on],
    }
    classifying = () if is_last else (PREDICTED_LABEL, PREDICTED_PROBABILITIES)
    metadata = {name: item for name, item in function.module.attrs.items() if name not in classifying}
    chunk = Module("mil", metadata, function.module.location)
    chunk.add(Function(Op(function.op.name, attrs=attrs, regions=[body], location=function.op.location)))
    chunk.format = "mlpackage"
    return chunk
