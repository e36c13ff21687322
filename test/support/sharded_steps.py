"""Runs sharded training steps on 8 host devices, before and after `xla`. XLA reads its flags once, hence a script."""

import dataclasses
import os
import re
import sys
import tempfile
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import irt
from irt.interop import adopt
from irt.tools.opt import main as irt_opt

MESH = Mesh(np.array(jax.devices()).reshape(4, 2), ("data", "model"))
SPECS = ({"w": P(None, "model"), "b": P("model"), "v": P("model", None)}, P("data", None))
KEPT = r"sdy\.sharding_constraint|@Sharding|sdy\.manual_computation|@SPMD\w+|all_reduce|aliasing_output|buffer_donor"


def placed(specs):
    return jax.tree.map(lambda spec: NamedSharding(MESH, spec), specs)


def mean_square(y):
    def on_each_device(part):
        return jax.lax.psum(jnp.sum(jax.nn.gelu(jnp.nan_to_num(part, posinf=0, neginf=0)) ** 2), "data")

    return jax.shard_map(on_each_device, mesh=MESH, in_specs=P("data", None), out_specs=P())(y) / y.size


def loss(params, x):
    hidden = jax.nn.gelu(x @ params["w"] + params["b"]).T
    hidden = jax.lax.with_sharding_constraint(hidden, placed(P("model", "data"))).T
    return mean_square(hidden @ params["v"] - x), hidden


def step(params, x):
    (value, hidden), grads = jax.value_and_grad(loss, has_aux=True)(params, x)
    norm = jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(grads)))
    return jax.tree.map(lambda p, g: p - jnp.nan_to_num(g) / jnp.maximum(norm, 1), params, grads), value, hidden


def arguments():
    random = np.random.default_rng(0)
    w, b, v, x = (random.normal(size=shape).astype("f") for shape in ((8, 16), (16,), (16, 8), (8, 8)))
    return jax.device_put(({"w": w, "b": b, "v": v}, x), placed(SPECS))


def run(lowered):
    given = arguments()
    results = jax.tree.leaves(lowered.compile()(*given))
    return results, [leaf.is_deleted() for leaf in jax.tree.leaves(given)]


def assert_alike(actual, expected):
    assert actual[1] == expected[1], "other arguments are donated"
    for new, old in zip(actual[0], expected[0], strict=True):
        np.testing.assert_allclose(new, old, rtol=1e-5, atol=1e-5)
        assert new.sharding.is_equivalent_to(old.sharding, old.ndim), (new.sharding, old.sharding)


def through_files(exported, folder, suffix):
    source, result = folder / f"step.{suffix}", folder / f"result.{suffix}"
    source.write_bytes(exported.mlir_module_serialized if suffix == "mlirbc" else exported.mlir_module().encode())
    assert irt_opt(["--pipeline=xla", str(source), "-o", str(result)]) == 0
    irt.load(result).save(folder / "portable.mlirbc")
    return dataclasses.replace(exported, mlir_module_serialized=(folder / "portable.mlirbc").read_bytes())


def check(folder):
    # The last result is left to the partitioner.
    jitted = jax.jit(step, in_shardings=placed(SPECS), out_shardings=(*placed((SPECS[0], P())), None), donate_argnums=0)
    lowered = jitted.lower(*arguments())
    optimized = irt.optimize(lowered, "xla")
    before, after = lowered.as_text(), optimized.as_text(debug_info=True)
    assert "@nan_to_num" in before and "@nan_to_num" not in after and Path(__file__).name in after
    assert sorted(re.findall(KEPT, optimized.as_text())) == sorted(re.findall(KEPT, before))
    assert_alike(run(optimized), run(lowered))

    def call(exported):
        if not jax.config.jax_use_shardy_partitioner:  # JAX cannot call such an export, so compile its module.
            return run(adopt(lowered).restore(irt.loads(exported.mlir_module_serialized)))
        return run(jax.jit(exported.call, donate_argnums=0).lower(*arguments()))

    exported = jax.export.export(jitted)(*arguments())
    expected = call(exported)
    assert_alike(call(irt.optimize(exported, "xla")), expected)
    for suffix in ("mlirbc", "mlir"):
        assert_alike(call(through_files(exported, folder, suffix)), expected)


if __name__ == "__main__":
    for partitioner in sys.argv[1:]:
        jax.config.update("jax_use_shardy_partitioner", partitioner == "shardy")
        with tempfile.TemporaryDirectory() as folder:
            check(Path(folder))
        print(partitioner, "agrees")
