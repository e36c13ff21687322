"""Vocabulary ops keep their values when written in MIL, and coremltools accepts what is written."""

import numpy as np
import pytest
from coreml_support import judged, package
from mil_conversion import RNG, assert_same_values, converted, floats, halves, weight
from traced import traced

from irt import ops
from irt.ir import BF16, F32, F64, I8, I32, I64, U16, U32

SPECIAL = np.float32(
    [0, -0.0, 1e-30, -1e-6, 0.3, 0.5, -0.5, 1, -1, 1.5, 2.5, -3.7, 9, 80, 1e25, np.inf, -np.inf, np.nan]
)
EDGES = np.int32([0, 1, -1, 2, 7, -7, 30, 31, 32, 65536, 2**31 - 1, -(2**31), -123456789])


def ints(low, high, *shape, dtype=np.int32):
    return RNG.integers(low, high, shape).astype(dtype)


def high(x, *shape):
    return ops.reshape(x, shape or (2, 3, 2, 2, 3, 2))


def flat(function):
    return lambda *inputs: [ops.reshape(value, [1, -1]) for value in ops.as_values(function(*inputs))]


def conv(x, *shape, bias=False, **attrs):
    return ops.conv(x, weight(*shape), weight(shape[0]) if bias else None, **attrs)


def loop(x, limit):
    return ops.while_loop(
        ops.constant(0, I64),
        x,
        condition=lambda i, _: [ops.less(i, ops.cast(limit, I64))],
        body=lambda i, y: [i + 1, y * x],
    )[1]


def choice(selector, x, count):
    return ops.case(selector, branches=[lambda i=i: [x * (i + 2.0), x] for i in range(count)])


