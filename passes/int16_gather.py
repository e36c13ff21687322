import math

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.analysis import Range
from irt.ir import I16, I32, U16
from irt.shapes import bounds_of
from irt.toolkit import without_int16_detours


@rule(on=ops.GATHERS)
def narrow_indices(op: Op, context: Context) -> Value | None:
    (table, indices), bounds = op.operands, op.attrs["bounds"]
    # Indices that are narrow already stay as they are, unless they are int16 and the gather rules out negative ones.
    if indices.dtype.bits <= 16 and (bounds != "assume" or indices.dtype is not I16):
        return None
    narrow = ops.cast(Value(indices.tensor._replace(dtype=I32)), U16)
    lookup = ops.rebuild(op, table, narrow, bounds="assume")
    lack = context.why_unsupported(narrow, at=op) or context.why_unsupported(lookup, at=op)
    require(not lack, str(lack))
    rows = max(bounds_of(table.shape[axis])[1] for axis in ops.indexed_axes(op))
    # Unless an index outside the table has to be reported, the table's size is a proof.
    if bounds != "check" and Range(0, rows - 1).fits(U16):
        valid = without_int16_detours(indices, int(rows)) if bounds == "assume" else context.ranges.valid_indices(op)
        return ops.rebuild(op, table, ops.cast(valid, U16), bounds="assume")
    found, size = context.ranges[indices], f"{rows:,} rows" if math.isfinite(rows) else "unknown size"
    require(found.fits(U16) or found.fits(I16), f"indices in {found} into a table of {size} may not fit 16 bits")
    dtype = U16 if found.fits(U16) else I16
    return None if indices.dtype is dtype else ops.rebuild(op, table, ops.cast(indices, dtype))


@define_pass(Promise.EXACT)
def int16_gather(context: Context) -> None:
    """Give gathers 16-bit indices where they are proved to fit: uint16, or int16 if they may be negative.

    The proof is the range of the indices, or the size of the table. A gather that clamps gets its clamp spelt out in 32
    bits first, unless the range makes it idle. Data is never narrowed. The casts that coremltools puts around its wrap
    of negative indices go; the wrap stays unless `--assume-range` rules such indices out.
    """
    context.run("fold-ranges")
    context.apply(narrow_indices)
