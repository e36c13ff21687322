"""Plain rows of token ids, as samples for a model that has `prefill` and `decode`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from irt.decoding.functions import CACHE, DECODE, POSITION, PREFILL, TOKENS, is_decoder
from irt.decoding.generation import Decoder
from irt.errors import InputError
from irt.inputs import Sample, named_weights
from irt.ir import Array, Module

_MOST_ROWS = 4
_DECODED_IN_A_ROW = 4


def are_rows(samples: Sequence[Sample], module: Module) -> bool:
    """Whether `module` decodes from token ids alone, and none of `samples` is meant for one of its steps."""
    if not is_decoder(module) or any(POSITION in sample for sample in samples):
        return False
    return {name for name in module.function(DECODE).input_names if not name.startswith(CACHE)} == {TOKENS, POSITION}


def token_rows(samples: Sequence[Sample]) -> list[Sample]:
    """A sample for each row that `samples` hold."""
    return [Sample({TOKENS: row}, sample.name) for sample in samples for row in _rows_of(sample)]


def _rows_of(sample: Sample) -> Array:
    weights = named_weights(sample)
    arrays = {name: each.array() for name, each in weights.items() if each.type.dtype.is_integer and each.size}
    if not arrays:
        raise InputError("a sample for a model that decodes is a row of token ids, and this has none", sample.name)
    # A mask, or the positions, would have smaller numbers.
    ids = np.atleast_1d(arrays[TOKENS] if TOKENS in arrays else max(arrays.values(), key=np.max))
    return ids.reshape(-1, ids.shape[-1])


def in_whole_chunks(ids: Array, chunk: int) -> Array:
    """The first row of `ids`, without what is left over after its last chunk. One shorter than a chunk is repeated."""
    row = ids.reshape(-1, ids.shape[-1])[0]
    return np.resize(row, max(len(row) // chunk, 1) * chunk)


def step_samples(module: Module, rows: Sequence[Sample]) -> Iterator[Sample]:
    """Inputs for both functions of `module`, at some positions of the first few `rows`."""
    for row in rows[:_MOST_ROWS]:
        decoder = Decoder(module)
        ids = in_whole_chunks(row[TOKENS][: decoder.context], decoder.chunk_length)
        chunks = ids.reshape(-1, decoder.chunk_length).tolist()
        for chunk in chunks:
            decoder.prefill(chunk)
        # No step reads the cache beyond its own position, so that of the whole row serves them all.
        yield Sample(decoder.inputs_for(PREFILL, chunks[-1], len(ids) - decoder.chunk_length), row.name)
        for position in range(len(ids) - 1, -1, -max(len(ids) // _DECODED_IN_A_ROW, 1)):
            yield Sample(decoder.inputs_for(DECODE, [ids[position]], position), row.name)
