"""Whole models converted to MIL, and MIL built again after it has been viewed."""

import numpy as np
import op_suite
import pytest
from coreml_support import judged, package
from mil_conversion import converted, outcome, run

import irt
from irt import dialects
from irt.manager import PassManager


def computing(module):
    return [op for op in module.main.body.walk() if op.name.startswith("mil.") and op.name != "mil.const"]


def test_jax_export_with_symbolic_sizes(tmp_path):
    import jax
    import jax.numpy as jnp

    random = np.random.default_rng(0)
    table, weights, kernel = (random.standard_normal(shape, np.float32) for shape in ((11, 8), (8, 8), (3, 8, 4)))

    def model(ids):
        batch, length = ids.shape
        x = jnp.take(table, ids, axis=0) + jnp.arange(length)[:, None] / length
        x = jax.nn.standardize(x)
        heads = (x @ weights).reshape(batch, length, 2, 4)
        scores = jnp.where(
            jnp.tril(jnp.ones((length, length), bool)), jnp.einsum("bqhd,bkhd->bhqk", heads, heads), -1e9
        )
        x = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), heads).reshape(batch, length, 8)
        x = jax.lax.conv_general_dilated(x, kernel, (1,), "SAME", dimension_numbers=("NWC", "WIO", "NWC"))
        return {"mean": jax.nn.gelu(x).mean(1), "last": x[:, -1], "best": x.argmax(-1)}

    exported = jax.export.export(jax.jit(model))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, t"), np.int32))
    module = converted(irt.loads(exported.mlir_module()))
    assert module.main.output_names == ["best", "last", "mean"]
    for shape in ((1, 2), (3, 5)):
        ids = random.integers(0, 11, shape, np.int32)
        for actual, expected in zip(run(module, [ids]), jax.jit(model)(ids).values(), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
    judged(package(module, tmp_path / "model.mlpackage"))


def test_a_sample_of_the_op_suite(corpus):
    cases = (
        case for case in op_suite.cases(corpus, every=9) if not any(map(np.iscomplexobj, case.inputs + case.expected))
    )
    outcomes = {case.name: (case.has_coreml_types, *outcome(case)) for case in cases}
    assert not {name: reason for name, (_, verdict, reason) in outcomes.items() if verdict == "wrong"}
    verdicts = [verdict for has_types, verdict, _ in outcomes.values() if has_types]
    assert verdicts.count("right") >= 0.9 * len(verdicts)


@pytest.mark.parametrize("name", ["searchless_chess_9m", "torchmlir_minilm", "flax_resnet50"])
def test_exported_models_convert(corpus, name):
    original = irt.load(corpus / "stablehlo" / f"{name}.mlir")
    assert [value.type for value in converted(original).main.outputs] == [value.type for value in original.main.outputs]


@pytest.mark.parametrize(
    "name", ["asr_joint.mil", "parakeet_eou_joint.mil", "tts_text_encoder.mil", "pkg_dtln_aec_128_part1.mlpackage"]
)
def test_building_a_viewed_model_adds_no_op_and_keeps_names(corpus, name):
    before = irt.load(corpus / "mil" / name)
    after = before.copy()
    dialects.view(after)
    PassManager(after).lower()
    assert len(computing(after)) <= len(computing(before))
    products = [
        [op.result.name for op in computing(module) if op.name in ("mil.linear", "mil.matmul", "mil.conv")]
        for module in (before, after)
    ]
    assert products[0]
    assert products[0] == products[1]
