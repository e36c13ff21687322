"""What the built-in passes are written with, beside the vocabulary and the patterns. Any pass may use it."""

from irt.rewrite.calls import erase_unused_functions
from irt.rewrite.sizes import fix_sizes, insert_copy, replace_with_sizes, unify_sizes
from irt.toolkit.affine import Affine, absorbing
from irt.toolkit.attention import Attention, attention_of_matmuls, attentions_ending_in
from irt.toolkit.complex_numbers import is_complex, touches_complex
from irt.toolkit.compressed import (
    block_size,
    compressed_moves,
    expand_weight,
    is_compressed,
    reshape_weight,
    slice_weight,
    transpose_weight,
    weight_part,
)
from irt.toolkit.curves import Candidate, Curve, fuse_curves
from irt.toolkit.features import (
    DONATED_TO,
    Feature,
    called,
    find_features,
    inputs_of,
    outputs_of,
    set_outputs,
)
from irt.toolkit.images import BRIGHTEST, ColorLayout, Image, image_in
from irt.toolkit.indices import without_int16_detours
from irt.toolkit.inlining import inline_helpers, inline_where
from irt.toolkit.integers import compute_in_int32, emulate_bitcast, sign_bit, wrap_around
from irt.toolkit.interface import carrier, note_passed_as
from irt.toolkit.layouts import choose_layouts, transpose_of_unit_axes
from irt.toolkit.limbs import LimbArithmetic, Limbs
from irt.toolkit.magnitudes import Magnitudes, handovers, position_operands
from irt.toolkit.memory import in_own_memory
from irt.toolkit.moves import (
    align_across_reshape,
    align_with_result,
    align_with_source,
    is_move,
    merge_moves,
    replay,
    source_of,
)
from irt.toolkit.norms import (
    add_zero,
    build_norm,
    divides_by,
    mean,
    mean_square,
    norm_as_affine,
    over_root,
    scale_and_shift,
    standardised,
    summed_epsilons,
)
from irt.toolkit.positions import Ramp, ramp_of, shows_each_row_a_key, weighted_sum
from irt.toolkit.precision import computed_as, needless_widening
from irt.toolkit.repeats import merge_repeats
from irt.toolkit.scores import Scores, align_operand, read_scores
from irt.toolkit.strides import Numbering, broadcast_numbering, number_elements, numbering_after, runs_by_axis
from irt.toolkit.weights import fold_moves, fold_to_constant, is_fixed, is_own_weight, is_parameter, unshared_constants
from irt.toolkit.windows import conv_taps, is_channels_last, padded_input, summed_padding, taps
from irt.toolkit.zeros import tells_apart

__all__ = [
    "BRIGHTEST", "DONATED_TO", "Affine", "Attention", "Candidate", "ColorLayout", "Curve", "Feature", "Image",
    "LimbArithmetic", "Limbs", "Magnitudes", "Numbering", "Ramp", "Scores", "absorbing", "add_zero",
    "align_across_reshape", "align_operand", "align_with_result", "align_with_source", "attention_of_matmuls",
    "attentions_ending_in", "block_size", "broadcast_numbering", "build_norm", "called", "carrier", "choose_layouts",
    "compressed_moves", "compute_in_int32", "computed_as", "conv_taps", "divides_by", "emulate_bitcast",
    "erase_unused_functions", "expand_weight", "find_features", "fix_sizes", "fold_moves", "fold_to_constant",
    "fuse_curves", "handovers", "image_in", "in_own_memory", "inline_helpers", "inline_where", "inputs_of",
    "insert_copy", "is_channels_last", "is_complex", "is_compressed", "is_fixed", "is_move", "is_own_weight",
    "is_parameter", "mean", "mean_square", "merge_moves", "merge_repeats", "needless_widening", "norm_as_affine",
    "note_passed_as", "number_elements", "numbering_after", "outputs_of", "over_root", "padded_input",
    "position_operands", "ramp_of", "read_scores", "replace_with_sizes", "replay", "reshape_weight", "runs_by_axis",
    "scale_and_shift", "set_outputs", "shows_each_row_a_key", "sign_bit", "slice_weight", "source_of", "standardised",
    "summed_epsilons", "summed_padding", "taps", "tells_apart", "touches_complex", "transpose_of_unit_axes",
    "transpose_weight", "unify_sizes", "unshared_constants", "weight_part", "weighted_sum", "without_int16_detours",
    "wrap_around",
]  # fmt: skip
