"""Learning which symbolic sizes of a function are equal."""

import numpy as np
import pytest

import irt
from irt.dialects import view

BRANCH = """{{
    %i = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
    %y = stablehlo.{} %i : tensor<?xf32>
    %r = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<?xf32>, tensor<f32>) -> tensor<f32>
    stablehlo.return %r : tensor<f32>
  }}"""
SIZED_IN_BRANCHES = f"""func.func @main(%first: tensor<i1>, %n: tensor<i32>) -> tensor<f32> {{
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %0 = "stablehlo.if"(%first) ({BRANCH.format("abs")}, {BRANCH.format("negate")}) : (tensor<i1>) -> tensor<f32>
  return %0 : tensor<f32>
}}"""


@pytest.mark.parametrize(("first", "total"), [(True, 6), (False, -6)])
def test_a_size_that_one_branch_names_is_unknown_to_the_other(first, total):
    view(module := irt.loads(SIZED_IN_BRANCHES))
    assert irt.run(module, {"arg0": np.bool_(first), "arg1": np.int32(4)}, "numpy") == {"output0": total}
