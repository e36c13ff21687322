from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.shapes import padded_to
from irt.toolkit import is_compressed, reshape_weight, transpose_weight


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
        rows = ops.move_axis(ops.gather(transpose_weight(integers, (1, 0)), indices, 1, bounds=bounds), 0, -1)
    else:
        rows = ops.gather(integers, indices, bounds=bounds)
    return ops.cast(rows, table.dtype) * ops.expand_dims(ops.gather(scales, indices, bounds=bounds), -1)


@rule(on=ops.matmul)
def product_with_integers(op: Op) -> Value | None:
    """IREE widens integers inside a product, and quickly so only if the outputs are their last axis."""
    (x, weight), is_transposed = op.operands, op.attrs["transpose_b"]
    if not (found := _scaled_integers(weight, 0 if is_transposed else 1)):
        return None
    integers, scales = found
    integers = transpose_weight(integers, (1, 0)) if is_transposed else integers
    return ops.matmul(x, ops.cast(_fenced(integers), weight.dtype), op.attrs["transpose_a"]) * scales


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
