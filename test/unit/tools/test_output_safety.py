"""What the tools write is whole, and costs no input and no file of the user's."""

import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import irt
from irt.formats.coreml.messages import MODEL
from irt.tools import opt, run

LAYERS = """
main(x: <2x64xf32>):
  a = random(<64x64xf32>)
  b = random(<64x64xf32>)
  c = random(<64x64xf32>)
  return tanh(tanh(tanh(x @ a) @ b) @ c)
"""
TWO_FUNCTIONS = """
main(x: <2xf32>):
  return -x
other(x: <2xf32>, y: <2xf32>):
  return x * y
"""
THREE, TWO = "--max-chunk-size=20KB", "--max-chunk-size=40KB"


@pytest.fixture
def tool(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.irt").write_text(LAYERS)
    Path("other.irt").write_text(LAYERS.replace("tanh", "sin"))

    def tool(line, main=opt.main):
        return main(line.split()), capsys.readouterr().err

    yield tool
    gc.unfreeze()


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused(tool, line, message, main=opt.main):
    before = snapshot()
    status, errors = tool(line, main)
    assert status and message in errors
    assert snapshot() == before


@pytest.mark.parametrize("suffix", ["mlpackage", "mil"])
def test_chunks_replace_all_earlier_chunks(tool, suffix):
    for flag, count in ((THREE, 3), (TWO, 2), ("--max-chunk-size=1GB", 1), (THREE, 3)):
        assert tool(f"in.irt {flag} -o out.{suffix}")[0] == 0
        chunks = sorted(Path().glob(f"*.{suffix}"))
        assert [path.stem for path in chunks] == [f"out_chunk{number + 1}" for number in range(count)]
        arrays = {"x": np.full((2, 64), 0.1, np.float32)}
        expected = irt.run(irt.load("in.irt"), arrays, "numpy")["output0"]
        for path in chunks:
            arrays |= irt.run(irt.load(path), arrays, "numpy")
        np.testing.assert_allclose(arrays["output0"], expected, atol=1e-5)


@pytest.mark.parametrize("suffix", ["mlpackage", "mil"])
def test_a_failure_at_a_later_chunk_changes_nothing(tool, suffix):
    tool(f"in.irt {TWO} -o out.{suffix}")
    Path(f"out_chunk3.{suffix}").mkdir()
    Path(f"out_chunk3.{suffix}/thesis.tex").touch()
    for flag in (THREE, TWO):
        assert_refused(tool, f"other.irt {flag} -o out.{suffix}", f"out_chunk3.{suffix}: error:")


@pytest.mark.parametrize("failing", range(5))
def test_chunks_are_never_mixed_while_they_move_in(tool, monkeypatch, failing):
    tool(f"in.irt {THREE} -o out.mlpackage")
    old, rename, calls = snapshot(), Path.rename, []

    def failing_rename(source, destination):
        models = list(Path().glob("out_chunk?.mlpackage/Data/*/model.mlmodel"))
        assert len({model.read_bytes() == old[model] for model in models}) <= 1
        calls.append(source)
        if len(calls) == failing + 1:
            raise OSError(5, "Input/output error")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", failing_rename)
    assert_refused(tool, f"other.irt {TWO} -o out.mlpackage", "cannot write it: Input/output error")


def test_a_model_that_only_looks_like_a_stale_chunk_stays(tool):
    tool("in.irt -o out_chunk3.mlpackage")
    assert_refused(tool, f"in.irt {TWO} -o out.mlpackage", "no chunk of an earlier output")


@pytest.mark.parametrize(
    "line",
    [
        f"x_chunk1.mlpackage {THREE} -o x.mlpackage",
        f"link.mlpackage {THREE} -o x.mlpackage",
        "x_chunk1.mlpackage --emit=mlir -o x_chunk1.mlpackage/Manifest.json",
        "x_chunk1.mlpackage/Data/com.apple.CoreML/model.mlmodel -o x_chunk1.mlpackage",
        "in.irt --print-vocabulary -o in.irt",
        "in.irt --emit=vmfb -o in.irt",
        "in.irt --load mine.py -o mine.py",
        "x.reproducer.mlir --bisect -o x.mlir",
    ],
)
def test_what_is_read_is_not_replaced(tool, line):
    tool("in.irt -o x_chunk1.mlpackage")
    tool("in.irt -o x.reproducer.mlir")
    Path("link.mlpackage").symlink_to("x_chunk1.mlpackage")
    Path("mine.py").touch()
    assert_refused(tool, line, "would replace a file that is read")


@pytest.mark.parametrize("weights", ["w.npz", "w.npy", "w.safetensors"])
@pytest.mark.parametrize("flag", ["--print-vocabulary", "--print-changed", "--split-input-file", "--emit=mil", ""])
def test_no_output_replaces_weights(tool, weights, flag):
    np.savez("w.npz", w=np.ones(2))
    np.save("w.npy", np.ones(2))
    safetensors.numpy.save_file({"w": np.ones(2)}, "w.safetensors")
    assert_refused(tool, f"in.irt {flag} -o {weights}", "holds weights")


def test_results_replace_results_but_no_other_weights(tool):
    for _ in range(2):
        assert tool("in.irt --backend=numpy -o out.npz", run.main)[0] == 0
    safetensors.numpy.save_file({"w": np.ones(2)}, "w.safetensors")
    assert_refused(tool, "in.irt --backend=numpy -o w.safetensors", "holds weights", run.main)


@pytest.mark.parametrize(
    "name", ["notes.txt", "Data/notes.txt", "Data/mine/a.txt", "Data/com.apple.CoreML/weights/weight.bi"]
)
def test_a_users_file_keeps_a_package_from_being_replaced(tool, name):
    tool("in.irt -o out.mlpackage")
    (file := Path("out.mlpackage", name)).parent.mkdir(exist_ok=True)
    file.write_text("mine")
    assert_refused(tool, "in.irt -o out.mlpackage", f"holds {name}, which is no part")


def test_what_a_package_names_is_part_of_it(tool):
    tool("in.irt -o out.mlpackage")
    data, manifest = Path("out.mlpackage/Data/com.apple.CoreML"), Path("out.mlpackage/Manifest.json")
    (data / "own.mlmodel").write_bytes((data / "model.mlmodel").read_bytes().replace(b"weight.bin", b"second.bin"))
    (data / "model.mlmodel").unlink()
    manifest.write_text(manifest.read_text().replace("model.mlmodel", "own.mlmodel"))
    shutil.move(data / "weights/weight.bin", data / "weights/second.bin")
    (data / ".DS_Store").touch()
    assert tool("out.mlpackage -o out.mlpackage") == (0, "")
    assert sorted(os.listdir(data)) == ["model.mlmodel", "weights"]


@pytest.mark.parametrize("between", ["mlpackage", "mil", "mlir"])
def test_choosing_a_function_keeps_the_default(tool, between):
    Path("two.irt").write_text(TWO_FUNCTIONS)
    np.savez("y.npz", y=np.float32([2, 3]))
    tool("two.irt -o two.mlpackage")
    assert tool(f"two.mlpackage --function other --weights y.npz --check -o a.{between}")[0] == 0
    tool(f"a.{between} -o b.mlpackage")
    model = MODEL.Model.FromString(Path("b.mlpackage/Data/com.apple.CoreML/model.mlmodel").read_bytes())
    assert model.description.defaultFunctionName == "main"
    assert [[each.name for each in function.input] for function in model.description.functions] == [["x"], ["x"]]


@pytest.mark.parametrize("backend", ["numpy", "xla", "iree"])
def test_the_chosen_function_is_the_one_that_runs(tool, backend):
    Path("two.irt").write_text(TWO_FUNCTIONS)
    np.savez("in.npz", x=np.float32([1, 2]), y=np.float32([2, 3]))
    assert tool(f"two.irt --function other --inputs in.npz --backend={backend} -o out.npz", run.main) == (0, "")
    assert np.load("out.npz")["output0"].tolist() == [2, 6]


@pytest.mark.parametrize("source", ["in.irt", "in.mil"])
def test_a_name_that_core_ml_cannot_have_gets_a_note(tool, source):
    assert tool("in.irt -o in.mil") == (0, "")
    status, errors = tool(f"{source} --input-names größe --output-names 結果 -o out.mlpackage")
    main = irt.load("out.mlpackage").main
    assert (status, errors.count("remark:")) == (0, 1)
    assert f"'größe' is called '{main.input_names[0]}', '結果' is called '{main.output_names[0]}'" in errors
