"""What a user may give a fused op of their own, and what they are told of the rest."""

import numpy as np
import pytest

from irt import Value, ops
from irt.errors import InvalidOp
from irt.ir import F16, TensorType

X = Value(TensorType((2, 3), F16))


@pytest.fixture(autouse=True)
def own_ops():
    before = dict(ops.DEFINITIONS)
    yield
    ops.DEFINITIONS.clear()
    ops.DEFINITIONS.update(before)


@pytest.mark.parametrize("operands", [(2.0, X), (X, np.ones(3))])
def test_numbers_take_the_type_of_the_value_beside_them(operands):
    @ops.fused()
    def scaled_sum(a: Value, b: Value) -> Value:
        return a * b + a

    assert [x.dtype for x in scaled_sum(*operands).op.operands] == [F16, F16]


def test_an_attribute_that_is_an_array():
    @ops.fused()
    def weighted(x: Value, weights: np.ndarray) -> Value:
        return x * ops.constant(weights, x.dtype)

    with pytest.raises(InvalidOp, match="the weights of weighted must be hashable"):
        weighted(X, np.ones(3))


def test_an_axis_may_be_an_integer_of_numpy():
    assert ops.reduce_sum(X, np.int64(1)).shape == (2, 1)


def test_a_parameter_with_a_default_needs_no_annotation():
    @ops.fused()
    def centred(x, axis=-1):
        return x - ops.reduce_mean(x, axis)

    assert centred(ops.constant(np.float32([[1, 3], [5, 9]]))).weight.array().tolist() == [[-1, 1], [-2, 2]]
