"""Write test/data: small models as real exporters write them, each with its own framework's answers.

It needs torch and flax beside irt's dependencies, and uses nothing of irt. Each `NAME.SUFFIX` gets `NAME.N.npz` for
its samples, which hold the inputs as `arg0`, `arg1`, ... and the answer as `expected`.
"""

import shutil
from pathlib import Path

import coremltools as ct
import flax.linen as flax
import jax
import numpy as np
import torch
from iree.compiler import compile_str
from iree.compiler.extras.fx_importer import FxImporter
from torch import nn

DATA = Path(__file__).parent.parent / "test" / "data"
TOKENS, LONGEST, WIDTH, HEADS, CLASSES = 50, 16, 32, 4, 5
RANDOM = np.random.default_rng(0)


def text_sample(batch, length):
    """Ids, and a mask that hides the last token of the first row."""
    mask = np.ones((batch, length), np.int32)
    mask[0, -1] = 0
    return RANDOM.integers(0, TOKENS, (batch, length), np.int32), mask


def image_sample(*shape):
    return (RANDOM.standard_normal(shape, np.float32),)


class FlaxEncoder(flax.Module):
    @flax.compact
    def __call__(self, ids, mask):
        positions = self.param("positions", flax.initializers.normal(), (LONGEST, WIDTH))
        x = flax.Embed(TOKENS, WIDTH)(ids) + positions[: ids.shape[1]]
        x += flax.MultiHeadDotProductAttention(HEADS)(flax.LayerNorm()(x), mask=mask[:, None, None, :] > 0)
        x += flax.Dense(WIDTH)(flax.gelu(flax.Dense(2 * WIDTH)(flax.RMSNorm()(x))))
        return flax.Dense(CLASSES)(flax.LayerNorm()(x))


class FlaxConvNet(flax.Module):
    @flax.compact
    def __call__(self, image):
        x = flax.relu(flax.BatchNorm(use_running_average=True)(flax.Conv(8, (3, 3), strides=2)(image)))
        x += flax.Conv(8, (1, 1))(flax.silu(flax.GroupNorm(2)(flax.Conv(8, (3, 3), feature_group_count=8)(x))))
        return flax.Dense(CLASSES)(flax.max_pool(x, (2, 2), (2, 2)).mean((1, 2)))


class TorchEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norms = nn.Embedding(TOKENS, WIDTH), nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.projections, self.merge = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.head = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, CLASSES))

    def forward(self, ids, mask):
        x = self.embedding(ids)
        heads = self.projections(self.norms[0](x)).unflatten(2, (3 * HEADS, WIDTH // HEADS)).transpose(1, 2)
        query, key, value = heads.split(HEADS, 1)
        scores = query @ key.transpose(2, 3) / (WIDTH // HEADS) ** 0.5 + (1.0 - mask[:, None, None, :].float()) * -1e4
        x = x + self.merge((scores.softmax(-1) @ value).transpose(1, 2).flatten(2))
        return self.head(self.norms[1](x))


def torch_conv_net():
    stem = nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU()
    block = nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.GroupNorm(2, 8), nn.SiLU(), nn.Conv2d(8, 8, 1), nn.MaxPool2d(2)
    return nn.Sequential(*stem, *block, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, CLASSES))


def flax_function(model, sample):
    """Every parameter is disturbed, since a bias starts as 0 and a scale as 1."""
    variables = model.init(jax.random.key(0), *sample)
    variables = jax.tree.map(lambda x: x + RANDOM.uniform(-0.2, 0.2, x.shape).astype(np.float32), variables)
    return jax.jit(lambda *inputs: model.apply(variables, *inputs))


def torch_model(model):
    with torch.no_grad():
        for x in model.state_dict().values():
            if x.is_floating_point():
                x += torch.empty_like(x).uniform_(-0.2, 0.2)
    return model.eval().requires_grad_(False)


def save_samples(name, function, samples):
    for number, sample in enumerate(samples):
        inputs = map(torch.from_numpy, sample) if isinstance(function, nn.Module) else sample
        arrays = {f"arg{position}": array for position, array in enumerate(sample)}
        np.savez(DATA / f"{name}.{number}.npz", **arrays, expected=np.asarray(function(*inputs)))


def export_jax(name, function, samples, shape=None):
    types = [jax.ShapeDtypeStruct(shape or array.shape, array.dtype) for array in samples[0]]
    (DATA / f"{name}.mlirbc").write_bytes(jax.export.export(function)(*types).mlir_module_serialized)
    save_samples(name, function, samples)


def export_coreml(name, model, samples, precision, shape=None):
    traced = torch.jit.trace(model, tuple(map(torch.from_numpy, samples[0])))
    inputs = [ct.TensorType(f"arg{i}", shape or array.shape, array.dtype.type) for i, array in enumerate(samples[0])]
    options = {"minimum_deployment_target": ct.target.iOS18, "compute_precision": precision, "skip_model_load": True}
    ct.convert(traced, inputs=inputs, **options).save(str(DATA / f"{name}.mlpackage"))
    save_samples(name, model, samples)


def export_linalg(name, function, samples):
    """IREE's own lowering, which for PyTorch is torch-mlir's."""
    if isinstance(function, nn.Module):
        program = torch.export.export(function, tuple(map(torch.from_numpy, samples[0]))).run_decompositions()
        (importer := FxImporter()).import_frozen_program(program)
        source, kind = str(importer.module), "torch"
    else:
        source, kind = function.lower(*samples[0]).as_text(), "stablehlo"
    flags = ["--compile-to=input", f"--iree-input-type={kind}"]
    (DATA / f"{name}.mlir").write_bytes(compile_str(source, target_backends=["vmvx"], extra_args=flags))
    save_samples(name, function, samples)


def main():
    jax.config.update("jax_traceback_in_locations_limit", 0)  # Or the files would hold this machine's paths.
    torch.manual_seed(0)
    shutil.rmtree(DATA, ignore_errors=True)
    DATA.mkdir()
    texts = [text_sample(2, 6), text_sample(3, 11)]

    encoder = flax_function(FlaxEncoder(), texts[0])
    export_jax("flax_encoder", encoder, texts[:1])
    shape = jax.export.symbolic_shape("batch, length", constraints=[f"length <= {LONGEST}"])
    export_jax("flax_encoder_symbolic", encoder, texts, shape)
    images = [image_sample(1, 12, 12, 3)]
    conv_net = flax_function(FlaxConvNet(), images[0])
    export_jax("flax_conv_net", conv_net, images)
    export_linalg("flax_conv_net_linalg", conv_net, images)

    encoder = torch_model(TorchEncoder())
    export_coreml("torch_encoder", encoder, texts[:1], ct.precision.FLOAT32)
    shape = ct.RangeDim(1, 4, 2), ct.RangeDim(2, LONGEST, 6)
    export_coreml("torch_encoder_flexible", encoder, texts, ct.precision.FLOAT32, shape)
    export_linalg("torch_encoder_linalg", encoder, texts[:1])
    images = [image_sample(1, 3, 12, 12)]
    export_coreml("torch_conv_net_fp16", torch_model(torch_conv_net()), images, ct.precision.FLOAT16)


if __name__ == "__main__":
    main()
