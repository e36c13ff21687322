"""The ops of a random graph. Each is spelt in a dialect and computed by plain NumPy at once; irt has no part in it."""

import math
from dataclasses import dataclass, field

import numpy as np
from random_graph_text import SYMBOLS, WRITERS, Listing, with_symbols

erf = np.vectorize(math.erf, otypes=[float])
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "tanh", "sqrt", "log", "abs", "floor", "negative", "where")},
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum", "power")},
    "less": np.less,
    "greater": np.greater,
    "equal": np.equal,
    "bitwise_and": np.bitwise_and,
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": erf,
}


class Unfit(Exception):
    """The step would be too large, or its values too extreme to compare."""


@dataclass(eq=False)
class Node:
    name: str
    dtype: str
    wide: np.ndarray
    """The right answer."""
    half: np.ndarray
    """The answer if every step is rounded to fp16, which shows how much rounding matters to this value."""
    exact: bool
    """No precision has had to round it, so that a comparison or a floor has one right answer."""
    recipe: tuple = field(repr=False)
    """The function that computes it, and that function's operands."""

    @property
    def shape(self):
        return self.wide.shape

    @property
    def rank(self):
        return self.wide.ndim

    @property
    def is_float(self):
        return self.dtype.startswith("float")


def convolve(x, kernel, stride, groups):
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[2:], (2, 3))[:, :, ::stride, ::stride]
    pairs = zip(np.split(windows, groups, 1), np.split(kernel, groups))
    return np.concatenate([np.einsum("ncyxij,ocij->noyx", part, weights) for part, weights in pairs], 1)


def tiles(x):
    return np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3))[:, :, ::2, ::2]


