import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import irt

RNG = np.random.default_rng(0)
WEIGHT = RNG.standard_normal((48, 64), np.float32) / 7
X = RNG.standard_normal((3, 48), np.float32)


def classify(features):
    return jax.nn.softmax(features @ WEIGHT)


def on_trees(batch, scale):
    return {"probabilities": classify(batch["x"]) * scale, "sums": (batch["x"].sum(1), batch["y"] + 1)}


def assert_close(actual, expected, tolerance=1e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance), actual, expected)


def test_exported_keeps_trees_and_can_be_serialized_jitted_and_differentiated():
    args = {"x": X, "y": np.int32([1, 2])}, np.float32(2)
    exported = jax.export.export(jax.jit(on_trees))(*args)
    before = bytes(exported.mlir_module_serialized)
    result = irt.optimize(exported, "cleanup,fuse-softmax")
    assert exported.mlir_module_serialized == before
    assert "irt.softmax" in result.mlir_module()
    for call in (result.call, jax.jit(result.call), jax.export.deserialize(result.serialize()).call):
        assert_close(call(*args), on_trees(*args))
    gradient = jax.grad(lambda call, scale: call(args[0], scale)["probabilities"][0, 0], argnums=1)
    assert_close(gradient(result.call, args[1]), gradient(on_trees, args[1]))


def test_exported_with_a_symbolic_batch():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 48"), jnp.float32)
    result = irt.optimize(jax.export.export(jax.jit(classify))(spec), "xla")
    for rows in (1, 3):
        assert_close(result.call(X[:rows]), classify(X[:rows]))


def test_exported_keeps_its_artifact_version():
    exported = jax.export.export(jax.jit(classify))(X)
    header = exported.mlir_module_serialized.partition(b"\0")[0]
    assert b"StableHLO_v" in header
    assert irt.optimize(exported, "fuse").mlir_module_serialized.startswith(header + b"\0")


def test_a_lowered_function_whose_private_fields_have_moved_is_refused(monkeypatch):
    lowered = jax.jit(classify).lower(X)
    monkeypatch.delattr(lowered._lowering, "_executable")
    with pytest.raises(irt.UnsupportedError, match="_executable is gone"):
        irt.optimize(lowered, "cleanup")


def test_lowered_compiles_and_leaves_the_original():
    lowered = jax.jit(classify).lower(X)
    result = irt.optimize(lowered, "fuse-softmax")
    assert isinstance(result, jax.stages.Lowered)
    assert "irt.softmax" in result.as_text()
    assert "irt.softmax" not in lowered.as_text()
    assert_close(result.compile()(X), classify(X))


def test_mlir_modules_come_back_in_their_own_bindings():
    from iree.compiler import ir

    from_jax = jax.jit(classify).lower(X).compiler_ir()
    for module in (from_jax, ir.Module.parse(str(from_jax), ir.Context())):
        result = irt.optimize(module, "fuse-softmax")
        assert type(result) is type(module)
        assert result.context is module.context
        assert "irt.softmax" in str(result)
        assert "irt.softmax" not in str(module)
        assert type(irt.optimize(module.operation)) is type(module.operation)


def test_a_kind_that_cannot_hold_the_target_gives_a_module():
    result = irt.optimize(jax.export.export(jax.jit(classify))(X), "coreml", check=True)
    assert isinstance(result, irt.Module)
    assert result.dialect == "mil"


def test_to_coreml_names_inputs_after_parameters(tmp_path):
    irt.to_coreml(classify, X, path=tmp_path / "model.mlpackage")
    module = irt.load(tmp_path / "model.mlpackage")
    assert module.main.input_names == ["features"]
    (output,) = irt.run(module, {"features": X}, "numpy").values()
    assert_close(output, classify(X), 2e-3)


def test_jit_compiles_once_for_each_signature():
    traces = []

    def model(x, times, *, shift=0.0):
        traces.append(x.shape)
        return classify(x) * times + shift

    fast = irt.jit(model, static_argnums=1)
    for _ in range(2):
        assert_close(fast(X, 2), classify(X) * 2)
        assert_close(fast(X, times=3, shift=1.0), classify(X) * 3 + 1)
    assert len(traces) == 2
    assert_close(jax.vmap(lambda x: fast(x, 2))(X[:, None]), classify(X)[:, None] * 2)


