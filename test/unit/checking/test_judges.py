"""What judges a result besides irt's own reading of the original."""

import numpy as np
import pytest
from checked import ON_NUMPY, compared, module

import irt
from irt import Promise, ops
from irt.dialects import DIALECTS
from irt.formats import FORMATS
from irt.ir import I32
from irt.targets import BACKENDS, iree
from irt.targets.numpy import NumPy
from irt.tools import opt

STABLEHLO = """func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = stablehlo.sine %x : tensor<8xf32>
  return %0 : tensor<8xf32>
}"""
LINALG = """func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = math.exp %x : tensor<8xf32>
  return %0 : tensor<8xf32>
}"""


@pytest.mark.parametrize(
    ("text", "name", "backend"), [(STABLEHLO, "stablehlo.sine", "xla"), (LINALG, "math.exp", "iree")]
)
def test_a_wrong_view_is_caught_by_the_backend_of_the_original(text, name, backend, monkeypatch):
    original = irt.loads(text)
    monkeypatch.setitem(DIALECTS[original.dialect].views, name, lambda op: ops.cos(op.operands[0]))
    irt.optimize(original, "convert{to=mil}", check=ON_NUMPY)
    with pytest.raises(irt.CheckError, match=f"against the original on {backend}, which irt reads otherwise"):
        irt.optimize(original, "convert{to=mil}", check=True)


def test_the_compiled_file_is_judged(tmp_path, monkeypatch, capsys):
    (model := tmp_path / "model.mlir").write_text(STABLEHLO)
    other = iree.compile(irt.loads(STABLEHLO.replace("sine", "cosine")))
    monkeypatch.setattr(iree, "compile", lambda *arguments: other)
    assert opt.main([str(model), "--check", "-o", str(tmp_path / "out.vmfb")]) == 1
    assert "changed on iree" in capsys.readouterr().err and not (tmp_path / "out.vmfb").exists()


def test_the_file_is_read_back(tmp_path, monkeypatch, capsys):
    (model := tmp_path / "model.mlir").write_text(STABLEHLO)
    words = [str(model), "--check=numpy", "-o", str(tmp_path / "out.mlir")]
    assert opt.main(words) == 0
    monkeypatch.setattr(FORMATS["mlir"], "chunks", lambda *arguments: [STABLEHLO.replace("sine", "cosine").encode()])
    assert opt.main(words) == 1 and "changed" in capsys.readouterr().err


class Doubling(NumPy):
    name = "doubling"

    def load(self, module, wide, flags):
        return super().load(irt.loads(STABLEHLO.replace("sine %x", "add %x, %x")), wide, flags)


class Elsewhere(NumPy):
    name = "elsewhere"

    def load(self, module, wide, flags):
        raise irt.UnsupportedError("it needs another machine")


def test_a_dialect_names_its_backend(monkeypatch):
    def checked_on(backend):
        monkeypatch.setitem(BACKENDS._loaded, backend.name, backend)
        monkeypatch.setattr(DIALECTS["mil"], "backend", backend.name)
        return irt.check(original, irt.optimize(original, "convert{to=mil}"), Promise.REASSOCIATING)

    original = irt.loads(STABLEHLO)
    assert "changed on doubling" in checked_on(Doubling()).failure
    assert (found := checked_on(Elsewhere())).passed and "could not be run on elsewhere: it needs" in str(found)


def package(body):
    return irt.loads(f"program(1.0) {{ func main<ios17>(tensor<int32, [16]> x) {{ {body} }} -> (y); }}")


ROW = "tensor<int32, [16]>"
DEPARTING = {
    "with a truncating mod": (lambda x: ops.mod(x, 8), f"{ROW} y = mod(x = x, y = int32(8));"),
    "with integers through fp32": (
        lambda x: x * 2,
        f"{ROW} a = add(x = x, y = int32(100000000)); {ROW} b = sub(x = a, y = int32(100000000)); "
        f"{ROW} y = add(x = b, y = x);",
    ),
}


@pytest.mark.parametrize("departure", DEPARTING)
def test_a_package_is_checked_pessimistically(departure):
    body, text = DEPARTING[departure]
    found = irt.check(module(body, dtype=I32, shape=(16,)), package(text), Promise.EXACT, how=ON_NUMPY)
    assert f"changed {departure}" in found.failure
    assert irt.check(package(text), package(text), Promise.EXACT, how=ON_NUMPY).passed


def test_a_package_runs_at_its_default_shape():
    def windows(default):
        length = irt.shapes.symbolic("length", 1, 64, default)
        return module(lambda x: ops.gather(x, ops.constant([9, 10], I32), bounds="check"), shape=(length,))

    assert "default shape, arg0=1" in irt.check(windows(None), windows(1), Promise.EXACT, how=ON_NUMPY).failure
    assert irt.check(windows(None), windows(16), Promise.EXACT, how=ON_NUMPY).passed


def test_a_function_is_the_reference():
    def against(reference):
        return compared(ops.tanh, ops.tanh, Promise.EXACT, how=irt.Check(reference=reference, backends=False))

    def only_ordinary(x):
        assert np.isfinite(x).all() and x.all()
        return {"output0": np.tanh(x)}

    assert against(np.tanh).passed and against(only_ordinary).passed
    assert "changed against the reference" in against(lambda x: np.tanh(x) * 1.01).failure
    with pytest.raises(irt.InputError, match=r"the reference fails on made-up inputs.*ZeroDivisionError"):
        against(lambda x: 1 / 0)
    with pytest.raises(irt.UsageError, match="gives 2 outputs"):
        against(lambda x: (x, x))


def test_a_reference_judges_the_repair_of_an_original_that_is_all_nan():
    def against(reference):
        how = irt.Check(reference=reference, backends=False)
        return compared(lambda x: ops.sqrt(-ops.abs(x) - 1), ops.tanh, Promise.REASSOCIATING, how=how)

    assert against(np.tanh).passed and not against(np.sin).passed and not against(None).passed


def test_files_are_the_reference(tmp_path, capsys):
    (model := tmp_path / "model.mlir").write_text(STABLEHLO)
    x = np.linspace(-2, 2, 8, dtype=np.float32)
    np.savez(right := tmp_path / "right.npz", arg0=x, expected=np.sin(x))
    np.savez(wrong := tmp_path / "wrong.npz", arg0=x, output0=x)
    np.savez(unnamed := tmp_path / "unnamed.npz", arg0=x)

    def run(inputs, references):
        words = [f"--inputs={path}" for path in inputs] + [f"--reference={path}" for path in references]
        return opt.main([str(model), "--check=numpy", *words]), capsys.readouterr().err

    assert run([right], [right])[0] == 0
    assert "against the reference" in (message := run([right, wrong], [right, wrong])[1]) and "wrong.npz" in message
    assert "needs one set of reference outputs" in run([right, wrong], [right])[1]
    assert "give those with --inputs" in run([], [right])[1]
    assert "unnamed.npz: error: no array is named after an output" in run([right], [unnamed])[1]
    assert opt.main([str(model), f"--inputs={wrong}", f"--reference={right}", "-o", str(right)]) != 0
    with pytest.raises(irt.CheckError):
        irt.optimize(model, inputs=wrong, reference=wrong, check=ON_NUMPY)
