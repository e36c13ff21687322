"""Made-up inputs reach what ordinary ones do not, and keep to what a graph can take."""

import numpy as np
import pytest
from checked import compared, failure, in_fp16, module

import irt
from irt import Promise, ops
from irt.ir import F16, F32, I32, TensorType
from irt.shapes import symbolic

TABLE = np.random.default_rng(0).standard_normal((32, 4))


@pytest.mark.parametrize(
    ("body", "style"),
    [
        (lambda x: ops.log(ops.abs(x) + 1e-9), "silent"),
        (lambda x: x * ops.rsqrt(ops.reduce_mean(x * x, 1)), "tiny"),
        (lambda x: ops.sqrt(ops.reduce_sum(x * x * 400, 1)), "large"),
    ],
)
def test_a_lossy_pass_answers_for_zeros_and_other_scales(body, style):
    assert f"made-up inputs ({style}" in failure(body, in_fp16(body), Promise.LOSSY)


def test_an_overflow_on_extreme_inputs_alone_is_a_warning_but_a_wrong_meaning_is_not():
    def length(x):
        return ops.sqrt(ops.reduce_sum(x * x * 4, 1))

    found = compared(length, in_fp16(length), Promise.LOSSY)
    assert found.passed and "warning: inputs far larger than 1 overflow" in str(found)
    assert "(huge)" in failure(length, in_fp16(lambda x: length(ops.clip(x, -20, 90))), Promise.LOSSY)


def test_a_steep_curve_of_contrived_inputs_is_no_fault():
    def body(x):
        return ops.sin(x * 4)

    assert failure(body, in_fp16(body), Promise.LOSSY) is None


def test_each_symbol_gets_a_size_of_its_own():
    rows, columns = symbolic("rows", 1), symbolic("columns", 1)

    def scaled(size):
        return lambda x: x * ops.cast(ops.size_value(size), F32)

    assert "changed" in failure(scaled(rows), scaled(columns), Promise.REASSOCIATING, shape=(rows, columns))


def test_a_symbol_gets_long():
    length = symbolic("length", 1)

    def mean(x):
        return ops.reduce_sum(x * 30, 0) / ops.cast(ops.size_value(length), x.dtype)

    assert "arg0 is " in failure(mean, in_fp16(mean), Promise.LOSSY, shape=(length, 4))


def test_a_size_stays_within_the_bounds_of_the_result():
    free, bounded = (module(ops.tanh, shape=(symbolic("length", 1, high), 4)) for high in (np.inf, 100))
    assert irt.check(free, bounded, Promise.EXACT, how=irt.Check(backends=False)).passed


def test_a_fused_op_runs_at_a_long_size():
    def body(x):
        return ops.softmax(x, 1)

    assert failure(body, body, Promise.EXACT, shape=(symbolic("length", 1), 12)) is None


@pytest.mark.parametrize("start", [lambda position: position, lambda position: 0])
def test_positions_stay_within_their_table(start):
    """Beyond it the original is undefined, so a result may do anything there."""
    length = symbolic("length", 1)

    def looked_up(bounds):
        def body(x, position):
            places = ops.arange(length, I32) + start(position)
            return x + ops.gather(ops.constant(TABLE, F32), bounds(places))

        return body

    types = [TensorType((length, 4), F32), TensorType((), I32)]
    assert failure(looked_up(lambda i: i), looked_up(lambda i: ops.mod(i, 32)), Promise.EXACT, types=types) is None


def test_a_length_is_not_zero_and_a_failure_names_it():
    def masked_mean(guard):
        def body(x, length):
            shown = ops.cast(ops.less(ops.arange(4, I32), length), F32)
            return ops.reduce_sum(x * shown, 0) / guard(ops.reduce_sum(shown, 0))

        return body

    types = [TensorType((4,), F32), TensorType((), I32)]
    plain = masked_mean(lambda count: count)
    assert failure(plain, masked_mean(lambda count: ops.maximum(count, 1)), Promise.EXACT, types=types) is None
    assert "arg1 = " in failure(plain, masked_mean(lambda count: count + 1), Promise.EXACT, types=types)


def test_what_can_only_be_a_mask_is_always_0_or_1():
    def masked(as_mask):
        return lambda x, shown: ops.softmax(x + (1 - as_mask(shown)) * -1e9, 1)

    types = [TensorType((4, 16), F32)] * 2
    assert failure(masked(lambda shown: shown), masked(lambda shown: shown * shown), Promise.EXACT, types=types) is None


def test_a_large_model_that_needs_positive_inputs_gets_them(monkeypatch):
    def body(x):
        return ops.reduce_sum(ops.log(x), 1)

    monkeypatch.setattr("irt.checking.cases._BUDGET", 0)
    assert failure(body, body, Promise.EXACT) is None


def test_a_repair_of_nan_passes_if_it_is_right():
    def masked(fill):
        return lambda x: ops.softmax(x + ops.cast(ops.less(x, -1), F16) * fill, 1)

    for promise in (Promise.REASSOCIATING, Promise.LOSSY):
        assert failure(masked(-np.inf), masked(-3e4), promise, dtype=F16) is None
        assert "changed" in failure(masked(-np.inf), masked(3e4), promise, dtype=F16)


def test_any_number_repairs_what_has_no_value():
    (row,) = compared(
        lambda x: x / x,
        lambda x: ops.where(ops.equal(x, 0), 1, x / x),
        Promise.LOSSY,
        irt.Settings(inputs={"arg0": np.eye(4, 16)}),
    ).outputs
    assert row.verdict == "repairs NaN"


def test_a_result_that_never_ends_fails():
    def halved(limit):
        def condition(y):
            return [ops.reshape(ops.greater_equal(ops.reduce_max(ops.abs(y), 0), limit), ())]

        return lambda x: ops.while_loop(x, condition=condition, body=lambda y: [y / 2])

    assert "a loop does not end" in failure(halved(1e-3), halved(0), Promise.LOSSY, shape=(2,))
