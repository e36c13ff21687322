"""Programs that IREE by itself gets wrong, cannot compile, or crashes on."""

import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax_programs import assert_like_jax, exported

import irt
from irt import targets
from irt.targets import iree

RANDOM = np.random.default_rng(0)
ROUTES = ("iree", "convert{to=linalg}")


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def padded(x, low, high, interior=0, value=0.0):
    return lax.pad(x, np.float32(value), [(low, high, interior)])


@pytest.mark.parametrize("pipeline", ROUTES)
def test_padding_next_to_spreading(pipeline):
    def program(x, kernel):
        return (
            lax.conv_transpose(jnp.pad(x, 1).reshape(1, -1, 1), kernel, (2,), "SAME"),
            padded(padded(x * 2, 1, 1), 2, 1, interior=1),
            padded(padded(x * 3, 1, 1, interior=1), 2, 1),
            padded(padded(x * 4, 1, 1, value=1), 1, 1, value=2),
            lax.reduce_window(padded(x * 5, 1, 1), np.float32(0), lax.add, (2,), (1,), [(1, 1)], (2,)),
        )

    assert_like_jax(program, floats(3), floats(3, 1, 1), pipeline=pipeline, backend="iree")


@pytest.mark.parametrize("pipeline", [*ROUTES, "cleanup"])
def test_a_reduction_that_is_read_along_two_axes(pipeline):
    def program(x, y, z):
        squares, norms = jnp.sum(x * x, 1), jnp.linalg.norm(y, axis=1, keepdims=True)
        peaks, weights = jnp.max(z, 1).reshape(2, 8), jax.nn.softmax(y)
        distances = squares[:, None] + squares[None] - 2 * x @ x.T
        return distances, y @ y.T / (norms @ norms.T), peaks[:, :, None] - peaks[:, None], weights - weights.T

    points = floats(16, 32).round()  # So that the distance of each from itself is exactly 0.
    assert_like_jax(program, points, floats(16, 16), floats(16, 8), pipeline=pipeline, backend="iree")


@pytest.mark.parametrize("pipeline", ROUTES)
def test_a_tensor_that_is_scattered_into_itself(pipeline):
    module = irt.loads("main(x: <64xf32>, at: <64x1xi32>):\n  y = x * x\n  return scatter_nd(y, at, y)")
    x, order = floats(64), RANDOM.permutation(64).astype(np.int32)
    module = irt.optimize(module, pipeline)
    (moved,) = iree.load(iree.compile(module))({"x": x, "at": order[:, None]}).values()
    assert moved[order].tolist() == (x * x).tolist()
    assert not module.notes  # Compiling it again without fusion would hide the fault.


SHIFTED_SOFTMAX = """
main(x: <16x16xf32>):
  weights = softmax(x, 1)
  return weights + transpose(reduce_mean(weights, 1), (1, 0))
"""


def test_a_fusion_that_no_pass_foresees():
    x = floats(16, 16)
    (actual,) = iree.load(iree.compile(irt.loads(SHIFTED_SOFTMAX)))({"x": x}).values()
    np.testing.assert_allclose(actual, jax.nn.softmax(x) + 1 / 16, rtol=1e-5)


def test_a_model_that_is_wrong_when_fused_is_compiled_unfused(monkeypatch):
    module, x = irt.loads(SHIFTED_SOFTMAX), floats(16, 16)
    other, compiler = iree.compile(irt.loads("main(x: <16x16xf32>):\n  return -x")), subprocess.run

    def miscompiling(command, input, **options):
        if b"optimization_barrier" not in input:
            return subprocess.CompletedProcess(command, 0, other, b"")
        return compiler(command, input=input, **options)

    monkeypatch.setattr(subprocess, "run", miscompiling)
    (actual,) = iree.load(iree.compile(module))({"x": x}).values()
    np.testing.assert_allclose(actual, jax.nn.softmax(x) + 1 / 16, rtol=1e-5)
    assert module.notes == ["IREE gets the model wrong when it fuses its ops, so they are kept apart, which is slower"]


@pytest.mark.parametrize("rows", ["8", "[n]"])
def test_the_check_does_not_trust_an_original_that_iree_fuses_wrongly(rows):
    text = f"main(x: <{rows}x16xf32>):\n  m = reduce_max(x, 1)\n  return m - transpose(m, (1, 0))"
    original, x = irt.optimize(irt.loads(text), "convert{to=linalg}"), floats(8, 16)
    for executable in (iree.BACKEND.load_to_check(original, unchanged) for unchanged in (True, False)):
        (actual,) = executable({"x": x}).values()
        assert actual.tolist() == (x.max(1)[:, None] - x.max(1)).tolist()


