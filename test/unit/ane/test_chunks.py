"""Cutting a model into chunks."""

import numpy as np
import pytest
from coreml_support import judged, program, read
from mil_conversion import floats
from traced import traced

import irt
from irt import ops

LAYER_BYTES = 64 * 64 * 4


def layers(x, gate):
    """Six layers with a residual from the first, an output from the middle, and an input that only the last reads."""
    results = [x]
    for _ in range(6):
        results.append(ops.tanh(ops.linear(results[-1], ops.constant(floats(64, 64) / 8))))
    return (results[-1] + results[1]) * gate, results[3]


@pytest.fixture
def model():
    return irt.optimize(traced(layers, floats(2, 64), floats(2, 1)), "convert{to=mil}")


def in_order(chunks, arrays):
    for chunk in chunks:
        arrays = arrays | irt.run(chunk, {name: arrays[name] for name in chunk.main.input_names}, "numpy")
    return arrays


@pytest.mark.parametrize(("per_chunk", "count"), [(1, 6), (2, 3), (4, 2), (6, 1)])
def test_chunks_in_order_give_what_the_whole_does(model, per_chunk, count):
    chunks = irt.cut_into_chunks(model, per_chunk * LAYER_BYTES)
    assert len(chunks) == count
    assert sum(irt.inspect(chunk).ops["linear"] for chunk in chunks) == 6
    assert max(irt.inspect(chunk).ops["linear"] for chunk in chunks) <= per_chunk
    inputs = {"arg0": floats(2, 64), "arg1": floats(2, 1)}
    found = in_order(chunks, inputs)
    for name, expected in irt.run(model, inputs, "numpy").items():
        np.testing.assert_array_equal(found[name], expected)


def test_coremltools_reads_each_chunk(model, tmp_path):
    for number, chunk in enumerate(irt.cut_into_chunks(model, 3 * LAYER_BYTES)):
        chunk.save(path := tmp_path / f"{number}.mlpackage")
        assert len(judged(path).functions["main"].find_ops(op_type="linear")) == 3


def test_a_weight_over_the_limit_is_refused(model):
    with pytest.raises(irt.Error, match="16,384 bytes"):
        irt.cut_into_chunks(model, LAYER_BYTES - 1)


def test_a_state_stays_in_one_chunk():
    def linear(result, x, seed):
        values = np.random.default_rng(seed).integers(-1, 2, (40, 40)).tolist()
        return f"tensor<fp16, [1, 40]> {result} = linear(x = {x}, weight = tensor<fp16, [40, 40]>({values}));"

    body = [
        linear("a", "x", 0),
        "tensor<fp16, [1, 40]> old = read_state(input = cache);",
        linear("b", "old", 1),
        linear("c", "b", 2),
        "tensor<fp16, [1, 40]> new = add(x = a, y = c);",
        "write_state(data = new, input = cache);",
        linear("y", "new", 3),
    ]
    model = read(program("tensor<fp16, [1, 40]> x, state<tensor<fp16, [1, 40]>> cache", "\n".join(body)))
    chunks = irt.cut_into_chunks(model, 2 * 3200)
    assert ["cache" in chunk.main.input_names for chunk in chunks] == [False, True, False]
    with pytest.raises(irt.Error, match=r"no chunk .* no cut can cross the uses of a state"):
        irt.cut_into_chunks(model, 3200)


def _layers(shape):
    """Each adds to a total of its own."""
    lines = [f"main(x0: <{shape}x64xf16>, {', '.join(f'total{i}: <{shape}x64xf16>' for i in range(3))}):"]
    for i in range(3):
        lines += [f"  new{i} = total{i} + linear(x{i}, random(<64x64xf16>, seed={i}))", f"  x{i + 1} = tanh(new{i})"]
    return irt.loads("\n".join([*lines, "  return new0, new1, new2, x3\n"]))


def test_paired_states_go_with_their_layers():
    model = irt.optimize(_layers(1), "ane-friendly", states={f"total{i}": f"output{i}" for i in range(3)})
    chunks = irt.cut_into_chunks(model, 64 * 64 * 2)
    states = [[name for name in chunk.main.input_names if name.startswith("total")] for chunk in chunks]
    assert states == [["total0"], ["total1"], ["total2"]]
    inputs = {name: floats(1, 64).astype(np.float16) + i for i, name in enumerate(model.main.input_names)}
    found = in_order(chunks, inputs)
    for name, expected in irt.run(model, inputs, "numpy").items():
        np.testing.assert_array_equal(found[name], expected)


def test_a_refusal_names_what_no_cut_can_cross():
    with pytest.raises(irt.UsageError, match="no cut can cross a tensor of flexible shape; --input-shape"):
        irt.cut_into_chunks(irt.optimize(_layers("[n]"), "coreml"), 64 * 64 * 2)
