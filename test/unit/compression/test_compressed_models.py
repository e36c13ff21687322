"""Compressed models give what JAX gives for the original, in every spelling and on every target."""

import functools
import gc
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from coreai_conversion import HAS_COREAI
from coreml_support import judged, package
from jax import lax, nn
from language_models import MODELS, VOCABULARY, exported

import irt
from irt.compression import compressed_layers
from irt.compression.runs import Call, Model
from irt.decoding import Decoder
from irt.dialects import view
from irt.targets import iree
from irt.toolkit import expand_weight, is_compressed


def weight(*shape, seed=0):
    """Its size varies along each axis, so that a scale on the wrong axis shows."""
    random = np.random.default_rng([seed, *shape])
    values = random.standard_normal(shape) / 8
    for axis, size in enumerate(shape):
        values *= random.uniform(0.4, 1.6, size).reshape(-1, *[1] * (len(shape) - axis - 1))
    return jnp.asarray(values, np.float32)


def convolved(x, kernel, layout=("NCHW", "OIHW", "NCHW"), strides=(1, 1), **options):
    return lax.conv_general_dilated(x, kernel, strides, [(1, 2), (1, 1)], dimension_numbers=layout, **options)


def normed(x):
    return nn.standardize(x) * (1 + weight(64)) + weight(64, seed=1)


def gated(x):
    x = normed(x)
    return (nn.silu(x @ weight(64, 96)) * (x @ weight(64, 96, seed=1) + weight(96))) @ weight(96, 64)


def looped(x):
    kernel = weight(64, 64)
    return lax.fori_loop(0, 3, lambda _, y: x + jnp.tanh(y @ kernel) / 2, x)


def autoencoder(x):
    kernel = weight(64, 48)
    return jnp.tanh(x @ kernel) @ kernel.T


def also_summed(x):
    kernel = weight(64, 64)
    return x @ kernel * (x + kernel[:8])


def with_skip(x):
    x = normed(x)
    return x + x @ weight(64, 64)


ROWS, IMAGE = (8, 64), (1, 32, 7, 7)
LAST = ("NHWC", "HWIO", "NHWC")
SPELLINGS = {
    "bias": (lambda x: x @ weight(64, 48) + weight(48), ROWS),
    "weight first": (lambda x: weight(48, 64) @ x.T, ROWS),
    "prime outputs": (lambda x: x @ weight(64, 53), ROWS),
    "vector": (lambda x: x[0] @ weight(64, 64), ROWS),
    "heads": (lambda x: jnp.einsum("bd,dhk->bhk", x, weight(64, 6, 8)), ROWS),
    "from heads": (lambda x: jnp.einsum("kbh,hdk->bd", x, weight(8, 48, 8)), (8, 5, 8)),
    "experts": (lambda x: jnp.einsum("ebd,edk->ebk", x, weight(3, 64, 32)), (3, 5, 64)),
    "gated": (gated, ROWS),
    "with skip": (with_skip, ROWS),
    "loop": (looped, ROWS),
    "autoencoder": (autoencoder, ROWS),
    "also summed": (also_summed, ROWS),
    "strided": (lambda x: convolved(x, weight(32, 32, 3, 2), strides=(2, 1), rhs_dilation=(1, 2)), IMAGE),
    "groups": (lambda x: convolved(x, weight(32, 16, 3, 3), feature_group_count=2), IMAGE),
    "channels last": (
        lambda x: convolved(nn.relu(convolved(x, weight(3, 3, 32, 32), LAST)), weight(1, 2, 32, 32), LAST),
        (1, 7, 7, 32),
    ),
    "transposed": (lambda x: convolved(x, weight(48, 32, 3, 3), lhs_dilation=(2, 2)), IMAGE),
}


def samples(shape, count=8, seed=0):
    """Neighbours along each axis but the first go together."""
    noise = np.random.default_rng(seed).standard_normal((count, *shape), np.float32)
    for axis in range(2, noise.ndim):
        noise = (noise + np.roll(noise, 1, axis) + np.roll(noise, 2, axis)) / 3**0.5
    return [{"arg0": each + 0.5} for each in noise]


def loaded(function, shape):
    return irt.loads(jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(shape, np.float32)).mlir_module())


@functools.cache
def spelling(name):
    return loaded(*SPELLINGS[name])


def error(module, name, backend="numpy"):
    function, shape = SPELLINGS[name]
    (sample,) = samples(shape, 1, seed=1)
    (found,), right = irt.run(module, sample, backend).values(), function(sample["arg0"])
    return np.linalg.norm(found - right) / np.linalg.norm(right)


