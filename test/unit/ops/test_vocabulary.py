"""The vocabulary's constructors, folds and kernels against NumPy, and ranges against the values that occur."""

import random

import numpy as np
import pytest
from traced import tensor

from irt import Value, ops
from irt.analysis import Range, Ranges
from irt.errors import InvalidOp
from irt.ir import BOOL, DTYPES, F16, F32, I8, I16, I32, U8, U16, floating_ops
from irt.shapes import without_ones


def evaluated(results, arrays):
    """`arrays`, with the value of everything that `results` depend on."""
    arrays = dict(arrays)
    for op in floating_ops([result.op for result in results]):
        arrays.update(zip(op.results, ops.evaluate(op, [arrays[x] for x in op.operands])))
    return arrays


def move(rng, x, array):
    """One random step of the kinds that constructors fold, on a value and on its array."""
    axis = rng.randrange(x.rank)
    perm = rng.sample(range(x.rank), x.rank)
    start, stop = sorted(rng.sample(range(x.shape[axis] + 1), 2))
    step = rng.randint(1, 2)
    wider = (2,) * (x.size < 50 and x.rank < 4) + tuple(3 if size == 1 else size for size in x.shape)
    shape = rng.choice([(-1,), x.shape[::-1], (1, *x.shape), (*x.shape, 1), without_ones(x.shape) or (1,)])[-5:]
    shape = shape if -1 in shape or np.prod(shape) == x.size else (-1,)
    row = np.arange(x.shape[-1], dtype=np.int32)
    steps = [
        lambda: (ops.reshape(x, shape), array.reshape(shape)),
        lambda: (ops.transpose(x, perm), array.transpose(perm)),
        lambda: (ops.broadcast_to(x, wider), np.broadcast_to(array, wider)),
        lambda: (ops.slice_axis(x, axis, start, stop, step), array.take(range(start, stop, step), axis)),
        lambda: (ops.concat(x, -x, axis=axis), np.concatenate([array, -array], axis)),
        lambda: (ops.flip(x, axis), np.flip(array, axis)),
        lambda: (ops.reduce_max(x, axis), array.max(axis, keepdims=True)),
        lambda: (ops.gather(x, ops.constant([start], I32), axis), array.take([start], axis)),
        lambda: (ops.broadcast_to(ops.constant(row), x.shape) - x, row - array),
        lambda: (x * ops.full(wider, step, I32), array * np.full(wider, step, np.int32)),
    ]
    return rng.choice(steps)()


def test_folds_keep_shapes_and_elements():
    rng = random.Random(0)
    for _ in range(400):
        given = np.arange(12, dtype=np.int32).reshape(rng.choice([(2, 2, 3), (3, 1, 4), (12,)]))
        x, array = (source := Value(tensor(given))), given
        for _ in range(6):
            x, array = move(rng, x, array)
            assert x.shape == array.shape
        np.testing.assert_array_equal(evaluated([x], {source: given})[x], array, strict=True)


def test_moves_that_undo_each_other_fold_away():
    x = Value(tensor("2x3x4xf32"))
    assert ops.transpose(ops.transpose(x, (2, 0, 1)), (1, 2, 0)) is x
    assert ops.reshape(ops.reshape(x, (6, 4)), (2, -1, 4)) is x
    assert ops.slice_axis(ops.concat(-x, x, axis=1), 1, 3, 6) is x


EDGES = [0, 1, -1, 0.5, -2.5, 127, 128, 255, 256, 2049, 32767, 32768, -32769, 65504, 65535, 65536, 70000]
TYPES = [BOOL, I8, U8, I16, U16, I32, F16, F32, DTYPES["bf16"]]


def edge_values(dtype):
    with np.errstate(all="ignore"):
        if dtype.is_float:
            return np.array([*EDGES, -0.0, np.nan, np.inf]).astype(dtype.numpy)
        return np.array([*EDGES, *dtype.limits]).astype(np.int64).astype(dtype.numpy)


def test_a_chain_of_casts_gives_what_each_cast_gives_in_turn():
    def cast(array, dtype):
        x = Value(tensor(array))
        return evaluated([y := ops.cast(x, dtype)], {x: array})[y]

    for first in TYPES:
        x = Value(tensor(given := edge_values(first)))
        for middle in TYPES:
            for last in TYPES:
                found = evaluated([y := ops.cast(ops.cast(x, middle), last)], {x: given})[y]
                wanted = cast(cast(given, middle), last)
                np.testing.assert_array_equal(found.astype(float), wanted.astype(float), f"{first} {middle} {last}")


