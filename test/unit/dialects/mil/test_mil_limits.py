"""How few ops MIL is written in, and what becomes of what Core ML lacks."""

import numpy as np
import pytest
from coreml_support import judged, package
from mil_conversion import assert_same_values, converted, floats, names, run, weight
from traced import traced

from irt import dialects, ops
from irt.errors import UnsupportedError
from irt.ir import BOOL, DTYPES, DYNAMIC, F16, F32, F64, I32, I64, U8, U16, U32, TensorType, UnknownWeight, Value
from irt.manager import PassManager
from irt.shapes import symbolic

ROWS = floats(5, 4)


def thirds(x):
    return [ops.relu(ops.slice_axis(x, 1, start, stop)) for start, stop in ((0, 1), (1, 3), (3, 4))]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: ops.squeeze(ops.reduce_sum(x, 1), 1), "reduce_sum"),
        (lambda x: ops.cast(ops.squeeze(ops.argmax(x, 1), 1), U16), "reduce_argmax"),
        (lambda x: ops.cast(ops.top_k(x, 2)[1], U16), "topk"),
        (lambda x: ops.squeeze(ops.slice_axis(x, 0, 1, 2), 0), "slice_by_index"),
        (thirds, "split relu relu relu"),
        (lambda x: thirds(x)[:2], "slice_by_index relu slice_by_index relu"),
        (lambda x: ops.concat(ops.expand_dims(x, 1), ops.expand_dims(-x, 1), axis=1), "mul stack"),
        (lambda x: (ops.rsqrt(x * x + 1e-3), 1 / (x + 0.25), ops.log(x + 9)), "square rsqrt inverse add log"),
        (lambda x: x + ops.broadcast_to(weight(4), (5, 4)), "add"),
        (lambda x: (x, ops.full((100, 100), 2, F32)), "fill"),
        (lambda x: ops.linear(x, ops.transpose(weight(4, 500), (1, 0))), "linear"),
        (lambda x: ops.linear(x, ops.full((500, 4), 2, F32)), "linear"),
        (lambda x: ops.gather(x, ops.squeeze(ops.argmax(x, 1), 1), 1, bounds="clamp"), "reduce_argmax gather"),
        (lambda x: ops.gather_along_axis(x, ops.argsort(x, 1), 1), "argsort gather_along_axis"),
    ],
)
def test_op_counts(function, expected):
    original = traced(function, ROWS)
    module = converted(original)
    assert names(module) == expected
    assert_same_values(original, module, [ROWS])
    dialects.view(module)
    PassManager(module).lower()
    assert names(module) == expected


def test_an_epsilon_is_always_given_and_never_rounds_to_zero():
    module = converted(
        traced(lambda x: (ops.log(x), ops.layer_norm(x, axes=1, epsilon=1e-12)), ROWS.astype(np.float16))
    )
    assert [op.attrs["epsilon"].array() for op in module.main.body if "epsilon" in op.attrs] == [0, np.float16(6e-8)]


def test_ties_do_not_depend_on_how_core_ml_breaks_them(monkeypatch):
    x = np.float32([[2.5, 0.5, -1.5, 2.5, 0.5, np.nan, 3.2, np.nan, 0.5]])
    original = traced(lambda x: (ops.round_even(x), ops.argsort(x, 1)), x)
    expected, module = run(original, [x]), converted(original)
    monkeypatch.setattr(ops.round_even, "kernel", ops.round_away.kernel)
    last_first = ops.argsort.kernel
    monkeypatch.setattr(ops.argsort, "kernel", lambda x, axis, descending: np.flip(last_first(x, axis, True), axis))
    for actual, wanted in zip(run(module, [x]), expected):
        np.testing.assert_array_equal(actual, wanted)


def test_axes_of_flexible_shapes_are_added_and_dropped_without_measuring_them():
    type = TensorType((symbolic(low=1), symbolic(low=1), 4), F32)
    module = converted(traced(lambda x: (ops.squeeze(ops.reduce_max(x, 2), 2), ops.expand_dims(x, 1)), type))
    assert names(module) == "reduce_max expand_dims"


def test_flexible_shapes(tmp_path):
    def model(x):
        positions = ops.dynamic_arange(ops.size_of(x, 1), F32)
        ones = ops.broadcast_like(ops.constant(1, F32), x)
        heads = ops.dynamic_reshape(x + ops.expand_dims(positions, 1), ops.size_of(x, 0), ops.size_of(x, 1), 2, 2)
        return heads, ones, ops.expand_dims(x, 1), ops.slice_axis(x, 1, 1, DYNAMIC), ops.broadcast_like(weight(4), x)

    original = traced(model, TensorType((symbolic(low=1), symbolic(low=1), 4), F32))
    module = converted(original)
    for shape in ((1, 2, 4), (3, 5, 4)):
        assert_same_values(original, module, [floats(*shape)])
    judged(package(module, tmp_path / "model.mlpackage"))


