"""The fusions on what JAX really exports: which ops are left, and that the values are the same."""

from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn

import irt

PLUMBING = {"constant", "func.return", "cast", "reshape", "transpose", "broadcast_to"}
LOWEST = np.finfo(np.float32).min


def w(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32) / 2


def left_by(function, shapes, dtype=jnp.float32, pipeline="cleanup,fuse"):
    """The ops that compute something after `pipeline`, whose result is checked."""
    types = [jax.ShapeDtypeStruct(*(shape if isinstance(shape[0], tuple) else (shape, dtype))) for shape in shapes]
    module = irt.loads(jax.export.export(jax.jit(function))(*types).mlir_module())
    names, steps = [], irt.parse_pipeline(pipeline)

    def observe(step, module):
        if step in steps:
            names[:] = [op.name for op in module.main.body.walk()]

    irt.transform(module, steps, irt.Settings(), irt.Report(), check=irt.Check(backends=False), observe=observe)
    return " ".join(sorted(Counter(name for name in names if name not in PLUMBING).elements()))


def mean(x, axes=-1):
    return x.mean(axes, keepdims=True)


def centred(x, axes=-1):
    return x - mean(x, axes)


def variance(x, axes=-1):
    return x.var(axes, keepdims=True)


def standard(x, axes=-1):
    return centred(x, axes) * lax.rsqrt(variance(x, axes) + 1e-5)


def keras_norm(x, scale, bias):
    factor = lax.rsqrt(variance(x) + 1e-3) * scale
    return x * factor + (bias - mean(x) * factor)


def wide_rms(x):
    wide = x.astype(jnp.float32)
    return wide * lax.rsqrt(mean(wide**2) + 1e-6)


def flax_group_norm(x, spread=lambda stat: jnp.repeat(stat, 2, -1)):
    grouped = x.reshape(*x.shape[:-1], 3, 2)
    first, second = grouped.mean((1, 2, 4)), (grouped**2).mean((1, 2, 4))
    centre, square = (spread(stat)[:, None, None] for stat in (first, jnp.maximum(0, second - first**2)))
    return (x - centre) * (lax.rsqrt(square + 1e-6) * w(6)) + w(6)


X, ROW, IMAGE = (2, 3, 8), (8,), (2, 4, 4, 6)
FLOAT_CASES = {
    "layer norm": (lambda x, g, b: standard(x) * g + b, [X, ROW, ROW], "layer_norm"),
    "jax.nn.standardize": (nn.standardize, [X], "layer_norm"),
    "divided by the root": (lambda x, g: g * centred(x) / jnp.sqrt(variance(x) + 1e-5), [X, ROW], "layer_norm"),
    "multiplied out": (keras_norm, [X, ROW, ROW], "layer_norm"),
    "rms norm": (lambda x, g: wide_rms(x).astype(x.dtype) * g, [X, ROW], "rms_norm"),
    "one plus weight": (lambda x, g: (wide_rms(x) * (1 + g)).astype(x.dtype), [X, ROW], "add rms_norm"),
    "batch norm": (lambda x: ((x @ w(8, 4).astype(x.dtype) - w(4)) * w(4) + 1).astype(x.dtype), [X], "linear"),
    "softmax": (lambda x: nn.softmax(x, 1), [X], "softmax"),
    "log softmax": (nn.log_softmax, [X], "log_softmax"),
    "tanh gelu": (nn.gelu, [X], "gelu"),
    "erfc gelu": (lambda x: nn.gelu(x, approximate=False), [X], "gelu"),
    "erf gelu": (lambda x: x * (lax.erf(x / 2**0.5) + 1) / 2, [X], "gelu"),
    **{
        name: (getattr(nn, name), [X], fused or name)
        for name, fused in {
            **dict.fromkeys(("relu", "leaky_relu", "elu", "sigmoid", "hard_sigmoid", "silu", "softplus")),
            "relu6": "clip",
            "hard_swish": "hard_sigmoid multiply",
            "mish": "multiply softplus tanh",
        }.items()
    },
}


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.float16, jnp.bfloat16])
@pytest.mark.parametrize("name", FLOAT_CASES)
def test_every_float_type(name, dtype):
    function, shapes, expected = FLOAT_CASES[name]
    assert left_by(function, shapes, dtype) == expected