def compressed(name, pipeline, **options):
    return irt.optimize(spelling(name), pipeline, **{"inputs": samples(SPELLINGS[name][1])} | options)


def notes(module, pipeline, **options):
    irt.optimize(module, pipeline, report=(report := irt.Report()), **options)
    return "\n".join(note.message for note in report.notes)


def weight_bytes(module):
    return irt.Census.of(module).weight_bytes


@pytest.mark.parametrize("pipeline", ["palettize{bits=6}", "ane-friendly,palettize{bits=6}", "quantize,coreml"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_is_compressed_and_right(name, pipeline):
    module = compressed(name, pipeline)
    assert error(module, name) < 0.05
    assert weight_bytes(module) < 0.48 * weight_bytes(spelling(name))


@pytest.mark.parametrize("name", ["gated", "heads", "channels last", "transposed"])
@pytest.mark.parametrize("pipeline", ["palettize", "quantize{bits=4}"])
def test_products_stay_eligible(name, pipeline):
    sequence = irt.inspect(compressed(name, f"ane-friendly,{pipeline}")).sequence
    assert {op.type for op in sequence if op.device == "cpu"} <= {"cast"}
    assert {op.type for op in sequence} <= {"mul", *irt.inspect(compressed(name, "ane-friendly")).ops}


def test_scales_go_into_the_norm_and_the_layer_before():
    before, after = (irt.inspect(compressed("gated", each)).ops for each in ("coreml", "coreml,palettize"))
    assert after - before == {"mul": 3}


def test_without_scales_no_op_is_added():
    before, after = (
        irt.inspect(compressed("gated", each)).ops for each in ("coreml", "coreml,palettize{scales=false}")
    )
    assert after == before


def test_samples_help_and_each_run_is_the_same():
    first, second = (compressed("strided", "palettize", inputs=samples(IMAGE, 32)) for _ in range(2))
    assert str(first) == str(second)
    assert error(first, "strided") < 0.8 * error(compressed("strided", "palettize", inputs=None), "strided")


def test_the_reported_error_is_that_on_the_sample_that_was_held_out():
    *others, last = samples(ROWS)
    held_out = samples(ROWS, 1, seed=1)
    module, other = (compressed("gated", "palettize", inputs=[*others, each]) for each in (*held_out, last))
    assert irt.run(module, last)["output0"].tobytes() == irt.run(other, last)["output0"].tobytes()
    said = notes(spelling("gated"), "palettize", inputs=others + held_out)
    assert f"a relative L2 error of {error(module, 'gated'):.2g}" in said and "calibrated on 7 samples" in said


@pytest.mark.parametrize("backend", ["xla", "iree"])
@pytest.mark.parametrize("pipeline", ["palettize{bits=3}", "palettize", "palettize{bits=6}", "quantize{bits=4}"])
def test_stablehlo_holds_and_runs_it(pipeline, backend):
    small = compressed("bias", f"coreml{{precision=keep}},{pipeline}")
    module = irt.loads(str(irt.optimize(small, backend)))
    assert weight_bytes(module) < 0.45 * weight_bytes(spelling("bias"))
    assert error(module, "bias", backend) == pytest.approx(error(small, "bias"), rel=1e-3)


@pytest.mark.skipif(not HAS_COREAI, reason="it needs Apple's runtime")
@pytest.mark.parametrize("pipeline", ["palettize{bits=3}", "palettize{bits=6}", "quantize{bits=4 block=32}"])
def test_core_ai_gives_the_same(pipeline):
    module = compressed("gated", f"coreai{{precision=keep}},{pipeline}")
    assert weight_bytes(module) < 0.45 * weight_bytes(spelling("gated"))
    for_core_ml = compressed("gated", f"coreml{{precision=keep}},{pipeline}")
    assert error(module, "gated", "coreai") == pytest.approx(error(for_core_ml, "gated"), rel=1e-3)


@pytest.mark.parametrize(
    ("pipeline", "ios"),
    [
        *((f"palettize{{bits={bits}}}", 18) for bits in (2, 3, 4, 6)),
        *(("palettize{bits=6}", 16), ("quantize", 16), ("quantize{activations=true}", 17)),
        *(("quantize{bits=4}", 18), ("quantize{bits=4 block=32}", 18)),
    ],
)
def test_coremltools_decompresses_the_same_weights(pipeline, ios, tmp_path):
    module = compressed("gated", f"coreml,{pipeline}", deployment_target=ios)
    theirs = [
        op
        for op in judged(package(module, tmp_path / "m.mlpackage")).functions["main"].operations
        if "constexpr" in op.op_type
    ]
    view(module)
    ours = [expand_weight(op.result).weight.array() for op in module.ops() if op.results and is_compressed(op.result)]
    assert len(ours) == 3
    for op, array in zip(theirs, ours, strict=True):
        np.testing.assert_allclose(op.materialized_val_inference(), array, rtol=1e-3)


@pytest.mark.parametrize(
    ("pipeline", "options", "cause"),
    [
        ("palettize", {"deployment_target": 15}, "compressed weights need --deployment-target=ios16"),
        ("palettize{bits=3}", {"deployment_target": 17}, "tables of 3 bits need --deployment-target=ios18"),
        ("quantize{bits=4}", {"deployment_target": 17}, "int4 need"),
        ("quantize{activations=true}", {"inputs": None}, "need samples"),
        ("palettize{size=big}", {}, "a size such as 60MB"),
        ("palettize{size=1kB}", {}, "at 2 bits the model still takes"),
        ("palettize{bits=5}", {}, "bits"),
        ("palettize{group=-1}", {}, "number of channels"),
    ],
)
def test_what_cannot_be_done_is_refused(pipeline, options, cause):
    with pytest.raises(irt.UsageError, match=cause):
        compressed("gated", pipeline, **options)


def test_a_size_that_nothing_is_left_to_compress_for_is_refused():
    with pytest.raises(irt.UsageError, match="no weight can be compressed"):
        compressed("bias", "palettize,palettize{size=1kB}")


def test_a_sample_counts_once_however_often_it_comes():
    assert "calibrated on 2 samples" in notes(spelling("bias"), "palettize", inputs=samples(ROWS, 3) * 4)


def test_samples_that_give_nothing_finite_are_refused():
    with pytest.raises(irt.InputError, match=r"sample 2.*no finite output"):
        compressed("bias", "palettize", inputs=[{"arg0": np.full(ROWS, each)} for each in (np.inf, np.nan)])


def test_one_row_does_not_spoil_a_bias():
    module, x = loaded(SPELLINGS["bias"][0], (1, 64)), {"arg0": np.zeros((1, 64))}
    small = irt.optimize(module, "coreml{precision=keep},palettize", inputs=samples((1, 64), 1))
    np.testing.assert_allclose(irt.run(small, x)["output0"][0], weight(48), rtol=1e-5)


def test_a_weight_that_is_computed_from_constants_is_found():
    module = loaded(lambda x: x @ nn.standardize(weight(64, 64)), ROWS)
    assert len(compressed_layers(irt.optimize(module, "palettize", measure=False))) == 1


def test_int8_activations():
    module = compressed("channels last", "ane-friendly,quantize{activations=true}")
    inspection = irt.inspect(module)
    assert inspection.ops["quantize"] == inspection.ops["dequantize"] == 2
    assert error(module, "channels last") < 0.03 and not inspection.cpu_arithmetic_share


def test_size_goes_to_the_layer_that_matters(tmp_path):
    def model(x):
        return jnp.tanh(x @ weight(512, 512)) / 100 + jnp.tanh(x @ weight(512, 512, seed=1) / 8)

    module = irt.optimize(loaded(model, (8, 512)), "coreml,palettize{size=300kB}", inputs=samples((8, 512)))
    assert [layer.form for layer in compressed_layers(module)] == ["2-bit palette", "6-bit palette"]
    assert (
        260_000 < sum(file.stat().st_size for file in package(module, tmp_path / "m.mlpackage").rglob("*.*")) <= 300_000
    )


def test_a_run_keeps_no_weight_while_the_collector_is_paused():
    model = Model(loaded(lambda x: x.astype(np.float16) @ weight(512, 512).astype(np.float16), (1, 512)))
    calls = [Call("main", [np.ones((1, 512), np.float32)], "ones")]
    gc.disable()
    tracemalloc.start()
    try:
        list(model.outputs(calls))
        assert tracemalloc.get_traced_memory()[0] < 512 * 512 * 2
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_layer_whose_errors_are_amplified_is_left_alone():
    def model(x):
        return jnp.sin(x @ weight(64, 64) * 4) @ weight(64, 512)

    said = notes(loaded(model, ROWS), "palettize", inputs=samples(ROWS))
    assert "a weight of 4,096 elements is left alone: the model amplifies" in said and "1 at 4 bits" in said


def test_the_most_sensitive_layers_get_more_bits_where_errors_add_up():
    def model(x):
        for seed in range(20):
            x = nn.standardize(x + jnp.tanh(x @ weight(64, 64, seed=seed)) * (3 if seed == 5 else 0.7))
        return x

    module = irt.optimize(loaded(model, ROWS), "palettize", inputs=samples(ROWS))
    assert [place for place, layer in enumerate(compressed_layers(module)) if layer.bits > 6] == [5]


def test_a_weight_with_an_infinity_is_left_alone():
    module = irt.optimize(
        loaded(lambda x: x @ weight(64, 64).at[0, 0].set(np.inf), ROWS), "fold-constants{growth=99999},palettize"
    )
    assert not compressed_layers(module)


def test_inspect_shows_bits_and_errors_of_a_written_package(tmp_path):
    module = compressed("bias", "palettize,coreml")
    inspection = irt.inspect(package(module, tmp_path / "m.mlpackage"))
    (layer,) = inspection.compressed_layers
    assert (layer.form, layer.bits) == ("4-bit palette", 4 + 16 * 16 / (16 * 64))
    assert layer.error == pytest.approx(error(module, "bias"), rel=0.3)
    assert f"{layer.error:.1%}" in str(inspection) and inspection.to_json()["compressed_layers"][0]["error"]


def test_the_check_passes_a_lossy_model_and_fails_a_ruined_one():
    def chain(x):
        for seed in range(12):
            x = nn.standardize(jnp.tanh(x @ weight(64, 64, seed=seed)))
        return x

    module = loaded(chain, ROWS)
    assert "ruins it" not in notes(module, "palettize{bits=6}", check=True)
    assert "that ruins it" in notes(module, "palettize{bits=2}")
    with pytest.raises(irt.CheckError, match="is ruined"):
        irt.optimize(module, "palettize{bits=2}", check=True)


def test_compression_hides_no_fault_of_an_earlier_pass(monkeypatch):
    from irt.rewrite.passes import DEFINED

    def off_by_a_little(context):
        x = context.module.main.outputs[0]
        context.module.main.body.set_results([x * 1.02])

    monkeypatch.setitem(DEFINED, "off-by-a-little", None)
    irt.define_pass(irt.Promise.EXACT)(off_by_a_little)
    with pytest.raises(irt.CheckError, match="changed"):
        compressed("bias", "off-by-a-little,palettize", check=True)


def language_model(ids):
    return jnp.tanh(MODELS["plain"](ids) @ weight(VOCABULARY, 64)) @ weight(64, 80)


@pytest.mark.parametrize("cache", ["state", "input"])
def test_a_decoder_is_calibrated_on_rows_of_tokens(cache):
    *rows, unseen = np.random.default_rng(0).integers(0, VOCABULARY, (4, 1, 16), np.int32)
    pipeline = f"ane-llm{{context=16 prefill=8 cache={cache}}},palettize{{bits=6 group=0}}"
    module = irt.optimize(
        exported(language_model), pipeline, inputs=[{"arg0": row} for row in rows], report=(report := irt.Report())
    )
    assert "calibrated on 2 samples" in str(report.notes) and "logits has a KL divergence" in str(report.notes)
    prefill, decode = ({layer[1:] for layer in compressed_layers(module, name)} for name in ("prefill", "decode"))
    assert prefill and prefill < decode
    found, right = Decoder(module).read(unseen[0, :12].tolist()), language_model(unseen[:, :12])[0, -1]
    assert np.linalg.norm(found - right) < 0.1 * np.linalg.norm(right)


def test_a_finished_decoder_is_calibrated_and_checked_on_a_stack_of_rows():
    decoder = irt.optimize(exported(language_model), "ane-llm{context=16 prefill=8}", measure=False)
    ids = np.random.default_rng(0).integers(0, VOCABULARY, (3, 16))
    said = notes(decoder, "quantize", inputs={"mask": np.ones_like(ids), "ids": ids}, check=True)
    assert "calibrated on 2 samples" in said


def test_functions_that_share_a_weight_share_its_codes():
    decoder = irt.optimize(exported(language_model), "ane-llm{context=16 prefill=8},palettize", measure=False)
    view(decoder)
    codes = [op.operands[0].weight for op in decoder.ops() if op.name == "palette_lookup"]
    assert len({each.unshaped.key for each in codes}) == len({each.array().tobytes() for each in codes}) < len(codes)


@pytest.mark.parametrize("pipeline", ["iree,quantize", "quantize,iree", "palettize{bits=6 group=0}"])
def test_iree_keeps_the_weights_small(pipeline):
    module, (sample,) = loaded(lambda x: x @ weight(256, 256), (1, 256)), samples((1, 256), 1)
    compiled = iree.compile(irt.optimize(module, pipeline, measure=False))
    assert len(compiled) < weight_bytes(module) / 3
    (found,), right = iree.load(compiled)(sample).values(), sample["arg0"] @ weight(256, 256)
    assert np.linalg.norm(found - right) < 0.05 * np.linalg.norm(right)