RETURNED_AND_UPDATED = """
main(x: <8x8xf32>, y: <8x8xf32>, at: <8xi32>):
  shifted = x + reduce_mean(y + reduce_mean(y, (0, 1)), (0, 1))
  sums = cumsum(shifted, 1) * 0.3
  updated = scatter_nd(sums, reshape(at, (8, 1)), shifted)
  picked = gather(y, at, axis=1)
  return updated, sums, picked + slice_axis(picked, 0, 1, 2)
"""


def test_a_tensor_that_is_returned_is_not_updated_in_place():
    module, x, y = irt.optimize(irt.loads(RETURNED_AND_UPDATED), "convert{to=linalg}"), floats(8, 8), floats(8, 8)
    _, sums, _ = iree.load(iree.compile(module))({"x": x, "y": y, "at": np.arange(8)[::-1]}).values()
    np.testing.assert_allclose(sums, np.cumsum(x + 2 * y.mean(), 1) * 0.3, atol=1e-5)


def test_any_number_of_indices_is_clamped():
    module = irt.loads('main(x: <9x4xf32>, at: <[n]x2xi32>):\n  return gather_nd(x, at, bounds="clamp")')
    x, at = floats(9, 4), np.array([[0, 1], [12, -3], [8, 7]], np.int32)
    (picked,) = iree.load(iree.compile(module))({"x": x, "at": at}).values()
    assert picked.tolist() == x[[0, 8, 8], [1, 0, 3]].tolist()


@pytest.mark.parametrize("pipeline", ROUTES)
def test_a_row_written_to_a_cache(pipeline):
    def program(cache, position, row):
        return [(cache * scale).at[position + step].set(row) for scale, step in ((1, 0), (2, -7), (3, 1000))]

    assert_like_jax(program, floats(32, 2, 16), np.int32(5), floats(2, 16), pipeline=pipeline, backend="iree")


def run_with_irees_own_tool(module, folder, *arrays):
    """Its workers have the default stack, and a crash ends only that process."""
    module.save(folder / "model.vmfb")
    for index, array in enumerate(arrays):
        np.save(folder / f"{index}.npy", array)
    inputs = [f"--input=@{index}.npy" for index in range(len(arrays))]
    tool = Path(sys.executable).with_name("iree-run-module")
    command = [tool, "--device=local-task", "--module=model.vmfb", "--function=main", *inputs, "--output=@out.npy"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return np.load(folder / "out.npy")


@pytest.mark.parametrize("pipeline", ROUTES)
def test_a_long_sort_fits_the_stack(pipeline, tmp_path):
    x = RANDOM.integers(0, 9, 150_000).astype(np.float32)
    order = run_with_irees_own_tool(irt.optimize(exported(jnp.argsort, x), pipeline), tmp_path, x)
    np.testing.assert_array_equal(order, np.argsort(x, kind="stable"))


def normalised_embedding(ids, table, positions):
    x = jnp.take(table, ids, axis=0, mode="clip") + positions
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)


EMBEDDING = RANDOM.integers(0, 10, (2, 128), np.int32), floats(10, 4096), floats(128, 4096)


def test_a_wide_fused_kernel_fits_the_stack(tmp_path):
    got = run_with_irees_own_tool(exported(normalised_embedding, *EMBEDDING), tmp_path, *EMBEDDING)
    np.testing.assert_allclose(got, normalised_embedding(*EMBEDDING), atol=1e-4)


def test_a_kernel_that_needs_more_stack_says_how_to_allow_it():
    module, fused = exported(normalised_embedding, *EMBEDDING), "--iree-dispatch-creation-enable-aggressive-fusion=true"
    with pytest.raises(
        irt.Error, match=r"--iree-flag=\S+stack-allocation-limit=\d+ .* --task_worker_stack_size="
    ) as error:
        targets.load(module, "iree", iree_flags=[fused])
    limit = str(error.value).partition("--iree-flag=")[2].split()[0]
    (got,) = targets.load(module, "iree", iree_flags=[fused, limit])(
        dict(zip(module.main.input_names, EMBEDDING))
    ).values()
    np.testing.assert_allclose(got, normalised_embedding(*EMBEDDING), atol=1e-4)


def test_shardings_are_dropped():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:1], ("rows",)), jax.P("rows"))
    program, x = jax.jit(lambda x: lax.with_sharding_constraint(x * 2, sharding) + 1, in_shardings=sharding), floats(4)
    (found,) = irt.run(jax.export.export(program)(x), {"x": x}, "iree").values()
    np.testing.assert_allclose(found, x * 2 + 1, rtol=1e-6)


def test_a_call_of_lapack_is_named():
    x = np.eye(3, dtype=np.float32)
    with pytest.raises(irt.Error, match=r"it calls 'lapack_spotrf\w*', whose code is not in the module"):
        irt.run(jax.export.export(jax.jit(jnp.linalg.cholesky))(x), {"arg0": x}, "iree")
