import math
import string
from typing import NamedTuple

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.shapes import Dim, all_fixed, estimate, exact_quotient, padded_to, with_size

_MAX_DEPTH = 8


class _Repeat(NamedTuple):
    """A value that is `core`, with each run of `run` positions along `axis` standing `copies` times in a row."""

    core: Value
    axis: int
    copies: Dim
    run: Dim


def _made_by(op: Op) -> _Repeat | None:
    """The ways to spell a repeat."""
    x, shape = op.operands[0], op.result.shape
    if op.name == "broadcast_to":
        axis = next(axis for axis, size in enumerate(padded_to(x.shape, len(shape))) if size != shape[axis])
        return _Repeat(ops.broadcast_to(x, with_size(shape, axis, 1)), axis, shape[axis], 1)
    if op.name == "tile" and (copies := max(op.attrs["repeats"], key=estimate)) != 1:
        axis = op.attrs["repeats"].index(copies)
        return _Repeat(ops.tile(x, with_size(op.attrs["repeats"], axis, 1)), axis, copies, x.shape[axis])
    if op.name == "concat" and len(set(op.operands)) == 1:
        return _Repeat(x, op.attrs["axis"], len(op.operands), x.shape[op.attrs["axis"]])
    if (
        op.name == "gather"
        and (indices := op.operands[1]).rank == 1
        and ops.is_known(indices)
        and all_fixed([x.shape[op.attrs["axis"]]])
    ):
        axis, rows = op.attrs["axis"], ops.known_weight(indices).array()
        positions = np.arange(int(x.shape[axis]))
        copies = len(rows) // len(positions)
        for run, repeated in ((1, np.repeat), (len(positions), np.tile)):
            if copies > 1 and not op.attrs["batch_dims"] and np.array_equal(rows, repeated(positions, copies)):
                return _Repeat(x, axis, copies, run)
    return None


def _carried_by(op: Op, source: Value, repeat: _Repeat) -> _Repeat | None:
    """What `op` makes of the repeat that its operand `source` is."""
    (core, axis, copies, run), shape = repeat, op.result.shape
    if op.name == "transpose":
        return _Repeat(ops.rebuild(op, core), op.attrs["perm"].index(axis), copies, run)
    if op.name == "reshape":
        stride = run * math.prod(source.shape[axis + 1 :])
        for new, size in enumerate(shape):
            inner = math.prod(shape[new + 1 :])
            if exact_quotient(stride, inner) and exact_quotient(size * inner, stride * copies):
                return _Repeat(ops.reshape(core, with_size(shape, new, size // copies)), new, copies, stride // inner)
        return None
    if source.shape == shape and all(x is source or padded_to(x.shape, len(shape))[axis] == 1 for x in op.operands):
        return repeat._replace(core=ops.rebuild(op, *(core if x is source else x for x in op.operands)))
    return None


def _as_repeat(x: Value, depth: int = _MAX_DEPTH) -> _Repeat | None:
    op = x.op
    if not (op and op.traits.vocabulary and op.traits.pure and op.operands and 0 not in x.shape and depth):
        return None
    if not (op.traits.elementwise or op.name in ("reshape", "transpose")):
        return _made_by(op) if 0 not in op.operands[0].shape else None
    source = max(op.operands, key=lambda each: estimate(each.size))
    return (repeat := _as_repeat(source, depth - 1)) and _carried_by(op, source, repeat)


def _product(repeat: _Repeat, other: Value, terms: ops.Equation) -> Value:
    """The einsum of a repeat and `other`. The repeated axis is split into runs, copies, and positions in a run."""
    (core, axis, copies, run), letter = repeat, terms.a[repeat.axis]
    outer, copy, inner = [each for each in string.ascii_letters if each not in str(terms)][:3]
    sizes = dict(zip(terms.b, other.shape)) | dict(zip(terms.a, core.shape))
    sizes |= {letter: core.shape[axis] * copies, outer: core.shape[axis] // run, copy: copies, inner: run}
    split = "".join(each for each in outer + copy + inner if sizes[each] != 1 or each == copy)
    a, b, result = (term.replace(letter, split) for term in terms)

    def shaped(x: Value, term: str) -> Value:
        # A cast stays next to the product, which may then take the narrow operands as they are.
        narrow = cast.operands[0] if (cast := x.producer("cast")) else x
        return ops.cast(ops.reshape(narrow, [sizes[each] for each in term]), x.dtype)

    a, other = a.replace(copy, ""), shaped(other, b)
    if copy not in result:
        other, b = ops.reduce_sum(other, b.index(copy)), b.replace(copy, "")
    computed = result if copy in b else result.replace(copy, "")
    product = ops.einsum(shaped(other, b), shaped(core, a), f"{b},{a}->{computed}")
    whole = ops.broadcast_to(ops.align_axes(product, computed, result), [sizes[each] for each in result])
    return shaped(whole, terms.result)


@rule(on=(ops.matmul, ops.einsum))
def repeated_operand(op: Op) -> Value | None:
    a, b, terms = ops.as_einsum(op)
    for x, other, equation in ((b, a, ops.Equation(terms.b, terms.a, terms.result)), (a, b, terms)):
        # A sum in a narrow float would round where the product does not.
        if (repeat := _as_repeat(x)) and (equation.a[repeat.axis] in terms.result or x.dtype.bits >= 32):
            return _product(repeat, other, equation)
    return None


@define_pass(Promise.REASSOCIATING)
def drop_repeats(context: Context) -> None:
    """Multiply by a tensor itself rather than by repeated copies of it, as grouped-query attention makes of its cache.

    The repeat may be a broadcast, tile, concatenation or gather, with reshapes, transposes, casts and scales after it.
    """
    context.apply(repeated_operand)
