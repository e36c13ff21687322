"""Fourier transforms and their decompositions, against NumPy in 64 bits."""

import numpy as np
import pytest
from traced import outputs, tensor, traced

import irt
from irt import Value, ops
from irt.checking.interface import as_original, as_pairs
from irt.errors import InvalidOp, UnsupportedError

RNG = np.random.default_rng(0)
LENGTHS = [1, 2, 3, 15, 256, 257, 400, 1024, 1025, 1031, 2 * 1031, 2048, 48000]
"""One product, split once or twice, and primes, which are convolutions."""


def reals(*shape):
    return RNG.standard_normal(shape, np.float32)


def complexes(*shape):
    return reals(*shape) + 1j * reals(*shape)


def assert_computes(transform, x, expected):
    """As the op itself, which is written in StableHLO and read back, and as products."""
    module = traced(transform, x)
    lowered = irt.optimize(module, "convert{to=mil}")
    for found in (outputs(module, x)[0], as_original(outputs(lowered, as_pairs(x))[0], expected)):
        assert found.shape == expected.shape
        assert np.linalg.norm(found - expected) <= 2e-6 * np.linalg.norm(expected)


@pytest.mark.parametrize("n", LENGTHS)
def test_each_kind_at_any_length(n):
    x, z, half = reals(2, n), complexes(2, n), complexes(2, n // 2 + 1)
    assert_computes(ops.fft, z, np.fft.fft(z.astype(complex)))
    assert_computes(lambda z: ops.fft(z, inverse=True), z, np.fft.ifft(z.astype(complex)))
    assert_computes(ops.rfft, x, np.fft.rfft(x.astype(float)))
    assert_computes(lambda z: ops.irfft(z, n), half, np.fft.irfft(half.astype(complex), n))


@pytest.mark.parametrize("axes", [(0,), (0, 2), (1, 3), (0, 1, 2, 3)])
def test_any_axes(axes):
    x, z = reals(3, 4, 5, 6), complexes(3, 4, 5, 6)
    length = 2 * z.shape[axes[-1]] - 1
    sizes = [*(z.shape[axis] for axis in axes[:-1]), length]
    assert_computes(lambda x: ops.fft(x, axes), x, np.fft.fftn(x, axes=axes))
    assert_computes(lambda z: ops.fft(z, axes, inverse=True), z, np.fft.ifftn(z, axes=axes))
    assert_computes(lambda x: ops.rfft(x, axes), x, np.fft.rfftn(x, axes=axes))
    assert_computes(lambda z: ops.irfft(z, length, axes), z, np.fft.irfftn(z, sizes, axes))


@pytest.mark.parametrize("n", [16, 2048])
def test_the_ends_of_a_real_spectrum_have_no_imaginary_part(n):
    spectrum = complexes(n // 2 + 1)
    expected = np.fft.irfft(spectrum)
    spectrum.imag[[0, -1]] = np.nan
    assert_computes(lambda z: ops.irfft(z, n), spectrum, expected)
    (pairs,) = outputs(irt.optimize(traced(ops.rfft, f"8x{n}xf32"), "convert{to=mil}"), reals(8, n))
    assert pairs[:, [0, -1], 1].tobytes() == bytes(4 * 16)  # Not -0 either, whose phase would be -π.


@pytest.mark.parametrize("n", [48000, 48017, 1 << 20])
def test_tables_and_work_stay_far_below_the_square_of_the_length(n):
    module = irt.optimize(traced(ops.rfft, f"{n}xf32"), "convert{to=mil}")
    irt.dialects.view(module)
    assert sum(op.result.size for op in module.ops() if op.name == "constant") < 30 * n
    assert sum(map(ops.flops, module.ops())) < 100 * n**1.5


def test_a_symbolic_batch_converts_and_a_symbolic_length_says_why_not():
    module = irt.optimize(traced(lambda x: ops.irfft(ops.rfft(x), 1200), "?x1200xf32"), "convert{to=mil}")
    for x in (reals(1, 1200), reals(3, 1200)):
        np.testing.assert_allclose(outputs(module, x)[0], x, atol=1e-5)
    for dialect in ("stablehlo", "mil"):
        with pytest.raises(UnsupportedError, match=r"needs? a fixed length"):
            str(traced(ops.rfft, "2x?xf32", dialect=dialect))


@pytest.mark.parametrize(
    ("build", "spelt", "cause"),
    [
        (ops.fft, "4xi32", "takes no i32"),
        (lambda x: ops.rfft(ops.fft(x)), "4xf32", "takes floats"),
        (lambda x: ops.irfft(x, 8), "4xf32", "no spectrum of a length of 8"),
        (lambda x: ops.complex(x, x), "4xi32", "must be floats"),
        (ops.from_pairs, "4xf32", "last axis of 2"),
    ],
)
def test_operands_that_do_not_fit_are_refused(build, spelt, cause):
    with pytest.raises(InvalidOp, match=cause):
        build(Value(tensor(spelt)))


def test_parts_fold():
    x, y, z = Value(tensor("2x3xf32")), Value(tensor("2x3xf32")), Value(tensor(complexes(3)))
    assert (ops.real(ops.complex(x, y)), ops.imag(ops.complex(x, y))) == (x, y)
    assert ops.complex(ops.real(z), ops.imag(z)) is z
    assert ops.real(ops.cast(x, z.dtype)) is x and ops.imag(ops.cast(x, z.dtype)).scalar == 0
