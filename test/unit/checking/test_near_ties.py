"""A step in the graph excuses the elements that hang on a near tie, and no others."""

import numpy as np
import pytest
from checked import compared, in_fp16

import irt
from irt import Promise, ops
from irt.ir import F32, I32, U8

RANDOM = np.random.default_rng(0)
WEIGHT, TABLE = RANDOM.standard_normal((16, 16)) / 4, RANDOM.standard_normal((16, 8))
SHAPE = (64, 16)


def layer(x):
    return ops.tanh(ops.einsum(x, ops.constant(WEIGHT, x.dtype), equation="ab,bc->ac"))


def rows(indices):
    return ops.gather(ops.constant(TABLE, F32), indices, bounds="clamp")


STEPS = {
    "top_k": lambda y: ops.top_k(y, 3)[0],
    "positions of top_k": lambda y: ops.top_k(y, 3)[1],
    "remainder": lambda y: ops.mod(y * 3, 1),
    "round": lambda y: ops.round_even(y * 4),
    "fine round": lambda y: ops.round_even(y * 1000) / 1000,
    "floor": lambda y: ops.floor(y * 4),
    "sort": lambda y: ops.gather_along_axis(y, ops.argsort(y, 1), 1),
    "argsort": lambda y: ops.argsort(y, 1),
    "gather by argmax": lambda y: rows(ops.argmax(y, 1)),
    "gather by a cast": lambda y: rows(ops.cast(y * 8 + 8, I32)),
    "select": lambda y: ops.where(ops.greater(y, 0.3), y * 2, y - 1),
    "select by equality": lambda y: ops.where(ops.equal(y, ops.reduce_max(y, 1)), 5, y),
    "uint8": lambda y: ops.cast(y * 127 + 128, U8),
}
UNEVEN = ops.constant(1 + 0.05 * (-1) ** np.arange(16), F32)
FAULTS = {
    "five per cent": lambda y: y * 1.03 * UNEVEN,
    "one row": lambda y: ops.where(ops.constant(np.arange(64)[:, None] == 7), -y, y),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_before_a_step_is_caught(step, fault):
    found = compared(lambda x: step(layer(x)), lambda x: step(fault(in_fp16(layer)(x))), Promise.LOSSY, shape=SHAPE)
    assert "output 'output0' changed" in found.failure


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_fault_after_a_step_is_caught(step):
    def faulty(x):
        y = step(in_fp16(layer)(x))
        is_spoilt = ops.constant((np.arange(64) == 7).reshape(-1, *[1] * (y.rank - 1)))
        return ops.where(is_spoilt, np.inf if y.dtype.is_float else 77, y)

    assert "output 'output0' changed" in compared(lambda x: step(layer(x)), faulty, Promise.LOSSY, shape=SHAPE).failure


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_rounding_alone_passes_and_a_large_error_is_never_ok(step):
    found = compared(lambda x: step(layer(x)), lambda x: step(in_fp16(layer)(x)), Promise.LOSSY, shape=SHAPE)
    assert found.failure is None
    (row,) = found.outputs
    assert row.verdict.startswith("near ties in") or row.relative_l2 <= 1e-2


def test_excusing_most_of_an_output_proves_nothing():
    def wrapped(y):
        return ops.mod(y * 500, 1)

    found = compared(lambda x: wrapped(layer(x)), lambda x: wrapped(in_fp16(layer)(x)), Promise.LOSSY)
    assert not found.passed

    def choice(x):
        return ops.argmax(x * 0.1, 1)

    settings = irt.Settings(inputs={"arg0": np.float32([[1, 1.0001]])})
    assert (
        "proved nothing"
        in compared(choice, lambda x: choice(ops.cast(x, irt.ir.F16)), Promise.LOSSY, settings, shape=(1, 2)).failure
    )
