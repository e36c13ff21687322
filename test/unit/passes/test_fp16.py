"""fp16 on values that overflow it, and compressed weights on their way through the Neural Engine's passes."""

import numpy as np
import pytest
from coreml_support import judged
from mil_conversion import floats, run
from traced import traced

import irt
from irt import ops
from irt.ir import F16, F32, I32

RNG = np.random.default_rng(0)


def error(actual, expected):
    return np.linalg.norm(actual.astype(float) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", [F32, F16])
def test_what_overflows_on_the_samples_is_rescaled(dtype):
    def function(a, b):
        return ops.tanh((a @ b) * 2**-14 * 0.25) @ ops.tanh(b * 2**-9)

    arrays = [(floats(4, 4) * 300).astype(dtype.numpy) for _ in range(2)]
    a, b = (x.astype(float) for x in arrays)
    model, expected, report = traced(function, *arrays), np.tanh(a @ b * 2**-16) @ np.tanh(b * 2**-9), irt.Report()
    assert not error(run(irt.optimize(model, "coreml", measure=False), arrays)[0], expected) < 1e-2
    result = irt.optimize(model, "coreml", inputs={"arg0": arrays[0], "arg1": arrays[1]}, report=report)
    assert error(run(result, arrays)[0], expected) < 2e-3
    assert [op.result.dtype for op in result.ops() if op.name.endswith("matmul")] == [F16, F16]
    assert not report.notes


def test_sample_inputs_widen_up_to_an_output():
    x = np.full((2, 2), 300, np.float32)
    model = traced(lambda x: ops.cast(ops.cast(x, F16) @ ops.cast(x, F16), F32), x)
    assert error(run(irt.optimize(model, "to-fp16", inputs={"arg0": x}), [x])[0], x @ x) < 1e-3


@pytest.mark.parametrize("pipeline", ["coreml", "ane-friendly"])
@pytest.mark.parametrize("scale", [0.02, 1, 1e4])
def test_rms_norm_holds_at_any_scale(pipeline, scale):
    x = floats(4, 64) * np.float32(scale)
    model = traced(lambda x: x * ops.rsqrt(ops.reduce_mean(x * x, 1) + 1e-6), x)
    result = irt.optimize(model, pipeline)
    assert error(run(result, [x])[0], run(model, [x])[0]) < 2e-3
    assert {op.type for op in irt.inspect(result).cpu_ops} == {"cast"}


def test_a_row_that_the_caller_hides_whole_stays_finite():
    x, mask = floats(2, 2), np.array([[0, 1], [1, 1]], np.float32) * np.finfo(np.float32).min
    result = irt.optimize(traced(lambda x, mask: ops.softmax(x @ x + mask, 1), x, mask), "coreml")
    np.testing.assert_allclose(run(result, [x / 2, mask])[0], [[1, 0], [0.5, 0.5]], atol=1e-3)


def test_lengths_are_exact_beyond_fp16():
    lengths = np.array([-3, 0, 2049, 16001, 100001], np.int32)
    model = traced(lambda n: ops.cast(ops.relu(ops.floor((ops.cast(n, F16) - 3) / 2 + 1)), I32), lengths)
    assert run(irt.optimize(model, "coreml"), [lengths])[0].tolist() == np.maximum((lengths - 3) // 2 + 1, 0).tolist()


def test_integers_compare_alike_in_fp16():
    n = np.array([-(2**31), -2049, -2047, 0, 2046, 2047, 2048, 2049, 70000], np.int32)[:, None]
    limits = ops.constant([-2047, 0, 2047], I32)
    model = traced(lambda n: [ops.cast(test(n, limits), F32) for test in (ops.equal, ops.less, ops.less_equal)], n)
    result = irt.optimize(model, "ane-friendly")
    assert {op.type for op in irt.inspect(result).cpu_ops} == {"cast"}
    np.testing.assert_array_equal(run(result, [n]), run(model, [n]))


ROWS = 16500


def per_channel(mb, rows, columns):
    data, scale = RNG.integers(-9, 9, (rows, columns), np.int8), RNG.random(rows).astype(np.float16)
    return mb.constexpr_affine_dequantize(quantized_data=data, scale=scale, zero_point=np.int8(1), axis=0)


def packed_palette(mb, rows, columns):
    indices, lut = RNG.integers(0, 256, rows * columns // 4, np.uint8), np.float16([-1, 0, 0.5, 2])
    return mb.constexpr_lut_to_dense(indices=indices, lut=lut, shape=np.uint32([rows, columns]))


def blocks_of_rows(mb, rows, columns):
    data, scale = RNG.integers(-9, 9, (rows, columns), np.int8), RNG.random((rows // 3, 1)).astype(np.float16)
    return mb.constexpr_blockwise_shift_scale(data=data, scale=scale)


def scaled_palettes(mb, rows, columns):
    lut = RNG.random((rows // 500, 1, 256, 1)).astype(np.float16)
    data = mb.constexpr_lut_to_dense(indices=RNG.integers(0, 256, (rows, columns), np.uint8), lut=lut)
    return mb.constexpr_blockwise_shift_scale(data=data, scale=RNG.random((rows, 1)).astype(np.float16))


def quantised_palettes(mb, rows, columns):
    data, scale = RNG.integers(-9, 9, (rows // 500, 1, 256, 1), np.int8), np.full((1, 1, 1, 1), 0.25, np.float16)
    lut = mb.constexpr_blockwise_shift_scale(data=data, scale=scale)
    return mb.constexpr_lut_to_dense(indices=RNG.integers(0, 256, (rows, columns), np.uint8), lut=lut)


each_compression = pytest.mark.parametrize(
    ("weight", "opset"),
    [(per_channel, 16), (packed_palette, 16), (blocks_of_rows, 18), (scaled_palettes, 18), (quantised_palettes, 18)],
)


def from_coremltools(build, opset, shape, dtype, path):
    import coremltools as ct
    from coremltools.converters.mil import Builder
    from coremltools.converters.mil.mil import types

    target, spec = getattr(ct.target, f"iOS{opset}"), Builder.TensorSpec(shape, getattr(types, dtype))
    program = Builder.program([spec], opset_version=target)(lambda x: build(Builder, x))
    options = {"pass_pipeline": ct.PassPipeline.EMPTY, "compute_precision": ct.precision.FLOAT32}
    ct.convert(program, minimum_deployment_target=target, skip_model_load=True, **options).save(str(path))
    return irt.load(path)


@each_compression
def test_a_compressed_weight_is_split_and_stays_compressed(weight, opset, tmp_path):
    before, after = tmp_path / "before.mlpackage", tmp_path / "after.mlpackage"
    model = from_coremltools(lambda mb, x: mb.linear(x=x, weight=weight(mb, ROWS, 3)), opset, (3, 3), "fp16", before)
    irt.optimize(model, "ane-friendly").save(after)
    (whole,), parts = (judged(path).functions["main"].find_ops(op_type="linear") for path in (before, after))
    assert len(parts) > 1
    assert {part.weight.op.op_type for part in parts} == {whole.weight.op.op_type}
    assert sum(part.weight.shape[0] for part in parts) == ROWS
    identity = [np.eye(3)]
    np.testing.assert_array_equal(run(irt.load(after), identity), run(model, identity))
    if weight not in (scaled_palettes, quantised_palettes):
        expanded = [op.weight.op.materialized_val_inference() for op in (whole, *parts)]
        np.testing.assert_array_equal(np.concatenate(expanded[1:]), expanded[0])


@each_compression
def test_a_compressed_weight_becomes_a_compressed_kernel(weight, opset, tmp_path):
    def build(mb, x):
        wide = mb.linear(x=mb.transpose(x=x, perm=[0, 2, 1]), weight=weight(mb, 3000, 250))
        return mb.transpose(x=wide, perm=[0, 2, 1])

    model = from_coremltools(build, opset, (1, 250, 2), "fp16", tmp_path / "before.mlpackage")
    irt.optimize(model, "ane-friendly").save(after := tmp_path / "after.mlpackage")
    (conv,) = judged(after).functions["main"].find_ops(op_type="conv")
    assert conv.weight.op.op_type.startswith("constexpr_")
    picks = [np.eye(250)[None, :, [7, 249]]]
    np.testing.assert_array_equal(run(irt.load(after), picks), run(model, picks))


def test_a_compressed_weight_of_a_wide_op_is_not_cast(tmp_path):
    def build(mb, x):
        data = RNG.integers(-9, 9, (8, 2), np.int8)
        weight = mb.constexpr_affine_dequantize(
            quantized_data=data, scale=np.float32(0.1), zero_point=np.int8(0), axis=0
        )
        return mb.linear(x=x, weight=weight)

    model = from_coremltools(build, 16, (1, 2), "fp32", tmp_path / "model.mlpackage")
    assert irt.inspect(irt.optimize(model, "coreml{precision=keep},to-fp16{keep=linear}")).ops == {"linear": 1}
    assert irt.inspect(irt.optimize(model, "coreml")).ops == {"linear": 1, "cast": 2}


@pytest.mark.parametrize("scores", [lambda x: x, lambda x: x @ ops.constant(np.tri(3), F16)], ids=["input", "layer"])
def test_a_mask_times_minus_infinity_gives_no_nan(scores):
    x, mask = np.zeros((1, 3), np.float16), np.array([[1, 1, 0]], np.int32)
    model = traced(lambda x, mask: ops.softmax(scores(x) + (1 - ops.cast(mask, F16)) * -np.inf, 1), x, mask)
    assert run(irt.optimize(model, "coreml"), [x, mask])[0].tolist() == [[0.5, 0.5, 0]]
