"""Sending a JAX function through a pipeline, with JAX as the judge."""

import jax
import numpy as np

import irt


def exported(function, *arrays):
    return irt.loads(jax.export.export(jax.jit(function, keep_unused=True))(*arrays).mlir_module())


def by_position(arrays):
    return {f"arg{index}": array for index, array in enumerate(arrays)}


def assert_like_jax(function, *arrays, pipeline, backend="numpy", tolerance=1e-5, **options):
    """Integers must be equal, whatever type carries them. Gives the optimised module."""
    module = irt.optimize(exported(function, *arrays), pipeline, **options)
    results = irt.run(module, by_position(arrays), backend).values()
    for index, (got, wanted) in enumerate(zip(results, jax.tree.leaves(jax.jit(function)(*arrays)), strict=True)):
        wanted, where = np.asarray(wanted), f"output {index}"
        if wanted.dtype.kind in "iub":
            carried = wanted.view(np.int32) if wanted.dtype == np.uint32 and got.dtype == np.int32 else wanted
            assert got.reshape(wanted.shape).tolist() == carried.tolist(), where
        else:
            np.testing.assert_allclose(got.reshape(wanted.shape), wanted, tolerance, tolerance, err_msg=where)
    return module
