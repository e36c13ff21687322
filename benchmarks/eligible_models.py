"""Four models that need more than fp16 to suit the Neural Engine, written in JAX at their real widths.

    python benchmarks/eligible_models.py [NAME...] [--chip m1] [--pipeline ane-friendly]

The weights are random. The error is the relative L2 distance from JAX, with each result rounded to its type.
"""

import argparse
import itertools

import jax
import jax.numpy as jnp
import numpy as np

import irt

PRODUCTS_AND_NORMS = ("linear", "matmul", "einsum", "conv", "conv_transpose", "layer_norm", "instance_norm")


def weights(seed=0):
    """Makes weights that keep the size of activations, given how many terms each sum has."""
    random = np.random.default_rng(seed)
    return lambda *shape, terms=1: jnp.asarray(random.standard_normal(shape, np.float32) / np.float32(terms**0.5))


def affine(new, *shape):
    return 1 + new(*shape, terms=100), new(*shape, terms=100)


def layer_norm(x, scale, bias):
    return jax.nn.standardize(x, -1, epsilon=1e-5) * scale + bias


def group_norm(x, groups, scale, bias):
    grouped = x.reshape(*x.shape[:-1], groups, -1)
    axes = (*range(1, x.ndim - 1), x.ndim)
    return jax.nn.standardize(grouped, axes, epsilon=1e-5).reshape(x.shape) * scale + bias


def conv(x, kernel, stride=1, padding="SAME", groups=1):
    layout = ("NWC", "WIO", "NWC") if x.ndim == 3 else ("NHWC", "HWIO", "NHWC")
    strides = (stride,) * (x.ndim - 2)
    return jax.lax.conv_general_dilated(x, kernel, strides, padding, None, None, layout, feature_group_count=groups)


def attention(x, context, matrices, heads):
    query, key, value, output = matrices
    q, k, v = (each.reshape(*each.shape[:2], heads, -1) for each in (x @ query, context @ key, context @ value))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(x.shape) @ output


def scanned_transformer(width=768, layers=12, tokens=128):
    """BERT-base's encoder, with the weights of its layers stacked."""
    new = weights()
    stacked = {
        "attention": [new(layers, width, width, terms=width) for _ in range(4)],
        "norms": [affine(new, layers, width) for _ in range(2)],
        "up": new(layers, width, 4 * width, terms=width),
        "down": new(layers, 4 * width, width, terms=4 * width),
    }

    def layer(x, own):
        x = layer_norm(x + attention(x, x, own["attention"], heads=12), *own["norms"][0])
        return layer_norm(x + jax.nn.gelu(x @ own["up"]) @ own["down"], *own["norms"][1]), None

    return lambda x: jax.lax.scan(layer, x, stacked)[0], [(1, tokens, width)]


def diffusion_block(width=320, side=64):
    """Stable Diffusion 1.5's first convolution, its first residual block and the transformer after it."""
    new = weights()
    first, kernels = new(3, 3, 4, width, terms=36), [new(3, 3, width, width, terms=9 * width) for _ in range(2)]
    norms, from_time = [affine(new, width) for _ in range(6)], new(1280, width, terms=1280)
    into, out_of = (new(1, 1, width, width, terms=width) for _ in range(2))
    own, cross = ([new(n, width, terms=n) for n in (width, read, read, width)] for read in (width, 768))
    up, down = new(width, 8 * width, terms=width), new(4 * width, width, terms=4 * width)

    def block(latent, time, text):
        x = conv(latent, first)
        h = conv(jax.nn.silu(group_norm(x, 32, *norms[0])), kernels[0]) + (jax.nn.silu(time) @ from_time)[:, None, None]
        x += conv(jax.nn.silu(group_norm(h, 32, *norms[1])), kernels[1])
        h = conv(group_norm(x, 32, *norms[2]), into).reshape(x.shape[0], -1, width)
        normal = layer_norm(h, *norms[3])
        h += attention(normal, normal, own, heads=8)
        h += attention(layer_norm(h, *norms[4]), text, cross, heads=8)
        value, gate = jnp.split(layer_norm(h, *norms[5]) @ up, 2, -1)
        h += (value * jax.nn.gelu(gate, approximate=False)) @ down
        return x + conv(h.reshape(x.shape), out_of)

    return block, [(1, side, side, 4), (1, 1280), (1, 77, 768)]


