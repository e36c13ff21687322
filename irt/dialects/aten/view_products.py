"""Matrix products and attention."""

from __future__ import annotations

import math
import string
from typing import Any

from irt import ops
from irt.dialects.aten.binding import TRAINING_MODE, Aliasing, Promoted, Scalar, as_tensor, aten
from irt.dialects.aten.view_indexing import repeat_interleave, search_sorted
from irt.dialects.aten.view_shape import flatten, transpose
from irt.dialects.aten.view_slicing import diagonal
from irt.errors import require
from irt.ir import BOOL, F32, I32, Op, Value
from irt.shapes import SymDim, exact_quotient


@aten("matmul", "mm", "bmm", "mv", "dot")
def product(self: Promoted, other: Any = None, mat2: Any = None, vec: Any = None, tensor: Any = None) -> Value:
    return self @ as_tensor(other or mat2 or vec or tensor, self.dtype)


@aten("outer", "ger")
def outer(self: Promoted, vec2: Promoted) -> Value:
    return (ops.bitwise_and if self.dtype is BOOL else ops.multiply)(ops.expand_dims(self, 1), vec2)


@aten("linear")
def linear(input: Promoted, weight: Promoted, bias: Promoted | None = None) -> Value:
    if weight.rank == 2 and (bias is None or bias.shape == weight.shape[:1]):
        return ops.linear(input, weight, bias)
    result = ops.matmul(input, weight, transpose_b=weight.rank > 1)
    return result + bias if bias else result


@aten("addmm")
def add_product(self: Promoted, mat1: Promoted, mat2: Promoted, beta: Scalar = 1, alpha: Scalar = 1) -> Value:
    scaled = (mat1 @ mat2) * as_tensor(alpha, self.dtype)
    return scaled if beta == 0 else scaled + self * as_tensor(beta, self.dtype)


@aten("baddbmm")
def add_products(self: Promoted, batch1: Promoted, batch2: Promoted, beta: Scalar = 1, alpha: Scalar = 1) -> Value:
    return add_product(self, batch1, batch2, beta, alpha)


@aten("addbmm")
def add_sum_of_products(
    self: Promoted, batch1: Promoted, batch2: Promoted, beta: Scalar = 1, alpha: Scalar = 1
) -> Value:
    return add_product(self, flatten(transpose(batch1, 0, 1), 1), flatten(batch2, 0, 1), beta, alpha)


@aten("bilinear")
def bilinear(input1: Promoted, input2: Promoted, weight: Promoted, bias: Promoted | None = None) -> Value:
    result = einsum("...i,oij,...j->...o", [input1, weight, input2])
    return result + bias if bias else result


def _aliasing_of_einsum(op: Op) -> Aliasing:
    """With one factor and nothing to sum, it only permutes axes and takes diagonals."""
    terms, result = _spelt_out(op.attrs["equation"], list(op.operands))
    return Aliasing.ALWAYS if len(terms) == 1 and {*terms[0]} <= {*result} else Aliasing.NEVER


@aten("einsum", aliasing=_aliasing_of_einsum)
def einsum(equation: str, tensors: list[Promoted], path: Any = None) -> Value:
    """The factors are multiplied from the left, and each letter is summed as soon as no later one has it."""
    terms, result = _spelt_out(equation, tensors)
    long = {letter for x, term in zip(tensors, terms) for letter, size in zip(term, x.shape) if size != 1}
    factors = [_plain_factor(x, term, long) for x, term in zip(tensors, terms)]
    x, own = factors[0]
    for position, (y, other) in enumerate(factors[1:], 2):
        later = result + "".join(term for _, term in factors[position:])
        (x, own), (y, other) = _summed(x, own, other + later), _summed(y, other, own + later)
        kept = "".join(letter for letter in dict.fromkeys(later) if letter in own + other)
        x, own = ops.einsum(x, y, f"{own},{other}->{kept}"), kept
    return ops.align_axes(*_summed(x, own, result), result)


@aten("tensordot")
def tensor_product(self: Promoted, other: Promoted, dims_self: list[int], dims_other: list[int]) -> Value:
    left, right = string.ascii_lowercase[: self.rank], list(string.ascii_uppercase[: other.rank])
    for own, theirs in zip(dims_self, dims_other):
        right[theirs] = left[own]
    return einsum(
        f"{left},{''.join(right)}->{''.join(sorted({*left} - {*right}) + sorted({*right} - {*left}))}", [self, other]
    )


