"""What people with models of their own run into, mostly through the command line."""

import os
import subprocess
import sys

import numpy as np
import pytest

import irt
from irt import formats, targets
from irt.inputs import specialise
from irt.mlir.rehearsal import survives
from irt.tools import opt, run

TWO_FUNCTIONS = """
module attributes {irt.entry = "step"} {
  func.func @main(%x: tensor<2xf16>) -> tensor<2xf16> {
    %0 = "mil.relu"(%x) {params = ["x"]} : (tensor<2xf16>) -> tensor<2xf16>
    return %0 : tensor<2xf16>
  }
  func.func @step(%x: tensor<2xf16>, %cache: !mil.state<tensor<2xf16>>) -> tensor<2xf16> {
    %0 = "mil.read_state"(%cache) {params = ["input"]} : (!mil.state<tensor<2xf16>>) -> tensor<2xf16>
    %1 = "mil.sub"(%0, %x) {params = ["x", "y"]} : (tensor<2xf16>, tensor<2xf16>) -> tensor<2xf16>
    return %1 : tensor<2xf16>
  }
}"""

SCALE = """
func.func @main(%w: tensor<2xf32> loc("w"), %x: tensor<2xf32> loc("x")) -> tensor<2xf32> {
  %0 = stablehlo.multiply %w, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}"""

IREE_DUMP = """
util.global private @w = #flow.parameter.named<"model"::"bias"> : tensor<2xf32>
util.func public @main(%a: !hal.buffer_view) -> !hal.buffer_view attributes {iree.abi.stub} {
  %x = hal.tensor.import %a "x" : !hal.buffer_view -> tensor<2xf32>
  %s = iree_tensor_ext.compute_barrier.start %x : tensor<2xf32> -> tensor<2xf32>
  %w = util.global.load @w : tensor<2xf32>
  %y = arith.addf %s, %w : tensor<2xf32>
  %r = hal.tensor.export %y "y" : tensor<2xf32> -> !hal.buffer_view
  util.return %r : !hal.buffer_view
}"""

BRANCHING_LOOP = """
func.func @main(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  cf.br ^test(%x : tensor<f32>)
^test(%a: tensor<f32>):
  %less = stablehlo.compare LT, %a, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %goes_on = tensor.extract %less[] : tensor<i1>
  cf.cond_br %goes_on, ^body, ^end(%a : tensor<f32>)
^body:
  %twice = stablehlo.add %a, %a : tensor<f32>
  cf.br ^test(%twice : tensor<f32>)
^end(%result: tensor<f32>):
  return %result : tensor<f32>
}"""

X = np.array([-1, 2], np.float32)


def outputs(module, inputs, backend="numpy"):
    return [array.tolist() for array in targets.run(module, inputs, backend).values()]


@pytest.fixture
def scale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.mlir").write_text(SCALE)
    return "scale.mlir"


@pytest.mark.parametrize("backend", targets.BACKENDS.names)
def test_the_default_function_runs_and_its_state_starts_as_zeros(backend):
    assert outputs(irt.loads(TWO_FUNCTIONS), {"arg0": X}, backend) == [[1, -2], [0, 0]]


def test_another_function_can_be_chosen():
    specialise(module := irt.loads(TWO_FUNCTIONS), entry="main")
    assert outputs(module, {"arg0": X}) == [[0, 2]]
    with pytest.raises(irt.UsageError, match="step"):
        specialise(module, entry="stop")


@pytest.mark.parametrize("backend", targets.BACKENDS.names)
def test_weights_fill_the_parameters_of_an_iree_dump(backend):
    specialise(module := irt.loads(IREE_DUMP), weights={"bias": X, "bais": X})
    assert module.notes == ["these weights name nothing in the model, and are left out: bais"]
    assert outputs(module, {"x": X}, backend) == [[-2, 4]]


@pytest.mark.parametrize("backend", ["numpy", "xla"])
def test_a_loop_of_branches_runs(backend):
    assert outputs(irt.loads(BRANCHING_LOOP), {"arg0": np.float32(3), "arg1": np.float32(20)}, backend) == [24]


def test_text_without_locations_keeps_the_names_of_inputs():
    assert irt.loads(formats.dumps(irt.loads(SCALE))).main.input_names == ["w", "x"]


