"""The inputs that a module is calibrated on, and those that are held out to measure the result."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irt.compression.decoders import decoder_calls
from irt.compression.runs import Call, Model, running_on, seconds_at, sizes_for
from irt.decoding.functions import PREFILL
from irt.decoding.rows import are_rows, token_rows
from irt.inputs import Sample, assign_samples, held_tensor, read_samples
from irt.ir import Function, TensorType
from irt.samples import generate_inputs, typical_sizes
from irt.settings import Settings
from irt.shapes import estimate

_ONE_HELD_OUT_IN = 8
_MOST_HELD_OUT = 4
_MEMORY = 1 << 30
"""About how many bytes all runs together may hold between two layers."""
_SECONDS_WITHOUT_SAMPLES, _SECONDS_BESIDE_SAMPLES = 0.4, 3
"""About how long the runs on made-up inputs may take together."""
_MOST_MADE_UP = 32
_MADE_UP_LENGTH = 64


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
            return decoder_calls(model, [(each.sample, each.is_held_out) for each in self.chosen])
        return [
            Call(each.function, [*each.sample.values()], each.sample.name, each.is_held_out) for each in self.chosen
        ]


def examples_for(model: Model, settings: Settings) -> Examples:
    """The samples of `settings`. A function that has none gets made-up ones, unless measuring is turned off."""
    functions, samples = model.expanded.entry_points, read_samples(settings.samples)
    examples = Examples([], are_rows(samples, model.expanded))
    given = {PREFILL: token_rows(samples)} if examples.are_rows else assign_samples(functions, samples)
    for name, own in given.items():
        function, distinct = model.function(name), _distinct(own)
        chosen = _as_many_as_fit(function, distinct)
        examples.left_out += len(distinct) - len(chosen)
        examples.chosen += _split(name, chosen, is_made_up=False)
        if settings.measure and (own or not samples):
            examples.chosen += _made_up(function, settings, chosen)
    return examples


def _distinct(samples: Sequence[Sample]) -> list[Sample]:
    """A sample that came twice could be both calibrated on and held out."""
    first: dict[object, Sample] = {}
    for sample in samples:
        first.setdefault(tuple((x.shape, hashlib.sha1(x.tobytes()).digest()) for x in sample.values()), sample)
    return list(first.values())


def _as_many_as_fit(function: Function, samples: Sequence[Sample]) -> list[Sample]:
    """An even spread of `samples`, and at least two."""
    if not samples:
        return []
    count = min(max(_MEMORY * len(samples) // sum(_bytes_held(function, each) for each in samples), 2), len(samples))
    return [samples[index * len(samples) // count] for index in range(count)]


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
    with running_on(sample.name):
        sizes = sizes_for(function, sample)
    products = [op for op in function.body.walk() if op.traits.contraction and any(x.is_weight for x in op.operands)]
    read = (estimate(sizes.resolve(x.size)) for op in products for x in op.operands if not x.is_weight)
    inputs = sum(held_tensor(x, name).nbytes for name, x in zip(function.input_names, function.inputs))
    return 2 * inputs + 16 * max(read, default=1) + 1
