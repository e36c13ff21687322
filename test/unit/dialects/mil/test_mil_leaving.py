"""MIL's control flow, lists, states and labels, and what else happens when a model is viewed or leaves MIL."""

import re

import mil_ops_page
import numpy as np
import pytest
from mil_programs import ACCUMULATOR, BRANCHES, GROWING_LIST, MATRIX, POWERS

from irt import dialects, formats, manager, targets
from irt.dialects import expanded
from irt.dialects.mil import form
from irt.errors import InputError, UnknownWeightError, UnsupportedError
from irt.ir import DerivedWeight, Op, OpaqueType
from irt.targets.numpy import Interpreter

X = np.float32([[1, -2], [3, 4], [-5, 6]])

GROWING_LOOP = f"""({MATRIX} x) {{
    int32 n, {MATRIX} y = while_loop(loop_vars = (int32(0), x))
        (int32 i, {MATRIX} a) {{ bool more = less(x = i, y = int32(2)); }} -> (more)
        (int32 i, {MATRIX} a) {{
            int32 j = add(x = i, y = int32(1));
            {MATRIX} b = concat(values = (a, x), axis = int32(0));
        }} -> (j, b);
}} -> (y)"""


def program(function):
    return formats.loads(f"program(1.3) {{ func main<ios18>{function}; }}")


def only_op(module, name):
    (op,) = (op for op in module.ops() if op.name == name)
    return op


@pytest.mark.parametrize("viewed", [False, True])
@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (BRANCHES, X, np.maximum(X, 0)),
        (BRANCHES, -X, np.abs(X)),
        (GROWING_LOOP, X, np.tile(X, (3, 1))),
        (POWERS, X, np.maximum([X**3, X], 0)),
        (GROWING_LIST, X, X[0]),
    ],
)
def test_control_flow_and_lists(function, x, expected, viewed):
    module = program(function)
    if viewed:
        dialects.view(module)
    flexible = Interpreter(expanded(module).main)({"x": x})
    for outputs in (flexible, targets.run(module, {"x": x}, "numpy")):
        np.testing.assert_array_equal(outputs["y"], expected, strict=True)


@pytest.mark.parametrize("viewed", [False, True])
@pytest.mark.parametrize("function", [BRANCHES, POWERS])
def test_a_fixed_input_makes_control_flow_static(function, viewed):
    module = program(function.replace(f"({MATRIX} x)", "(tensor<fp32, [3, 2]> x)"))
    if viewed:
        dialects.view(module)
    dialects.expand(module)
    assert all(result.tensor.is_static for op in module.ops() for result in op.results)


@pytest.mark.parametrize("as_update", [False, True])
def test_a_state_becomes_an_input_and_an_output(as_update):
    module = program(ACCUMULATOR)
    if as_update:
        write, read = only_op(module, "mil.write_state"), only_op(module, "mil.write_state").next
        given = form.arguments(write)
        update = form.create(
            "coreml_update_state", {"state": given["input"], "value": given["data"]}, [read.result.type]
        )
        read.result.replace_uses(module.main.body.insert(update, before=write).result)
        write.erase()
    outputs = targets.run(module, {"sum": np.float16([1, 2]), "x": np.float16([5, 9])}, "numpy")
    assert {name: values.tolist() for name, values in outputs.items()} == {"y": [4, 7], "sum_next": [5, 9]}


def test_a_classifier_gives_a_position_and_probabilities():
    module = program("(tensor<fp32, [1, 3]> x) { tensor<fp32, [1, 3]> p = abs(x = x); } -> (p, p)")
    module.main.name_outputs(["label", "scores"])
    body, kinds = module.main.body, [OpaqueType("!mil.list<string, 3>"), OpaqueType("!mil.dict<string, fp64>")]
    labels = body.insert(Op(form.COMPOSITE, (), kinds[:1], {"val": ["a", "b", "c"]}), before=body.last)
    classify = form.create("classify", {"probabilities": body.results[0], "classes": labels.result}, kinds)
    body.last.set_operands(body.insert(classify, before=body.last).results)
    outputs = targets.run(module, {"x": np.float32([[1, -3, 2]])}, "numpy")
    assert (outputs["label"].tolist(), outputs["scores"].tolist()) == (1, [[1, 3, 2]])


