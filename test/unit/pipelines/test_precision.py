"""With default settings, `coreml` keeps programs right that fp16 alone would get wrong."""

import functools
import os
import sys

import jax
import numpy as np
import pytest
from precision_graphs import Program
from precision_programs import CASES, W2, W, mlp, normal, rms_norm

import irt

COUNT = int(os.environ.get("IRT_PRECISION_GRAPHS", 60))


def by_position(arrays):
    return {f"arg{position}": array for position, array in enumerate(arrays)}


def exported(function, arrays):
    return irt.loads(jax.export.export(jax.jit(function))(*arrays).mlir_module())


def error_of(module, arrays, right):
    (found,) = irt.run(module, by_position(arrays), "numpy").values()
    right = np.asarray(right, np.float64)
    return np.linalg.norm(found.reshape(right.shape) - right) / np.linalg.norm(right)


def types_of_products(module):
    return {op.result.dtype.name for op in module.ops() if op.name in ("mil.linear", "mil.matmul", "mil.conv")}


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_program_stays_right(seed):
    while (right := (program := Program(seed)).answer()) is None:
        seed += 1_000_000
    result = irt.optimize(irt.loads(program.text()), "coreml")
    assert error_of(result, [program.input], right) < 2e-2, [kind.__name__ for kind in program.kinds]


@pytest.mark.parametrize("name", CASES)
def test_an_ordinary_program_stays_right(name):
    function, arrays, samples = CASES[name]
    module, right = exported(function, arrays), function(*map(jax.numpy.asarray, arrays))
    for pipeline in ("coreml", "ane-friendly"):
        result = irt.optimize(module, pipeline, inputs=[by_position(sample) for sample in samples])
        assert error_of(result, arrays, right) < 2e-2, pipeline


def test_a_residual_stream_that_overflows_keeps_its_products_in_fp16():
    def blocks(x):
        x = rms_norm(x) @ W @ W.T
        for _ in range(3):
            x = x + jax.nn.relu(rms_norm(x) @ W) @ (W.T * 3e4)
        return rms_norm(x) @ W

    x = normal(4, 8)
    result = irt.optimize(exported(blocks, [x]), "ane-friendly")
    assert types_of_products(result) == {"f16"}
    assert error_of(result, [x], blocks(x)) < 5e-3


def test_scaling_a_stream_neither_copies_a_tied_table_nor_widens_an_epsilon():
    table = jax.numpy.asarray(normal(400, 8))

    def model(ids):
        x = table[ids]
        for _ in range(2):
            x = x + jax.nn.relu(rms_norm(x) @ W) @ (W.T * 3e3)
        return jax.numpy.einsum("td,vd->tv", rms_norm(x), table)

    report, ids = irt.Report(), np.arange(5, dtype=np.int32)
    result = irt.optimize(exported(model, [ids]), "ane-friendly", report=report)
    assert any(rewrite.rule == "to-fp16" for rewrite in report.rewrites)
    assert not report.notes
    assert report.after.weight_bytes < 1.2 * table.size * 2
    assert error_of(result, [ids], model(ids)) < 5e-3


def gram(x):
    y = jax.nn.relu(x @ W) * 2
    return y.T @ y / x.shape[0]


def linear_attention(x):
    features = jax.nn.elu(x @ W) + 1
    return features @ (features.T @ x) / (features @ features.sum(0))[:, None]


def at_any_length(function):
    shape = jax.export.symbolic_shape("n, 8")
    return exported(function, [jax.ShapeDtypeStruct(shape, np.float32)])


@pytest.mark.parametrize("function", [gram, linear_attention])
def test_a_product_over_a_flexible_length_stays_right_on_long_inputs(function):
    x = normal(70_000, 8)
    assert error_of(irt.optimize(at_any_length(function), "coreml"), [x], function(x)) < 1e-2


def test_a_product_that_does_not_grow_with_the_length_stays_in_fp16():
    def pooled(x):
        weights = jax.nn.sigmoid(x @ W)
        return (weights / weights.sum(0)).T @ (x + 1) @ W

    assert types_of_products(irt.optimize(at_any_length(pooled), "coreml")) == {"f16"}


def test_a_model_is_measured_whose_batch_must_equal_a_length():
    text = "main(x: <[a]x[b]x8xf32>, y: <[m]x[n]x8xf32>):\n  return (x + transpose(y, (1, 0, 2))) @ random(<8x8xf32>)"
    irt.optimize(irt.loads(text), "to-fp16", report=(report := irt.Report()))
    assert not report.notes