def patch_embedding(width=1024, patch=14, side=224):
    """That of ViT-L/14, with its class token, its positions and its first norm."""
    new = weights()
    kernel, bias, norm = new(patch, patch, 3, width, terms=3 * patch**2), new(width), affine(new, width)
    token, positions = new(1, 1, width), new(1 + (side // patch) ** 2, width)

    def embed(image):
        patches = (conv(image, kernel, patch, "VALID") + bias).reshape(image.shape[0], -1, width)
        tokens = jnp.concatenate([jnp.broadcast_to(token, (image.shape[0], 1, width)), patches], 1)
        return layer_norm(tokens + positions, *norm)

    return embed, [(1, side, side, 3)]


def wav2vec2_convolutions(channels=512, width=768, samples=160_000):
    """wav2vec2-base up to its transformer, on ten seconds: seven strided convolutions, and that for positions."""
    new = weights()
    windows = [(10, 5), *[(3, 2)] * 4, *[(2, 2)] * 2]
    inputs = itertools.chain([1], itertools.repeat(channels))
    kernels = [new(taps, n, channels, terms=taps * n / 2) for (taps, _), n in zip(windows, inputs)]
    norms, projection = [affine(new, n) for n in (channels, channels, width)], new(channels, width, terms=channels)
    positions = new(128, width // 16, width, terms=8 * width)

    def features(audio):
        x = audio[..., None]
        for kernel, (_, stride) in zip(kernels, windows):
            x = conv(x, kernel, stride, "VALID")
            x = jax.nn.gelu(group_norm(x, channels, *norms[0]) if kernel is kernels[0] else x, approximate=False)
        x = layer_norm(x, *norms[1]) @ projection
        x += jax.nn.gelu(conv(x, positions, padding=[(64, 64)], groups=16)[:, :-1], approximate=False)
        return layer_norm(x, *norms[2])

    return features, [(1, samples)]


MODELS = {
    each.__name__: each for each in (scanned_transformer, diffusion_block, patch_embedding, wav2vec2_convolutions)
}


def converted(function, shapes, pipeline="ane-friendly", chip="m1"):
    """The report on the converted model, and its error."""
    arrays = [np.asarray(weights(seed)(*shape)) for seed, shape in enumerate(shapes, 1)]
    module = irt.to_coreml(function, *arrays, pipeline=pipeline, chip=chip)
    (actual,) = irt.run(module, dict(zip(module.main.input_names, arrays)), "numpy").values()
    expected = jax.jit(function)(*arrays)
    found = irt.inspect(module, chip, settings=irt.Settings(measure=False), advise=False)
    return found, np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--pipeline", default="ane-friendly")
    parser.add_argument("--chip", default="m1")
    args = parser.parse_args()
    print("| Model | Ops | Products and norms | Of those on the CPU | Arithmetic on the CPU | Ops on the CPU | Error |")
    for name in args.names:
        found, error = converted(*MODELS[name](), args.pipeline, args.chip)
        heavy = [op for op in found.sequence if op.type in PRODUCTS_AND_NORMS]
        kinds = itertools.groupby(sorted(op.type for op in found.cpu_ops))
        cells = [name, len(found.sequence), len(heavy), sum(op.device == "cpu" for op in heavy)]
        cells += [f"{found.cpu_arithmetic_share:.2%}", ", ".join(f"{len([*ops])} {type}" for type, ops in kinds)]
        print("|", " | ".join(map(str, [*cells, f"{error:.4f}"])), "|", flush=True)


if __name__ == "__main__":
    main()
