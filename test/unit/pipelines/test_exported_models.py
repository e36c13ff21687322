"""The pipelines on the exporters' own files in test/data, judged by the answers of JAX and PyTorch."""

import numpy as np
import pytest
from repository import ROOT

import irt

DATA = ROOT / "test" / "data"
MODELS = {path.stem: path for path in sorted(DATA.glob("*.ml*"))}
ROUTES = {
    "cleanup": ("mlir", "numpy"),
    "coreml": ("mlpackage", "numpy"),
    "ane-friendly": ("mlpackage", "numpy"),
    "xla": ("mlir", "xla"),
    "iree": ("mlir", "iree"),
}
"""For each pipeline, the format that its result is saved in, and the backend that then runs it."""


@pytest.mark.parametrize("pipeline", ROUTES)
@pytest.mark.parametrize("name", MODELS)
def test_the_framework_gets_the_same_answer(name, pipeline, tmp_path):
    format, backend = ROUTES[pipeline]
    irt.optimize(MODELS[name], pipeline).save(saved := tmp_path / f"model.{format}")
    tolerance = 5e-3 if format == "mlpackage" or "fp16" in name else 1e-5
    samples = [dict(np.load(path)) for path in DATA.glob(f"{name}.*.npz")]
    assert samples
    for sample in samples:
        expected = sample.pop("expected")
        (found,) = irt.run(irt.load(saved), sample, backend).values()
        assert found.shape == expected.shape
        assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)


FLAX_ENCODER = {"scaled_dot_product_attention": 1, "layer_norm": 3, "linear": 7, "gelu": 1, "transpose": 4}
FLAX_ENCODER_FOR_ANE = {"conv": 7, "linear": 0, "softmax": 1, "transpose": 2}
TORCH_ENCODER = {"scaled_dot_product_attention": 1, "layer_norm": 2, "linear": 4, "gelu": 1, "transpose": 2}
CONV_NET = {"conv": 3, "batch_norm": 0, "silu": 1, "linear": 1}


@pytest.mark.parametrize(
    ("name", "pipeline", "wanted"),
    [
        ("flax_encoder", "coreml", FLAX_ENCODER),
        ("flax_encoder_symbolic", "coreml", FLAX_ENCODER),
        ("flax_encoder", "ane-friendly", FLAX_ENCODER_FOR_ANE),
        ("flax_encoder_symbolic", "ane-friendly", FLAX_ENCODER_FOR_ANE),
        ("torch_encoder", "coreml{attention=true}", TORCH_ENCODER),
        ("torch_encoder", "coreml", {"scaled_dot_product_attention": 0, "softmax": 1, "layer_norm": 2}),
        ("torch_encoder_linalg", "coreml", TORCH_ENCODER),
        ("torch_encoder", "ane-friendly", {"conv": 4, "linear": 0, "transpose": 2}),
        ("flax_conv_net", "coreml", CONV_NET | {"transpose": 1}),
        ("flax_conv_net_linalg", "coreml", CONV_NET | {"transpose": 1}),
        ("torch_conv_net_fp16", "coreml", CONV_NET | {"transpose": 0}),
    ],
)
def test_the_layers_are_found(name, pipeline, wanted):
    irt.optimize(MODELS[name], pipeline, report=(report := irt.Report()))
    assert {op: report.after.ops[f"mil.{op}"] for op in wanted} == wanted
