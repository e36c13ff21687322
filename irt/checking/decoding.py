"""Checking `prefill` and `decode` against the model that they were made from, run on the whole sequence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from irt import formats
from irt.analysis.closeness import OutputError, distance, relative_l2
from irt.checking.cases import Case
from irt.checking.compressed import Output, judge_losses
from irt.checking.references import reference_for
from irt.checking.standards import Standard
from irt.checking.subject import Subject
from irt.decoding import Decoder, limit_length
from irt.decoding.functions import DECODE, TOKENS, logits_index
from irt.dialects import DIALECTS, expanded, view
from irt.inputs import assign_samples
from irt.ir import Array, Module, is_float
from irt.rewrite.calls import inline_calls
from irt.rewrite.passes import Promise
from irt.rewrite.report import Comparison
from irt.samples import generate_inputs, typical_sizes
from irt.settings import Check, Settings
from irt.shapes import Shape, fixed
from irt.targets.numpy import can_interpret

_LONGEST = 1024
"""The length of the made-up sequence, unless the context is shorter or two chunks are longer."""
_DECODED = 3
"""How many tokens are decoded at each end of a sequence. Those between are prefilled, as far as whole chunks go."""
_MOST_SAMPLES = 4


def check_decoder(before: Module, after: Module, promise: Promise, settings: Settings, how: Check) -> Comparison:
    """The logits of the original at some positions, against those of decoding up to there."""
    decoder = Decoder(after, backend=(how.format and formats.FORMATS[how.format].backend) or _backend_for(after))
    original = _one_sequence(before, decoder.context)
    floats = {x.dtype for op in after.body.walk() for x in op.results if is_float(x)}
    tolerance = Standard.of(promise, original.floats, floats).between_backends().tolerance
    takes_the_same = len(original.function.inputs) == len(before.main.inputs)
    reference = reference_for(how, settings, original.output_names, is_entry=takes_the_same)
    index, names = logits_index(original.function), after.function(DECODE).input_names
    rows, compressed = [], []
    for name, inputs in _samples(before, original, decoder, settings, names.index(TOKENS)):
        case = Case(name, dict(zip(original.function.input_names, inputs)), original.run(inputs), 0)
        decoder.set_inputs(dict(zip(names, inputs)))
        ids = inputs[names.index(TOKENS)]
        given = outputs[index] if (outputs := reference(case)) else None
        found, right = _decoded(decoder, ids, case.original[index] if given is None else given)
        if promise is Promise.COMPRESSED:
            compressed.append(Output("logits", found, right, is_logits=True))
            continue
        rows.append(row := OutputError("logits", relative_l2(found, right), float(distance(found, right).max())))
        if not row.relative_l2 <= tolerance:
            problem = f"its relative L2 error is {row.relative_l2:.2g}, and at most {tolerance:.2g} is allowed"
            failure = f"decoding changed the logits: {problem}, on {name}"
            return Comparison(promise, [replace(row, problem=problem)], failure, inputs=case.inputs)
    if compressed:
        return judge_losses(compressed)
    if not np.isfinite(right).any():
        return Comparison(promise, rows, "the original's own logits are not finite, so the check proved nothing")
    return Comparison(promise, [max(rows, key=lambda row: row.relative_l2)])


def _backend_for(module: Module) -> str:
    """NumPy, unless irt cannot read the module's ops, as it cannot Core AI's."""
    own = DIALECTS[module.dialect].backend
    return own if own and not can_interpret(expanded(module).main) else "numpy"


def _one_sequence(module: Module, context: int) -> Subject:
    view(module := module.copy())
    inline_calls(module, lambda call, callee: True)
    limit_length(module.main, context)
    return Subject(module, expanded(module).main)


def _samples(
    before: Module, original: Subject, decoder: Decoder, settings: Settings, tokens: int
) -> Iterator[tuple[str, list[Array]]]:
    """The user's samples as far as they fit, and a sequence that fills the context or many chunks of it.

    `tokens` is the position of the token ids among the inputs.
    """

    def fitted(arrays: Mapping[str, Array]) -> list[Array]:
        inputs = zip(original.function.input_names, original.shapes)
        return [fit(arrays[name], shape, position == tokens) for position, (name, shape) in enumerate(inputs)]

    def fit(array: Array, shape: Shape, is_tokens: bool) -> Array:
        if is_tokens:
            return _first_row(array[..., : decoder.context], shape)
        return np.asarray(array[tuple(map(slice, fixed(shape)))])  # The batch may have become 1.

    for sample in assign_samples([before.main], settings.samples)[before.main.name][:_MOST_SAMPLES]:
        yield sample.name, fitted(sample)
    length = min(decoder.context, max(_LONGEST, 2 * decoder.chunk_length + _DECODED))
    yield "made-up tokens", fitted(generate_inputs(original.function, sizes=typical_sizes(original.function, length)))


def _first_row(ids: Array, shape: Shape) -> Array:
    """A model with a fixed batch gets it in each of its rows."""
    return np.broadcast_to(ids.reshape(-1, ids.shape[-1])[0], (*fixed(shape[:-1]), ids.shape[-1]))


def _decoded(decoder: Decoder, ids: Array, logits: Array) -> tuple[Array, Array]:
    """What decoding gives at both ends of a sequence, and what it should. The start is prefilled as well."""
    tokens = ids.reshape(-1, ids.shape[-1])[0].tolist()
    has_each_token = logits.ndim > ids.ndim and logits.shape[ids.ndim - 1] == len(tokens)
    rows = logits.reshape(-1, logits.shape[-1])
    count = min(_DECODED, len(tokens)) if has_each_token else 1
    decoder.position = 0
    first = [decoder.read([token]) for token in tokens[:count]] if has_each_token else []
    # Tokens that would be left over after the last whole chunk are prefilled as one more, which overlaps it.
    middle = len(tokens) - count
    for start in range(0, middle if middle >= decoder.chunk_length else 0, decoder.chunk_length):
        decoder.position = min(start, middle - decoder.chunk_length)
        decoder.prefill(tokens[decoder.position : decoder.position + decoder.chunk_length])
    decoder.position = middle if middle >= decoder.chunk_length else 0
    last = [decoder.read([token]) for token in tokens[decoder.position :]][-count:]
    right = [*rows[: len(first)], *(rows[middle : len(tokens)] if has_each_token else rows[:1])]
    return np.array([*first, *last]), np.array(right)
