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
        linear("c", "a", 2),
        "tensor<fp16, [1, 40]> new = add(x = b, y = c);",
        "write_state(data = new, input = cache);",
        linear("y", "new", 3),
    ]
    model = read(program("tensor<fp16, [1, 40]> x, state<tensor<fp16, [1, 40]>> cache", "\n".join(body)))
    chunks = irt.cut_into_chunks(model, 2 * 3200)
    assert ["cache" in chunk.main.input_names for chunk in chunks] == [False, True, False]
    with pytest.raises(irt.Error, match="no chunk"):
        irt.cut_into_chunks(model, 3200)