def test_leaving_keeps_names_and_drops_what_only_core_ml_reads():
    text = str(manager.written(program(ACCUMULATOR), "stablehlo"))
    assert "mil." not in text
    assert re.findall(r'irt.name = "(\w+)"', text) == ["sum", "x", "y", "sum_next"]


def test_an_unsupported_op_is_named_with_its_place_and_reason():
    module = program("(tensor<int32, [1]> n) {\n tensor<fp32, [?]> y = random_normal(shape = n); } -> (y)")
    with pytest.raises(UnsupportedError, match=r"mil.random_normal at <stdin>:2.*random generator"):
        targets.run(module, {"n": np.int32([2])}, "numpy")


def compressed(data):
    arguments = f"quantized_data = tensor<int8, [2]>({data}), zero_point = int8(1), scale = fp32(2), axis = int32(0)"
    return program(f"() {{ tensor<fp32, [2]> y = constexpr_affine_dequantize()[{arguments}]; }} -> (y)")


def test_a_compressed_weight_stays_compressed_then_becomes_a_recipe():
    module = compressed("[3, 4]")
    dialects.view(module)
    assert only_op(module, "dequantize").result.is_weight
    dialects.expand(module)
    assert isinstance(weight := module.main.outputs[0].weight, DerivedWeight)
    assert weight.array().tolist() == [4, 6]


def test_a_compressed_weight_with_a_missing_part_is_unknown():
    module = compressed('BLOBFILE(path = string("@model_path/weights/weight.bin"), offset = uint64(64))')
    dialects.expand(module)
    assert not module.main.outputs[0].weight.known
    with pytest.raises(UnknownWeightError):
        module.main.outputs[0].weight.array()


def test_a_compressed_weight_whose_parts_do_not_fit_is_an_input_error():
    arguments = "nonzero_data = tensor<fp32, [2]>([1, 2]), mask = tensor<uint1, [3]>([1, 1, 1])"
    module = program(f"() {{ tensor<fp32, [3]> y = constexpr_sparse_to_dense({arguments}); }} -> (y)")
    with pytest.raises(InputError, match="do not fit"):
        targets.run(module, {}, "numpy")


@pytest.mark.parametrize(
    ("name", "arguments", "pure", "any_float"),
    [
        ("softsign", "x = x", True, True),
        ("upsample_bilinear", "x = x, scale_factor_height = fp32(1.1)", True, False),
        ("random_normal", "shape = tensor<int32, [3]>([1, 2, 2])", False, False),
    ],
)
def test_traits_of_ops_that_stay_whole(name, arguments, pure, any_float):
    module = program(f"(tensor<fp32, [1, 2, 2]> x) {{ tensor<fp32, [1, 2, 2]> y = {name}({arguments}); }} -> (y)")
    dialects.view(module)
    traits = only_op(module, f"mil.{name}").traits
    assert (traits.pure, traits.any_float) == (pure, any_float)


def test_ops_that_would_stay_whole_fold_when_they_work_on_static_sizes():
    module = program("""(tensor<fp32, [6]> x) {
        tensor<int32, [1]> size = shape(x = x);
        tensor<int32, [1]> half = real_div(x = size, y = int32(2));
        tensor<fp32, [?]> y = slice_by_size(x = x, begin = half, size = half);
    } -> (y)""")
    dialects.view(module)
    assert only_op(module, "slice").result.shape == (3,)


def test_the_page_of_ops_is_current():
    assert mil_ops_page.PAGE.read_text() == mil_ops_page.page(), "run scripts/mil_ops_page.py"


def test_every_real_model_expands_fully(corpus):
    for path in sorted((corpus / "mil").iterdir()):
        module = formats.load(path)
        dialects.expand(module)
        assert not [op.name for op in module.ops() if op.name.startswith("mil.")], path.name


@pytest.mark.parametrize("name", ["pkg_dtln_aec_128_part1.mlpackage", "silero_vad_pruned_int8.mlmodelc"])
def test_recurrent_models_agree_on_numpy_and_xla(corpus, name):
    module, rng = formats.load(corpus / "mil" / name), np.random.default_rng(0)
    named = zip(module.main.input_names, module.main.inputs)
    inputs = {name: rng.random([max(size, 1) for size in value.shape], np.float32) for name, value in named}
    reference = targets.run(module, inputs, "numpy", wide=True)
    for output, values in targets.run(module, inputs, "xla").items():
        np.testing.assert_allclose(values, reference[output], rtol=1e-3, atol=1e-4)
