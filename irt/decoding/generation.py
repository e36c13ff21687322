"""Running `prefill` and `decode` as an app would."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from irt import formats, targets
from irt.decoding.functions import CACHE, DECODE, LOGITS, NEW, NEXT_POSITION, POSITION, PREFILL, TOKENS, is_decoder
from irt.errors import UsageError
from irt.inputs.matching import Arrays, fit_weight, held_tensor, name_list, named_weights
from irt.ir import Array, Module, TensorType
from irt.shapes import fixed

_BEYOND_ANY_CONTEXT = 1 << 24


class Decoder:
    """A model that `add-cache` or `ane-llm` has made, or its chunks in order, loaded on a backend."""

    def __init__(self, *models: Module | str | os.PathLike[str], backend: str = "numpy") -> None:
        chunks = [model if isinstance(model, Module) else formats.load(model) for model in models]
        if not (chunks and is_decoder(chunks[0]) and TOKENS in chunks[0].function(DECODE).input_names):
            raise UsageError("the model does not decode token ids; make one that does with ane-llm or add-cache")
        if LOGITS not in chunks[-1].function(DECODE).output_names:
            raise UsageError("the model gives no logits, so the last of its chunks is missing")
        self._stages = {
            name: [_Stage(chunk, name, backend) for chunk in chunks if chunk.symbol(name)] for name in (PREFILL, DECODE)
        }
        types = _taken_from_outside(self._stages[DECODE])
        self._cache_types = {name: type for name, type in types.items() if name.startswith(CACHE)}
        self._other_types = {name: types[name] for name in types if name not in (TOKENS, POSITION, *self._cache_types)}
        for name, type in _taken_from_outside(self._stages[PREFILL]).items():
            if name not in types:
                raise UsageError(f"no earlier chunk gives the input '{name}', so one is missing or out of order")
            if self._other_types.get(name, type).shape != type.shape:
                raise UsageError(f"the input '{name}' has a row for each token, and irt can feed only token ids so")
        self.chunk_length = int(self._stages[PREFILL][0].types[TOKENS].shape[-1])
        """How many tokens `prefill` reads at a time."""
        self.context = self._find_context()
        """How many tokens the cache holds."""
        self._caches, self._others = _zeros(self._cache_types), dict[str, Array]()
        self.vocabulary_size = int(self._stages[DECODE][-1].output_shapes[LOGITS][-1])
        """How many logits a token gets."""
        self.position = 0
        """How many tokens have been read. Setting it back forgets the later ones."""

    def _find_context(self) -> int:
        """`prefill` moves a position back until its tokens fit. What it then writes is of no use, and may be NaN."""
        self._caches, self._others = _zeros(self._cache_types), _zeros(self._other_types)
        outputs = self._run(PREFILL, [0] * self.chunk_length, _BEYOND_ANY_CONTEXT)
        if NEXT_POSITION not in outputs:
            raise UsageError("no chunk gives the position after a prefill, so one is missing")
        return int(outputs[NEXT_POSITION][0])

    def set_inputs(self, arrays: Arrays) -> None:
        """Give the model's other inputs by name, such as weights that are arguments. They serve all later steps."""
        for name, weight in named_weights(arrays).items():
            if type := self._other_types.get(name):
                self._others[name] = fit_weight(weight, type, name, rounding=True).array()

    def read(self, tokens: Sequence[int]) -> Array:
        """Go on with `tokens`, and give the logits for the token that follows them."""
        self._require_readable(tokens)
        prefilled = (len(tokens) - 1) // self.chunk_length * self.chunk_length
        for start in range(0, prefilled, self.chunk_length):
            self.prefill(tokens[start : start + self.chunk_length])
        for token in tokens[prefilled:]:
            logits = self._run(DECODE, [token], self.position)[LOGITS]
            self.position += 1
        return np.asarray(logits.reshape(-1, logits.shape[-1])[0])

    def prefill(self, chunk: Sequence[int]) -> None:
        """Go on with `chunk_length` tokens."""
        if len(chunk) != self.chunk_length:
            raise UsageError(f"prefill reads {self.chunk_length} tokens at a time, and was given {len(chunk)}")
        self._require_readable(chunk)
        self._run(PREFILL, chunk, self.position)
        self.position += self.chunk_length

    def _require_readable(self, tokens: Sequence[int]) -> None:
        if not (count := len(_one_row(tokens))) or self.position < 0:
            raise UsageError(f"decoding needs a token and a position of at least 0, and has {count} at {self.position}")
        if count > (room := self.context - self.position):
            raise UsageError(f"the context has room for {room} more tokens, and was given {count}")

    def generate(self, prompt: Sequence[int], choose: Callable[[Array], int | np.intp] = np.argmax) -> Iterator[int]:
        """The tokens that follow `prompt`, until the context is full. `choose` picks each from its logits."""
        if unknown := [token for token in _one_row(prompt) if not 0 <= token < self.vocabulary_size]:
            raise UsageError(f"the model's token ids go from 0 to {self.vocabulary_size - 1}, so {unknown[0]} is none")
        yield (token := int(choose(self.read(prompt))))
        while self.position < self.context:
            yield (token := int(choose(self.read([token]))))

    def inputs_for(self, name: str, tokens: Sequence[int], position: int) -> dict[str, Array]:
        """What the function `name` takes to read `tokens` at `position`, with the cache as it is now."""
        if missing := [each for each in self._other_types if each not in self._others]:
            raise UsageError(f"the model has inputs besides its token ids, which are not given: {name_list(missing)}")
        ids = np.broadcast_to(tokens, fixed(self._stages[name][0].types[TOKENS].shape))
        return {TOKENS: ids, POSITION: np.array([position]), **self._caches, **self._others}

    def _run(self, name: str, tokens: Sequence[int], position: int) -> dict[str, Array]:
        values = self.inputs_for(name, tokens, position)
        for stage in self._stages[name]:
            values |= stage(values)
        self._caches = {name: updated_cache(name, held, values, position) for name, held in self._caches.items()}
        return values


