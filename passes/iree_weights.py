from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.ir import I32
from irt.shapes import padded_to
from irt.toolkit import fold_to_constant, is_compressed, reshape_weight, transpose_weight

_VECTOR = 64
"""IREE is five times as quick if the outputs of a product are a multiple of this."""
_FEWEST_TO_PAD = 16 * _VECTOR


def _scaled_integers(x: Value, axis: int) -> tuple[Value, Value] | None:
    """The integers of a matrix that has a scale for each index along `axis` and no zero point, and those scales."""
    op = x.producer("dequantize")
    # In a narrower float, sums of the bare integers could overflow.
    if not (op and x.is_weight and x.rank == 2 and len(op.operands) == 2 and x.dtype.bits >= 32):
        return None
    integers, scale = op.operands
    counts = padded_to(scale.shape, 2)
    if not (integers.weight and counts[axis] == x.shape[axis] and counts[1 - axis] == 1):
        return None
    return integers, reshape_weight(scale, [-1])


def _reads_transposed(op: Op, x: Value) -> bool:
    return op.name == "matmul" and op.operands[1] is x and op.attrs["transpose_b"]


def _as_multiplied(integers: Value, is_transposed: bool) -> Value:
    """As (inputs, outputs), which IREE widens quickly inside a product. Many outputs are padded to whole vectors."""
    integers = transpose_weight(integers, (1, 0)) if is_transposed else integers
    outputs = int(integers.shape[1])
    extra = -outputs % _VECTOR if outputs >= _FEWEST_TO_PAD else 0
    return fold_to_constant(ops.pad(integers, ops.constant(0, integers.dtype), low=(0, 0), high=(0, extra)))


def _fenced(x: Value) -> Value:
    return ops.barrier(x)[0]


@rule(on=ops.gather)
def lookup_of_integers(op: Op) -> Value | None:
    """An embedding that is tied to a head is stored as the head needs it."""
    table, indices = op.operands
    if op.attrs["axis"] or op.attrs["batch_dims"] or not (found := _scaled_integers(table, 0)):
        return None
    (integers, scales), bounds = found, op.attrs["bounds"]
    if any(_reads_transposed(user, table) for user in table.users):
        within = ops.gather(ops.arange(table.shape[0], I32), indices, bounds=bounds)  # Never in the padding.
        rows = ops.move_axis(ops.gather(_as_multiplied(integers, is_transposed=True), within, 1), 0, -1)
    else:
        rows = ops.gather(integers, indices, bounds=bounds)
    return ops.cast(rows, table.dtype) * ops.expand_dims(ops.gather(scales, indices, bounds=bounds), -1)


@rule(on=ops.matmul)
def product_with_integers(op: Op) -> Value | None:
    (x, weight), is_transposed = op.operands, op.attrs["transpose_b"]
    if not (found := _scaled_integers(weight, 0 if is_transposed else 1)):
        return None
    integers, scales = found
    widened = ops.cast(_fenced(_as_multiplied(integers, is_transposed)), weight.dtype)
    return ops.slice_axis(ops.matmul(x, widened, op.attrs["transpose_a"]), -1, 0, scales.size) * scales


@rule(on=(ops.dequantize, ops.palette_lookup))
def other_compressed_weight(op: Op) -> Value | None:
    codes, *parts = op.operands
    return ops.rebuild(op, _fenced(codes), *parts) if is_compressed(op.result) and codes.weight else None


@define_pass(Promise.REASSOCIATING)
def iree_weights(context: Context) -> None:
    """Keep IREE from expanding compressed weights as it compiles. It runs before a module is compiled for IREE.

    A product reads the integers of a weight that has a scale for each output, and its result is scaled instead. Any
    other compressed weight is put behind a barrier.
    """
    context.run("fuse-dequantize")
    for each in (lookup_of_integers, product_with_integers, other_compressed_weight):
        context.apply(each)
