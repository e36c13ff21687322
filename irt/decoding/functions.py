"""Writing the functions `prefill` and `decode` from a plan."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from irt import ops
from irt.decoding.caches import Cache, Entry, PackedCache, PlainCache
from irt.decoding.length import Sequence
from irt.decoding.parts import Node, Step, split
from irt.decoding.plan import Plan, Source
from irt.decoding.recipes import Recipe
from irt.errors import UnsupportedError
from irt.ir import ENTRY, I32, NAME, Block, Function, Module, Op, StateType, TensorType, Value, floating_ops
from irt.location import UNKNOWN_LOCATION
from irt.shapes import with_size

PREFILL, DECODE = "prefill", "decode"
TOKENS, POSITION, LOGITS, NEXT_POSITION = "input_ids", "position", "logits", "next_position"
CACHE = "cache"
NEW = "{}_new"
"""The name of the output that holds what a step adds to a cache that is an input."""


class CacheForm(NamedTuple):
    """How a model holds its cache."""

    held_as: Literal["state", "input"] = "state"
    packed: bool = False
    chunk_bytes: int | None = None
    """A packed cache has a tensor of its own for each run of layers that has at most so many bytes of weights."""


def is_decoder(module: Module) -> bool:
    """Whether `module` has the functions that `add-cache` writes."""
    steps = [function for function in module.functions if function.name in (PREFILL, DECODE)]
    return len(steps) == 2 and all(POSITION in function.input_names for function in steps)


def logits_index(function: Function) -> int:
    """Which output of a language model has its logits: the one of that name, or else the first."""
    return function.output_names.index(LOGITS) if LOGITS in function.output_names else 0


def add_steps(function: Function, prefill: int, form: CacheForm) -> None:
    """Replace a function whose length is limited by `decode`, and by `prefill` for so many tokens at a time."""
    for name in (*function.input_names, *function.output_names):
        if name in (POSITION, NEXT_POSITION) or name.startswith(CACHE):
            cause = f"the name '{name}' is needed for what decoding adds; give the model's input or output another"
            raise UnsupportedError(cause, function.op.location)
    module, plan = function.module, Plan(Sequence(function))
    groups = list(_packs(plan, form.chunk_bytes)) if form.packed else [[entry] for entry in plan.entries]
    caches = {f"{CACHE}_{number}" if groups[1:] else CACHE: members for number, members in enumerate(groups)}
    for name, count in ((DECODE, 1), (PREFILL, prefill)):
        module.add(_Writer(plan, count, form, caches).function(name))
    function.op.erase()
    module.attrs[ENTRY], module.entry = DECODE, None


def _packs(plan: Plan, limit: int | None) -> Iterator[list[Node]]:
    """The entries in runs, between which the model can be cut into chunks of at most `limit` bytes of weights."""
    members: dict[Node, None] = {}
    held = since_entry = 0
    for node, source in plan.sources.items():
        if weight := node.value.weight:
            since_entry += weight.type.nbytes * (not weight.is_small)
        elif source is Source.CACHE and plan.entry(node) not in members:
            if members and limit and held + since_entry > limit:
                yield list(members)
                members, held = {}, 0
            members[plan.entry(node)] = None
            held, since_entry = held + since_entry, 0
    if members:
        yield list(members)


class _Writer:
    """Writes one function, for `count` tokens at a time. `groups` has the entries of each tensor of the cache."""

    def __init__(self, plan: Plan, count: int, form: CacheForm, groups: dict[str, list[Node]]) -> None:
        self._plan, self._sequence, self._groups = plan, plan.sequence, groups
        self._position = Value(TensorType((1,), I32))
        start = ops.minimum(ops.maximum(ops.reshape(self._position, ()), 0), plan.sequence.context - count)
        self._step = Step(plan.sequence, count, start)
        self._inputs = {x: self._stand_in(plan.own(x)) for x in plan.sequence.function.inputs}
        self._caches = {name: self._cache(members, form) for name, members in groups.items()}
        self._arguments = {
            name: Value(StateType(cache.type) if form.held_as == "state" else cache.type)
            for name, cache in self._caches.items()
        }
        self._places = {node: (name, number) for name, members in groups.items() for number, node in enumerate(members)}
        self._built: dict[Node, Value] = {}
        self._held: dict[str, Value] = {}
        self._histories: dict[Node, Value] = {}
        self._writes: list[Op] = []
        self._new: dict[str, Value] = {}

    def _stand_in(self, node: Node) -> Value:
        return Value(TensorType(self._step.shape(node), node.value.dtype))

    def _entry(self, x: Value, node: Node) -> Entry:
        """`x`, which is the node's part, with an axis that counts positions alone."""
        (span,) = node.part
        per_token = self._sequence.per_token(node.value.shape[span.axis])
        if per_token == 1:
            return Entry(x, span.axis)
        return Entry(ops.reshape(x, split(x.shape, span, per_token)), span.axis + 1)

    def _cache(self, members: list[Node], form: CacheForm) -> Cache:
        entries = [self._entry(self._stand_in(node), node) for node in members]
        if not form.packed:
            return PlainCache(entries[0], self._sequence.context)
        cache = PackedCache(entries, self._sequence.context)
        for x, _ in members:
            if not (cache.type.dtype.is_float and cache.type.dtype.holds(x.dtype)):
                where = (x.op or self._sequence.function.op).location
                raise UnsupportedError(
                    f"the model needs earlier values of {x.dtype}, which no packed cache holds", where
                )
        return cache

    def function(self, name: str) -> Function:
        original = self._sequence.function
        for node, source in self._plan.sources.items():
            self._built[node] = self._build(node, source)
        names = with_size(original.output_names, logits_index(original), LOGITS)
        outputs = {output: self._built[node] for output, node in zip(names, self._plan.outputs)}
        if name == PREFILL:
            outputs = {NEXT_POSITION: ops.reshape(self._step.start + self._step.count, (1,))}
        outputs |= self._new
        inputs = dict(zip(self._inputs.values(), original.input_names))
        if self._sequence.tokens.dtype.is_integer:
            inputs[self._inputs[self._sequence.tokens]] = TOKENS
        inputs |= {self._position: POSITION} | {x: cache for cache, x in self._arguments.items()}
        body = Block()
        body.arguments = list(inputs)
        body.place([*self._writes, Op(original.body.terminator.name, outputs.values())])
        interface = {"arg_attrs": [{NAME: each} for each in inputs.values()], "res_attrs": [{NAME: x} for x in outputs]}
        attrs = original.op.attrs | interface | {"sym_name": name}
        return Function(Op(original.op.name, attrs=attrs, regions=[body], location=original.op.location))

    def _build(self, node: Node, source: Recipe | Source) -> Value:
        if source is Source.INPUT:
            return self._inputs[node.value]
        first = Op("marker").serial  # The ops that are made from here on take the original's location.
        if isinstance(source, Recipe):
            result = source.build(self._step, [self._built[each] for each in source.reads])
        elif source is Source.TABLE:
            result = self._step.take(ops.constant(self._plan.tables.weight(node.value)), node)
        else:
            result = self._step.take(self._history(self._plan.entry(node)), node)
        original = node.value.op or self._sequence.function.op
        for op in floating_ops([result.op], made_after=first):
            if op.location is UNKNOWN_LOCATION:
                op.location, op.hints = original.location, original.hints
        return result

    def _history(self, node: Node) -> Value:
        """An entry for the whole context. A cache is read before its first entry, and written after its last."""
        if node not in self._histories:
            name, number = self._places[node]
            if not number:
                argument = self._arguments[name]
                self._held[name] = ops.read_state(argument) if isinstance(argument.type, StateType) else argument
            new = self._built[node]
            whole = self._caches[name].history(self._step, self._held[name], number, self._entry(new, node))
            self._histories[node] = ops.reshape(whole, with_size(new.shape, node.part[0].axis, -1))
            if number == len(self._groups[name]) - 1:
                self._store(name)
        return self._histories[node]

    def _store(self, name: str) -> None:
        new, axis = self._caches[name].update([self._entry(self._built[node], node) for node in self._groups[name]])
        if isinstance((argument := self._arguments[name]).type, StateType):
            updated = ops.dynamic_update_slice(self._held[name], new, *self._step.starts(axis, new.rank))
            self._writes.append(ops.write_state(argument, updated))
        else:
            self._new[NEW.format(name)] = new
