"""Tables, integers, feedback and the choice of bits, each against a slow and plain way of doing the same."""

import itertools

import numpy as np
import pytest

from irt.analysis.loss import loss_of
from irt.compression.budget import allocate
from irt.compression.feedback import Feedback
from irt.compression.matrices import Encoding, compress_matrix, exactly
from irt.compression.palettes import DISTORTION
from irt.compression.sensitivity import culprits
from irt.compression.statistics import Magnitudes, Moments


def no_feedback(columns):
    return Feedback(np.ones((columns, 1, 1), np.float32))


def least_squared_error(values, entries):
    """Of exact k-means, by dynamic programming."""
    values = np.sort(values.astype(float), axis=None)
    sums, squares = (np.append(0, np.cumsum(values**power)) for power in (1, 2))
    counts = np.arange(len(sums)) - np.arange(len(sums))[:, None]
    runs = np.where(
        counts > 0, squares - squares[:, None] - (sums - sums[:, None]) ** 2 / np.maximum(counts, 1), np.inf
    )
    best = runs[0]
    for _ in range(entries - 1):
        best = (best[:, None] + runs).min(0)
    return best[-1]


DRAWS = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "heavy tails": lambda random, shape: random.standard_t(3, shape),
    "lopsided": lambda random, shape: random.exponential(1e-3, shape),
    "two heaps": lambda random, shape: random.standard_normal(shape) + random.choice([-8, 8], shape),
}


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("draw", DRAWS)
def test_tables_are_nearly_those_of_exact_k_means(draw, bits):
    matrix = DRAWS[draw](np.random.default_rng(bits), (32, 96)).astype(np.float32)
    error = ((compress_matrix(matrix, Encoding(bits, 8), no_feedback(96)).values() - matrix) ** 2).sum()
    assert error <= 1.1 * sum(least_squared_error(rows, 1 << bits) for rows in np.split(matrix, 4))


@pytest.mark.parametrize("bits", DISTORTION)
def test_the_usual_distortion_is_reached(bits):
    matrix = np.random.default_rng(0).standard_normal((64, 2048), np.float32)
    error = np.mean((compress_matrix(matrix, Encoding(bits, 64), no_feedback(2048)).values() - matrix) ** 2)
    assert error == pytest.approx(DISTORTION[bits], rel=0.1)


def correlated(random, count, columns):
    mixing = np.random.default_rng(1).standard_normal((columns, columns)) * 0.9 ** np.arange(columns)[:, None]
    return (random.standard_normal((count, columns)) @ mixing).astype(np.float32)


