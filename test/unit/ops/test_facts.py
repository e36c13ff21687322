"""What each op's definition states or derives, held against what NumPy computes."""

import functools
import itertools
import math
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from op_examples import EXAMPLES, SIZE

from irt import Decline, Value, ops
from irt.analysis import Range, Ranges
from irt.ir import DTYPES, TensorType, floating_ops
from irt.ops import AxisKind, ErrorFlow
from irt.ops.evaluation import sizes_of_run
from irt.targets.numpy import widest

N = 4
"""What `SIZE` is at run time."""
INTERVALS = [(-1, 1), (0, 3), (2, 6), (-7, -2), (-100, 100), (0, 0), (1e-3, 1e4), (-1e30, 1e30)]


def build(types, call):
    def tensor(spelt):
        *sizes, dtype = spelt.split("x", spelt.partition("complex")[0].count("x"))
        return TensorType(tuple(SIZE if size == "n" else int(size) for size in sizes), DTYPES[dtype])

    return ops.as_values(call(*(Value(tensor(each)) for each in types)))[0].op


COMPLEX = "2x3x4xcomplex<f32>"
ON_COMPLEX_NUMBERS = [
    *(([COMPLEX], op) for op in (ops.real, ops.imag, ops.conj, ops.abs)),
    *(([COMPLEX], lambda z, inverse=inverse: ops.fft(z, (0, 2), inverse)) for inverse in (True, False)),
    *((["2x3x4xf32"], lambda x, axes=axes: ops.rfft(x, axes)) for axes in (1, (0, 2))),
    *(([COMPLEX], lambda z, axes=axes: ops.irfft(z, 7, axes)) for axes in (2, (1, 2))),
]
OPS = [op for example in EXAMPLES + ON_COMPLEX_NUMBERS if (op := build(*example))]  # `real` of a float is no op.
every_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)


def shape_of(x):
    return tuple(size if isinstance(size, int) else N for size in x.shape)


def draw(rng, x, low=-3, high=3):
    """Values between `low` and `high`, with both ends and 0 among them as far as they fit."""
    if x.weight:
        return x.weight.array()
    if x.dtype.kind == "complex":
        return (rng.uniform(low, high, shape_of(x)) + 1j * rng.uniform(low, high, shape_of(x))).astype(x.dtype.numpy)
    if not x.dtype.is_float:
        low, high = (int(np.clip(end, *x.dtype.limits)) for end in (np.ceil(low), np.floor(high)))
    values = rng.uniform(low, high, shape_of(x)) if x.dtype.is_float else rng.integers(low, high + 1, shape_of(x))
    special = rng.choice([low, high, np.clip(0, low, high)], shape_of(x))
    return np.where(rng.random(shape_of(x)) < 0.3, special, values).astype(x.dtype.numpy)


def run(op, arrays, **options):
    with sizes_of_run([Value(TensorType((SIZE,), DTYPES["f32"]))], [np.zeros(N)]):
        return ops.evaluate(op, arrays, **options)


def test_every_op_has_an_example():
    pure = {name for name, each in ops.DEFINITIONS.items() if each.is_builtin and each.traits.pure}
    assert {op.name for op in OPS} == pure


@every_op
def test_the_signature_fits_the_shapes(op):
    signature = ops.signature(op)
    assert [*map(len, signature.operands + signature.results)] == [x.rank for x in (*op.operands, *op.results)]
    given = [pair for x, labels in zip(op.operands, signature.operands) for pair in zip(labels, x.shape)]
    for x, labels in zip(op.results, signature.results):
        for factor, size in zip(labels, x.shape):
            sizes = {own for label, own in given if label == factor}
            if signature.kind(factor) is AxisKind.REDUCED:
                assert size == 1
            elif signature.kind(factor) <= AxisKind.SCANNED and op.name != "assume_shape":
                assert sizes <= {1, size}


def shuffled(arrays, labels, factor, order):
    for array, own in zip(arrays, labels):
        for axis, label in enumerate(own):
            array = array.take(order, axis) if label == factor and array.shape[axis] > 1 else array
        yield array


def commutes_with_a_shuffle(op, factor, rng):
    """Whether shuffling the operands along `factor` shuffles the results alike; None if it has one position."""
    signature, arrays = ops.signature(op), [draw(rng, x) for x in op.operands]
    results = run(op, arrays)
    tensors = zip((*arrays, *results), signature.operands + signature.results)
    sizes = {size for array, labels in tensors for size, label in zip(array.shape, labels) if label == factor} - {1}
    if len(sizes) != 1:
        return None if not sizes else False
    order = np.roll(np.arange(*sizes), 1)
    found = run(op, list(shuffled(arrays, signature.operands, factor, order)))
    expected = shuffled(results, signature.results, factor, order)
    return all(np.allclose(a, b, rtol=1e-4, atol=1e-5, equal_nan=True) for a, b in zip(found, expected))


@every_op
def test_positions_along_a_kept_axis_are_worked_alone_and_alike(op):
    signature, rng = ops.signature(op), np.random.default_rng(0)
    for factor in {factor for labels in signature.operands + signature.results for factor in labels}:
        if signature.kind(factor) is AxisKind.KEPT:
            assert all(commutes_with_a_shuffle(op, factor, rng) is not False for _ in range(3)), factor