@pytest.mark.parametrize(
    ("fold", "is_identity"),
    [
        (lambda x: x * 1, True),
        (lambda x: x + -0.0, True),
        (lambda x: x - 0, True),
        (lambda x: ops.maximum(-np.inf, x), True),
        (lambda x: x + 0, False),  # -0 + 0 is 0.
        (lambda x: x - -0.0, False),
        (lambda x: 1 / x, False),
        (lambda x: 0 - x, False),
        (lambda x: x + 1e-30, False),
    ],
)
def test_only_exact_identities_fold(fold, is_identity):
    x = Value(tensor("2xf32"))
    assert (fold(x) is x) == is_identity


A, B, W = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in [(2, 3, 4), (2, 4, 4), (4, 3, 2)])
N, D = np.int32([7, -7, 7, -7]), np.int32([2, 2, -2, -2])
E = np.exp(A)
KERNELS = {
    "divide": (ops.divide, [N, D], [3, -3, -3, 3]),
    "floor_divide": (ops.floor_divide, [N, D], N // D),
    "fmod": (ops.fmod, [N, D], [1, -1, 1, -1]),
    "mod": (ops.mod, [N, D], N % D),
    "round_away": (ops.round_away, [np.float32([0.5, -2.5, 0.49999997])], [1, -3, 0]),
    "saturating cast": (lambda x: ops.cast(x, I16), [np.float32([1e9, -1e9, -1.9, np.nan])], [32767, -32768, -1, 0]),
    "wrapping cast": (lambda x: ops.cast(x, I16), [np.int32([70000, 50256])], [4464, -15280]),
    "sigmoid": (ops.sigmoid, [A], E / (1 + E)),
    "softplus": (ops.softplus, [A], np.log1p(E)),
    "softmax": (lambda x: ops.softmax(x, 1), [A], E / E.sum(1, keepdims=True)),
    "logsumexp": (lambda x: ops.logsumexp(x, (0, 2)), [A], np.log(E.sum((0, 2), keepdims=True))),
    "layer_norm": (
        lambda x: ops.layer_norm(x, axes=1, epsilon=0.5),
        [A],
        (A - A.mean(1, keepdims=True)) / np.sqrt(A.var(1, keepdims=True) + 0.5),
    ),
    "cumsum": (lambda x: ops.cumsum(x, 0, reverse=True), [N], [0, -7, 0, -7]),
    "argsort": (lambda x: ops.argsort(x, 0, descending=True), [N], [0, 2, 1, 3]),
    "pad": (lambda x: ops.pad(x, 9, [-1], [1], [1]), [N], [9, -7, 9, 7, 9, -7, 9]),
    "tile": (lambda x: ops.tile(x, (2, 1, 3)), [A], np.tile(A, (2, 1, 3))),
    "clamped gather": (lambda x, at: ops.gather(x, at, 2, bounds="clamp"), [A, N], A[..., [3, 0, 3, 0]]),
    "wrapped gather": (lambda x, at: ops.gather(x, at, 1, bounds="wrap"), [A, D], A[:, D]),
    "swapped matmul": (lambda a, b: a @ ops.transpose(b, (0, 2, 1)), [A, B], A @ B.mT),
    "window": (lambda x: ops.reduce_window(x, "maximum", [2], [2], [(1, 0)]), [-np.abs(N) + D], [-5, -5]),
    "conv": (
        lambda x, kernel: ops.conv(x, kernel, dilation=[2]),
        [A, W],
        np.einsum("bcx,oc->box", A[..., :2], W[..., 0]) + np.einsum("bcx,oc->box", A[..., 2:], W[..., 1]),
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_and_its_constant_fold(name):
    build, arrays, right = KERNELS[name]
    inputs = {Value(tensor(array)): array for array in arrays}
    result = build(*inputs)
    assert result.shape == np.shape(right)
    for found in (evaluated([result], inputs)[result], build(*map(ops.constant, arrays)).weight.array()):
        np.testing.assert_allclose(found, right, rtol=1e-5, atol=1e-6)


def test_every_einsum_and_its_decomposition():
    rng, sizes = random.Random(0), dict(zip("abcde", (2, 2, 3, 1, 3)))
    for _ in range(200):
        places = {letter: rng.choice(["01", "02", "12", "012"]) for letter in rng.sample("abcde", rng.randint(1, 5))}
        terms = [[letter for letter in places if term in places[letter]] for term in "012"]
        terms = ["".join(rng.sample(term, len(term))) for term in terms]
        shapes, equation = ([sizes[letter] for letter in term] for term in terms[:2]), "{},{}->{}".format(*terms)
        arrays = [np.arange(np.prod(shape), dtype=np.float32).reshape(shape) for shape in shapes]
        inputs = {Value(tensor(array)): array for array in arrays}
        results = [ops.einsum(*inputs, equation)]
        results += ops.decompose(results[0].op) if results[0].producer("einsum") else []
        for result in results:
            np.testing.assert_array_equal(
                evaluated([result], inputs)[result], np.einsum(equation, *arrays), strict=True
            )


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda x: x + ops.cast(x, F16), "one element type"),
        (lambda x: x + ops.transpose(x, (1, 0)), "do not broadcast"),
        (lambda x: x @ x, "cannot multiply"),
        (lambda x: ops.transpose(x, (0, 0)), "no permutation"),
        (lambda x: ops.softmax(x, 2), "no axis 2"),
        (lambda x: ops.slice_axis(x, 0, 0, 3), "leaves"),
    ],
)
def test_operands_that_do_not_fit_are_refused(build, cause):
    with pytest.raises(InvalidOp, match=cause):
        build(Value(tensor("2x3xf32")))