def test_arrays_under_other_names(scale, capsys):
    np.savez("unnamed.npz", X, X + 1)
    assert run.main([scale, "--backend=numpy", "--inputs", "unnamed.npz", "-o", "out.npz"]) == 0
    assert np.load("out.npz")["output0"].tolist() == [0, 6]
    np.savez("named.npz", a=X, b=X)
    assert run.main([scale, "--backend=numpy", "--inputs", "named.npz"]) == 1
    assert "--input-names a,b" in capsys.readouterr().err
    assert run.main([scale, "--backend=numpy", "--inputs", "named.npz", "--input-names", "a,b"]) == 0


def test_a_file_of_all_arguments_as_weights():
    specialise(module := irt.loads(SCALE), weights={"w": X, "x": X})
    assert "--keep-inputs x" in module.notes[0]
    specialise(module := irt.loads(SCALE), weights={"w": X, "x": X}, keep_inputs=["x"])
    assert outputs(module, {"x": X + 1}) == [[0, 6]]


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


def test_a_misspelt_mil_op_is_noted():
    formats.dumps(module := irt.loads(TWO_FUNCTIONS.replace("relu", "rleu")), "mil")
    assert "'rleu'" in module.notes[0]


def test_an_op_of_an_unknown_dialect_does_not_convert():
    module = irt.loads(SCALE.replace("stablehlo.multiply %w, %x :", '"my.op"(%w) : (tensor<2xf32>) ->'))
    assert module.dialect != "linalg"
    with pytest.raises(irt.Error, match="does not know its dialect"):
        irt.optimize(module, "convert{to=linalg}")


def test_a_name_that_is_no_utf8_survives():
    assert b'"a.\\FF"' in formats.dumps(irt.loads(SCALE.replace('loc("w")', '{"a.\\FF" = 1}')))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_rehearsal_tells_crashes_and_hangs_from_errors():
    script = f"""
import os, itertools
from {survives.__module__} import survives
print([survives(action, 0.2) for action in (int, lambda: 1 / 0, os.abort, lambda: sum(itertools.count()))])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[True, True, False, False]\n"


def test_a_python_callback_is_refused():
    import jax

    lowered = jax.jit(lambda x: (jax.debug.print("{}", x), x)[1]).lower(X)
    with pytest.raises(irt.Error, match="calls back"):
        targets.load(irt.loads(lowered.as_text()))


@pytest.mark.parametrize("target", [15, 18])
def test_unsigned_ordering_converts_to_mil(target):
    import jax
    import jax.numpy as jnp

    def function(a, b, table):
        a, b = a.astype("uint32"), b.astype("uint32")
        found = a < b, jnp.maximum(a, b), a.min(), a // 4, jnp.argsort(a), table.at[a].get(mode="clip")
        return *(x.astype("int32") for x in found), jnp.searchsorted(table, table[::-1] - 0.5)

    inputs = np.array([-1, 2, -(2**31), 2**31 - 1], "i4"), np.array([3, -7, 5, 0], "i4"), np.arange(5, dtype="f4") * 3
    source = irt.loads(jax.jit(function).lower(*inputs).as_text())
    named = dict(zip(source.main.input_names, inputs))
    converted = irt.optimize(source, "convert{to=mil}", deployment_target=target)
    assert outputs(converted, named) == outputs(source, named, "xla")


@pytest.mark.parametrize("centred", [True, False])
def test_norms_fuse_with_a_flexible_batch_and_length(centred):
    import jax

    def norm(x):
        """As Flax spells it."""
        mean = x.mean(-1) if centred else jax.numpy.zeros(x.shape[:-1])
        variance = (x * x).mean(-1) - mean * mean if centred else (x * x).mean(-1)
        return (x - mean[..., None]) * jax.lax.rsqrt(variance[..., None] + 1e-6)

    exported = jax.export.export(jax.jit(norm))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, n, 8"), np.float32))
    x = np.random.default_rng(0).standard_normal((2, 3, 8), np.float32)
    fused = irt.optimize(irt.loads(exported.mlir_module_serialized), "coreml")
    assert "mil.layer_norm" in str(fused)
    np.testing.assert_allclose(outputs(fused, {"arg0": x})[0], norm(x), atol=1e-2)


@pytest.mark.parametrize("target", [15, 18])
def test_a_scan_over_a_flexible_batch_converts_to_mil(target):
    import jax

    scan = jax.jit(lambda x: jax.lax.scan(lambda total, row: (total + row,) * 2, x[0] * 0, x)[1])
    exported = jax.export.export(scan)(jax.ShapeDtypeStruct(jax.export.symbolic_shape("3, b"), np.float32))
    converted = irt.optimize(irt.loads(exported.mlir_module_serialized), "convert{to=mil}", deployment_target=target)
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert outputs(converted, {"arg0": x}) == [x.cumsum(0).tolist()]