def updated_cache(name: str, held: Array, outputs: dict[str, Array], position: int) -> Array:
    """The cache `name` after a step at `position` that gave `outputs`. One that is an input is changed in place."""
    if (new := outputs.get(NEW.format(name))) is None:
        return outputs[f"{name}_next"]
    if position < _BEYOND_ANY_CONTEXT:
        sizes = zip(new.shape, held.shape)
        held[*(np.s_[:] if own == whole else np.s_[position : position + own] for own, whole in sizes)] = new
    return held


class _Stage:
    """One function of one chunk."""

    def __init__(self, module: Module, name: str, backend: str) -> None:
        module = module.copy()
        module.entry = name
        self._executable = targets.load(module, backend)
        function = self._executable.function
        self.types = {name: held_tensor(x, name) for name, x in zip(function.input_names, function.inputs)}
        self.output_shapes = {name: x.shape for name, x in zip(function.output_names, function.outputs)}

    def __call__(self, values: dict[str, Any]) -> dict[str, Any]:
        """The outputs. Those for states, which come last, stay where the backend has them."""
        arrays = [
            values[name] if name.startswith(CACHE) else values[name].astype(type.dtype.numpy, copy=False)
            for name, type in self.types.items()
        ]
        results, names = self._executable.stage(arrays)(), self._executable.output_names
        plain = sum(not name.startswith(CACHE) or not name.endswith("_next") for name in names)
        return dict(zip(names, [*self._executable.fetch(results[:plain]), *results[plain:]]))


def _taken_from_outside(stages: Sequence[_Stage]) -> dict[str, TensorType]:
    """The inputs of `stages` that no earlier one of them gives."""
    taken, given = dict[str, TensorType](), set[str]()
    for stage in stages:
        taken |= {name: type for name, type in stage.types.items() if name not in given}
        given.update(stage.output_shapes)
    return taken


def _one_row(tokens: Sequence[int]) -> Sequence[int]:
    if (ids := np.asarray(tokens)).ndim != 1 or (ids.size and ids.dtype.kind not in "iuO"):
        raise UsageError("tokens are given as one row of ids, such as [464, 3139, 286]")
    return tokens


def _zeros(types: dict[str, TensorType]) -> dict[str, Array]:
    return {name: np.zeros(fixed(type.shape), type.dtype.numpy) for name, type in types.items()}
