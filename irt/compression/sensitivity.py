"""What rounding some layers does to a model's outputs, measured by running it."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from irt.analysis.loss import Loss, gives_logits, loss_of
from irt.compression.calibration import Calibration
from irt.compression.layers import Bundle, Layer
from irt.compression.palettes import DISTORTION
from irt.compression.runs import Call, Model, StandIns, judged, seconds_at, sizes_for
from irt.ir import Array

T = TypeVar("T")

_MOST_PROBES = 96
_MOST_TRIES = 24
_PROBE_SECONDS = 0.3
"""A probe takes as many held-out samples as run in about this time, and at least one."""
_AMPLIFIED = 2
"""A layer is sensitive if it moves the outputs by this many times the error that its bits usually leave."""
_HARMLESS = 0.05


def losses(
    model: Model, calls: Sequence[Call], references: Sequence[list[Array]], stand_ins: StandIns | None = None
) -> dict[str, Loss]:
    """For each output, by name, how far `model` is from the `references` on `calls`."""
    found = defaultdict[str, Loss](Loss)
    several = len({call.function for call in calls}) > 1
    for call, expected, outputs in zip(calls, references, model.outputs(calls, stand_ins), strict=True):
        function = model.function(call.function)
        for name, x, right, array in zip(function.output_names, function.outputs, expected, outputs):
            found[f"{call.function}:" * several + name] += loss_of(array, right, gives_logits(x))
    return found


class Probes:
    """Runs on held-out inputs, in each of which only some layers are as `calibration` has rounded them."""

    def __init__(
        self, model: Model, calls: Sequence[Call], calibration: Calibration, progress: Callable[[str], None]
    ) -> None:
        calls = judged(calls)
        function = model.function(calls[0].function)
        self.seconds = seconds_at(function, sizes_for(function, dict(zip(function.input_names, calls[0].inputs))))
        """About how long one call takes."""
        count = max(int(_PROBE_SECONDS / self.seconds), sum(call.name == calls[0].name for call in calls))
        self._calls, self._references = calls[:count], calibration.references[:count]
        self._model, self._results, self._progress = model, calibration.results, progress

    def _losses(self, layers: Iterable[Layer]) -> Iterable[Loss]:
        """With only `layers` rounded."""
        stand_ins = {x.op: functools.partial(self._rounded, each) for each in layers for x in each.constants if x.op}
        return losses(self._model, self._calls, self._references, stand_ins).values()

    def _rounded(self, layer: Layer) -> Array:
        return layer.as_stored(self._results[layer].compressed.values())

    def sensitive(self, bits: int) -> list[Layer]:
        """The layers whose errors the model amplifies, as a logarithm does those of a spectrum."""
        self._progress("looking for sensitive layers")
        does_harm = functools.partial(self._is_amplified, bits=bits, factor=_AMPLIFIED)
        return list(culprits(list(self._results), does_harm, _MOST_TRIES))

    def add_up(self, layers: Sequence[Layer], bits: int) -> bool:
        """Whether the errors of `layers` together leave the outputs worse than `bits` leave a weight."""
        return self._is_amplified(layers, bits, factor=1)

    def _is_amplified(self, layers: Sequence[Layer], bits: int, factor: float) -> bool:
        allowed = max(factor * math.sqrt(DISTORTION[bits]), _HARMLESS)
        return any(loss.of_variation > allowed for loss in self._losses(layers))

    @property
    def are_quick(self) -> bool:
        return self.seconds <= _PROBE_SECONDS

    def damages(self, bundles: Sequence[Bundle]) -> dict[Layer, float]:
        """For each layer, what it adds to the model's loss, over the `DISTORTION` of its bits."""
        found, sets = {}, list(self._probed_together(bundles))
        for number, layers in enumerate(sets, 1):
            self._progress(f"measuring sensitivity, {number} of {len(sets)}")
            damage = sum(loss.damage for loss in self._losses(layers))
            shares = [self._results[layer].error ** 2 + 1e-12 for layer in layers]
            for layer, share in zip(layers, shares):
                found[layer] = damage * share / sum(shares) / DISTORTION[self._results[layer].compressed.encoding.bits]
        return found

    def _probed_together(self, bundles: Sequence[Bundle]) -> Iterator[list[Layer]]:
        """In a deep model, neighbours that play the same part share a run, so that the runs stay few."""
        by_part = defaultdict[Hashable, list[Layer]](list)
        for bundle in bundles:
            for number, layer in enumerate(bundle.layers):
                if layer in self._results:
                    by_part[layer.weight.shape, number, len(bundle.layers)].append(layer)
        step = math.ceil(len(self._results) / _MOST_PROBES)
        for layers in by_part.values():
            yield from (layers[start : start + step] for start in range(0, len(layers), step))


def culprits(suspects: Sequence[T], does_harm: Callable[[Sequence[T]], bool], most_tries: int) -> Iterator[T]:
    """Those of `suspects` that do harm by themselves, found by halving each set that does."""
    pending = [suspects]
    for _ in range(most_tries):
        if not pending:
            return
        if (some := pending.pop()) and does_harm(some):
            if len(some) == 1:
                yield some[0]
            else:
                pending += [some[len(some) // 2 :], some[: len(some) // 2]]