def test_jit_follows_the_settings_of_jax():
    def program(key):
        return jnp.arange(3) * 2**16 * 2**17, jax.random.bits(key, (4,), np.uint32)

    fast, key, seen = irt.jit(program), jax.random.key(1), set()
    for setting in (contextlib.nullcontext(), jax.enable_x64(True), jax.threefry_partitionable(False)):
        with setting:
            results = [result.tolist() for result in fast(key)]
            assert results == [result.tolist() for result in program(key)]
            seen.add(str(results))
    assert len(seen) == 3


def test_jit_forgets_what_jax_forgets():
    factor = 2
    fast = irt.jit(lambda x: x * factor)
    assert fast(1) == 2
    factor = 3
    assert fast(1) == 2
    jax.clear_caches()
    assert fast(1) == 3


def test_jit_takes_callbacks_donations_and_closures_as_jax_does():
    seen = []

    def step(x, times):
        jax.debug.callback(lambda: seen.append(times))
        return x * times

    fast, donated = irt.jit(step, static_argnums=-1, donate_argnums=0), jnp.array(X)
    assert_close(fast(donated, 2), X * 2)
    jax.effects_barrier()
    assert seen == [2]
    assert donated.is_deleted()
    assert_close(jax.grad(lambda scale: irt.jit(lambda x: (x * scale).sum())(X))(2.0), X.sum())


@pytest.mark.parametrize("held_as", [np.asarray, jnp.asarray])
def test_what_a_function_closes_over_is_constant(held_as):
    weight, keys = held_as(WEIGHT), jax.random.split(jax.random.key(0), 200)

    def model(x, unused):
        jax.debug.callback(lambda: None, ordered=True)
        return jax.jit(lambda x: x @ jnp.tanh(weight))(x), jax.random.key_data(keys)

    report = irt.Report()
    assert_close(irt.jit(model, report=report)(X, X), model(X, X))
    assert "tanh" in [rewrite.op for rewrite in report.rewrites if rewrite.pass_name == "fold-constants"]

    package = irt.optimize(jax.jit(lambda x: x @ weight).lower(X), "coreml{precision=keep}")
    assert package.main.input_names == ["x"]
    assert_close(*irt.run(package, {"x": X}, "numpy").values(), X @ WEIGHT)


def test_program_with_pytorch_names_and_no_opset():
    from coremltools.converters.mil import Builder as mb

    @mb.program([mb.TensorSpec((3, 48))])
    def program(x):
        return mb.relu(x=mb.matmul(x=x, y=mb.const(val=WEIGHT, name="0.weight"), name="y.1"), name="y_1")

    result = irt.optimize(program, check=True)
    assert op_types(result) == ["matmul", "relu"]
    assert result.functions["main"].outputs[0].name == "y_1"


@pytest.fixture(scope="module")
def program():
    import coremltools as ct
    from coremltools.converters.mil import Builder as mb

    @mb.program([mb.TensorSpec((3, 48))], opset_version=ct.target.iOS18)
    def program(x):
        e = mb.exp(x=mb.matmul(x=x, y=WEIGHT))
        return mb.real_div(x=e, y=mb.reduce_sum(x=e, axes=[1], keep_dims=True), name="probabilities")

    return program


def op_types(program):
    return [op.op_type for op in program.functions["main"].operations if op.op_type != "const"]


def test_program(program):
    result = irt.optimize(program, "fuse-softmax", check=True)
    assert op_types(result) == ["matmul", "softmax"]
    assert op_types(program) == ["matmul", "exp", "reduce_sum", "real_div"]
    assert result.functions["main"].outputs[0].name == "probabilities"


def test_to_coreml_saves_a_program(program, tmp_path):
    assert isinstance(irt.to_coreml(program, path=tmp_path / "model.mlpackage"), irt.Module)
    assert_close(irt.run(tmp_path / "model.mlpackage", {"x": X}, "numpy")["probabilities"], classify(X), 1e-2)


