"""irt-inspect: models in each dialect, CoreMLInspect's dumps, comparisons, and the web page."""

import html
import json
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from repository import ROOT

import irt
from irt.inspection import compare, inspect, parse_record, read_record
from irt.tools.inspect import main

openelm = runpy.run_path(str(ROOT / "examples/openelm.py"))["openelm"]

MIL = """program(1.3)
{
func main<ios18>(tensor<fp32, [2, 3]> x) {
  tensor<fp16, [2, 3]> a = cast(x = x, dtype = string("fp16"));
  tensor<fp16, [3, 2]> b = transpose(x = a, perm = tensor<int32, [2]>([1, 0]));
  tensor<fp16, [3, 2]> c = relu(x = b);
  tensor<fp16, [3, 2]> y = sin(x = c);
} -> (y);
}"""

DUMP = """Building for debugging...
Analyzing model for compute unit [all]...

Key: C=CPU, G=GPU, N=NeuralEngine
<Estimate of total operation cost>% <primary compute|supported compute>  <operation>
func main(x) {
           dtype = const()
           w = ios18.constexpr_lut_to_dense(indices: ["value"])
1.50% N|CG a = ios17.cast(x: ["x"], dtype: ["dtype"])
8.50% G|CN b = ios17.transpose(x: ["a"], perm: ["value"])
20.00 N|C  c = ios16.relu(x: ["b"])
70.00 C|   y = sin(x: ["c"])
           -> (y)
}
"""

STABLEHLO = """
func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>) -> tensor<16x4xf32> {
  %0 = call @product(%x, %w) : (tensor<4x8xf32>, tensor<8x16xf32>) -> tensor<4x16xf32>
  %1 = call @product(%x, %w) : (tensor<4x8xf32>, tensor<8x16xf32>) -> tensor<4x16xf32>
  %2 = stablehlo.add %0, %1 : tensor<4x16xf32>
  %3 = stablehlo.transpose %2, dims = [1, 0] : (tensor<4x16xf32>) -> tensor<16x4xf32>
  return %3 : tensor<16x4xf32>
}
func.func private @product(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>) -> tensor<4x16xf32> {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<4x8xf32>, tensor<8x16xf32>) -> tensor<4x16xf32>
  return %0 : tensor<4x16xf32>
}"""

LINALG = """
func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>) -> tensor<4x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4x16xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<4x8xf32>, tensor<8x16xf32>) outs(%zeros : tensor<4x16xf32>) -> tensor<4x16xf32>
  return %0 : tensor<4x16xf32>
}"""

UNCONVERTIBLE = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.custom_call @mine(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = stablehlo.add %0, %x : tensor<4xf32>
  return %1 : tensor<4xf32>
}"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the tool in a folder that holds `model.mil` and `plan.txt`."""
    monkeypatch.chdir(tmp_path)
    Path("model.mil").write_text(MIL)
    Path("plan.txt").write_text(DUMP)

    def run(*argv, status=0):
        assert main(argv) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in argv else out

    return run


def test_json(run):
    found = run("model.mil", "--json")
    assert found["ops"] == {"cast": 1, "transpose": 1, "relu": 1, "sin": 1}
    assert [(op["name"], op["type"], op["reason"], op["fix"]) for op in found["cpu_ops"]] == [
        ("a", "cast", "it converts an fp32 input", "--fp16-interface"),
        ("y", "sin", "sin needs an M3 or later", None),
    ]
    assert (found["inputs"], found["outputs"]) == ({"x": "fp32[2, 3]"}, {"y": "fp16[3, 2]"})
    assert (found["hand_overs"], found["flops"], found["bytes_moved"], found["bytes_shuffled"]) == (2, 12, 108, 24)
    assert len(run("model.mil", "--json", "--chip=m3")["cpu_ops"]) == 1


def test_text(run):
    text = run("model.mil")
    assert "predicted for the M1" in text
    assert re.search(r"1 +it converts an fp32 input +--fp16-interface +a \(cast\)\n", text)


