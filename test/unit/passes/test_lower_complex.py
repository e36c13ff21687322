"""Complex arithmetic on pairs of reals, against NumPy's own in 64 bits."""

import random

import numpy as np
import pytest
from traced import outputs, traced

import irt
from irt import ops
from irt.checking.interface import as_original, as_pairs
from irt.errors import UnsupportedError
from irt.ir import DTYPES, I32, UnknownWeight

C64 = DTYPES["complex<f32>"]
RNG = np.random.default_rng(0)


def complexes(*shape):
    return (RNG.standard_normal(shape) + 1j * RNG.standard_normal(shape)).astype(np.complex64)


def grid(*magnitudes):
    """Each with both signs as either part. With 0, that has both sides of every branch cut."""
    parts = np.float32([*magnitudes, *(-np.float32(magnitudes))])
    return np.stack(np.meshgrid(parts, parts), -1).view(np.complex64).ravel()


def lowered(function, *arrays):
    """The first output of `function` with no complex number left, as in Core ML."""
    return outputs(irt.optimize(traced(function, *arrays), "convert{to=mil}"), *map(as_pairs, arrays))[0]


def assert_close_where_finite(found, expected):
    found, counted = as_original(found, expected), np.abs(expected) < 1e38
    assert counted.mean() > 0.5
    np.testing.assert_allclose(found[counted], expected[counted], rtol=2e-5, atol=1e-37)


