"""Seeded random graphs with their right answers: plain ops, the spellings that fusions look for, and near misses."""

import math
import random
from contextlib import suppress

import numpy as np
from random_graph_nodes import Builder, Unfit, erf

SIZES = (1, 2, 2, 3, 3, 4, 4, 6, 8)
OTHER_SIZES = ((2, 3), (1, 5), (5, 2), (3, 1), (4, 6), (6, 10), (7, 9))
RECIPES = []


def recipe(weight):
    """A way to extend the graph from the float value `x`."""
    return lambda function: RECIPES.extend([function] * weight) or function


class RandomGraph(Builder):
    """`text` is the graph. `samples` has the nodes of its inputs and its outputs, at each size that it is run at."""

    def __init__(self, seed, dialect):
        super().__init__(dialect)
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.choice = self.random.choice
        shape = self.random.choices(SIZES, k=self.choice([1, 2, 3, 3, 4, 4]))
        if self.symbols:  # Mostly a batch and a length, and sometimes any two axes.
            shape = [*self.symbols, *(min(size, 6) for size in shape[:2])]
            shape = shape if self.chance(0.7) else self.random.sample(shape, len(shape))
        self.pool = [self.fresh(shape, self.choice(["float32"] * 3 + ["float16"]))]
        # Two recipes go by the seed, and their results are returned, so that a few seeds in a row take in every one.
        distinct, returned = list(dict.fromkeys(RECIPES)), []
        due = [distinct[(2 * seed + offset) % len(distinct)] for offset in range(2)]
        recipes = due + self.random.choices(RECIPES, k=self.random.randint(2, 8))
        for extend in self.random.sample(recipes, len(recipes)):
            with suppress(Unfit):
                out = extend(self, self.pool[-1] if self.chance(0.75) else self.choice(self.pool))
                if np.abs(out.wide).max() < 60 and out.rank <= 5:
                    self.pool.append(out)
                    returned += [out] if extend in due and out not in self.inputs else []
        inner = [node for node in self.nodes if 0 < node.rank <= 5 and node.dtype != "bool" and node not in self.inputs]
        last = self.apply("tanh", self.pool[0]) if self.pool[-1] in self.inputs else self.pool[-1]
        outputs = [
            *dict.fromkeys([last, *returned]),
            *self.random.sample(inner, min(len(inner), self.choice([0, 0, 1, 2]))),
        ]
        outputs = list(dict.fromkeys(outputs)) if dialect == "mil" else outputs
        self.text = self.writer.text(self.inputs, outputs)
        self.samples = [(self.inputs, outputs)]
        self.has_fp16 = any(node.dtype == "float16" for node in self.nodes)
        for sizes in self.random.sample(OTHER_SIZES, len(OTHER_SIZES)) if self.symbols else ():
            with suppress(Unfit):
                again = self.computed_again(*sizes)
                self.samples.append(([again[x] for x in self.inputs], [again[x] for x in outputs]))
                break

    def chance(self, probability):
        return self.random.random() < probability

    def or_miss(self, right, *wrong):
        """Mostly `right`, and sometimes what makes a spelling mean something else."""
        return self.choice(wrong) if self.chance(0.12) else right

    def axis(self, x):
        return self.choice([x.rank - 1, self.random.randrange(x.rank)])

    def axes(self, x):
        return sorted({self.axis(x) for _ in range(self.choice([1, 1, 2]))})

    def fresh(self, shape, dtype):
        """A new input, on a grid that fp16 holds exactly."""
        return self.input((np.round(self.numbers.standard_normal(shape) * 16) / 16).astype(dtype))

    def weight(self, shape, dtype, scale=1.0):
        return self.constant(self.numbers.standard_normal(shape) * scale, dtype)

    def partner(self, x):
        """Something that broadcasts to `x`: an earlier value, an input, a constant or a number."""
        shape = [size if self.chance(0.6) else 1 for size in x.shape][self.random.randrange(x.rank) :]
        alike = [node for node in self.pool if (node.shape, node.dtype) == (x.shape, x.dtype)] or [x]
        kind = self.random.randrange(4)
        if kind == 3:
            shape = [1 if self.is_symbolic(size) else size for size in shape]
        if kind == 0:
            return self.choice([0.0, 1.0, -1.0, 2.0, 0.5, 0.1, 1e-5])
        return (
            self.choice(alike)
            if kind == 1
            else self.fresh(shape, x.dtype)
            if kind == 2
            else self.weight(shape, x.dtype)
        )

    def commuted(self, name, a, b):
        return self.apply(name, *self.random.sample([a, b], 2))

    def times(self, a, b):
        return self.commuted("multiply", a, b)

    def plus(self, a, b):
        return self.commuted("add", a, b)

    def over(self, a, b):
        return self.apply("divide", a, b) if self.chance(0.7) else self.times(a, self.apply("divide", 1.0, b))

    def square(self, x):
        return self.apply("multiply", x, x) if self.chance(0.6) else self.apply("power", x, 2.0)

    def is_native(self, name):
        return name in self.writer.native and self.chance(0.4)

    def mean(self, x, axes):
        if self.is_native("reduce_mean"):
            return self.native(
                "reduce_mean", lambda a: a.mean(tuple(axes), keepdims=True), x, axes=axes, keep_dims=True
            )
        count = math.prod(x.shape[axis] for axis in axes)
        total = self.reduce(x, "add", axes)
        if self.is_symbolic(count):
            return self.apply("divide", total, self.or_miss(self.size(count, x.dtype), float(count)))
        count = float(self.or_miss(count, count + 1))
        return self.apply("divide", total, count) if self.chance(0.6) else self.times(total, 1 / count)


