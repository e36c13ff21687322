"""Sizes, shapes and permutations: pure functions that know nothing of graphs."""

from irt.shapes import dims
from irt.shapes.assignment import Assignment
from irt.shapes.axes import (
    Ints,
    Shape,
    all_fixed,
    broadcast_shapes,
    common_shape,
    even_cuts,
    extra_ones,
    fixed,
    inverse_permutation,
    is_swap,
    long_axes,
    may_match,
    moves_elements,
    normal_axes,
    normal_axis,
    padded_to,
    permuted,
    reshape_groups,
    window_count,
    with_size,
    without_axes,
    without_ones,
)
from irt.shapes.dims import (
    Dim,
    SymDim,
    Variable,
    at_most,
    bounds_of,
    estimate,
    exact_quotient,
    may_equal,
    ordered_variables,
    symbolic,
    variables_of,
)

__all__ = [
    "Assignment", "Dim", "Ints", "Shape", "SymDim", "Variable", "all_fixed", "at_most", "bounds_of", "broadcast_shapes",
    "common_shape", "dims", "estimate", "even_cuts", "exact_quotient", "extra_ones", "fixed", "inverse_permutation",
    "is_swap", "long_axes", "may_equal", "may_match", "moves_elements", "normal_axes", "normal_axis",
    "ordered_variables", "padded_to", "permuted", "reshape_groups", "symbolic", "variables_of", "window_count",
    "with_size", "without_axes", "without_ones",
]  # fmt: skip
