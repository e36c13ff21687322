"""The command line of irt-opt."""

import gc
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from traced import outputs

import irt
from irt.tools import opt

MODEL = """func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %x, %y : tensor<2xf32>
  %1 = stablehlo.add %y, %x : tensor<2xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<2xf32>
  return %2 : tensor<2xf32>
}
"""
BROKEN = MODEL.replace("%0, %1", "%0, %nothing")
MIL = """program(1.3) { func main<ios18>(tensor<fp32, [70000, 1]> table, tensor<int32, [?]> ids) {
    tensor<fp32, [?, 1]> y = gather(axis = int32(0), indices = ids, x = table);
} -> (y); }
"""
PLUGIN = """
from irt import Promise, define_pass, ops, rule

@rule(on=ops.multiply)
def floor_at_100(op):
    x, y = op.operands
    return None if x.producer("maximum") else ops.maximum(x, -100) * y

@define_pass(Promise.EXACT)
def wrong_when_large(context):
    context.apply(floor_at_100)

@define_pass(Promise.EXACT)
def show_settings(context):
    context.note(next(context.module.ops()), repr(context.settings))
"""


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, own_passes):
    monkeypatch.chdir(tmp_path)
    for name, text in {"in.mlir": MODEL, "broken.mlir": BROKEN, "in.mil": MIL, "mine.py": PLUGIN}.items():
        Path(name).write_text(text)

    def run(line, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        try:
            status = opt.main(line.split())
        except SystemExit as exit:
            status = exit.code
        return Run(status, *capsys.readouterr())

    yield run
    gc.unfreeze()


@pytest.mark.parametrize(
    "line",
    [
        "in.mlir --cse",
        "--pipeline=cleanup in.mlir",
        "in.mlir -p dce,cse",
        "in.mlir --pass-pipeline=builtin.module(func.func(cse))",
        "- --cse",
        "in.mlir -cse -allow-unregistered-dialect -split-input-file",
        "in.mlir -pcleanup",
        "in.mlir -pass-pipeline=builtin.module(cse)",
        "--cse",
    ],
)
def test_ways_to_name_the_input_and_the_passes(run, line):
    status, out, err = run(line, stdin=MODEL)
    assert (status, out.count("stablehlo.add"), err) == (0, 1, "")


def test_large_constants_can_be_elided_but_not_in_place(run):
    constant = "%0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>"
    Path("in.mlir").write_text(text := MODEL.replace("%0 = stablehlo.add %x, %y : tensor<2xf32>", constant))
    assert "dense_resource<__elided__>" in run("in.mlir --mlir-elide-elementsattrs-if-larger=1").out
    assert "elided" not in run("in.mlir --mlir-elide-elementsattrs-if-larger=2").out
    assert run("in.mlir --mlir-elide-elementsattrs-if-larger=1 -o in.mlir").status == 2
    assert Path("in.mlir").read_text() == text


def test_bytecode_is_emitted_as_by_mlir_opt(run):
    assert run("in.mlir --emit-bytecode -o out").status == 0
    assert Path("out").read_bytes().startswith(b"ML\xefR")


def test_passes_run_in_the_order_given(run):
    result = run("in.mlir --dce -p cse --sink-reshapes=goal=cancel --dump-pass-pipeline")
    assert result.err == "dce,cse,sink-reshapes{goal=cancel}\n"


@pytest.mark.parametrize(
    ("line", "stream", "expected"),
    [
        ("--help", "out", "usage: irt-opt"),
        ("--help-all", "out", "--mlir-timing"),
        ("--version", "out", r"^irt-opt \d"),
        ("--list-passes", "out", r"(?s)Pipelines:.*cleanup.*Passes:.*sink-reshapes .*goal=sink \(sink, cancel\)"),
        ("--list-passes --load mine.py", "out", "wrong-when-large"),
        ("in.mlir --cse --stats", "err", r"(?s)stablehlo.add +2 +1 +-1.*all ops +3 +2.*weight bytes.*cse +1"),
        ("in.mlir --cse --check", "err", r"output0 +0.00e\+00"),
        ("in.mlir --cse --mlir-timing", "err", r"cse +\d\.\d+\n(.*\n)*total"),
        ("in.mlir --cse --dce --mlir-print-ir-after-all", "err", "(?s)Dump After cse.*multiply.*Dump After dce"),
        ("in.mlir --cse --dce --stats", "err", r"(?s)^Ops: 3 before, 2 after\n(?!.*dce)"),
        ("in.mlir --cse --dce --mlir-print-ir-before-all", "err", r"(?s)Before cse.*%2 = .*Before dce(?!.*(%2|Dump))"),
        ("in.mlir --dce --cse --dce --mlir-print-ir-after-change", "err", r"(?s)^[^\n]*Dump After cse(?!.*Dump)"),
        ("in.mlir --cse --dce --mlir-print-ir-after=cse", "err", r"(?s)^[^\n]*Dump After cse(?!.*Dump)"),
        ("in.mlir --cse --dce -mlir-print-ir-before=dce", "err", r"(?s)^[^\n]*Dump Before dce(?!.*(%2|Dump))"),
        ("in.mlir --cse --mlir-print-ir-after=cleanup --mlir-disable-threading", "err", "Dump After cse"),
        ("in.mlir --convert=to=linalg --mlir-print-ir-after=convert", "err", r"(?s)Dump After convert.*linalg\."),
        ("in.mlir --mlir-print-op-generic", "out", r'"stablehlo.add"\(%arg0, %arg1\)'),
        ("in.mlir --mlir-print-debuginfo", "out", r'"in.mlir":4:\d+'),
        ("in.mlir --print-vocabulary", "out", r"= multiply\(v2, v3\)"),
        ("in.mlir --emit=mil --input-names=a,b --output-names=c", "out", r"(?s)> a, .*> b\).*-> \(c\)"),
        ("in.mlir --convert=to=mil --emit=mil --deployment-target=ios16", "out", "main<ios16>"),
        ("in.mil", "out", r"^program\("),
        ("in.mil --emit=mlir", "out", "mil.gather"),
        ("in.mil --input-shape ids=7", "out", r"tensor<fp32, \[7, 1\]> y"),
        ("in.mil --int16-gather --assume-range ids=0:65535", "out", "uint16"),
        ("--explain in.mil --int16-gather", "err", r"^in.mil:2:\d+: remark: \[int16-gather\] .*70,000 rows"),
        ("in.mil --int16-gather --explain=int16-gather", "err", "70,000 rows"),
        ("in.mil --int16-gather --explain=cse", "err", r"^\Z"),
        ("in.mlir --load mine.py --show-settings", "err", "assume_finite=False"),
        ("in.mlir --show-settings --load mine.py --assume-finite", "err", "assume_finite=True"),
    ],
)
def test_what_a_flag_shows(run, line, stream, expected):
    result = run(line)
    assert result.status == 0 and re.search(expected, getattr(result, stream)), result


@pytest.mark.parametrize(
    ("flags", "format"),
    [*((f"-o out.{each}", each) for each in ("mlir", "mlirbc", "mil", "mlpackage")), ("--emit=mil -o out.txt", "mil")],
)
def test_output_formats(run, flags, format):
    assert run(f"in.mlir {flags}")[:2] == (0, "")
    module = irt.load(flags.split()[-1])
    assert module.format.startswith(format) or (format, module.format) == ("mlirbc", "portable")
    assert outputs(module, np.float32([1, 2]), np.float32([3, 4]))[0].tolist() == [16, 36]


def test_weights_become_constants(run):
    np.savez("weights.npz", arg1=np.float32([3, 4]))
    assert run("in.mlir --weights weights.npz -o out.mlir").status == 0
    assert outputs(irt.load("out.mlir"), np.float32([1, 2]))[0].tolist() == [16, 36]


def test_random_weights_follow_their_seed(run):
    elided = MODEL.replace("stablehlo.add %x, %y", "stablehlo.constant dense_resource<__elided__>")
    assert "--random-weights" in run("--check", elided).err
    bare, zero, one = (run(f"--random-weights{seed} - --check", elided) for seed in ("", "=0", "=1"))
    assert bare.status == 0 and "dense_resource" not in bare.out
    assert bare.out == zero.out != one.out


def test_a_failed_check_writes_nothing_and_bisection_names_the_rule(run):
    np.savez("large.npz", arg0=np.float32([-500, 1]), arg1=np.float32([1, 1]))
    wrong = "in.mlir --load mine.py --wrong-when-large"
    assert run(f"{wrong} --check").status == 0
    checked, bisected = (run(f"{wrong} --inputs large.npz -o out.mlir {flag}") for flag in ("--check", "--bisect"))
    assert (checked.status, bisected.status) == (1, 1) and not Path("out.mlir").exists()
    assert "the check failed" in checked.err
    assert "floor-at-100" in bisected.err and Path("out.reproducer.mlir").exists()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("broken.mlir", 1, r"broken.mlir:4:\d+: error: .*undeclared SSA value"),
        ("broken.mil", 1, r"broken.mil:2:\d+: error: .*nothing"),
        ("missing.mlir", 1, "missing.mlir: error: "),
        ("in.mlir --load missing.py", 1, "missing.py: error: "),
        ("in.mlir --inputs missing.npz", 1, "missing.npz: error: "),
        ("in.mlir --weights missing.npz", 1, "missing.npz: error: "),
        ("in.mlir --fuse-softmx", 2, "did you mean '--fuse-softmax'"),
        ("in.mlir --stat", 2, "did you mean '--stats'"),
        ("in.mlir --pipeline=clenup", 2, "did you mean 'cleanup'"),
        ("in.mlir --explain=cs", 2, "did you mean 'cse'"),
        ("in.mlir --sink-reshapes=gaol=sink", 2, "did you mean 'goal'"),
        ("in.mlir --mlir.cse=no-such-option=1", 2, "no-such-option"),
        ("in.mlir --emit=onnx", 2, "unknown format 'onnx'"),
        ("in.mlir in.mil", 2, "one input too many"),
        ("in.mil --input-shape ids=seven", 2, "no shape for 'ids', as 1x128"),
        ("in.mil --assume-range ids=5", 2, "NAME=LO:HI"),
        ("in.mil --assume-range idz=0:5", 2, "did you mean 'ids'"),
        ("in.mil --assume-range ids=5:0", 2, "is empty"),
        ("in.mlir --deployment-target=ios12", 2, "not one of"),
    ],
)
def test_a_failure_gives_one_message_and_no_output(run, line, status, message):
    Path("broken.mil").write_text(MIL.replace("= ids", "= nothing"))
    result = run(f"{line} -o out.mlir")
    assert (result.status, result.out, result.err.count("error:")) == (status, "", 1), result
    assert re.search(message, result.err) and not Path("out.mlir").exists(), result