@aten("linalg_solve_triangular")
def solve_triangular(self: Promoted, B: Promoted, upper: bool, left: bool = True, unitriangular: bool = False) -> Value:
    """The inverses of blocks on the diagonal are joined in pairs, until one block is all."""
    size, index = int(self.shape[-1]), ops.arange(self.shape[-1], I32)
    rows = ops.expand_dims(index, 1)
    triangle = ops.where((ops.less if upper else ops.greater)(rows, index), self, 0)
    inverse = ops.where(ops.equal(rows, index), as_tensor(1, self.dtype) if unitriangular else 1 / self, 0)
    for block in (1 << power for power in range(max(size - 1, 0).bit_length())):
        joins = ops.equal(rows / (2 * block), index / (2 * block)) & ops.not_equal(rows / block, index / block)
        inverse = inverse - inverse @ ops.where(joins, triangle, 0) @ inverse
    return inverse @ B if left else B @ inverse


def _spelt_out(equation: str, tensors: list[Value]) -> tuple[list[str], str]:
    """The letters of each factor and of the result, with some for the axes of an ellipsis."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms, spare = left.split(","), "".join(letter for letter in string.ascii_letters if letter not in equation)
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    hidden = [x.rank - len(term.replace("...", "")) for x, term in zip(tensors, terms)]
    dots = spare[: max(hidden)]
    return [term.replace("...", dots[len(dots) - n :]) for term, n in zip(terms, hidden)], result.replace("...", dots)


def _plain_factor(x: Value, term: str, long: set[str]) -> tuple[Value, str]:
    """A factor without a repeated letter, and without the axes that it only broadcasts along."""
    while twice := next((letter for letter in term if term.count(letter) > 1), None):
        first = term.index(twice)
        x, term = diagonal(x, 0, first, term.index(twice, first + 1)), term.replace(twice, "", 2) + twice
    idle = [axis for axis, letter in enumerate(term) if x.shape[axis] == 1 and letter in long]
    return ops.squeeze(x, idle), "".join(letter for axis, letter in enumerate(term) if axis not in idle)


def _summed(x: Value, term: str, needed: str) -> tuple[Value, str]:
    axes = [axis for axis, letter in enumerate(term) if letter not in needed]
    return ops.squeeze(ops.reduce_sum(x, axes), axes), "".join(letter for letter in term if letter in needed)


@aten("scaled_dot_product_attention")
def attention(
    query: Promoted,
    key: Promoted,
    value: Promoted,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Value:
    require(dropout_p == 0, TRAINING_MODE)
    if enable_gqa:
        key, value = (_for_each_head(x, query) for x in (key, value))
    depth = query.shape[-1]
    if scale is None:
        scale = ops.rsqrt(as_tensor(depth, F32)) if isinstance(depth, SymDim) else max(depth, 1) ** -0.5
    if not isinstance(scale, int | float):
        query, scale = query * as_tensor(scale, query.dtype), 1
    if is_causal:
        require(attn_mask is None, "it is causal and has a mask as well")
        rows, columns = (ops.arange(x.shape[-2], I32) for x in (query, key))
        return ops.attention(query, key, value, ops.less_equal(columns, ops.expand_dims(rows, 1)), scale=float(scale))
    if attn_mask is None:
        return ops.attention(query, key, value, scale=float(scale))
    # A query that sees no key gives zeros in PyTorch, where the plain formula gives NaN.
    if attn_mask.dtype is BOOL:
        sees_a_key = ops.reduce_max(attn_mask, -1)
        mask = attn_mask | ops.bitwise_not(sees_a_key)
    else:
        sees_a_key = ops.reduce_max(ops.not_equal(attn_mask, -math.inf), -1)
        mask = ops.cast(ops.where(sees_a_key, attn_mask, 0), query.dtype)
    return ops.where(sees_a_key, ops.attention(query, key, value, mask, scale=float(scale)), 0)


def _for_each_head(x: Value, query: Value) -> Value:
    require(copies := exact_quotient(query.shape[-3], x.shape[-3]), "the heads of its keys do not divide the queries'")
    return repeat_interleave(copies, x, -3)


@aten("_grouped_mm")
def grouped_product(self: Value, mat2: Value, offs: Value | None = None, bias: None = None) -> Value:
    """Each run of rows, up to its end in `offs`, times a matrix of its own. It makes all products, and chooses."""
    require(offs and not bias and (self.rank, mat2.rank) == (2, 3), "irt knows it only for runs of rows")
    assert offs is not None
    group = search_sorted(flatten(offs), ops.arange(self.shape[0], offs.dtype), right=True)
    is_own = ops.equal(ops.along(ops.arange(mat2.shape[0], I32), 0, 3), ops.expand_dims(group, 1))
    return ops.squeeze(ops.reduce_sum(ops.where(is_own, self @ mat2, 0), 0), 0)


@aten("transformers::grouped_mm_fallback")
def grouped_product_of_transformers(input: Value, weight: Value, offs: Value) -> Value:
    return grouped_product(input, weight, offs)
