import math

from irt import Context, Op, Promise, Value, define_pass, is_float_cast, ops, require, rule
from irt.shapes import Shape, padded_to
from irt.toolkit import (
    Affine,
    absorbing,
    fold_to_constant,
    is_own_weight,
    is_parameter,
    reshape_weight,
    source_of,
    transpose_weight,
)


def _as_matrix(weight: Value, perm: list[int], shape: Shape, user: Op) -> Value:
    """The weight with its outputs first, stored so where that stores nothing more."""
    if weight.op and is_float_cast(weight.op):
        return ops.cast(_as_matrix(weight.op.operands[0], perm, shape, user), weight.dtype)
    matrix, stored = ops.reshape(ops.transpose(weight, perm), shape), source_of(weight)[0]
    if matrix.is_weight or not stored.is_weight:
        return matrix
    alike = all(other.name in ("transpose", "reshape", "cast") or other.attrs == user.attrs for other in stored.users)
    require(alike, "the weight is tied: it would be stored again in another layout")
    if not stored.weight:
        quantised = weight.producer("dequantize")
        require(quantised and quantised.operands[0].only_user, "the weight is compressed in another layout")
        return reshape_weight(transpose_weight(weight, perm), shape)
    return fold_to_constant(matrix) if is_own_weight(weight) else matrix


@rule(on=ops.matmul)
def batched_weight(op: Op) -> Value | None:
    """PyTorch may repeat a weight for each item of the batch, which a matmul does by itself."""
    x, batched = op.operands
    weight = batched.op.operands[0] if batched.op and batched.op.name == "broadcast_to" else batched
    if batched.rank == 2 or not is_parameter(weight) or padded_to(batched.shape[-2:], weight.rank) != weight.shape:
        return None
    product = ops.rebuild(op, x, ops.reshape(weight, batched.shape[-2:]))
    return product if product.type == op.result.type else None


@rule(on=(ops.matmul, ops.einsum))
def linear(op: Op) -> Value | None:
    a, b = op.operands
    # Where both may be weights, a constant is the likelier, and then the right operand.
    weight = max((b, a), key=lambda each: (is_parameter(each), source_of(each)[0].is_weight))
    if not (is_parameter(weight) and weight.dtype.is_float and 0 not in weight.shape):
        return None
    swapped = weight is not b
    a, b, terms = ops.as_einsum(op)
    x, weight, terms = (b, a, ops.Equation(terms.b, terms.a, terms.result)) if swapped else (a, b, terms)
    rows, columns, depth = terms.rows, terms.columns, terms.contracted
    if terms.batch or not (columns and depth):
        return None
    if op.name == "matmul":
        free = terms.result == rows + columns or all(user.name == "transpose" for user in op.result.users)
        require(free and terms.a == rows + depth, "a linear layer would need transposes of its input or result")
    sizes = dict(zip(terms.a, x.shape)) | dict(zip(terms.b, weight.shape))
    leading, outputs, inputs = ([sizes[letter] for letter in letters] for letters in (rows, columns, depth))
    weight = _as_matrix(weight, [*map(terms.b.index, columns + depth)], (math.prod(outputs), math.prod(inputs)), op)
    x = ops.transpose(x, [*map(terms.a.index, rows + depth)])
    if len(inputs) > 1 or len(outputs) > 1:
        result = ops.reshape(ops.linear(ops.reshape(x, (*leading, math.prod(inputs))), weight), (*leading, *outputs))
    else:
        result = ops.linear(x, weight)
    return ops.transpose(result, [*map((rows + columns).index, terms.result)])


def _as_affine(op: Op) -> Affine:
    return Affine.of(op, axes=(op.result.rank - 1,))


@define_pass(Promise.REASSOCIATING)
def fuse_linear(context: Context) -> None:
    """Fuse a product with a weight, and the bias and constant scales that follow it, into `linear`.

    A weight is transposed or scaled only where that stores nothing more, so a tied weight stays one.
    """
    context.apply(batched_weight, linear, absorbing(ops.linear, _as_affine))
