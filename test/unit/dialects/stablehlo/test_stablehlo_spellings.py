"""Spellings that JAX does not write, and near misses that must stay as they are."""

import re

import numpy as np
import pytest
from stablehlo_support import assert_same, op_counts, rebuilt, run

from irt import dialects, formats

X = np.float32([[1, 5, 5], [-0.0, 0, -2]])
TYPES = {"M": "2x3xf32", "V": "3xf32", "R": "2xf32", "S": "f32", "I": "2x3xi32", "K": "2xi32", "N": "i32", "B": "i1"}


def module_of(body, result, functions=""):
    """`body` reads %x and gives %y. `$M` and the like are types."""
    text = f"func.func @main(%x: $M) -> {result} {{ {body}\n return %y : {result} }} {functions}"
    for letter, type in TYPES.items():
        text = text.replace(f"${letter}", f"tensor<{type}>")
    return formats.loads(re.sub(r"\bhlo\.", "stablehlo.", text))


def viewed(module):
    module = module.copy()
    dialects.view(module)
    return {op.name for op in module.ops() if not op.is_dead} - {"func.return", "constant", "reshape"}


def torch_argmax(on_tie):
    return f"""%i = hlo.iota dim = 1 : $I
    %low = hlo.constant dense<0xFF800000> : $S
    %zero = hlo.constant dense<0> : $N
    %v, %y = "hlo.reduce"(%x, %i, %low, %zero) ({{ ^bb0(%a: $S, %p: $N, %b: $S, %q: $N):
        %ge = hlo.compare GE, %a, %b : ($S, $S) -> $B
        %eq = hlo.compare EQ, %a, %b : ($S, $S) -> $B
        %value = hlo.select %ge, %a, %b : $B, $S
        %tie = hlo.{on_tie} %p, %q : $N
        %plain = hlo.select %ge, %p, %q : $B, $N
        %at = hlo.select %eq, %tie, %plain : $B, $N
        hlo.return %value, %at : $S, $N
    }}) {{dimensions = array<i64: 1>}} : ($M, $I, $S, $N) -> ($R, $K)"""


TORCH_GATHER = """%rows = hlo.iota dim = 0 : tensor<2x3x1xi32>
    %flat = hlo.convert %x : ($M) -> $I
    %columns = hlo.reshape %flat : ($I) -> tensor<2x3x1xi32>
    %both = hlo.concatenate %rows, %columns, dim = 2 : (tensor<2x3x1xi32>, tensor<2x3x1xi32>) -> tensor<2x3x2xi32>
    %y = "hlo.gather"(%x, %both) {slice_sizes = array<i64: 1, 1>, dimension_numbers = #hlo.gather<
        collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 2>}
        : ($M, tensor<2x3x2xi32>) -> $M"""
STATISTICS = "%s = hlo.constant dense<[1.0, 2.0, 3.0]> : $V\n"
NORM = "{epsilon = 1.0e-3 : f32, feature_index = 1}"

