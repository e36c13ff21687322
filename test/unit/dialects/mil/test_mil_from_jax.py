"""JAX programs that need more than one MIL op for each of their own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from small_models import listed_outputs

import irt


@pytest.mark.parametrize("target", [15, 18])
def test_unsigned_ordering_converts_to_mil(target):
    def function(a, b, table):
        a, b = a.astype("uint32"), b.astype("uint32")
        halves = (half for x in (jnp.maximum(a, b), a.min(), a // 4) for half in (x >> 16, x & 0xFFFF))
        found = a < b, *halves, jnp.argsort(a), table.at[a].get(mode="clip")
        return *(x.astype("int32") for x in found), jnp.searchsorted(table, table[::-1] - 0.5)

    inputs = np.array([-1, 2, -(2**31), 2**31 - 1], "i4"), np.array([3, -7, 5, 0], "i4"), np.arange(5, dtype="f4") * 3
    source = irt.loads(jax.jit(function).lower(*inputs).as_text())
    named = dict(zip(source.main.input_names, inputs))
    converted = irt.optimize(source, "convert{to=mil}", deployment_target=target)
    assert listed_outputs(converted, named) == listed_outputs(source, named, "xla")


@pytest.mark.parametrize("target", [15, 18])
def test_a_scan_over_a_flexible_batch_converts_to_mil(target):
    scan = jax.jit(lambda x: jax.lax.scan(lambda total, row: (total + row,) * 2, x[0] * 0, x)[1])
    exported = jax.export.export(scan)(jax.ShapeDtypeStruct(jax.export.symbolic_shape("3, b"), np.float32))
    converted = irt.optimize(irt.loads(exported.mlir_module_serialized), "convert{to=mil}", deployment_target=target)
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert listed_outputs(converted, {"arg0": x}) == [x.cumsum(0).tolist()]
