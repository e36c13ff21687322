"""Matrix products and convolutions."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from irt.errors import Decline
from irt.ir import DYNAMIC, Array, Op, Shape, TensorType, Value
from irt.ops.definition import check, fused, primitive, rebuild
from irt.ops.dynamic import dynamic_reshape, size_of
from irt.ops.reduction import Padding, window_count, window_taps
from irt.ops.shape import (
    along,
    broadcast_shapes,
    expand_dims,
    inverse,
    pad_array,
    padded_to,
    permuted,
    product,
    squeeze,
    transpose,
)


def _matmul(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
    return np.tensordot(a, b, 1) if b.ndim == 2 else a @ b  # One call of BLAS, and not one for each batch.


def _absorb_swap(x: Value, transposed: bool) -> tuple[Value, bool]:
    inner = x.producer("transpose")
    if inner and inner.attrs["perm"] == (*range(x.rank - 2), x.rank - 1, x.rank - 2):
        return inner.operands[0], not transposed
    return x, transposed


@primitive(_matmul)
def matmul(a: Value, b: Value, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """The matrix product over the last two axes; those before them broadcast."""
    check(a.dtype is b.dtype and a.rank and b.rank, "a matmul takes two tensors of one element type")
    if b.rank == 1:
        return squeeze(matmul(a, expand_dims(b, 1), transpose_a), -1)
    if a.rank == 1:
        return squeeze(matmul(expand_dims(a, 0), b, False, transpose_b), -2)
    (a, transpose_a), (b, transpose_b) = _absorb_swap(a, transpose_a), _absorb_swap(b, transpose_b)
    rows, depth = a.shape[:-3:-1] if transpose_a else a.shape[-2:]
    other_depth, columns = b.shape[:-3:-1] if transpose_b else b.shape[-2:]
    check(depth == other_depth or DYNAMIC in (depth, other_depth), f"cannot multiply {a.shape} by {b.shape}")
    type = TensorType((*broadcast_shapes(a.shape[:-2], b.shape[:-2]), rows, columns), a.dtype)
    return matmul.create([a, b], type, transpose_a=transpose_a, transpose_b=transpose_b)


class Equation(NamedTuple):
    """The letters of an einsum's axes. Each letter stands once in two of the three terms, or in all."""

    a: str
    b: str
    result: str

    @staticmethod
    def parse(text: str) -> Equation:
        return Equation(*text.replace("->", ",").split(","))

    def __str__(self) -> str:
        return f"{self.a},{self.b}->{self.result}"

    @property
    def batch(self) -> str:
        return "".join(letter for letter in self.result if letter in self.a and letter in self.b)

    @property
    def rows(self) -> str:
        return "".join(letter for letter in self.result if letter not in self.b)

    @property
    def columns(self) -> str:
        return "".join(letter for letter in self.result if letter not in self.a)

    @property
    def contracted(self) -> str:
        return "".join(letter for letter in self.a if letter not in self.result)


def aligned(x: Value, letters: str, order: str) -> Value:
    """`x`, whose axes are `letters`, with its axes in `order`. Those that it lacks have size 1."""
    x = transpose(x, [letters.index(letter) for letter in order if letter in letters])
    return expand_dims(x, [axis for axis, letter in enumerate(order) if letter not in letters])