FUNCTIONS = {
    **{name: getattr(np, name) for name in ("abs", "sign", "exp", "expm1", "log", "sqrt", "conj", "negative")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "log1p": np.log1p,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "cbrt": lambda z: z ** (1 / 3),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_near_zero_far_out_and_on_its_cuts(name):
    z = grid(0, 1e-6, 0.3, 0.8, 2, 30)
    with np.errstate(all="ignore"):
        assert_close_where_finite(lowered(ops.DEFINITIONS[name], z), FUNCTIONS[name](z.astype(complex)))


@pytest.mark.parametrize("name", ["abs", "sign", "log", "sqrt", "rsqrt"])
def test_no_square_overflows_or_vanishes(name):
    z = grid(1e-30, 3e-25, 1e25, 4e30)
    assert_close_where_finite(lowered(ops.DEFINITIONS[name], z), FUNCTIONS[name](z.astype(complex)))


@pytest.mark.parametrize(
    ("name", "magnitudes"),
    [("divide", (0, 1e-25, 1, 1e25)), ("power", (0, 0.5, 2)), ("equal", (0, 1)), ("not_equal", (0, 1))],
)
def test_a_function_of_two(name, magnitudes):
    z, w = (each.ravel() for each in np.meshgrid(grid(*magnitudes), grid(*magnitudes)))
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(z.astype(complex), w.astype(complex))
    assert_close_where_finite(lowered(ops.DEFINITIONS[name], z, w), expected)


def random_step(rng, values):
    """One more value of the shape 4x4, as an op and as an array. Some have a part that is zero."""
    (z, a), (w, b) = rng.choice(values[-2:]), rng.choice(values)
    table = complexes(4, 4) / 2 if rng.random() < 0.5 else rng.choice([1, 2, 1j, 0.5 - 1j]) * np.eye(4)
    at, number = np.array([3, 0, 3, 1]), rng.choice([0, 1, -1, 1j, 2 + 1j])
    added = a.copy()
    np.add.at(added, at, b)
    steps = [
        lambda: (z + w, a + b),
        lambda: (z - w, a - b),
        lambda: (z * w, a * b),
        lambda: (z * ops.constant(number, C64) + ops.constant(number, C64), a * number + number),
        lambda: (z / (w * ops.conj(w) + 1), a / (b * b.conj() + 1)),
        lambda: (ops.cast(ops.real(z), C64), a.real + 0j),
        lambda: (ops.complex(0, ops.abs(z) ** 2), 1j * abs(a) ** 2),
        lambda: (ops.exp(ops.complex(0, ops.imag(z))), np.exp(1j * a.imag)),
        lambda: (z @ w, a @ b),
        lambda: (ops.linear(z, ops.constant(table, C64)), a @ table.T),
        lambda: (ops.transpose(ops.flip(z, 0), (1, 0)), a[::-1].T),
        lambda: (ops.pad(z, ops.constant(number, C64), (1, 0), (-1, 0)), np.vstack([np.full(4, number), a[:3]])),
        lambda: (ops.slice_axis(ops.concat(z, w, axis=0), 0, 2, 6), np.vstack([a[2:], b[:2]])),
        lambda: (ops.gather(z, ops.constant(at, I32)), a[at]),
        lambda: (ops.scatter_nd(z, ops.constant(at[:, None], I32), w, "add"), added),
        lambda: (ops.where(ops.constant(at > 1), z, w), np.where(at > 1, a, b)),
        lambda: (ops.broadcast_like(ops.reduce_mean(z, 0), z), np.broadcast_to(a.mean(0), (4, 4))),
        lambda: (ops.reduce_prod(z, 1) + w, a.prod(1, keepdims=True) + b),
        lambda: (ops.cumsum(z, 1), a.cumsum(1)),
        lambda: (ops.fft(z, 0, inverse=True), np.fft.ifft(a, axis=0)),
    ]
    return rng.choice(steps)()


def random_graph(seed, given):
    """A module, and what it makes of the arrays `given`."""
    rng, values = random.Random(seed), []

    def graph(*inputs):
        values.extend((z, array.astype(complex)) for z, array in zip(inputs, given))
        for _ in range(6):
            values.append(random_step(rng, values))
        return values[-1][0]

    return traced(graph, *given), values[-1][1]


@pytest.mark.parametrize("pipeline", ["coreml{precision=keep}", "convert{to=linalg}", "iree", "xla", "fuse"])
def test_random_graphs(pipeline):
    for seed in range(25):
        given = [complexes(4, 4) / 2, complexes(4, 4) / 2]
        original, expected = random_graph(seed, given)
        module = irt.optimize(original, pipeline)
        (found,) = outputs(module, *(map(as_pairs, given) if module.dialect == "mil" else given))
        allowed = 1e-4 * max(np.abs(expected).max(), 1)
        np.testing.assert_allclose(as_original(found, expected), expected, atol=allowed, err_msg=str(seed))


def test_loops_and_branches_carry_the_parts():
    def iterate(z, count):
        def step(i, w):
            (w,) = ops.case(ops.equal(i, 1), branches=[lambda: [ops.conj(w)], lambda: [w * w + z]])
            return [i + 1, *ops.barrier(w)]

        return ops.while_loop(ops.constant(0, I32), z, condition=lambda i, w: [ops.less(i, count)], body=step)[1]

    z = complexes(5)
    assert_close_where_finite(lowered(iterate, z, np.array(3, np.int32)), (z * z + z).conj() ** 2 + z)


def test_the_parts_of_an_unknown_weight_stay_unknown_and_apart():
    original = irt.loads("""func.func @main(%z: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
      %table = stablehlo.constant dense_resource<table> : tensor<4xcomplex<f32>>
      %0 = stablehlo.multiply %z, %table : tensor<4xcomplex<f32>>
      return %0 : tensor<4xcomplex<f32>>
    }""")
    stored = [op.attrs["val"] for op in irt.optimize(original, "convert{to=mil}").main.body if op.name == "mil.const"]
    assert sorted(each.name for each in stored if isinstance(each, UnknownWeight)) == ["table.imag", "table.real"]


def test_what_has_no_formula_is_refused():
    with pytest.raises(UnsupportedError, match="no formula for the erf of complex"):
        str(traced(lambda x: ops.abs(ops.erf(ops.complex(x, x))), "4xf32", dialect="linalg"))