@pytest.mark.parametrize(
    ("function", "dtype", "reason"),
    [
        (lambda x: x * x, I64, "leave the model"),
        (lambda x: ops.while_loop(x, condition=lambda _: [ops.constant(True)], body=lambda y: [y + y]), I64, "leave"),
        (lambda x: ops.cast(ops.shift_right_logical(x, 3), I32), I64, "leave the model"),
        (lambda x: x - 1, U32, "leave the model"),
        (lambda x: x * 1103515245, I32, "leave the model"),
        (lambda x: ops.bitcast(x, I32), F32, "leave the model"),
        (lambda x: ops.cast(x, I64), F32, "leave the model"),
        (lambda x: ops.cast(ops.reduce_prod(x, 0), F32), I64, "no reduce_prod in limbs"),
        (lambda x: x * 1e300, F64, "beyond the range of f32"),
        (ops.sin, F64, "phase"),
        (lambda x: ops.cast(ops.cast(x, F64) * 0.5, I32), I32, "each integer"),
        (lambda x: ops.cast(ops.cast(x, DTYPES["f8E5M2"]), F32), F32, "cannot round"),
        (lambda x: ops.bitcast(x, U16), DTYPES["bf16"], "bits of bf16"),
        (lambda x: ops.slice_axis(x, 0, 0, 0), F32, "empty"),
        (ops.erf, DTYPES["complex<f32>"], "complex"),
    ],
)
def test_what_would_be_wrong_is_refused(function, dtype, reason):
    with pytest.raises(UnsupportedError, match=reason):
        converted(traced(function, TensorType((4,), dtype)))


def test_taking_inputs_for_ids_is_noted():
    type = TensorType((4,), I64)
    assert "16,777,216" in "".join(converted(traced(lambda mask: ops.cast(ops.reduce_sum(mask, 0), F32), type)).notes)
    assert len(converted(traced(lambda mask: ops.cast(mask, F32), type)).notes) == 1


def test_different_parts_of_an_unknown_weight_stay_different():
    def model(x):
        table = ops.constant(UnknownWeight(TensorType((6, 4), F32), "table", "it is missing"))
        return [ops.linear(x, ops.slice_axis(table, 0, start, start + 3)) for start in (0, 3)]

    stored = [op.attrs["val"].name for op in converted(traced(model, ROWS)).main.body if op.name == "mil.const"]
    assert len(set(stored)) == 2


def test_all_refusals_come_in_one_error():
    module = traced(lambda x, y: (x * x, ops.erf(y)), TensorType((4,), I64), TensorType((4,), DTYPES["complex<f32>"]))
    with pytest.raises(UnsupportedError) as error:
        converted(module)
    assert "leave the model" in error.value.cause
    assert "erf at" in error.value.cause


def test_the_interface_gets_legal_names_and_notes():
    original = traced(lambda ids, flag: (ops.cast(ids, F32), flag, flag), TensorType((2,), I64), TensorType((2,), BOOL))
    original.main.inputs[0].name = "batch['input ids']"
    original.main.op.attrs["res_attrs"] = [{"jax.result_info": f"result{path}"} for path in ("['a.b']", "[1]", "")]
    original.attrs["mhlo.num_replicas"] = 1
    module = converted(original)
    assert module.main.input_names == ["batch_input_ids", "arg1"]
    assert module.main.output_names == ["a_b", "output1", "output2"]
    assert module.main.inputs[0].dtype is I32
    assert not module.attrs
    assert [note.split(",")[0].split()[-1] for note in module.notes] == ["i1", "i64"]


def test_an_interface_of_too_high_a_rank_gets_fewer_axes():
    x = floats(2, 3, 1, 2, 2, 3, 2)
    module = converted(traced(lambda x: ops.transpose(x, range(6, -1, -1)), x))
    (result,) = run(module, [x.reshape(6, 2, 2, 3, 2)])
    np.testing.assert_array_equal(result, x.T.reshape(6, 2, 2, 3, 2))
    assert len(module.notes) == 2


def test_lacks_depends_on_the_opset():
    x = Value(TensorType((2, 3, 4), F16))
    gather, attention = ops.gather(x, Value(TensorType((2,), U8))).op, ops.attention(x, x, x, scale=0.5).op
    for opset, expected in ((16, [True, True, True, False]), (18, [False, False, True, False])):
        function = converted(traced(ops.relu, ROWS), opset).main
        asked = (gather, attention, ops.rms_norm(x, axes=2, epsilon=0.1).op, ops.gelu(x).op)
        assert [bool(dialects.DIALECTS["mil"].why_unsupported(op, function)) for op in asked] == expected
