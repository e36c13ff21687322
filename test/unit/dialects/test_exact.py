import numpy as np
import pytest

import irt


@pytest.mark.parametrize("dialect", ["stablehlo", "math"])
def test_log2_is_exact_at_the_powers_of_2(dialect):
    module = irt.loads(f"""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
        %y = {dialect}.log2 %x : tensor<?xf32>
        return %y : tensor<?xf32>
    }}""")
    assert f"{dialect}.log2" in str(irt.optimize(module, "cleanup"))
    exponents, others = np.arange(-120, 120, dtype=np.float32), np.float32([0, 0.3, 3, 8191, np.inf])
    (result,) = irt.run(module, {"arg0": np.concatenate([2**exponents, others])}, "numpy").values()
    np.testing.assert_array_equal(result[: len(exponents)], exponents)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(result[len(exponents) :], np.log2(others), rtol=3e-7)


@pytest.mark.parametrize("pipeline", ["cleanup", "convert{to=stablehlo}"])
def test_fma_gives_the_error_of_a_product(pipeline):
    module = irt.loads("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
        %y = linalg.map ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) (%a: f32, %unused: f32) {
            %square = arith.mulf %a, %a : f32
            %minus = arith.negf %square : f32
            %error = math.fma %a, %a, %minus : f32
            linalg.yield %error : f32
        }
        return %y : tensor<2xf32>
    }""")
    x = np.float32([0.1, 1.7])
    (result,) = irt.run(irt.optimize(module, pipeline), {"arg0": x}, "numpy").values()
    np.testing.assert_array_equal(result, np.float32(np.float64(x) ** 2 - x * x))


@pytest.mark.parametrize(("left", "result", "a", "b"), [("f16", "bf16", 1024, 1024), ("f32", "f16", 2**17, 2**-4)])
def test_a_product_of_mixed_floats_overflows_only_if_its_result_does(left, result, a, b):
    module = irt.loads(f"""func.func @main(%a: tensor<1x{left}>, %b: tensor<1xf16>) -> tensor<{result}> {{
        %y = stablehlo.dot_general %a, %b, contracting_dims = [0] x [0]
            : (tensor<1x{left}>, tensor<1xf16>) -> tensor<{result}>
        return %y : tensor<{result}>
    }}""")
    (product,) = irt.run(module, {"arg0": np.float32([a]), "arg1": np.float32([b])}, "numpy").values()
    assert float(product) == a * b
