"""The `mil` verifier and the schema that drives it."""

import json
from pathlib import Path

import mil_schema_source
import pytest
from coreml_support import program, read

import irt.formats
from irt.dialects.mil import schema
from irt.errors import InputError
from irt.formats import coreml
from irt.ir import F16, I8, U16

INPUTS = "tensor<fp32, [2, 3]> x, tensor<fp16, [2, 3]> h, tensor<int32, [2]> i, bool p"
Y = "tensor<fp32, [2, 3]> y ="


def test_the_schema_is_that_of_coremltools():
    assert json.loads(Path(schema.__file__).with_suffix(".json").read_text()) == mil_schema_source.derive()


def test_the_schema_follows_the_opset():
    assert [schema.accepts("gather", "indices", U16, opset) for opset in (15, 16)] == [False, True]
    assert [schema.accepts("gather", "x", I8, opset) for opset in (16, 26)] == [False, True]
    assert not schema.accepts("scaled_dot_product_attention", "query", F16, 17)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{Y} add(x = x);", "the parameter 'y' is missing"),
        (f"{Y} relu(x = x, alpha = x);", "it has no parameter 'alpha', only x"),
        (f"{Y} relu(x = (x, x));", "'x' takes one value, not 2"),
        (f"{Y} add(x = x, y = h);", "'y' is fp16, but 'x' is fp32"),
        (f"{Y} relu(x = i);", "'x' is int32, but iOS 16 allows only fp16, fp32"),
        (f"{Y} transpose(perm = i, x = x);", "'perm' must be a constant"),
        (
            f"{Y} transpose(perm = tensor<int32, [2]>([1, 0]), x = x);",
            "its result is a tensor<3x2xf32>, but is declared",
        ),
        (f"{Y} transpose(perm = tensor<int32, [2]>([1, 1]), x = x);", "no permutation"),
        (f"{Y} reshape(shape = tensor<int32, [2]>([4, -1]), x = x);", "do not fill the shape"),
        (f"{Y} mul(x = x, y = tensor<fp32, [2]>([1, 2]));", "do not broadcast"),
        (f"{Y} matmul(x = x, y = x);", "the contracted sizes 3 and 2 differ"),
        (f"{Y} softmax(axis = int32(2), x = x);", "do not all lie within rank 2"),
        (f"{Y} concat(axis = int32(0), values = (x, h));", "cannot be joined"),
        (f"{Y} list_read(index = int32(0), ls = x);", "'ls' must be a list"),
        (f"{Y} const()[val = fp32(1)];", "its value is a tensor<f32>"),
        (f"{Y} const();", "it needs the attribute `val`"),
        (f"{Y} scaled_dot_product_attention(key = x, query = x, value = x);", "it needs the opset of iOS 18"),
        (f"{Y} cond(pred = p) () {{ }} -> (x);", "it takes 2 blocks, not 1"),
        (f"{Y} cond(pred = p) () {{ }} -> (x) () {{ }} -> (h);", "the results of a branch are (tensor<2x3xf16>)"),
        ("bool y = while_loop(loop_vars = p) (bool a) { } -> (x) (bool b) { } -> (b);", "must give one bool"),
        ('tensor<int16, [2]> y = cast(dtype = string("int16"), x = i);', "iOS 16 cannot cast to int16"),
        ("tensor<fp32, [1, 1, 1, 1, 2, 3]> y = novel(x = x);", "has rank 6, and Core ML allows at most 5"),
        (f"{Y} gather(axis = int32(1), indices = i, x = x);", "its result is a tensor<2x2xf32>"),
        (f"{Y} squeeze(axes = tensor<int32, [1]>([2]), x = x);", "do not all lie within rank 2"),
        (f"{Y} tile(reps = i, x = h);", "must have the element type of 'x', fp16"),
        ("relu(x = x);", "it has 1 result, not 0"),
    ],
)
def test_faults_are_reported_at_their_op(body, message):
    with pytest.raises(InputError) as caught:
        read(program(INPUTS, body, "x", opset=16))
    assert str(caught.value).startswith("model.mil:4:1: ")
    assert message in str(caught.value)


def test_a_palette_may_have_rank_6():
    body = """
    tensor<fp16, [1, 1, 1, 1, 2, 1]> lut = const()[val = tensor<fp16, [1, 1, 1, 1, 2, 1]>([3, 4])];
    tensor<fp16, [1, 1, 1, 2]> y = constexpr_lut_to_dense(indices = tensor<uint1, [1, 1, 1, 2]>([0, 1]), lut = lut);"""
    assert "lut = tensor<fp16, [1, 1, 1, 1, 2, 1]>(" in coreml.write_text(read(program("", body)))


@pytest.mark.parametrize(
    "body",
    [
        "tensor<fp32, [2, 1]> y = topk(return_indices = bool(false), x = x);",
        "tensor<fp16, [2, 3]> y = layer_norm(epsilon = fp32(1e-5), x = h);",
        """tensor<fp16, [1, 1, 1, 1, 2, 1]> lut = constexpr_blockwise_shift_scale(
            data = tensor<int8, [1, 1, 1, 1, 2, 1]>([3, 4]), scale = tensor<fp16, [1, 1, 1, 1, 1, 1]>([2]));
        tensor<fp16, [1, 1, 1, 1]> y = constexpr_lut_to_dense(indices = tensor<uint1, [1, 1, 1, 1]>([0]), lut = lut);
        """,
    ],
)
def test_what_coremltools_writes_is_accepted(body):
    assert read(program(INPUTS, body, opset=18 if "lut" in body else 16)).main.output_names == ["y"]


def test_a_state_is_checked():
    with pytest.raises(InputError, match="a state needs the opset of iOS 18"):
        read(program("state<tensor<fp16, [2]>> s", "", "", opset=17))
    with pytest.raises(InputError, match="cannot be written to a state of"):
        read(program("state<tensor<fp16, [2]>> s, tensor<fp16, [3]> y", "write_state(data = y, input = s);"))


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ('"mil.relu"(%x)', "`params` must name each of the 1 operands"),
        ('"mil.softmax"(%x) {params = ["x"], axis = 0}', "'axis' must be either an operand or a tensor attribute"),
        ('"stablehlo.abs"(%x)', "it is no MIL op"),
    ],
)
def test_edited_mlir_is_checked(op, message):
    text = f"""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
      %a = {op} : (tensor<2xf32>) -> tensor<2xf32>
      %b = "mil.relu"(%a) {{params = ["x"]}} : (tensor<2xf32>) -> tensor<2xf32>
      return %b : tensor<2xf32>
    }}"""
    with pytest.raises(InputError, match=message):
        coreml.write_text(irt.formats.loads(text))