def test_each_part_of_a_split_file_runs_and_keeps_its_lines(run):
    status, out, err = run("--split-input-file --cse", "// -----\n".join([MODEL, BROKEN, MODEL]))
    assert (status, out.count("stablehlo.add"), out.count("// -----")) == (1, 2, 1)
    assert err.startswith("<stdin>:11:")


def expecting(text, comment, line):
    lines = text.splitlines()
    lines[line - 1] += f" // expected-{comment}"
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (expecting(BROKEN, "error {{undeclared}}", 4), ""),
        (expecting(BROKEN, "error @+2 {{undeclared}}", 2), ""),
        (expecting(MIL, "remark @below {{70,000 rows}}", 1), ""),
        (expecting(MIL, "remark @above {{70,000 rows}}", 3), ""),
        (expecting(MIL, "remark {{70,000 rows}}", 1), ":1: error: expected remark '70,000 rows' was not produced"),
        (expecting(MIL, "remark {{other words}}", 2), "was not produced"),
        (expecting(MIL, "error {{70,000 rows}}", 2), "was not produced"),
        (expecting(MODEL, "error {{undeclared}}", 4), "was not produced"),
        (MIL, ":2: error: unexpected remark"),
        (BROKEN, ":4: error: unexpected error"),
    ],
    ids=range(10),
)
def test_diagnostics_are_verified(run, text, complaint):
    status, _, err = run("--int16-gather --explain --verify-diagnostics", text)
    assert status == bool(complaint) == bool(err) and complaint in err


@pytest.mark.parametrize("flag", ["--list-passes", "--help"])
def test_a_closed_pipe_ends_the_run_quietly(flag):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([Path(sys.executable).with_name("irt-opt"), flag], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
