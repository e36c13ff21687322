import ml_dtypes
import numpy as np
import pytest

import irt
from irt import targets
from irt.dialects import expanded
from irt.samples import sample_inputs
from irt.targets.numpy import Interpreter
from irt.tools import run

INDEXING = """
func.func @lookup(%table: tensor<40000xf32>, %narrow: tensor<3x1xui16>, %wide: tensor<4x1xi64>, %half: tensor<2xbf16>,
                  %double: tensor<2xf64>) -> (tensor<3xf32>, tensor<4x2xf32>, tensor<3x1xui16>, tensor<2xbf16>,
                  tensor<2xf64>, tensor<3xf32>) {
  %0 = "stablehlo.gather"(%table, %narrow) {slice_sizes = array<i64: 1>, dimension_numbers =
      #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<40000xf32>, tensor<3x1xui16>) -> tensor<3xf32>
  %1 = "stablehlo.gather"(%table, %wide) {slice_sizes = array<i64: 2>, dimension_numbers =
      #stablehlo.gather<offset_dims = [1], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<40000xf32>, tensor<4x1xi64>) -> tensor<4x2xf32>
  %2 = stablehlo.add %half, %half : tensor<2xbf16>
  %3 = stablehlo.add %double, %double : tensor<2xf64>
  %ones = stablehlo.constant dense<1.0> : tensor<4xf32>
  %4 = "stablehlo.scatter"(%0, %wide, %ones) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {scatter_dimension_numbers =
      #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<3xf32>, tensor<4x1xi64>, tensor<4xf32>) -> tensor<3xf32>
  return %0, %1, %narrow, %2, %3, %4
      : tensor<3xf32>, tensor<4x2xf32>, tensor<3x1xui16>, tensor<2xbf16>, tensor<2xf64>, tensor<3xf32>
}"""

WINDOWS = """
func.func @main(%x: tensor<1x2x2xf32>, %kernel: tensor<2x2x3xf32>, %row: tensor<1xi32>)
    -> (tensor<1x2x1xf32>, tensor<1x2x2xf32>) {
  %0 = stablehlo.convolution(%x, %kernel) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0],
      window = {stride = [2], pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<1x2x2xf32>, tensor<2x2x3xf32>) -> tensor<1x2x1xf32>
  %nines = stablehlo.constant dense<9.0> : tensor<1x2xf32>
  %1 = "stablehlo.scatter"(%x, %row, %nines) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) {scatter_dimension_numbers =
      #stablehlo.scatter<update_window_dims = [0, 1], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1]>}
      : (tensor<1x2x2xf32>, tensor<1xi32>, tensor<1x2xf32>) -> tensor<1x2x2xf32>
  return %0, %1 : tensor<1x2x1xf32>, tensor<1x2x2xf32>
}"""

OVERFLOWS = """program(1.3) {
  func main<ios18>(tensor<fp16, [2]> x, state<tensor<fp16, [2]>> total) {
    tensor<fp16, [2]> square = mul(x = x, y = x);
    tensor<fp16, [2]> y = sqrt(x = square);
    tensor<fp16, [2]> old = read_state(input = total);
    tensor<fp16, [2]> new = add(x = old, y = x);
    write_state(input = total, data = new);
  } -> (y);
}"""

DOUBLING = """
func.func @main(%x: tensor<f32>, %pick: tensor<i32>) -> tensor<f32> {
  %limit = stablehlo.constant dense<100.0> : tensor<f32>
  %step = stablehlo.add %x, %x : tensor<f32>
  %0 = stablehlo.while(%v = %x) : tensor<f32> cond {
    %more = stablehlo.compare LT, %v, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.multiply %v, %step : tensor<f32>
    stablehlo.return %next : tensor<f32>
  }
  %1 = "stablehlo.case"(%pick) ({ stablehlo.return %0 : tensor<f32> }, { stablehlo.return %step : tensor<f32> })
      : (tensor<i32>) -> tensor<f32>
  return %1 : tensor<f32>
}"""