def test_the_shuffle_tells_an_axis_that_is_not_kept():
    rng = np.random.default_rng(0)
    for name in ("cumsum", "flip", "argsort", "reduce_window", "gather_along_axis"):
        op = next(op for op in OPS if op.name == name)
        assert commutes_with_a_shuffle(op, ops.signature(op).operands[0][1], rng) is False


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("softmax", "KEPT SCANNED KEPT"),
        ("logsumexp", "REDUCED KEPT REDUCED"),
        ("linear", "KEPT KEPT REDUCED"),
        ("average_pool", "KEPT WINDOWED WINDOWED"),
        ("batch_norm", "KEPT KEPT KEPT"),
        ("attention", "KEPT KEPT REDUCED"),
        ("top_k", "KEPT INDEXED KEPT"),
    ],
)
def test_a_fused_op_derives_what_it_does_along_each_axis(name, kinds):
    signature = ops.signature(next(op for op in OPS if op.name == name))
    assert " ".join(signature.kind(factor).name for factor in signature.operands[0]) == kinds


@every_op
def test_results_lie_in_their_range(op):
    rng = np.random.default_rng(1)
    for _ in range(24):
        arrays = [draw(rng, x, *INTERVALS[rng.integers(len(INTERVALS))]) for x in op.operands]
        real = [(x, array) for x, array in zip(op.operands, arrays) if x.dtype.kind != "complex" and not x.weight]
        ranges = Ranges({x: Range(array.min().item(), array.max().item()) for x, array in real})
        for x, array in zip(op.results, run(op, arrays)):
            if x.dtype.kind != "complex":
                (low, high), array = ranges[x], array.astype(np.float64)
                is_within = ((low <= array) & (array <= high)) | (np.isnan(array) & (not ranges[x].is_finite))
                assert is_within.all(), (ranges[x], array[~is_within], arrays)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: ops.rsqrt(ops.abs(ops.minimum(x, 0))),
        lambda x: x * (127 / ops.maximum(ops.reduce_max(ops.abs(x), 0), 1e-5)),
    ],
    ids=["from a bound of -0", "scaled to its peak by a factor that overflows"],
)
def test_the_range_of_a_formula_holds_its_extremes(formula):
    result = formula(x := Value(TensorType((2,), DTYPES["f16"])))
    arrays = {x: np.float16([-1e-3, -5e-4])}
    for op in floating_ops([result.op]):
        (arrays[op.result],) = ops.evaluate(op, [arrays[operand] for operand in op.operands])
    low, high = Ranges({x: Range(-1, 1)})[result]
    assert low <= arrays[result].min() and arrays[result].max() <= high


@pytest.mark.parametrize("name", ["relu", "sigmoid", "tanh", "softmax", "gelu", "silu", "attention", "layer_norm"])
def test_a_range_is_no_wider_than_need_be(name):
    op = [op for op in OPS if op.name == name and op.operands[-1].dtype.is_float][-1]
    found = Ranges({x: Range(-1, 1) for x in op.operands})[op.result]
    assert found.is_finite and found.magnitude <= {"attention": 5.1, "layer_norm": 700}.get(name, 1.001)


@pytest.mark.parametrize("op", [op for op in OPS if ops.error_flow(op) <= ErrorFlow.RELATIVE], ids=lambda op: op.name)
def test_small_relative_errors_stay_small_where_the_definition_says_so(op):
    rng, error = np.random.default_rng(2), 1e-9
    arrays = [draw(rng, x, -50, 50).astype(widest(x.dtype)) for x in op.operands]
    shaken = [a * (1 + error * rng.uniform(-1, 1, a.shape)) if a.dtype.kind in "fc" else a for a in arrays]
    allowed = error * (1.001 if ops.error_flow(op) is ErrorFlow.COPIED else 4)
    np.testing.assert_allclose(run(op, shaken, precision=widest)[0], run(op, arrays, precision=widest)[0], rtol=allowed)


def computed(values, op, arrays):
    known = dict(zip(op.operands, arrays))
    for step in floating_ops([x.op for x in values]):
        known.update(zip(step.results, run(step, [known[x] for x in step.operands])))
    return [known[x] for x in values]


def relayouts(op):
    """Each way to compute `op` on other axes, with what it should make of a result."""
    shape = ops.anchor_of(op)[0].shape
    for perm in itertools.permutations(range(op.result.rank)) if op.result.rank <= 3 else ():
        yield functools.partial(ops.transposed, op, perm), lambda array, perm=perm: array.transpose(perm)
    splits = [(*shape[:axis], 2, size // 2, *shape[axis + 1 :]) for axis, size in enumerate(shape) if size == 4]
    for new in (*splits, (1, *shape), (*shape, 1), (math.prod(shape[:2]), *shape[2:]), (math.prod(shape),)):
        yield functools.partial(ops.regrouped, op, new), np.ravel
    yield (
        lambda: ops.batched(op, [ops.concat(*[ops.expand_dims(x, 0)] * 2, axis=0) for x in op.operands]),
        (lambda array: np.stack([array, array])),
    )


def test_an_op_on_other_axes_gives_the_same_or_declines():
    rng, done = np.random.default_rng(3), Counter()
    for op in (op for op in OPS if op.operands and not op.sizes() and op.operands[0].tensor.is_static):
        arrays = [draw(rng, x) for x in op.operands]
        for relayout, change in relayouts(op):
            with suppress(Decline):
                for found, result in zip(computed(relayout(), op, arrays), run(op, arrays), strict=True):
                    found = found.ravel() if change is np.ravel else found
                    np.testing.assert_allclose(found, change(result), 1e-4, 1e-5, err_msg=f"{op} {relayout}")
                done[op.name] += 1
    assert all(done[name] >= 8 for name in ("add", "softmax", "argmax", "argsort", "flip", "layer_norm", "reduce_sum"))