UNARY = [
    "expm1",
    "log1p",
    "erfc",
    "asinh",
    "acosh",
    "cbrt",
    "round_away",
    "round_even",
    "is_finite",
    "negative",
    "log",
    "rsqrt",
]
BITWISE = [
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "shift_left",
    "shift_right_logical",
    "shift_right_arithmetic",
    "divide",
    "fmod",
]
IMAGE, ROWS, FLAT = floats(1, 4, 6, 5), floats(5, 4), floats(144)
CASES = {
    **{name: (ops.DEFINITIONS[name], SPECIAL) for name in UNARY},
    "atan2": (ops.atan2, SPECIAL[:, None], SPECIAL),
    "float fmod": (ops.fmod, np.float32([[5.5], [-5.5], [-1e-20], [np.inf]]), np.float32([2, -2, np.inf, 0])),
    **{
        f"{name} of {dtype}": (ops.DEFINITIONS[name], EDGES.astype(dtype.numpy)[:, None], EDGES.astype(dtype.numpy))
        for name in BITWISE
        for dtype in (I32, I8, U16)
        if (name, dtype) != ("shift_right_logical", I32)
    },
    "logical shift": (lambda x, n: halves(ops.shift_right_logical(x, n)), EDGES[:, None], EDGES),
    "integer power": (ops.power, np.int32([[-2], [-1], [1], [3]]), np.int32([-3, -2, 0, 3])),
    "mask and not": (lambda x: (x & 255, ops.bitwise_not(x), ops.reduce_mean(x & 15, 0)), EDGES),
    "bits of f32": (
        lambda x: halves(ops.bitcast(x, I32)),
        np.float32([*SPECIAL, 1e-45, 1e-39, 3.4e38, 1 - 2**-24, 2**-126]),
    ),
    "f32 of bits": (lambda x: ops.bitcast(x, F32), np.int32([*EDGES, 0x7F800000, 0x3F800001])),
    "bits of f16": (lambda x: ops.bitcast(x, U16), np.float16([0, -0.0, 6e-8, -1.5, 65504, np.inf])),
    "rotation": (lambda x: halves(ops.shift_left(x, 13) | ops.shift_right_logical(x, 19)), EDGES),
    "narrow sums": (lambda x: (ops.greater(x + x, x), ops.cumsum(x, 0), -x), np.uint8([200, 100, 0, 255])),
    "narrow moves": (lambda x: (ops.concat(x, x, axis=0), ops.broadcast_to(x, (2, 3))), np.int8([-128, 0, 127])),
    "booleans": (lambda a, b: (a + b, ops.less(a, b), ops.reduce_min(a, 0)), ROWS > 0, ROWS.T[0, :4] > 0),
    "select wider than its choices": (
        lambda c, x: (ops.where(c, ops.constant(0, F32), -np.inf), ops.where(c, x, 2), ops.where(c, x, -x)),
        floats(3, 500, 1) > 0,
        floats(4),
    ),
    "scalar and vector": (lambda x, y: ops.concat(ops.reshape(x, [1]), y, axis=0), np.float32(2), floats(3)),
    "boolean gather": (ops.gather, ROWS > 0, np.int32([4, 0])),
    "bfloat16": (lambda x: ops.tanh(x * 3) @ ops.cast(weight(4, 2), BF16), ROWS.astype(BF16.numpy)),
    "f64 statistics": (lambda x: ops.cast(ops.reduce_mean(ops.cast(x, F64), 1), F32), ROWS),
    "i64 ids and mask": (
        lambda ids, mask: (
            ops.gather(weight(9, 2), ids + ops.cumsum(mask, 0) * mask, bounds="clamp"),
            ops.cast(1 - mask, F32),
        ),
        np.int64([1, 2, 30, -9]),
        np.int64([1, 1, 1, 0]),
    ),
    "u32 hash": (lambda x: ops.cast(ops.shift_right_logical(ops.cast(x, U32) * 2654435761, 20), I32), EDGES),
    "pad": (lambda x, v: ops.pad(x, v, (1, -1), (-2, 2), (1, 2)), ROWS, np.float32(7)),
    "integer pad": (lambda x: ops.pad(x, 3, (1, 0), (0, 2), (0, 1)), ints(0, 9, 2, 3)),
    "pad of nothing": (lambda x: ops.pad(ops.slice_axis(x, 0, 0, 0), 2, (1, 0), (0, 0)), ROWS),
    "sum of nothing": (lambda x: ops.reduce_sum(ops.slice_axis(x, 0, 0, 0), 0), ROWS),
    "long arange": (lambda x: x + ops.arange(2000, F32), floats(1, 1)),
    "channels-last pool": (
        lambda x: ops.reduce_window(x, "minimum", (1, 2, 3, 1), padding=[(0, 0), (1, 0), (1, 2), (0, 0)]),
        IMAGE,
    ),
    "window sum": (lambda x: ops.reduce_window(x, "add", (2, 3), (2, 1), [(1, 1), (0, 0)]), ROWS),
    "general window": (
        lambda x: ops.reduce_window(
            x, "multiply", (1, 2, 7, 3), (1, 1, 2, 1), [(0, 0), (-1, 2), (6, 0), (1, 1)], (1, 2, 1, 2)
        ),
        IMAGE,
    ),
    "average": (
        lambda x: ops.average_pool(x, (1, 3, 1, 2), (1, 2, 1, 1), ((0, 0), (1, 1), (0, 0), (0, 1)), False),
        IMAGE,
    ),
    "channels-last conv": (lambda x: ops.conv(x, weight(2, 3, 5, 2), layout=ops.Layout.channels_last(4)), IMAGE),
    "cropping conv": (lambda x: conv(x, 2, 2, 2, 2, bias=True, groups=2, padding=[(-1, 1), (0, -1)]), IMAGE),
    "transposed conv": (
        lambda x: conv(x, 6, 2, 3, 2, bias=True, groups=2, input_dilation=(2, 3), padding=[(1, 2), (0, 1)]),
        IMAGE,
    ),
    "padded transposed conv": (
        lambda x: conv(x, 2, 4, 2, 2, bias=True, input_dilation=(2, 2), padding=[(3, 0), (-1, 2)]),
        IMAGE,
    ),
    "strided transposed conv": (lambda x: conv(x, 2, 4, 2, 2, input_dilation=(2, 2), strides=(3, 1)), IMAGE),
    "run-time kernel": (lambda x, k, b: ops.conv(x, k, b, dilation=(2, 1)), IMAGE, floats(3, 4, 2, 2), floats(3)),
    "integer conv": (
        lambda x, k: ops.conv(x, k, groups=2, strides=[2], padding=[(1, 0)]),
        ints(-9, 9, 2, 4, 7),
        ints(-9, 9, 6, 2, 3),
    ),
    "run-time linear": (
        lambda x, w, b: (ops.linear(x, w, b), ops.linear(x, weight(3, 4), b)),
        ROWS,
        floats(3, 4),
        floats(3),
    ),
    "einsum": (lambda q, k: ops.einsum(q, k, "bchq,bkhc->bkhq"), IMAGE, floats(1, 3, 6, 4)),
    "run-time norm": (lambda x, g, b: ops.layer_norm(x, g, b, axes=1, epsilon=1e-5), IMAGE, floats(4), floats(4)),
    "group norms": (lambda x: [ops.group_norm(x, weight(4), groups=n, epsilon=1e-5) for n in (2, 4)], IMAGE),
    "flat batch norm": (lambda x: ops.batch_norm(x, *[ops.abs(weight(4))] * 4, epsilon=1e-3), ROWS),
    "decomposed": (lambda x: (ops.rms_norm(x, weight(4), axes=1, epsilon=1e-6), ops.log_softmax(x, 0)), ROWS),
    "attention": (lambda x, mask: ops.attention(x, x, x, mask, scale=0.3), IMAGE, np.tril(np.ones((6, 6), bool))),
    "grouped attention": (lambda x, kv: ops.attention(x, kv, kv, scale=1.0), IMAGE, floats(1, 1, 3, 5)),
    "bounds": (
        lambda x, i: (ops.gather(x, i, bounds="clamp"), ops.gather(x, ops.fmod(i, 4), 1, bounds="wrap")),
        ROWS,
        EDGES,
    ),
    "narrow indices": (lambda x, i: ops.gather(x, i, bounds="clamp"), ROWS, np.uint16([65535, 1])),
    "batched gather": (lambda x, i: ops.gather(x, i, 3, 1), floats(2, 3, 4, 5), ints(0, 5, 2, 3)),
    "batched gather_nd": (lambda x, i: ops.gather_nd(x, i, 1, "wrap"), floats(2, 5), np.int32([[-1], [-2]])),
    "dropping scatter": (
        lambda x, i, u: ops.scatter_nd(x, i, u, "add", "drop"),
        ROWS,
        np.int32([[1, 1], [5, 0], [0, -1], [1, 1]]),
        floats(4),
    ),
    "one scatter": (lambda x, i, u: ops.scatter_nd(x, i, u, None, "clamp"), ROWS, np.int32([9]), floats(4)),
    "slices": (
        lambda x, i, j: (ops.dynamic_slice(x, i, j, sizes=(2, 3)), ops.dynamic_update_slice(x, weight(2, 1), i, j)),
        ROWS,
        np.int32(9),
        np.int32(-1),
    ),
    "sort with ties": (lambda x: (ops.argsort(x, 1), ops.argsort(x, 1, True)), ints(0, 3, 2, 40).astype(np.float32)),
    "loop": (loop, ROWS, np.int32(3)),
    **{
        f"branch {i} of {n}": (lambda s, x, n=n: choice(s, x, n), np.int32(i), ROWS)
        for n, i in [(1, 0), (2, -1), (5, 1), (5, -1)]
    },
    "high broadcast": (
        flat(lambda x, y: high(x, 2, 1, 2, 1, 3, 1) * high(y, 1, 3, 1, 2, 1, 2)),
        floats(12),
        floats(12),
    ),
    "high transpose": (
        flat(lambda x: [ops.transpose(high(x), perm) for perm in ([5, 3, 1, 4, 2, 0], [0, 1, 4, 5, 2, 3])]),
        FLAT,
    ),
    "high reductions": (
        flat(lambda x: (ops.reduce_max(high(x), (0, 2, 4)), ops.argmax(high(x), 4), ops.flip(high(x), (1, 2)))),
        FLAT,
    ),
    "high moves": (flat(lambda x: ops.pad(ops.slice(high(x), [0, 1] * 3, [2, 2] * 3), 1, [1, 0] * 3, [0] * 6)), FLAT),
    "high products": (flat(lambda x: (high(x) @ high(x, 2, 3, 2, 2, 2, 3), ops.linear(high(x), weight(3, 2)))), FLAT),
    "high norms": (
        flat(lambda x: (ops.softmax(high(x), 1), ops.layer_norm(high(x), weight(3, 2), axes=(4, 5), epsilon=0.1))),
        FLAT,
    ),
    "high gathers": (flat(lambda x, i: (ops.gather(high(x), i, 4), ops.gather_nd(high(x), i))), FLAT, ints(0, 2, 3, 2)),
    "high slices": (
        flat(
            lambda x, i: ops.dynamic_update_slice(
                high(x), ops.dynamic_slice(high(x), *[i] * 6, sizes=[1, 2] * 3), *[i - 1] * 6
            )
        ),
        FLAT,
        np.int32(1),
    ),
}


@pytest.mark.parametrize("opset", [15, 18])
@pytest.mark.parametrize("name", CASES)
def test_values_are_kept_and_coremltools_accepts_the_package(name, opset, tmp_path):
    function, *arrays = CASES[name]
    original = traced(function, *arrays)
    module = converted(original, opset)
    assert_same_values(original, module, arrays)
    judged(package(module, tmp_path / "model.mlpackage"))


def test_any_transpose_of_a_high_rank_is_split_rightly():
    for _ in range(30):
        shape, perm = RNG.integers(1, 4, 8).tolist(), RNG.permutation(8).tolist()
        x = floats(np.prod(shape))
        original = traced(flat(lambda x, shape=shape, perm=perm: ops.transpose(high(x, *shape), perm)), x)
        assert_same_values(original, converted(original), [x])
