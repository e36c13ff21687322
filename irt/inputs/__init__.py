"""A model's inputs: matching arrays to them, fixing them before any pass runs, and making some up."""

from irt.inputs.given import Sample, assign_samples, read_samples
from irt.inputs.matching import Arrays, find_inputs, held_tensor, match_inputs, named_weights
from irt.inputs.shapes import RangeDim, Shapes, fix_shapes, state_flexibility
from irt.inputs.specialising import require_known_weights, specialise, with_shapes_of, with_tensor_interface

__all__ = [
    "Arrays", "RangeDim", "Sample", "Shapes", "assign_samples", "find_inputs", "fix_shapes", "held_tensor",
    "match_inputs", "named_weights", "read_samples", "require_known_weights", "specialise", "state_flexibility",
    "with_shapes_of", "with_tensor_interface",
]  # fmt: skip