CASES = {
    "torch argmax": (torch_argmax("minimum"), "$K", {"argmax"}),
    "last of equal maxima": (torch_argmax("maximum"), "$K", {"stablehlo.reduce", "arange", "broadcast_to"}),
    "torch gather": (TORCH_GATHER, "$M", {"cast", "gather_along_axis"}),
    "erf call": (
        "%y = hlo.custom_call @mhlo.erf(%x) {mhlo.attributes = {}, mhlo.version = 1} : ($M) -> $M",
        "$M",
        {"erf"},
    ),
    "top-k call": (
        """%y, %at = hlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 1, largest = true}, mhlo.version = 1}
            : ($M) -> (tensor<2x1xf32>, tensor<2x1xi32>)""",
        "tensor<2x1xf32>",
        {"top_k"},
    ),
    "implicit broadcast": (
        """%r = hlo.constant dense<[1.0, 2.0, 4.0]> : $V
        %y = chlo.broadcast_subtract %x, %r {broadcast_dimensions = array<i64: 1>} : ($M, $V) -> $M""",
        "$M",
        {"subtract"},
    ),
    "total order": (
        """%n = hlo.negate %x : $M
        %y = hlo.compare LT, %x, %n, TOTALORDER : ($M, $M) -> tensor<2x3xi1>""",
        "tensor<2x3xi1>",
        {"negative", "stablehlo.compare"},
    ),
    "start that is not neutral": (
        """%two = hlo.constant dense<2.0> : $S
        %y = hlo.reduce(%x init: %two) applies hlo.maximum across dimensions = [1] : ($M, $S) -> $R""",
        "$R",
        {"stablehlo.reduce"},
    ),
    "sharding": ('%y = hlo.abs %x {mhlo.sharding = "{replicated}"} : $M', "$M", {"stablehlo.abs"}),
    "tuple": (
        """%t = hlo.tuple %x, %x : tuple<$M, $M>
        %y = hlo.get_tuple_element %t[1] : (tuple<$M, $M>) -> $M""",
        "$M",
        {"stablehlo.tuple", "stablehlo.get_tuple_element"},
    ),
    "map": (
        """%y = "hlo.map"(%x) ({ ^bb0(%a: $S): %b = hlo.multiply %a, %a : $S  hlo.return %b : $S })
            {dimensions = array<i64: 0, 1>} : ($M) -> $M""",
        "$M",
        {"stablehlo.map"},
    ),
    "batch norm": (
        f"""{STATISTICS} %n, %mean, %var = "hlo.batch_norm_training"(%x, %s, %s) {NORM} : ($M, $V, $V) -> ($M, $V, $V)
        %g, %a, %b = "hlo.batch_norm_grad"(%x, %s, %mean, %var, %n) {NORM} : ($M, $V, $V, $V, $M) -> ($M, $V, $V)
        %y = "hlo.batch_norm_inference"(%g, %a, %b, %mean, %s) {NORM} : ($M, $V, $V, $V, $V) -> $M""",
        "$M",
        {f"stablehlo.batch_norm_{kind}" for kind in ("training", "grad", "inference")},
    ),
    "reversed convolution": (
        """%k = hlo.constant dense<[[[1.0, 2.0]]]> : tensor<1x1x2xf32>
        %r = hlo.reshape %x : ($M) -> tensor<2x1x3xf32>
        %y = hlo.convolution(%r, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[0, b, f], window = {reverse = [true]}
            {batch_group_count = 1, feature_group_count = 1}
            : (tensor<2x1x3xf32>, tensor<1x1x2xf32>) -> tensor<2x2x1xf32>""",
        "tensor<2x2x1xf32>",
        {"stablehlo.convolution"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_what_is_viewed_and_what_it_computes(name):
    body, result, names = CASES[name]
    module = module_of(body, result)
    assert viewed(module) == names
    assert_same(run(module, [X], "numpy"), run(module, [X], "xla"))


@pytest.mark.parametrize("name", ["vendor.double", "irt.unheard_of", "irt.softmax"])
def test_any_other_composite_stays_and_expands_to_its_decomposition(name):
    double = "func.func private @double(%x: $M) -> $M { %y = hlo.add %x, %x : $M  return %y : $M }"
    module = module_of(f'%y = hlo.composite "{name}" %x {{decomposition = @double}} : ($M) -> $M', "$M", double)
    assert op_counts(rebuilt(module)) == op_counts(module)
    assert_same(run(module, [X], "numpy"), [X * 2])


def test_only_ops_without_effects_are_erased_when_unused():
    module = module_of(
        """%a = hlo.custom_call @pure(%x) : ($M) -> $M
        %b = hlo.custom_call @log(%x) {has_side_effect = true} : ($M) -> $M
        %y = hlo.custom_call @Sharding(%x) {mhlo.sharding = "{replicated}"} : ($M) -> $M""",
        "$M",
    )
    assert [op.attrs.get("call_target_name") for op in rebuilt(module).ops()] == ["log", "Sharding", None]
