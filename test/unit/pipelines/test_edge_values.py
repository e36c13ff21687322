"""Programs whose results hang on tiny, huge or signed-zero values. JAX is the judge."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax_programs import assert_like_jax

import irt

TAIL = np.float32([-9, -8, -6, -1])


def gelu(x):
    return jax.nn.gelu(x, approximate=False)


@pytest.mark.parametrize("pipeline", ["xla", "iree"])
@pytest.mark.parametrize("then", [lambda y: jnp.log(-y), lambda y: 1 / y.reshape(2, 2), jnp.sign, lambda y: y * 1e15])
def test_the_tail_of_gelu_is_kept_where_it_shows(then, pipeline):
    assert_like_jax(lambda x: then(gelu(x)), TAIL, pipeline=pipeline, tolerance=1e-4)


@pytest.mark.parametrize(
    "spelling",
    [lambda jitted, x: jax.export.export(jitted)(x).mlir_module(), lambda jitted, x: jitted.lower(x).as_text()],
)
def test_the_exact_gelu_of_this_jax_is_one_op(spelling):
    x = np.linspace(-8, 8, 33, dtype=np.float32)
    module = irt.optimize(irt.loads(spelling(jax.jit(gelu), x)), "coreml")
    assert {op.name for op in module.ops()} - {"mil.cast", "mil.const", "func.return"} == {"mil.gelu"}
    np.testing.assert_allclose(*irt.run(module, {"arg0": x}, "numpy").values(), gelu(x), atol=4e-3)


@pytest.mark.parametrize("then", [lambda zero: jnp.arctan2(zero, -1), lambda zero: 1 / zero, jnp.signbit, lax.rsqrt])
def test_the_sign_of_a_zero_is_kept_where_it_shows(then):
    def program(x):
        return then(x * 0 + 0)

    module = irt.optimize(irt.loads(jax.jit(program).lower(TAIL).as_text()), "xla")
    np.testing.assert_allclose(*irt.run(module, {"arg0": TAIL}, "numpy").values(), program(jnp.array(TAIL)))


@pytest.mark.parametrize(("weight", "scale", "size"), [(100, 1000, 1e-3), (1e-4, 2e-3, 3e4)])
def test_a_scale_that_fp16_weights_cannot_take_stays_outside(weight, scale, size):
    def program(x):
        convolved = lax.conv(x, np.full((2, 2, 1), weight, np.float16), (1,), "VALID")
        return convolved * scale, x @ np.full((3, 3), weight, np.float16) * scale

    x = np.full((1, 2, 3), size, np.float16)
    module = irt.optimize(irt.loads(jax.jit(program).lower(x).as_text()), "xla,fuse")
    for got, wanted in zip(irt.run(module, {"arg0": x}, "numpy").values(), program(jnp.array(x)), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=3e-3)


NEWER_OPS = """func.func @main(%a: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %half = stablehlo.constant dense<0.5> : tensor<3xf32>
  %step = stablehlo.fma %a, %a, %half : tensor<3xf32>
  %square = stablehlo.multiply %a, %a : tensor<3xf32>
  %negated = stablehlo.negate %square : tensor<3xf32>
  %error = stablehlo.fma %a, %a, %negated : tensor<3xf32>
  return %step, %error : tensor<3xf32>, tensor<3xf32>
}"""


@pytest.mark.parametrize("pipeline", ["cleanup", "convert{to=linalg}"])
def test_fma_rounds_once_where_that_matters(pipeline):
    a = np.float32([1.1, -3.3, 7.7])
    step, error = irt.run(irt.optimize(irt.loads(NEWER_OPS), pipeline), {"arg0": a}, "numpy").values()
    np.testing.assert_allclose(step, a * a + 0.5, rtol=1e-6)
    assert error.all() and error.tolist() == (a.astype(float) ** 2 - a * a).tolist()


@pytest.mark.parametrize("function", [jnp.exp2, jnp.log2, lambda x: jax.scipy.special.erfinv(x / 9)])
def test_the_ops_that_this_jax_lowers_to_reach_core_ml(function):
    module = irt.optimize(irt.loads(jax.jit(function).lower(TAIL[1:] * -1).as_text()), "coreml{precision=keep}")
    np.testing.assert_allclose(*irt.run(module, {"arg0": -TAIL[1:]}, "numpy").values(), function(-TAIL[1:]), 1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32])
def test_the_high_half_of_a_product(dtype):
    x, type = np.int64([-1, -(2**31) + 77, 123_456_789]).astype(dtype), f"tensor<3x{irt.ir.DType.of(dtype)}>"
    module = irt.loads(f"""func.func @main(%x: {type}, %y: {type}) -> {type} {{
      %high = "chlo.mulhi"(%x, %y) : ({type}, {type}) -> {type}
      return %high : {type}
    }}""")
    (got,) = irt.run(module, {"arg0": x, "arg1": x[::-1]}, "numpy").values()
    assert got.tolist() == [a * b >> 8 * x.itemsize for a, b in zip(x.tolist(), x[::-1].tolist())]
