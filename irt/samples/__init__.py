"""Made-up inputs for a model."""

from irt.samples.arrays import generate_inputs, sample_inputs, takes_weights
from irt.samples.sizes import ever_longer_sizes, fits_in_memory, long_sizes, sample_sizes, size_groups, typical_sizes

__all__ = [
    "ever_longer_sizes", "fits_in_memory", "generate_inputs", "long_sizes", "sample_inputs", "sample_sizes",
    "size_groups", "takes_weights", "typical_sizes",
]  # fmt: skip
