import codecs
import gzip
import io
import os
import pickle
import signal
import subprocess
import sys
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from irt.errors import Error, InputError, UsageError
from irt.formats import atomic, dumps, load, loads, save
from irt.formats.arrays import read_arrays, write_arrays
from irt.ir.mapped import MappedWeight

VALUES = np.arange(300_000, dtype=np.float32)
LARGE = f"""func.func @main() -> tensor<300000xf32> {{
  %0 = stablehlo.constant dense<"0x{VALUES.tobytes().hex()}"> : tensor<300000xf32>
  return %0 : tensor<300000xf32>
}}"""
SMALL = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {\n  return %x : tensor<2xf32>\n}\n"


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return file.getvalue()


FOREIGN = {
    "empty": b" \n",
    "UTF-16": SMALL.encode("utf-16"),
    "UTF-8": SMALL.encode("utf-16-be"),
    "ONNX": b"\x08\x08\x12\x07pytorch\x1a\x052.1.0:",
    "TFLite": b"\x1c\0\0\0TFL3\0\0",
    "PyTorch": zipped("model/data.pkl"),
    "pickle": pickle.dumps({}),
    "npz": zipped("x.npy"),
    "safetensors": safetensors.numpy.save({"x": np.zeros(2)}),
    "archive": gzip.compress(SMALL.encode()),
    "LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "HLO text": b"HloModule jit_f",
    "binary": b"\x7fELF\0\0",
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_other_files_are_named(kind):
    with pytest.raises(InputError, match=f"^in: this file is .*{kind}"):
        loads(FOREIGN[kind], "in")


def test_content_decides_and_line_ends_do_not_matter(tmp_path):
    path = tmp_path / "modèle 1.mil"
    path.write_bytes(codecs.BOM_UTF8 + b"// caf\xe9\r\n" + SMALL.replace("\n", "\r\n").encode())
    module = load(path)
    assert (module.format, dumps(module)) == ("mlir", dumps(loads(SMALL)))
    assert str(module.main.body.first.location) == f"{path}:3:3"


def test_format_is_the_option_then_the_suffix_then_the_input(tmp_path):
    module = loads(dumps(loads(SMALL), "mlirbc"))
    for name, format, expected in [("a.mlirbc", "mlir", "mlir"), ("b.mlir", None, "mlir"), ("c.out", None, "mlirbc")]:
        save(module, tmp_path / name, format)
        assert load(tmp_path / name).format == expected
    for format, message in [("mlmodelc", "write an .mlpackage"), ("mlirb", "did you mean 'mlirbc'")]:
        with pytest.raises(UsageError, match=message):
            save(module, tmp_path / "d", format)
    assert not (tmp_path / "d").exists()


def test_missing_places(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load(tmp_path / "none.mlir")
    with pytest.raises(Error, match="No such file"):
        save(loads(SMALL), tmp_path / "none" / "a.mlir")


def test_output_over_a_mapped_input(tmp_path):
    save(loads(LARGE), path := tmp_path / "a.mlirbc")
    module = load(path)
    save(module, path)
    for read in (module, load(path)):
        np.testing.assert_array_equal(read.main.body.first.attrs["value"].array(), VALUES)
    assert os.listdir(tmp_path) == ["a.mlirbc"]


def test_permissions_links_and_devices(tmp_path, capfd):
    (usual := tmp_path / "usual").touch()
    atomic.write(target := tmp_path / "target", [b"old"])
    assert target.stat().st_mode == usual.stat().st_mode
    target.chmod(0o640)
    (link := tmp_path / "link").symlink_to(target)
    atomic.write(link, [b"new"])
    assert link.is_symlink() and target.read_bytes() == b"new" and target.stat().st_mode & 0o777 == 0o640
    atomic.write("/dev/stdout", [b"shown"])
    assert capfd.readouterr().out == "shown"
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    atomic.write(pipe, [b"piped"])
    assert os.read(reader, 9) == b"piped" and pipe.is_fifo()
    os.close(reader)


def make_package(folder, content):
    (folder / "Data" / "com.apple.CoreML").mkdir(parents=True)
    (folder / "Manifest.json").write_text(content)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_package_replaces_a_package(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(atomic, "_exchange", lambda a, b: False)
    for content in ("old", "new"):
        with atomic.replacing_package(tmp_path / "a.mlpackage") as folder:
            make_package(folder, content)
    assert (tmp_path / "a.mlpackage" / "Manifest.json").read_text() == "new"
    assert os.listdir(tmp_path) == ["a.mlpackage"]


def test_other_folders_are_never_replaced(tmp_path):
    make_package(tmp_path, "old")
    (tmp_path / "thesis.tex").touch()
    for replacing in (atomic.replacing, atomic.replacing_package):
        with pytest.raises(Error, match=r"folder|package"), replacing(tmp_path):
            pass
    assert (tmp_path / "thesis.tex").exists()


def test_a_kill_or_a_full_disk_leaves_the_old_output(tmp_path):
    make_package(tmp_path / "package", "old")
    (tmp_path / "file").write_text("old")
    script = """if True:
        import os, resource
        from irt.formats import atomic
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        try:
            atomic.write("file", [bytes(1000)])
        except Exception as error:
            print(error, sorted(os.listdir()), flush=True)
        with atomic.replacing("file") as file, atomic.replacing_package("package") as folder:
            (folder / "Manifest.json").write_text("new")
            os.kill(os.getpid(), 9)"""
    run = subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (
        -signal.SIGKILL,
        "file: cannot write it: File too large ['file', 'package']\n",
    )
    assert (tmp_path / "file").read_text() == (tmp_path / "package" / "Manifest.json").read_text() == "old"


def test_a_weights_file_is_reused_but_never_overwritten(tmp_path):
    def add(content):
        (tmp_path / "staged").write_text(content)
        return atomic.add_sibling(tmp_path / "a.mil", ".bin", tmp_path / "staged").name

    assert [add("x"), add("y"), add("x")] == ["a.bin", "a.1.bin", "a.bin"]
    assert (tmp_path / "a.bin").read_text() == "x"


ARRAYS = {
    "a/b": VALUES,
    "scalar": np.array(3),
    "none": np.zeros((0, 2), bool),
    "brain": np.arange(4).astype(ml_dtypes.bfloat16),
}
ODD = {"columns": np.asfortranarray(np.arange(6.0).reshape(2, 3)), "swapped": np.arange(3, dtype=">i4")}
SAVERS = {
    "npz": lambda path: np.savez(path, **ARRAYS, **ODD),
    "compressed": lambda path: np.savez_compressed(path, **ARRAYS, **ODD),
    "safetensors": lambda path: safetensors.numpy.save_file(ARRAYS, path, metadata={"a": "b"}),
    "irt": lambda path: write_arrays(path, ARRAYS | ODD),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_arrays(tmp_path, saver):
    SAVERS[saver](path := tmp_path / "a.npz")
    read = read_arrays(path)
    expected = ARRAYS if saver == "safetensors" else ARRAYS | ODD
    assert {name: w.array().tolist() for name, w in read.items()} == {name: a.tolist() for name, a in expected.items()}
    assert read["brain"].type.dtype.name == ("f32" if saver == "irt" else "bf16")
    assert isinstance(read["a/b"], MappedWeight) == (saver != "compressed")
    (cut := tmp_path / "cut").write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut: cannot read these arrays"):
        read_arrays(cut)


def test_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{}]))
    with pytest.raises(InputError, match="pickled"):
        read_arrays(tmp_path / "a.npz")


def test_saving_mil_text_leaves_other_models_weights_alone(tmp_path):
    def model(values):
        return loads(f"""func.func @main() -> (tensor<2000xf32> {{irt.name = "w"}}) attributes {{mil.opset = 18}} {{
          %0 = "mil.const"() {{val = dense<"0x{values.tobytes().hex()}"> : tensor<2000xf32>}} : () -> tensor<2000xf32>
          return %0 : tensor<2000xf32>
        }}""")

    save(model(VALUES[:2000]), tmp_path / "a.mil")
    (tmp_path / "a.mil").rename(tmp_path / "b.mil")
    save(model(-VALUES[:2000]), tmp_path / "a.mil")
    save(load(tmp_path / "a.mil"), tmp_path / "a.mil")
    assert sorted(os.listdir(tmp_path)) == ["a.1.weights.bin", "a.mil", "a.weights.bin", "b.mil"]
    for name, sign in (("a.mil", -1), ("b.mil", 1)):
        np.testing.assert_array_equal(load(tmp_path / name).main.body.first.attrs["val"].array(), sign * VALUES[:2000])
