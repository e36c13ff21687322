"""The inputs that a module is calibrated on, and those that are held out to measure the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irt.compression.runs import Call, Model, seconds_at, sizes_for
from irt.decoding import is_decoder
from irt.decoding.functions import CACHE, DECODE, NEXT_POSITION, POSITION, PREFILL, TOKENS
from irt.decoding.generation import updated_cache
from irt.errors import InputError
from irt.inputs import Sample, assign_samples, held_tensor, named_weights, read_samples
from irt.ir import Array, Function, TensorType, Value
from irt.samples import generate_inputs, typical_sizes
from irt.settings import Settings
from irt.shapes import estimate, fixed

_ONE_HELD_OUT_IN = 8
_MOST_HELD_OUT = 4
_MEMORY = 1 << 30
"""About how many bytes all runs together may hold between two layers."""
_SECONDS_WITHOUT_SAMPLES, _SECONDS_BESIDE_SAMPLES = 0.4, 3
"""About how long the runs on made-up inputs may take together."""
_MOST_MADE_UP = 32
_MADE_UP_LENGTH = 64
_DECODED, _DECODED_IF_HELD_OUT = 8, 16
"""At so many positions of a row `decode` is run, for the layers that `prefill` leaves out and for the logits."""


class Example(NamedTuple):
    function: str
    sample: Sample
    is_held_out: bool
    is_made_up: bool


@dataclass
class Examples:
    """A decoder's examples are rows of tokens, which are `prefill`ed chunk by chunk."""

    chosen: list[Example]
    are_rows: bool = False
    left_out: int = 0
    """How many samples there was no memory for."""

    @property
    def held_out(self) -> Examples:
        return Examples([each for each in self.chosen if each.is_held_out], self.are_rows)

    @property
    def samples_used(self) -> int:
        return sum(not (each.is_held_out or each.is_made_up) for each in self.chosen)

    def calls(self, model: Model) -> list[Call]:
        if self.are_rows:
            return _decoder_calls(model, self.chosen)
        return [
            Call(each.function, [*each.sample.values()], each.sample.name, each.is_held_out) for each in self.chosen
        ]


