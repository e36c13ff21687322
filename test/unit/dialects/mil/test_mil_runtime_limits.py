"""No package breaks an entry of the table of Core ML's limits, and coremltools would encode each as irt does."""

import numpy as np
import op_suite
import pytest
from coreml_support import program, read
from mil_conversion import assert_same_values, converted, floats, names
from random_graphs import RandomGraph
from reencoding import assert_encoded_as_by_coremltools
from repository import ROOT
from traced import traced

import irt
from irt import checking, ops
from irt.dialects.mil.limits import LIMITS
from irt.formats import coreml
from irt.inputs import specialise

EXAMPLES = {path.stem: path for path in sorted((ROOT / "test" / "data" / "limits").iterdir())}
REFUSED = [
    "no-output", "no-input", "all-inputs-optional", "optional-output", "inverted-range", "unknown-specification",
]  # fmt: skip
FOUND = [name for name, limit in LIMITS.items() if limit.find]
MENDED = [name for name in FOUND if name not in REFUSED]


def broken(module):
    return [breach.limit.name for breach in LIMITS.breaches(module)]


def assert_sound_package(module, folder):
    """The module needs no mending, and the package is judged as it is read back."""
    assert not broken(module)
    module.save(path := folder / "model.mlpackage")
    assert not broken(irt.load(path))
    assert_encoded_as_by_coremltools(path)


def test_each_limit_has_an_example():
    assert EXAMPLES.keys() == LIMITS.keys()


@pytest.mark.parametrize("name", FOUND)
def test_an_example_breaks_its_own_limit_alone(name):
    assert set(broken(irt.load(EXAMPLES[name]))) == {name}


@pytest.mark.parametrize(
    ("name", "exact"), [("large-integer", lambda x: (abs(x) + 2**30 + 1) % 7), ("negative-mod", lambda x: x % 7)]
)
def test_conversion_mends_arithmetic_that_core_ml_may_get_wrong(name, exact):
    x = np.arange(-8, 8, dtype=np.int32)
    source = irt.optimize(EXAMPLES[name], "convert{to=stablehlo}")
    assert "with " in checking.check(source, irt.load(EXAMPLES[name]), irt.Promise.EXACT).failure
    mended = irt.optimize(source, "convert{to=mil}", check=True)
    np.testing.assert_array_equal(*irt.run(mended, {"x": x}, "numpy").values(), exact(x))


def test_a_package_gets_a_usable_range(tmp_path):
    irt.load(EXAMPLES["unusable-range"]).save(path := tmp_path / "model.mlpackage")
    (attrs,) = irt.load(path).main.input_attrs
    assert (attrs["mil.default_shape"], attrs["mil.shape_ranges"][-1]) == ([1, 1, 3], [3, 3072])


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_mended_is_refused(name, tmp_path):
    with pytest.raises(irt.UnsupportedError, match=rf"{EXAMPLES[name].name}:1:1: .*\n  {name}: "):
        irt.load(EXAMPLES[name]).save(tmp_path / "model.mlpackage")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", MENDED)
def test_a_package_that_breaks_a_limit_opens_and_is_written_mended(name, tmp_path):
    (brought := tmp_path / "brought.mlpackage").mkdir()
    coreml.write_package(irt.load(EXAMPLES[name]), brought, obey_limits=False)
    module = irt.load(brought)
    assert name in broken(module)
    module.save(tmp_path / "copy.mlpackage")
    assert any(name in note for note in module.notes)
    assert name in broken(module)
    copy = irt.load(tmp_path / "copy.mlpackage")
    assert not broken(copy)
    assert (
        checking.check(module, copy, irt.Promise.LOSSY if name == "state-type" else irt.Promise.REASSOCIATING).failure
        is None
    )


@pytest.mark.parametrize("pipeline", ["cleanup", "coreml", "ane-friendly"])
@pytest.mark.parametrize("name", MENDED)
def test_a_pipeline_mends_once_and_for_all(name, pipeline, tmp_path):
    once = irt.optimize(irt.load(EXAMPLES[name]), pipeline, check=True)
    assert_sound_package(once, tmp_path)
    again = irt.optimize(irt.load(tmp_path / "model.mlpackage"), "cleanup")
    assert not broken(again)
    assert len(names(again).split()) <= len(names(once).split())


