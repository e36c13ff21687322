"""Windows, long axes and quantised weights of many sizes and spellings: JAX's values, with no work left on the CPU."""

import dataclasses
import random
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from coreml_support import program, read
from repository import ROOT

import irt
from irt.analysis.chips import CHIPS

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/eligible_models.py"))
EXACT = "ane-friendly{precision=keep}"


@pytest.fixture(autouse=True)
def small_chip(monkeypatch):
    """Its limits are reached by tensors that take no time."""
    chip = dataclasses.replace(CHIPS["m1"], name="small", max_extent=64, max_kernel=(5, 3), max_pool_window=4)
    monkeypatch.setitem(CHIPS, "small", chip)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def report(module, chip):
    return irt.inspect(module, chip, settings=irt.Settings(measure=False), advise=False)


def converted(function, x, chip="small", any_batch=False):
    """The model in fp32, which must give JAX's values, as it reads back from MIL."""
    shape = (*jax.export.symbolic_shape("batch"), *x.shape[1:]) if any_batch else x.shape
    module = irt.to_coreml(function, jax.ShapeDtypeStruct(shape, x.dtype), pipeline=EXACT, chip=chip)
    (actual,) = irt.run(irt.loads(str(module)), {"arg0": x}, "numpy").values()
    expected = np.asarray(jax.jit(function)(x))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * np.abs(expected).max())
    return module


def work_on_cpu(module, x, chip="small"):
    fixed = irt.optimize(module, "fold-constants,to-fp16", input_shapes={"arg0": x.shape}, measure=False)
    found = report(fixed, chip).cpu_ops
    return [(op.type, op.obstacle.reason) for op in found if op.cost.flops and op.obstacle.rule != "wide-float"]


@pytest.mark.parametrize("seed", range(24))
def test_convolutions(seed):
    draw = random.Random(seed)
    rank, groups, is_transposed = draw.choice([1, 2]), draw.choice([1, 1, 2, 3]), seed % 6 == 5
    taps = [draw.randint(1, 12) for _ in range(rank)]
    steps = [draw.choice([1, 2, 3, size, size + 2]) for size in taps]
    strides, spread = ([1] * rank, [min(step, 3) for step in steps]) if is_transposed else (steps, None)
    gaps, padding = [draw.choice([1, 1, 1, 2]) for _ in taps], [(draw.randint(0, 7), draw.randint(-1, 7)) for _ in taps]
    x = normal(2, 2 * groups, *(draw.choice([30, 41, 151]) for _ in taps))
    kernel, bias = normal(3 * groups, 2, *taps, seed=1), normal(3 * groups, *[1] * rank, seed=2)

    def layer(x):
        return jax.lax.conv_general_dilated(x, kernel, strides, padding, spread, gaps, None, groups) + bias

    module = converted(layer, x, any_batch=seed % 4 == 3)
    assert not work_on_cpu(module, x)


@pytest.mark.parametrize("seed", range(4))
def test_three_spatial_axes(seed):
    draw = random.Random(seed)
    taps, strides, gaps = ([draw.randint(1, most) for _ in range(3)] for most in (4, 3, 2))
    groups, padding = 1 + seed % 2, [(draw.randint(-1, 2), draw.randint(0, 2)) for _ in taps]
    x, kernel = normal(2, 2 * groups, 9, 10, 11), normal(4, 2, *taps, seed=1)

    def layer(x):
        return jax.lax.conv_general_dilated(x, kernel, strides, padding, None, gaps, None, groups)

    assert not work_on_cpu(converted(layer, x, any_batch=seed > 1), x)