def examples_for(model: Model, settings: Settings) -> Examples:
    """The samples of `settings`. A function that has none gets made-up ones, unless measuring is turned off."""
    functions, samples = model.expanded.entry_points, read_samples(settings.samples)
    are_rows = _takes_rows(model) and not any(POSITION in sample for sample in samples)
    given = {PREFILL: list(map(_as_row, samples))} if are_rows else assign_samples(functions, samples)
    examples = Examples([], are_rows)
    for name, own in given.items():
        function = model.function(name)
        count = min(len(own), max(_MEMORY // _bytes_held(function, own[0]), 2)) if own else 0
        examples.left_out += len(own) - count
        spread = [own[index * len(own) // count] for index in range(count)]
        examples.chosen += _split(name, spread, is_made_up=False)
        if settings.measure and (own or not samples):
            examples.chosen += _made_up(function, settings, spread)
    return examples


def _split(function: str, samples: Sequence[Sample], is_made_up: bool) -> list[Example]:
    count = min(max(len(samples) // _ONE_HELD_OUT_IN, len(samples) > 1), _MOST_HELD_OUT)
    held_out = {(index + 1) * len(samples) // count - 1 for index in range(count)}
    return [Example(function, sample, index in held_out, is_made_up) for index, sample in enumerate(samples)]


def _made_up(function: Function, settings: Settings, given: Sequence[Sample]) -> list[Example]:
    """They stand in for samples, or for the one to hold out. Beside texts, they bring in the words that those lack."""
    sizes = sizes_for(function, given[0]) if given else typical_sizes(function, _MADE_UP_LENGTH)
    seconds = seconds_at(function, sizes)
    if not given:
        count = min(max(int(_SECONDS_WITHOUT_SAMPLES / seconds), 2), _MOST_MADE_UP)
    elif all(isinstance(x.type, TensorType) and not x.dtype.is_float for x in function.inputs):
        count = min(int(_SECONDS_BESIDE_SAMPLES / seconds), _MOST_MADE_UP)
    else:
        count = 0
    arrays = (generate_inputs(function, settings, seed, sizes=sizes) for seed in range(count + (len(given) == 1)))
    samples = [Sample(each, "made-up inputs") for each in arrays]
    if not given:
        return _split(function.name, samples, is_made_up=True)
    return [Example(function.name, sample, index == count, True) for index, sample in enumerate(samples)]


def _bytes_held(function: Function, sample: Sample) -> int:
    """A guess: the inputs, and a few values as large as the largest that a product reads."""
    sizes = sizes_for(function, sample)
    products = [op for op in function.body.walk() if op.traits.contraction and any(x.is_weight for x in op.operands)]
    read = (estimate(sizes.resolve(x.size)) for op in products for x in op.operands if not x.is_weight)
    inputs = sum(held_tensor(x, name).nbytes for name, x in zip(function.input_names, function.inputs))
    return 2 * inputs + 16 * max(read, default=1) + 1


def _takes_rows(model: Model) -> bool:
    if not is_decoder(model.expanded):
        return False
    return {name for name in model.function(DECODE).input_names if not name.startswith(CACHE)} == {TOKENS, POSITION}


def _as_row(sample: Sample) -> Sample:
    arrays = named_weights(sample)
    ids = arrays.get(TOKENS) or next((each for each in arrays.values() if each.type.dtype.is_integer), None)
    if not (ids and ids.size and ids.type.dtype.is_integer):
        raise InputError("a sample for a model that decodes is a row of token ids, and this has none", sample.name)
    return Sample({TOKENS: ids.array()}, sample.name)


class _Row:
    """One row of tokens, and the caches that hold those of them that have been read."""

    def __init__(self, example: Example, prefill: Function) -> None:
        self.example, self.read = example, 0
        inputs = dict(zip(prefill.input_names, prefill.inputs))
        self.caches = {name: _zeros(x, name) for name, x in inputs.items() if name.startswith(CACHE)}
        self.chunk = int(inputs[TOKENS].shape[-1])
        ids = np.atleast_2d(example.sample[TOKENS])[0].ravel()
        self.ids = np.resize(ids, max(len(ids) // self.chunk, 1) * self.chunk)

    def call(self, function: Function, position: int) -> Call:
        type = function.inputs[function.input_index(TOKENS)].tensor
        ids = np.broadcast_to(self.ids[position : position + int(type.shape[-1])], fixed(type.shape))
        arrays = {TOKENS: ids.astype(type.dtype.numpy), POSITION: np.array([position], np.int32), **self.caches}
        inputs = [arrays[name] for name in function.input_names]
        return Call(function.name, inputs, self.example.sample.name, self.example.is_held_out, function.name == DECODE)

    def take(self, outputs: dict[str, Array]) -> None:
        if outputs[NEXT_POSITION][0] != self.read + self.chunk:  # The context is full.
            self.ids = self.ids[: self.read]
            return
        for name, held in self.caches.items():
            self.caches[name] = updated_cache(name, held, outputs, self.read).astype(held.dtype, copy=False)
        self.read += self.chunk


def _zeros(x: Value, name: str) -> Array:
    type = held_tensor(x, name)
    return np.zeros(fixed(type.shape), type.dtype.numpy)


def _decoder_calls(model: Model, examples: Sequence[Example]) -> list[Call]:
    """No step reads the cache beyond its own position, so the cache of a whole row serves every step in it."""
    prefill, decode = model.function(PREFILL), model.function(DECODE)
    rows = [_Row(example, prefill) for example in examples]
    names = model.output_names(PREFILL)
    while unread := [row for row in rows if row.read < len(row.ids)]:
        for row, outputs in zip(unread, model.outputs([row.call(prefill, row.read) for row in unread]), strict=True):
            row.take(dict(zip(names, outputs)))
    calls = []
    for row in rows:
        count = _DECODED_IF_HELD_OUT if row.example.is_held_out and not row.example.is_made_up else _DECODED
        calls += [row.call(prefill, start) for start in range(0, row.read, row.chunk)]
        calls += [row.call(decode, place) for place in range(row.read - 1, 0, -max(row.read // count, 1))]
    return calls