@recipe(5)
def reshape(g, x):
    shape, rest = [], x.wide.size
    if g.chance(0.5):  # Split or merge some axes, and keep the others.
        axis = g.random.randrange(x.rank)
        before, rest, after = x.shape[:axis], math.prod(x.shape[axis : axis + 2]), x.shape[axis + 2 :]
    else:
        before = after = ()
    for _ in range(g.choice([0, 1, 1, 2])):
        shape.append(g.choice([size for size in range(1, 9) if rest % size == 0]))
        rest //= shape[-1]
    return g.reshape(x, (*before, *shape, rest, *after))


@recipe(5)
def transpose(g, x):
    return g.transpose(x, g.random.sample(range(x.rank), x.rank))


@recipe(3)
def sandwich(g, x):
    """Some ops in another layout, and the way back."""
    perm = g.random.sample(range(x.rank), x.rank)
    moved = g.transpose(x, perm) if g.chance(0.7) else reshape(g, x)
    inner = g.choice([unary, binary, binary, softmax, norm, gelu, activation])(g, moved)
    if inner.shape == tuple(x.shape[axis] for axis in perm):
        return g.transpose(inner, g.or_miss(np.argsort(perm), perm))
    return g.reshape(inner, x.shape)


@recipe(2)
def broadcast(g, x):
    axis = g.random.randrange(x.rank + 1)
    before, after = x.shape[:axis], x.shape[axis:]
    return g.broadcast(g.reshape(x, (*before, 1, *after)), (*before, g.choice([2, 3]), *after))


@recipe(2)
def cut_or_join(g, x):
    axis = g.axis(x)
    start = g.random.randrange(size := x.shape[axis])
    piece = g.slice(x, axis, start, g.random.randint(start + 1, size), g.choice([1, 1, 2]))
    if g.chance(0.2):
        return g.pad(piece, *([g.choice([0, 0, 1]) for _ in x.shape] for _ in "lh"), g.choice([0.0, 1.5]))
    return piece if g.chance(0.5) else g.concat(piece, g.slice(x, axis, start, size) if g.chance(0.5) else x, axis)


@recipe(3)
def cast(g, x):
    if x.exact and g.chance(0.5):
        whole = g.cast(x, "int32")
        if g.chance(0.5):
            whole = g.commuted(g.choice(["add", "multiply", "maximum", "minimum"]), whole, g.random.randint(-2, 2))
        return g.cast(whole, x.dtype)
    narrow = g.cast(x, "float16" if x.dtype == "float32" else "float32")
    return (
        narrow
        if g.chance(0.3)
        else g.cast(g.choice([unary, transpose, softmax, norm, lambda g, x: x])(g, narrow), x.dtype)
    )


@recipe(2)
def unary(g, x):
    name = g.choice(["exp", "tanh", "abs", "negative", "sigmoid", "erf", "sqrt", "rsqrt", "log", *["floor"] * x.exact])
    return g.apply(name, g.plus(g.apply("abs", x), 0.5) if name in ("sqrt", "rsqrt", "log") else x)


@recipe(5)
def binary(g, x):
    name, other = (
        g.choice(["add", "add", "subtract", "multiply", "multiply", "maximum", "minimum", "divide"]),
        g.partner(x),
    )
    if name == "divide":
        return (
            g.apply(name, x, g.choice([2.0, 3.0, 1.0]))
            if g.chance(0.5)
            else g.apply(name, other, g.plus(g.square(x), 1.0))
        )
    return g.commuted(name, x, other)


