"""A user's fused op is treated as a built-in one with the same definition is."""

import numpy as np
import pytest
from traced import traced

import irt
from irt import Axes, Axis, Value, ops
from irt.analysis import Range, Ranges
from irt.ir import F32, TensorType
from irt.listing.printing import listing
from irt.manager import PassManager


@pytest.fixture(scope="module")
def own():
    @ops.fused()
    def own_softmax(x: Value, axis: Axis) -> Value:
        wide = ops.widen(x)
        e = ops.exp(wide - ops.reduce_max(wide, axis))
        return ops.cast(e / ops.reduce_sum(e, axis), x.dtype)

    @ops.fused()
    def mish(x: Value) -> Value:
        return x * ops.tanh(ops.softplus(x))

    @ops.fused()
    def last_softmax(x: Value) -> Value:
        return ops.softmax(x, -1)

    @ops.fused()
    def over_length(x: Value, axis: Axis) -> Value:
        return ops.softmax(x, axis) / x.shape[0]

    @ops.fused(ops.REDUCTION)
    def length(x: Value, axes: Axes) -> Value:
        return ops.sqrt(ops.reduce_sum(x * x, axes))

    defined = own_softmax, mish, last_softmax, over_length, length
    yield {definition.name: definition for definition in defined}
    for definition in defined:
        del ops.DEFINITIONS[definition.name]


def after(pipeline, body, shape, dialect="stablehlo"):
    """The listing of `body` after `pipeline`, whose values are checked."""
    module = traced(body, TensorType(shape, F32), dialect=dialect)
    result = PassManager(module.copy()).apply(pipeline)
    inputs = {"arg0": np.random.default_rng(0).standard_normal(shape, np.float32)}
    for found, expected in zip(*(irt.run(each, inputs, "numpy").values() for each in (result, module))):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-7)
    return listing(result)


CASES = {
    "sink-transposes": (lambda f, x: ops.transpose(f(ops.transpose(x, (2, 0, 1)), 1), (1, 2, 0)), "(v0, axis=0)"),
    "sink-reshapes": (lambda f, x: ops.reshape(f(ops.reshape(x, (12, 4)), 1), x.shape), "(v0, axis=2)"),
    "hoist-slices": (lambda f, x: ops.slice_axis(f(x, 2), 1, 5, 6), "<2x1x4xf32> = NAME("),
    "limit-rank": (lambda f, x: ops.reshape(f(ops.reshape(x, (2, 1, 2, 3, 2, 2)), 3), x.shape), "<4x3x4xf32> = NAME("),
}


@pytest.mark.parametrize("pipeline", CASES)
def test_a_copy_of_softmax_is_treated_as_softmax_is(own, pipeline):
    body, expected = CASES[pipeline]
    built_in, copy = (
        after(pipeline, lambda x, f=f: body(f, x), (2, 6, 4), "mil").replace(f.name, "NAME")
        for f in (ops.softmax, own["own_softmax"])
    )
    assert copy == built_in and expected in copy


def test_a_reduction_of_one_element_need_not_be_that_element(own):
    assert "length(" in after("canonicalize", lambda x: own["length"](x, [1]), (8, 1))


def test_a_copy_of_softmax_has_its_range_and_cost(own):
    x = Value(TensorType((2, 6), F32))
    built_in, copy = ops.softmax(x, 1), own["own_softmax"](x, 1)
    for ranges in (Ranges(), Ranges({x: Range(-5, 5)})):
        assert ranges[copy] == ranges[built_in] and ranges[copy].within(0, 1)
    assert (ops.flops(copy.op), ops.error_flow(copy.op)) == (ops.flops(built_in.op), ops.error_flow(built_in.op))


def test_an_elementwise_op_is_seen_to_be_so(own):
    def body(x):
        return ops.transpose(own["mish"](ops.transpose(x, (1, 0))), (1, 0))

    assert "transpose" not in after("sink-transposes", body, (2, 3))


def test_an_op_that_looks_at_its_shape_is_not_moved(own):
    def between(f):
        return lambda x: ops.transpose(f(ops.transpose(x, (1, 0))), (1, 0))

    for f in (own["last_softmax"], lambda x: own["over_length"](x, 1)):
        assert after("sink-transposes", between(f), (2, 3)).count("transpose") == 2
    assert "<8x3xf32> = over_length" in after(
        "hoist-slices", lambda x: ops.slice_axis(own["over_length"](x, 1), 0, 0, 1), (8, 3)
    )


@pytest.mark.parametrize(
    "misspelt",
    [
        lambda x: ops.exp(x).producer("ad"),
        lambda x: irt.rule(on="sofmax")(lambda op: None),
        lambda x: ops.linear(x, x).op.operand("wieght"),
    ],
)
def test_a_misspelt_name_raises(misspelt):
    with pytest.raises(irt.Error, match="did you mean"):
        misspelt(Value(TensorType((2, 2), F32)))
