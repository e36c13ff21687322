"""Compressed weights stay compressed, and lazy, on their way through the toolkit, the passes and Core ML."""

import random
from collections import Counter

import numpy as np
import pytest
from coreml_support import judged
from mil_conversion import converted, floats, names, run
from traced import traced

import irt
from irt import Decline, formats, ops, toolkit
from irt.formats.coreml.blobs import missing_blob
from irt.ir import DTYPES, F16, F32, I8, U8, TensorType, Weight, floating_ops

RNG = np.random.default_rng(0)
SHAPE = 8, 12


def integers(dtype, *shape):
    low, high = DTYPES[dtype].limits
    return ops.constant(RNG.integers(low, high + 1, shape), DTYPES[dtype])


def scales(*shape):
    return ops.constant(RNG.uniform(0.01, 0.1, shape), F32)


WEIGHTS = {
    "tensor": ops.dequantize(integers("ui8", *SHAPE), scales(), integers("ui8")),
    "rows": ops.dequantize(integers("i4", *SHAPE), scales(8, 1)),
    "columns": ops.dequantize(integers("i8", *SHAPE), scales(12), integers("i8")),
    "blocks": ops.dequantize(integers("ui4", *SHAPE), scales(8, 3), integers("ui4")),
    "palette": ops.palette_lookup(integers("ui6", *SHAPE), scales(64, 1)),
    "groups": ops.palette_lookup(integers("ui3", *SHAPE), scales(2, 1, 8, 1)),
    "vectors": ops.palette_lookup(integers("ui2", 8, 6), scales(4, 1, 4, 2), 1),
    "scaled": ops.dequantize(ops.palette_lookup(integers("ui2", *SHAPE), scales(4, 1, 4, 1)), scales(8, 1)),
    "narrow table": ops.palette_lookup(integers("ui2", *SHAPE), ops.dequantize(integers("i8", 2, 1, 4, 1), scales())),
}
each_weight = pytest.mark.parametrize("name", WEIGHTS)


def values(x):
    return toolkit.expand_weight(x).weight.array()


def random_change(rng, x, array):
    axis, perm = rng.randrange(x.rank), rng.sample(range(x.rank), x.rank)
    start, stop = sorted(rng.sample(range(x.shape[axis] + 1), 2))
    factor = rng.choice([n for n in range(1, x.size + 1) if x.size % n == 0])
    shape = rng.choice([(factor, -1), (-1, factor, 1), (1, *x.shape), (*x.shape[:-2], -1)])
    return rng.choice(
        [
            lambda: ("slice", toolkit.slice_weight(x, axis, start, stop), array.take(range(start, stop), axis)),
            lambda: ("transpose", toolkit.transpose_weight(x, perm), array.transpose(perm)),
            lambda: ("reshape", toolkit.reshape_weight(x, shape), array.reshape(shape)),
        ]
    )()


@each_weight
def test_a_weight_is_moved_as_its_values_are_or_declines(name):
    rng, done = random.Random(0), Counter()
    for _ in range(40):
        x, array = WEIGHTS[name], values(WEIGHTS[name])
        for _ in range(4):
            try:
                change, x, array = random_change(rng, x, array)
            except Decline:
                continue
            assert toolkit.is_compressed(x)
            np.testing.assert_array_equal(values(x), array, strict=True)
            done[change] += 1
    assert len(done) == 3 and min(done.values()) >= 10


def test_a_block_is_never_cut():
    assert [toolkit.block_size(WEIGHTS[name], 1) for name in ("rows", "blocks", "vectors")] == [1, 4, 2]
    assert [toolkit.block_size(WEIGHTS[name], 0) for name in ("rows", "scaled", "narrow table")] == [1, 2, 4]
    with pytest.raises(Decline, match="block of 4"):
        toolkit.slice_weight(WEIGHTS["blocks"], 1, 0, 6)


def test_a_large_weight_is_expanded_in_parts():
    data, scale = integers("i8", 1203, 512), scales(401, 4)
    expected = data.weight.array() * scale.weight.array().repeat(3, 0).repeat(128, 1)
    np.testing.assert_array_equal(values(ops.dequantize(data, scale)), expected)


def layer(weight):
    def function(x):
        copies = {}
        for op in floating_ops([weight.op]):
            op.clone(copies)
        return ops.linear(x, copies[weight])

    return traced(function, floats(2, weight.shape[1]))


def by_coremltools(x):
    """The value of a compressed weight, or None for one whose parts are compressed, which it does not compute."""
    nested = any(part.op and part.op.op_type.startswith("constexpr") for part in x.op.inputs.values())
    return None if nested else x.op.materialized_val_inference()


