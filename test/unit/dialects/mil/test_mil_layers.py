"""Resizing, sampling, recurrent layers and quantising are written as Core ML's own ops, and come back as them."""

import numpy as np
import pytest
from coreml_support import judged
from mil_cases import CASES
from mil_conversion import assert_same_values, converted, floats, names, weight
from traced import traced

import irt
from irt import dialects, formats, manager, ops
from irt.ir import F16, F32, I8, I32, TensorType
from irt.shapes import symbolic

IMAGE, GRID, STEPS = floats(2, 3, 4, 6), floats(2, 2, 3, 2), floats(5, 2, 3)


def resize(*sizes, **options):
    return lambda x: ops.resize(x, sizes, **options)


def lstm(x, *states, **options):
    return ops.lstm(x, *(states or [weight(2, 2), weight(2, 2)]), weight(8, 3), weight(8, 2), weight(8), **options)


def side_by_side(forward, backward):
    return [ops.concat(*pair, axis=-1) for pair in zip(forward, backward)]


def one_after_the_other(x):
    forward = lstm(x)
    return side_by_side(forward, lstm(x, *forward[1:], reverse=True))[0]


def requantised(x):
    parts = ops.constant([[[0.1]], [[0.2]], [[0.3]]], F32), ops.constant(1, I32)
    return ops.dequantize(ops.quantize(x, *parts, dtype=I8), *parts)


WRITTEN = [
    (resize(2, 3, 8, 12), [IMAGE], "upsample_bilinear"),
    (resize(2, 3, 7, 5, alignment="align_corners"), [IMAGE], "upsample_bilinear"),
    (resize(2, 3, 7, 5, method="nearest", alignment="asymmetric"), [IMAGE], "upsample_nearest_neighbor"),
    (resize(2, 3, 7, 5, method="nearest"), [IMAGE], "resize_nearest_neighbor"),
    (resize(2, 3, 1, 5, alignment="align_corners_or_centre"), [IMAGE], "resize_bilinear"),
    (resize(2, 6, 8, 6), [IMAGE], "transpose upsample_bilinear transpose"),
    (resize(9), [floats(4)], "expand_dims upsample_bilinear squeeze"),
    (resize(2, 3, 4, 7, scales=(0, 0, 0, 1.3)), [IMAGE], "gather mul gather mul add"),
    (ops.grid_sample, [IMAGE, GRID], "resample"),
    (lstm, [STEPS], "lstm"),
    (lambda x: lstm(x, reverse=True, clip=0.5), [STEPS], "lstm reverse"),
    (lambda x: side_by_side(lstm(x), lstm(x, reverse=True)), [STEPS], "lstm"),
    (lambda x: side_by_side(lstm(x), lstm(x, reverse=True, activation="relu"))[0], [STEPS], "lstm lstm reverse concat"),
    (one_after_the_other, [STEPS], "lstm lstm reverse concat"),
    (
        lambda x: ops.gru(x, weight(2, 2), weight(6, 3), weight(6, 2), weight(6), weight(6), reset_after=False),
        [STEPS],
        "gru",
    ),
    (lambda x: ops.rnn(x, weight(2, 2), weight(2, 3), weight(2, 2), sequence=False), [STEPS], "rnn"),
    (requantised, [IMAGE], "quantize dequantize"),
]


@pytest.mark.parametrize(("function", "arrays", "expected"), WRITTEN)
def test_core_ml_has_an_op_for_it(function, arrays, expected, tmp_path):
    original = traced(function, *arrays)
    module = converted(original)
    assert names(module) == expected
    assert_same_values(original, module, arrays)
    module.save(tmp_path / "model.mlpackage")
    outputs = judged(tmp_path / "model.mlpackage").functions["main"].outputs
    assert [x.shape for x in outputs] == [x.shape for x in original.main.outputs]
    through = formats.loads(str(manager.written(module, "stablehlo")))
    assert_same_values(original, through, arrays)
    if len(expected.split()) == 1 or "quantize" in expected:
        assert names(converted(through)) == expected


@pytest.mark.parametrize(
    ("function", "arrays", "opset", "lacked"),
    [
        (requantised, [IMAGE], 16, "quantize"),
        (lambda x: ops.gru(x, weight(2, 2), weight(6, 3), weight(6, 2)), [STEPS], 18, "gru"),
        (lambda x, w: ops.rnn(x, weight(2, 2), weight(2, 3), w), [STEPS, floats(2, 2)], 18, "rnn"),
        (lambda x, grid: ops.grid_sample(x, grid, method="nearest_even"), [IMAGE, GRID], 18, "resample"),
        (resize(2, 3, 4, 9, alignment="offset_corners"), [IMAGE], 18, "resize"),
    ],
)
def test_what_core_ml_would_mean_otherwise_is_spelt_out(function, arrays, opset, lacked):
    original = traced(function, *arrays)
    module = converted(original, opset)
    assert lacked not in names(module)
    assert_same_values(original, module, arrays)


def test_an_old_opset_runs_a_narrow_layer_in_fp32():
    def narrow(x):
        return ops.rnn(x, *(ops.cast(each, F16) for each in (weight(2, 2), weight(2, 3), weight(2, 2))))[0]

    assert names(converted(traced(narrow, np.float16(STEPS)), 16)) == "cast rnn cast"


@pytest.mark.parametrize(
    ("width", "opset", "last"), [(lambda n: 2 * n, 15, "upsample_bilinear"), (lambda n: n + 3, 17, "resize")]
)
def test_a_symbolic_size_is_resized_by_one_op(width, opset, last):
    n = symbolic("n", 1)
    original = traced(lambda x: ops.resize(x, (2, 3, 8, width(n))), TensorType((2, 3, 4, n), F32))
    module = converted(original, opset)
    assert names(module).split()[-1] == last
    for array in (IMAGE, IMAGE[..., :1]):
        assert_same_values(original, module, [array])


def test_a_fractional_scale_factor_is_never_rounded_down():
    for size, count in [(3, 7), (49, 50), (4999, 7001), (41, 3)]:
        (op, _) = converted(traced(resize(1, 1, count), TensorType((1, 1, size), F32))).main.body
        factor = op.attrs["scale_factor_width"].array()
        assert int(float(factor) * size) == int(factor * np.float32(size)) == count


LAYERS = (
    "upsample",
    "resize",
    "resample",
    "affine",
    "crop_",
    "lstm",
    "gru",
    "rnn",
    "quantize",
    "dequantize",
    "constex",
)


@pytest.mark.parametrize("index", [i for i, case in enumerate(CASES) if case.name.startswith(LAYERS)])
def test_a_model_that_stays_in_mil_keeps_its_op(index):
    from test_mil_meanings import model

    module, inputs = model(index)
    result = irt.optimize(module, "cleanup")
    assert names(result) == CASES[index].name
    assert_same_values(module, result, inputs)


def test_a_rule_sees_the_layers_that_can_be_written_back():
    def viewed(function, *arrays):
        dialects.view(module := converted(traced(function, *arrays)))
        return [op.name for op in module.ops() if op.name not in ("constant", "func.return")]

    seen = {name for function, arrays, _ in WRITTEN for name in viewed(function, *arrays)}
    assert {"resize", "grid_sample", "gru", "rnn", "quantize", "dequantize", "mil.lstm"} <= seen
    assert "lstm" not in seen