@pytest.mark.parametrize("seed", range(16))
def test_pools(seed):
    draw = random.Random(seed)
    x = normal(2, *(draw.choice([7, 20, 99]) for _ in range(draw.choice([1, 2]))), 3)
    window = tuple(draw.choice([2, 5, 8, 12, size, size + 3]) if size < 64 else draw.randint(2, 12) for size in x.shape)
    window = (1, *window[1:-1], 1)
    strides = tuple(draw.choice([1, 2, size]) if size > 1 else 1 for size in window)
    padding = [(size // 3, size // 2) if size > whole or seed % 3 else (0, 0) for size, whole in zip(window, x.shape)]

    def total(x):
        return jax.lax.reduce_window(x, 0.0, jax.lax.add, window, strides, padding)

    pool = draw.choice(
        [
            lambda x: jax.lax.reduce_window(x, -np.inf, jax.lax.max, window, strides, padding),
            lambda x: total(x) / np.prod(window),
            lambda x: total(x) / total(jnp.ones((1, *x.shape[1:-1], 1))),
            total,
        ]
    )
    assert not work_on_cpu(converted(pool, x, any_batch=seed % 4 == 3), x)


def along_time(x):
    return jax.lax.conv(x, normal(4, x.shape[1], 3), [2], "SAME")


AFTER_A_LONG_CONVOLUTION = {
    "instance norm": lambda x: BENCHMARK["group_norm"](x.mT, 4, normal(4), normal(4, seed=1)).mT,
    "group norm": lambda x: BENCHMARK["group_norm"](x.mT, 2, normal(4), normal(4, seed=1)).mT,
    "norm of channels": lambda x: BENCHMARK["layer_norm"](x.mT, normal(4), normal(4, seed=1)).mT,
    "norm of time": lambda x: BENCHMARK["layer_norm"](x, normal(x.shape[-1]), normal(x.shape[-1], seed=1)),
    "rms norm": lambda x: x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6),
    "softmax": jax.nn.softmax,
    "log softmax": jax.nn.log_softmax,
    "gate": lambda x: x * jax.nn.sigmoid(x.mean(-1, keepdims=True) + x.max(-1, keepdims=True)),
    "residual": lambda x: x + jax.lax.conv(jax.nn.gelu(x), normal(4, 4, 3), [1], "SAME"),
    "pad and crop": lambda x: jnp.tanh(jnp.pad(x, [(0, 0), (0, 0), (5, 2)], constant_values=1)[..., 3:-4]),
    "linear along time": lambda x: x @ normal(x.shape[-1], 6),
}


@pytest.mark.parametrize(("case", "name"), list(enumerate(AFTER_A_LONG_CONVOLUTION)))
def test_long_axes(case, name):
    x = normal(2, 1, [262, 301, 514][case % 3])
    module = converted(lambda x: along_time(AFTER_A_LONG_CONVOLUTION[name](along_time(x))), x, any_batch=case % 2)
    assert not work_on_cpu(module, x)


@pytest.mark.parametrize("size", [1e-3, 1, 300])
def test_a_norm_in_parts_holds_in_fp16(size):
    def norm(x):
        return jax.lax.conv(jax.nn.standardize(along_time(x), -1, epsilon=1e-5), normal(2, 4, 1), [1], "SAME")

    x = normal(1, 2, 301) * size
    module = irt.to_coreml(norm, x, pipeline="ane-friendly", chip="small")
    assert report(module, "small").cpu_arithmetic_share == 0
    np.testing.assert_allclose(*irt.run(module, {"arg0": x}, "numpy").values(), norm(x), atol=0.02)


@pytest.mark.parametrize(("shape", "groups"), [((2, 9, 7, 12), 3), ((2, 60, 8), 2), ((1, 11, 13, 4), 1)])
@pytest.mark.parametrize("any_batch", [False, True])
def test_large_groups_keep_their_layer_norm(shape, groups, any_batch):
    x, affine = normal(*shape), [normal(shape[-1], seed=seed) for seed in (1, 2)]
    module = converted(lambda x: BENCHMARK["group_norm"](x, groups, *affine), x, any_batch=any_batch)
    assert (report(module, "small").ops["layer_norm"], work_on_cpu(module, x)) == (1, [])


INTEGERS = np.random.default_rng(0).integers(-8, 8, (96, 128), np.int8)
SCALES = 0.01 + np.abs(normal(128)) / 50
ZEROS = np.arange(128, dtype=np.int8) % 5


def floats(integers=INTEGERS, dtype=np.int8):
    return jnp.asarray(integers, dtype).astype(np.float32)


def unpacked():
    packed = jnp.asarray(INTEGERS[:, :64].view(np.uint8))
    return jnp.stack([packed & 15, packed >> 4], -1).reshape(96, 128).astype(np.float32)


def scanned(x):
    stacked = jnp.asarray(INTEGERS.reshape(3, 64, 64)), SCALES[:64] * np.ones((3, 1), np.float32)
    return jax.lax.scan(lambda x, own: (jnp.tanh(x @ (own[0] * own[1])), None), x[..., :64], stacked)[0]


def tied(x):
    table = floats() * SCALES[:96, None]
    return jnp.tanh(table[x.argmax(-1)]) @ table.T


QUANTISED = {
    "by channel": (8, lambda x: x @ (floats() * SCALES)),
    "by tensor": (8, lambda x: x @ (floats() / 37)),
    "after the product": (8, lambda x: (x @ floats()) * SCALES + SCALES),
    "transposed": (8, lambda x: x @ (SCALES[:, None] * floats(INTEGERS.T)).T),
    "zero point": (8, lambda x: x @ ((floats() - ZEROS) * SCALES)),
    "integer zero point": (8, lambda x: x @ ((jnp.asarray(INTEGERS).astype(np.int32) - ZEROS) * SCALES)),
    "offset": (8, lambda x: x @ (floats(INTEGERS + 8, np.uint8) * SCALES - 0.3)),
    "int4": (4, lambda x: x @ (floats(dtype=jnp.int4) * SCALES)),
    "blocks": (4, lambda x: x @ (floats(dtype=jnp.int4).reshape(2, 48, 128) * normal(2, 1, 128)).reshape(96, 128)),
    "repeated": (
        8,
        lambda x: x @ ((floats() - jnp.repeat(np.stack([ZEROS, -ZEROS]), 48, 0)) * jnp.repeat(normal(2, 128), 48, 0)),
    ),
    "packed": (4, lambda x: x @ ((unpacked() - 8) * SCALES)),
    "heads": (8, lambda x: jnp.einsum("btd,dhk->bhtk", x, floats(INTEGERS.reshape(96, 4, 32)) * SCALES.reshape(4, 32))),
    "wide kernel": (8, lambda x: BENCHMARK["conv"](x[..., :6], floats(INTEGERS.reshape(16, 6, 128)) * SCALES, 3)),
    "scaled conv": (8, lambda x: BENCHMARK["conv"](x[..., :48], floats(INTEGERS.reshape(2, 48, 128))) * SCALES),
    "scanned": (8, scanned),
    "tied": (8, tied),
}
IN_BLOCKS = ("blocks", "repeated")


@pytest.mark.parametrize("name", QUANTISED)
def test_quantised_weights_stay_compressed(name):
    bits, function = QUANTISED[name]
    module = converted(function, normal(2, 20, 96), "m1")
    found = report(module, "m1")
    assert found.weight_bytes < INTEGERS.size * bits / 8 + 2500
    assert not {"mul", "real_div", "sub"} & found.ops.keys()
    assert (
        "block-scales"
        in {op.obstacle.rule for op in report(irt.optimize(module, "to-fp16", measure=False), "m1").cpu_ops}
    ) == (name in IN_BLOCKS)


def test_a_scale_for_each_element_is_folded():
    assert report(converted(lambda x: x @ (floats() * normal(96, 128)), normal(2, 96), "m1"), "m1").ops == {"linear": 1}


def test_integers_that_are_looked_up_and_split_are_stored_once():
    def head(x):
        ids = x.argmax(-1)
        return (jnp.asarray(INTEGERS)[ids] * jnp.asarray(SCALES)[ids, None]) @ floats().T * SCALES[:96]

    module = irt.to_coreml(
        head, normal(2, 9), pipeline="coreml{precision=keep},split-oversized,share-weights", chip="small"
    )
    assert report(module, "m1").weight_bytes < 1.2 * INTEGERS.size


@pytest.mark.parametrize("function", [jax.nn.softplus, jax.nn.log_softmax])
def test_stable_forms_stay_in_fp16(function):
    x, first, last = normal(3, 8), normal(8, 100), normal(100, 4)
    module = irt.to_coreml(lambda x: function(x @ first) @ last, x, pipeline="ane-friendly", chip="small")
    assert {op.type for op in report(module, "small").cpu_ops} == {"cast"}
    expected = function(x @ first) @ last
    np.testing.assert_allclose(*irt.run(module, {"x": x}, "numpy").values(), expected, atol=0.003 * abs(expected).max())


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("scanned_transformer", {"width": 24, "layers": 3, "tokens": 8}),
        ("diffusion_block", {"width": 64, "side": 8}),
        ("patch_embedding", {"width": 16, "patch": 16, "side": 48}),
        ("wav2vec2_convolutions", {"channels": 4, "width": 16, "samples": 90_001}),
    ],
)
def test_every_product_and_norm_is_eligible(name, sizes):
    found, error = BENCHMARK["converted"](*BENCHMARK["MODELS"][name](**sizes))
    assert not {op.type for op in found.cpu_ops} - {"cast", "silu", "expand_dims", "slice_by_index"}
    assert error < 0.01


