"""Choosing the bits of each layer so that the model fits a size, given what rounding each does to it."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence

from irt.compression.layers import Layer
from irt.compression.palettes import DISTORTION
from irt.compression.recipe import Recipe, has_groups
from irt.errors import UsageError
from irt.rewrite.driver import Context
from irt.rewrite.report import Census
from irt.tables import quantity

_BYTES_FOR_EACH_OP = 600
"""What an op and its parameters take in a file, generously."""
_OPS_FOR_EACH_USE = 4
"""Compression may add so many beside a product."""
_BYTES_FOR_EACH_SCALE = 4


class Budget:
    """The bytes of `recipe.size` that are left for `layers`. A size that is too small is refused at once."""

    def __init__(self, context: Context, recipe: Recipe, layers: Sequence[Layer]) -> None:
        assert recipe.size is not None
        choices = [bits for bits in DISTORTION if bits != 3 or has_groups(context)]
        self._sizes = {layer: _sizes(layer, recipe, choices) for layer in layers}
        others = _bytes_beside(layers, context)
        least = others + sum(min(sizes.values()) for sizes in self._sizes.values())
        if least > recipe.size:
            why = "at 2 bits the model still takes" if layers else "no weight can be compressed, and the model takes"
            raise UsageError(f"size is {quantity(recipe.size, 'B')}, but {why} {quantity(least, 'B')}")
        self._bytes = recipe.size - others

    def spend(self, damages: Mapping[Layer, float]) -> dict[Layer, int]:
        """The bits of the layers that are to be compressed. Only those that have `damages` can be."""
        others = sum(layer.weight.type.nbytes for layer in self._sizes if layer not in damages)
        bits = allocate([*damages.values()], [self._sizes[layer] for layer in damages], self._bytes - others)
        return {layer: own for layer, own in zip(damages, bits) if own}


def raised(
    bits: Mapping[Layer, int], damages: Mapping[Layer, float], recipe: Recipe, growth: float
) -> dict[Layer, int]:
    """More `bits` for the layers that gain most from them, within a `growth` of all by that share of their bytes."""
    sizes: list[dict[int | None, int]] = [
        {more: recipe.bytes_of(layer, more) for more in (own, 6, 8) if more >= own} for layer, own in bits.items()
    ]
    budget = int((1 + growth) * sum(recipe.bytes_of(layer, own) for layer, own in bits.items()))
    chosen = allocate([damages.get(layer, 0) for layer in bits], sizes, budget)
    return {layer: more for (layer, own), more in zip(bits.items(), chosen) if more and more > own}


def _sizes(layer: Layer, recipe: Recipe, choices: Sequence[int]) -> dict[int | None, int]:
    """The bytes for each choice of bits that is smaller than all with more, the fewest bits first."""
    sizes = [*((bits, recipe.bytes_of(layer, bits)) for bits in choices), (None, layer.weight.type.nbytes)]
    return {bits: size for at, (bits, size) in enumerate(sizes) if all(size <= more for _, more in sizes[at:])}


def _bytes_beside(layers: Sequence[Layer], context: Context) -> int:
    """What the other weights and the graph will take."""
    weights = Census.of(context.module).weight_bytes - sum(layer.weight.type.nbytes for layer in layers)
    ops = sum(op.name != "constant" for op in context.module.ops())
    ops += _OPS_FOR_EACH_USE * sum(len(layer.uses) for layer in layers)
    return weights + _BYTES_FOR_EACH_OP * ops + _BYTES_FOR_EACH_SCALE * sum(layer.columns for layer in layers)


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
            gain = damages[layer] * (_distortion(now) - _distortion(then))
            price = sizes[layer][then] - sizes[layer][now]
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
