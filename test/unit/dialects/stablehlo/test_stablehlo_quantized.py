"""Quantised types, against the formulas of StableHLO's specification."""

import numpy as np
import pytest

import irt

ROUTES = [
    *((zero_point, pipeline, "numpy") for zero_point in (3, -4) for pipeline in ("", "coreml{precision=keep}")),
    (3, "", "xla"),
    (-4, "xla", "xla"),
    (-4, "cleanup", "iree"),
    (3, "iree", "iree"),
]
RNG = np.random.default_rng(0)
WEIGHT = RNG.integers(-127, 128, (64, 48))
SCALES = 2.0 ** -RNG.integers(6, 9, 48)
X = np.float32(RNG.integers(-300, 300, (2, 64)) / 8)  # With ties, and values beyond the range.


def quantized(x, scale, zero_point=0, low=-128, high=127):
    return (np.rint(np.clip(x / scale + zero_point, low, high)) - zero_point) * scale


def layer(zero_point):
    x = f"tensor<2x64x!quant.uniform<i8:f32, 0.25:{zero_point}>>"
    scales = ",".join(map(str, SCALES))
    stored, w = (f"tensor<{shape}x!quant.uniform<i8<-127:127>:f32:{axis}, {{{scales}}}>>"
                 for shape, axis in (("48x64", 0), ("64x48", 1)))  # fmt: skip
    y, flat = (f"tensor<{shape}x!quant.uniform<u8<0:200>:f32, 4.0:100>>" for shape in ("2x48", "96"))
    return f"""func.func @main(%x: tensor<2x64xf32>) -> tensor<96xf32> {{
      %stored = "stablehlo.constant"() {{value = dense<{WEIGHT.T.tolist()}> : tensor<48x64xi8>}} : () -> {stored}
      %w = stablehlo.transpose %stored, dims = [1, 0] : ({stored}) -> {w}
      %q = stablehlo.uniform_quantize %x : (tensor<2x64xf32>) -> {x}
      %y = stablehlo.dot_general %q, %w, contracting_dims = [1] x [0] : ({x}, {w}) -> {y}
      %flat = stablehlo.reshape %y : ({y}) -> {flat}
      %sum = stablehlo.add %flat, %flat : {flat}
      %result = stablehlo.uniform_dequantize %sum : ({flat}) -> tensor<96xf32>
      return %result : tensor<96xf32>
    }}"""


@pytest.mark.parametrize(("zero_point", "pipeline", "backend"), ROUTES)
def test_a_quantised_layer(zero_point, pipeline, backend):
    product = quantized(quantized(X, 0.25, zero_point) @ (WEIGHT * SCALES), 4, 100, 0, 200)
    module = irt.optimize(irt.loads(layer(zero_point)), pipeline)
    (result,) = irt.run(module, {"arg0": X}, backend).values()
    np.testing.assert_array_equal(result, quantized(2 * product, 4, 100, 0, 200).ravel())


FLOATS = np.float32(WEIGHT * SCALES * 1.1)
ROUNDED = f"tensor<64x48x!quant.uniform<i8<-127:127>:f32:1, {{{','.join(map(str, SCALES))}}}>>"
OF_FLOATS = f"""func.func @main(%x: tensor<?x64xf32>) -> tensor<?x48xf32> {{
  %floats = stablehlo.constant dense<"0x{FLOATS.tobytes().hex()}"> : tensor<64x48xf32>
  %w = stablehlo.uniform_quantize %floats : (tensor<64x48xf32>) -> {ROUNDED}
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<?x64xf32>, {ROUNDED}) -> tensor<?x48xf32>
  return %y : tensor<?x48xf32>
}}"""


def test_a_weight_that_is_quantised_in_the_graph():
    (result,) = irt.run(irt.optimize(irt.loads(OF_FLOATS), "coreml{precision=keep}"), {"arg0": X}).values()
    np.testing.assert_allclose(result, X @ quantized(FLOATS, SCALES, 0, -127), rtol=1e-6)


@pytest.mark.parametrize("pipeline", ["coreml", "ane-friendly", "xla", "iree"])
@pytest.mark.parametrize("text", [layer(0), OF_FLOATS], ids=["stored", "of floats"])
def test_weights_stay_integers(text, pipeline):
    module = irt.optimize(irt.loads(text), pipeline)
    weights = [item for op in module.body.walk() for item in op.attrs.values() if isinstance(item, irt.ir.Weight)]
    assert [each.type.dtype.name for each in weights if each.type.size >= WEIGHT.size] == ["i8"]


def test_the_types_stay_while_the_dialect_does(tmp_path):
    irt.formats.save(irt.optimize(irt.loads(layer(3)), "cleanup"), tmp_path / "layer.mlirbc")
    assert "!quant.uniform<i8:f32, 2.500000e-01:3>" in str(irt.load(tmp_path / "layer.mlirbc"))


def test_a_quantised_input_is_passed_as_its_integers():
    type = "tensor<3x!quant.uniform<i8:f32, 0.5:-1>>"
    module = irt.loads(f"""func.func @main(%x: {type}) -> {type} {{
      %y = stablehlo.abs %x : {type}
      return %y : {type}
    }}""")
    (result,) = irt.run(irt.optimize(module, "coreml{precision=keep}"), {"arg0": np.int32([-5, -1, 7])}).values()
    assert result.tolist() == [3, -1, 7]