@primitive(lambda a, b, equation: np.einsum(equation, a, b, optimize=True))
def einsum(a: Value, b: Value, equation: str) -> Value:
    """A product of two tensors over any axes, as in `"bqhd,bkhd->bhqk"`. One that is a `matmul` is built as that."""
    letters = dict(zip(dict.fromkeys(filter(str.isalpha, equation)), string.ascii_letters))
    terms = Equation.parse(equation.translate(str.maketrans(letters)))
    sizes = dict(zip(terms.a, a.shape))
    for letter, size in zip(terms.b, b.shape):
        check(len({size, sizes.get(letter, size)} - {DYNAMIC}) <= 1, f"{equation} does not fit {a.shape} and {b.shape}")
        sizes[letter] = max(size, sizes.get(letter, size))
    well_formed = all(sum(letter in term for term in terms) > 1 for letter in letters.values())
    ranks = (len({*terms.a}), len({*terms.b})) == (len(terms.a), len(terms.b)) == (a.rank, b.rank)
    check(well_formed and ranks and a.dtype is b.dtype, f"{equation} does not fit {a.type} and {b.type}")
    batch, rows, columns, depth = terms.batch, terms.rows, terms.columns, terms.contracted
    if not depth and a.dtype.is_float and DYNAMIC not in sizes.values():
        return aligned(a, terms.a, terms.result) * aligned(b, terms.b, terms.result)
    if (
        len(depth) == len(columns) == 1
        and (len(rows) == 1 or (rows and not batch))
        and terms.a in (batch + rows + depth, batch + rows[:-1] + depth + rows[-1])
        and terms.b in (batch + depth + columns, batch + columns + depth)
        and terms.result == batch + rows + columns
    ):
        return matmul(a, b, terms.a[-1] != depth, terms.b[-1] == depth)
    type = TensorType(tuple([sizes[letter] for letter in terms.result]), a.dtype)
    return einsum.create([a, b], type, equation=str(terms))


@einsum.decomposes
def _einsum_as_matmul(a: Value, b: Value, equation: str) -> Value:
    terms = Equation.parse(equation)
    batch, rows, columns, depth = terms.batch, terms.rows, terms.columns, terms.contracted
    sizes = {letter: size_of(x, axis) for x, term in ((b, terms.b), (a, terms.a)) for axis, letter in enumerate(term)}

    def grouped(x: Value, term: str, groups: Sequence[str]) -> Value:
        x = transpose(x, [term.index(letter) for letter in "".join(groups)])
        return dynamic_reshape(x, *(math.prod([sizes[letter] for letter in group]) for group in groups))

    # A plain matrix on the right leaves the left operand's leading axes as they are.
    left = [*batch, rows] if batch or not rows else [*rows]
    flip_a = bool(rows and depth) and terms.a == batch + depth + rows and len(left) == len(batch) + 1
    flip_b = terms.b[-1:] in depth
    a = grouped(a, terms.a, [*batch, depth, rows] if flip_a else [*left, depth])
    b = grouped(b, terms.b, [*batch, columns, depth] if flip_b else [*batch, depth, columns])
    order = batch + rows + columns
    result = dynamic_reshape(matmul(a, b, flip_a, flip_b), *(sizes[letter] for letter in order))
    return transpose(result, [order.index(letter) for letter in terms.result])


def as_einsum(op: Op) -> tuple[Value, Value, Equation]:
    """The operands and equation of a `matmul` or `einsum`, for code that serves both."""
    a, b = op.operands
    if op.name == "einsum":
        return a, b, Equation.parse(op.attrs["equation"])
    rank = op.result.rank
    batch, (row, column, depth) = string.ascii_letters[: rank - 2], "XYZ"
    a_sizes, b_sizes = padded_to(a.shape, rank), padded_to(b.shape, rank)
    # An axis that one operand only broadcasts along belongs to the other alone.
    not_in_a = [i for i in range(rank - a.rank, rank - 2) if a_sizes[i] == 1 != b_sizes[i]]
    not_in_b = [i for i in range(rank - b.rank, rank - 2) if b_sizes[i] == 1 != a_sizes[i]]

    def term(x: Value, absent: list[int], last: str) -> tuple[Value, str]:
        letters = "".join(batch[i] for i in range(rank - x.rank, rank - 2) if i not in absent)
        return squeeze(x, [i - rank for i in absent]), letters + last

    a, left = term(a, not_in_a, depth + row if op.attrs["transpose_a"] else row + depth)
    b, right = term(b, not_in_b, column + depth if op.attrs["transpose_b"] else depth + column)
    return a, b, Equation(left, right, batch + row + column)


@fused()
def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    """`x @ weight.T + bias`, with `weight` of shape (outputs, inputs) and `bias` of shape (outputs,)."""
    check(weight.rank == 2 and (bias is None or bias.shape == weight.shape[:1]), "the weight or bias does not fit")
    result = matmul(x, weight, transpose_b=True)
    return result if bias is None else result + bias


