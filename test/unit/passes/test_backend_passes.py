"""The rewrites for XLA and IREE keep values over shapes, layouts and special inputs, and IREE's flags fit the model."""

import subprocess
from collections import Counter
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import irt
from irt.dialects import view
from irt.targets import iree
from irt.targets.iree_flags import flag_sets


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def lowered(function, *arrays):
    return irt.loads(jax.export.export(jax.jit(function, keep_unused=True))(*arrays).mlir_module())


def rewritten(pipeline, function, *arrays, **options):
    """The ops that `pipeline` leaves, once their results are shown to be those of the original."""
    before = lowered(function, *arrays)
    after = irt.optimize(before, pipeline, **options)
    inputs = {f"arg{index}": array for index, array in enumerate(arrays)}
    for old, new in zip(*(irt.run(each, inputs, "numpy").values() for each in (before, after)), strict=True):
        np.testing.assert_allclose(new, old, rtol=1e-4, atol=2e-5 * np.nanmax(np.abs(old), initial=1))
    view(after)
    return list(after.ops())


def names(steps):
    return Counter(op.name for op in steps)


def random_conv(seed, channels, groups, outputs, window=None):
    random = np.random.default_rng(seed)
    rank = len(window) if window else random.integers(1, 4)

    def each(low, high):
        return random.integers(low, high + 1, rank).tolist()

    def shuffled(letters, sizes):
        order = random.permutation(rank + 2)
        return "".join((letters + "HWD")[axis] for axis in order), [sizes[axis] for axis in order]

    data, shape = shuffled("NC", [2, channels, *each(7, 9)])
    order, kernel = shuffled("OI", [outputs, channels // groups, *(window or each(1, 3))])
    layout = data, order, shuffled("NC", [0] * 5)[0]
    spans = each(1, 3), list(zip(each(-1, 2), each(0, 2))), each(1, 2), [1] * rank if window else each(1, 2)
    return (
        lambda x, kernel: lax.conv_general_dilated(x, kernel, *spans, layout, groups),
        normal(*shape),
        normal(*kernel),
    )


@pytest.mark.parametrize("seed", range(12))
def test_any_depthwise_conv(seed):
    assert "conv" not in names(rewritten("expand-depthwise", *random_conv(seed, 3, 3, 3 * (1 + seed % 3))))


@pytest.mark.parametrize("seed", range(8))
def test_any_conv_as_matmul(seed):
    assert "conv" not in names(rewritten("channels-last,conv-as-matmul{weights=1}", *random_conv(seed, 3, 1, 4)))


@pytest.mark.parametrize("seed", range(4))
def test_any_conv_of_pixels(seed):
    steps = rewritten("channels-last,flatten-pixels", *random_conv(seed, 3, 1, 4, window=[2, 3]))
    assert [op.operands[0].shape[-1] for op in steps if op.name == "conv"] == [1]


@pytest.mark.parametrize("seed", range(8))
def test_any_transposed_conv_to_few_channels(seed):
    random = np.random.default_rng(seed)
    rank = 1 + seed % 3
    space, window, hops = (random.integers(low, 6, rank).tolist() for low in (4, 1, 2))
    padding = random.integers(-1, 7, (rank, 2)).tolist()

    def model(x, kernel):
        return lax.conv_general_dilated(x, kernel, [1] * rank, padding, hops)

    assert "conv" not in names(
        rewritten("channels-last,overlap-add", model, normal(2, 3, *space), normal(2, 3, *window))
    )


@pytest.mark.parametrize(("release", "fences"), [("0.10.2", 1), ("0.12.0", 0)])
def test_only_an_older_xla_gets_a_fence(release, fences, monkeypatch):
    def model(x, kernel):
        return lax.conv(x, kernel, (1, 1), "SAME").sum((2, 3))

    monkeypatch.setattr("irt.passes.fence_reductions.metadata", SimpleNamespace(version=lambda name: release))
    assert names(rewritten("xla", model, normal(1, 8, 5, 5), normal(8, 8, 3, 3)))["where"] == fences


@pytest.mark.parametrize(("shape", "padding"), [((1, 14, 15, 64), "SAME"), ((4, 10, 7, 64), "VALID")])
def test_winograd_needs_finite_values(shape, padding):
    def model(x):
        return lax.conv_general_dilated(x, normal(3, 3, 64, 64), (1, 1), padding, None, None, ("NHWC", "HWIO", "NHWC"))

    assert "conv" not in names(rewritten("winograd", model, normal(*shape), assume_finite=True))
    assert "conv" in names(rewritten("winograd", model, normal(*shape)))


REPEATS = {
    "repeat": lambda x: jnp.repeat(x, 3, 2),
    "tile": lambda x: jnp.tile(x, (1, 1, 3, 1)),
    "concat": lambda x: jnp.concatenate([x] * 3, 2),
    "gather": lambda x: x[:, :, np.arange(6) // 3],
    "scaled": lambda x: jnp.repeat(x, 3, 2) * normal(4),
    "transposed": lambda x: jnp.repeat(x.transpose(2, 0, 1, 3), 3, 0).transpose(1, 2, 0, 3),
}


@pytest.mark.parametrize("spelling", REPEATS)
@pytest.mark.parametrize("equation", ["bqhd,bkhd->bhqk", "bqhd,bkhd->bqk", "bqgd,bkhd->bhgqk"])
def test_repeats_along_any_kind_of_axis(spelling, equation):
    def model(query, key):
        return jnp.einsum(equation, query, REPEATS[spelling](key))

    steps = rewritten("cleanup,drop-repeats", model, normal(2, 3, 6, 4), normal(2, 5, 2, 4))
    assert 2 * 5 * 2 * 4 in [x.size for op in steps if op.name in ("einsum", "matmul") for x in op.operands]


def block(x):
    def norm(t):
        centred = t - t.mean(-1, keepdims=True)
        return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)

    query, key, value = ((norm(x) @ (normal(6, 6) + i)).reshape(4, 8, 2, 3) for i in range(3))
    scores = jnp.where(jnp.tri(8, dtype=bool), jnp.einsum("bqhd,bkhd->bhqk", query, key), -1e9)
    x = x + jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), value).reshape(x.shape)
    x = x + jax.nn.gelu(norm(x) @ normal(6, 12)) @ normal(12, 6)
    return norm(x) @ normal(6, 50)