@pytest.mark.parametrize("zeros", ["fp16(0)", "fp16(-0.0)"])
@pytest.mark.parametrize("pipeline", ["cleanup", "coreml", "ane-friendly"])
def test_a_guard_that_no_limit_demands_is_kept(pipeline, zeros):
    cache, corner = "tensor<fp16, [3, 2]>", "tensor<int32, [2]>"
    body = f"""{cache} old = read_state(input = cache);
        {cache} new = slice_update(x = old, update = x, begin = {corner}([1, 0]), end = {corner}([2, 2]));
        {cache} zeros = fill_like(ref_tensor = old, value = {zeros});
        {cache} guarded = add(x = zeros, y = new);
        write_state(input = cache, data = guarded);
        {cache} y = tanh(x = old);"""
    module = read(program(f"tensor<fp16, [1, 2]> x, state<{cache}> cache", body))
    written = names(irt.optimize(module, pipeline, check=True)).split()
    assert written.count("fill_like") == written.count("add") == 1


def test_the_cache_that_coremltools_writes_gets_no_guard():
    cache, corner = "tensor<fp16, [3, 2]>", "tensor<int32, [2]>"
    body = f"""{cache} old = read_state(input = cache);
        {cache} new = slice_update(x = old, update = x, begin = {corner}([1, 0]), end = {corner}([2, 2]));
        write_state(input = cache, data = new);
        {cache} y = read_state(input = cache);"""
    module = read(program(f"tensor<fp16, [1, 2]> x, state<{cache}> cache", body))
    assert names(irt.optimize(module, "cleanup")) == "read_state slice_update write_state read_state"


@pytest.mark.parametrize("pipeline", ["cleanup", "coreml{precision=keep}"])
def test_a_tile_before_a_select_is_kept_but_not_one_before_a_sum(pipeline):
    body = """tensor<bool, [3, 1]> kept = greater(x = c, y = fp32(0));
        tensor<bool, [3, 4]> mask = tile(x = kept, reps = tensor<int32, [2]>([1, 4]));
        tensor<fp32, [3, 4]> chosen = select(cond = mask, a = x, b = fp32(2));
        tensor<fp32, [3, 4]> wide = tile(x = c, reps = tensor<int32, [2]>([1, 4]));
        tensor<fp32, [3, 4]> y = add(x = chosen, y = wide);"""
    module = read(program("tensor<fp32, [3, 4]> x, tensor<fp32, [3, 1]> c", body))
    assert names(irt.optimize(module, pipeline, check=True)) == "greater tile select add"


@pytest.mark.parametrize(
    ("pipeline", "is_fused"), [("coreml", False), ("coreml{attention=true}", True), ("fuse-attention", True)]
)
def test_attention_that_came_unfused_is_fused_only_on_request(pipeline, is_fused):
    module = converted(traced(lambda q, k, v: ops.softmax(q @ k * 0.5, -1) @ v, *[floats(1, 2, 4, 4)] * 3))
    assert ("scaled_dot_product_attention" in names(irt.optimize(module, pipeline))) == is_fused


@pytest.mark.parametrize(("head", "dtype", "is_fused"), [(256, "f2", True), (264, "f2", False), (264, "f4", True)])
def test_the_largest_fused_head(head, dtype, is_fused):
    arrays = [floats(1, 2, head).astype(dtype)] * 3
    module = converted(traced(lambda q, k, v: ops.attention(q, k, v, scale=head**-0.5), *arrays))
    assert (names(module) == "scaled_dot_product_attention") == is_fused


