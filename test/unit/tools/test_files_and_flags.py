"""The tools on files with unexpected names or contents."""

import numpy as np
import pytest
from small_models import SCALE, X

from irt.tools import opt, run


@pytest.fixture
def scale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.mlir").write_text(SCALE)
    return "scale.mlir"


def test_arrays_under_other_names(scale, capsys):
    np.savez("unnamed.npz", X, X + 1)
    assert run.main([scale, "--backend=numpy", "--inputs", "unnamed.npz", "-o", "out.npz"]) == 0
    assert np.load("out.npz")["output0"].tolist() == [0, 6]
    np.savez("named.npz", a=X, b=X)
    assert run.main([scale, "--backend=numpy", "--inputs", "named.npz"]) == 1
    assert "--input-names a,b" in capsys.readouterr().err
    assert run.main([scale, "--backend=numpy", "--inputs", "named.npz", "--input-names", "a,b"]) == 0


def test_a_model_does_not_replace_weights(scale, capsys):
    np.savez("w.npz", w=X)
    assert opt.main([scale, "--weights", "w.npz", "-o", "w.npz"]) == 1
    assert "holds weights" in capsys.readouterr().err
    assert np.load("w.npz")["w"].tolist() == X.tolist()


def test_a_misspelt_suffix_is_refused(scale, capsys):
    assert opt.main([scale, "-o", "model.mlpackge"]) == 2
    assert "did you mean .mlpackage" in capsys.readouterr().err


def test_the_deployment_target_needs_no_pipeline(scale, capsys):
    assert opt.main([scale, "--deployment-target=ios16", "--emit=mil"]) == 0
    assert "func main<ios16>" in capsys.readouterr().out