def test_mlmodel_can_be_saved_and_compressed(program, tmp_path):
    import copy

    import coremltools as ct
    from coremltools.optimize import coreml as compression

    model = ct.convert(copy.deepcopy(program), minimum_deployment_target=ct.target.iOS18, skip_model_load=True)
    model.author = "Ada"
    result = irt.optimize(model, "coreml")
    assert isinstance(result, ct.models.MLModel)
    assert result.author == "Ada"
    config = compression.OptimizationConfig(global_config=compression.OpLinearQuantizerConfig())
    compression.linear_quantize_weights(result, config).save(str(tmp_path / "small.mlpackage"))
    (output,) = irt.run(irt.load(tmp_path / "small.mlpackage"), {"x": X}, "numpy").values()
    assert_close(output, classify(X), 1e-2)


def test_report_and_silence(capfd):
    report = irt.Report(explain=True)
    irt.optimize(jax.jit(classify).lower(X), "fuse-softmax", report=report, check=True)
    assert [applied.rule for applied in report.rewrites] == ["softmax"]
    assert report.before.ops["stablehlo.divide"] == 1
    assert report.after.ops["stablehlo.composite"] == 1
    assert report.comparison.passed
    assert capfd.readouterr() == ("", "")


def test_two_threads():
    modules = [irt.loads(jax.jit(classify).lower(X[:rows]).as_text()) for rows in (1, 2, 3)] * 4
    with ThreadPoolExecutor(2) as pool:
        texts = list(pool.map(lambda module: str(irt.optimize(module, "coreml")), modules))
    assert texts == [str(irt.optimize(module, "coreml")) for module in modules]


def test_misuse_is_explained():
    with pytest.raises(irt.UsageError, match=r"irt\.jit"):
        irt.optimize(classify)
    with pytest.raises(irt.UsageError, match="did you mean 'check'"):
        irt.optimize("model.mlir", chek=True)
    with pytest.raises(irt.UsageError, match="takes a list"):
        irt.optimize("model.mlir", input_names="ids")
    with pytest.raises(irt.UsageError, match="from 15 to 18"):
        irt.optimize(jax.jit(classify).lower(X), "coreml", deployment_target="ios17")
    with pytest.raises(irt.UsageError, match=r"irt\.loads"):
        irt.optimize(jax.jit(classify).lower(X).as_text())
    with pytest.raises(irt.UsageError, match="ends in StableHLO"):
        irt.jit(classify, pipeline="coreml")(X)


def test_import_is_light():
    code = "import irt, sys; print(*{'jax', 'jaxlib', 'coremltools', 'iree', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize("weights", [{"params": {"dense": [WEIGHT]}}, {"dense": [WEIGHT]}, {"params_dense_0": WEIGHT}])
def test_weights_are_a_tree_or_have_the_names_of_a_package(weights):
    exported = jax.export.export(jax.jit(lambda params, x: x @ params["dense"][0]))({"dense": [WEIGHT]}, X)
    module = irt.optimize(exported, weights=weights)
    assert_close(irt.run(module, {"x": X}, "numpy")["output0"], X @ WEIGHT)


def test_a_reference_names_its_outputs_by_the_keys_of_a_jax_result():
    def model(x):
        return {"twice": 2 * x, "negated": -x}

    irt.to_coreml(model, X, inputs={"x": X}, check=irt.Check(reference=model, backends=False))
    with pytest.raises(irt.CheckError, match="twice"):
        irt.to_coreml(model, X, inputs={"x": X}, check=irt.Check(reference=lambda x: {"twice": x}, backends=False))


def test_load_check_and_cut_take_what_optimize_takes(tmp_path):
    exported, doubled = (jax.export.export(jax.jit(f))(X) for f in (classify, lambda features: 2 * classify(features)))
    irt.load(exported).save(path := tmp_path / "model.mlirbc")
    how = irt.Check(backends=False)
    assert irt.check(exported, path, irt.Promise.EXACT, how=how).passed
    assert not irt.check(str(path), doubled, irt.Promise.EXACT, how=how).passed
    (chunk,) = irt.cut_into_chunks(exported, 10**6)
    assert_close(*irt.run(chunk, {"features": X}, "numpy").values(), classify(X))
    with pytest.raises(irt.UsageError, match=r"irt\.loads"):
        irt.load(exported.mlir_module())
