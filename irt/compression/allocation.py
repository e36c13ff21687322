"""Choosing the bits of each layer, given what rounding it does to the model."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")

DISTORTION = {2: 0.1175, 3: 0.0345, 4: 0.0095, 6: 0.00064, 8: 0.000041}
"""The squared relative error of the best table of so many bits, for weights that are normally distributed."""


def allocate(damages: Sequence[float], sizes: Sequence[Mapping[int | None, int]], budget: int) -> list[int | None]:
    """The bits of each layer that do the least damage in `budget` bytes. None stands for leaving a layer alone.

    A layer's damage is its entry in `damages` times the `DISTORTION`. Its `sizes` are by its bits, the fewest first.
    """
    choices, levels = [list(own) for own in sizes], [0] * len(sizes)
    spare = budget - sum(own[bits[0]] for own, bits in zip(sizes, choices))
    offers: list[tuple[float, int, int]] = []

    def offer_next_level(layer: int) -> None:
        if levels[layer] + 1 < len(choices[layer]):
            now, then = choices[layer][levels[layer] : levels[layer] + 2]
            gain, price = (
                damages[layer] * (_distortion(now) - _distortion(then)),
                sizes[layer][then] - sizes[layer][now],
            )
            heapq.heappush(offers, (-gain / max(price, 1), layer, price))

    for layer in range(len(sizes)):
        offer_next_level(layer)
    while offers:
        _, layer, price = heapq.heappop(offers)
        if price <= spare:
            levels[layer], spare = levels[layer] + 1, spare - price
            offer_next_level(layer)
    return [own[level] for own, level in zip(choices, levels)]


def _distortion(bits: int | None) -> float:
    return DISTORTION[bits] if bits else 0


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
