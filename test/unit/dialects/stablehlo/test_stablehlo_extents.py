"""Sizes that are computed by the shape, tensor and arith dialects."""

import numpy as np
import pytest

import irt

ROWS = "tensor<?x4xf32>"
BROADCAST = f"""func.func @main(%a: {ROWS}, %b: {ROWS}) -> {ROWS} {{
  %of_a = shape.shape_of %a : {ROWS} -> tensor<2xindex>
  %of_b = shape.shape_of %b : {ROWS} -> tensor<2xindex>
  %witness = shape.cstr_broadcastable %of_a, %of_b : tensor<2xindex>, tensor<2xindex>
  %result = shape.assuming %witness -> {ROWS} {{
    %row = shape.const_shape [1, 4] : tensor<2xindex>
    %both = shape.broadcast %of_a, %of_b, %row : tensor<2xindex>, tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
    %x = stablehlo.dynamic_broadcast_in_dim %a, %both, dims = [0, 1] : ({ROWS}, tensor<2xindex>) -> {ROWS}
    %y = stablehlo.dynamic_broadcast_in_dim %b, %both, dims = [0, 1] : ({ROWS}, tensor<2xindex>) -> {ROWS}
    %product = stablehlo.multiply %x, %y : {ROWS}
    shape.assuming_yield %product : {ROWS}
  }}
  return %result : {ROWS}
}}"""

FLATTENED = f"""func.func @main(%a: {ROWS}, %b: {ROWS}) -> (tensor<?xf32>, tensor<?x2xf32>) {{
  %of_a = shape.shape_of %a : {ROWS} -> tensor<2xindex>
  %count = shape.num_elements %of_a : tensor<2xindex> -> index
  %flat = tensor.from_elements %count : tensor<1xindex>
  %x = stablehlo.dynamic_reshape %a, %flat : ({ROWS}, tensor<1xindex>) -> tensor<?xf32>
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %rows = tensor.dim %b, %zero : {ROWS}
  %doubled = arith.muli %rows, %two : index
  %pairs = tensor.from_elements %doubled, %two : tensor<2xindex>
  %y = stablehlo.dynamic_reshape %b, %pairs : ({ROWS}, tensor<2xindex>) -> tensor<?x2xf32>
  return %x, %y : tensor<?xf32>, tensor<?x2xf32>
}}"""

ROUTES = [("", "numpy"), ("", "xla"), ("xla", "xla"), ("iree", "iree"), ("coreml{precision=keep}", "numpy")]


@pytest.mark.parametrize(("pipeline", "backend"), ROUTES)
@pytest.mark.parametrize(
    ("text", "expected"),
    [(BROADCAST, lambda a, b: [a * b]), (FLATTENED, lambda a, b: [a.ravel(), b.reshape(-1, 2)])],
    ids=["broadcast", "flattened"],
)
def test_computed_sizes(text, expected, pipeline, backend):
    a, b = np.arange(12, dtype=np.float32).reshape(3, 4), np.float32([[1, -2, 3, 5]])
    module = irt.loads(str(irt.optimize(irt.loads(text), pipeline)))
    for got, wanted in zip(irt.run(module, {"arg0": a, "arg1": b}, backend).values(), expected(a, b), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