@recipe(2)
def select(g, x):
    test = g.apply(g.choice(["less", "greater"]), x if x.exact else g.fresh(x.shape, x.dtype), g.choice([0.0, 0.5]))
    return (
        g.times(x, g.cast(test, x.dtype))
        if g.chance(0.3)
        else g.apply("where", test, *g.random.sample([x, g.partner(x)], 2))
    )


@recipe(3)
def reduce(g, x):
    out = g.reduce(x, g.choice(["add", "maximum", "minimum"]), g.axes(x), keep := g.chance(0.6))
    return g.apply("subtract", x, out) if keep and g.chance(0.5) else out


@recipe(3)
def gather(g, x):
    table = x if g.chance(0.6) else g.weight((g.choice([5, 40]), 4), x.dtype)
    axis = g.random.randrange(table.rank)
    size, shape, spelling = table.shape[axis], g.choice([(1,), (3,), (2, 2)]), g.choice(["plain", "wrapped", "clamped"])
    low, high = {"plain": (0, size), "wrapped": (-size, size), "clamped": (-3, size + 3)}[spelling]
    values = g.numbers.integers(low, high, shape, np.int32)
    indices = g.input(values) if g.chance(0.7) else g.constant(values, "int32")
    if spelling == "wrapped":
        indices = g.apply("where", g.apply("less", indices, 0), g.plus(indices, size), indices)
    elif spelling == "clamped" and (g.dialect != "stablehlo" or g.chance(0.5)):
        indices = g.apply("minimum", g.apply("maximum", indices, 0), size - 1)
    return g.gather(table, indices, axis)


@recipe(2)
def softmax(g, x, axis=None):
    axis = g.axis(x) if axis is None else axis
    if g.is_native("softmax"):
        return g.native("softmax", lambda a: np.exp(a - np.logaddexp.reduce(a, axis, keepdims=True)), x, axis=axis)
    peak = g.reduce(x, "maximum", [axis if x.wide.min() < -8 else g.or_miss(axis, g.axis(x))])
    shifted = g.apply("subtract", x, peak) if g.chance(0.8) or np.abs(x.wide).max() > 5 else x
    terms = g.apply("exp", shifted)
    total = g.reduce(terms, "add", [g.or_miss(axis, g.axis(x))])
    if total.wide.min() < 1e-2:
        raise Unfit
    return g.over(terms, total) if g.chance(0.8) else g.apply("subtract", shifted, g.apply("log", total))


@recipe(3)
def norm(g, x):
    axes, epsilon = g.axes(x), g.choice([1e-5, 1e-3, 1e-2])
    if x.wide.var(tuple(axes)).min() < 1e-2 * max(np.abs(x.wide).max(), 1):  # Rounding would be all that is left.
        epsilon = 0.25
    if g.is_native("layer_norm"):
        held, along = np.array(epsilon, x.dtype), {"axis": tuple(axes), "keepdims": True}
        out = g.native(
            "layer_norm", lambda a: (a - a.mean(**along)) / np.sqrt(a.var(**along) + held), x, axes=axes, epsilon=held
        )
    else:
        mean = g.mean(x, axes) if g.chance(0.65) else None
        centred = g.apply("subtract", x, mean) if mean else x
        if mean and g.chance(0.3):
            variance = g.apply("maximum", g.apply("subtract", g.mean(g.square(x), axes), g.square(mean)), 0.0)
        else:
            variance = g.mean(g.square(g.or_miss(centred, x)), g.or_miss(axes, g.axes(x)))
        variance = g.plus(variance, epsilon)
        out = (
            g.times(centred, g.apply("rsqrt", variance))
            if g.chance(0.5)
            else g.over(centred, g.apply("sqrt", variance))
        )
    return affine(g, out, axes)


def affine(g, x, axes):
    for combine in (g.times, g.plus):
        along = g.or_miss(axes, g.axes(x), [])
        if g.chance(0.7):
            x = combine(
                x,
                g.weight(
                    [size if i in along else 1 for i, size in enumerate(x.shape)][min(along, default=0) :], x.dtype
                ),
            )
    return x


@recipe(2)
def gelu(g, x):
    if g.is_native("gelu"):
        return g.native("gelu", lambda a: a * (1 + erf(a / math.sqrt(2))) / 2, x, mode="EXACT")
    if g.chance(0.5):
        odd = g.apply(
            "erf", g.times(x, g.or_miss(math.sqrt(0.5), 0.72)) if g.chance(0.5) else g.apply("divide", x, math.sqrt(2))
        )
    else:
        cube = g.apply("power", x, 3.0) if g.chance(0.5) else g.times(g.square(x), x)
        odd = g.apply("tanh", g.times(g.plus(x, g.times(cube, g.or_miss(0.044715, 0.06))), math.sqrt(2 / math.pi)))
    factors = [x, g.or_miss(0.5, 0.6), g.plus(odd, g.or_miss(1.0, 2.0))]
    g.random.shuffle(factors)
    return g.times(g.times(*factors[:2]), factors[2])


