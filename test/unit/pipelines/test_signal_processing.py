"""JAX programs with complex numbers and Fourier transforms, on their way to Core ML and IREE."""

from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from coreml_support import judged, package
from jax.scipy import signal

import irt
from irt.checking import check
from irt.checking.interface import as_original, as_pairs

RNG = np.random.default_rng(0)
MEL = RNG.random((201, 20), np.float32)


def reals(*shape):
    return RNG.standard_normal(shape, np.float32)


def complexes(*shape):
    return reals(*shape) + 1j * reals(*shape)


def frame_positions(count, length, hop):
    return jnp.arange(count)[:, None] * hop + jnp.arange(length)


def log_mel(x):
    frames = x[:, frame_positions((x.shape[1] - 400) // 160 + 1, 400, 160)]
    return jnp.log(jnp.abs(jnp.fft.rfft(frames * jnp.hanning(400))) ** 2 @ MEL + 1e-6)


def overlap_add(spectra):
    batch, count, _ = spectra.shape
    frames = jnp.fft.irfft(spectra) * np.hanning(24)
    return jnp.zeros((batch, count * 6 + 18)).at[:, frame_positions(count, 24, 6)].add(frames)


def rotary(x):
    turns = jnp.exp(1j * jnp.outer(jnp.arange(x.shape[1]), 10000 ** -(jnp.arange(4) / 4)))
    pairs = x.reshape(*x.shape[:-1], 4, 2)
    turned = jax.lax.complex(pairs[..., 0], pairs[..., 1]) * turns[:, None]
    return jnp.stack([turned.real, turned.imag], -1).reshape(x.shape)


PROGRAMS = {
    "log_mel": (log_mel, "b, n + 400", [reals(2, 1700), reals(1, 900)]),
    "stft": (lambda x: signal.stft(x, nperseg=48, nfft=64)[2], "b, 300", [reals(2, 300), reals(1, 300)]),
    "istft": (lambda z: signal.istft(z, nperseg=30)[1], "2, 16, 9", [complexes(2, 16, 9)]),
    "overlap_add": (overlap_add, "b, n, 13", [complexes(2, 5, 13), complexes(1, 8, 13)]),
    "rotary": (rotary, "b, n, 2, 8", [reals(2, 5, 2, 8), reals(1, 300, 2, 8)]),
    "fftconvolve": (lambda x: signal.fftconvolve(x, x[:77]), "1200", [reals(1200)]),
    "fft2": (jnp.fft.fft2, "b, 8, 16", [complexes(2, 8, 16)]),
    "prime": (jnp.fft.fft, "10007", [complexes(10007)]),
    "convolve": (lambda z: jnp.convolve(z, z[:4]), "9", [complexes(9)]),
    "scatter": (lambda z: z.at[np.array([2, 0])].add(z[:2], unique_indices=True), "3, 4", [complexes(3, 4)]),
}


def exported(name):
    function, shape, samples = PROGRAMS[name]
    given = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), samples[0].dtype)
    return irt.loads(jax.export.export(jax.jit(function))(given).mlir_module())


def assert_as_jax(name, module, backend, tolerance):
    function, _, samples = PROGRAMS[name]
    for x in samples:
        expected = np.asarray(jax.jit(function)(x))
        (found,) = irt.run(module, {"arg0": as_pairs(x) if module.dialect == "mil" else x}, backend).values()
        assert np.linalg.norm(as_original(found, expected) - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("name", PROGRAMS)
def test_core_ml(name, tmp_path):
    original = exported(name)
    assert_as_jax(name, irt.optimize(original, "coreml{precision=keep}"), "numpy", 1e-5)
    assert_as_jax(name, module := irt.optimize(original, "coreml"), "numpy", 5e-3)
    judged(package(module, tmp_path / "model.mlpackage"))


@pytest.mark.parametrize("name", ["log_mel", "stft"])
def test_a_short_time_transform_is_one_convolution(name):
    counts = Counter(op.name for op in irt.optimize(exported(name), "coreml").main.body)
    assert (counts["mil.conv"], counts["mil.gather"]) == (1, 0)


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [
        ("log_mel", "iree"),
        ("overlap_add", None),
        ("fft2", None),
        ("convolve", None),
        ("scatter", None),
        ("fft2", "convert{to=linalg}"),
    ],
)
def test_iree(name, pipeline):
    assert_as_jax(name, irt.optimize(exported(name), pipeline) if pipeline else exported(name), "iree", 1e-5)


@pytest.mark.parametrize("name", ["stft", "istft"])
def test_xla_keeps_its_own_transform(name):
    module = irt.optimize(exported(name), "xla")
    assert str(module).count("stablehlo.fft") == 1
    assert_as_jax(name, module, "xla", 1e-5)


def test_the_check_reads_pairs_and_tells_a_wrong_one():
    converted = irt.optimize(exported("fft2"), "coreml{precision=keep}")
    assert any("last axis of 2" in note for note in converted.notes)
    conjugate = jax.export.export(jax.jit(lambda z: jnp.fft.fft2(z).conj()))(complexes(2, 8, 16))
    for original, is_same in ((exported("fft2"), True), (irt.loads(conjugate.mlir_module()), False)):
        assert check(original, converted, irt.Promise.REASSOCIATING).passed == is_same
