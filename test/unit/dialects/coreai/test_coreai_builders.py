"""Vocabulary ops keep their values when written in Core AI, as Apple's runtime computes them."""

import sys

import numpy as np
import op_suite
import pytest
from coreai_conversion import assert_same_values, needs_coreai, outcome
from op_examples import EXAMPLES
from traced import tensor, traced

from irt import ops
from irt.ir import BOOL, DTYPES, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, TensorType
from irt.manager import written
from irt.shapes import symbolic
from irt.targets.coreai import Model
from irt.toolkit import fold_moves

pytestmark = needs_coreai

RNG = np.random.default_rng(0)
TYPES = [BOOL, I8, U8, I16, U16, I32, U32, F16, F32]
FLOATS = [0, -0.0, 1e-6, 0.25, 0.5, -0.5, 1, -1, 1.5, 2.5, -3.75, 9, 80, 3e9, -3e9, np.inf, -np.inf, np.nan]
ON_ALL = "add multiply maximum minimum equal not_equal less less_equal greater greater_equal"
ON_NUMBERS = f"{ON_ALL} subtract divide fmod mod abs negative sign relu"
ON_BITS = "bitwise_and bitwise_or bitwise_xor bitwise_not"
ELEMENTWISE = {
    "bool": f"{ON_ALL} {ON_BITS}",
    "float": f"{ON_NUMBERS} power floor ceil round_even round_away is_finite expm1 log1p atan2 sigmoid",
    "int": f"{ON_NUMBERS} {ON_BITS} floor_divide power shift_left shift_right_logical shift_right_arithmetic",
}


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def edges(dtype):
    if dtype.is_float:
        with np.errstate(over="ignore"):
            return np.array(FLOATS, dtype.numpy)
    low, high = dtype.limits
    numbers = {0, 1, -1, 2, 7, -7, 8, 16, 31, 32, low, low + 1, high, high // 2 + 1}
    return np.array(sorted(number for number in numbers if low <= number <= high), dtype.numpy)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_the_ends_of_each_type(dtype):
    definitions = [ops.DEFINITIONS[name] for name in ELEMENTWISE[dtype.kind.removeprefix("u")].split()]

    def body(x, y, rows):
        yield from (each(*(x, y)[: len(each.operand_names)]) for each in definitions)
        yield from (ops.cast(y, other) for other in TYPES)
        yield from (each(rows, 1) for each in (ops.reduce_max, ops.reduce_min, ops.argmax, ops.argmin, ops.argsort))
        yield ops.argsort(rows, 1, descending=True)
        if not dtype.is_float:
            yield from (ops.reduce_sum(rows, 1), ops.matmul(rows, rows, transpose_b=True))

    values = edges(dtype)
    rows = np.stack([np.tile(np.roll(values, shift)[:3], 2) for shift in range(len(values))])
    assert_same_values(lambda *xs: list(body(*xs)), values[:, None], values, rows)


@pytest.mark.parametrize("dtype", [I8, U8, I32, U32], ids=str)
def test_an_integer_division_is_not_merged_with_a_product(dtype):
    assert_same_values(lambda x: [x * 3 / 5, x / 3 * 5, x / 7 * 7, x / 2 / 3], edges(dtype))


@pytest.mark.parametrize("start", range(0, len(EXAMPLES), 20))
def test_each_op(start):
    """Twenty to a model, since loading one takes a while."""
    examples = [
        (list(map(tensor, types)), f) for types, f in EXAMPLES[start : start + 20] if "nx" not in "".join(types)
    ]
    examples = [(types, f) for types, f in examples if types]
    kinds = [type for types, _ in examples for type in types]
    arrays = [np.asarray(floats(*t.shape) if t.dtype.is_float else RNG.integers(0, 2, t.shape)) for t in kinds]

    def body(*inputs):
        given = iter(inputs)
        return [x for types, f in examples for x in ops.as_values(f(*(next(given) for _ in types)))]

    assert_same_values(body, *(x.astype(t.dtype.numpy) for x, t in zip(arrays, kinds)), types=kinds)


def weight(*shape, dtype=F32):
    return ops.constant(np.sin(np.arange(np.prod(shape)) + 1.0).reshape(shape), dtype)


def whole(name, *shape):
    low, high = DTYPES[name].limits
    return ops.constant(np.random.default_rng(1).integers(low, high + 1, shape), DTYPES[name])


def rotation(x, y):
    """The runtime would overwrite one variable before it has moved on."""
    start = ops.constant(0, I32), x, y, x + 10
    return ops.while_loop(*start, condition=lambda i, *_: [ops.less(i, 2)], body=lambda i, a, b, c: [i + 1, b, c, a])


def transposed_convs(x):
    paddings = [(2, 2), (1, 2)], [(0, 3), (4, 1)]
    yield from (ops.conv(x, weight(6, 2, 3, 3), padding=p, input_dilation=(2, 3), groups=2) for p in paddings)
    yield ops.conv(ops.reshape(x, (1, 4, 30)), weight(3, 4, 4), padding=[(2, 2)], input_dilation=[2], dilation=[2])
    yield ops.conv(ops.reshape(x, (1, 4, 2, 3, 5)), weight(3, 4, 2, 2, 2), padding=[(1, 1)] * 3, input_dilation=[2] * 3)


def resizes(x):
    for method in ("nearest", "linear"):
        for alignment in ("half_pixel", "asymmetric", "align_corners"):
            yield from (ops.resize(x, (1, 4, *new), None, method, alignment) for new in [(12, 15), (4, 7), (1, 5)])
    yield ops.resize(x, (1, 4, 10, 8), (0, 0, 1.7, 1.7))


def compressed():
    for name in ("i4", "ui4", "i8", "ui8"):
        yield ops.dequantize(whole(name, 40, 64), weight(40, 1))
        yield ops.dequantize(whole(name, 3, 5), weight(1, 5, dtype=F16), whole(name, 1, 1))
        yield ops.dequantize(whole(name, 40, 64), weight(40, 2), whole(name, 40, 2))
    for bits in (1, 2, 3, 4, 6, 8):
        yield (palette := ops.palette_lookup(whole(f"ui{bits}", 40, 63), weight(5, 1, 1 << bits, 1)))
    yield ops.dequantize(palette, weight(40, 1))
    yield ops.palette_lookup(whole("ui4", 3, 5), weight(16, 2), vector_axis=1)
    yield ops.dequantize(ops.palette_lookup(whole("ui4", 40, 64), whole("i8", 16, 1)), weight(40, 1))


def quantised(x):
    for scale, zero_point in [(weight(4, 1, 1), whole("i8", 4, 1, 1)), (ops.constant(0.02, F32), None)]:
        yield (steps := ops.quantize(x, ops.constant(np.abs(scale.weight.array()) / 9), zero_point, dtype=I8))
        yield ops.dequantize(steps, scale, zero_point)


def shared_weights(x):
    """Each is also read as it is, so that its stand-in would still be in the file after a fold."""
    ws = [ops.constant(np.sin(np.arange(1600) * step).reshape(40, 40), F32) for step in range(1, 8)]
    t = [ops.transpose(w, (1, 0)) for w in ws]
    products = [x @ t[0], t[1] @ x, x @ t[2], (x + 1) @ t[2], x @ t[3], x + t[3], ws[5] @ t[4], ws[6] + ops.exp(t[4])]
    return [*products, *(x * w for w in ws)]


IMAGE = floats(1, 4, 6, 5)
CASES = {
    "a loop whose variables change places": (rotation, floats(3), floats(3)),
    "a choice of three": (
        lambda x, i: ops.case(i, branches=[lambda n=n: [x + n] for n in range(3)]),
        IMAGE,
        np.int32(1),
    ),
    "a choice of inputs": (
        lambda x, y, c: ops.case(c, branches=[lambda: [x, x], lambda: [y, x]]),
        IMAGE,
        -IMAGE,
        np.False_,
    ),
    "weights that Apple's writer may fold": (shared_weights, floats(40, 40)),
    "transposed convolutions": (lambda x: list(transposed_convs(x)), IMAGE),
    "resizing": (lambda x: list(resizes(x)), IMAGE),
    "quantised activations": (lambda x: list(quantised(x)), IMAGE),
    "a pool in fp16": (lambda x: ops.average_pool(x, (1, 1, 3, 3), [1] * 4, [(0, 0)] * 4), np.float16(IMAGE + 3e4)),
    "narrow sums": (lambda x: ops.cumsum(x, 0), edges(I8)),
    "complex numbers": (lambda z: ops.fft(z * z), (IMAGE + 1j * floats(5)).astype(np.complex64)),
    "a product beyond int32": (lambda x: ops.cast(x, I64) * ops.cast(x, I64) / 3, edges(I32)),
    "an empty result": (lambda x: ops.slice_axis(x, 1, 2, 2), IMAGE),
    "large constants": (
        lambda x: [
            weight(50, 50),
            weight(50, 50) @ weight(50, 60),
            ops.greater(weight(50, 50), x),
            whole("i1", 50, 50),
        ],
        floats(50),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values_are_kept(name):
    assert_same_values(*CASES[name])


def test_compressed_weights_stay_compressed():
    def body(x):
        return [ops.cast(each, F32) * x for each in compressed()]

    module = written(traced(body, "f32"), "coreai")
    stored = [op.result for op in module.ops() if op.name == "coreai.constant"]
    assert all(x.size < 40 * 63 or x.dtype.is_integer for x in stored)
    assert_same_values(body, np.float32(2), tolerance=2e-3)


def test_a_weight_that_a_pass_has_transposed_is_written_as_it_was():
    def body(x):
        stored = ops.constant(np.sin(np.arange(300 * 400)).reshape(300, 400), F64)
        return ops.linear(x, fold_moves(ops.cast(ops.transpose(stored, (1, 0)), F32)))

    assert "coreai.transpose" not in [op.name for op in written(traced(body, "2x300xf32"), "coreai").ops()]
    assert_same_values(body, floats(2, 300), tolerance=1e-4)


def test_one_model_serves_every_size():
    def body(x):
        half = ops.conv(ops.transpose(x, (0, 2, 1)), weight(4, 4, 3), strides=[2], padding=[(1, 1)])
        rows = ops.layer_norm(ops.transpose(half, (0, 2, 1)), axes=2, epsilon=1e-5)
        steps = ops.arange(rows.shape[1], I32)
        attended = ops.attention(rows, rows, rows, ops.less_equal(steps, ops.expand_dims(steps, 1)), scale=0.5)
        return [ops.reshape(attended, [-1]), ops.resize(half, (2, 4, 2 * half.shape[2])), ops.flip(x, 1)]

    for length in (1, 4, 9):
        assert_same_values(body, floats(2, length, 4), types=[TensorType((2, symbolic(low=1), 4), F32)])


def test_reductions_along_an_axis_that_turns_out_to_be_empty():
    def body(x):
        rest = ops.slice_axis(x, 0, 1, x.shape[0])
        sums = [reduce(rest, 0) for reduce in (ops.reduce_sum, ops.reduce_prod, ops.reduce_max, ops.reduce_mean)]
        return [*sums, ops.reduce_min(ops.cast(rest, BOOL), 0), ops.matmul(rest, rest, transpose_a=True)]

    for length in (1, 3):
        assert_same_values(body, floats(length, 4), types=[TensorType((symbolic(low=1), 4), F32)])


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac has other kernels")
def test_the_runtime_sums_an_fp16_product_in_fp16_but_not_a_convolution():
    """This is the case that the manual shows. Both results should be 4,096."""

    def body(x):
        ones = ops.constant(np.ones((1, 4096)), F16)
        return ops.linear(x, ones), ops.conv(ops.reshape(x, (1, 4096, 1, 1)), ops.reshape(ones, (1, 4096, 1, 1)))

    for as_it_is, expected in ((True, [2048, 4096]), (False, [4096, 4096])):
        outputs = Model(traced(body, "1x4096xf16"), as_it_is=as_it_is)("main", {"arg0": np.ones((1, 4096))})
        assert [x.item() for x in outputs.values()] == expected


def test_a_sample_of_the_op_suite(corpus):
    outcomes = {case.name: outcome(case) for case in op_suite.cases(corpus, every=20)}
    assert not {name: why for name, (verdict, why) in outcomes.items() if verdict == "wrong"}
    assert sum(verdict == "right" for verdict, _ in outcomes.values()) >= 0.9 * len(outcomes)