LONG_TANH = "f(x: <20000xf32>):\n  return tanh(reshape(x, (100, 200)))\n"


@pytest.mark.parametrize(("chip", "declines"), [("m1", True), ("m4", False)])
def test_the_guard_says_why_it_declines(chip, declines):
    found = irt.Report(explain=True)
    irt.optimize(irt.loads(LONG_TANH), "keep-eligible(sink-reshapes)", chip=chip, report=found)
    assert [each.message for each in found.remarks] == [
        "sink: it would put 20,000 more operations on the CPU"
    ] * declines
    assert bool(found.rewrites) != declines


def test_guarded_steps_are_written_as_they_are_read():
    steps = irt.parse_pipeline("ane-friendly")
    assert irt.parse_pipeline(map(str, steps)) == steps
    for text, message in [("keep-eligible", "goes around other passes"), ("keep-eligible(mlir.cse)", "cannot see")]:
        with pytest.raises(irt.UsageError, match=message):
            irt.parse_pipeline(text)


def _upsampled(x, kernel, stride):
    return jax.lax.conv_transpose(x, kernel, [stride], "VALID", dimension_numbers=("NCH", "IOH", "NCH"))


@pytest.mark.parametrize(("length", "taps", "stride"), [(9, 8, 4), (100, 3, 2), (50, 16, 8)])
def test_core_mls_own_transposed_convolution(length, taps, stride):
    x, kernel = normal(1, 2, length), normal(2, 3, taps, seed=1)
    source = irt.loads(str(converted(lambda x: _upsampled(x, kernel, stride), x, chip="m4")))
    assert work_on_cpu(source, x)
    fitted = irt.optimize(source, EXACT, chip="small")
    assert not work_on_cpu(fitted, x)
    np.testing.assert_allclose(
        *irt.run(fitted, {"arg0": x}, "numpy").values(), _upsampled(x, kernel, stride), atol=1e-5
    )


@pytest.mark.parametrize(
    ("direction", "steps", "left"), [("reverse", 3, 0), ("bidirectional", 3, 0), ("forward", 65, 1)]
)
def test_core_mls_own_lstm(direction, steps, left):
    def weights(name, size, seed):
        return f"{name} = tensor<fp32, [8, {size}]>({normal(8, size, seed=seed).round(2).astype(float).tolist()})"

    sides = ["", "_back"] if direction == "bidirectional" else [""]
    given = [
        weights(f"weight_{kind}{side}", size, len(side)) for side in sides for kind, size in (("ih", 3), ("hh", 2))
    ]
    state = f"tensor<fp32, [1, {2 * len(sides)}]>"
    body = f"""tensor<fp32, [{steps}, 1, {2 * len(sides)}]> y, {state} h, {state} c = lstm(x = x, initial_h = h0,
        initial_c = c0, {", ".join(given)}, direction = string("{direction}"), output_sequence = bool(true));"""
    source = read(program(f"tensor<fp32, [{steps}, 1, 3]> x, {state} h0, {state} c0", body))
    assert report(irt.optimize(source, EXACT, check=True), "m1").ops["lstm"] == left
