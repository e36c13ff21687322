"""The calls of `prefill` and `decode` that read some rows of tokens."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from irt.compression.runs import Call, Model
from irt.decoding.functions import CACHE, DECODE, NEXT_POSITION, POSITION, PREFILL, TOKENS
from irt.decoding.generation import updated_cache
from irt.decoding.rows import in_whole_chunks
from irt.inputs import Sample, held_tensor
from irt.ir import Array, Function, Value
from irt.shapes import fixed

_DECODED, _DECODED_IF_HELD_OUT = 8, 16
"""At so many positions of a row `decode` is run, for the layers that `prefill` leaves out and for the logits."""


class _Row:
    """One row of tokens, and the caches that hold those of them that have been read."""

    def __init__(self, sample: Sample, is_held_out: bool, prefill: Function) -> None:
        self.name, self.is_held_out, self.read = sample.name, is_held_out, 0
        inputs = dict(zip(prefill.input_names, prefill.inputs))
        self.caches = {name: _zeros(x, name) for name, x in inputs.items() if name.startswith(CACHE)}
        self.chunk = int(inputs[TOKENS].shape[-1])
        self.ids = in_whole_chunks(sample[TOKENS], self.chunk)

    def call(self, function: Function, position: int) -> Call:
        type = function.inputs[function.input_index(TOKENS)].tensor
        ids = np.broadcast_to(self.ids[position : position + int(type.shape[-1])], fixed(type.shape))
        arrays = {TOKENS: ids.astype(type.dtype.numpy), POSITION: np.array([position], np.int32), **self.caches}
        inputs = [arrays[name] for name in function.input_names]
        return Call(function.name, inputs, self.name, self.is_held_out, is_judged=function.name == DECODE)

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


def decoder_calls(model: Model, samples: Sequence[tuple[Sample, bool]]) -> list[Call]:
    """Each of `samples` is a row, and whether it is held out.

    No step reads the cache beyond its own position, so the cache of a whole row serves every step in it.
    """
    prefill, decode = model.function(PREFILL), model.function(DECODE)
    rows = [_Row(sample, is_held_out, prefill) for sample, is_held_out in samples]
    names = model.output_names(PREFILL)
    while unread := [row for row in rows if row.read < len(row.ids)]:
        for row, outputs in zip(unread, model.outputs([row.call(prefill, row.read) for row in unread]), strict=True):
            row.take(dict(zip(names, outputs)))
    calls = []
    for row in rows:
        count = _DECODED_IF_HELD_OUT if row.is_held_out else _DECODED
        calls += [row.call(prefill, start) for start in range(0, row.read, row.chunk)]
        calls += [row.call(decode, place) for place in range(row.read - 1, -1, -max(row.read // count, 1))]
    return calls
