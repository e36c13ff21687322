"""Flax's norms on symbolic sizes."""

import jax
import numpy as np
import pytest
from small_models import listed_outputs

import irt


@pytest.mark.parametrize("centred", [True, False])
def test_norms_fuse_with_a_flexible_batch_and_length(centred):
    def norm(x):
        """As Flax spells it."""
        mean = x.mean(-1) if centred else jax.numpy.zeros(x.shape[:-1])
        variance = (x * x).mean(-1) - mean * mean if centred else (x * x).mean(-1)
        return (x - mean[..., None]) * jax.lax.rsqrt(variance[..., None] + 1e-6)

    exported = jax.export.export(jax.jit(norm))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, n, 8"), np.float32))
    x = np.random.default_rng(0).standard_normal((2, 3, 8), np.float32)
    fused = irt.optimize(irt.loads(exported.mlir_module_serialized), "coreml")
    assert "mil.layer_norm" in str(fused)
    np.testing.assert_allclose(listed_outputs(fused, {"arg0": x})[0], norm(x), atol=1e-2)