def test_input_shape(run):
    Path("flexible.mil").write_text(MIL.replace("[2, 3]", "[?, 3]").replace("[3, 2]", "[3, ?]"))
    assert len(run("flexible.mil", "--json")["cpu_ops"]) == 4
    assert len(run("flexible.mil", "--json", "--input-shape", "x=5x3")["cpu_ops"]) == 2


def test_stablehlo_is_counted_as_written_and_placed_as_mil():
    module = irt.loads(STABLEHLO)
    before = str(module)
    found = inspect(module)
    assert found.ops == {"stablehlo.dot_general": 2, "stablehlo.add": 1, "stablehlo.transpose": 1}
    assert (found.cost.flops, found.cost.bytes_shuffled) == (2 * (2 * 4 * 8 * 16) + 64, 512)
    assert {(op.type, op.obstacle.fix) for op in found.cpu_ops} >= {("matmul", "--to-fp16")}
    assert "converted to MIL" in str(found)
    assert str(module) == before


def test_linalg():
    found = inspect(irt.loads(LINALG))
    assert (found.ops, found.cost) == ({"linalg.matmul": 1}, (2 * 4 * 8 * 16, 4 * (32 + 128 + 64), 0))


def test_a_model_that_cannot_be_converted_is_still_reported():
    found = inspect(irt.loads(UNCONVERTIBLE))
    assert "stablehlo.custom_call" in found.unplaced
    assert (found.ops.total(), found.cost.flops, found.to_json()["cpu_ops"]) == (2, 4, None)
    assert "Placement is not predicted" in str(found)


def test_before_and_after(run):
    Path("after.mil").write_text(MIL.replace("sin(", "tanh("))
    found = run("model.mil", "after.mil", "--json")
    assert [found[side]["hand_overs"] for side in ("before", "after")] == [2, 1]
    assert re.search(r"Ops on the CPU +2 +1\n.*sin +1 +0 +-1\n", run("model.mil", "after.mil"), re.DOTALL)


@pytest.mark.parametrize("saved", [DUMP, "\ufeff" + DUMP.replace("\n", "\r\n"), DUMP[DUMP.index("func") :]])
def test_dump(run, saved):
    Path("plan.txt").write_bytes(saved.encode())
    found = run("plan.txt", "--json")
    assert found["cost_by_device"] == {"cpu": 70, "ane": 21.5, "gpu": 8.5}
    assert list(found["cost_by_type"]) == ["sin", "relu", "transpose", "cast"]
    assert ([op["name"] for op in found["cpu_ops"]], found["hand_overs"]) == (["y"], 3)


@pytest.mark.parametrize("order", [("model.mil", "plan.txt"), ("plan.txt", "model.mil")])
def test_prediction_against_record(run, order):
    found = run(*order, "--json")
    assert found["differences"] == [{"name": "a", "type": "cast", "predicted": "cpu", "recorded": "ane", "cost": 1.5}]
    assert found["outcomes"] == {
        "predicted on the CPU, but eligible": 1,
        "eligible as predicted, but run elsewhere": 1,
        "as predicted": 2,
    }
    assert re.search(r"1.50% +cast +a +Neural Engine +CPU: it converts", run(*order))


def test_ops_that_the_compiler_reordered_are_paired_by_name():
    lines = DUMP.splitlines()
    lines[8], lines[11] = lines[11], lines[8]
    agreement = compare(inspect(irt.loads(MIL)), parse_record("\n".join(lines).encode(), "plan"))
    assert [(pair.predicted.name, pair.recorded.name) for pair in agreement.differences] == [("a", "a")]


@pytest.mark.parametrize(
    ("dump", "message"),
    [
        (DUMP[: DUMP.index("70.00")], "plan.txt: error: the dump is cut short"),
        (DUMP.replace("c = ios16", "c ios16"), "plan.txt:11: error: this is not an op"),
        (DUMP[: DUMP.index("Key")] + "NeuralNetwork not implemented", "holds no plan"),
        (DUMP.replace("[all]", "[cpuOnly]"), "without the Neural Engine"),
        (re.sub(r" = ios1..\w+", " = abs", DUMP), "not a dump of model.mil, which has 1 of its 5 ops"),
    ],
)
def test_bad_dump(run, dump, message):
    Path("plan.txt").write_text(dump)
    assert message in run("model.mil", "plan.txt", status=1)


