"""What a user asks of compression, and the encoding that follows for each layer."""

from __future__ import annotations

import math
from dataclasses import dataclass

from irt.compression.folding import takes_scales
from irt.compression.layers import Bundle, Layer
from irt.compression.matrices import Encoding
from irt.dialects.mil import form
from irt.errors import UsageError
from irt.rewrite.driver import Context
from irt.shapes import Ints, estimate

_FIRST_WITH_WEIGHTS, _FIRST_WITH_ACTIVATIONS, _FIRST_WITH_GROUPS = 16, 17, 18
"""iOS versions. The last also brought 3 bits, int4 and scales for each block."""
_MOST_INPUTS_FOR_EACH_WEIGHT = 2


@dataclass(frozen=True, kw_only=True)
class Recipe:
    palettes: bool
    """Whether layers get tables, and not integers with scales."""
    bits: int
    embedding_bits: int
    """16 leaves embeddings alone."""
    group: int = 0
    """How many output channels share a table; 0 for all."""
    block: int = 0
    """How many inputs share a scale; 0 for all."""
    scales: bool = True
    """Whether scales may be taken out of the weights, into the ops around them."""
    activations: bool = False
    size: int | None = None
    """The bytes that the model may take, which then decide the bits."""

    def bits_of(self, layer: Layer) -> int:
        return self.embedding_bits if layer.is_embedding else self.bits

    def encoding(self, layer: Layer, bits: int) -> Encoding:
        if not self.palettes or (layer.is_embedding and bits == 8):
            return Encoding(bits, block=_shortest_block(self.block, layer.input_shape))
        group = _shortest_block(self.group, layer.output_shape)
        return Encoding(bits, group, scales_rows=self.scales and layer.is_all_products and group > 1)

    def bytes_of(self, layer: Layer, bits: int) -> int:
        return self.encoding(layer, bits).bytes_for(layer.rows, layer.columns, layer.weight.type.dtype.bits // 8)

    def scales_inputs(self, bundle: Bundle) -> bool:
        """Whether each input channel gets a scale. That is worth an op only if it reads little beside the weights."""
        is_fine_enough = self.activations or self.block or (self.bits == 8 and not self.palettes)
        if is_fine_enough or not (self.scales and all(layer.is_all_products for layer in bundle.layers)):
            return False
        uses, weights = bundle.sites[0], sum(layer.weight.size for layer in bundle.layers)
        x = uses[0].input
        is_free = len(x.users) == len(uses) and takes_scales(x)
        return is_free or estimate(x.size) <= _MOST_INPUTS_FOR_EACH_WEIGHT * weights


def _shortest_block(wish: int, shape: Ints) -> int:
    """The shortest run of at least `wish` neighbouring elements that is a block of `shape`. All, for a wish of 0."""
    for axis in reversed(range(len(shape) if wish else 0)):
        inner = math.prod(shape[axis + 1 :])
        for count in range(math.ceil(wish / inner), shape[axis] + 1):
            if shape[axis] % count == 0:
                return count * inner
    return math.prod(shape)


def deployment_target(context: Context) -> int:
    """The iOS version that the module is for. Other targets have all that the newest has."""
    return context.settings.deployment_target or min(map(form.opset, context.module.functions))


def has_groups(context: Context) -> bool:
    return deployment_target(context) >= _FIRST_WITH_GROUPS


def require_support(recipe: Recipe, context: Context) -> None:
    bits = {recipe.bits, recipe.embedding_bits}
    needs = {
        "compressed weights": _FIRST_WITH_WEIGHTS,
        "int8 activations": _FIRST_WITH_ACTIVATIONS * recipe.activations,
        "tables of 3 bits": _FIRST_WITH_GROUPS * (3 in bits),
        "weights of int4": _FIRST_WITH_GROUPS * (4 in bits and not recipe.palettes),
        "scales for each block": _FIRST_WITH_GROUPS * bool(recipe.block),
    }
    what, needed = max(needs.items(), key=lambda need: need[1])
    if needed > (target := deployment_target(context)):
        raise UsageError(f"{what} need --deployment-target=ios{needed} or later, and the model is for iOS {target}")