def random_step(rng, values):
    x = rng.choice(values[-4:])
    with np.errstate(all="ignore"):
        number = ops.constant(rng.choice(edge_values(x.dtype)), x.dtype)
    y = rng.choice([number, ops.cast(rng.choice(values), x.dtype)])
    test = rng.choice([ops.less, ops.less_equal, ops.greater, ops.greater_equal, ops.equal, ops.not_equal])(x, y)
    logic = [lambda: x & y, lambda: x | y, lambda: ops.bitwise_not(x)]
    arithmetic = [ops.add, ops.subtract, ops.multiply, ops.divide, ops.floor_divide, ops.fmod, ops.mod]
    steps = [
        lambda: test,
        lambda: ops.cast(x, rng.choice(TYPES)),
        lambda: rng.choice([ops.maximum, ops.minimum])(x, y),
        lambda: ops.where(test, *rng.sample([x, y], 2)),
        lambda: ops.broadcast_to(rng.choice([ops.reduce_max, ops.reduce_min, ops.argmax])(x, 0), x.shape),
    ]
    steps += logic * (not x.dtype.is_float) + (x.dtype is not BOOL) * [
        lambda: rng.choice(arithmetic)(x, y),
        lambda: rng.choice(arithmetic)(y, x),
        lambda: ops.where(test, *rng.sample([x, x + number], 2)),
        lambda: rng.choice([ops.negative, ops.abs])(x),
        lambda: ops.clip(x, 1, 100),
        lambda: ops.cumsum(x, 0),
    ]
    return rng.choice(steps)()


def test_every_value_lies_in_its_range():
    rng, telling = random.Random(0), 0
    for case in range(400):
        dtype = rng.choice(TYPES)
        given = np.array(rng.choices(edge_values(dtype), k=rng.choice([2, 8])), dtype.numpy)
        values = [Value(tensor(given))]
        for _ in range(8):
            values.append(random_step(rng, values))
        known = given.astype(float)
        ranges = Ranges({values[0]: Range(known.min(), known.max())} if np.isfinite(known).all() else {})
        for x, array in evaluated(values, {values[0]: given}).items():
            (low, high), array = ranges[x], array.astype(float)
            is_within = ((low <= array) & (array <= high)) | (np.isnan(array) & (not ranges[x].is_finite))
            assert is_within.all(), (case, x, x.op and x.op.operands, ranges[x], array)
            telling += not x.is_weight and ranges[x] != Range.of(x.dtype)
    assert telling > 1000


def test_ranges_that_are_easy_to_get_wrong():
    x, n = Value(tensor("2xf32")), Value(tensor("2xi32"))
    ranges = Ranges({x: Range(0.05, 0.1), n: Range(-5, 4)})
    assert ranges[ops.where(ops.less(n, 0), n + 5, n)] == (0, 4)
    assert ranges[ops.sign(n)] == (-1, 1)
    assert ranges[ops.greater_equal(x, 0.1)] == (False, True)
    assert not ranges[ops.cast(x, DTYPES["complex<f32>"])].is_finite
    assert Range(0, 2048).fits(F16) and not Range(0, 2049).fits(F16)
