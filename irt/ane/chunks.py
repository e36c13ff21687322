"""Cutting a model into consecutive chunks, each with no more than so many bytes of weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence

from irt.decoding.functions import POSITION, is_decoder
from irt.dialects.listing import is_constant
from irt.dialects.mil.form import PREDICTED_LABEL, PREDICTED_PROBABILITIES
from irt.errors import UsageError
from irt.ir import NAME, Block, Function, Module, Op, StateType, TensorType, Value, Weight, attribute_leaves
from irt.manager import written

_MOST_STATES = 2
"""A model with more is reported to fail on the Neural Engine."""


def cut_into_chunks(module: Module, max_bytes: int) -> list[Module]:
    """Core ML models that do the work of `module` when run in order.

    Each takes its inputs, by name, from the original inputs and the outputs of those before it. They are as few as
    can be. Within that, each cut is made where the least data crosses it, and never between two uses of a state.
    Other functions are cut between the same weights and states as the entry point, and so go on sharing them.
    """
    module = written(module, "mil")
    main, cuts = _fewest_cuts(module.main, max_bytes)
    if len(cuts) == 2:
        return [module]
    holdings = [set().union(*map(main.holdings, main.ops[start:stop])) for start, stop in itertools.pairwise(cuts)]
    chunks = [_empty_chunk(module, is_last=number == len(holdings) - 1) for number in range(len(holdings))]
    for function in module.functions:
        work = main if function == main.function else _Work(function, main.by_layers)
        own_cuts = cuts if work is main else [0, *work.cuts_between(holdings), len(work.ops)]
        for chunk, (start, stop) in zip(chunks, itertools.pairwise(own_cuts)):
            if start < stop:
                chunk.add(work.part(start, stop))
    return chunks


def _fewest_cuts(function: Function, max_bytes: int) -> tuple[_Work, list[int]]:
    """A function that reads all its states first and writes them last can be cut only once it is ordered by layers."""
    orders = [False, True] if any(map(_is_state, function.inputs)) else [False]
    found, refusals = [], []
    for by_layers in [True] if is_decoder(function.module) else orders:
        work = _Work(function, by_layers)
        try:
            found.append((work, [0, *work.cuts(max_bytes), len(work.ops)]))
        except UsageError as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[-1]
    return min(found, key=lambda each: len(each[1]))


def _empty_chunk(module: Module, is_last: bool) -> Module:
    classifying = () if is_last else (PREDICTED_LABEL, PREDICTED_PROBABILITIES)
    attrs = {name: item for name, item in module.attrs.items() if name not in classifying}
    chunk = Module("mil", attrs, module.location)
    chunk.format = "mlpackage"
    return chunk


def _is_state(x: Value) -> bool:
    return isinstance(x.type, StateType)


def _impassable(x: Value) -> str | None:
    """What `x` is, if one model cannot hand it to another."""
    if not isinstance(x.type, TensorType):
        return "the uses of a state" if _is_state(x) else f"a {x.type}"
    if not x.type.is_static:
        return "a tensor of flexible shape; --input-shape can give it one shape, or several"
    return None if x.rank else "a scalar"


class _Work:
    """The ops of a function that belong to one chunk each, in an order in which to cut them."""

    def __init__(self, function: Function, by_layers: bool) -> None:
        self.function, self.by_layers = function, by_layers
        self._places = {op: place for place, op in enumerate(function.body)}
        self._copied = self._find_copied()
        self.ops = [op for op in function.body if op not in self._copied and not op.is_terminator]
        if by_layers:
            self.ops = self._layer_by_layer()
        self._spans = self._find_spans()
        self._crossing = self._crossing_bytes()
        names = dict(zip(function.outputs, function.output_names)) | dict(zip(function.inputs, function.input_names))
        taken = {*function.input_names, *function.output_names}
        fresh = (name for number in itertools.count() if (name := f"between_{number}") not in taken)
        self._names = {x: next(fresh) for op in self.ops for x in op.results} | names

    def _find_copied(self) -> set[Op]:
        """Each chunk has its own constants, and works out for itself what follows from a decoder's position."""
        function, copied = self.function, set[Op]()
        known = {function.inputs[function.input_index(POSITION)]} if is_decoder(function.module) else set()
        for op in function.body:
            if is_constant(op) or (known and op.results and known.issuperset(op.inputs())):
                copied.add(op)
                known.update(op.results if known else ())
        return copied

    def _layer_by_layer(self) -> list[Op]:
        """Each write to a state as early as can be, and each read as late, whatever order suits the devices."""
        depth: dict[Op | None, int] = {}
        for op in self.ops:
            depth[op] = 1 + max((depth.get(x.op, 0) for x in op.inputs()), default=0)
        outputs, read = set(self.function.outputs), {x.op for op in self.ops for x in op.inputs()}
        ends = [op for op in self.ops if op not in read or outputs.intersection(op.results)]
        pending, ordered = sorted(ends, key=depth.__getitem__, reverse=True), dict[Op, None]()
        while pending:
            op = pending.pop()
            if missing := [x.op for x in op.inputs() if x.op and x.op in depth and x.op not in ordered]:
                pending += [op, *sorted(missing, key=depth.__getitem__)]
            else:
                ordered[op] = None
        return list(ordered)

    def _copies_for(self, op: Op) -> set[Op]:
        found, pending = set[Op](), [op]
        while pending:
            new = {x.op for x in pending.pop().inputs() if x.op and x.op in self._copied} - found
            found |= new
            pending += new
        return found

    def _weights(self, op: Op) -> dict[Hashable, int]:
        held = (item for each in (*self._copies_for(op), *op.walk()) for item in attribute_leaves(each.attrs))
        return {item.key: item.type.nbytes for item in held if isinstance(item, Weight) and not item.is_small}

    def holdings(self, op: Op) -> set[Hashable]:
        """The weights and the names of the states that the chunk of `op` has to have."""
        return {*self._weights(op), *(self._names[x] for x in op.inputs() if _is_state(x))}

    def _find_spans(self) -> dict[Value, range]:
        """The cuts that each state and each computed value would cross. A cut has the position of the op after it."""
        spans: dict[Value, range] = {}
        for position, op in enumerate(self.ops):
            for x in (*op.inputs(), *op.results):
                if _is_state(x) or (x.op and x.op not in self._copied):
                    spans[x] = range(spans[x].start if x in spans else position + 1, position + 1)
        return spans

    def _crossing_bytes(self) -> list[float]:
        """For a cut before each op: how much would have to be handed on. What cannot be counts as infinite."""
        crossing, blocking = [0] * (len(self.ops) + 1), [0] * (len(self.ops) + 1)
        for x, span in self._spans.items():
            changes, amount = (blocking, 1) if _impassable(x) else (crossing, x.tensor.nbytes)
            changes[span.start] += amount
            changes[span.stop] -= amount
        totals = zip(itertools.accumulate(crossing), itertools.accumulate(blocking))
        return [math.inf if blocked else amount for amount, blocked in totals]

    def _possible_ends(self, positions: range, max_bytes: int) -> list[int]:
        """Where a chunk that takes the ops at `positions` in turn, in either direction, may end, the farthest last."""
        held: dict[Hashable, int] = {}
        ends, total, states = list[int](), 0, set[Value]()
        for position in positions:
            added = {key: size for key, size in self._weights(self.ops[position]).items() if key not in held}
            held |= added
            states.update(filter(_is_state, self.ops[position].inputs()))
            is_crowded = len(states) > _MOST_STATES and ends and is_decoder(self.function.module)
            if (total := total + sum(added.values())) > max_bytes or is_crowded:
                break
            if self._crossing[end := position + (positions.step > 0)] < math.inf:
                ends.append(end)
        if not ends:
            raise self._too_large(position, position + (positions.step < 0), total)
        return ends

    def _too_large(self, position: int, cut: int, total: int) -> UsageError:
        """The op at `position` brings its chunk to `total` bytes, and `cut` would have left it out."""
        op = self.ops[position]
        cause = f"no chunk that holds this op can have less than {total:,} bytes"
        obstacles = [found for x, span in self._spans.items() if cut in span and (found := _impassable(x))]
        if obstacles and total > sum(self._weights(op).values()):
            cause += f", since no cut can cross {obstacles[0]}"
        return UsageError(cause, op.location)

    def cuts(self, max_bytes: int) -> Iterator[int]:
        """Filling chunks from the end shows how few will do, and how early each cut may then be."""
        earliest, start = [len(self.ops)], 0
        while earliest[-1]:
            earliest.append(self._possible_ends(range(earliest[-1] - 1, -1, -1), max_bytes)[-1])
        for least in reversed(earliest[1:-1]):
            ends = self._possible_ends(range(start, len(self.ops)), max_bytes)
            yield (start := min((end for end in reversed(ends) if end >= least), key=self._crossing.__getitem__))

    def cuts_between(self, holdings: Sequence[set[Hashable]]) -> Iterator[int]:
        """Cuts that leave each op in a chunk that has its weights and states, given what each chunk holds."""
        needs, start = list(map(self.holdings, self.ops)), 0
        for number in range(1, len(holdings)):
            own, later = holdings[number - 1], set().union(*holdings[number:])
            stop = next((i for i in range(start, len(needs)) if needs[i] & later - own), len(needs))
            least = max((i + 1 for i in range(start, len(needs)) if needs[i] & own - later), default=start)
            ends = range(stop, least - 1, -1) if stop < len(needs) else [stop]
            start = min(ends, key=self._crossing.__getitem__, default=-1)
            if start < 0 or self._crossing[start] == math.inf:
                cause = f"the function '{self.function.name}' cannot be cut between the same weights as the entry point"
                raise UsageError(cause, self.function.op.location)
            yield start

    def part(self, start: int, stop: int) -> Function:
        function, members, is_last = self.function, set(self.ops[start:stop]), stop == len(self.ops)
        # A model's output comes from the chunk that computes it. One that is an input or a copy comes from the last.
        own = [
            (x, attrs | {NAME: name})
            for x, attrs, name in zip(function.outputs, function.output_attrs, function.output_names)
            if x.op in members or (is_last and (x.op is None or x.op in self._copied))
        ]
        end = Op("func.return", [x for x, _ in own])
        readers = {nested for op in members for nested in op.walk()} | {function.body.last}
        results = [x for op in self.ops[start:stop] for x in op.results]
        handed_on = [x for x in results if not readers.issuperset(x.users) and x not in end.operands]
        end.operands += handed_on
        needed = members.union(*map(self._copies_for, (*members, end)))
        ops = [*sorted(needed, key=self._places.__getitem__), end]
        read = dict.fromkeys(x for op in ops for x in op.inputs() if x.op not in needed)
        inputs = [*(x for x in function.inputs if x in read), *(x for x in read if x.op)]
        body = Block(x.type for x in inputs)
        mapping = dict(zip(inputs, body.arguments))
        for op in ops:
            body.insert(op.clone(mapping))
        described = dict(zip(function.inputs, function.input_attrs))
        attrs = function.op.attrs | {
            "arg_attrs": [described.get(x, {}) | {NAME: self._names[x]} for x in inputs],
            "res_attrs": [attrs for _, attrs in own] + [{NAME: self._names[x]} for x in handed_on],
        }
        return Function(Op(function.op.name, attrs=attrs, regions=[body], location=function.op.location))