@recipe(2)
def activation(g, x):
    if g.is_native("relu"):
        return g.native("relu", lambda a: np.maximum(a, 0), x)
    kind = g.choice(["relu", "clip", "silu", "hard", "leaky"])
    if kind == "silu":
        return g.times(x, g.apply("sigmoid", g.or_miss(x, g.times(x, 1.702))))
    if kind == "leaky":
        return g.commuted("maximum", x, g.times(x, g.or_miss(0.1, 2.0)))
    positive = g.commuted("maximum", g.plus(x, 3.0) if kind == "hard" else x, g.or_miss(0.0, 7.0))
    clipped = positive if kind == "relu" else g.commuted("minimum", positive, 6.0)
    return g.apply("divide", g.times(x, clipped), 6.0) if kind == "hard" else clipped


@recipe(3)
def linear(g, x):
    x = x if x.rank > 1 else g.reshape(x, (1, *x.shape))
    depth, width = x.shape[-1], g.choice(SIZES)
    if g.is_native("linear"):
        weight, bias = g.weight((width, depth), x.dtype, depth**-0.5), g.weight((width,), x.dtype)
        out = g.native("linear", lambda a, w, b: a @ w.T + b, x, weight=weight, bias=bias)
    elif g.chance(0.5):
        out = g.matmul(x, g.transpose(g.weight((width, depth), x.dtype, depth**-0.5), [1, 0]))
    else:
        out = g.matmul(
            x, g.weight((depth, width), x.dtype, depth**-0.5) if g.chance(0.7) else g.fresh((depth, width), x.dtype)
        )
    return affine(g, out, [out.rank - 1]) if g.chance(0.7) else binary(g, out)


