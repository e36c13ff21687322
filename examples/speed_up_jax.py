"""Give a JAX function the speed of the `xla` pipeline: irt.jit in the place of jax.jit."""

import timeit

import jax
import numpy as np

import irt

rng = np.random.default_rng(0)
depthwise, pointwise = rng.standard_normal((3, 3, 1, 96), np.float32), rng.standard_normal((96, 24), np.float32)


def separable_block(image):
    layout = ("NHWC", "HWIO", "NHWC")
    x = jax.lax.conv_general_dilated(image, depthwise, (1, 1), "SAME", dimension_numbers=layout, feature_group_count=96)
    return jax.nn.relu(x) @ pointwise


image = jax.device_put(rng.standard_normal((1, 56, 56, 96), np.float32))
plain, fast = jax.jit(separable_block), irt.jit(separable_block)
np.testing.assert_allclose(fast(image), plain(image), atol=1e-3)

for name, function in (("jax.jit", plain), ("irt.jit", fast)):
    seconds = min(timeit.repeat(lambda function=function: function(image).block_until_ready(), number=1, repeat=10))
    print(f"{name}: {seconds * 1e3:.2f} ms")
