"""Compressing weights to a few bits, with as little harm to the model's outputs as its samples let one find."""

from irt.compression.compressor import compress
from irt.compression.recipe import Recipe
from irt.compression.record import CompressedLayer, compressed_layers

__all__ = ["CompressedLayer", "Recipe", "compress", "compressed_layers"]