@pytest.mark.parametrize("name", ["scattered-layer-norm", "rank-5-batch-norm"])
def test_an_op_of_mixed_types_is_mended_too(name):
    text = EXAMPLES[name].read_text().replace("[2, 3, 2]", "[2, 3000, 2]").replace("3, 4, 5]", "30, 40, 5]")
    for shape in ("[2]", "[2, 2]"):
        text = text.replace(f"fp16, {shape}", f"fp32, {shape}")
    assert not broken(irt.optimize(read(text), "cleanup", check=True))


@pytest.mark.parametrize("seed", range(8))
def test_convolutions_of_volumes_by_computed_kernels(seed):
    random = np.random.default_rng(seed)
    groups, (strides, dilation, window) = int(random.integers(1, 3)), random.integers(1, 3, (3, 3)).tolist()
    options = {"strides": strides, "dilation": dilation, "padding": random.integers(-1, 3, (3, 2)).tolist()}
    arrays = [floats(2, 2 * groups, 6, 7, 5), floats(3 * groups, 2, *window)]
    original = traced(lambda x, kernel: ops.conv(x, kernel, groups=groups, **options), *arrays)
    module = converted(original)
    assert not broken(module)
    assert names(module).split().count("conv") == 1
    assert_same_values(original, module, arrays)


@pytest.mark.parametrize("size", ["5", "n"])
def test_the_transposed_convolution_of_jax(size, tmp_path):
    import jax

    kernel, x = floats(3, 3, 2, 3), floats(1, 5, 5, 2)
    function = jax.jit(lambda x: jax.lax.conv_transpose(x, kernel, (2, 2), "SAME"))
    exported = jax.export.export(function)(jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"1, {size}, 5, 2"), x.dtype))
    module = irt.optimize(irt.loads(exported.mlir_module()), "coreml{precision=keep}")
    assert "conv_transpose slice_by_index" in names(module)
    np.testing.assert_allclose(*irt.run(module, {"x": x}, "numpy").values(), function(x), atol=1e-5)
    assert_sound_package(module, tmp_path)


@pytest.mark.parametrize("seed", range(24))
def test_random_graphs(seed, tmp_path):
    original = irt.loads(RandomGraph(seed, "listing" if seed % 2 else "stablehlo").text)
    assert_sound_package(irt.optimize(original, "coreml" if seed % 3 else "ane-friendly", measure=False), tmp_path)


@pytest.mark.parametrize("path", sorted((ROOT / "test" / "data").glob("*.ml*")), ids=lambda path: path.name)
def test_exported_models(path, tmp_path):
    assert_sound_package(irt.optimize(irt.load(path), "coreml", measure=False), tmp_path)


def test_a_sample_of_the_op_suite(corpus, tmp_path):
    written = 0
    for case in op_suite.cases(corpus, every=17):
        try:
            module = converted(case.module)
        except irt.UnsupportedError:
            continue
        assert_sound_package(module, tmp_path)
        written += 1
    assert written > 30


@pytest.mark.parametrize("name", ["pkg_silero_vad_pal4.mlpackage", "pkg_dtln_aec_128_part1.mlpackage", "asr_joint.mil"])
def test_real_packages(corpus, name, tmp_path):
    specialise(module := irt.load(corpus / "mil" / name), random_weights=0)
    assert_sound_package(irt.optimize(module, "ane-friendly", measure=False), tmp_path)


def test_a_sparse_weight_follows_the_deployment_target(tmp_path):
    parts = "nonzero_data = tensor<fp16, [3]>([1, 2, 3]), mask = tensor<uint8, [2]>([5, 1])"
    body = f"""tensor<fp16, [3, 3]> w = constexpr_sparse_to_dense({parts}, shape = tensor<uint32, [2]>([3, 3]));
        tensor<fp16, [1, 3]> y = linear(x = x, weight = w);"""
    module = read(program("tensor<fp16, [1, 3]> x", body, opset=16))
    for target in (18, 17):
        module = irt.optimize(module, "coreml", deployment_target=target)
        assert names(module) == "constexpr_sparse_to_dense linear"
        assert irt.run(module, {"x": np.float16([[1, 10, 100]])}, "numpy")["y"].tolist() == [[201, 0, 300]]
        assert_sound_package(module, tmp_path)