@recipe(2)
def conv(g, x):
    if x.rank != 4:
        x = g.fresh((g.choice([1, 2]), g.choice([2, 4]), g.choice([4, 6]), 6), x.dtype)
    elif g.chance(0.4):
        x = g.transpose(x, [0, 3, 1, 2])
    if g.chance(0.5):
        x = g.pad(x, [0, 0, 1, 1], [0, 0, g.choice([0, 1]), 1], g.or_miss(0.0, 1.0))
    groups = x.shape[1] if g.dialect != "linalg" and g.chance(0.3) else 1
    window = [min(size, g.choice([1, 3, 3])) for size in x.shape[2:]]
    shape = (groups * g.choice([1, 2, 3]), x.shape[1] // groups, *window)
    out = g.conv(x, g.weight(shape, x.dtype, math.prod(shape[1:]) ** -0.5), g.choice([1, 1, 2]), groups)
    out = affine(g, out, [1]) if g.chance(0.7) else binary(g, out)
    if g.chance(0.5) and min(out.shape[2:]) > 1:
        out = g.pooled(out, g.choice(["add", "maximum"])) if g.chance(0.7) else g.mean(out, [2, 3])
    return g.transpose(out, [0, 2, 3, 1]) if g.chance(0.3) else out


@recipe(2)
def attention(g, x):
    query = x if x.rank in (3, 4) else g.fresh((1, g.choice([2, 4]), 3, 4), x.dtype)
    *batch, rows, depth = query.shape
    length = g.choice([rows, 5])

    def memory():
        if batch[-1] % 2 or g.chance(0.6):
            return g.fresh((*batch, length, depth), x.dtype)
        grouped = g.fresh((*batch[:-1], batch[-1] // 2, 1, length, depth), x.dtype)
        return g.reshape(g.broadcast(grouped, (*grouped.shape[:-3], 2, length, depth)), (*batch, length, depth))

    key = g.transpose(memory(), [*range(len(batch)), len(batch) + 1, len(batch)])
    scale = depth**-0.5
    scores = g.times(g.matmul(query, key), scale) if g.chance(0.6) else g.matmul(g.times(query, scale), key)
    if g.chance(0.3):
        scores = g.plus(scores, g.constant(np.triu(np.full((rows, length), -1e4), 1), x.dtype))
    elif g.chance(0.3):
        scores = g.plus(scores, g.fresh((rows, length), x.dtype))
    elif g.chance(0.4):  # Some rows may be hidden whole.
        scores = g.apply("where", g.apply("greater", g.fresh((rows, length), x.dtype), 0.0), scores, -1e4)
    return g.matmul(softmax(g, scores, scores.rank - g.or_miss(1, 2)), memory())


@recipe(1)
def image_stem(g, x):
    """Convolutions and their pools, on an image of a few channels."""
    x = g.fresh((x.shape[0], 3, 6, 10), x.dtype)
    x = g.pooled(g.conv(x, g.weight((2, 3, 3, 3), x.dtype, 0.2), 1, 1), "maximum")
    if g.dialect != "linalg":
        x = g.conv(g.pad(x, [0, 0, 1, 0], [0, 0, 0, 0]), g.weight((2, 1, 2, 1), x.dtype), 1, 2)
    x = g.pooled(g.conv(x, g.weight((2, 2, 1, 1), x.dtype), 1, 1), "add")
    return g.mean(x, [2, 3])


@recipe(1)
def last_position(g, x):
    out = g.choice([unary, binary, linear, softmax, norm, activation])(g, x)
    axis = int(np.argmax([0 if g.is_symbolic(size) else size for size in out.shape]))
    return g.slice(out, axis, out.shape[axis] - 1, out.shape[axis])


@recipe(1)
def total_norm(g, x):
    terms = [g.square(g.fresh((2, 3), x.dtype)) for _ in range(3)]
    first, second, third = (g.reduce(term, g.or_miss("add", "maximum"), [0, 1]) for term in terms)
    return g.apply("divide", x, g.plus(g.apply("sqrt", g.plus(g.plus(first, second), third)), 1.0))


@recipe(1)
def repeated(g, x):
    """A product with matrices that each serve two of the other operand's."""
    matrices = g.reshape(g.broadcast(g.fresh((2, 1, 4, 3), x.dtype), (2, 2, 4, 3)), (4, 4, 3))
    return g.matmul(g.fresh((4, 2, 4), x.dtype), matrices)


@recipe(1)
def masked(g, x):
    """Two tests, as a select or as the arithmetic that makes an additive mask."""
    both = g.apply("bitwise_and", *(g.apply("greater", g.fresh(x.shape, x.dtype), -0.5) for _ in "ab"))
    if g.chance(0.3):
        return g.apply("where", both, x, 0.0)
    return g.plus(x, g.times(g.apply("subtract", 1.0, g.cast(both, x.dtype)), -8.0))


@recipe(1)
def embedding(g, x):
    """Rows of a large table that bf16 holds, which is scaled first. The first rows are read too."""
    table = g.constant(np.round(g.numbers.standard_normal((40, 32)) * 8) / 8, "float32")
    table = g.times(table, 0.5) if g.chance(0.5) else table
    ids = g.input(g.numbers.integers(-3, 44, (x.shape[0], 3), np.int32))
    ids = g.apply("minimum", g.apply("maximum", g.apply("maximum", ids, 0), g.or_miss(-1, 2)), 39)
    return g.plus(g.gather(table, ids, 0), g.gather(table, g.constant(g.or_miss([0, 1, 2], [0, 2, 1]), "int32"), 0))


@recipe(1)
def one_hot(g, x):
    ids = g.input(g.numbers.integers(-1, 6, (x.shape[0], 1), np.int32))
    hot = g.apply("equal", ids, g.constant(np.arange(5) + g.or_miss(0, 1), "int32"))
    return g.matmul(g.cast(hot, x.dtype), g.weight((5, 4), x.dtype))


@recipe(1)
def strided_length(g, x):
    """Integers that pass through floats, as PyTorch computes the length after a convolution."""
    lengths = g.cast(g.input(g.numbers.integers(0, 40, x.shape[-1:], np.int32)), x.dtype)
    halved = g.apply("floor", g.plus(g.times(lengths, g.or_miss(0.5, 1.5)), 1.0))
    return g.plus(x, g.cast(g.cast(halved, "int32"), x.dtype))


@recipe(1)
def shuffle(g, x):
    """Tiles of an image, which pass through rank 6."""
    image = g.fresh((x.shape[0], 2, 4, 6), x.dtype)
    moved = g.transpose(g.reshape(image, (x.shape[0], 2, 2, 2, 3, 2)), g.random.sample(range(6), 6))
    return g.reshape(moved, (x.shape[0], 8, 6))


@recipe(1)
def gated(g, x):
    """One projection, whose halves are the values and their gates."""
    x = g.fresh((x.shape[0], 3, 4), x.dtype)
    both = g.matmul(x, g.transpose(g.weight((6, 4), x.dtype, 0.5), [1, 0]))
    return g.times(g.slice(both, 2, 0, 3), g.apply("sigmoid", g.slice(both, 2, 3, 6)))