@each_weight
@pytest.mark.parametrize("opset", [15, 16, 18])
def test_coremltools_expands_what_is_written_to_the_same_values(name, opset, tmp_path):
    module = converted(layer(WEIGHTS[name]), opset)
    is_held = opset == 18 or (opset == 16 and name in ("tensor", "rows", "columns", "palette"))
    assert ("constexpr" in names(module)) == is_held and names(module).endswith("linear")
    module.save(path := tmp_path / "model.mlpackage")
    (linear,) = judged(path).functions["main"].find_ops(op_type="linear")
    if (found := by_coremltools(linear.weight) if is_held else linear.weight.val) is not None:
        np.testing.assert_allclose(found, values(WEIGHTS[name]), rtol=1e-6)
    x = floats(2, 12)
    np.testing.assert_allclose(run(irt.load(path), [x])[0], x @ values(WEIGHTS[name]).T, atol=1e-4)


def test_a_weight_that_the_opset_cannot_hold_is_expanded_with_a_note():
    report = irt.Report()
    irt.optimize(converted(layer(WEIGHTS["blocks"])), "coreml", deployment_target=17, report=report)
    assert ["stored dense" in note.message for note in report.notes] == [True]


@pytest.mark.parametrize(("opset", "bits"), [(16, 4), (18, 4), (18, 3)])
def test_small_integers_stay_packed_in_the_package(opset, bits, tmp_path):
    indices = ops.constant(RNG.integers(0, 1 << bits, (256, 256)), U8)
    module = converted(layer(ops.palette_lookup(indices, scales(1 << bits, 1))), opset)
    irt.optimize(module, "coreml").save(path := tmp_path / "model.mlpackage")
    assert 0 < next(path.rglob("weight.bin")).stat().st_size - 256 * 256 * bits // 8 < 512


def test_a_package_of_ios_16_moves_to_ios_18():
    old, x = converted(layer(WEIGHTS["palette"]), 16), floats(2, 12)
    new = irt.optimize(old, "coreml{precision=keep}", deployment_target=18)
    assert names(new) == "constexpr_lut_to_dense linear"
    np.testing.assert_array_equal(run(new, [x]), run(old, [x]))


class Untouchable(Weight):
    def array(self):
        raise AssertionError("the weight was read")


def test_passes_narrow_the_scale_and_never_read_the_integers():
    data = ops.constant(Untouchable(TensorType((2048, 1024), DTYPES["i4"])))
    result = irt.optimize(converted(layer(ops.dequantize(data, scales(2048, 1)))), "ane-friendly", measure=False)
    (op,) = (op for op in result.ops() if op.name == "mil.constexpr_blockwise_shift_scale")
    assert (op.attrs["data"], op.attrs["scale"].type.dtype) == (data.weight, F16)


def test_quantising_a_constant_leaves_a_compressed_weight():
    scale, dense = ops.constant(0.05, F32), ops.constant(floats(64, 64))
    module = converted(layer(ops.dequantize(ops.quantize(dense, scale, dtype=I8), scale)))
    assert (
        names(irt.optimize(module, "fold-constants{growth=1000000},fuse")) == "constexpr_blockwise_shift_scale linear"
    )


def test_missing_parts_keep_their_blobs_when_a_layer_becomes_a_convolution():
    blob = 'BLOBFILE(path = string("@model_path/weights/weight.bin"), offset = uint64({}))'.format
    text = f"""program(1.0) {{ func main<ios16>(tensor<fp16, [1, 64, 9]> x) {{
        tensor<fp16, [32, 64]> w = constexpr_lut_to_dense()[indices = tensor<uint8, [1024]>({blob(64)}),
            lut = tensor<fp16, [16]>({blob(1152)}), shape = tensor<uint32, [2]>([32, 64])];
        tensor<fp16, [1, 9, 64]> a = transpose(x = x, perm = tensor<int32, [3]>([0, 2, 1]));
        tensor<fp16, [1, 9, 32]> b = linear(x = a, weight = w);
        tensor<fp16, [1, 32, 9]> y = transpose(x = b, perm = tensor<int32, [3]>([0, 2, 1]));
    }} -> (y); }}"""
    result = irt.optimize(formats.loads(text), "ane-friendly")
    assert names(result) == "constexpr_lut_to_dense conv"
    (op,) = (op for op in result.ops() if op.name == "mil.constexpr_lut_to_dense")
    assert [missing_blob(op.attrs[part]).offset for part in ("indices", "lut")] == [64, 1152]
    assert [op.attrs[part].shape for part in ("indices", "lut")] == [(1024,), (16,)]