def conv(x, kernel, padding="SAME"):
    return lax.conv_general_dilated(x, kernel, (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def pool(x, init=0.0, combine=lax.add, padding="SAME"):
    return lax.reduce_window(x, init, combine, (1, 3, 3, 1), (1, 2, 2, 1), padding)


def padded(x, value=0.0, amount=1):
    return lax.pad(x, value, [(0, 0, 0), (amount, amount, 0), (amount, 0, 0), (0, 0, 0)])


def attend(q, k, v, masked=lambda scores: scores, axis=-1):
    return jnp.einsum("bhqk,bkhd->bqhd", nn.softmax(masked(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 3), axis), v)


def grouped_einsum(q, k, v):
    weights = nn.softmax(jnp.einsum("bqhgd,bkhd->bhgqk", q.reshape(2, 5, 2, 2, 4), k) + w(5, 5))
    return jnp.einsum("bhgqk,bkhd->bqhgd", weights, v)


def repeated(q, k, v, repeat=lambda x: jnp.repeat(x, 2, 2)):
    return attend(q, repeat(k), repeat(v), lambda scores: scores + w(4, 5, 5))


HEADS, FEW_HEADS, IDS, SHOWN = (2, 5, 4, 4), (2, 5, 2, 4), ((2, 5), jnp.int32), ((2, 1, 5, 5), bool)
QKV, GROUPED = [HEADS] * 3, [HEADS, FEW_HEADS, FEW_HEADS]
UNFUSED = "einsum einsum softmax"
CASES = {
    "leading axes": (lambda x: standard(x, (0, 1)) * w(2, 3, 1) + w(3, 1), [X], "layer_norm"),
    "bias, then scale": (lambda x: (standard(x) + w(8)) * w(8), [X], "layer_norm"),
    "scale along another axis": (lambda x: standard(x) * w(8, 1), [(2, 8, 8)], "group_norm"),
    "sample variance": (lambda x: centred(x) / x.std(-1, ddof=1, keepdims=True), [X], None),
    "epsilon outside the root": (lambda x: centred(x) / (jnp.sqrt(variance(x)) + 0.1), [X], None),
    "mean along another axis": (lambda x: centred(x, 1) * lax.rsqrt(variance(x) + 1e-5), [X], None),
    "flax group norm": (flax_group_norm, [IMAGE], "group_norm"),
    "groups tiled": (lambda x: flax_group_norm(x, lambda stat: jnp.tile(stat, 2)), [IMAGE], None),
    "torch group norm": (lambda x: standard(x.reshape(2, 2, -1)).reshape(x.shape) * w(4, 1, 1), [IMAGE], "group_norm"),
    "instance norm": (lambda x: standard(x, (1, 2)) * w(6) + w(6), [IMAGE], "group_norm"),
    "statistics of the batch": (lambda x: (x - x.mean(0)) * lax.rsqrt(x.var(0) + 1e-5), [X], "layer_norm"),
    "logsumexp": (lambda x: nn.logsumexp(x, 1), [X], "logsumexp"),
    "less logsumexp": (lambda x: x - nn.logsumexp(x, 1, keepdims=True), [X], "log_softmax"),
    "top of a sort": (lambda x: jnp.argsort(x)[..., :2], [X], "top_k"),
    "linear": (lambda x: ((x @ w(8, 4) + w(4)) * 3 - w(4)) / (2 + w(4)), [X], "linear"),
    "subtracted linear": (lambda x: w(4) - x @ w(8, 4), [X], "linear"),
    "dividing linear": (lambda x: w(4) / (x @ w(8, 4)), [X], "divide linear"),
    "linear into heads": (lambda x: jnp.einsum("btc,chd->bthd", x, w(8, 2, 3)) + w(2, 3), [X], "linear"),
    "linear out of heads": (lambda x: jnp.einsum("bthd,hdc->btc", x, w(4, 4, 3)) + w(3), [HEADS], "linear"),
    "vmapped linear": (jax.vmap(lambda x: w(4, 8) @ x + w(4)), [(3, 8)], "linear"),
    "conv": (lambda x: (conv(padded(x), w(3, 3, 6, 4)) - w(4)) * w(4) + w(4), [IMAGE], "conv"),
    "cropped conv": (lambda x: conv(padded(x, amount=-1), w(1, 1, 6, 4)), [IMAGE], "conv pad"),
    "scale along the width": (lambda x: conv(x, w(1, 1, 6, 4)) * w(4, 1), [IMAGE], "conv multiply"),
    "average pool": (lambda x: pool(padded(x)) / 9, [IMAGE], "average_pool"),
    "average of own elements": (lambda x: pool(x) / pool(jnp.ones((1, 4, 4, 1))), [IMAGE], "average_pool"),
    "zeros into max pool": (lambda x: pool(padded(x), -np.inf, lax.max), [IMAGE], "pad reduce_window"),
    "zeros after relu": (lambda x: pool(padded(nn.relu(x)), -np.inf, lax.max, "VALID"), [IMAGE], "reduce_window relu"),
    "attention": (attend, QKV, "attention"),
    "jax.nn attention": (lambda *qkv: nn.dot_product_attention(*qkv, is_causal=True), GROUPED, "attention"),
    "grouped einsum": (grouped_einsum, GROUPED, "attention"),
    "repeated heads": (repeated, GROUPED, "attention"),
    "tiled heads": (lambda *qkv: repeated(*qkv, lambda x: jnp.tile(x, (1, 1, 2, 1))), GROUPED, "attention"),
    "one query": (lambda q, k, v: attend(q[:, :1], k, v), QKV, "attention slice"),
    "softmax along the queries": (lambda *qkv: attend(*qkv, axis=-2), QKV, f"divide {UNFUSED}"),
    "mild fill": (
        lambda q, k, v, shown: attend(q, k, v, lambda scores: jnp.where(shown, scores, -3.0)),
        [*QKV, SHOWN],
        f"divide {UNFUSED} where",
    ),
    "rows hidden whole": (
        lambda q, k, v, shown: attend(q, k, v, lambda scores: jnp.where(shown, scores, LOWEST)),
        [*QKV, ((2, 1, 5, 1), bool)],
        "attention bitwise_not bitwise_or reduce_max reduce_mean where",
    ),
    "take": (lambda ids: jnp.take(w(9, 4), ids, 0), [IDS], "add equal gather less maximum minimum where where"),
    "positions": (lambda table: jnp.take(table, jnp.arange(1, 4)[None], 0), [(9, 4)], "slice"),
    "mask arithmetic": (lambda shown: (1 - shown.astype(jnp.float32)) * -1e9, [SHOWN], "where"),
}


@pytest.mark.parametrize("pipeline", ["cleanup,fuse", "cleanup,decompose{kinds=einsum},sink-transposes,fuse"])
@pytest.mark.parametrize("name", CASES)
def test_spellings_and_near_misses(name, pipeline):
    function, shapes, expected = CASES[name]
    left = left_by(function, shapes, pipeline=pipeline)
    if expected is None:
        assert "_norm" not in left
    else:
        assert sorted(left.replace("matmul", "einsum").split()) == expected.split()


@pytest.mark.parametrize("transposed", [False, True])
def test_a_tied_weight_stays_one(transposed):
    def tied(ids):
        table = jnp.asarray(w(48, 48))
        return table[ids] @ (table.T if transposed else table) * 2

    left = left_by(tied, [IDS]).split()
    assert "multiply" in left
    assert ("linear" in left) == transposed


def tanh_gelu(x, inner=lambda gate: gate):
    return x * inner(0.5 + 0.5 * jnp.tanh(0.7978845608 * (x + 0.044715 * x**3)))


IMPOSTORS = {
    "far out": lambda gate, x: jnp.where(x > 1e6, 0.5, gate),
    "at one point": lambda gate, x: jnp.where(x == 1.2345, 0.0, gate),
    "in a narrow band": lambda gate, x: jnp.where((x > 3.3001) & (x < 3.3002), 0.0, gate),
    "by a spike": lambda gate, x: gate + jnp.exp(-1e10 * (x - 0.777) ** 2),
    "by a tent": lambda gate, x: gate + jnp.maximum(0, 1 - 1e5 * jnp.abs(x + 77.7)),
    "by a small constant": lambda gate, x: gate + 1e-5,
}


@pytest.mark.parametrize("name", IMPOSTORS)
def test_a_function_that_differs_from_gelu(name):
    assert "gelu" not in left_by(lambda x: tanh_gelu(x, lambda gate: IMPOSTORS[name](gate, x)), [X])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: nn.sigmoid(x) + 1e-20, "add sigmoid"),
        (lambda x: jnp.where(x > 0, x, 0), "greater where"),
        (lambda x: jnp.maximum(x, 1e-30), "maximum"),
        (lambda x: jnp.clip(x, 0, 1e4), "clip"),
        (lambda x: x * nn.sigmoid(1.702 * x), "multiply multiply sigmoid"),
        (lambda x: (x * nn.sigmoid(x), nn.sigmoid(x)), "sigmoid silu"),
    ],
)
def test_activations_keep_what_sets_them_apart(function, expected):
    assert left_by(function, [X]) == expected
