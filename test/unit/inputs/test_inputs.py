import re

import numpy as np
import pytest

import irt
from irt import targets
from irt.inputs import match_inputs, specialise
from irt.samples import sample_inputs

AFFINE = """
func.func @main(%w: tensor<2xf32>, %x: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.multiply %w, %x : tensor<2xf32>
  %1 = stablehlo.add %0, %b : tensor<2xf32>
  return %1 : tensor<2xf32>
}"""

FLEXIBLE = """
func.func @main(%x: tensor<1x?xf32> {irt.name = "x", mil.default_shape = [1, 3], mil.shape_ranges = [[1, 1], [2, 8]]})
    -> tensor<1x?xf32> {
  %0 = "mil.relu"(%x) {params = ["x"]} : (tensor<1x?xf32>) -> tensor<1x?xf32>
  return %0 : tensor<1x?xf32>
}"""

EMBEDDING = """program(1.3) {
  func main<ios18>(tensor<int32, [16]> ids, tensor<int32, [16, 1]> mask) {
    tensor<fp16, [1000, 256]> table = const()[val = tensor<fp16, [1000, 256]>(BLOB(64))];
    tensor<fp16, [256]> mean = const()[val = tensor<fp16, [256]>(BLOB(128))];
    tensor<fp16, [256]> variance = const()[val = tensor<fp16, [256]>(BLOB(192))];
    tensor<int8, [256, 256]> data = const()[val = tensor<int8, [256, 256]>(BLOB(256))];
    tensor<fp16, [256, 1]> scale = const()[val = tensor<fp16, [256, 1]>(BLOB(320))];
    tensor<fp16, [256, 256]> w = constexpr_blockwise_shift_scale(data = data, scale = scale);
    tensor<fp16, [16, 256]> rows = gather(x = table, indices = ids, axis = int32(0));
    tensor<fp16, [16, 256]> centred = sub(x = rows, y = mean);
    tensor<fp16, [256]> inverse = rsqrt(x = variance);
    tensor<fp16, [16, 256]> h0 = mul(x = centred, y = inverse);
    LAYERS
    tensor<fp16, [16, 1]> keep = cast(x = mask, dtype = string("fp16"));
    tensor<fp16, [16, 256]> y = mul(x = h12, y = keep);
  } -> (y);
}"""
EMBEDDING = EMBEDDING.replace("BLOB(", 'BLOBFILE(path = string("@model_path/missing.bin"), offset = uint64(')
EMBEDDING = EMBEDDING.replace("))];", ")))];").replace(
    "LAYERS", "\n".join(f"tensor<fp16, [16, 256]> h{i + 1} = linear(x = h{i}, weight = w);" for i in range(12))
)


def only_output(module, inputs):
    (output,) = targets.run(module, inputs, "numpy").values()
    return output


def test_weights_become_constants_and_inputs_keep_their_names(tmp_path):
    np.savez(tmp_path / "w.npz", arg0=np.float16([2, 3]), arg2=np.float32([10, 20]), unrelated=np.zeros(5))
    module = irt.loads(AFFINE)
    specialise(module, weights=tmp_path / "w.npz")
    module = irt.loads(str(module))
    assert module.main.input_names == ["arg1"]
    for name in ("arg1", "arg0"):
        assert only_output(module, {name: np.float32([1, -1])}).tolist() == [12, 17]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"arg0": np.zeros(3, np.float32)}, "but its array is a tensor<3xf32>"),
        ({"arg0": np.array([0.1, 0.2])}, "cannot hold the values"),
        ({"other": np.zeros(2, np.float32)}, "name no input"),
    ],
)
def test_weights_that_do_not_fit_are_refused(weights, message):
    with pytest.raises(irt.InputError, match=message):
        specialise(irt.loads(AFFINE), weights=weights)


def test_inputs_and_outputs_can_be_named():
    module = irt.loads(AFFINE)
    specialise(module, input_names=["w", "x", "b"], output_names=["y"])
    arrays = {"b": [1.0, 1.0], "expected": [0], "x": [2, 3], "arg0": [0.5, 2]}
    assert {name: y.tolist() for name, y in targets.run(module, arrays, "numpy").items()} == {"y": [2, 7]}
    with pytest.raises(irt.UsageError, match="has 3 inputs"):
        specialise(module, input_names=["a", "a", "b"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": np.zeros(16, int)}, "no array is given for the input 'mask'"),
        ({"ids": np.full(16, 2**40), "mask": np.zeros((16, 1), int)}, "'ids' .* cannot hold"),
        ({"ids": np.full(16, 0.5), "mask": np.zeros((16, 1), int)}, "'ids' .* cannot hold"),
    ],
)
def test_arrays_that_do_not_match_are_refused(arrays, message):
    with pytest.raises(irt.InputError, match=message):
        match_inputs(irt.loads(EMBEDDING).main, arrays)


def test_a_flexible_shape_is_fixed_within_its_range():
    module = irt.loads(FLEXIBLE)
    assert sample_inputs(module)["x"].shape == (1, 3)
    for shape, message in [((1, 9), "from 2 to 8"), ((2, 4), "cannot have the shape 2x4"), ((4,), "cannot have")]:
        with pytest.raises(irt.UsageError, match=message):
            specialise(module.copy(), input_shapes={"x": shape})
    specialise(module, input_shapes={"x": (1, 5)})
    assert "?" not in str(module)
    assert module.main.outputs[0].shape == (1, 5)


def test_made_up_indices_reach_both_ends_and_masks_are_binary():
    module = irt.loads(EMBEDDING)
    inputs = sample_inputs(module)
    assert (inputs["ids"].min(), inputs["ids"].max()) == (0, 999)
    assert set(inputs["mask"].flat) == {0, 1}
    narrowed = sample_inputs(module, irt.Settings(assume_range={"ids": (5, 9)}))["ids"]
    assert (narrowed.min(), narrowed.max()) == (5, 9)


def test_random_weights_are_seeded_and_keep_a_deep_model_in_range():
    def output(text, seed):
        module = irt.loads(text)
        specialise(module, random_weights=seed)
        return only_output(module, {"ids": np.arange(16), "mask": np.ones((16, 1), int)})

    first = output(EMBEDDING, 1)
    assert 1e-3 < first.astype(float).std() < 10
    assert np.array_equal(first, output(str(irt.loads(EMBEDDING)), 1))
    assert not np.array_equal(first, output(EMBEDDING, 2))
    with pytest.raises(irt.UnknownWeightError, match="--random-weights"):
        output(EMBEDDING, None)


@pytest.mark.parametrize(
    "op",
    [
        "constexpr_sparse_to_dense(nonzero_data = fp16[100], mask = uint1[16, 16])",
        "constexpr_lut_to_dense(indices = uint4[16, 16], lut = fp16[1, 1, 16, 1])",
        "constexpr_blockwise_shift_scale(data = uint4[16, 16], scale = fp16[16, 2], offset = uint4[16, 2])",
    ],
)
def test_random_parts_make_a_compressed_weight_of_the_usual_scale(op):
    def blob(part):
        place = f'path = string("@model_path/missing.bin"), offset = uint64({64 * part.start()})'
        return f"tensor<{part[1]}, {part[2]}>(BLOBFILE({place}))"

    spelt = re.sub(r"(\w+)(\[.*?\])", blob, op)
    module = irt.loads(f"program(1.3) {{ func main<ios18>() {{ tensor<fp16, [16, 16]> w = {spelt}; }} -> (w); }}")
    specialise(module, random_weights=0)
    weight = only_output(module, {}).astype(float)
    assert abs(weight.mean()) < 0.15 and 0.1 < weight.std() < 0.4
