"""Matrix products and convolutions."""

from __future__ import annotations

import math
import operator
import string
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from irt.errors import Decline
from irt.ir import Array, Op, TensorType, Value
from irt.ops.bounds import UNBOUNDED, Range, RangeLookup, corners, sum_of
from irt.ops.conv_kernels import convolve
from irt.ops.definition import PURE, ErrorFlow, Facts, expect, fused, primitive, rebuild, stretched_together
from irt.ops.reduction import Padding
from irt.ops.shape import along, assume_shape, expand_dims, reshape, squeeze, transpose
from irt.ops.signatures import AxisSignature, Factor, signature, signature_of
from irt.shapes import (
    Dim,
    Ints,
    broadcast_shapes,
    common_shape,
    dims,
    inverse_permutation,
    is_swap,
    may_equal,
    padded_to,
    permuted,
    window_count,
    with_size,
)

_CONTRACTION = replace(PURE, contraction=True, keeps_low_bits=True)


def terms_summed(op: Op) -> Dim:
    """How many products each element of the result of a `matmul`, `einsum`, `linear` or `conv` is the sum of."""
    kernel, own = op.operands[1], signature(op)
    sizes = [size for size, factor in zip(kernel.shape, own.operands[1]) if factor not in own.results[0]]
    return math.prod(sizes)


def _product_bounds(op: Op, ranges: RangeLookup) -> Range:
    x, y, *bias = op.operands
    if not ranges[x].is_bounded:  # Then the weight need not be read.
        return UNBOUNDED
    count = terms_summed(op)
    total = sum_of(corners(operator.mul, ranges[x], ranges[y]), count, x.dtype, 0 if op.name == "conv" else count)
    return corners(operator.add, total, ranges[bias[0]]) if bias else total


_PRODUCT = Facts(
    bounds=_product_bounds, error_flow=ErrorFlow.SUMMED, flops=lambda op: 2 * op.result.size * terms_summed(op)
)


