"""Two small models that tests of several packages use."""

import numpy as np
import pytest
from coreai_conversion import needs_coreai

from irt import targets

BACKENDS = ["iree", "numpy", "xla", pytest.param("coreai", marks=needs_coreai)]
"""Those that run on any machine."""

TWO_FUNCTIONS = """
module attributes {irt.entry = "step"} {
  func.func @main(%x: tensor<2xf16>) -> tensor<2xf16> {
    %0 = "mil.relu"(%x) {params = ["x"]} : (tensor<2xf16>) -> tensor<2xf16>
    return %0 : tensor<2xf16>
  }
  func.func @step(%x: tensor<2xf16>, %cache: !mil.state<tensor<2xf16>>) -> tensor<2xf16> {
    %0 = "mil.read_state"(%cache) {params = ["input"]} : (!mil.state<tensor<2xf16>>) -> tensor<2xf16>
    %1 = "mil.sub"(%0, %x) {params = ["x", "y"]} : (tensor<2xf16>, tensor<2xf16>) -> tensor<2xf16>
    return %1 : tensor<2xf16>
  }
}"""

SCALE = """
func.func @main(%w: tensor<2xf32> loc("w"), %x: tensor<2xf32> loc("x")) -> tensor<2xf32> {
  %0 = stablehlo.multiply %w, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}"""

X = np.array([-1, 2], np.float32)


def listed_outputs(module, inputs, backend="numpy"):
    return [array.tolist() for array in targets.run(module, inputs, backend).values()]
