"""PyTorch's quantising ops give PyTorch's values, and their weights stay compressed in every target."""

import numpy as np
import pytest
from test_against_torch import Call, assert_agrees, exported, noise, torch

import irt
from irt.compression import compressed_layers

pytest.importorskip("torch.ao.quantization.fx._decomposed")
pytestmark = pytest.mark.filterwarnings("ignore")
Q, I8, U8 = torch.ops.quantized_decomposed, torch.int8, torch.uint8
WEIGHT = noise(48, 64)


def steps(*shape):
    return noise(*shape).abs() / 50 + 0.01


def points(*shape):
    return (noise(*shape) * 2).round().long()


def round_trip(kind, *arguments, after=()):
    quantize, dequantize = (getattr(Q, f"{way}_{kind}") for way in ("quantize", "dequantize"))
    return lambda x: dequantize(quantize(x, *arguments), *arguments, *after)


def per_channel(axis, size):
    return round_trip("per_channel", steps(size).double(), points(size), axis, -127, 127, I8)


def in_groups(rows):
    return round_trip("per_channel_group", 9 * steps(rows, 4), points(rows, 4), -8, 7, I8, 16, after=[torch.float32])


def affine(rows):
    pytest.importorskip("torchao")
    arguments, ao = ([1, 32], 9 * steps(rows, 2), points(rows, 2).to(I8), I8, -8, 7), torch.ops.torchao
    return lambda x: ao.dequantize_affine(ao.quantize_affine(x, *arguments), *arguments)


def fake_per_channel(rows):
    arguments = steps(rows), points(rows).int(), 0, -128, 127
    return lambda x: torch.fake_quantize_per_channel_affine(x, *arguments)


ROUND_TRIPS = {
    "per tensor": (lambda rows: round_trip("per_tensor", 0.013, 3, -128, 127, I8), "i8"),
    "unsigned": (lambda rows: round_trip("per_tensor", 0.013, 100, 0, 255, U8), "ui8"),
    "per row": (lambda rows: per_channel(0, rows), "i8"),
    "per column": (lambda rows: per_channel(1, 64), "i8"),
    "per token": (
        lambda rows: round_trip("per_token", steps(rows, 1), points(rows, 1), -128, 127, I8, after=[torch.float32]),
        "i8",
    ),
    "groups": (in_groups, "i4"),
    "torchao": (affine, "i4"),
    "fake": (lambda rows: lambda x: torch.fake_quantize_per_tensor_affine(x, 0.3, 0, -8, 7), "i4"),
    "fake per channel": (fake_per_channel, "i8"),
}


@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_values(name):
    function, x = ROUND_TRIPS[name][0](5), noise(5, 64)
    assert_agrees(exported(function, x), function, x)


@pytest.mark.parametrize("pipeline", ["coreml{precision=keep}", "convert{to=stablehlo},fold-constants"])
@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_a_weight_stays_compressed(name, pipeline):
    make, form = ROUND_TRIPS[name]
    rounded, x = make(48), noise(5, 64)
    model = Call(lambda x: torch.nn.functional.linear(x, rounded(WEIGHT)))
    module = irt.optimize(torch.export.export(model, (x,)), pipeline)
    assert [layer.form for layer in compressed_layers(module)] == [form]
    np.testing.assert_allclose(*irt.run(module, {"x": x.numpy()}).values(), model(x), atol=1e-4)