def _matmul(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
    return np.tensordot(a, b, 1) if b.ndim == 2 else a @ b  # One call of BLAS, and not one for each batch.


def _absorb_swap(x: Value, transposed: bool) -> tuple[Value, bool]:
    inner = x.producer("transpose")
    if inner and is_swap(inner.attrs["perm"]):
        return inner.operands[0], not transposed
    return x, transposed


def _matmul_axes(op: Op) -> AxisSignature:
    (a, b), batch = op.operands, op.result.rank - 2
    left = [*range(batch + 2 - a.rank, batch), *("km" if op.attrs["transpose_a"] else "mk")]
    right = [*range(batch + 2 - b.rank, batch), *("nk" if op.attrs["transpose_b"] else "kn")]
    return signature_of([left, right], [*range(batch), *"mn"], reduced="k")


@primitive(_matmul, _CONTRACTION, **_PRODUCT | Facts(axes=_matmul_axes))
def matmul(a: Value, b: Value, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """The matrix product over the last two axes; those before them broadcast."""
    expect(a.dtype is b.dtype and a.rank and b.rank, "a matmul takes two tensors of one element type")
    if b.rank == 1:
        return squeeze(matmul(a, expand_dims(b, 1), transpose_a), -1)
    if a.rank == 1:
        return squeeze(matmul(expand_dims(a, 0), b, False, transpose_b), -2)
    (a, transpose_a), (b, transpose_b) = _absorb_swap(a, transpose_a), _absorb_swap(b, transpose_b)
    rows, depth = a.shape[-2:][::-1] if transpose_a else a.shape[-2:]
    other_depth, columns = b.shape[-2:][::-1] if transpose_b else b.shape[-2:]
    expect(may_equal(depth, other_depth), f"cannot multiply {a.shape} by {b.shape}")
    a, b = stretched_together([a, b], tail=2)
    if depth != other_depth:
        (depth,) = common_shape((depth,), (other_depth,))
        a = assume_shape(a, with_size(a.shape, a.rank - (2 if transpose_a else 1), depth))
        b = assume_shape(b, with_size(b.shape, b.rank - (1 if transpose_b else 2), depth))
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


def align_axes(x: Value, letters: str, order: str) -> Value:
    """`x`, whose axes are `letters`, with its axes in `order`. Those that it lacks have size 1."""
    x = transpose(x, [letters.index(letter) for letter in order if letter in letters])
    return expand_dims(x, [axis for axis, letter in enumerate(order) if letter not in letters])


def _einsum(a: Array, b: Array, equation: str) -> Any:
    return np.einsum(equation, a, b, optimize=True)


def _einsum_axes(op: Op) -> AxisSignature:
    terms = Equation.parse(op.attrs["equation"])
    return signature_of([terms.a, terms.b], terms.result, reduced=terms.contracted)


@primitive(_einsum, _CONTRACTION, **_PRODUCT | Facts(axes=_einsum_axes))
def einsum(a: Value, b: Value, equation: str) -> Value:
    """A product of two tensors over any axes, as in `"bqhd,bkhd->bhqk"`. One that is a `matmul` is built as that."""
    letters = dict(zip(dict.fromkeys(filter(str.isalpha, equation)), string.ascii_letters))
    terms = Equation.parse(equation.translate(str.maketrans(letters)))
    sizes = dict(zip(terms.a, a.shape))
    for letter, size in zip(terms.b, b.shape):
        expect(may_equal(size, sizes.get(letter, size)), f"{equation} does not fit {a.shape} and {b.shape}")
        (sizes[letter],) = common_shape((sizes.get(letter, size),), (size,))
    well_formed = all(sum(letter in term for term in terms) > 1 for letter in letters.values())
    ranks = (len({*terms.a}), len({*terms.b})) == (len(terms.a), len(terms.b)) == (a.rank, b.rank)
    expect(well_formed and ranks and a.dtype is b.dtype, f"{equation} does not fit {a.type} and {b.type}")
    a, b = (assume_shape(x, [sizes[letter] for letter in term]) for x, term in ((a, terms.a), (b, terms.b)))
    batch, rows, columns, depth = terms.batch, terms.rows, terms.columns, terms.contracted
    if not depth and a.dtype.is_float:
        return align_axes(a, terms.a, terms.result) * align_axes(b, terms.b, terms.result)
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
    sizes = dict(zip(terms.a + terms.b, a.shape + b.shape))

    def grouped(x: Value, term: str, groups: Sequence[str]) -> Value:
        x = transpose(x, [term.index(letter) for letter in "".join(groups)])
        return reshape(x, [math.prod([sizes[letter] for letter in group]) for group in groups])

    # A plain matrix on the right leaves the left operand's leading axes as they are.
    left = [*batch, rows] if batch or not rows else [*rows]
    flip_a = bool(rows and depth) and terms.a == batch + depth + rows and len(left) == len(batch) + 1
    flip_b = terms.b[-1:] in depth
    a = grouped(a, terms.a, [*batch, depth, rows] if flip_a else [*left, depth])
    b = grouped(b, terms.b, [*batch, columns, depth] if flip_b else [*batch, depth, columns])
    order = batch + rows + columns
    result = reshape(matmul(a, b, flip_a, flip_b), [sizes[letter] for letter in order])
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
    expect(weight.rank == 2 and (bias is None or bias.shape == weight.shape[:1]), "the weight or bias does not fit")
    result = matmul(x, weight, transpose_b=True)
    return result if bias is None else result + bias


class Layout(NamedTuple):
    """Where a convolution finds its axes: each is the permutation that transposes that tensor to channels first."""

    input: Ints
    kernel: Ints
    output: Ints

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
    strides: Ints,
    padding: Padding,
    dilation: Ints,
    groups: int,
    input_dilation: Ints,
    layout: Layout,
) -> Array:
    x, kernel = x.transpose(layout.input), kernel.transpose(layout.kernel)
    result = convolve(x, kernel, strides, padding, dilation, groups, input_dilation)
    if bias is not None:
        result += bias.reshape(-1, *[1] * len(strides))
    return result.transpose(inverse_permutation(layout.output))


def _conv_axes(op: Op) -> AxisSignature:
    layout, space = op.attrs["layout"], range(op.result.rank - 2)
    taps = [("tap", axis) for axis in space]

    def placed(factors: Sequence[Factor], perm: Ints) -> tuple[Factor, ...]:
        return permuted(factors, inverse_permutation(perm))

    is_dense = op.attrs["groups"] == 1
    x, kernel = placed(["n", "c", *space], layout.input), placed(["o", "c" if is_dense else "g", *taps], layout.kernel)
    return signature_of(
        [x, kernel, "o"][: len(op.operands)],
        placed(["n", "o", *space], layout.output),
        reduced=["c" if is_dense else "g", *taps],
        windowed=[*space] if is_dense else [*space, "c", "o"],
    )


def _conv_flops(op: Op) -> Dim:
    # The zeros that a transposed convolution spreads its input with are never multiplied.
    products = op.result.size * terms_summed(op) // math.prod(op.attrs["input_dilation"])
    return 2 * products + (op.result.size if op.operand("bias") else 0)


@primitive(_conv, _CONTRACTION, **_PRODUCT | Facts(axes=_conv_axes, flops=_conv_flops))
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
    expect((x.rank, x.dtype) == (kernel.rank, kernel.dtype) and x.rank >= 2, "the kernel does not fit the input")
    layout, ones = layout or Layout.channels_first(x.rank), (1,) * (x.rank - 2)
    strides, dilation, input_dilation = tuple(strides or ones), tuple(dilation or ones), tuple(input_dilation or ones)
    padding = tuple([(low, high) for low, high in padding or [(0, 0)] * len(ones)])
    batch, channels, *space = permuted(x.shape, layout.input)
    outputs, inputs, *window = permuted(kernel.shape, layout.kernel)
    expect(may_equal(channels, inputs * groups) and outputs % groups == 0, "the kernel does not fit the channels")
    expect(bias is None or bias.type == TensorType((outputs,), x.dtype), "the bias needs one element for each output")
    spread = [dims.maximum((size - 1) * gap + 1, 0) for size, gap in zip(space, input_dilation)]
    shape = (batch, outputs, *map(window_count, spread, window, strides, padding, dilation))
    return conv.create(
        [x, kernel] if bias is None else [x, kernel, bias],
        TensorType(permuted(shape, inverse_permutation(layout.output)), x.dtype),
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
    x = transpose(transpose(x, old.input), inverse_permutation(layout.input))
    kernel = transpose(transpose(kernel, old.kernel), inverse_permutation(layout.kernel))
    result = rebuild(op, x, kernel, *bias, layout=layout)
    return transpose(transpose(result, layout.output), inverse_permutation(old.output))


@conv.decomposes
def _conv_then_bias(x: Value, kernel: Value, bias: Value | None = None, **attrs: Any) -> Value:
    if bias is None:
        raise Decline("a conv without a bias has no decomposition")
    return conv(x, kernel, **attrs) + along(bias, attrs["layout"].output[1], x.rank)
