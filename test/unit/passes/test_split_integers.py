"""Integers on a Core ML that computes them in fp32 and whose `mod` truncates, against NumPy and JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mil_conversion import converted, halves, names, run
from traced import traced

import irt
from irt import ops
from irt.errors import UnsupportedError
from irt.ir import BOOL, F32, I8, I16, I32, I64, U16, U32, U64, TensorType
from irt.rewrite.report import Census
from irt.shapes import symbolic

RNG = np.random.default_rng(0)
TABLE = np.arange(1000, dtype=np.float32)


def numbers(dtype):
    """The ends of `dtype`, the borders of limbs, and numbers of every length."""
    powers = [(1 << bits) + step for bits in range(0, dtype.bits + 1, 8) for step in (-1, 0)]
    drawn = [int(RNG.integers(1 << 63)) >> int(RNG.integers(63)) for _ in range(6)]
    edges = [0, 3, 13, 31, 33, -1, -7, -65536, *dtype.limits, *powers, *drawn, *(-each for each in drawn[:3])]
    return np.array([each % (1 << 64) for each in edges], np.uint64).astype(dtype.numpy)


def assert_exact(function, *tables):
    """`function` of large numbers, which are looked up so that nothing folds."""

    def model(*rows):
        operands = [ops.gather(ops.constant(table), row) for table, row in zip(tables, rows)]
        return [part for x in ops.as_values(function(*operands)) for part in halves(x)]

    rows = np.ix_(*(np.arange(len(table), dtype=np.int32) for table in tables))
    original = traced(model, *rows)
    with np.errstate(all="ignore"):
        expected = run(original, rows)
    for actual, wanted in zip(run(converted(original), rows, pessimistic=True), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=2e-7 * (wanted.dtype.kind == "f"))


BINARY = "add subtract multiply maximum minimum less equal greater_equal bitwise_and bitwise_or bitwise_xor"
BINARY += " shift_left shift_right_logical shift_right_arithmetic"


@pytest.mark.parametrize("dtype", [I32, U32, I64, U64, I16, U16], ids=str)
def test_arithmetic(dtype):
    values = numbers(dtype)
    assert_exact(lambda x, y: [ops.DEFINITIONS[name](x, y) for name in BINARY.split()], values, values)


@pytest.mark.parametrize("dtype", [I32, U32, I64], ids=str)
def test_constant_operands_and_casts(dtype):
    def model(x):
        shifts = [shift(x, n) for shift in (ops.shift_left, ops.shift_right_arithmetic) for n in (5, 16, 19, 40)]
        casts = [ops.cast(x, each) for each in (BOOL, I8, U16, I32, U32, I64, F32)]
        divided = [x / 1000, ops.mod(x, 151_936), ops.fmod(x, 7), ops.floor_divide(x, 1 << 16)]
        return [*shifts, *casts, *divided, -x, ops.abs(x), ops.sign(x), ops.bitwise_not(x), ops.clip(x, 5, 1 << 30)]

    assert_exact(model, numbers(dtype))


@pytest.mark.parametrize(("dtype", "name"), [(I32, "divide"), (U32, "fmod")], ids=str)
def test_large_divisors(dtype, name):
    assert_exact(ops.DEFINITIONS[name], numbers(dtype), numbers(dtype))


@pytest.mark.parametrize("dtype", [I32, U64], ids=str)
def test_along_an_axis(dtype):
    def model(x):
        reductions = [each(x, 0) for each in (ops.reduce_sum, ops.cumsum, ops.reduce_max, ops.argmin, ops.argsort)]
        return [*reductions, *ops.top_k(x, 3), ops.pad(x, 1 << 30, [1], [2])]

    assert_exact(model, np.tile(numbers(dtype), 12))


def test_floats_and_their_bits():
    floats = np.float32([0, -0.0, 1e-45, 1e-39, -1.5, 1 - 2**-24, 70000.5, -3e9, 5e12, 2.0**63, -1e30, np.inf, np.nan])
    assert_exact(lambda x: [ops.bitcast(x, U32), *(ops.cast(x, each) for each in (U32, I64, U64))], floats)
    assert_exact(lambda x: ops.bitcast(x, F32), floats.view(np.int32))


def test_control_flow_carries_limbs():
    def model(x, flag):
        start = ops.constant(0, I32), x, x & 7
        _, hashed, few = ops.while_loop(
            *start, condition=lambda i, *_: [ops.less(i, 5)], body=lambda i, h, n: [i + 1, h * 31 + n, n + 1]
        )
        (kept,) = ops.barrier(hashed)
        odd = ops.reshape(ops.reduce_max(flag, (0, 1)), ())
        return ops.case(odd, branches=[lambda: [few, kept * kept], lambda: [few, few]])

    assert_exact(model, numbers(I64), np.array([True]))


def test_small_operands_stay_small_inside_an_op():
    x = np.int32([-(1 << 23), -70000, -9, -1, 0, 5, 65536, (1 << 24) - 1])[:, None]
    y = np.int32([-1000, -7, -1, 2, 255])
    functions = ["bitwise_and", "bitwise_or", "bitwise_xor", "fmod", "mod"]
    module = converted(traced(lambda x, y: [ops.DEFINITIONS[name](x, y) for name in functions], x, y))
    for actual, name in zip(run(module, [x, y], pessimistic=True), functions, strict=True):
        np.testing.assert_array_equal(actual, getattr(np, name)(x, y))


def test_a_remainder_of_floats_has_the_sign_of_the_divisor():
    x, y = np.float32([[-5.5], [5.5], [-4]]), np.float32([2, -2])
    np.testing.assert_array_equal(run(converted(traced(ops.mod, x, y)), [x, y], pessimistic=True)[0], x % y)


def test_a_model_that_comes_as_mil_keeps_its_mod():
    module = converted(traced(ops.add, "4xi32", "4xi32"))
    module.main.outputs[0].op.name = "mil.mod"
    assert names(irt.optimize(module, "cleanup")) == "mod"


def lookup(index):
    return ops.gather(ops.constant(TABLE), index, bounds="clamp")


@pytest.mark.parametrize(
    ("index", "inputs", "rows"),
    [
        (lambda id: ops.mod(id * 31 + 7, 1000), [[123_456_789, -5]], [466, 852]),
        (lambda a, b: ops.minimum(a * b, 999), [[65536, -65536, 3], [65536, 65536, 5]], [999, 0, 15]),
        (lambda a, b: ops.mod((a + b) * 3, 1000), [[2**31 - 1], [2**31 - 1]], [882]),
    ],
)
def test_what_is_assumed_of_ids_reaches_no_hash_or_product(index, inputs, rows):
    arrays = list(map(np.int64, inputs))
    module = converted(traced(lambda *given: lookup(index(*given)), *arrays))
    assert run(module, arrays)[0].tolist() == rows


@pytest.mark.parametrize(
    ("function", "dtype", "expected"),
    [
        (lambda x: ops.cast(ops.reduce_sum(x, 0), F32), I64, "reduce_sum cast"),
        (lambda x: (x + 1, ops.equal(x, 3)), I64, "add equal"),
        (lambda x: ops.cumsum(x, 0) * ops.cast(ops.not_equal(x, 1), I64), I64, "cumsum not_equal cast mul"),
        (lambda x: ops.cast(x * (x + 1), BOOL), I64, "add cast cast logical_and"),
        (lambda x: x * x + x * 640, I32, "square mul add"),
        (lambda x: ops.where(ops.less(x, 9), x, I32.limits[0]), I32, "less select"),
        (lambda x: ops.gather(ops.constant(TABLE), ops.cast(x, I64) + 1), F32, "cast add gather"),
    ],
)
def test_ordinary_integers_gain_no_ops(function, dtype, expected):
    assert names(converted(traced(function, TensorType((symbolic(low=1),), dtype)))) == expected


def test_a_binary_search_gives_positions():
    arrays = [TABLE[:5], np.float32([-1, 2.5, 9])]
    module = irt.optimize(irt.loads(jax.jit(jnp.searchsorted).lower(*arrays).as_text()), "coreml")
    assert run(module, arrays, pessimistic=True)[0].tolist() == [0, 3, 5]


def test_a_promised_range_spares_the_limbs():
    def product(**options):
        module = traced(lambda a, b: a * b, "4xi64", "4xi64")
        return irt.optimize(module, "coreml", **options)

    assert names(product(assume_range={"arg0": (0, 4000), "arg1": (0, 1)})) == "mul"
    with pytest.raises(UnsupportedError, match="would leave the model; --assume-range"):
        product()


@pytest.mark.parametrize("length", [4096, 4097, 70_000])
def test_a_long_sort_is_stable(length, monkeypatch):
    x = RNG.integers(0, length // 3, length).astype(np.float32)
    module, stable = converted(traced(lambda x: ops.argsort(x, 0), x)), ops.argsort.kernel
    assert names(module).count("argsort") == 2 + (length > 4096) + (length > 65536)
    monkeypatch.setattr(ops.argsort, "kernel", lambda x, axis, descending: np.flip(stable(x, axis, True), axis))
    np.testing.assert_array_equal(run(module, [x], pessimistic=True)[0], np.argsort(x, kind="stable"))


@pytest.mark.parametrize(
    "draw",
    [
        lambda key: jax.random.uniform(key, (3, 5)),
        lambda key: jax.random.randint(key, (6,), -3, 100_000),
        lambda key: jax.random.permutation(key, jnp.arange(9)),
    ],
    ids=["uniform", "randint", "permutation"],
)
def test_random_numbers(draw):
    key = np.uint32([7, 42])
    module = irt.optimize(irt.loads(jax.jit(draw).lower(key).as_text()), "coreml")
    np.testing.assert_array_equal(run(module, [key], pessimistic=True)[0], draw(key))


def random_arithmetic(seed):
    """A few steps on two inputs and on constants of any size, with casts between all widths."""
    rng = np.random.default_rng(seed)
    dtypes, steps = [I32, I32, U32, I64, I64, U64, I16, U16, I8], [*BINARY.split(), "mod", "divide"]

    def pick(items):
        return items[rng.integers(len(items))]

    def model(*values):
        values = list(values)
        for _ in range(5):
            x, name = ops.cast(pick(values[-2:]), pick(dtypes)), pick(steps)
            if name in ("mod", "divide") or rng.random() < 0.5:
                y = ops.constant(pick([1, 3, 16, 31, 127] if name in ("mod", "divide") else numbers(x.dtype)), x.dtype)
            else:
                y = ops.cast(pick(values), x.dtype)
            values.append(ops.cast(ops.DEFINITIONS[name](x, y), x.dtype))
        return halves(values[-1])

    arrays = [rng.integers(-50_000, 50_000, 32).astype(pick([np.int32, np.int64])) >> shift for shift in (0, 11)]
    return traced(model, *arrays), arrays


@pytest.mark.parametrize("seed", range(25))
def test_random_arithmetic(seed):
    original, arrays = random_arithmetic(seed)
    for actual, wanted in zip(run(converted(original), arrays, pessimistic=True), run(original, arrays), strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_a_long_count_is_split_without_being_stored():
    def model(x):
        return halves(ops.arange(70_000, I64) * 1_000_003 + x)

    arrays = [np.array([7], np.int64)]
    original = traced(model, *arrays)
    result = converted(original)
    assert Census.of(result).weight_bytes < 1000
    for actual, wanted in zip(run(result, arrays, pessimistic=True), run(original, arrays), strict=True):
        np.testing.assert_array_equal(actual, wanted)
