"""Choosing the bits of each layer, given what rounding it does to the model."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")

DISTORTION = {2: 0.1175, 3: 0.0345, 4: 0.0095, 6: 0.00064, 8: 0.000041}
"""The squared relative error of the best table of so many bits, for weights that are normally distributed."""


def allocate(damages: Sequence[float], sizes: Sequence[Mapping[int | None, int]], budget: int) -> list[int | None]:
    """The bits of each layer that do the least damage in `budget` bytes. None stands for leaving a layer alone.

    A layer's damage is its entry in `damages` times the `DISTORTION`. Its `sizes` are by its bits, the fewest first.
    """
    chosen = [next(iter(own)) for own in sizes]
    spare = budget - sum(own[bits] for own, bits in zip(sizes, chosen))

    def offer(layer: int) -> None:
        now, own = chosen[layer], sizes[layer]
        for bits in itertools.islice(itertools.dropwhile(lambda each: each != now, own), 1, 2):
            gain = damages[layer] * (DISTORTION[now or 0] - DISTORTION.get(bits or 0, 0))
            heapq.heappush(offers, (-gain / max(own[bits] - own[now], 1), layer, bits or 0))

    offers: list[tuple[float, int, int]] = []
    for layer in range(len(sizes)):
        offer(layer)
    while offers:
        _, layer, bits = heapq.heappop(offers)
        if (price := sizes[layer][bits or None] - sizes[layer][chosen[layer]]) <= spare:
            chosen[layer], spare = bits or None, spare - price
            offer(layer)
    return chosen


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
