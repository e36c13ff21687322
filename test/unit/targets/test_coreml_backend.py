"""The way to Core ML and back, with a stand-in for Apple's framework in the child process."""

import json
import runpy
import sys

import numpy as np
import pytest
from coreml_support import program, read
from repository import ROOT
from traced import traced

import irt
from irt import checking, ops, targets
from irt.dialects.mil import form
from irt.ir import Op, OpaqueType
from irt.targets import coreml
from irt.tools import inspect, opt, run

EXAMPLES = ROOT / "test" / "data" / "limits"


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test" / "support" / "mock_mac"))
    monkeypatch.setattr(coreml, "is_available", lambda: True)
    return monkeypatch


@pytest.mark.skipif(sys.platform == "darwin", reason="this is a Mac")
@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_elsewhere_it_says_that_it_needs_macos(flags, capsys):
    assert run.main([str(EXAMPLES / "unread-input.mil"), "--backend=coreml", *flags]) != 0
    assert "needs macOS" in capsys.readouterr().err


def test_an_unknown_unit():
    with pytest.raises(irt.UsageError, match="unknown compute unit of coreml 'npu'"):
        irt.run(irt.load(EXAMPLES / "unread-input.mil"), {}, "coreml:npu")


def test_a_model_of_another_dialect_keeps_its_interface(mac):
    module = traced(lambda x, n: [ops.reduce_sum(x, 0), ops.greater(n, 1)], "?x2xf16", "i8")
    module.main.name_inputs(["params['x']", "n"])
    executable = targets.load(module, "coreml")
    for rows in (1, 3):
        inputs = {"params['x']": np.ones((rows, 2), np.float16), "n": np.int8(rows)}
        total, flag = executable(inputs).values()
        assert (total.tolist(), total.dtype) == ([[rows, rows]], np.float16)
        assert (flag.tolist(), flag.dtype) == (rows > 1, np.bool_)
    assert len(executable.benchmark(inputs, seconds=0)) == 5


def test_a_state_goes_in_and_comes_out(mac):
    module = irt.load(EXAMPLES / "output-in-state.mil")
    outputs = irt.run(module, {"x": np.float16([1, 2, 3, 4]), "cache": np.float16([10, 0, 0, 0])}, "coreml:cpu")
    assert {name: array.tolist() for name, array in outputs.items()} == {
        "y": [11, 2, 3, 4],
        "cache_next": [11, 2, 3, 4],
    }


def test_the_chosen_function_runs(mac):
    module = irt.load(EXAMPLES / "broadcast-select.mil")
    module.entry = "other"
    assert irt.run(module, {"x": np.float16([0, 20])}, "coreml")["y"].tolist() == [0, 1]


def test_an_image_in_blue_green_red_to_labels_and_an_image(mac):
    pytest.importorskip("PIL")
    image = "tensor<fp32, [1, 3, 2, 4]>"
    body = f"""tensor<fp32, [1, 3]> p = reduce_mean(x = x, axes = tensor<int32, [2]>([2, 3]));
        {image} y = abs(x = x);"""
    module = read(program(f"{image} x", body, "p, p, y"))
    main, kinds = module.main, [OpaqueType("!mil.list<string, 3>"), OpaqueType("!mil.dict<string, fp64>")]
    labels = main.body.insert(Op(form.COMPOSITE, (), kinds[:1], {"val": ["blue", "red", "green"]}), main.body.last)
    arguments = {"probabilities": main.outputs[0], "classes": labels.result}
    classify = main.body.insert(
        form.create("classify", arguments, [irt.ir.TensorType((), irt.ir.STRING), kinds[1]]), main.body.last
    )
    main.body.set_results([*classify.results, main.outputs[2]])
    main.name_outputs(["label", "scores", "y"])
    main.input_attrs[0]["mil.image"] = main.output_attrs[2]["mil.image"] = "BGR"
    pixels = np.arange(24, dtype=np.float32).reshape(1, 3, 2, 4)[:, [1, 2, 0]]
    label, scores, copy = irt.run(module, {"x": pixels}, "coreml").values()
    assert (label, scores.tolist(), copy.tolist()) == (1, [[11.5, 19.5, 3.5]], pixels.tolist())


def test_the_check_goes_on_after_a_crash(mac, capsys):
    mac.setenv("IRT_MOCK_FAULTS", "CPU_ONLY=crash,CPU_AND_NE=wrong,ALL=refuse")
    assert run.main([str(EXAMPLES / "unread-input.mil"), "--backend=coreml", "--check"]) != 0
    said = capsys.readouterr().err
    assert "cpu:*: Core ML crashed (Aborted" in said
    assert "ane:y: its relative L2 error" in said
    assert "all:*: Core ML failed: RuntimeError: Failed to build" in said
    assert next(line for line in said.splitlines() if line.startswith("gpu:y")).endswith(("ok", "identical"))


def test_a_result_that_fails_on_the_backend_is_not_written(mac, tmp_path):
    mac.setenv("IRT_MOCK_FAULTS", "CPU_ONLY=wrong")
    flags = [str(EXAMPLES / "unread-input.mil"), "-p", "coreml", "-o", str(tmp_path / "out.mlpackage")]
    assert opt.main([*flags, "--check-on=coreml:cpu"]) != 0
    assert not list(tmp_path.iterdir())


def test_a_backend_without_units_is_checked_too():
    comparison = checking.check_backend(irt.load(EXAMPLES / "output-in-state.mil"), "xla")
    assert comparison.passed
    assert [row.name for row in comparison.outputs] == ["y", "cache_next"]


def test_inspecting_shows_the_plan_beside_the_prediction(mac, capsys):
    path = str(EXAMPLES / "returned-loop-argument.mil")
    assert inspect.main([path, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [op["type"] for op in report["record"]["sequence"]] == ["while_loop", "less", "add", "add"]
    assert report["record"]["cost_by_device"] == {"ane": 50}
    assert report["outcomes"] == {"predicted on the CPU, but eligible": 4}
    assert inspect.main([path, "--json", "--no-plan"]) == 0
    assert "record" not in json.loads(capsys.readouterr().out)


def test_the_command_that_tries_everything(mac, capsys):
    main = runpy.run_path(str(ROOT / "benchmarks" / "on_a_mac.py"))["main"]
    mac.setitem(main.__globals__, "PIPELINES", ["coreml"])
    assert main([str(EXAMPLES / "rank-5-batch-norm.mil"), "--units=cpu", "--limits=constant-state"]) == 0
    printed = capsys.readouterr().out
    assert "| constant-state | mended | right |" in printed
    assert "| rank-5-batch-norm.mil | coreml | right | 0 of 3 |" in printed
    assert "2 of the 2 packages" in printed