class Layout(NamedTuple):
    """Where a convolution finds its axes: each is the permutation that transposes that tensor to channels first."""

    input: Shape
    kernel: Shape
    output: Shape

    @staticmethod
    def channels_first(rank: int) -> Layout:
        """(batch, channels, *space) and (outputs, inputs, *space)."""
        return Layout(*[tuple(range(rank))] * 3)

    @staticmethod
    def channels_last(rank: int) -> Layout:
        """(batch, *space, channels) and (*space, inputs, outputs)."""
        data = (0, rank - 1, *range(1, rank - 1))
        return Layout(data, (rank - 1, rank - 2, *range(rank - 2)), data)


def _conv(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    *,
    strides: Shape,
    padding: Padding,
    dilation: Shape,
    groups: int,
    input_dilation: Shape,
    layout: Layout,
) -> Array:
    x, kernel = x.transpose(layout.input), kernel.transpose(layout.kernel)
    low, high = zip((0, 0), (0, 0), *padding)
    x = pad_array(x, 0, low, high, (0, 0, *(gap - 1 for gap in input_dilation)))
    outputs, inputs, *window = kernel.shape
    space = list(map(window_count, x.shape[2:], window, strides, [(0, 0)] * len(window), dilation))
    total = np.zeros((len(x), groups, outputs // groups, product(space)), x.dtype)
    for offset, tap in window_taps(x, tuple(window), strides, dilation):
        weights = np.ascontiguousarray(np.moveaxis(kernel, (0, 1), (-2, -1))[offset]).reshape(
            groups, outputs // groups, inputs
        )
        total += weights @ tap.reshape(len(x), groups, inputs, total.shape[-1])
    result = total.reshape(len(x), outputs, *space)
    if bias is not None:
        result += bias.reshape(-1, *[1] * len(space))
    return result.transpose(inverse(layout.output))


@primitive(_conv)
def conv(
    x: Value,
    kernel: Value,
    bias: Value | None = None,
    *,
    strides: Sequence[int] | None = None,
    padding: Padding | None = None,
    dilation: Sequence[int] | None = None,
    groups: int = 1,
    input_dilation: Sequence[int] | None = None,
    layout: Layout | None = None,
) -> Value:
    """Cross-correlation, channels first by default. `input_dilation` spreads `x` out, as a transposed conv does."""
    check((x.rank, x.dtype) == (kernel.rank, kernel.dtype) and x.rank >= 2, "the kernel does not fit the input")
    layout, ones = layout or Layout.channels_first(x.rank), (1,) * (x.rank - 2)
    strides, dilation, input_dilation = tuple(strides or ones), tuple(dilation or ones), tuple(input_dilation or ones)
    padding = tuple([(low, high) for low, high in padding or [(0, 0)] * len(ones)])
    (batch, channels, *space), (outputs, inputs, *window) = (
        permuted(x.shape, layout.input),
        permuted(kernel.shape, layout.kernel),
    )
    check(channels in (inputs * groups, DYNAMIC) and outputs % groups == 0, "the kernel does not fit the channels")
    check(bias is None or bias.type == TensorType((outputs,), x.dtype), "the bias needs one element for each output")
    spread = [size if size <= 0 else (size - 1) * gap + 1 for size, gap in zip(space, input_dilation)]
    shape = (batch, outputs, *map(window_count, spread, window, strides, padding, dilation))
    return conv.create(
        [x, kernel] if bias is None else [x, kernel, bias],
        TensorType(permuted(shape, inverse(layout.output)), x.dtype),
        strides=strides,
        padding=padding,
        dilation=dilation,
        groups=groups,
        input_dilation=input_dilation,
        layout=layout,
    )


def conv_in_layout(op: Op, layout: Layout) -> Value:
    """The result of the `conv` op, computed in another layout with transposes around it."""
    old: Layout = op.attrs["layout"]
    x, kernel, *bias = op.operands
    x = transpose(transpose(x, old.input), inverse(layout.input))
    kernel = transpose(transpose(kernel, old.kernel), inverse(layout.kernel))
    return transpose(transpose(rebuild(op, x, kernel, *bias, layout=layout), layout.output), inverse(old.output))


@conv.decomposes
def _conv_then_bias(x: Value, kernel: Value, bias: Value | None = None, **attrs: Any) -> Value:
    if bias is None:
        raise Decline("a conv without a bias has no decomposition")
    return conv(x, kernel, **attrs) + along(bias, attrs["layout"].output[1], x.rank)