def test_bad_usage(run):
    assert "did you mean 'm1'" in run("model.mil", "--chip=m11", status=2)
    assert "did you mean 'main'" in run("model.mil", "--function=mian", status=2)
    assert "absent.mil: error: cannot read it" in run("absent.mil", status=1)
    assert "would overwrite" in run("plan.txt", "--html", "model.mil", status=2)
    assert Path("model.mil").read_text() == MIL


@pytest.fixture(scope="module")
def openelm_inspection():
    return inspect(openelm())


def test_openelm(openelm_inspection):
    found = openelm_inspection
    assert (found.ops.total(), found.hand_overs) == (1050, 2)
    assert [op.type for op in found.cpu_ops] == ["cast", "gather", "linear", "cast"]
    assert 270e6 < found.weight_bytes / 2 < 273e6


def test_openelm_against_its_dump(corpus, openelm_inspection):
    record = read_record(corpus / "plans/openelm_270m.coremlinspect.txt")
    assert (len(record.sequence), round(record.cost_by_device["cpu"], 1)) == (1050, 13.8)
    assert compare(openelm_inspection, record).outcomes == {"as predicted": 1050}


MARKUP = "</script><img src=x onerror=alert(1)>{{data}}\x1b[2J"


def with_markup(module):
    """The report of `module`, with markup for its name and for those of its input and its first computed value."""
    module.main.name_inputs([MARKUP])
    next(iter(module.main.inputs[0].users)).result.name = MARKUP
    return inspect(module, name=MARKUP)


def test_names_stay_text():
    found = with_markup(irt.loads(MIL))
    assert "\x1b" not in str(found)
    assert "<img" not in found.to_html()
    assert found.to_html().count("</script>") == 2


def test_the_page_stands_alone(run):
    run("model.mil", "plan.txt", "--html", "report.html")
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import|\{\{", Path("report.html").read_text())


VISIT = """<script>
const seen = {}, strip = document.querySelector("canvas");
const press = key => strip.dispatchEvent(new KeyboardEvent("keydown", {key}));
const names = () => [...$("ops").tBodies[0].rows].map(row => row.cells[1].textContent);
const enter = (id, value) => { $(id).value = value; $(id).dispatchEvent(new Event("input")); };
const colour = x => [...strip.getContext("2d").getImageData(x * (strip.width - 1), strip.height / 2, 1, 1).data];
Object.assign(seen, {count: $("count").value, first: names()[0], ends: [0, 0.25, 1].map(colour)});
$("next").click();
seen.second = $("count").value;
enter("search", "LIMIT linear");
seen.found = names().length;
enter("search", "");
enter("device", "cpu");
seen.cpu = $("count").value;
["Home", "PageDown", "PageDown", "Enter"].forEach(press);
Object.assign(seen, {detail: $("detail").textContent, focus: document.activeElement.cells[2].textContent});
enter("model", "After");
Object.assign(seen, {after: names().length, images: document.images.length});
document.body.replaceChildren(element("pre", {}, JSON.stringify(seen)));
</script></body>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_the_page_in_a_browser(tmp_path):
    page = tmp_path / "report.html"
    report = compare(with_markup(openelm(layers=2)), inspect(irt.loads(MIL)))
    page.write_text(report.to_html().replace("</body>", VISIT))
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path}/profile", *(f"--disable-{x}" for x in quiet)]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    dom = subprocess.run(["chromium", *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom.stdout)[1]))
    assert ["cpu" if red > blue else "ane" for red, _, blue, _ in seen.pop("ends")] == ["cpu", "ane", "cpu"]
    assert "over the limit of 16,384 (--split-oversized)" in seen.pop("detail")
    assert seen == {
        "count": "1 to 100 of 140",
        "first": MARKUP,
        "second": "101 to 140 of 140",
        "found": 1,
        "cpu": "1 to 4 of 4",
        "focus": "linear",
        "after": 4,
        "images": 0,
    }