CUTS = {
    "last": (lambda y, at: y[:, -1], 4 * 50),
    "strided": (lambda y, at: y[1:3, 1::3, 10:30], 2 * 3 * 20),
    "at run time": (lambda y, at: y[:, at], 4 * 50),
    "clamped": (lambda y, at: lax.dynamic_slice_in_dim(y, at + 2, 3, 1), 4 * 3 * 50),
    "two that differ": (lambda y, at: y[:, 0] + y[:, 7], 4 * 8 * 50),
    "also whole": (lambda y, at: (y[:, 0], y), 4 * 8 * 50),
}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("first", ["cleanup", "cleanup,fuse"])
def test_slices_rise_through_a_block(cut, first):
    take, size = CUTS[cut]
    steps = rewritten(f"{first},hoist-slices", lambda x, at: take(block(x), at), normal(4, 8, 6), np.int32(5))
    assert [op.result.size for op in steps if op.name in ("matmul", "linear")][-1] == size


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("poison", [0.0, np.inf])
def test_one_hot_with_ids_outside_the_table(axis, poison):
    table = normal(5, 3)
    table[4, 0] += poison
    term = "ab"[:axis] + "v" + "ab"[axis:]

    def model(ids):
        return jnp.einsum(f"{term},vd->adb", jax.nn.one_hot(ids, 5, axis=axis), table)

    steps = rewritten("cleanup,gather-one-hot", model, np.int32([[0, 3, -1], [5, 1, 2**31 - 1]]))
    assert ("gather" in names(steps)) == (not poison)


@pytest.mark.parametrize("pipeline", ["xla", "iree"])
def test_other_devices_keep_their_convs(pipeline):
    assert names(rewritten(pipeline, *random_conv(0, 3, 3, 3), device="cuda"))["conv"] == 1


@pytest.mark.parametrize("pipeline", ["xla", "iree"])
def test_dynamic_shapes_stay(pipeline):
    def model(x):
        y = lax.conv_general_dilated(x, normal(3, 1, 3, 3), (1, 1), "SAME", feature_group_count=3)
        return (y.mean(2) @ normal(5, 7))[:, -1]

    exported = jax.export.export(jax.jit(model))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("n,3,5,5"), np.float32))
    x = normal(4, 3, 5, 5)
    np.testing.assert_allclose(irt.optimize(exported, pipeline).call(x), model(x), atol=1e-5)


def flags(function, *shapes, target="llvm-cpu", given=()):
    module = lowered(function, *(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes))
    return " ".join(flag_sets(module, target, given)[0])


def test_only_large_products_on_a_cpu_are_tiled():
    assert "data-tiling" in flags(jnp.matmul, (512, 512), (512, 512))
    assert "data-tiling" not in flags(jnp.matmul, (1, 4096), (4096, 4096))
    assert "data-tiling" not in flags(jnp.matmul, (512, 512), (512, 512), target="cuda")


def test_what_cannot_be_tried_is_not_tiled():
    def looping(x, w):
        return jax.lax.fori_loop(0, 2, lambda _, h: h @ w, x)

    assert "data-tiling" not in flags(looping, (512, 512), (512, 512))
    assert "data-tiling" not in flags(jnp.matmul, (512, 512), (512, 512), given=["--iree-llvmcpu-target-cpu=generic"])


def test_tuning_that_changes_the_results_is_dropped(monkeypatch):
    x = normal(4, 4)
    module, other = lowered(jnp.square, x), iree.compile(lowered(jnp.negative, x))
    (plain,) = flag_sets(module, "llvm-cpu", ())
    compiler = subprocess.run

    def miscompiling(command, **options):
        if "--faulty" in command:
            return subprocess.CompletedProcess(command, 0, other, b"")
        return compiler(command, **options)

    monkeypatch.setattr(iree, "flag_sets", lambda *_: [[*plain, "--faulty"], plain])
    monkeypatch.setattr(subprocess, "run", miscompiling)
    (actual,) = iree.load(iree.compile(module))({"arg0": x}).values()
    np.testing.assert_allclose(actual, x * x, rtol=1e-6)


def test_given_flags_replace_the_chosen():
    given = ["--iree-opt-level=O1", "--iree-llvmcpu-target-triple=aarch64-linux-gnu"]
    chosen = flags(jnp.matmul, (8, 16), (16, 16), given=given)
    assert "O1" in chosen
    assert "O3" not in chosen
    assert "host" not in chosen
