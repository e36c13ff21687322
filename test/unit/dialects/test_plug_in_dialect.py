"""A dialect and a format that irt knows nothing of, and a fault in a legalising pass, through the command line."""

import re
import subprocess
import sys

import numpy as np
import pytest
from repository import ROOT

import irt

TOY = ROOT / "test/plugins/toy.py"
PROGRAM = "toy\nx = input ? 4\ny = scale x 0.5\nz = gram y\nw = softmax z\noutput w\n"
X = np.random.default_rng(0).standard_normal((3, 4), np.float32)


def tool(name, *arguments):
    """In a process of its own, so that the plug-in is forgotten."""
    command = [sys.executable, "-c", f"import sys; from irt.tools.{name} import main; sys.exit(main())"]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, check=False)


def expected():
    y = X * 0.5
    e = np.exp(y @ (y.T @ y))
    return e / e.sum(-1, keepdims=True)


@pytest.fixture
def program(tmp_path):
    (path := tmp_path / "model.toy").write_text(PROGRAM)
    return path


@pytest.mark.parametrize(
    ("pipeline", "suffix", "backend", "tolerance"),
    [("coreml", "mlpackage", "numpy", 5e-3), ("xla", "mlir", "xla", 1e-6), ("cleanup", "mlir", "xla", 1e-6)],
)
def test_it_reaches_each_target(program, pipeline, suffix, backend, tolerance):
    output = program.with_suffix(f".{suffix}")
    done = tool("opt", "--load", TOY, program, f"--pipeline={pipeline}", "--check", "-o", output)
    assert done.returncode == 0, done.stderr
    result = irt.load(output)
    assert ("mil.softmax" in [op.name for op in result.ops()]) == (pipeline == "coreml")
    (found,) = irt.run(result, {"x": X}, backend).values()
    np.testing.assert_allclose(found, expected(), atol=tolerance)


def test_it_runs_as_it_is(program, tmp_path):
    np.savez(tmp_path / "in.npz", x=X)
    done = tool("run", "--load", TOY, program, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(*np.load(tmp_path / "out.npz").values(), expected(), atol=1e-6)


def test_an_op_without_a_view_is_reported_at_its_line(program):
    program.write_text(PROGRAM.replace("gram", "cube"))
    done = tool("opt", "--load", TOY, program, "--pipeline=coreml")
    assert done.returncode == 1 and f"toy.cube at {program}:4" in done.stderr


def test_it_cannot_be_written(program):
    done = tool("opt", "--load", TOY, program, "-p", "convert{to=toy}")
    assert done.returncode and "reads toy but does not write it" in done.stderr


def test_bisection_names_a_fault_in_a_legalising_pass(tmp_path):
    source = (ROOT / "passes/limit_rank.py").read_text()
    faulty = source.replace(
        "_lowered(op, max_rank), op.results))", "[-x for x in _lowered(op, max_rank)], op.results))"
    )
    assert faulty != source
    (plugin := tmp_path / "limit_rank.py").write_text(faulty)
    (model := tmp_path / "in.mlir").write_text("""func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
      %0 = stablehlo.reshape %x : (tensor<64xf32>) -> tensor<2x2x2x2x2x2xf32>
      %1 = stablehlo.reverse %0, dims = [2] : tensor<2x2x2x2x2x2xf32>
      %2 = stablehlo.reshape %1 : (tensor<2x2x2x2x2x2xf32>) -> tensor<64xf32>
      return %2 : tensor<64xf32>
    }""")
    done = tool("opt", "--load", plugin, model, "-p", "convert{to=mil}", "--bisect", "-o", tmp_path / "out.mil")
    assert done.returncode == 1 and f"rule 'merge-axes' of pass 'limit-rank', on the flip at {model}:3" in done.stderr


def test_a_builder_that_raises_is_named_with_its_op(program):
    (plugin := program.with_name("broken.py")).write_text(
        "import irt\n"
        "class Broken(irt.Dialect):\n"
        "    name, namespaces, builders = 'broken', ('broken',), irt.Table(divide=lambda op: op.attrs['absent'])\n"
        "irt.define_dialect(Broken())\n"
    )
    done = tool("opt", "--load", TOY, "--load", plugin, program, "--convert=to=broken")
    assert done.stderr == f"{program}:5:0: error: divide cannot be written in broken: KeyError: 'absent'\n"


def test_a_builder_that_gives_another_type_is_named(program):
    (plugin := program.with_name("narrowing.py")).write_text(
        "import irt\n"
        "class Narrowing(irt.Dialect):\n"
        "    name, namespaces = 'narrowing', ('narrowing',)\n"
        "    builders = irt.Table(divide=lambda op: irt.ops.cast(op.operands[0], irt.ir.F16))\n"
        "irt.define_dialect(Narrowing())\n"
    )
    done = tool("opt", "--load", TOY, "--load", plugin, program, "--convert=to=narrowing")
    assert re.search(r"the narrowing builder of divide gives tensor<\S*f16>, and not tensor<\S*f32>", done.stderr)