def test_the_input_of_a_scan_is_cast_once():
    def function(rows):
        return jax.lax.scan(lambda state, row: (jax.numpy.tanh(row @ W + state @ W2 @ W2.T),) * 2, W[:2], rows)[1]

    rows = normal(5, 2, 8)
    result = irt.optimize(exported(function, [rows]), "coreml")
    (cast,) = result.main.inputs[0].users
    assert (cast.name, cast.block) == ("mil.cast", result.main.body)
    assert error_of(result, [rows], function(rows)) < 1e-2


def test_a_value_that_one_op_reads_twice_is_not_computed_twice_to_rescale_it():
    function, arrays, _ = CASES["pixels_as_bytes"]
    assert [op.name for op in irt.optimize(exported(function, arrays), "coreml").ops()].count("mil.linear") == 1


def test_the_inverse_of_a_floor_stays_wide_without_a_run():
    def function(x):
        y = x @ W
        return y * (1 / (jax.numpy.abs(y).sum(-1, keepdims=True) + 2e-6)) @ W2

    x = normal(4, 8) * np.float32([[0], [1], [1], [1]])
    assert error_of(irt.optimize(exported(function, [x]), "coreml", measure=False), [x], function(x)) < 1e-2


def test_a_model_with_a_steep_op_meets_large_inputs_however_long_it_runs(monkeypatch):
    def function(x):
        return rms_norm(jax.numpy.exp(x @ W * 2)) @ W2

    monkeypatch.setattr(sys.modules["irt.fp16.survey"], "_BUDGET", 0)
    x = normal(4, 8) * 4
    assert error_of(irt.optimize(exported(function, [x]), "coreml"), [x], function(x)) < 2e-2


def test_neither_a_fill_nor_a_sample_of_zeros_hides_an_error():
    shown = np.arange(16) < 4

    def function(x):
        return jax.numpy.where(shown, ((x @ W + 300) - (x @ W + 300).mean(-1, keepdims=True)) @ W.T @ W, -1e9)

    x = normal(8, 8)
    result = irt.optimize(exported(function, [x]), "coreml", inputs=[by_position([x * 0])])
    (found,) = irt.run(result, by_position([x]), "numpy").values()
    right = function(x)[:, shown]
    assert np.linalg.norm(found[:, shown] - right) < 1e-2 * np.linalg.norm(right)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, gain: jax.numpy.where(np.arange(16) < 4, x @ W * gain, -1e9),
        lambda x, gain: x @ W * jax.numpy.where(jax.numpy.arange(x.shape[0]) > 512, gain, 1)[:, None],
        lambda x, gain: jax.numpy.minimum(x / 255, gain**-4) @ W,
    ],
    ids=["behind fills", "on long inputs", "on bright pixels"],
)
def test_the_check_sees_an_error_of_five_percent(function):
    right, wrong = (at_any_length(functools.partial(function, gain=gain)) for gain in (1.0, 1.05))
    how = irt.Check(backends=False)
    assert irt.check(right, irt.optimize(right, "coreml"), irt.Promise.LOSSY, how=how).passed
    assert not irt.check(right, wrong, irt.Promise.LOSSY, how=how).passed


PADDING = np.float32([[0, 0, -1, -1], [-1, -1, -1, -1]])
FLOAT_MASKS = {
    "nearly one": (lambda scores, mask: scores + (1 - mask) * -1e9, 1 + PADDING * np.float32([1, 1, 1e-4, 1e-7])),
    "divided": (lambda scores, mask: (scores + mask) / 3, PADDING * 1e9),
    "subtracted": (lambda scores, mask: scores - mask, PADDING * -1e9),
    "floored": (lambda scores, mask: jax.numpy.maximum(scores + mask, -3e38), PADDING * 1e4),
    "under a causal mask": (lambda scores, mask: jax.numpy.where(np.tri(4), scores + mask, -1e9), PADDING * 1e9),
    "under a lesser fill": (lambda scores, mask: jax.numpy.where(np.tri(4), scores + mask, -2e4), PADDING * 1e4),
}