class Builder:
    """In the dialect `listing`, the factors of a size that are among SYMBOLS stand for symbolic sizes."""

    def __init__(self, dialect):
        self.dialect, self.writer = dialect, Listing() if dialect == "listing" else WRITERS[dialect]()
        self.nodes, self.inputs = [], []
        self.symbols = {prime: prime for prime in SYMBOLS if dialect == "listing"}
        """The size that each symbol has now."""

    def is_symbolic(self, size):
        return any(size % prime == 0 for prime in self.symbols)

    def require_fixed(self, *sizes):
        if any(map(self.is_symbolic, sizes)):
            raise Unfit

    def actual(self, shape):
        return [math.prod(with_symbols(size, self.symbols)) for size in shape]

    def computed_again(self, *sizes):
        """What stands for each node when the symbols have other `sizes`, which are no larger."""
        twin, again = Builder(self.dialect), {}
        self.symbols = dict(zip(SYMBOLS, sizes))
        for node in self.nodes:
            compute, operands = node.recipe
            again[node] = twin.node(node.dtype, compute, *map(again.get, operands))
            if node.exact and not again[node].exact:
                raise Unfit
        return again

    def node(self, dtype, compute, *operands):
        with np.errstate(all="ignore"):
            wide, half = (np.asarray(compute(*(getattr(x, twin) for x in operands))) for twin in ("wide", "half"))
            if dtype.startswith("float"):
                wide, half = wide.astype(float), half.astype(np.float16).astype(float)
        if (
            wide.ndim > (5 if self.dialect == "mil" else 6)
            or not 0 < wide.size <= 4096
            or not (np.abs(wide.astype(float)) < 2e4).all()
            or not np.isfinite(half).all()
        ):
            raise Unfit
        exact = all(x.exact for x in operands) and np.array_equal(wide, half)
        self.nodes.append(Node(f"v{len(self.nodes)}", dtype, wide, half, exact, (compute, operands)))
        return self.nodes[-1]

    def step(self, kind, compute, *operands, dtype=None, **attrs):
        out = self.node(dtype or operands[0].dtype, compute, *operands)
        getattr(self.writer, kind)(out, *operands, **attrs)
        return out

    def input(self, array):
        self.inputs.append(self.node(array.dtype.name, lambda: array[tuple(map(slice, self.actual(array.shape)))]))
        return self.inputs[-1]

    def constant(self, values, dtype):
        array = np.asarray(values, dtype)
        self.require_fixed(*array.shape)
        out = self.node(dtype, lambda: array)
        self.writer.constant(out, array)
        return out

    def size(self, size, dtype):
        """A symbolic size as a scalar."""
        return self.step("size", lambda: self.actual([size])[0], dtype=dtype, size=size)

    def reshape(self, x, shape):
        if not x.rank:
            return self.constant(x.wide.reshape(shape), x.dtype)
        return self.step("reshape", lambda a: a.reshape(self.actual(shape)), x)

    def transpose(self, x, perm):
        return self.step("transpose", lambda a: a.transpose(perm), x, perm=list(map(int, perm)))

    def broadcast(self, x, shape):
        if self.dialect == "mil" and x.rank < len(shape):
            x = self.reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
        if x.shape == tuple(shape):
            return x
        return self.step("broadcast", lambda a: np.broadcast_to(a, self.actual(shape)), x)

    def slice(self, x, axis, start, stop, step=1):
        spans = [(start, stop, step) if i == axis else (0, size, 1) for i, size in enumerate(x.shape)]
        starts, stops, steps = map(list, zip(*spans))
        where = (*[slice(None)] * axis, slice(start, stop, step))
        self.require_fixed(x.shape[axis], len(range(start, stop, step)))
        return self.step("slice", lambda a: a[where], x, starts=starts, stops=stops, steps=steps)

    def concat(self, a, b, axis):
        self.require_fixed(a.shape[axis], b.shape[axis], a.shape[axis] + b.shape[axis])
        return self.step("concat", lambda *pieces: np.concatenate(pieces, axis), a, b, axis=axis)

    def pad(self, x, low, high, value=0.0):
        amounts = list(zip(low, high))
        for size, added in zip(x.shape, map(sum, amounts)):
            self.require_fixed(*([size, size + added] if added else []))
        return self.step("pad", lambda a: np.pad(a, amounts, constant_values=value), x, low=low, high=high, value=value)

    def apply(self, name, *operands):
        """An elementwise op. Numbers become constants, and operands broadcast."""
        dtype = next((x.dtype for x in reversed(operands) if isinstance(x, Node) and x.dtype != "bool"), "bool")
        operands = [x if isinstance(x, Node) else self.constant(x, dtype) for x in operands]
        if self.writer.explicit_broadcasts:
            shape = np.broadcast_shapes(*(x.shape for x in operands))
            operands = [self.broadcast(x, shape) for x in operands]
        dtype = "bool" if name in ("less", "greater", "equal") else dtype
        return self.step("elementwise", FUNCTIONS[name], *operands, dtype=dtype, name=name)

    def cast(self, x, dtype):
        held = float if dtype.startswith("float") else dtype
        return x if x.dtype == dtype else self.step("cast", lambda a: a.astype(held), x, dtype=dtype)

    def reduce(self, x, combine, axes, keep=True):
        axes = sorted(axes)
        keeps = self.dialect == "mil" and (keep or len(axes) == x.rank)
        if len(axes) == x.rank and not keeps:  # Every value but a constant has an axis.
            return self.reshape(
                self.reduce(self.reshape(x, (1, *x.shape)), combine, [axis + 1 for axis in axes], False), (1,) * x.rank
            )
        compute = lambda a: getattr(np, combine).reduce(a, tuple(axes), keepdims=keeps)  # noqa: E731
        out = self.step("reduce", compute, x, combine=combine, axes=axes)
        return self.reshape(out, [1 if i in axes else n for i, n in enumerate(x.shape)]) if keep and not keeps else out

    def gather(self, x, indices, axis):
        self.require_fixed(x.shape[axis])
        return self.step("gather", lambda a, i: np.take(a, i, axis, mode="clip"), x, indices, axis=axis)

    def matmul(self, a, b):
        return self.step("matmul", np.matmul, a, b)

    def conv(self, x, kernel, stride, groups):
        counts = [(size - extent) // stride + 1 for size, extent in zip(x.shape[2:], kernel.shape[2:])]
        self.require_fixed(*x.shape[1:], *counts)
        return self.step("conv", lambda a, k: convolve(a, k, stride, groups), x, kernel, stride=stride, groups=groups)

    def pooled(self, x, combine):
        """Each 2x2 tile of a channels-first image, as its maximum or its mean."""
        self.require_fixed(*x.shape[2:], *(size // 2 for size in x.shape[2:]))
        if combine == "add" and self.dialect == "mil":
            return self.step("pool", lambda a: tiles(a).mean((4, 5)), x, combine=combine)
        out = self.step("pool", lambda a: getattr(np, combine).reduce(tiles(a), (4, 5)), x, combine=combine)
        return self.apply("divide", out, 4.0) if combine == "add" else out

    def native(self, type, compute, x, **arguments):
        """One of MIL's fused ops."""
        operands = [x, *(item for item in arguments.values() if isinstance(item, Node))]
        out = self.node(x.dtype, compute, *operands)
        self.writer.op(out, type, x=x, **arguments)
        return out
