"""OpenELM-270M's graph, with no weights, op for op as coremltools converts it from PyTorch.

    python examples/openelm.py openelm.mil
    irt-inspect openelm.mil

The sizes follow from the `configuration_openelm.py` that Apple publishes with the model.
"""

import argparse
import itertools

import numpy as np

from irt.dialects.mil import form
from irt.dialects.mil.schema import DTYPE_NAMES
from irt.ir import F16, F32, I16, I32, ArrayWeight, Block, Function, Module, Op, TensorType, UnknownWeight, Value

LAYERS, VOCABULARY, WIDTH, HEAD, QUERIES_PER_KEY = 16, 32000, 1280, 64, 4
ATTENTION_SCALE, FEED_FORWARD_SCALE = (0.5, 1.0), (0.5, 4.0)
"""Multiples of `WIDTH` in the first and the last layer."""
ROTARY_BASE, EPSILON = 10000, 1e-6

_serials = itertools.count()


def layer_widths(scale):
    """Each layer's width: a multiple of 256, never rounded down by more than a tenth."""
    exact = WIDTH * np.linspace(*scale, LAYERS).round(2)
    rounded = (exact + 128) // 256 * 256
    return np.where(rounded < 0.9 * exact, rounded + 256, rounded).astype(int).tolist()


def mil(type, shapes, result_dtype=F16, /, **arguments):
    """A MIL op whose result has the shape `shapes`, or a list of results for a list of shapes."""
    several = isinstance(shapes, list)
    types = [TensorType(shape, result_dtype) for shape in (shapes if several else [shapes])]
    op = form.create(type, {name: as_argument(item) for name, item in arguments.items()}, types)
    for result in op.results:
        result.name = f"{type}_{next(_serials)}"
    return op.results if several else op.result


def as_argument(item):
    if isinstance(item, Value) or (isinstance(item, list) and isinstance(item[0], Value)):
        return item
    array = np.asarray(item)
    return ArrayWeight(array, {"f": F16, "i": I32}.get(array.dtype.kind))


def constant(name, weight):
    value = Op("mil.const", types=[weight.type], attrs={"val": weight}).result
    value.name = name
    return value


def parameter(name, *shape):
    return constant(name, UnknownWeight(TensorType(shape, F16), name, "this example has no weights"))


def add(x, y):
    return mil("add", x.shape, x=x, y=y)


def mul(x, y):
    return mil("mul", x.shape, x=x, y=y)


def cast(x, dtype):
    return mil("cast", x.shape, dtype, x=x, dtype=DTYPE_NAMES[dtype])


def reshape(x, *shape):
    return mil("reshape", shape, x=x, shape=shape)


def transpose(x, *perm):
    return mil("transpose", tuple(x.shape[axis] for axis in perm), x=x, perm=perm)


def split(x, axis, *sizes):
    shapes = [(*x.shape[:axis], size, *x.shape[axis + 1 :]) for size in sizes]
    return mil("split", shapes, x=x, axis=axis, split_sizes=sizes)


def linear(x, weight):
    return mil("linear", (*x.shape[:-1], weight.shape[0]), x=x, weight=weight, bias=np.zeros(weight.shape[0]))


def rms_norm(x, name):
    mean = mil("reduce_mean", (*x.shape[:-1], 1), x=mil("pow", x.shape, x=x, y=2.0), axes=[-1], keep_dims=True)
    scale = mil("rsqrt", mean.shape, x=add(mean, EPSILON), epsilon=1e-12)
    return mul(mul(x, scale), parameter(name, x.shape[-1]))


def rotate(x, cos, sin):
    straight = mul(x, cos)
    first, second = split(x, 3, HEAD // 2, HEAD // 2)
    turned = mil("concat", x.shape, values=[mul(second, -1.0), first], axis=-1, interleave=False)
    return add(straight, mul(turned, sin))


def repeat_heads(x):
    """`torch.repeat_interleave`, which coremltools spells with five ops."""
    _, heads, *rest = x.shape
    total = QUERIES_PER_KEY * heads
    tiled = mil("tile", (total, 1, *rest), x=reshape(x, heads, 1, *rest), reps=[QUERIES_PER_KEY, 1, 1, 1])
    return reshape(transpose(reshape(tiled, QUERIES_PER_KEY, heads, 1, *rest), 1, 0, 2, 3, 4), 1, total, *rest)


def attention(x, name, width, cos, sin, mask):
    length, heads = x.shape[1], width // HEAD
    counts = heads, heads // QUERIES_PER_KEY, heads // QUERIES_PER_KEY
    projected = linear(x, parameter(f"{name}_qkv", sum(counts) * HEAD, WIDTH))
    query, key, value = split(transpose(reshape(projected, 1, length, sum(counts), HEAD), 0, 2, 1, 3), 1, *counts)
    query, key = rms_norm(query, f"{name}_query_norm"), rms_norm(key, f"{name}_key_norm")
    query, key = rotate(query, cos, sin), rotate(key, cos, sin)
    key, value = repeat_heads(key), repeat_heads(value)
    scores = mil("matmul", (1, heads, length, length), x=mul(query, HEAD**-0.5), y=key, transpose_y=True)
    mixed = mil("matmul", query.shape, x=mil("softmax", scores.shape, x=add(scores, mask), axis=-1), y=value)
    return linear(reshape(transpose(mixed, 0, 2, 1, 3), 1, length, width), parameter(f"{name}_out", WIDTH, width))


def feed_forward(x, name, width):
    gate, up = split(linear(x, parameter(f"{name}_up", 2 * width, WIDTH)), 2, width, width)
    return linear(mul(mil("silu", gate.shape, x=gate), up), parameter(f"{name}_down", WIDTH, width))


def logits(input_ids, layers):
    length = input_ids.shape[1]
    angles = np.tile(np.outer(np.arange(length), ROTARY_BASE ** -(np.arange(0, HEAD, 2) / HEAD)), 2)
    tables = {"cos": np.cos(angles), "sin": np.sin(angles), "mask": np.triu(np.full((length, length), -np.inf), 1)}
    cos, sin, mask = (constant(name, ArrayWeight(table[None, None], F16)) for name, table in tables.items())
    embeddings = parameter("token_embeddings", VOCABULARY, WIDTH)
    x = mil("gather", (1, length, WIDTH), x=embeddings, indices=cast(input_ids, I16), axis=0)
    for i, inner, hidden in zip(range(layers), layer_widths(ATTENTION_SCALE), layer_widths(FEED_FORWARD_SCALE)):
        x = add(x, attention(rms_norm(x, f"layer{i}_attention_norm"), f"layer{i}", inner, cos, sin, mask))
        x = add(x, feed_forward(rms_norm(x, f"layer{i}_feed_forward_norm"), f"layer{i}", hidden))
    return cast(linear(rms_norm(x, "final_norm"), embeddings), F32)


def openelm(length=128, layers=LAYERS):
    """The model for `length` tokens. Fewer `layers` give its first ones, which is quicker to try things on."""
    body = Block.trace([TensorType((1, length), I32)], lambda input_ids: [logits(input_ids, layers)], "func.return")
    module = Module("mil")
    main = module.add(Function.create("main", body))
    main.op.attrs[form.OPSET] = 17
    main.name_inputs(["input_ids"])
    main.name_outputs(["logits"])
    return module


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", help="a .mil or .mlir file")
    parser.add_argument("--length", type=int, default=128, help="the number of tokens (default: 128)")
    parser.add_argument("--layers", type=int, default=LAYERS, help="stop after this many layers")
    args = parser.parse_args()
    openelm(args.length, args.layers).save(args.output)