@pytest.mark.parametrize("width", [5, 150])
def test_feedback_is_gptq(width):
    random = np.random.default_rng(0)
    (moments := Moments(150, width)).add(correlated(random, 500, 150))
    hessian, columns = moments.hessian(0.05), 10 * random.standard_normal((150, 7), np.float32)
    found = Feedback(hessian).rounded(columns, lambda values, _: (np.rint(values),) * 2)
    for span, rest, codes in zip(hessian, np.split(columns.astype(float), 150 // width), np.split(found, 150 // width)):
        inverse = np.linalg.inv(span.astype(float))
        for column in np.argsort(-np.diag(span)):
            assert np.abs(rest[column] - codes[column]).max() < 0.501
            rest -= np.outer(inverse[column], rest[column] - codes[column]) / inverse[column, column]
            inverse -= np.outer(inverse[column], inverse[column]) / inverse[column, column]


@pytest.mark.parametrize("encoding", [Encoding(4, 16, scales_rows=True), Encoding(4), Encoding(4, block=32)])
def test_feedback_halves_the_error_on_other_inputs(encoding):
    random = np.random.default_rng(0)
    matrix, unseen = random.standard_normal((32, 128), np.float32), correlated(random, 200, 128)
    (moments := Moments(128, 128)).add(correlated(random, 2000, 128))
    plain, fed = (
        np.linalg.norm(unseen @ (compress_matrix(matrix, encoding, feedback).values() - matrix).T)
        for feedback in (no_feedback(128), Feedback(moments.hessian(0.01)))
    )
    assert fed < plain / 2


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("encoding", [Encoding(4, 16, scales_rows=True), Encoding(8), Encoding(4, block=16)])
def test_zeros_and_extremes(encoding, dtype):
    matrix = np.random.default_rng(0).standard_normal((64, 64))
    matrix[:17], matrix[17:32] = 0, matrix[17:32] * 1e4
    matrix[32:48] *= 1e-3
    found = compress_matrix(matrix.astype(dtype), encoding, no_feedback(64)).values()
    assert np.abs(found[:16]).max() < 1e-20
    for part in (np.s_[16:32], np.s_[32:48], np.s_[48:]):
        assert np.linalg.norm(found[part] - matrix[part]) < 0.12 * np.linalg.norm(matrix[part])


def test_a_matrix_of_few_values_is_kept_exactly():
    matrix = np.random.default_rng(0).choice(np.float32([-0.3, 0, 0.01, 7]), (32, 64))
    np.testing.assert_array_equal(exactly(matrix, Encoding(2, 16)).values(), matrix)
    matrix[-1, -1] = 5
    assert exactly(matrix, Encoding(2, 16)) is None


@pytest.mark.parametrize("rows", [np.zeros((0, 8)), np.zeros((4, 8)), np.full((4, 8), np.nan), np.eye(1, 8)])
def test_inputs_that_tell_nothing_still_give_a_hessian(rows):
    (moments := Moments(8, 8)).add(rows.astype(np.float32))
    assert (Feedback(moments.hessian(0.05)).costs > 0).all()


def test_int8_is_for_values_without_far_outliers():
    values = np.random.default_rng(0).standard_normal(100_000)

    def grid(values):
        (magnitudes := Magnitudes()).add(values)
        return magnitudes.int8_grid()

    assert 3 < grid(values)[0] * 127 < 5 and grid(values)[1] == 0
    assert 3 < grid(np.abs(values))[0] * 255 < 5 and grid(np.abs(values))[1] == -128
    assert grid(np.append(values, 3000)) is None


@pytest.mark.parametrize("budget", [1100, 1700, 2400, 3000])
def test_bits_are_allocated_nearly_as_well_as_can_be(budget):
    damages = [1, 30, 0.1, 5, 300]
    sizes = [{bits: (bits or 16) * count for bits in (*DISTORTION, None)} for count in (100, 90, 110, 100, 20)]

    def total(choice):
        fits = sum(own[bits] for own, bits in zip(sizes, choice)) <= budget
        return sum(damage * DISTORTION.get(bits, 0) for damage, bits in zip(damages, choice)) if fits else np.inf

    assert total(allocate(damages, sizes, budget)) <= 1.25 * min(map(total, itertools.product(*sizes)))


def test_culprits_are_found_by_halving():
    assert list(culprits(range(100), lambda some: 7 in some or 80 in some, 30)) == [7, 80]
    assert not list(culprits(range(100), lambda some: len(some) > 30, 30))


def test_loss_of_logits():
    from scipy.special import softmax
    from scipy.stats import entropy

    random = np.random.default_rng(0)
    logits = 3 * random.standard_normal((20, 300)) - 100
    found = logits + 0.3 * random.standard_normal(logits.shape)
    loss = loss_of(found[:5], logits[:5], True) + loss_of(found[5:], logits[5:], True)
    assert loss.divergence == pytest.approx(entropy(softmax(logits, 1), softmax(found, 1), axis=1).sum())
    assert loss.agreements == (found.argmax(1) == logits.argmax(1)).sum()
    assert not loss.ruin and not loss_of(logits + 50, logits, True).ruin
    shuffled = loss_of(random.permuted(logits, axis=1), logits, True)
    assert shuffled.relative_l2 < 0.05 and shuffled.ruin