UNKNOWN_CALL = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.custom_call @nowhere(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}"""


def as_lists(outputs):
    return {name: array.tolist() for name, array in outputs.items()}


@pytest.mark.parametrize("backend", ["iree", "numpy", "xla"])
def test_indices_and_element_types_mean_what_stablehlo_says(backend, capfd):
    arrays = [
        np.arange(40000, dtype=np.float32),
        np.uint16([[7], [39000], [65535]]),
        np.int64([[-1], [1], [39999], [2**32]]),
        np.array([1.5, -3], ml_dtypes.bfloat16),
        np.array([1 + 2**-40, 1e300]),
    ]
    outputs = list(targets.run(irt.loads(INDEXING), {f"arg{i}": x for i, x in enumerate(arrays)}, backend).values())
    assert [array.tolist() for array in outputs] == [
        [7, 39000, 39999],
        [[0, 1], [1, 2], [39998, 39999], [39998, 39999]],
        [[7], [39000], [65535]],
        [3, -6],
        [2 + 2**-39, 2e300],
        [7, 39001, 39999],
    ]
    assert [array.dtype for array in outputs[2:5]] == [np.uint16, ml_dtypes.bfloat16, np.float64]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("backend", "wide", "root"), [("numpy", None, np.inf), ("numpy", True, 300), ("xla", None, 300)]
)
def test_only_numpy_as_written_shows_an_overflow(backend, wide, root):
    outputs = targets.run(irt.loads(OVERFLOWS), {"x": [300, -2], "total": [1, 1]}, backend, wide=wide)
    assert as_lists(outputs) == {"y": [root, 2], "total_next": [301, -1]}


def test_single_windows_on_iree():
    executable = targets.load(irt.loads(WINDOWS), "iree")
    for row, written in [(1, [[1, 2], [9, 9]]), (2, [[1, 2], [3, 4]]), (-(10**9), [[1, 2], [3, 4]])]:
        outputs = executable({"arg0": [[[1, 2], [3, 4]]], "arg1": np.arange(12).reshape(2, 2, 3), "arg2": [row]})
        assert as_lists(outputs) == {"output0": [[[37], [97]]], "output1": [written]}


def test_an_observer_sees_each_result():
    seen = []
    function = expanded(irt.loads(OVERFLOWS)).main
    Interpreter(function, observe=lambda op, _, results: seen.append((op.name, results[0][0])))(
        {"x": [300, 0], "total": [0, 0]}
    )
    assert seen == [("multiply", np.inf), ("sqrt", np.inf), ("add", 300)]


@pytest.mark.parametrize(("pick", "expected"), [(0, 128), (1, 2), (-5, 2)])
def test_control_flow_on_numpy(pick, expected):
    assert as_lists(targets.run(irt.loads(DOUBLING), {"arg0": 1, "arg1": pick}, "numpy")) == {"output0": expected}


@pytest.mark.parametrize(
    ("backend", "message"),
    [("numpy", "custom_call at m.mlir:2"), ("xla", "XLA cannot compile.*nowhere"), ("iree", "IREE cannot compile")],
)
def test_what_a_backend_cannot_run_is_one_error(backend, message, capfd):
    with pytest.raises(irt.Error, match=message):
        targets.run(irt.loads(UNKNOWN_CALL, "m.mlir"), {"arg0": [1, 2]}, backend)
    assert capfd.readouterr() == ("", "")


def test_irt_run_stores_summarises_and_times_a_vmfb(tmp_path, capsys):
    model, inputs, outputs = (str(tmp_path / name) for name in ("model.vmfb", "in.npz", "out.npz"))
    irt.loads(OVERFLOWS).save(model)
    np.savez(inputs, x=[3.0, -2.0], total=[1.0, 1.0], expected=[0])
    assert run.main([model, "--inputs", inputs, "-o", outputs]) == 0
    assert as_lists(np.load(outputs)) == {"y": [3, 2], "total_next": [4, -1]}
    assert run.main([model, "--benchmark"]) == 0
    printed = capsys.readouterr().out
    assert "tensor<2xf16>" in printed and "median" in printed


def test_irt_run_refuses_bad_files(tmp_path, capsys):
    (broken := tmp_path / "broken.vmfb").write_bytes(b"not a module")
    assert run.main([str(broken)]) == 1
    assert "IREE cannot load" in capsys.readouterr().err
    assert run.main([str(broken), "-o", str(broken)]) == 2
    assert broken.read_bytes() == b"not a module"


@pytest.mark.parametrize("pattern", ["*silero_vad*.ml[pm]*", "*dtln*.mlpackage"])
def test_backends_agree_on_core_ml_bundles(corpus, pattern):
    paths = sorted((corpus / "mil").glob(pattern))
    assert paths
    for path in paths:
        inputs = sample_inputs(module := irt.load(path))
        reference = targets.run(module, inputs, "numpy", wide=True)
        for backend in ("xla", "iree"):
            for name, array in targets.run(module, inputs, backend).items():
                error = np.linalg.norm(array - reference[name]) / np.linalg.norm(reference[name])
                assert error < 1e-3, (path.name, backend, name)