@pytest.mark.parametrize("name", FLOAT_MASKS)
def test_a_float_mask_may_hold_any_numbers(name):
    masked, mask = FLOAT_MASKS[name]

    def function(x, mask):
        return jax.nn.softmax(masked(x @ W @ W2, mask[:, None])) @ W2.T

    arrays = [normal(2, 4, 8), mask]
    result = irt.optimize(exported(function, arrays), "coreml")
    assert error_of(result, arrays, function(*arrays)) < 1e-2
    (softmax,) = (op for op in result.ops() if op.name == "mil.softmax")
    assert softmax.result.dtype.name == ("f32" if name == "under a lesser fill" else "f16")


def test_the_highest_precision_is_obeyed():
    def function(x):
        return mlp(jax.numpy.matmul(x, W[:, :8], precision="highest"))

    report = irt.Report()
    result = irt.optimize(exported(function, [normal(4, 8)]), "coreml", report=report)
    assert [op.result.dtype.name for op in result.ops() if op.name == "mil.linear"] == ["f32", "f16", "f16"]
    assert "asks for a higher precision" in str(report.notes)


def test_every_sample_of_a_folder_counts(tmp_path):
    """Only the last sample is large, and the input on which the result is judged is larger still."""

    def function(x):
        return jax.nn.softmax(mlp(x) * 1e-5)

    for number, scale in enumerate((1, 1, 1e5)):
        np.savez(tmp_path / f"{number}.npz", arg0=normal(4, 8) * scale)
    x = normal(4, 8) * 2e5
    module = exported(function, [x])
    assert error_of(irt.optimize(module, "coreml", inputs=tmp_path), [x], function(x)) < 1e-2
    assert not error_of(irt.optimize(module, "coreml", inputs=tmp_path / "0.npz"), [x], function(x)) < 1e-2


def test_the_examples_of_to_coreml_are_measured():
    function, arrays, samples = CASES["box_areas"]
    assert error_of(irt.to_coreml(function, *samples[0]), arrays, function(*arrays)) < 1e-2


def test_hazards_are_what_a_conversion_mends():
    function, arrays, _ = CASES["log_mel_of_silence"]
    module = exported(lambda x: function(x) @ W[:4], arrays)
    assert irt.inspect(module).hazards
    assert not irt.inspect(irt.optimize(module, "coreml")).hazards


def tensor(array):
    values = np.asarray(array, np.float32)
    return f"tensor<fp32, {list(values.shape)}>({values.tolist()})"


X = np.float32([[0, -20, -40]])
ROW, CUBE = "tensor<fp32, [1, 3]>", "tensor<fp32, [1, 1, 3]>"
MIL = {
    "log of a softmax": (X, f"{ROW} p = softmax(x = x); {ROW} y = log(x = p);", X),
    "l2 norm of zeros": (
        X[None] * 0,
        f"{CUBE} n = l2_norm(x = x, epsilon = fp32(1e-12)); {CUBE} y = add(x = n, y = fp32(1));",
        np.ones((1, 3)),
    ),
    "sum of squares": (
        X * 10,
        "tensor<fp32, [1]> y = reduce_sum_square(x = x, axes = tensor<int32, [1]>([1]), keep_dims = bool(false));",
        [2e5],
    ),
    "large variance": (
        np.full((1, 1, 3), 250, np.float32),
        f"{CUBE} n = batch_norm(x = x, mean = {tensor([0])}, variance = {tensor([1e6])}); {CUBE} y = tanh(x = n);",
        np.full(3, np.tanh(0.25)),
    ),
    "suppression of boxes in pixels": (
        np.float32([[500, 500, 600, 600], [505, 500, 600, 600], [1500, 900, 300, 300]]).T[None],
        f"tensor<fp32, [1, 4, 3]> kept, {CUBE} best, tensor<int32, [1, 3]> y = non_maximum_suppression(boxes = x, "
        f"scores = {tensor([[[0.9, 0.8, 0.7]]])}, iou_threshold = fp32(0.5), max_boxes = int32(3));",
        [0, 2, -1],
    ),
}


@pytest.mark.parametrize("name", MIL)
def test_a_core_ml_layer_stays_right(name):
    x, body, right = MIL[name]
    header = f"func main<ios17>(tensor<fp32, {list(x.shape)}> x)"
    module = irt.loads(f"program(1.0) {{ {header} {{ {body} }} -> (y); }}", "layer.mil")
    assert error_of(irt.optimize(module, "coreml"), [x], right) < 5e-3
