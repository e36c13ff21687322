"""A package stores each weight once, however many functions hold it and whatever they have made of it."""

import numpy as np
import pytest
from coreml_support import judged, weights_folder

import irt
from irt.ir import ArrayWeight, DistinctWeights

_MODEL = """
{name}(ids: <1x{length}xi32>):
  table = random(<17000x16xf32>, seed=1)
  x = gather(table, ids, bounds="clamp")
  x = x + tanh(x @ random(<16x2048xf32>, seed=2) / 4) @ random(<2048x16xf32>, -0.1, 0.1, seed=3)
  return {result}
"""
DECODE = _MODEL.format(name="decode", length=1, result="linear(x, table)")
PREFILL = _MODEL.format(name="prefill", length=32, result="x")
STORED = 2 * (17000 * 16 + 2 * 16 * 2048)


@pytest.mark.parametrize("pipeline", ["coreml", "ane-friendly"])
def test_prefill_and_decode_with_a_tied_head_store_each_weight_once(pipeline, tmp_path):
    report = irt.Report()
    module = irt.optimize(irt.loads(DECODE + PREFILL), pipeline, check=True, report=report)
    module.save(path := tmp_path / "model.mlpackage")
    assert STORED <= (weights_folder(path) / "weight.bin").stat().st_size < 1.01 * STORED
    assert report.after.weight_bytes < 1.01 * STORED
    assert set(judged(path).functions) == {"decode", "prefill"}
    irt.load(path).save(again := tmp_path / "again.mlpackage")
    assert (weights_folder(again) / "weight.bin").stat().st_size < 1.01 * STORED


def test_the_parts_of_a_table_give_its_rows():
    module = irt.loads("main(ids: <6xi32>, x: <1x2xf32>):\n  table = random(<40000x2xf32>, seed=1)\n"
                       "  return gather(table, ids, bounds='wrap'), linear(x, table)")  # fmt: skip
    split = irt.optimize(irt.optimize(module, "fold-constants{growth=1000000}"), "split-oversized")
    for ids in ([0, 13375, 13376, 26751, 26752, 39999], [-1, -40000, -26624, -26625, 1, 2]):
        inputs = {"ids": np.int32(ids), "x": np.ones((1, 2), np.float32)}
        expected, actual = (irt.run(each, inputs, "numpy")["output0"] for each in (module, split))
        np.testing.assert_array_equal(actual, expected)
    assert "40000x2x" not in str(irt.formats.dumps(split, "irt"))


def test_weights_are_told_apart_by_all_their_elements():
    values = np.zeros((64, 64), np.float16)
    other = values.copy()
    other[-1, -1] = -0.0
    weights = [ArrayWeight(each) for each in (values, other, values.reshape(16, 256), other.copy(), values.view("i2"))]
    distinct = DistinctWeights()
    assert [weights.index(distinct.add(weight)) for weight in weights] == [0, 1, 0, 1, 4]


def tied_head(rows, bounds):
    table = f"table = random(<{rows}x2xf32>, seed=1)"
    return irt.loads(f"main(ids: <4xi32>):\n  {table}\n  return linear(gather(table, ids, bounds='{bounds}'), table)")


def test_more_parts_of_a_tied_head_take_no_more_integer_work():
    def on_cpu(rows):
        module = irt.optimize(tied_head(rows, "clamp"), "ane-friendly", check=True)
        return len(irt.inspect(module, advise=False).cpu_ops)

    assert on_cpu(20_001) == on_cpu(100_001) <= on_cpu(1000) + 6


@pytest.mark.parametrize("outside", [-1, -13376, 40000, 53504])
def test_the_parts_of_a_table_still_report_an_index_outside_it(outside):
    split = irt.optimize(tied_head(40000, "check"), "split-oversized")
    inputs = {"ids": np.int32([0, 13376, 26752, 39999])}
    np.testing.assert_allclose(
        *(irt.run(each, inputs, "numpy")["output0"] for each in (split, tied_head(40000, "check")))
    )
    with pytest.raises(irt.InputError):
        irt.run(split, {"ids": np.int32([0, 1, 2, outside])}, "numpy")
